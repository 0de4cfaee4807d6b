"""An explanation of a trained model, whose steps are tiny, still adds up and says what it means."""

import re
from pathlib import Path

import numpy as np
import pytest
from printed import assert_arithmetic_holds

import deltarule

PENGUINS = Path(__file__).parents[2] / "examples/penguins.csv"
UPDATE = re.compile(r"= (\S+) - .* = (\S+)    change (\S+)$", re.MULTILINE)


@pytest.fixture(scope="module")
def trained():
    X = deltarule.read_table(PENGUINS)
    y = X.pop("species")
    return (
        deltarule.MLPClassifier((20, 10), learning_rate_init=0.02, random_state=0).fit(X, y),
        X,
        y,
    )


def test_the_default_row_has_the_largest_loss(trained):
    model, X, y = trained
    chances = model.predict_proba(X)[np.arange(len(y)), model.classes_.searchsorted(y)]
    assert deltarule.explain(*trained).to_dict()["row"] == chances.argmin() + 1 > 1
    assert deltarule.explain(*trained, row=0).to_dict()["row"] == 1


@pytest.mark.parametrize("row", range(0, 344, 43))
def test_lines_add_up_and_weights_differ_by_their_change(trained, row):
    explanation = deltarule.explain(*trained, row=row)
    assert_arithmetic_holds(explanation, at_least=100)
    for old, new, change in UPDATE.findall(str(explanation)):
        assert float(new) - float(old) == pytest.approx(float(change), rel=0.011, abs=0)


def test_digits_are_added_only_where_they_are_needed():
    network = deltarule.Network([[[17.0]]], [[0]], "sigmoid")
    text = str(network.explain([1], [1]))
    assert "y    = 1 / (1 + e^(-17)) = 1 " in text.replace("\n", " ")
    assert "= 0.9999999586006 - 1 = -4.13994e-08" in text
    assert "which is lost in rounding" in text


def test_a_target_says_whether_the_row_is_of_its_class():
    X, y = [[0.0], [1.0]], [0, 1]
    model = deltarule.MLPClassifier(2, max_iter=1, random_state=0).fit(X, y)
    first, second = (" ".join(str(deltarule.explain(model, X, y, row=n)).split()) for n in (0, 1))
    assert "class is 0. The one output y stands for class 1, so its target is 0." in first
    assert "t[y] = 0 the row is not class 1" in first
    assert "t[y] = 1 the row is class 1" in second

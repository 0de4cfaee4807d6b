"""The perceptron, mistake by mistake."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from printed import assert_arithmetic_holds

import deltarule
from deltarule import Network, Perceptron
from deltarule.explanation.mistakes import MOST_CORRECTIONS

TRUTH_TABLE = [[0, 0], [0, 1], [1, 0], [1, 1]]
BLANK = Network([[[0], [0]]], [[0]], "step")


def clouds(n_classes, n_columns, n_rows=18):
    y = np.arange(n_rows) % n_classes
    return np.random.default_rng(0).normal(size=(n_rows, n_columns)) + y[:, None], y


def test_the_example_learns_or():
    explanation = deltarule.explain(Path(__file__).parents[2] / "examples/perceptron.toml")
    assert explanation.new_network.forward(TRUTH_TABLE).ravel().tolist() == [-1, 1, 1, 1]
    assert explanation.to_dict()["mistakes_after"] == 0
    assert_arithmetic_holds(explanation, at_least=20)


def test_one_mistake_by_hand():
    network = Network([[[1], [-1]]], [[0.5]], "step")
    record = network.explain([1, 3], 1, 0.5).to_dict()
    assert (record["new_weights"], record["new_biases"]) == ([[1.5], [0.5]], [1.0])
    assert (record["loss_before"], record["loss_after"]) == (1.5, 0)
    assert network.explain([1, 3], 1, 0.5, update_biases=False).to_dict()["new_biases"] == [0.5]
    assert "nothing changes" in str(network.explain([1, 3], -1, 0.5))


@pytest.mark.parametrize("mode", ["online", "batch"])
@pytest.mark.parametrize(("n_classes", "n_columns"), [(2, 2), (3, 2), (3, 12)])
def test_it_follows_the_real_perceptron(mode, n_classes, n_columns):
    X, y = clouds(n_classes, n_columns)
    settings = {"eta0": 0.3, "mode": mode, "shuffle": False, "pocket": False, "tol": None}
    model = Perceptron(**settings, max_iter=3).fit(X, y)
    explanation = deltarule.explain(model, X, y, epochs=3, from_zero=True)
    assert_allclose(explanation.new_network.weights[0], model.coef_.T, atol=1e-12)
    assert_allclose(explanation.new_network.biases[0], model.intercept_, atol=1e-12)
    assert_arithmetic_holds(explanation, at_least=10)


def test_a_row_of_a_fitted_perceptron_gets_the_real_update():
    X, y = clouds(3, 4)
    model = Perceptron(pocket=False).fit(X, y)
    y[4] = (model.predict(X[4:5])[0] + 1) % 3
    explanation = deltarule.explain(model, X, y, row=4)
    assert "Mistake 1: row 5 in epoch 1" in str(explanation)
    model.partial_fit(X[4:5], y[4:5])
    assert_allclose(explanation.new_network.weights[0], model.coef_.T, atol=1e-12)


def test_an_opened_unit_has_only_its_own_mistakes_and_all_its_weights():
    X, y = clouds(3, 12)
    text = str(deltarule.explain(Perceptron().fit(X, y), X, y, from_zero=True).open("y2"))
    assert all(f"w[x{i}→y2]" in text for i in range(1, 13))
    assert "→y1]" not in text


def test_xor_never_settles():
    text = str(deltarule.explain(BLANK, TRUTH_TABLE, [-1, 1, 1, -1]))
    assert "stops after 10 epochs, with mistakes left" in text
    endless = deltarule.explain(BLANK, TRUTH_TABLE, [-1, 1, 1, -1], epochs=10**9)
    assert len(endless.numbers.corrections) == MOST_CORRECTIONS


def test_boundaries_far_from_the_rows_are_in_sight_and_mistakes_count_rows():
    X, y = clouds(3, 2, 60)
    X = X * [3, 7] + [40, 190]  # Like a penguin's bill and flipper.
    explanation = deltarule.explain(Perceptron().fit(X, y), X, y, from_zero=True)
    _, *updates, end = (scene.drawing for scene in explanation._scenes)
    assert all(plane.after.pose.in_sight for plane in updates)
    assert {plane.scatter for plane in updates} == {end.scatter}  # The axes never jump.
    assert [line.pose.in_sight for line in end.boundaries] == [True] * 3
    assert explanation.to_dict()["mistakes_before"] == 60


def test_a_tables_perceptron_is_shown_in_the_units_that_it_learnt_in():
    path = Path(__file__).parents[2] / "examples/penguins.csv"
    model, X = deltarule.train(path, "species", perceptron=True), deltarule.read_table(path)
    numbers = deltarule.explain(model, X, X["species"]).numbers
    assert np.abs(numbers.exercise.X).max() < 4
    sums = numbers.exercise.X @ numbers.network.weights[0] + numbers.network.biases[0]
    assert_allclose(sums, model.decision_function(X), atol=1e-6)
    assert numbers.errors(numbers.new_network)[0] < 10


def test_targets_must_be_signs():
    with pytest.raises(ValueError, match="Write -1 in place of 0"):
        deltarule.explain(BLANK, TRUTH_TABLE, [0, 1, 1, 1])

"""Files of format version 1 must always load, and mean what they meant. Never write them again."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from command import predicted
from numpy.testing import assert_allclose

from deltarule import Checkpoint, MLPRegressor, load

FOLDER = Path(__file__).parents[1] / "fixtures" / "format-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
ROWS = pd.read_csv(FOLDER / "rows.csv")
NUMBERS = ROWS[["level", "price"]]


def assert_as_stored(values, name):
    assert_allclose(values, EXPECTED[name], rtol=1e-4, atol=1e-5)  # Processors round differently.


@pytest.mark.parametrize(
    ("name", "method", "X"),
    [
        ("mlp", "predict_proba", NUMBERS),
        ("resumable", "predict", NUMBERS),
        ("perceptron", "decision_function", NUMBERS),
        ("tabular-classifier", "predict_proba", ROWS),
        ("tabular-regressor", "predict", ROWS),
        ("tabular-regressor", "predict_interval", ROWS),
    ],
)
def test_a_model_gives_its_stored_numbers(name, method, X):
    model = load(FOLDER / f"{name}.safetensors")
    assert_as_stored(getattr(model, method)(X), f"{name} {method}")


@pytest.mark.parametrize(
    ("name", "X"), [("mlp", NUMBERS), ("perceptron", NUMBERS), ("tabular-classifier", ROWS)]
)
def test_a_classifier_gives_its_stored_labels(name, X):
    assert load(FOLDER / f"{name}.safetensors").predict(X).tolist() == EXPECTED[f"{name} predict"]


@pytest.mark.parametrize("name", ["tabular-classifier", "tabular-regressor"])
def test_the_tabular_files_hold_every_kind_of_column(name):
    encoding = load(FOLDER / f"{name}.safetensors").model_.encoding
    assert {n.part for n in encoding.numbers} == {"value", "days", "weekday", "day_of_year", "hour"}
    assert {n.has_gaps for n in encoding.numbers} == {True, False}
    assert {n.edges is None for n in encoding.numbers} == {True, False}
    assert {c.embedded for c in encoding.categories} == {True, False}
    assert any(n.steps.size for n in encoding.numbers)
    assert encoding.calendars


def test_a_resumable_model_trains_on():
    model = load(FOLDER / "resumable.safetensors").partial_fit(NUMBERS, ROWS.amount)
    assert_as_stored(model.predict(NUMBERS), "resumable partial_fit")


def test_the_commands_model_reads_a_file_as_it_read_its_own():
    # Alone, this file's dates and numbers could each be read in two ways.
    cells = predicted(FOLDER / "command.safetensors", FOLDER / "ambiguous.csv", "--proba")
    assert cells.iloc[:, 0].tolist() == EXPECTED["command labels"]
    assert_as_stored(cells.iloc[:, 1:].astype(float), "command probabilities")


class AnyInstallation(Checkpoint):
    """The hash of the data and settings changes with the libraries' versions."""

    def on_fit(self, identity):
        super().on_fit(lambda: "format-1")


def test_a_checkpoint_resumes(tmp_path):
    heard, path = [], shutil.copy(FOLDER / "checkpoint.safetensors", tmp_path)
    model = MLPRegressor(**EXPECTED["checkpoint settings"])
    model.set_params(callbacks=[AnyInstallation(path), heard.append]).fit(NUMBERS, ROWS.amount)
    assert [progress.epoch for progress in heard] == [2, 3, 4]
    assert_as_stored(model.predict(NUMBERS), "checkpoint predict")

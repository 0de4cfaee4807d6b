"""Files of format version 1 must always load, and mean what they meant. Never write them again."""

import gzip
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from command import predicted, refusal, run_json
from exported import onnx_session
from numpy.testing import assert_allclose

from deltarule import Checkpoint, MLPRegressor, load
from deltarule.export import onnx_inputs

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
    numbers = [number for encoder in encoding.encoders for number in encoder.numbers]
    assert {n.part for n in numbers} == {"value", "days", "weekday", "day_of_year", "hour"}
    assert {n.has_missing for n in numbers} == {True, False}
    assert {n.edges is None for n in numbers} == {True, False}
    assert {e.embedded for e in encoding.encoders if e.kind == "category"} == {True, False}
    assert any(n.steps.size for n in numbers)
    assert any(e.calendar is not None for e in encoding.encoders if e.kind == "date")


def test_a_resumable_model_trains_on():
    model = load(FOLDER / "resumable.safetensors").partial_fit(NUMBERS, ROWS.amount)
    assert_as_stored(model.predict(NUMBERS), "resumable partial_fit")


def test_the_commands_model_reads_a_file_as_it_read_its_own():
    # Alone, this file's dates and numbers could each be read in two ways.
    cells = predicted(FOLDER / "command.safetensors", FOLDER / "ambiguous.csv", "--proba")
    assert cells.iloc[:, 0].tolist() == EXPECTED["command labels"]
    assert_as_stored(cells.iloc[:, 1:].astype(float), "command probabilities")


@pytest.mark.parametrize("folder", ["format-1", "format-2"])
def test_an_earlier_releases_checkpoint_is_refused_and_left_as_it_is(folder, tmp_path):
    original = FOLDER.parent / folder / "checkpoint.safetensors"
    path = Path(shutil.copy(original, tmp_path))
    with pytest.raises(ValueError, match="from an earlier release"):
        MLPRegressor(random_state=0, callbacks=[Checkpoint(path)]).fit(NUMBERS, ROWS.amount)
    assert path.read_bytes() == original.read_bytes()


@pytest.mark.parametrize("name", ["tabular", "mlp", "numbers"])
def test_the_commands_models_give_its_answers_everywhere(name, tmp_path):
    # Trained with --missing -1 on units, padded codes, letter cases and times with a zone.
    path, later = FOLDER / f"untidy-{name}.safetensors", FOLDER / "untidy-later.csv"
    model, frame = load(path), pd.read_csv(later)
    model.save(again := tmp_path / "again")
    for values in (
        predicted(path, later).y.astype(float),
        predicted(again, later).y.astype(float),
        model.predict(frame),
        onnx_session(model, tmp_path).run(None, onnx_inputs(model, frame))[0],
    ):
        assert_as_stored(values, f"untidy {name}")
    info, released = run_json("info", path), EXPECTED[f"untidy {name} info"]
    assert info == run_json("info", again) == info | released
    assert b"secret" in path.read_bytes().lower()
    assert b"secret" not in again.read_bytes().lower()


def test_dates_that_were_read_as_text_and_a_word_for_missing_mean_what_they_did():
    # Trained with --text day --missing unknown. "UNKNOWN" was no code, but an unseen category.
    rows = {"day": ["2024-01-01", "2024-03-01", "2024-02-01"], "kind": ["unknown", "UNKNOWN", "a"]}
    assert_as_stored(load(FOLDER / "text-dates.safetensors").predict(rows), "text-dates")


def test_the_commands_checkpoint_is_refused_too(tmp_path):
    path = Path(shutil.copy(FOLDER / "untidy-checkpoint.safetensors", tmp_path))
    command = "train", FOLDER / "untidy.csv", "--target", "colour", "--drop", "1,2,when"
    command += "--hidden", 3, "--epochs", 4, "--checkpoint", path, "-o", tmp_path / "m"
    assert "from an earlier release" in refusal(*command)
    assert path.read_bytes() == (FOLDER / path.name).read_bytes()


def test_a_search_that_cannot_go_on_says_so_and_is_left_as_it_is(tmp_path):
    content = gzip.decompress((FOLDER / "search.db.gz").read_bytes())
    (path := tmp_path / "search.db").write_bytes(content)
    flags = "--drop", "name,phone", "--hidden", 3, "--storage", path, "-o", tmp_path / "m"
    assert "from another release" in refusal("tune", FOLDER / "untidy.csv", *flags)
    assert path.read_bytes() == content

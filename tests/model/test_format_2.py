"""Files of format version 2 must always load, and mean what they meant. Never write them again."""

import json
from pathlib import Path

import pandas as pd
import pytest
from exported import check_onnx
from numpy.testing import assert_allclose

from deltarule import DriftWarning, evaluate, load

FOLDER = Path(__file__).parents[1] / "fixtures" / "format-2"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
ROWS = pd.read_csv(FOLDER / "rows.csv")


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_gives_its_stored_numbers_and_does_when_saved_again(name, tmp_path):
    model = load(FOLDER / f"{name}.safetensors")
    model.save(tmp_path / "again")
    for each in model, load(tmp_path / "again"):
        assert each.plan_ is None
        for method, values in EXPECTED[name].items():
            assert_allclose(getattr(each, method)(ROWS), values, rtol=1e-4, atol=1e-4)
    check_onnx(model, ROWS, tmp_path)


def test_a_classifier_keeps_the_rarer_class_as_its_positive_one():
    rows = ROWS.assign(y=ROWS.index % 2)
    assert evaluate(FOLDER / "mostly-ones.safetensors", rows, "y")["positive"] == "0"


@pytest.mark.parametrize("x", [-1000, 1000])
def test_its_drift_limits_still_hold(x):
    with pytest.warns(DriftWarning, match="far out of range"):
        load(FOLDER / "mostly-ones.safetensors").predict({"x": x})

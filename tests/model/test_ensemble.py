"""Stacked members in NumPy give what the compiled engine does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import deltarule
from deltarule.model import ensemble

rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.normal(size=300), "b": rng.choice([*"abcdefghijkl"], 300)})
Y = X.a + (X.b < "f")
TWO_SHAPES = {"n_folds": 2, "recipes": [{"width": 8, "epochs": 9}, {"width": 12, "epochs": 9}]}


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (deltarule.TabularRegressor(**TWO_SHAPES), Y),
        (deltarule.TabularClassifier(**TWO_SHAPES), Y > 0),
        (deltarule.TabularClassifier(**TWO_SHAPES), Y.round().clip(-1, 1)),
        (deltarule.MLPClassifier((5, 4), max_iter=30), Y.round().clip(-1, 1)),
        (deltarule.MLPRegressor(hidden_layer_sizes=(5,), max_iter=30), Y),
    ],
)
def test_uncompiled_predictions_are_the_engines(model, y, monkeypatch, tmp_path):
    model.set_params(random_state=0).fit(X, y).save(tmp_path / "model")
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    expected = getattr(model, method)(X)
    monkeypatch.setattr(ensemble, "has_compiled_prediction", lambda _: False)
    monkeypatch.delattr(ensemble, "_predicting_engine")
    assert_allclose(getattr(deltarule.load(tmp_path / "model"), method)(X), expected, atol=1e-5)

"""pickle and skops, which MLflow uses, keep an estimator's state and none of its caches."""

import pickle
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier

from deltarule import MLPClassifier, MLPRegressor, Perceptron, TabularClassifier, TabularRegressor
from deltarule.estimators.inputs import detached

TABULAR = {"n_folds": 2, "recipes": [{"width": 8, "depth": 1, "epochs": 2}], "random_state": 0}
MLP = {"hidden_layer_sizes": (4,), "max_iter": 2, "random_state": 0}
ESTIMATORS = [
    TabularClassifier(**TABULAR),
    TabularRegressor(**TABULAR),
    MLPClassifier(**MLP),
    MLPRegressor(**MLP),
    Perceptron(max_iter=2),
]


def rows(kind, n=400):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 3))
    if kind == "array":
        return X, X[:, 0]
    words = rng.choice([f"word{k}" for k in range(30)], (n, 5))
    frame = pd.DataFrame(X, columns=[*"abc"]).assign(
        town=rng.choice(["Leeds", "York", None], n),
        day=pd.date_range("2020-01-01", periods=n, tz="Europe/London"),
        engine=[f"{k} CC" for k in rng.integers(900, 3000, n)],
        note=[
            f"{'good' if x > 0 else 'bad'} {' '.join(w)}"
            for x, w in zip(X[:, 0], words, strict=True)
        ],
    )
    return frame.drop(columns="a"), X[:, 0] + np.arange(n) / 200


@pytest.fixture(params=["array", "table"])
def X_y(request):
    return rows(request.param)


@pytest.fixture(params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def fitted(request, X_y):
    X, y = X_y
    return clone(request.param).fit(
        X, np.where(y > 0, "up", "down") if is_classifier(request.param) else y
    )


def answers(model, X):
    methods = "predict", "predict_proba", "predict_interval", "contributions"
    found = [getattr(model, name)(X) for name in methods if hasattr(model, name)]
    return [*found, model.predict(X.iloc[0].to_dict() if hasattr(X, "iloc") else X[:1])]


def test_skops_needs_to_trust_only_our_types(fitted, X_y):
    expected = answers(fitted, X_y[0])
    saved = skops.io.dumps(fitted)
    trusted = skops.io.get_untrusted_types(data=saved)
    assert {name for name in trusted if not name.startswith("deltarule.")} <= {"numpy.dtype"}
    loaded = skops.io.loads(saved, trusted=trusted)
    for ours, theirs in zip(expected, answers(loaded, X_y[0]), strict=True):
        assert_array_equal(theirs, ours)
    if hasattr(fitted, "partial_fit"):
        more = X_y[0], fitted.predict(X_y[0])[::-1]
        assert_array_equal(*(m.partial_fit(*more).contributions(X_y[0]) for m in (loaded, fitted)))


def test_no_cached_property_is_part_of_a_pickle(fitted, X_y, tmp_path):
    met = []

    class Collector(pickle.Pickler):
        def reducer_override(self, value):
            if type(value).__module__.startswith("deltarule."):
                met.append(value)
            return NotImplemented

    with open(tmp_path / "m", "wb") as file:
        Collector(file).dump(fitted)
    assert fitted.model_ in met
    for value in met:
        kind = type(value)
        cached = {
            name for name in dir(kind) if isinstance(getattr(kind, name, None), cached_property)
        }
        if cached:  # Whether or not anything has filled them yet.
            vars(value).update(dict.fromkeys(cached, "a cached value"))
            assert "a cached value" not in str(value.__reduce__()[2:]), f"{kind} is not Cacheless."


def test_a_copy_for_dask_still_judges_drift_by_parts_on_a_worker():
    model = TabularRegressor(**TABULAR).fit(*rows("table"))
    assert pickle.loads(pickle.dumps(detached(model))).model_.monitor.in_parts
    assert not model.model_.monitor.in_parts

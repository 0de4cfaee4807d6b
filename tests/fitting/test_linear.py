"""A linear score is given to the networks where it helps, and only there."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from command import normal
from exported import check_onnx

from deltarule import TabularClassifier, TabularRegressor

SMALL = {"recipes": [{"width": 32, "depth": 2, "epochs": 15}], "n_folds": 3, "random_state": 0}


def meters():
    previous, used = np.exp(8 + normal(1500)), 5 * normal(1500, seed=1)
    return pd.DataFrame({"previous": previous, "current": previous + used}), used


def stays():
    rng = np.random.default_rng(0)
    arrival = pd.Timestamp("2020") + pd.to_timedelta(np.sort(rng.integers(0, 1400, 1500)), "D")
    nights = rng.integers(1, 15, 1500)
    return pd.DataFrame({"in": arrival, "out": arrival + pd.to_timedelta(nights, "D")}), nights


def many_columns():
    return pd.DataFrame(normal(1500, 90)).add_prefix("x"), normal(1500, 90) @ normal(90, seed=1)


@pytest.mark.parametrize("table", [meters, stays, many_columns])
def test_what_a_linear_model_finds_is_learnt(table):
    X, y = table()
    model = TabularRegressor(**SMALL).fit(X[:1000], y[:1000])
    assert model.plan_.linear_score
    assert model.score(X[1000:], y[1000:]) > 0.98
    assert model.contributions(X[:9]).sum(axis=1).to_numpy() == pytest.approx(model.predict(X[:9]))
    assert model.predict(X.iloc[0].to_dict()) == pytest.approx(model.predict(X[:1]), rel=1e-3)


def test_a_class_may_follow_a_small_difference_on_dask_too():
    X, used = meters()
    parts = dd.from_pandas(X[:1000].assign(y=used[:1000] > 2), npartitions=2)
    assert (
        TabularClassifier(**SMALL).fit(parts[[*X]], parts.y).score(X[1000:], used[1000:] > 2) > 0.95
    )


def test_the_export_agrees(tmp_path):
    X, y = many_columns()
    check_onnx(TabularRegressor(**SMALL).fit(X[:500], y[:500]), X[500:600], tmp_path)


@pytest.mark.parametrize("signal", [0, 1])
def test_noise_and_curves_get_none(signal):
    X = normal(600, 8)
    y = signal * (X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2])) + normal(600, seed=1) / 3
    assert not TabularRegressor(**SMALL).fit(X, y).plan_.linear_score

"""Quantiles and intervals that fit the row."""

import warnings

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from command import predicted, refusal, run
from numpy.testing import assert_allclose

import deltarule
from deltarule import TabularRegressor
from deltarule.export import onnx_inputs

SMALL = {"recipes": [{"width": 32, "depth": 2, "epochs": 8}], "n_folds": 3, "random_state": 0}
LEVELS = [0.01, 0.1, 0.25, 0.49, 0.5, 0.51, 0.75, 0.9, 0.99]


def rows(kind, n, seed):
    rng = np.random.default_rng(seed)
    X, noise = pd.DataFrame(rng.normal(size=(n, 3)), columns=[*"abc"]), rng.normal(size=n)
    if kind == "forecast":
        X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(n) + 700 * seed, "D")
        return X, np.exp((np.arange(n) + 700 * seed) / 1000 + X.a / 5 + noise / 10)
    return X, {
        "uneven": 2 * X.a + noise * np.where(X.c > 0, 3, 0.5),
        "prices": np.exp(X.a + noise / 4),
        "zeros": rng.poisson(0.2 * np.exp(1.5 * X.a)),
        "several": np.column_stack([X.a + noise * np.exp(X.c / 2), 100 * (X.b + noise)]),
    }[kind]


def covered(model, X, y):
    low, high = model.predict_interval(X, 0.9).T
    return (low <= y) & (y <= high)


def test_each_half_is_covered_where_the_noise_follows_a_column():
    model, (X, y) = TabularRegressor(**SMALL).fit(*rows("uneven", 4000, 0)), rows("uneven", 8000, 1)
    for half in X.c > 0, X.c <= 0:
        assert 0.85 < covered(model, X[half], y[half]).mean() < 0.95
        shares = (y[half].to_numpy()[:, None] < model.predict_quantiles(X[half], LEVELS)).mean(0)
        assert_allclose(shares, LEVELS, atol=0.06)


def test_the_largest_predictions_are_covered():
    model, (X, y) = TabularRegressor(**SMALL).fit(*rows("prices", 3000, 0)), rows("prices", 8000, 1)
    top = np.argsort(model.predict(X))[-400:]
    assert covered(model, X.iloc[top], y.iloc[top]).mean() > 0.8


def test_a_target_that_is_mostly_zero():
    model, (X, y) = TabularRegressor(**SMALL).fit(*rows("zeros", 4000, 0)), rows("zeros", 4000, 1)
    said, (low, high) = model.predict(X), model.predict_interval(X).T
    assert (low < said).all()
    assert (said < high).all()
    assert covered(model, X, y).mean() > 0.9
    assert not model.predict_quantiles(X[said < 0.3], [0.5]).any()
    assert model.predict_quantiles(X[said > 4], [0.25]).min() > 1


@pytest.mark.parametrize("kind", ["uneven", "prices", "zeros", "several", "forecast"])
def test_they_never_cross_and_are_the_same_in_the_file_and_in_onnx(kind, tmp_path):
    model, X = TabularRegressor(**SMALL).fit(*rows(kind, 900, 0)), rows(kind, 600, 1)[0]
    quantiles, interval = model.predict_quantiles(X, LEVELS), model.predict_interval(X, 0.8)
    assert quantiles.shape == (600, *[2] * (kind == "several"), len(LEVELS))
    assert (np.diff(quantiles) >= 0).all()
    model.save(tmp_path / "m")
    assert_allclose(deltarule.load(tmp_path / "m").predict_quantiles(X, LEVELS), quantiles)
    model.export(tmp_path / "m.onnx", quantiles=np.array(LEVELS), interval=0.8)
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    exported = session.run(["quantiles", "interval"], onnx_inputs(model, X))
    for theirs, ours in zip(exported, (quantiles, interval), strict=True):
        assert_allclose(theirs, ours, rtol=1e-4, atol=1e-4 * ours.std())


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = rows("uneven", 300, 0)
    X.to_csv("new.csv", index=False)
    (model := TabularRegressor(**SMALL).fit(X, y.rename("y"))).save("m")
    table = predicted("m", "new.csv", "--quantiles", "0.1,0.9", "--interval", 0.5).astype(float)
    assert list(table) == ["y", "y_low", "y_high", "y_q0.1", "y_q0.9"]
    assert_allclose(table.iloc[:, 3:], model.predict_quantiles(X, [0.1, 0.9]), atol=1e-6)
    assert "between 0 and 1" in refusal("predict", "m", "new.csv", "--quantiles", "10,90")
    run("export", "m", "-o", "m.onnx", "--quantiles", 0.5)
    outputs = onnxruntime.InferenceSession("m.onnx").get_outputs()
    assert [output.name for output in outputs] == ["prediction", "quantiles"]


def test_a_tiny_table_is_covered_on_average():
    covered = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        y = (X := rng.normal(size=(500, 2))) @ [2, 1] + rng.normal(size=500)
        model = TabularRegressor(random_state=seed).fit(X[:25], y[:25])
        with warnings.catch_warnings(action="ignore", category=deltarule.DriftWarning):
            low, high = model.predict_interval(X[25:], 0.9).T
        covered.append(np.mean((low <= y[25:]) & (y[25:] <= high)))
    assert 0.85 < np.mean(covered) < 0.95


def test_a_coverage_past_what_the_rows_can_show_gets_a_wider_interval():
    X, y = rows("uneven", 5000, 0)
    model = TabularRegressor(**SMALL).fit(X[:30], y[:30])
    with warnings.catch_warnings(action="ignore", category=deltarule.DriftWarning):
        low, high = model.predict_interval(X[30:], 0.999).T
    assert y[30:].between(low, high).mean() > 0.99


def test_an_unseen_category_gets_a_wide_interval_in_onnx_too(tmp_path):
    rng = np.random.default_rng(1)
    town = np.r_[rng.integers(0, 40, 1500), 40:340]
    X = pd.DataFrame({"town": [f"T{n}" for n in town], "x": rng.normal(size=1800)})
    y = rng.normal(100, 30, 340)[town] + X.x + rng.normal(size=1800)
    model = TabularRegressor(**SMALL).fit(X[:1500], y[:1500])
    assert np.diff(model.predict_interval(X[:1500])).mean() < 10
    with pytest.warns(deltarule.DriftWarning):
        assert 0.8 < covered(model, X[1500:], y[1500:]).mean() < 0.98
    assert (np.diff(model.predict_quantiles(X, LEVELS)) >= 0).all()
    model.export(tmp_path / "m.onnx", interval=0.9)
    exported = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(
        ["interval"], onnx_inputs(model, X)
    )
    assert_allclose(exported[0], model.predict_interval(X), rtol=1e-4)


def test_no_exposure_gives_no_interval_even_past_the_training_dates():
    X, _ = rows("forecast", 1000, 0)
    rng = np.random.default_rng(0)
    X["years"] = rng.uniform(0.1, 1, 1000)
    y = rng.gamma(rng.poisson(2 * np.exp(X.a / 2) * X.years), 1000)
    model = TabularRegressor(**SMALL).fit(X[:900], y[:900], exposure="years")
    assert np.abs(model.predict_interval(X.assign(years=0.0), 0.99)).max() < 1e-6


def clipped_rows(n=3000):
    """A target that is 0 for most rows, where squared error predicts less and is clipped."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"x": rng.normal(size=n), "town": rng.choice([*"pqrstuvw"], n)})
    effect = X.town.map(ord) % 4 / 2
    return X, np.maximum(3 * X.x - 2 + effect + rng.normal(0, 0.5, n), 0)


def assert_the_same_in_onnx(model, X, folder):
    model.export(folder / "m.onnx", quantiles=LEVELS, interval=0.9)
    session = onnxruntime.InferenceSession(folder / "m.onnx")
    exported = session.run(["quantiles", "interval"], onnx_inputs(model, X))
    expected = model.predict_quantiles(X, LEVELS), model.predict_interval(X, 0.9)
    for theirs, ours in zip(exported, expected, strict=True):
        assert np.isfinite(ours).all()
        assert_allclose(theirs, ours, rtol=1e-4, atol=1e-4 * ours.std())


def test_predictions_that_are_clipped_at_zero_have_the_same_bounds_in_onnx(tmp_path):
    X, y = clipped_rows()
    model = TabularRegressor(loss="absolute_error", **SMALL).fit(X, y)
    assert (model.model_.output.errors.scales.centres == 0).sum() > 1
    assert_the_same_in_onnx(model, X, tmp_path)


def test_a_clipped_prediction_is_not_taken_for_one_of_no_exposure(tmp_path):
    X, y = clipped_rows()
    X["years"] = np.random.default_rng(0).uniform(0.1, 1, len(X))
    model = TabularRegressor(loss="squared_error", **SMALL).fit(X, y * X.years, exposure="years")
    model.save(tmp_path / "m")
    X.loc[:99, "town"], X.loc[50:149, "years"] = "new", 0
    assert not model.predict_interval(X)[50:150].any()
    assert model.predict_interval(X)[:50].max() < 2 * y.max()
    assert_the_same_in_onnx(model, X, tmp_path)

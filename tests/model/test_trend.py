"""A steady trend is followed past the training rows, and nothing else is."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from command import normal
from exported import check_onnx

import deltarule
from deltarule import TabularRegressor

SMALL = {"recipes": [{"width": 32, "depth": 2, "epochs": 15}], "random_state": 0}
DAY, (EFFECT, NOISE) = np.arange(1200), normal(2, 1200)
SEASON = np.sin(2 * np.pi * DAY / 365.25)
X = pd.DataFrame({"day": pd.date_range("2020", periods=1200), "x": EFFECT, "year": DAY // 365})
STEADY = {
    "rising": 100 + DAY / 20 + 3 * EFFECT,
    "falling below zero": 5 * SEASON - DAY / 20 + 3 * EFFECT,
    "steep": 30 * np.exp(DAY / 250 + EFFECT / 10),
    "in proportion": 30 * np.exp(DAY / 800) * (1 + SEASON / 5 + EFFECT / 5),
}


@pytest.mark.parametrize("shape", STEADY)
def test_a_steady_trend_is_followed(shape, tmp_path):
    y = STEADY[shape]
    fitted = TabularRegressor(**SMALL).fit(X[:900], (y + NOISE)[:900], time="day")
    rise = abs(y[900:].mean() - y[600:900].mean())
    assert np.sqrt(np.mean((fitted.predict(X[900:]) - y[900:]) ** 2)) < rise / 5
    assert np.std(fitted.out_of_fold_ - y[:900]) < y[:900].std() / 5

    later = X[900:].assign(day=X.day.mask(DAY == 950).mask(DAY == 951, pd.Timestamp("2200")))
    fitted.save(tmp_path / "m")
    np.testing.assert_array_equal(
        deltarule.load(tmp_path / "m").predict(later), fitted.predict(later)
    )
    check_onnx(fitted, later, tmp_path)


@pytest.mark.parametrize("given", ["numbers", "partitions", "only in order"])
def test_time_may_be_given_in_other_ways(given):
    table = X[["day", "x"]].assign(y=STEADY["rising"])
    table = table.assign(day=DAY) if given == "numbers" else table
    past = dd.from_pandas(table[:900], npartitions=3) if given == "partitions" else table[:900]
    time = None if given == "only in order" else "day"
    fitted = TabularRegressor(**SMALL).fit(past[["day", "x"]], past.y, time=time)
    assert np.abs(fitted.predict(table[900:]) - table.y[900:]).mean() < 1.5


@pytest.mark.parametrize("y", [50 + 20 * (DAY > 450), 10 + np.minimum(DAY, 630) / 18])
def test_a_step_or_a_trend_that_has_ended_is_not_carried_on(y):
    fitted = TabularRegressor(**SMALL).fit(X[["day"]][:900], (y + NOISE)[:900], time="day")
    assert fitted.predict(X[1100:]).mean() == pytest.approx(y[-1], abs=4)


@pytest.mark.parametrize(("y", "days"), [(NOISE, 900), (10 * SEASON, 900), (-10 * SEASON, 120)])
def test_noise_and_seasons_are_no_trend(y, days):
    fitted = TabularRegressor(**SMALL).fit(X[:days], (y + NOISE)[:days], time="day")
    assert fitted.model_.trend is None

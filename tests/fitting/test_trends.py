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


@pytest.mark.parametrize(
    "y", [100 / (1 + np.exp((500 - DAY) / 180)), 50 + 200 * np.exp(-DAY / 250)]
)
def test_a_trend_that_has_faded_is_not_carried_on_in_full(y):
    fitted = TabularRegressor(**SMALL).fit(X[["day"]][:900], (y + NOISE)[:900], time="day")
    assert np.sqrt(np.mean((fitted.predict(X[900:]) - y[900:]) ** 2)) < 7


def test_the_rising_half_of_a_season_is_no_trend_unless_the_user_says_so():
    y, rows = -15 * np.cos(2 * np.pi * DAY / 365.25) + 3 * NOISE, X[["day"]]
    held = TabularRegressor(**SMALL).fit(rows[20:170], y[20:170])
    assert held.predict(rows[200:330]).mean() == pytest.approx(y[160:170].mean(), abs=3)
    assert (
        TabularRegressor(**SMALL, trend=True).fit(rows[20:170], y[20:170]).predict(rows[330:331])
        > 35
    )
    flat = TabularRegressor(**SMALL, trend=False).fit(rows[:900], DAY[:900] + NOISE[:900])
    assert flat.predict(rows[1100:]).max() < 920


def shops(levels):
    parts = [X[["day"]].assign(shop=name, y=y + NOISE) for name, y in levels.items()]
    return pd.concat(parts).dropna()


def test_each_shop_keeps_its_own_trend(tmp_path):
    table = shops({"north": 100 + DAY / 5, "south": 300 + 0 * DAY, "east": 250 - DAY / 10})
    past, future = table[table.index < 900], table[table.index >= 900]
    fitted = TabularRegressor(**SMALL).fit(past[["day", "shop"]], past.y)
    assert np.abs(fitted.predict(future) - future.y).mean() < 2
    check_onnx(fitted, future[["day", "shop"]], tmp_path)


def test_smaller_shops_that_open_later_are_no_trend():
    table = shops({f"s{n}": np.where(150 * n > DAY, np.nan, 100 - 10 * n) for n in range(6)})
    assert TabularRegressor(**SMALL).fit(table[["day", "shop"]], table.y).plan_.trend == "none"


def test_zeros_before_a_launch_are_no_growth():
    rng = np.random.default_rng(0)
    table = shops({f"s{n}": rng.poisson(50 * (150 * n <= DAY)) - NOISE for n in range(6)})
    table["y"] = table.y.round()
    assert TabularRegressor(**SMALL).fit(table[["day", "shop"]], table.y).plan_.trend == "none"


def test_growth_that_an_input_explains_is_no_trend():
    rows = X[["day"]].assign(spend=DAY / 4 + 10 * EFFECT)
    fitted = TabularRegressor(**SMALL).fit(rows[:900], (3 * rows.spend + 10 * NOISE)[:900])
    assert fitted.predict(rows[1100:].assign(spend=100)).mean() == pytest.approx(300, abs=15)


@pytest.mark.filterwarnings("ignore::deltarule.DriftWarning")
def test_a_lag_is_followed_out_of_the_range_of_training(tmp_path):
    y = pd.Series(100 + np.cumsum(0.3 + NOISE))
    rows = X[["day", "x"]].assign(lag=y.shift(), two_back=y.shift(2))
    fitted = TabularRegressor(**SMALL).fit(rows[:900], y[:900])
    assert "lag" in fitted.plan_.drivers
    assert np.sqrt(np.mean((fitted.predict(rows[900:]) - y[900:]) ** 2)) < 1.3
    blank = rows[900:].assign(lag=np.nan, two_back=np.nan)
    assert np.abs(fitted.predict(blank) - y[900:]).mean() < (y[900:].mean() - y[899]) / 2

    later = pd.concat([rows[900:], blank, blank.assign(day=X.day.mask(DAY > 999))])
    fitted.save(tmp_path / "m")
    np.testing.assert_array_equal(
        deltarule.load(tmp_path / "m").predict(later), fitted.predict(later)
    )
    check_onnx(fitted, later, tmp_path)
    assert TabularRegressor(**SMALL, trend=False).fit(rows, y).plan_.drivers == []


def test_each_shops_lag_is_followed(tmp_path):
    walks = np.random.default_rng(0).normal(0.2, 1, (5, 1200)).cumsum(axis=1)
    table = shops({f"s{n}": 1000 + 300 * n + walk - NOISE for n, walk in enumerate(walks)})
    rows = table[["day", "shop"]].assign(lag=table.groupby("shop").y.shift())
    past = table.day < X.day[900]
    fitted = TabularRegressor(**SMALL).fit(rows[past], table.y[past])
    assert np.sqrt(np.mean((fitted.predict(rows[~past]) - table.y[~past]) ** 2)) < 1.3
    check_onnx(fitted, rows, tmp_path)


def test_a_rising_price_does_not_hide_a_trend():
    rows = X[["day"]].assign(price=10 + DAY / 150 + EFFECT)
    y = 300 + DAY / 4 - 20 * rows.price
    fitted = TabularRegressor(**SMALL).fit(rows[:900], (y + 3 * NOISE)[:900])
    assert np.abs(fitted.predict(rows[900:]) - y[900:]).mean() < 2


def test_a_column_that_only_rises_alongside_is_no_driver():
    rows = X[["day"]].assign(index=DAY / 20 + np.cumsum(EFFECT) / 5)
    plan = TabularRegressor(**SMALL).fit(rows, DAY / 20 + NOISE).plan_
    assert (plan.drivers, plan.trend) == ([], "full")


def test_the_first_growth_after_a_launch_is_not_compounded_without_bound():
    y = np.random.default_rng(0).poisson((DAY > 300) * (20 + (DAY - 300).clip(0) / 10))
    fitted = TabularRegressor(**SMALL).fit(X[["day"]][:570], y[:570])
    assert fitted.predict(X[["day"]][570:710]).max() < 4 * y[:710].max()


def test_explosive_growth_that_has_lasted_is_carried_on():
    y = np.random.default_rng(0).poisson(5 * np.exp(np.arange(120) / 14))
    fitted = TabularRegressor(**SMALL).fit(X[["day"]][:106], y[:106])
    assert fitted.predict(X[["day"]][106:120]) == pytest.approx(y[106:], rel=0.15)


@pytest.mark.parametrize(("n_years", "n_series"), [(4, 40), (15, 1)])
def test_a_few_years_are_enough_for_a_clear_trend(n_years, n_series):
    year, series = np.divmod(np.arange((n_years + 1) * n_series), n_series)
    rows = pd.DataFrame({"year": 2000 + year, "country": [f"c{n}" for n in series]})
    y, past = 100 + 10 * EFFECT[series] + 8 * year + NOISE[: len(year)], year < n_years
    fitted = TabularRegressor(random_state=0).fit(rows[past], y[past], time="year")
    assert np.abs(fitted.predict(rows[~past]) - y[~past]).mean() < 3

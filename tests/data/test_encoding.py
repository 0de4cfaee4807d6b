"""A frame's cells are read with the same care as a file's."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from deltarule import MLPClassifier, MLPRegressor, Perceptron, TabularRegressor

RNG, N = np.random.default_rng(0), 600
X = RNG.normal(size=N).round(3)
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 900, N), "D")
HOURS = pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 9000, N), "h")


def fitted(column, y, **settings):
    model = TabularRegressor(
        recipes=[{"width": 32, "depth": 2, "epochs": 10}], n_folds=2, random_state=0
    )
    return model.set_params(**settings).fit(pd.DataFrame({"a": column}), y)


def predicted(model, column):
    return model.predict(pd.DataFrame({"a": column}))


def with_cell(values, cell):
    return [cell, *values[1:]]


def test_a_category_is_known_in_any_letter_case():
    colours = RNG.choice(["red", "green"], N)
    model = fitted(colours, 5.0 * (colours == "red"))
    assert predicted(model, ["red", "Red", " RED ", "Green"]) == pytest.approx(
        [5, 5, 5, 0], abs=0.1
    )


def test_levels_that_differ_only_in_case_or_in_zeros_stay_apart():
    for levels in ["Aa", "aa", "AA"], ["007", "07", "7"]:
        codes = RNG.integers(3, size=N)
        model = fitted(np.array(levels)[codes], codes * 1.0)
        assert predicted(model, levels) == pytest.approx([0, 1, 2], abs=0.1)


@pytest.mark.parametrize("codes", [["007", "042", "100"], ["007", "0042", "15"]])
def test_codes_are_known_after_they_lose_their_zeros(codes):
    which = RNG.integers(3, size=N)
    model, numbers = fitted(np.array(codes)[which], which * 1.0), list(map(int, codes))
    for column in numbers, np.array(numbers, float), list(map(str, numbers)):
        assert_array_equal(predicted(model, column), predicted(model, codes))


@pytest.mark.parametrize("stray", [" ", "?", "n/a", "-", "ask"])
@pytest.mark.parametrize("cells", [X.tolist(), X.astype(str).tolist()], ids=["objects", "text"])
def test_one_stray_cell_leaves_a_column_of_numbers(cells, stray):
    column = pd.Series(with_cell(cells, stray))
    expected = predicted(fitted(with_cell(X, np.nan), X), with_cell(X, np.nan))
    assert_array_equal(predicted(fitted(column, X), column), expected)
    assert np.corrcoef(expected, X)[0, 1] > 0.99


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y", None])
def test_one_bad_cell_leaves_a_column_of_dates(form, caplog):
    cells = DAYS.strftime(form).tolist() if form else DAYS.date.tolist()
    column, y = with_cell(cells, "2020-13-45"), DAYS.day_of_week
    expected = predicted(fitted(with_cell(DAYS, pd.NaT), y), with_cell(DAYS, pd.NaT))
    assert_array_equal(predicted(fitted(column, y), column), expected)
    assert "'2020-13-45' on row 1" in caplog.text


def test_a_date_order_is_remembered_and_a_doubt_is_not_guessed(caplog):
    model = fitted(DAYS.strftime("%d/%m/%Y"), DAYS.month)
    assert model.predict({"a": "02/07/2020"}) == model.predict({"a": datetime.date(2020, 7, 2)})
    doubtful = fitted(["01/02/2020", "03/04/2020"] * 20, [0, 1] * 20)
    assert doubtful.model_.encoding.kind("a") == "category"
    assert "`date_order='dmy'`" in caplog.text


def test_units_are_remembered():
    sizes = RNG.integers(600, 3000, N)
    model = fitted([f"{size} CC" for size in sizes], sizes / 1000)
    assert (
        model.predict({"a": "1197 CC"}) == model.predict({"a": 1197}) == pytest.approx(1.197, 0.05)
    )
    assert model.predict({"a": decimal.Decimal("1197.0")}) == model.predict({"a": 1197})
    with pytest.raises(ValueError, match="in 'L', but in training it was in 'CC'"):
        model.predict({"a": "1.2 L"})


@pytest.mark.parametrize("as_given", [lambda t: t, lambda t: t.astype(str)], ids=["typed", "text"])
def test_hours_and_weekdays_are_the_local_ones(as_given):
    tokyo, y = HOURS.tz_localize("Asia/Tokyo"), (HOURS.hour < 9) + 2.0 * (HOURS.day_of_week > 4)
    model = fitted(as_given(tokyo), y)
    expected = predicted(model, HOURS)
    assert_array_equal(expected, predicted(fitted(HOURS, y), HOURS))
    for same in tokyo, tokyo.tz_convert("UTC"), tokyo.tz_convert("America/New_York"):
        frame = pd.DataFrame({"a": same})
        for rows in (
            frame,
            frame.astype(str),
            pl.from_pandas(frame),
            pa.table(frame),
            frame.to_dict("records"),
        ):
            assert_array_equal(model.predict(rows), expected)


def test_summer_time_is_the_local_clock_too():
    berlin = HOURS.tz_localize("UTC").tz_convert("Europe/Berlin")
    clock, y = berlin.tz_localize(None), berlin.hour * 1.0
    expected = predicted(fitted(clock, y), clock)
    for given in berlin, berlin.astype(str):
        assert_array_equal(predicted(fitted(given, y), given), expected)


@pytest.mark.parametrize("values", [["a", "b"], [10, 20]], ids=str)
def test_nulls_in_a_categorical_column_are_missing(values):
    cells = [[*values, None][k] for k in RNG.integers(3, size=N)]
    y = [5.0 * (cell is None) for cell in cells]
    arrow = pa.table({"a": pa.array(cells).dictionary_encode()})
    polars = pl.DataFrame({"a": cells}).cast(pl.String).cast(pl.Categorical)
    for frame in arrow, polars, arrow.to_pandas(), arrow.to_pandas(types_mapper=pd.ArrowDtype):
        model = MLPRegressor(categorical=[], max_iter=1).fit(frame, y)
        assert model.model_.encoding.feature_names == [
            "a is missing",
            *(f"a = {v}" for v in values),
        ]
        assert_array_equal(model.predict(frame), model.predict(pd.DataFrame({"a": cells})))


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D"])
def test_a_period_is_its_first_day(frequency):
    periods = DAYS.to_period(frequency)
    model, starts = fitted(periods, X), periods.to_timestamp()
    assert model.model_.encoding.kind("a") == "date"
    for same in periods, periods.astype(object), periods.astype(str):
        assert_array_equal(predicted(model, same), predicted(model, starts))


@pytest.mark.parametrize(
    "model",
    [
        MLPClassifier(4, max_iter=3),
        Perceptron(),
        TabularRegressor(n_folds=2, recipes=[{"epochs": 1}]),
    ],
    ids=type,
)
@pytest.mark.parametrize("columns", [["a", "b"], ["a", "b", "kind"]], ids=str)
def test_dicts_are_rows(model, columns):
    frame = pd.DataFrame({"a": X, "b": X[::-1], "kind": RNG.choice(["p", "q"], N)})[columns]
    expected = model.fit(frame, (X > 0) * 1).predict(frame[:5])
    rows = frame[:5][columns[::-1]].assign(other="x").to_dict("records")
    assert_allclose(model.predict(rows), expected)
    assert_allclose(model.predict(rows[0]), expected[:1])
    assert_allclose(model.predict(frame[:5].to_dict("list")), expected)
    with pytest.raises(ValueError, match="lacks a column that the model needs: 'a'"):
        model.predict({name: rows[0][name] for name in columns[1:]})

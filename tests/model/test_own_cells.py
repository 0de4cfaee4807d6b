"""A model reads each later cell, of an input or of its target, as it read the training table's."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import deltarule
from deltarule.tables import ReadOptions, load_table

X = np.random.default_rng(0).normal(size=120).round(2)


def later(training, cells, **options):
    schema = load_table({"c": training}, ReadOptions(**options)).schema
    return load_table({"c": cells}, schema=schema).frame["c"].tolist()


@pytest.mark.parametrize(
    ("training", "cells", "values"),
    [
        (["1 kg", "2 kg"], ["3 kg", "12", "13"], [3, 12, 13]),
        (["1 kg", "2 KG"], ["3 kg", "4KG", "5 Kg"], [3, 4, 5]),
        (["998 CC", "1197 CC"], ["800cc", "900 CC", "2.0 L"], [800, 900, np.nan]),
        (["1 MW", "2 MW"], ["3 MW", "4 mw", "5 mW"], [3, 4, np.nan]),
        (["$1", "$2"], ["$3", "4", "€5"], [3, 4, np.nan]),
    ],
)
def test_a_cell_in_the_training_unit_is_read_whatever_is_beside_it(training, cells, values):
    assert_allclose(later(training, cells), values)


@pytest.mark.parametrize("code", [-999.9, 9.96921e36, 99999999])
def test_a_missing_value_code_is_found_in_float32(code):
    assert_allclose(later([1.5, 2.5], np.float32([code, 3]), missing=code), [np.nan, 3])
    assert later([1.5, 2.5], [1e8, 3], missing=code) == [1e8, 3]


def test_a_category_is_found_in_float32():
    table = {"dose": (doses := np.resize([0.1, 0.3, 0.7], 120)), "y": 10 * doses + X}
    model = deltarule.train(table, categorical="dose", hidden=0)
    assert_allclose(model.predict({"dose": np.float32(doses)}), model.predict({"dose": doses}))


def test_daylight_saving_is_followed_and_clocks_of_several_places_are_not_guessed():
    utc = pd.to_datetime(["2030-01-10 17:00", "2030-07-10 17:00"], utc=True)
    summers = ["2021-01-10 09:00-05:00", "2021-07-10 09:00-04:00", "2021-11-07 01:30-04:00"]
    assert [time.hour for time in later(summers, utc)] == [12, 13]
    places = ["2021-01-10 09:00-05:00", "2021-01-10 10:00+09:00"]
    assert [time.hour for time in later(places, places)] == [9, 10]
    with pytest.raises(ValueError, match="had several zones in training"):
        later(places, utc)


def test_durations_stay_seconds_beside_a_stray_word():
    cells = [*pd.to_timedelta([1, 30], "h"), "?"]
    assert_allclose(load_table({"c": cells}).frame["c"], [3600, 108_000, np.nan])


@pytest.mark.parametrize("as_pandas", [False, True])
def test_a_null_in_an_arrow_dictionary_is_missing(as_pandas):
    table = pa.table({"c": pa.array(["a", None, "b"]).dictionary_encode(null_encoding="encode")})
    table = table.to_pandas(types_mapper=pd.ArrowDtype) if as_pandas else table
    assert load_table(table).frame["c"].fillna("-").tolist() == ["a", "-", "b"]


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize(
    ("y", "metric"),
    [
        (np.where(np.arange(120) < 9, -999, 10 * X), "r2"),
        ([f"{50 + x:.2f} kg" for x in X], "r2"),
        (np.where(X > 0, "5%", "10%"), "accuracy"),
        (np.where(X > 0, "1,125", "2,5"), "accuracy"),
    ],
)
def test_score_and_partial_fit_read_the_target_as_evaluate_does(y, metric, from_file, tmp_path):
    (table := pd.DataFrame({"x": X, "y": y})).to_csv(path := tmp_path / "t.csv", index=False)
    model = deltarule.train(path if from_file else table, hidden=8, missing="y=-999")
    expected = deltarule.evaluate(model, path)["model"][metric]
    assert expected > 0.95
    assert deltarule.evaluate(model, table)["model"][metric] == pytest.approx(expected)
    assert model.score(table, table.y) == pytest.approx(expected)
    assert model.partial_fit(table, table.y).score(table, table.y) > 0.95


def test_what_is_no_table_is_named():
    with pytest.raises(ValueError, match="a frame in memory or dicts; got a str"):
        deltarule.train({"x": X, "y": X}, hidden=0).predict("rows.csv")

"""Rows unlike the training rows are named, and rows like them are not.

Any warning that a test does not expect fails it.
"""

import pickle
import warnings
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from command import run

import deltarule
from deltarule import DriftWarning, MLPRegressor, TabularClassifier, TabularRegressor, plots
from deltarule.model import file
from deltarule.tables import pieces

QUICK = {"recipes": [{"epochs": 1}], "n_folds": 2, "n_threads": 1, "random_state": 0}
WORDS = ["the", "room", "was", "very", "clean", "quiet", "small", "and", "staff", "kind", "view"]


def table(n=600, seed=1):
    random = np.random.default_rng(seed)
    liked = random.random(n) < 0.5
    reviews = [" ".join([*random.choice(WORDS, 6), "lovely" if x else "awful"]) for x in liked]
    rows = pd.DataFrame(
        {
            "temp": random.random(n),
            "humidity": random.uniform(3, 100, n),
            "income": random.lognormal(0, 2, n),
            "rain": random.exponential(5, n) * (random.random(n) < 0.15),
            "age": np.where(random.random(n) < 0.3, np.nan, random.integers(18, 80, n)),
            "dose": np.where(
                random.random(n) < 0.2, "<1", random.uniform(1, 9, n).round(1).astype(str)
            ),
            "city": random.choice(["Oslo", "Rome", "Kyiv"], n),
            "shop": [f"s{number}" for number in random.zipf(1.2, n)],  # Most are rare.
            "review": reviews,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 300, n), "D"),
        }
    )
    return rows.assign(y=rows.temp + liked)


TRAINING, NEW = table(seed=0), table(400)
X, Y = TRAINING.drop(columns="y"), TRAINING.y


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    TabularRegressor(**QUICK).fit(X, Y).save(path := tmp_path_factory.mktemp("drift") / "m")
    return path


@pytest.fixture
def model(saved):
    return deltarule.load(saved)


def warned(method, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        method(*arguments)
    assert {each.category for each in caught} <= {DriftWarning}
    return [str(each.message) for each in caught]


@pytest.mark.parametrize("size", [1, 3, 10, 400])
def test_rows_like_the_training_rows_get_no_note(model, size):
    monitor = model.model_.monitor
    rows = monitor.encoding.read(NEW)
    for start in range(0, 40 * size, size):
        assert warned(monitor.warn, rows[start : start + size]) == []


@pytest.mark.parametrize(
    ("column", "cells", "words"),
    [
        ("temp", None, "is empty in 400 of 400 rows, against 0% in training"),
        ("temp", NEW.temp * 41, "is far out of range"),
        ("temp", NEW.temp - 2, "is far out of range"),
        ("temp", NEW.temp.mask(NEW.index % 100 == 0, -999), "out of range in 4 of 400 rows: -999"),
        ("humidity", NEW.humidity / 100, "is far smaller than in training in 400 of 400 rows"),
        ("income", NEW.income * 1000, "is far out of range"),
        ("rain", NEW.rain * 25.4, "is far out of range"),
        ("age", None, "is empty"),
        ("dose", "<1000", "is far out of range"),
        ("city", "Lima", "where 0% would be usual. The first is 'Lima'"),
        ("city", " n/a", "is empty"),
        ("shop", "new " + NEW.shop, "rare or absent in training in 400 of 400 rows"),
        ("review", "das Zimmer war sehr sauber", "has words that were rare or absent"),
        ("day", pd.Timestamp(0), "1970-01-01 here, and nearly always 2020-01"),
    ],
)
def test_a_fault_is_named_and_no_other(model, column, cells, words):
    (note,) = warned(model.predict, NEW.assign(**{column: cells}))
    assert note.startswith(f"Column '{column}' ")
    assert words in note
    assert "\n" not in note


def test_later_times_are_no_fault(model):
    assert warned(model.predict, NEW.assign(day=NEW.day + pd.Timedelta(days=5000))) == []
    weeks = X[["temp"]].assign(week=np.arange(len(X)) // 20)
    later = weeks.assign(week=weeks.week + 100)
    assert warned(TabularRegressor(**QUICK).fit(weeks, Y, time="week").predict, later) == []
    assert warned(TabularRegressor(**QUICK).fit(weeks, Y).predict, later)


def test_an_exposure_is_not_compared():
    rows = X[["humidity", "temp"]]
    model = TabularRegressor(**QUICK).fit(rows, Y, exposure="humidity")
    assert warned(model.predict, rows, 1) == []
    assert "'temp'" in warned(model.predict, {"temp": 25}, 1)[0]


def test_one_row_is_named_only_for_a_number_that_no_tail_explains(model):
    row = NEW.iloc[0].to_dict()
    odd = {"temp": None, "city": "Lima", "humidity": 0.5, "income": 30 * X.income.max()}
    assert warned(model.predict, row | odd) == warned(model.predict, [row | odd] * 2) == []
    (note,) = warned(model.predict, row | {"temp": 25})
    assert note.startswith("Column 'temp' is far out of range in this row: 25 here")
    assert warned(model.predict, row | {"income": np.inf}) == []
    assert "'dose'" in warned(model.predict, row | {"dose": "<500"})[0]
    assert "'city'" in warned(model.predict, [row | odd] * 5)[0]


def test_one_row_is_named_for_lacking_what_thousands_had():
    rows = table(1200)[["temp", "age", "y"]]
    model = TabularRegressor(**QUICK).fit(rows.drop(columns="y"), rows.y)
    assert warned(model.predict, {"temp": 0.5, "age": None}) == []
    assert "'temp' is empty" in warned(model.predict, {"temp": None, "age": 30})[0]


def test_it_warns_once_of_each_fault_at_the_users_line(model):
    hot, before = NEW.assign(temp=NEW.temp * 41), dict(vars(model))
    with pytest.warns(DriftWarning) as caught:
        model.score(hot, hot.y)
    assert [each.filename for each in caught] == [__file__]
    assert vars(model) == before
    assert warned(model.predict_interval, hot) == []
    (note,) = warned(model.predict, hot.assign(city=None))
    assert "'city'" in note
    assert "'temp'" not in note
    assert "is empty" in warned(deltarule.evaluate, model, NEW.assign(temp=None))[0]
    assert warned(pickle.loads(pickle.dumps(model)).predict, hot)


def test_as_an_error_it_refuses_the_rows_every_time(model):
    for _ in range(2):
        with pytest.raises(DriftWarning):
            model.predict(NEW.assign(temp=None))


def test_it_refuses_them_though_it_has_warned_before(model):
    rows = NEW.assign(temp=np.nan)
    assert warned(model.predict, rows)
    with warnings.catch_warnings(action="error"), pytest.raises(DriftWarning):
        model.predict(rows)


def test_its_own_predictions_do_not_warn(model):
    hot = NEW[:50].assign(temp=NEW.temp * 41)
    assert warned(model.permutation_importances, hot, hot.y, 1) == []
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    assert warned(lambda: plots.effect(model, hot, "temp", ax=axes)) == []


@pytest.mark.parametrize("kind", [{"hidden": 4}, {"perceptron": True}])
@pytest.mark.parametrize("columns", [["temp", "humidity"], ["temp", "city"]])
def test_any_model_of_a_table_warns(kind, columns):
    model = deltarule.train(X[columns].assign(y=Y > 1), epochs=1, threads=1, **kind)
    assert warned(model.predict, NEW[columns].to_numpy()) == []
    assert "in this row" in warned(model.predict, np.array([[25, NEW[columns[1]][0]]], object))[0]
    assert "is empty" in warned(model.predict, NEW.assign(temp=np.nan))[0]


def test_a_model_of_plain_arrays_has_no_profile():
    numbers = X[["temp", "humidity"]].to_numpy()
    model = MLPRegressor(hidden_layer_sizes=4, max_iter=1).fit(numbers, Y)
    assert model.model_.profile is None
    assert warned(model.predict, numbers * 1000) == []


def test_a_wide_table_gets_a_few_names_and_a_count():
    wide = np.random.default_rng(0).random((100, 12))
    model = TabularClassifier(**QUICK).fit(wide, wide[:, 0] > 0.5)
    (note,) = warned(model.predict_proba, wide * 100)
    assert note.count("Column") == 5
    assert note.endswith("\nIn all, 12 columns are unlike those of training.")
    assert warned(model.predict, wide * 100) == []


def test_a_few_pixels_stand_for_all():
    pixels = np.random.default_rng(0).integers(0, 256, (60, 600))
    images = pd.DataFrame(pixels).add_prefix("p").assign(y=["cat", "dog"] * 30)
    model = deltarule.train(images, hidden=2, epochs=1, threads=1)
    assert warned(model.predict, pixels) == []
    assert "In all, 25 columns" in warned(model.predict, pixels / 255)[0]


def test_further_training_widens_the_profile():
    rows = X[["temp", "city"]]
    hot = rows.assign(temp=rows.temp * 41)
    model = MLPRegressor(hidden_layer_sizes=4, random_state=0).partial_fit(rows, Y)
    assert warned(model.partial_fit, hot, Y) == []
    assert warned(model.predict, rows) == warned(model.predict, hot) == []
    assert warned(model.predict, rows.assign(temp=rows.temp * 1000))


def test_dask_partitions_of_a_sorted_table(model):
    def predict(rows):
        model.predict(dd.from_pandas(rows.reset_index(drop=True), 4)).compute(scheduler="sync")

    assert warned(predict, NEW.sort_values("age", na_position="first")) == []
    late = NEW.assign(temp=NEW.temp.where(NEW.index < 200))
    assert len(warned(predict, late)) == 1
    assert warned(predict, late) == []


def test_the_command_judges_a_file_whole(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_ROWS", 50)
    NEW.sort_values("age").to_csv(path := tmp_path / "t.csv", index=False)
    assert run("predict", saved, path).stderr == ""
    NEW.assign(temp=None).to_csv(path, index=False)
    note = "Column 'temp' is empty in 400 of 400 rows, against 0% in training.\n"
    assert run("predict", saved, path).stderr == run("evaluate", saved, path).stderr == note


def test_a_test_file_is_compared_too(caplog):
    columns = ["temp", "y"]
    deltarule.train(TRAINING[columns], test=NEW[columns] * 41, hidden=4, epochs=1, threads=1)
    assert "Test file: Column 'temp' is far out of range" in caplog.text


def test_the_file_holds_no_text_and_may_lack_a_profile(model, saved, tmp_path):
    assert b"lovely" not in saved.read_bytes()
    with pytest.raises(ValueError, match="profile and the encoding disagree"):
        replace(model.model_, profile=replace(model.model_.profile, limits=np.zeros((4, 1))))
    file.save(tmp_path / "old", replace(model.model_, profile=None))
    assert warned(deltarule.load(tmp_path / "old").predict, NEW.assign(temp=25)) == []


def test_one_value_far_past_a_light_tail_is_drift_and_one_in_a_heavy_tail_is_not():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"level": rng.uniform(1000, 1010, 2000), "cost": rng.lognormal(0, 2, 2000)})
    model = deltarule.MLPRegressor(hidden_layer_sizes=2, max_iter=1, categorical=[]).fit(X, X.level)
    row = {"level": 1015, "cost": 20 * X.cost.max()}
    assert warned(model.predict, row) == []
    assert warned(model.predict, X.assign(level=X.level.mask(X.index == 9, 1100))) == []
    assert len(warned(model.predict, row | {"level": 1100})) == 1


def test_next_year_is_no_drift():
    days = pd.date_range("2021", periods=800)
    X = pd.DataFrame({"day": days, "year": days.year, "x": np.arange(800) % 7})
    model = deltarule.train(X[:730].assign(y=X.x), hidden=2, epochs=1)
    assert warned(model.predict, X[730:]) == []


def test_a_flipped_sign_is_drift_only_where_training_had_one_sign():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"either": rng.normal(size=900), "amount": rng.lognormal(3, 1, 900)})
    model = deltarule.train(rows.assign(y=rows.either), hidden=4, epochs=5)
    model.predict(rows.assign(either=-rows.either))
    with pytest.warns(DriftWarning, match="'amount' is far out of range.*Check its sign"):
        model.predict(rows.assign(amount=-rows.amount))

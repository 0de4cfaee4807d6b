"""A column's parser must give just what a table's own evidence would, or leave it to that."""

import logging
import warnings
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import deltarule
from deltarule.data import stacked
from deltarule.export import onnx_inputs
from deltarule.tables import TableError, load_table
from deltarule.tables.parsed import RowParser
from deltarule.tables.values.columns import ColumnReader

VALUES = [None, np.nan, np.inf, 0, -1, 7, 7.0, 0.25, 2**60, True, Decimal("1.250"), 20210304, 45322]
VALUES += [np.float32(0.1), np.int64(3), np.True_, pd.NA, pd.NaT, time(5, 30), timedelta(hours=2)]
VALUES += [date(2021, 3, 4), datetime(2021, 3, 4, 5), datetime(2021, 3, 4, 5, tzinfo=UTC)]
VALUES += [np.datetime64("2021-03-04"), np.timedelta64(90, "m"), pd.Timestamp("2021-03-04 05:06")]
TEXTS = ["", " red ", "RED", "007", "7", "-1", "NA", "?", "unknown", "superb stay", "yes", "true"]
TEXTS += ["1,5", "1.5", "1,234", "1.234", "1.234,5", "1,234.5", "(12)", "1e3", "inf", "10-20"]
TEXTS += ["<1", "> 2,5", "90+", "trace", "12%", "$5", "€5", "$ -", "5 kg", "5KG", "5 lb", "1.2M"]
TEXTS += ["2021-02-30", "2021-03-04", "2021-03-04 05:06", "2021-03-04T05:06:07Z", "20210304"]
TEXTS += ["04/03/2021", "03/24/2021", "4 Mar 2021", "2021-03-04 05:06:07+02:00", "2021Q2", "2021"]
TEXTS += ["0001-01-01", "9999-12-31", "04/03/2021 05:06", "2021-03-04 05:06:07+00"]
TEXTS += ["5:30", "2:30:00", "3:30 PM", "1 days 02:00:00"]


def table(n=400):
    rng = np.random.default_rng(0)
    mood, days = rng.integers(0, 2, n), pd.date_range("2020-01-01", periods=n, freq="3D")
    words, x = rng.choice([f"word{k}" for k in range(99)], (n, 4)), rng.uniform(1, 3000, n)
    columns = {
        "size": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
        "coded": rng.integers(-1, 9, n),
        "share": [f"{k}%" for k in rng.integers(0, 99, n)],
        "price": [f"${value:,.2f}" for value in x],
        "mass": [f"{value:.1f} kg".replace(".", ",") for value in x[::-1]],
        "volume": [f"{value:.1f}{'KM'[m]}" for value, m in zip(x / 9, mood, strict=True)],
        "level": np.where(x < 300, "<300", np.where(x > 2800, "trace", x.round(1).astype(str))),
        "flag": rng.random(n) < 0.5,
        "colour": rng.choice(["red", "green", "?"], n),
        "grade": pd.Categorical(rng.choice([*"CBA"], n), [*"CBA"], ordered=True),
        "code": [f"{k:03}" for k in rng.integers(0, 12, n)],
        "day": days.strftime("%d/%m/%Y"),
        "zoned": (days + pd.to_timedelta(rng.integers(0, 10**7, n), "s")).tz_localize("Asia/Tokyo"),
        "start": [f"{k // 60}:{k % 60:02}" for k in rng.integers(0, 1440, n)],
        "took": pd.to_timedelta(rng.integers(0, 10**4, n), "s"),
        "review": [
            " ".join([["awful", "superb"][m], *w]) for m, w in zip(mood, words, strict=True)
        ],
        "hours": rng.uniform(1, 2, n),
    }
    y = rng.poisson(columns["hours"] * np.exp(1 + mood + np.arange(n) / 200))
    return pd.DataFrame(columns).assign(y=y)


@pytest.fixture(scope="module", params=[{"folds": 2, "exposure": "hours"}, {"hidden": 8}], ids=str)
def model(request):
    rows = table()
    return deltarule.train(
        rows, "y", time="day", missing={"coded": -1}, test=rows[:20], **request.param
    )


@pytest.fixture
def by_evidence(monkeypatch):
    """Calls a function with the parsers of numbers and dates turned off."""

    def call(function, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(RowParser, "request", lambda *_: None)
            patch.setattr(ColumnReader, "_as_in_training", lambda *_: None)
            return function(*arguments)

    return call


def outcome(model, rows, caplog):
    caplog.clear()
    with warnings.catch_warnings(action="ignore"), caplog.at_level(logging.WARNING):
        try:
            return model.predict(rows).tolist(), caplog.messages
        except ValueError as error:
            return str(error)


def test_any_cell_in_a_dict_gives_the_answer_and_notes_of_evidence(
    model, by_evidence, caplog, monkeypatch
):
    rows = table()
    clean = rows.iloc[9].to_dict() | {"share": 0.5, "price": 5.0, "mass": 5.0, "volume": 5e3}
    clean |= {"level": 500.0, "day": date(2021, 1, 1), "start": 5.0}
    parsed, readings, read = 0, [], ColumnReader.read
    monkeypatch.setattr(ColumnReader, "read", lambda *given: readings.append(1) or read(*given))
    for name in rows.columns[:-1]:
        for row in (clean | {name: cell} for cell in VALUES + TEXTS):
            readings.clear()
            found = outcome(model, row, caplog)
            if not readings:
                parsed += 1
                assert found == by_evidence(outcome, model, row, caplog), (name, row[name])
    assert parsed > 600


@pytest.mark.parametrize("separator", ",;")
def test_any_cells_in_a_file_give_the_values_and_notes_of_evidence(
    separator, by_evidence, tmp_path
):
    rows, path, rng = table(), tmp_path / "t.csv", np.random.default_rng(0)
    rows.to_csv(path, sep=separator, index=False)
    schema = load_table(path).schema

    def read():
        try:
            found = load_table(path, schema=schema)
        except TableError as error:
            return str(error)
        return found.frame.astype(str).to_dict(), found.notes

    for _ in range(300):
        later = rows.sample(rng.integers(1, 4), random_state=rng).sample(
            3, axis=1, random_state=rng
        )
        later = later.astype(str)
        later.iloc[0, 0] = rng.choice(TEXTS)
        later.to_csv(path, sep=separator, index=False)
        assert read() == by_evidence(read), later.to_dict("list")


def test_every_form_of_rows_gives_the_same_bits(model, monkeypatch):
    rows = table()[:150]
    records = rows.to_dict("records")
    assert model.model_.encoding.request(records) is not None
    together, singly = model.predict(rows), [model.predict(row)[0] for row in records]
    assert_array_equal(singly, together)
    assert_array_equal(model.predict(records), together)
    assert_array_equal(model.predict(rows[:10]), together[:10])
    assert_array_equal(model.predict(rows.astype(str).fillna("").to_dict("records")), together)
    monkeypatch.setattr(stacked, "FEW_ROWS", 0)
    assert_array_equal(model.predict(rows), together)


def test_a_request_never_becomes_a_frame(model, monkeypatch):
    rows = table().astype(str)
    rows.loc[0, "size"] = None
    row, expected = rows.iloc[0].to_dict(), model.predict(rows)[[0, 0]]
    onnx_inputs(model, row)
    for kind in pd.DataFrame, pd.Series:
        monkeypatch.setattr(kind, "__init__", None)
    assert_array_equal(model.predict([row, {key.upper(): row[key] for key in row}]), expected)
    assert onnx_inputs(model, row)["took"] == pd.Timedelta(row["took"]).total_seconds()


def test_a_dict_does_not_depend_on_its_neighbours(model):
    row = table().iloc[9].to_dict()
    odd = {key.title(): cell for key, cell in row.items()} | {"Share": 30}
    stray = row | {"size": "twelve"}  # It sends the written columns to be judged by evidence.
    with warnings.catch_warnings(action="ignore"):
        alone = model.predict(odd)
        assert_allclose(model.predict([row, odd])[1], alone)
        assert_allclose(model.predict([row, odd, stray, row])[1], alone)


@pytest.mark.parametrize(
    ("name", "cell"), [("start", 15.5), ("took", np.timedelta64(90, "m")), ("share", 0.3)]
)
def test_a_value_among_texts_is_the_same_in_a_long_frame(model, name, cell):
    rows = table().astype(str).astype(object)
    rows.loc[0, name] = cell
    assert model.predict(rows)[0] == model.predict(rows[:5])[0]


def test_no_rows_give_no_answers(model):
    assert model.predict(table()[:0]).shape == (0,)


def test_dicts_in_another_dialect_are_read_by_their_own_evidence(model):
    row = table().iloc[9].to_dict()
    american, iso = ["03/04/2021", "03/24/2021"], ["2021-03-04", "2021-03-24"]
    first, second = (model.predict([row | {"day": day} for day in d]) for d in (american, iso))
    assert_array_equal(first, second)

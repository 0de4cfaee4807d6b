"""Whatever a table's cells and flags, the command, Python, ONNX and C give the same answer."""

import io
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest
from command import run, run_json
from exported import Compiled, onnx_session
from numpy.testing import assert_allclose

import deltarule
from deltarule import plots
from deltarule.export import onnx_inputs
from deltarule.tables.cells import TEXT
from deltarule.training import ensemble
from deltarule.training.recipes import Recipe

TRAINING_ROWS, LATER_ROWS = 90, 40
MODELS = [("--folds", 2), ("--hidden", 6, "--epochs", 3), ("--perceptron", "--epochs", 3)]


@pytest.fixture(autouse=True)
def _empty_folder_and_small_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ensemble, "default_recipes", lambda *_: [Recipe(16, 1, epochs=2)])


def spoilt(rng, cells, *words):
    """Some cells, both of the training rows and of the later ones, replaced by these words."""
    cells = np.array(cells, object)
    for word in words:
        cells[[rng.integers(TRAINING_ROWS), TRAINING_ROWS + rng.integers(LATER_ROWS)]] = word
    return cells


def moments(rng, n):
    return pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 10**6, n), "min")


# Each gives a column's cells, and the flags that go with it.
def plain(rng, n, name):
    return rng.normal(size=n).round(4), []


def with_gaps(rng, n, name):
    return spoilt(rng, rng.normal(size=n).round(4), "", " ", "?", "n/a", "-", "ask"), []


def with_a_code(rng, n, name):
    code = rng.choice(["-1", "999"])
    flag = code if rng.random() < 0.5 else f"{name}={code}"
    return spoilt(rng, rng.integers(0, 50, n), code, code), ["--missing", flag]


def with_a_later_code(rng, n, name):
    cells = rng.integers(0, 50, n)
    cells[-3:] = -7
    return cells, ["--missing", f"{name}=-7"]


def with_units(rng, n, name):
    form = rng.choice(["{:.0f} CC", "${:,.2f}", "{:.1f}%", "{:.2f}kg"])
    return [form.format(x) for x in rng.uniform(5, 5000, n)], []


def with_decimal_commas(rng, n, name):
    return [f"{x:.3f}".replace(".", ",") for x in rng.uniform(1, 9, n)], ["--decimal", ","]


def with_ranges(rng, n, name):
    return spoilt(rng, rng.integers(0, 50, n), "10-20", "5 to 7", "1 - 2"), []


def with_bounds(rng, n, name):
    form, mark = rng.choice(["{:.1f}", "{:.1f} mg", "{:.1f}%"]), rng.choice([".", ","])
    cells = [form.format(x).replace(".", mark) for x in rng.uniform(10, 90, n)]
    bounds = ["<" + form.format(10).replace(".", mark), ">" + form.format(90).replace(".", mark)]
    return spoilt(rng, cells, *bounds, *["trace"] * 4, "", "-1"), ["--missing", f"{name}=-1"]


def serial_date(rng, n, name):
    return rng.integers(44_000, 45_000, n), []


def booleans(rng, n, name):
    return spoilt(rng, rng.choice(["TRUE", "false", "True"], n), *[""] * rng.integers(2)), []


def times_of_day(rng, n, name):
    return moments(rng, n).strftime("%H:%M"), []


def words(rng, n, name):
    cells = rng.choice(["red", "green", "blue", "Dark Grey", "파랑"], n).astype(object)
    cells[-6:] = "Red", "GREEN", " blue ", "dark grey", "pink", "?"
    flags = [[], ["--text", name], ["--missing", f"{name}=unknown"]][rng.integers(3)]
    return spoilt(rng, cells, "", "unknown", "RED"), flags


def many_words(rng, n, name):
    cells = rng.choice([f"Town {k}" for k in range(11)], n).astype(object)
    cells[-2:] = "TOWN 3", "Town 99"
    return spoilt(rng, cells, "", "Hamlet"), []


def padded_codes(rng, n, name):
    codes = [["007", "042", "100"], ["007", "0042", "15"]][rng.integers(2)]
    return spoilt(rng, rng.choice(codes, n), *[""] * rng.integers(2)), []


def numeric_codes(rng, n, name):
    cells = spoilt(rng, rng.choice([10, 20, 30], n), "", "-9")
    return cells, ["--categorical", name, "--missing", f"{name}=-9"]


def dates(rng, n, name):
    form = str(rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y %H:%M", "%d %b %Y"]))
    cells = spoilt(rng, moments(rng, n).strftime(form), "", "soon", old := "01/01/1900")
    return cells, ["--missing", f"{name}={old}"]


def dates_with_a_code(rng, n, name):
    cells = spoilt(rng, moments(rng, n).strftime("%Y-%m-%d"), "1900-01-01")
    return cells, ["--missing", "1900-01-01"]


def zoned_times(rng, n, name):
    times = moments(rng, n).tz_localize("UTC")
    cells = times.tz_convert("Asia/Tokyo").astype(str).to_numpy(object)
    cells[TRAINING_ROWS:] = (
        times[TRAINING_ROWS:].tz_convert(str(rng.choice(["UTC", "Asia/Seoul"]))).astype(str)
    )
    return cells, []


def summer_times(rng, n, name):
    zone = str(rng.choice(["America/New_York", "Australia/Adelaide"]))
    return moments(rng, n).tz_localize("UTC").tz_convert(zone).astype(str), []


def quarters(rng, n, name):
    return moments(rng, n).to_period(str(rng.choice(["Q", "W"]))).astype(str), []


NUMBERS = [plain, with_a_later_code, with_units, with_decimal_commas, times_of_day]
OTHERS = [with_gaps, with_a_code, booleans, words, many_words, padded_codes, numeric_codes]
OTHERS += [dates, dates_with_a_code, zoned_times, summer_times, quarters]
OTHERS += [with_ranges, with_bounds, serial_date]


def untidy_files(seed):
    """Write train.csv and later.csv. Returns the flags to train with, and the separator."""
    rng, n = np.random.default_rng(seed), TRAINING_ROWS + LATER_ROWS
    makers = NUMBERS if seed % 4 == 3 else NUMBERS + OTHERS  # An MLP takes numbers as they are.
    table, flags = pd.DataFrame({"x": rng.normal(size=n).round(4)}), []
    for at in rng.choice(len(makers), min(len(makers), 7), replace=False):
        name = makers[at].__name__
        table[name], more = makers[at](rng, n, name)
        flags += more
    signal = table.x + rng.normal(size=n)
    classes = np.where(signal > 0, "yes", "no")
    table["y"] = signal.round(3) if seed % 3 < 2 and seed % 2 else classes
    separator = str(rng.choice([",", ";", "\t"]))
    table[:TRAINING_ROWS].to_csv("train.csv", sep=separator, index=False)
    table[TRAINING_ROWS:].to_csv("later.csv", sep=separator, index=False)
    return flags, separator


def as_people_read_it(path, separator, flags):
    text = pd.read_csv(path, sep=separator, dtype=str, keep_default_na=False)
    yield "text", text
    yield "dicts", text.to_dict("records")
    yield "pandas", (frame := pd.read_csv(path, sep=separator))
    yield "typed dicts", frame.to_dict("records")
    yield "categories", frame.astype(dict.fromkeys(frame.columns[frame.dtypes == TEXT], "category"))
    yield "nullable", pd.read_csv(path, sep=separator, dtype_backend="numpy_nullable")
    yield "arrow-backed", pd.read_csv(path, sep=separator, dtype_backend="pyarrow")
    yield "polars", pl.read_csv(path, separator=separator)
    options = pyarrow.csv.ParseOptions(delimiter=separator)
    yield "arrow", pyarrow.csv.read_csv(path, parse_options=options)
    given = {flag[2:]: value for flag, value in pairwise(flags) if flag in ("--decimal", "--text")}
    yield "read_table", deltarule.read_table(path, **given)


def answers(model, X):
    for method in "predict_proba", "decision_function", "predict":
        if hasattr(model, method):
            return getattr(model, method)(X)


@pytest.mark.parametrize("seed", range(36))
def test_untidy_tables(seed, tmp_path):
    flags, separator = untidy_files(seed)
    run("train", "train.csv", *flags, *MODELS[seed % 3], "-o", "m")
    model = deltarule.load("m")
    proba = ["--proba"] * hasattr(model, "predict_proba")
    printed = pd.read_csv(io.StringIO(run("predict", "m", "later.csv", *proba).stdout))
    session, expected = onnx_session(model, tmp_path), None
    for way, X in as_people_read_it("later.csv", separator, flags):
        got = answers(model, X)
        expected = got if expected is None else expected
        assert_allclose(got, expected, rtol=1e-6, atol=1e-9, err_msg=way)
        exported = session.run(None, onnx_inputs(model, X))[-1]
        assert_allclose(exported, expected, atol=1e-4 * np.ptp(expected), err_msg=way)
    assert np.ptp(expected, axis=0).min() > 0

    if proba:
        assert_allclose(printed.iloc[:, 1:], expected, atol=1e-7)
    elif printed.y.dtype.kind == "f":
        assert_allclose(printed.y, expected, rtol=1e-8)
    else:
        assert printed.y.tolist() == model.predict(X).tolist()
    scores = deltarule.evaluate(model, pd.read_csv("later.csv", sep=separator))
    assert scores["model"] == pytest.approx(run_json("evaluate", "m", "later.csv")["model"])


@pytest.mark.parametrize("model", MODELS[:2], ids=str)
@pytest.mark.parametrize("with_text", [True, False])
def test_the_exports_apply_codes_and_spellings_to_their_own_inputs(model, with_text, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"days": rng.integers(0, 50, 200), "balance": rng.integers(-3, 9, 200)})
    later = pd.DataFrame({"days": [-1.0, 3, np.nan, 9], "balance": [-1.0, -1, 2, np.nan]})
    if with_text:
        table["colour"], table["code"] = (
            rng.choice(["red", "tan", ""], 200),
            rng.choice(["007", "042"], 200),
        )
        later["colour"], later["code"] = ["Red", "TAN", "?", "pink"], ["7", "042", "42.0", "9"]
    table.assign(y=table.days + table.balance + 0.5).to_csv("t.csv", index=False)
    run("train", "t.csv", "--missing", "days=-1", *model, "-o", "m")
    fitted = deltarule.load("m")
    expected = fitted.predict(later)
    session = onnx_session(fitted, tmp_path)
    raw = {name: later[name].to_numpy() for name in later}
    raw = raw if fitted.model_.encoding.encoders else {"X": later.to_numpy()}
    assert_allclose(session.run(None, raw)[0], expected, rtol=1e-4)
    if "--hidden" in model:
        compiled, x = Compiled(fitted, tmp_path), later[["days", "balance"]].to_numpy()
        if with_text:
            code = {text: int(n) for n, text in re.findall(r'//  +(\d+)  "?(\w+)', compiled.text)}
            colours = [code["red"], code["tan"], code["missing"], 0]
            x = np.column_stack([x, colours, [code["007"], code["042"], code["042"], 0]])
        assert_allclose(compiled.run(x)[1], expected, rtol=1e-4)


@pytest.mark.parametrize("options", [{"hidden": 32}, {"folds": 2}], ids=str)
def test_bounds_among_numbers(options, tmp_path, monkeypatch):
    monkeypatch.setattr(ensemble, "default_recipes", lambda *_: [Recipe(32, 2, epochs=20)])
    y = np.random.default_rng(0).uniform(0, 100, 500).round(2)
    cells = np.where(y < 10, "<10", np.where(y > 90, ">90", y.astype(str)))
    table = pd.DataFrame({"level": cells, "y": y})
    model = deltarule.train(table, **options)
    later = pd.DataFrame({"level": ["<10", "> 90", "90+", "50", "12.5"]})
    assert_allclose(expected := model.predict(later), [5, 95, 95, 50, 12.5], atol=2.5)
    assert_allclose(model.predict(pd.DataFrame({"level": [50, 12.5]})), expected[3:], rtol=1e-6)
    assert_allclose(model.predict({"level": "<10"}), expected[0], rtol=1e-6)

    numbers, signs = np.array([10, 90, 90, 50, 12.5]), ["<", ">", ">", "", ""]
    raw = {"level": numbers, "level (remark)": np.array(signs)}
    assert_allclose(onnx_session(model, tmp_path).run(None, raw)[0], expected, rtol=1e-4)
    if "hidden" in options:
        compiled = Compiled(model, tmp_path)
        code = dict(map(reversed, re.findall(r'//  +(\d)  "?([<>]|none)', compiled.text)))
        x = np.column_stack([numbers, [int(code[sign or "none"]) for sign in signs]])
        assert_allclose(compiled.run(x)[1], expected, rtol=1e-4)
    assert plots.effect(model, table, "level").lines[0].get_xdata()[[0, -1]].tolist() == [10, 90]
    with pytest.raises(ValueError, match=r"Regression needs numbers, but 'level' has '[<>]"):
        deltarule.train(table, "level")

"""Ordinary files and frames, each beside a like one on which the same rule must not fire."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from exported import Compiled, onnx_session
from numpy.testing import assert_allclose

import deltarule
from deltarule import read_table
from deltarule.data.text_columns import use_of
from deltarule.tables import TableError, load_table
from deltarule.tables.schema import RULES, Rule, Schema

rng = np.random.default_rng(0)
X = rng.normal(size=300)
QUICK = {"hidden": 16, "epochs": 60}


def column(cells, name="a", schema=None):
    return load_table(pd.DataFrame({name: cells}), schema=schema).frame[name].tolist()


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("cp949", "도시;인구;면적"),
        ("cp949", "똠방각하 매출;지역;수량"),  # Not all of it is in EUC-KR.
        ("cp932", "都道府県;人口;売上①"),
        ("gbk", "城市;人口;价格"),
        ("big5", "城市名稱;人口數量;價格"),
        ("cp1251", "Город;Население;Площадь"),
        ("cp1250", "Miejscowość;Ilość;Długość"),
        ("cp1252", "Região;População;Área"),
        ("cp1252", "Température (°C);Prix (€);n"),
        ("cp1252", "Price (£);Over £5;n"),
        ("cp1250", "Łódź;Łomża;UDZIAŁ"),
        ("cp1250", "Ł. Kowalski;Gdańsk;Wrocław"),
        ("utf-16", "Région;Größe;도시"),
        ("utf-32", "Région;Größe;도시"),
    ],
)
def test_an_encoding_that_only_the_header_shows(encoding, header, tmp_path):
    (tmp_path / "t").write_bytes((header + "\n" + "1;2;3\n" * 300).encode(encoding))
    assert list(read_table(tmp_path / "t")) == header.split(";")


def test_a_word_on_every_line_does_not_outweigh_the_header(tmp_path):
    lines = "".join(f"{n},서울,{n % 7}\n" for n in range(5000))
    (tmp_path / "t").write_bytes(f"번호,지점명,평균기온\n{lines}".encode("cp949"))
    assert read_table(tmp_path / "t")["지점명"][0] == "서울"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["US$1,200.50", "(US$3.00)", " US$\t-  "], [1200.5, -3, 0]),
        (["A$5", "-A$ 6.50", "A$ -"], [5, -6.5, 0]),
        (["5,50 €", "- €"], [5.5, 0]),
        (["546.70K", "1.26M", "9500"], [546_700, 1_260_000, 9500]),
        (["158M", "2B"], [158e6, 2e9]),
        (["1.5 M", "950000"], [1.5e6, 950_000]),
        (["10K", "20K", "50K"], [10_000, 20_000, 50_000]),
        (["2700K", "5000K"], [2700, 5000]),
        (["US $35.99", "US $5"], [35.99, 5]),
        (["45:10", "9:59", "1:07:14"], [2710, 599, 4034]),
        (["10:30", "23:45:00"], [10.5, 23.75]),
        (["3h 9m", "45m"], [11_340, 2700]),
        (["45k", "7.5k"], [45_000, 7500]),
        (["$1.2m", "($30k)", "$950"], [1_200_000, -30_000, 950]),
        (["1,2 Mio €", "3 Mio €"], [1_200_000, 3_000_000]),
        (["Rs 5.5 Lakh", "Rs 1.2 Cr"], [550_000, 12_000_000]),
        (["1.5 million", "3 billion"], [1_500_000, 3e9]),
        (["300 K", "77.4 K"], [300, 77.4]),
        (["0.5 M", "1 M"], [0.5, 1]),
        (["1 day", "3 days"], [1, 3]),
        (["5 mn", "45 mn"], [5, 45]),  # Minutes, in French.
        (["$5 mn", "$4.5 mn"], [5e6, 4.5e6]),
        (["37:30", "40:00", "38:15:00"], [37.5, 40, 38.25]),  # A week's hours.
        (["0 days 02:30:00", "1 days 00:00:01"], [9000, 86_401]),
        (["PT2H", "P1DT30M", "P0D"], [7200, 88_200, 0]),
    ],
)
def test_amounts(cells, values):
    assert column(cells) == values
    schema = load_table(pd.DataFrame({"a": cells})).schema
    assert [column([cell], schema=schema)[0] for cell in cells] == values


@pytest.mark.parametrize(
    "cells",
    [
        ["5m", "7.5m"],
        ["1M", "3M", "6M"],
        [f"{n}B" for n in range(30)],
        ["2K", "1B"],
        ["PT", "P"],
        ["100m", "800m", "5k"],
        ["10.5M", "10 B"],
        ["0.1M", "0.25M"],
        ["125 T€", "30 T€"],
        ["₹500.50 Cr", "₹20.00 Cr"],
    ],
)
def test_letters_that_multiply_nothing(cells):
    assert column(cells) == cells


@pytest.mark.parametrize("odd", ["$12.50 CR", "$64.2b", "$78.99 T", "US$40", "€40"])
def test_one_odd_cell_among_amounts_is_a_stray(odd):
    table = load_table(pd.DataFrame({"a": [f"${n}.25" for n in range(100)] + [odd]}))
    assert table.frame.a.max() == 99.25
    assert [note.code for note in table.notes] == ["strays"]


def test_a_few_multipliers_among_many_numbers_are_found_and_reported():
    table = load_table(pd.DataFrame({"a": [*map(str, range(1000, 9002)), "12.5K", "1.2M"]}))
    assert table.frame.a.tolist()[-2:] == [12_500, 1_200_000]
    assert table.notes == ["Column 'a': read '12.5K' on row 8003 as 12500."]


def test_later_cells_in_a_unit_that_goes_without_saying():
    dollars, days = (load_table(pd.DataFrame({"a": [c]})).schema for c in ("US$5", "3 days"))
    assert column(["$7"], schema=dollars) == [7]
    assert column([pd.Timedelta(days=2)], schema=days) == [2]


@pytest.mark.parametrize(("slip", "step"), [("12:3x", 1), ("25:30", 2)])
def test_one_slip_leaves_times_of_day_in_hours(slip, step):
    cells = [f"{hour}:30" + ":00" * (hour % step == step - 1) for hour in range(24)]
    assert column([*cells, slip])[1] == 1.5


def test_part_numbers_are_no_months():
    cells = [f"{4500 + 37 * k}-{k % 12 + 1:02}" for k in range(60)]
    assert column(cells) == cells


def test_keys_of_one_letter_keep_their_case():
    assert list(load_table([{"t": 1, "y": 1}, {"T": 20.5, "y": 2}]).frame) == ["t", "y", "T"]


def test_an_order_that_means_nothing_costs_nothing():
    rng = np.random.default_rng(0)
    shops, effects = [f"shop {k}" for k in range(400)], rng.normal(size=400)
    places = rng.integers(0, 400, 2400)
    table = pd.DataFrame({"shop": pd.Categorical.from_codes(places, shops, ordered=True)})
    table["y"] = effects[places] + rng.normal(0, 0.3, 2400)
    assert deltarule.evaluate(deltarule.train(table[:1000]), table[1000:])["model"]["rmse"] < 0.6


def test_a_month_in_capitals():
    assert column(["06-APR-22", "30-DEC-21"]) == [*pd.to_datetime(["2022-04-06", "2021-12-30"])]


def test_kelvins_need_no_space_under_the_name_of_a_temperature():
    assert column(["293.15K", "300K"], "Temperature") == [293.15, 300]


def test_a_schema_lists_its_rules_and_is_read_by_no_others():
    record = load_table(pd.DataFrame({"a": ["$5", "$6"]})).schema
    assert record["rules"] == list(RULES)
    cells = ["$ -", "$1", "$2"]
    assert column(cells, schema=record) == [0, 1, 2]
    assert np.isnan(column(cells, schema=record | {"rules": 2})[0])
    assert Rule.RANGES in Schema.from_json(record | {"rules": 2}).rules
    with pytest.raises(TableError, match="damaged"):
        Schema.from_json(record | {"rules": ["telepathy"]})


def sensors(code):
    table = pd.DataFrame(np.random.default_rng(1).normal(20, 5, (300, 5)), columns=[*"abcde"])
    table = table.assign(stock=np.arange(300) % 50 * 400.0 - 9999, y=table.sum(axis=1))
    table.loc[:29, ["a", "b", "c", "y"]] = code
    return table


@pytest.mark.parametrize("as_folder", [False, True])
def test_a_code_in_several_columns_is_missing_wherever_it_is_no_value(as_folder, tmp_path, caplog):
    table = sensors(-9999)
    table[::2].to_csv(tmp_path / "1.csv", index=False)
    table[1::2].to_csv(tmp_path / "2.csv", index=False)
    model = deltarule.train(tmp_path if as_folder else table, "y", **QUICK)
    assert model.held_out_["model"]["rmse"] < 4
    assert sum("-9999" in message for message in caplog.messages) == 1
    row = table.iloc[99].to_dict()
    assert model.predict(row | {"d": -9999}) == model.predict(row | {"d": None})
    assert model.model_.encoding.missing_values("stock") == []


def test_a_total_loss_is_no_code_and_use_keeps_one():
    assert deltarule.train(sensors(-100), "y", **QUICK).model_.n_rows == 300
    assert deltarule.train(sensors(-9999), "y", use="y", **QUICK).model_.n_rows == 300


def test_a_code_that_could_be_a_price_stays_one():
    table = sensors(999).assign(
        stock=rng.choice([199, 299, 499], 300), y=np.tile([199, 299, 499, 999], 75)
    )
    model = deltarule.train(table, "y", **QUICK)
    assert model.model_.encoding.missing_values("a") == [999]
    assert model.model_.encoding.missing_values("stock") == []
    assert 999 in model.classes_


def test_one_bad_row_gets_one_note(caplog):
    table = sensors(20.0)
    table.loc[0, [*"abcde"]] = 123_456
    deltarule.train(table, "y", **QUICK)
    assert sum("far beyond" in message for message in caplog.messages) == 1


def test_a_few_words_in_a_target_of_numbers_are_missing(caplog):
    table = pd.DataFrame({"x": X, "y": [f"${1000 + 100 * x:,.2f}" for x in X]})
    table.loc[:9, "y"] = "Ask for price"
    model = deltarule.train(table, "y", **QUICK)
    assert "such as 'Ask for price', so those 10 rows lack a target" in caplog.text
    score = deltarule.evaluate(model, table)
    assert score["rows"] == 290
    assert score["model"]["rmse"] < 10
    table.loc[:99, "y"] = "Free"
    with pytest.raises(ValueError, match="Regression needs numbers, but 'y' has 'Free'"):
        deltarule.train(table, "y")


def test_amounts_that_were_not_understood_are_no_classes():
    prices = rng.choice([f"{value:.2f} Fr./Stk" for value in rng.uniform(1, 900, 400)], 300)
    with pytest.raises(ValueError, match=r"looks like amounts or codes, such as '[\d.]+ Fr./Stk'"):
        deltarule.train(pd.DataFrame({"x": X, "y": prices}))
    codes = pd.DataFrame({"x": X, "y": [f"E{k % 40:02}.9" for k in range(300)]})
    assert len(deltarule.train(codes, hidden=4, epochs=1).classes_) == 40


@pytest.mark.parametrize("mark", ";|,")
def test_ticked_boxes_need_no_spaces(mark):
    boxes = np.array([f"box{letter}" for letter in "abcdefghijklmnop"])
    ticks = np.random.default_rng(0).random((600, 16)) < 0.35
    table = pd.DataFrame({"ticked": [mark.join(boxes[row]) for row in ticks]})
    spaced = table.ticked.str.replace(mark, ", ")
    assert use_of(table.ticked, embedded=True) == use_of(spaced, embedded=True)
    model = deltarule.train(table.assign(y=ticks[:, :4] @ [10, 8, -6, 5]), "y", **QUICK)
    assert model.held_out_["model"]["r2"] > 0.8


def test_a_duration_comes_back_in_any_spelling():
    table = pd.DataFrame({"took": pd.to_timedelta(rng.integers(600, 20_000, 300), "s")})
    model = deltarule.train(table.assign(y=table.took.dt.total_seconds() / 60), **QUICK)
    cells = ["2:30:00", "0 days 02:30:00", "PT2H30M", 9000, pd.Timedelta(minutes=150)]
    for rows in [{"took": cell} for cell in cells], pd.DataFrame({"took": cells * 20}):
        assert_allclose(model.predict(rows), model.predict({"took": 9000.0})[0])
    with pytest.raises(TableError, match="held durations, such as 2:30:00"):
        model.predict({"took": "2:30"})


def test_lists_are_predicted_from_as_they_were_trained_on():
    rows = [{"tags": ["p", "q"][: k % 3], "x": x, "y": x + k % 3} for k, x in enumerate(X)]
    model = deltarule.train(rows, "y", **QUICK)
    for form in rows, pd.DataFrame(rows), pa.Table.from_pylist(rows), pl.DataFrame(rows):
        assert_allclose(model.predict(form), [row["y"] for row in rows], atol=0.5)


def test_keys_in_several_letter_cases_are_one_column(tmp_path):
    (tmp_path / "t").write_text('{"fee": 1, "a": 5, "A": 6}\n{"Fee": 2, "a": 7, "A": 8}\n')
    expected = {"fee": [1, 2], "a": [5, 7], "A": [6, 8]}
    assert read_table(tmp_path / "t").to_dict("list") == expected


@pytest.mark.parametrize("levels", [[False, True], [0, 1]])
def test_true_and_1_are_one_level(levels):
    table = pd.DataFrame({"member": pd.Categorical.from_codes((X > 0).astype(int), levels)})
    model = deltarule.train(table.assign(y=10 * (X > 0) + X / 9), **QUICK)
    for cells in [False, True], [0, 1], [0.0, 1.0], ["false", "true"]:
        assert_allclose(model.predict({"member": cells}), [0, 10], atol=0.5)


@pytest.mark.parametrize("form", ["pandas", "polars", "parquet"])
def test_an_ordered_category_keeps_its_order(form, tmp_path):
    levels = [f"level {k}" for k in np.random.default_rng(0).permutation(60)]
    places = np.random.default_rng(1).choice(np.delete(np.arange(60), 45), 150)
    data = pd.DataFrame({"grade": pd.Categorical.from_codes(places, levels, ordered=True)})
    data["y"] = places + X[:150] / 9
    data.to_parquet(tmp_path / "t")
    enum = pl.DataFrame({"grade": pl.Series([*data.grade], dtype=pl.Enum(levels)), "y": [*data.y]})
    model = deltarule.train(
        {"pandas": data, "polars": enum, "parquet": tmp_path / "t"}[form], **QUICK
    )
    rows = {"grade": [levels[45], "new"]}  # No training row has the first.
    expected = model.predict(rows)
    assert expected[0] == pytest.approx(45, abs=6)
    inputs = deltarule.export.onnx_inputs(model, rows)
    assert_allclose(onnx_session(model, tmp_path).run(None, inputs)[0], expected, rtol=1e-4)
    assert_allclose(Compiled(model, tmp_path).run(np.array([[0, 46.0], [0, 0]]))[1], expected, 1e-4)


def test_types_that_numpy_lacks():
    whole, words = rng.integers(0, 90, 300), [None, *rng.choice([*"abc"], 299).tolist()]
    plain = pd.DataFrame({"whole": whole, "word": words, "y": whole + X})
    wide = pl.DataFrame({"whole": pl.Series(whole).cast(pl.Int128), "word": words, "y": whole + X})
    view = plain.assign(word=pd.arrays.ArrowExtensionArray(pa.array(words, pa.string_view())))
    expected = deltarule.train(plain, **QUICK).predict(plain)
    for frame in wide, view:
        assert_allclose(deltarule.train(frame, **QUICK).predict(frame), expected)
    deltarule.TabularRegressor(n_folds=2).fit(wide[:, 2:], wide["whole"])


def test_an_unknown_option_names_the_function():
    model = deltarule.train(table := pd.DataFrame({"x": X, "y": X}), **QUICK)
    with pytest.raises(TypeError, match=r"^evaluate\(\) got .* 'unknown'.* threshold, pos_label"):
        deltarule.evaluate(model, table, unknown=1)
    with pytest.raises(TypeError, match=r"^read_table\(\) got"):
        read_table("t.csv", unknown=1)


@pytest.mark.parametrize(
    ("trained_on", "later", "others"),
    [
        (["45:10", "59:30"], 61.5, [45, 25 / 12, 45.5]),
        (["09:15", "23:30"], 1.025, [0.75, 25 / 12, 45.5]),
    ],
)
def test_a_later_time_past_the_hour_goes_on_from_minutes_and_not_from_hours(
    trained_on, later, others
):
    schema = load_table(pd.DataFrame({"a": trained_on})).schema
    assert column(["20:30", "1:01:30"], schema=schema) == pytest.approx([20.5, later])
    assert column(["0:45:00", "2:05:00", "45:30:00"], schema=schema) == pytest.approx(others)
    rows = pd.DataFrame({"a": trained_on * 20, "y": X[:40]})
    model = deltarule.train(rows, "y", hidden=0)
    assert_allclose(model.predict({"a": "1:01:30"}), model.predict({"a": later}))


def test_weekly_hours_stay_hours_when_a_spreadsheet_adds_seconds():
    week = ["37:30", "42:15", "20:00", "5:30"]
    schema = load_table(pd.DataFrame({"a": week})).schema
    saved_again = ["37:30:00", "05:30:00", "02:00:00"]
    assert column(saved_again, schema=schema) == pytest.approx([37.5, 5.5, 2])
    assert column([*week, "4:00:00"]) == pytest.approx([37.5, 42.25, 20, 5.5, 4])

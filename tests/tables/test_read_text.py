"""Delimited text as people save it."""

import bz2
import gzip
import io
import lzma
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from deltarule import read_table
from deltarule.tables import ReadOptions, TableError, find_column, load_table
from deltarule.tables.cells import Cells, Request
from deltarule.tables.formats import source
from deltarule.tables.values.columns import ColumnReader

CLEAN = "city,size,price\nKöln,1.5,1200\nSão Paulo,2.25,30\nParis,,45000\n"
EXPECTED = pd.DataFrame(
    {
        "city": ["Köln", "São Paulo", "Paris"],
        "size": [1.5, 2.25, np.nan],
        "price": [1200, 30, 45000],
    }
)
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_table(path, ReadOptions(**options))

    return load


@pytest.fixture
def column(load):
    """The values that a column of these cells is read as, None for a gap."""

    def column(*cells, **options):
        rows = "".join(f"{row}\t{cell}\n" for row, cell in enumerate(cells, 10))
        values = load("id\tvalue\n" + rows, **options).frame["value"]
        return values.astype(object).where(values.notna(), None).tolist()

    return column


VARIANTS = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": 'city  size price\n Köln 1.5  1200\n"São Paulo" 2.25\t30 \nParis ? 45000\n',
    "commented header": '# city size price\nKöln 1.5 1200\n"São Paulo" 2.25 30\nParis ? 45000\n',
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed": CLEAN.replace("ö", "o\u0308"),
    "declared": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "title": "Sales, 2024\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN + ",,\nSource: us,,\n",
    "remarks": "# one, two, three\n# Exported: 2022-09-05\n" + CLEAN,
    "fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("\n", "\n \n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separator in the header": f"{HEADER},\n{BODY}",
    "trailing separator in the rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "total": CLEAN + "Total,3.75,46230\n",
    "second header": CLEAN.replace("Paris", f"\nSecond region\n{HEADER}\nParis"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode(), preset=0),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_reads_like_the_clean_file(load, name):
    pd.testing.assert_frame_equal(load(VARIANTS[name]).frame, EXPECTED)


def test_a_clean_file_has_no_notes(load):
    assert load(CLEAN).notes == []


def test_standard_input_and_logged_notes(monkeypatch, caplog):
    content = gzip.compress(b"Sales\n" + CLEAN.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    pd.testing.assert_frame_equal(read_table("-"), EXPECTED)
    assert "Skipped line 1 ('Sales')" in caplog.text


def test_a_guessed_encoding_is_reported_with_a_word(load):
    content = "지점명,일시,평균기온\n" + "서울,1907-10-01,13.5\n부산,1907-10-02,\n" * 5
    table = load(content.encode("cp949"))
    assert table.frame["지점명"][1] == "부산"
    assert "'지점명' looks wrong, give `encoding`" in table.notes[0]
    assert load(content.encode("cp949"), encoding="cp949").notes == []


def test_the_encoding_is_judged_where_the_file_stops_being_ascii(load, monkeypatch):
    monkeypatch.setattr(source, "_PIECE", 100)
    start = "city,n\n" + "Paris,1\n" * 50 + "Köln,2\n"
    assert load(start).frame["city"].iloc[-1] == "Köln"
    with pytest.raises(TableError, match="Line 103 is not utf-8"):
        load((start + "Paris,1\n" * 50).encode() + b"K\xf6ln,2\n")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12,34,567", "-3"], [1234.5, 1234567, -3]),
        (["1.234,5", "1.234", "7"], [1234.5, 1234, 7]),
        (["1\xa0234,5", "1'000"], [1234.5, 1000]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.5", "2,5"], [1.5, 2.5]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["(12)", "3-", "−4", "１２", "1e3"], [-12, -3, -4, 12, 1000]),
        (["$5", "-$1,200.50"], [5, -1200.5]),
        (["5%", "12.5 %"], [0.05, 0.125]),
        (["39.1 mm", "40 mm"], [39.1, 40]),
        (["1", "?", "NA", "#DIV/0!", "-", "None", "inf"], [1, *[None] * 6]),
        (["01", "12"], [1, 12]),
        (["TRUE", "false", ""], [True, False, None]),
        (["15:30", "1:15 AM", "12:00 am"], [15.5, 1.25, 0]),
        (["None", "Stone", "-", "?", "NA"], ["None", "Stone", "-", None, None]),
    ],
)
def test_values(column, cells, values):
    assert column(*cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["00123", "90210"],
        ["1234567890123456789", "1234567890123456788"],
        ["1", "2", "3", "4+", "1", "4+"],
        ["$5", "€5"],
        ["5 kg", "500 g"],
        ["EU", "NA", "AS"],
        ["March", "May"],
        ["1.2.3", "1.2.4"],
    ],
)
def test_text_that_resembles_values_stays_text(column, cells):
    assert column(*cells) == cells


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d/%m/%y", "%d-%b-%y"),
        *("%d %b %Y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p", "%a, %d %b %Y"),
    ],
)
def test_dates(column, form):
    days = list(pd.to_datetime(["2016-07-02", "2024-01-31", "2019-05-05"]))
    assert column(*(day.strftime(form) for day in days)) == days


def test_dates_far_from_today(column):
    dates = ["2024-01-31", "9999-12-31", "1600-02-29"]
    assert [str(day.date()) for day in column(*dates)] == dates


def test_dates_with_and_without_a_time_or_a_zone(column):
    values = column("2020-01-01", "2020-01-01 10:30", "2020-01-01T12:00:00+02:00")
    assert [f"{value:%d %H:%M}" for value in values] == ["01 00:00", "01 10:30", "01 12:00"]


@pytest.mark.parametrize("zone", ["Z", "+09:00", "-0330", "+00:00"])
def test_a_column_of_one_zone_keeps_its_clock_and_its_instants(column, zone):
    cells = [f"2020-01-0{day}T23:30:00{zone}" for day in (1, 2)]
    values = column(*cells)
    assert values == list(map(pd.Timestamp, cells))
    assert [f"{value:%d %H:%M}" for value in values] == ["01 23:30", "02 23:30"]


def test_a_stray_cell_becomes_missing_and_its_line_is_named(load):
    table = load("a;b\n1;1,5\n\n2;5,NaN\n3;2,5\n4;-200,0\n5;7\n", missing=[-200])
    np.testing.assert_array_equal(table.frame["b"], [1.5, np.nan, 2.5, np.nan, 7])
    assert "'5,NaN' on line 4" in table.notes[0]


def test_other_columns_settle_a_doubt(load):
    frame = load("a;b;c;d\n1.234;2,5;02/07/2016;31/01/2020\n").frame
    assert frame.iloc[0].tolist()[:3] == [1234, 2.5, pd.Timestamp("2016-07-02")]


@pytest.mark.parametrize(
    ("content", "message", "options", "last_column"),
    [
        ('a,b\nx,"1,234"\n', "'1,234' on line 2.*`decimal=", {"decimal": ","}, [1.234]),
        ("a;b\nx;1.234\n", "'1.234' on line 2.*`decimal=", {"decimal": ","}, [1234]),
        (
            "a,b\nx,02/07/2016\n",
            "'02/07/2016' on line 2.*`date_order=",
            {"date_order": "mdy"},
            [pd.Timestamp("2016-02-07")],
        ),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3.*`broken_lines`", {"broken_lines": "skip"}, [3, 8]),
        (
            "a,b\n1,2\n4,5,6\n6,7\n",
            "line 3.*`broken_lines`",
            {"broken_lines": "blank"},
            [2, None, 7],
        ),
        ("a,b,c\n1,2\n4,5\n", "line 2.*pad", {"broken_lines": "pad"}, [None, None]),
        ("a;b;;\n1;2;;\n3;;\n4;5;;\n", "line 3", {"broken_lines": "skip"}, [2, 5]),
        ("0,1,2\n5,3,4\n7,7,1\n", "`header=True` or `header=False`", {"header": True}, [4, 1]),
        (
            "2019,2020\n5,3\n7,7\n",
            "`header=True` or `header=False`",
            {"header": False},
            [2020, 3, 7],
        ),
        ("a,b\nleft,right\n1,2\n3,4\n", "line 2.*`header_rows=2`", {"header_rows": 2}, [2, 4]),
        ("By,us\na,b\n1,2\n3,4\n", "`skip_lines=1`", {"skip_lines": 1}, [2, 4]),
    ],
)
def test_a_doubt_names_the_flag_that_settles_it(load, content, message, options, last_column):
    with pytest.raises(TableError, match=message):
        load(content)
    values = load(content, **options).frame.iloc[:, -1]
    assert values.astype(object).where(values.notna(), None).tolist() == last_column


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n,,\n", "empty"),
        ("a,b\n", "no rows"),
        ('a,b\n1,"x\n2,y\n3,"z" w\n', "Line 2 has a quotation mark"),
        ('a,b\n1,x\n2,"y\n', "Line 3 has a quotation mark"),
        ("a,b\n1,13/01/2020\n2,01/14/2020\n", "mixes two orders"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot be unpacked"),
        ((Path(__file__).parents[2] / "docs/images/xor.png").read_bytes(), "not a table"),
        ("a,b\n1," + "x" * 100_001, "limit of 100,000 characters"),
        ("a,b\n1," + "x" * 200_000, "limit of 100,000 characters"),
        ("1," * 50_000 + "1", "50,001 columns"),
        ("1 1:1 4000000000:1\n", "4,000,000,000 columns"),
        ("1 49000:1\n" * 11_000, "500,000,000 cells"),
    ],
    ids=range(13),
)
def test_refusals(load, content, message):
    with pytest.raises(TableError, match=message):
        load(content)


def test_the_limit_on_unpacked_size(load, monkeypatch):
    monkeypatch.setattr(source, "_SURELY_SMALL", 10)
    pd.testing.assert_frame_equal(load(VARIANTS["gzip"]).frame, EXPECTED)
    monkeypatch.setattr("deltarule.tables.options.MAX_BYTES", 1000)
    with pytest.raises(TableError, match="larger than the limit"):
        load(gzip.compress(b"1,2\n" * 1000))


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("5,67,?\n4,43,1\n", ["1", "2", "3"], 2),
        ("5,,,,\n4,43,1,2,2\n3,3,3,3,3\n", ["1", "2", "3", "4", "5"], 3),
        ("1,5;2,5\n3,5;4,5\n", ["1", "2"], 2),
        ("10:15 11:30\n09:00 10:45\n", ["1", "2"], 2),
        ("low,big\nhigh,big\nlow,small\n", ["1", "2"], 3),
        ("cost,size\nhigh,big\nlow,small\n", ["cost", "size"], 2),
        (",a,a,a_2\n0,1,2,3\n1,7,2,3\n", ["1", "a", "a_3", "a_2"], 2),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n"3" 9 9\n', ["1", "a", "b"], 3),
        ("tags,n\na;b,1\nc;d,2\n", ["tags", "n"], 2),
        ("name\nAnn Lee\nBob Ray\n", ["name"], 2),
        ("size\n5\n\n6\n\n", ["size"], 3),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n", ["a", "b"], 1),
        ("size\n1,5\n2,5\n", ["size"], 2),
        ("kind,n\nTotal,1\nPart,2\nTotal,3\n", ["kind", "n"], 3),
        ("name,a,b\nAnn,1,2\nBob,,\nCy,3,4\nDi,,\n", ["name", "a", "b"], 4),
        ('"first\nname",n\n"a\nb",1\n', ["first name", "n"], 1),
    ],
)
def test_names_and_rows(load, content, names, rows):
    frame = load(content).frame
    assert (list(frame), len(frame)) == (names, rows)


def test_merged_header_cells_are_joined(load):
    frame = load("line,am,,pm,\n,in,out,in,out\nA,1,2,3,4\nB,5,6,7,8\n", header_rows=2).frame
    assert list(frame) == ["line", "am in", "am out", "pm in", "pm out"]


def test_cells_as_written(load):
    table = load("id,y,ok,n\n1234567890123456789,+1,TRUE,NA\n7, -1 ,false,1.50\n")
    written = [table.written(position).tolist() for position in (1, 2, 3, 4)]
    assert written == [
        ["1234567890123456789", "7"],
        ["+1", "-1"],
        ["TRUE", "false"],
        ["NA", "1.50"],
    ]
    assert table.frame["y"].tolist() == [1, -1]
    assert table.place(1) == "line 3"


def test_a_column_can_be_declared_text(column):
    assert column("1.50", "NA", "", text="VALUE") == ["1.50", "NA", None]


def test_find_column():
    names = ["3", "Sale Price", "size", "Size"]
    references = ["3", 3, "2", "sale_price", "Size"]
    found = ["3", "size", "Sale Price", "Sale Price", "Size"]
    assert [find_column(names, reference) for reference in references] == found
    for reference, advice in [("prices", "mean 'Sale Price'?"), ("SIZE", "'size' or 'Size'")]:
        with pytest.raises(TableError, match=re.escape(advice)):
            find_column(names, reference)
    with pytest.raises(TableError, match="from 1 to 4"):
        find_column(names, 0)


def test_csv_needs_neither_pyarrow_nor_calamine(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN, "utf-8")
    program = (
        "import sys; sys.modules.update(pyarrow=None, python_calamine=None); import deltarule; "
        "assert deltarule.read_table('t.csv')['city'][2] == 'Paris'"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_a_category_in_several_letter_cases_gets_its_commonest_spelling(load, tmp_path):
    text = "city,paid,gene\noslo,y,Aa\nOslo,Y,aa\nOslo,Y,AA\nRome,N,aa\n"
    table = load(text)
    assert table.frame.to_dict("list") == {
        "city": ["Oslo", "Oslo", "Oslo", "Rome"],
        "paid": ["Y", "Y", "Y", "N"],
        "gene": ["Aa", "aa", "AA", "aa"],
    }
    assert "reading 'oslo' as 'Oslo'. If it matters, give `text='city'`" in table.notes[0]
    assert table.written("city")[0] == load(text, text=["city"]).frame["city"][0] == "oslo"
    (tmp_path / "next").write_text("city,paid\nOSLO,y\n")
    assert list(load_table(tmp_path / "next", schema=table.schema).frame.iloc[0]) == ["Oslo", "Y"]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("2024년 1월 31일", pd.Timestamp("2024-01-31")),
        ("2024年02月03日", pd.Timestamp("2024-02-03")),
        ("2024. 2. 3.", pd.Timestamp("2024-02-03")),
        ("2024. 2. 3 오후 3:05:00", pd.Timestamp("2024-02-03 15:05")),
        ("2024. 2. 3. 오전 12:05", pd.Timestamp("2024-02-03 00:05")),
        ("2,044,000원", 2_044_000),
        ("72.5kg", 72.5),
        ("36.6°C", 36.6),
        ("12A", "12A"),
    ],
)
def test_east_asian_dates_and_units_without_a_space(load, cell, value):
    assert list(load(f"n\tx\n1\t{cell}\n2\t{cell}\n").frame["x"]) == [value, value]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_empty_rows_in_a_long_file_are_left_out(load, end):
    lines = ["a,b", ",", *(f"{n},{n % 7}" for n in range(1500)), "", ",", ""]
    lines[1202:1202] = ["", ",", ","]
    table = load(end.join(lines))
    assert list(table.frame["a"]) == list(range(1500))
    assert [table.place(row) for row in (1199, 1200)] == ["line 1202", "line 1206"]
    assert (table.written("a")[1200], table.empty_rows) == ("1200", [0, 1200, 1200])


def test_an_empty_line_inside_a_cell_of_a_long_file_stays(load):
    assert load("a,b\n" + "1,x\n" * 1500 + '2,"p\n\nq"\n3,y\n').frame["b"][1500] == "p\n\nq"


NUMBERS = [str(n) for n in range(11, 41)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1133 - 1384", "10-20", "5 to 7", "2–3", "-5--1"], [1258.5, 15, 6, 2.5, -3]),
        (["20-10", "12-0034", "1e-2"], [None, None, 0.01]),
        (["1,5-2,5"], [2]),
    ],
)
def test_a_range_among_numbers_is_its_midpoint(column, cells, values):
    assert column(*NUMBERS, *cells)[len(NUMBERS) :] == values


def test_ranges_may_outnumber_many_plain_numbers(column):
    assert column(*NUMBERS, *(f"{n}-{n + 4}" for n in range(100, 200)))[-1] == 201


def test_a_few_cells_in_another_unit_are_missing(column):
    assert column(*NUMBERS, *(f"{n}Sq. Yards" for n in range(5)))[29:] == [40, *[None] * 5]
    assert column(*(f"{n} kmpl" for n in NUMBERS), "9 km/kg")[29:] == [40, None]


@pytest.mark.parametrize("form", ["{},- €", "€ {},--", "EUR {}", "{}EUR", "{} kr.", "kr. {},-"])
def test_prices_with_a_currency_code_or_a_dash_for_cents(column, form):
    assert column(*map(form.format, ["950", "1.200", "12.500"]), decimal=",") == [950, 1200, 12500]


def test_a_range_has_its_unit_at_either_end(column):
    assert column("5 kg", "7 kg", "10-20 kg") == column("$5", "$7", "$10 - $20") == [5, 7, 15]
    assert column("5%", "7%", "10-30%") == [0.05, 0.07, 0.2]


@pytest.mark.parametrize(
    "cells",
    [
        ["18-25", "26-35", "36-50", "18-25"],
        ["0", "0", "0", "1-5", "6-10"],
        ["<18", "18-25", "26-64", "65+"],
        ["1.1", "1.10", "1.2"],
        ["2.5", "2.50"] * 2,
        ["3.8", "3.9", "3.10", "3.11"],
        ["2020.1", "2020.10", "2020.2"],
        ["EMEA", "NA", "APAC"],
        ["K", "Na", "Ca"],
        ["ca", "na", "mg"],
        ["Lampang", "Nan", "Phrae"],
        ["Smith", "Null", "Jones"],
        [*NUMBERS, *["V45", "E88", "V10", "V58"] * 3],
    ],
)
def test_bands_labels_and_names_are_kept_as_they_are(column, cells):
    assert column(*cells) == cells


def test_what_only_resembles_a_label_or_a_name(column):
    assert column("1.5", "1.50", "2.75") == [1.5, 1.5, 2.75]
    assert column("1.1", "1.10", "1.05") == [1.1, 1.1, 1.05]
    assert column("Yes", "No", "Na") == ["Yes", "No", None]
    assert column("A", "B", "NA", "NaN", "NULL") == ["A", "B", None, None, None]
    assert column("1", "2", "Na") == [1, 2, None]


def test_a_label_far_down_a_long_file_stays_apart(load):
    labels = ["1.1"] * 1200 + ["1.10"] * 5
    frame = load("x,y\n" + "".join(f"0.5,{label}\n" for label in labels)).frame
    assert frame["y"].tolist() == labels


@pytest.mark.parametrize(
    ("cells", "mixed"),
    [
        (["<10", ">90"], True),
        (["90+"], True),
        (["≤5"], True),
        (["trace"] * 3, True),
        (["ask"], False),
        (["NA", "?", "-", "unknown"] * 3, False),
    ],
)
def test_bounds_and_recurring_words_leave_a_column_mixed(load, cells, mixed):
    table = load("n,value\n" + "".join(f"1,{cell}\n" for cell in NUMBERS + cells))
    assert table.styles.columns["value"].mixed is mixed
    assert table.frame["value"].dropna().tolist() == (
        NUMBERS + cells if mixed else list(map(int, NUMBERS))
    )


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("form", ["{} €", "${}", "R$ {}", "{} EUR", "{}"])
@pytest.mark.parametrize("repeats", [1, 1200])
def test_points_that_may_mark_thousands_are_asked_about(load, separator, form, repeats):
    cells = [*["1.200", "12.500"] * repeats, "950"]
    rows = [["share", "price"], *(["0.25", form.format(cell)] for cell in cells)]
    content = "\n".join(map(separator.join, rows))
    with pytest.raises(TableError, match=r"'price' is ambiguous.*`decimal=','` for 1200"):
        load(content)
    frame = load(content, decimal=",").frame
    assert frame.iloc[-3:].to_numpy().tolist() == [[0.25, 1200], [0.25, 12500], [0.25, 950]]


@pytest.mark.parametrize(
    "cells",
    [
        ["1.200", "12.500", "950.000"],
        ["1.234", "2", "3.125"],
        ["1.200", "0", "-1", "999"],
        ["1.200", "950", "0.125"],
        ["1.200", "950", "1400"],
    ],
)
@pytest.mark.parametrize("repeats", [1, 400])
def test_measurements_with_three_decimals_are_not_asked_about(column, cells, repeats):
    assert column(*cells * repeats) == [*map(float, cells)] * repeats


def test_bare_numbers_among_percentages(column):
    assert column("25%", "30", "80%", "1") == [0.25, 0.3, 0.8, 0.01]
    assert column("25%", "0.3", "80%") == [0.25, 0.3, 0.8]
    assert column("0.2%", "0.5", "0.9%") == pytest.approx([0.002, 0.005, 0.009])
    assert column("120%", "1.5", "180%") == [1.2, 1.5, 1.8]


@pytest.mark.parametrize("repeats", [1, 600])
def test_a_closing_total_is_dropped_only_if_it_is_one(load, repeats):
    start, n = "brand,town,litres\n" + "Shell,Oslo,30\nEsso,Rome,45\n" * repeats, 2 * repeats
    assert load(start + "Total,Paris,41\nTotal,Lyon,38\n").n_rows == n + 2
    assert load(start + f"Total,Paris,41\nTotal,All,{75 * repeats + 41}\n").n_rows == n + 1
    assert load(start + "Total,Paris,\nTotal,Lyon,38\n").n_rows == n + 2
    for total in f"Total,All,{75 * repeats}", "Total,,37", "Grand Total,All,37", "Average,,37":
        assert load(start + total).n_rows == n


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("above", [0, 1200])
@pytest.mark.parametrize(
    "rows",
    [
        [["1", '"', "x"], ["2", '"', "y"]],
        [["1", '"', "x"], ["2", "b", "y"]],
        [["1", '"', '"'], ["2", "b", '"'], ["3", "c", '"']],
    ],
)
def test_ditto_marks_are_cells(load, separator, above, rows):
    lines = [["n", "p", "q"], *[["7", "a", "z"]] * (above + 1), *rows]
    frame = load("\n".join(map(separator.join, lines))).frame
    assert frame.astype(str).to_numpy().tolist() == lines[1:]


@pytest.mark.parametrize("cell", [",", ",a", "a,", "\nb, c", "\nb, c\n", 'a,",b'])
def test_a_quoted_cell_is_no_ditto_mark(load, cell):
    quoted = cell.replace('"', '""')
    assert load(f'n,p\n1,x\n2,"{quoted}"\n3,y\n').frame["p"].tolist() == ["x", cell.strip(), "y"]


@pytest.mark.parametrize("name", ["date", "OrderDate", "sold_on_date", "created_at", "DOB", "일자"])
def test_serial_numbers_are_dates_in_a_column_that_is_named_so(load, name):
    expected = pd.Series(
        ["2024-01-31", "2024-02-01 12:00", None], dtype="datetime64[us]", name=name
    )
    table = load(f"{name},n\n45322,1\n45323.5,2\n-1,3\n", missing=-1)
    pd.testing.assert_series_equal(table.frame[name], expected)
    for schema in None, table.schema:
        frame = load_table({name: [45322, 45323.5, np.nan]}, schema=schema).frame
        pd.testing.assert_series_equal(frame[name], expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["45322", "1925-03-01", ""],
        ["45322", "9192", "0", "45400", "45401"],
        ["20240131", "19250301", "0"],
    ],
)
def test_day_numbers_among_dates_and_zeros(load, cells):
    content = "n,date\n" + "".join(f"1,{cell}\n" for cell in cells)
    expected = pd.Series(["2024-01-31", "1925-03-01", None], dtype="datetime64[us]", name="date")
    pd.testing.assert_series_equal((table := load(content)).frame["date"][:3], expected)
    later = load_table({"n": [1] * len(cells), "date": cells}, schema=table.schema)
    pd.testing.assert_frame_equal(later.frame, table.frame)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, 45322) for name in ("days", "age", "sales_to_date", "candidate", "time")),
        *(("date", value) for value in (2024, 31, 1.7e9)),
    ],
)
def test_other_numbers_are_not_dates(name, value):
    assert load_table({name: [value, value + 1]}).frame[name].tolist() == [value, value + 1]


@pytest.mark.parametrize("units", [",m²,EUR", "-,[m],(1000 won)", "Units,kg/m3,%", ",widgets,-"])
def test_a_row_of_units_is_skipped(load, tmp_path, units):
    table = load(f"{HEADER}\n{units}\n{BODY}")
    pd.testing.assert_frame_equal(table.frame, EXPECTED)
    assert "line 2" in table.notes[0]
    (path := tmp_path / "next").write_text(f"{HEADER}\n{units}\nOslo,2.5,7\n", "utf-8")
    assert load_table(path, schema=table.schema).frame.to_numpy().tolist() == [["Oslo", 2.5, 7]]


def test_a_first_row_with_words_for_values_is_not_one_of_units(load):
    assert load(f"{HEADER}\nOslo,ask,?\n{BODY}").n_rows == 4
    assert load(f"{HEADER}\nOslo,m,20\n{BODY}").n_rows == 4


def test_a_vast_table_keeps_its_text_and_its_missing_values(load):
    names = ",".join(f"x{at}" for at in range(4100))
    rows = [f"{land},{cell}{',0.5' * 4099}" for land, cell in [("NA", 1), ("EU", "?"), ("AS", 3)]]
    frame = load("\n".join([f"land,{names}", *rows])).frame
    assert frame.iloc[:, :3].fillna(-1).to_numpy().tolist() == [
        ["NA", 1, 0.5],
        ["EU", -1, 0.5],
        ["AS", 3, 0.5],
    ]


def test_sparse_columns_stay_sparse():
    columns = {0: [0, 1.0, 0], 1: [0, np.inf, 2], 2: [0, -9.0, 0.5]}
    frame = pd.DataFrame(columns).astype(pd.SparseDtype(float, 0))
    reader = ColumnReader(Cells(frame, list("abc")), Request(ReadOptions()), [], {"c": ["-9"]})
    read = reader.read({"a": 0, "b": 1, "c": 2}, ())
    assert all(isinstance(dtype, pd.SparseDtype) for dtype in read.dtypes)
    np.testing.assert_array_equal(read.T, [[0, 1, 0], [0, np.nan, 2], [0, np.nan, 0.5]])

"""Formats whose values come with their types, and frames that hold the same values."""

import datetime
import gzip
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import deltarule
from deltarule import read_table
from deltarule.tables import TableError, load_table
from deltarule.tables.formats import source

CLASSES, FEATURE = np.array([0, 1, 1]), np.array([0.5, 1.5, 2.5])


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sheet(*rows, merged=(), **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for name, value in cells.items():
        book.active[name] = value
    for span in merged:
        book.active.merge_cells(span)
    book.save("t.xlsx")
    return "t.xlsx"


def edited(path, old, new):
    """A workbook with some bytes of its XML replaced."""
    with zipfile.ZipFile(path) as book:
        members = {name: book.read(name) for name in book.namelist()}
    with zipfile.ZipFile(path, "w") as book:
        for name, content in members.items():
            book.writestr(name, content.replace(old, new))
    return path


def hours(count):
    return datetime.timedelta(hours=count)


@pytest.mark.parametrize(
    "arrays",
    [
        {"X": FEATURE, "y": CLASSES},
        {"y": CLASSES, "X": FEATURE},
        {"ytrain": CLASSES[:, None], "X_train": FEATURE[:, None]},
        {"labels": CLASSES, "age": FEATURE},
        {"b": CLASSES, "a": FEATURE[:, None]},
        {"arr_0": FEATURE, "arr_1": CLASSES},
    ],
)
def test_the_labels_of_one_feature(arrays):
    np.savez("t.npz", **arrays)
    assert read_table("t.npz").to_dict("list") == {"1": [*FEATURE], "label": [*CLASSES]}


def test_text_is_the_label_and_one_hot_labels_are_no_inputs():
    np.savez("t.npz", pet=["a", "b", "b"], mass=FEATURE)
    assert read_table("t.npz")["label"].tolist() == ["a", "b", "b"]
    np.savez("t.npz", X=FEATURE, y=np.eye(2)[CLASSES])
    with pytest.raises(TableError, match=r"labels have the shape \(3, 2\)"):
        read_table("t.npz")


def test_a_map_is_text():
    maps = pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8()))
    pq.write_table(pa.table({"m": maps}), "t")
    assert read_table("t")["m"].fillna("").tolist() == ["[('a', 1)]", ""]


def test_a_column_of_labels_beside_a_vector():
    np.savez("t.npz", X=FEATURE, y=CLASSES[:, None])
    assert read_table("t.npz")["label"].tolist() == [*CLASSES]


@pytest.mark.parametrize(
    "index", [pd.Index([7, 2, 4]), pd.RangeIndex(1990, 1996, 2), pd.Index(["a", "b", "c"])]
)
def test_a_named_index_comes_first(index):
    frame = pd.DataFrame({"x": FEATURE, "y": CLASSES}, index.rename("key"))
    frame.to_parquet("t")
    for data in "t", pa.Table.from_pandas(frame):
        table = load_table(data)
        pd.testing.assert_frame_equal(table.frame, frame.reset_index())
        assert table.default_target == "y"
    assert list(load_table(pa.Table.from_pandas(frame.rename_axis(None))).frame) == ["x", "y"]


def test_typed_values_read_alike_from_parquet_and_every_frame():
    end = datetime.datetime(9999, 12, 31)
    table = pa.table(
        {
            "money": [Decimal("6.508"), Decimal("1.250"), None],
            "share": ["0,5", "1,5", "2,5"],
            "pet": [b"cat", "Zoë".encode(), None],
            "until": pa.array([end, datetime.datetime(1600, 1, 1), None], pa.timestamp("us")),
            "home": [{"size": 1, "at": {"city": "Oslo"}}, {"size": 2, "at": None}, None],
            "tags": [["a", "b"], ["a"], None],
        }
    )
    pq.write_table(table, "t", use_deprecated_int96_timestamps=True, store_schema=False)
    frame = read_table("t")
    assert frame.iloc[0].to_dict() == {
        **{"money": 6.508, "share": 0.5, "pet": "cat", "until": end},
        **{"home.size": 1, "home.at.city": "Oslo", "tags": "['a' 'b']"},
    }
    assert frame.iloc[2].drop("share").isna().all()
    backed = table.to_pandas(types_mapper=pd.ArrowDtype)
    for data in table, pl.from_arrow(table), table.to_pandas(), backed:
        pd.testing.assert_frame_equal(load_table(data).frame, frame)


def test_a_model_of_a_parquet_file_takes_its_frames():
    rng = np.random.default_rng(0)
    days = pd.DatetimeIndex(rng.integers(10**9, 2 * 10**9, 60).astype("M8[s]"), name="day")
    homes = [{"size": size} for size in rng.normal(size=60)]
    pd.DataFrame({"home": homes, "y": rng.normal(size=60)}, days).to_parquet("t")
    model = deltarule.train("t", hidden=4, epochs=2)
    expected = model.predict(read_table("t"))
    assert model.model_.encoding.used_columns == ["day", "home.size"]
    for data in pd.read_parquet("t"), pq.read_table("t"), pl.read_parquet("t"):
        np.testing.assert_array_equal(model.predict(data), expected)
        assert deltarule.evaluate(model, data) == deltarule.evaluate(model, "t")
    absent = model.predict({"day": days[0], "home.size": None})
    assert model.predict({"day": days[0], "home": None}) == absent


@pytest.mark.parametrize("number", [6.508, Decimal("6.508")])
def test_a_typed_number_is_not_read_as_text(number):
    cells = [number, "0,5", "1.500,5"]
    for data in pd.DataFrame({"a": cells}), sheet(["a"], *zip(cells)):
        assert load_table(data).frame["a"].tolist() == [6.508, 0.5, 1500.5]


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_each_encoding_of_parquet_text(encoding):
    table = pa.table({"a": ["cat", "cow"]})
    pq.write_table(table, "t", use_dictionary=False, column_encoding={"a": encoding})
    assert read_table("t")["a"].tolist() == ["cat", "cow"]


@pytest.mark.parametrize("form", ["text", "bytes", "struct", "list"])
def test_parquet_text_counts_wherever_it_stands(form):
    long = b"x" * 90_000 if form == "bytes" else "x" * 90_000
    column = pa.DictionaryArray.from_arrays(np.zeros(200_000, np.int32), [long])
    if form == "struct":
        column = pa.StructArray.from_arrays([column], ["a"])
    elif form == "list":
        column = pa.ListArray.from_arrays(np.arange(0, 200_001, 2, np.int32), column)
    pq.write_table(pa.table({"t": column}), "t", store_schema=False, write_statistics=False)
    with pytest.raises(TableError, match="limit of 4 GiB"):
        read_table("t")


def test_a_workbooks_shared_text_counts_wherever_it_stands(monkeypatch):
    path = edited(sheet(["a", "b"], *[[0, 1]] * 300), old=b't="n"><v>0<', new=b't="s"><v>0<')
    with zipfile.ZipFile(path, "a") as book:
        book.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 9000}</t></si></sst>")
    assert read_table(path)["a"].tolist() == ["x" * 9000] * 300
    monkeypatch.setattr("deltarule.tables.options.MAX_BYTES", 10**6)
    with pytest.raises(TableError, match="Unpacked, it is larger"):
        read_table(path)


@pytest.mark.parametrize("mark", [",", "\t", "  "])
@pytest.mark.parametrize("pack", [gzip.compress, bytes])
def test_cells_are_counted_before_they_are_read(mark, pack, monkeypatch, tmp_path):
    monkeypatch.setattr(source, "MAX_CELLS", 3000)
    monkeypatch.setattr(source, "_SURELY_SMALL", 100)
    row = mark.join(["1", '"a, b\nc d"', "2"]) + "\n\n"
    (path := tmp_path / "t").write_bytes(pack(row.encode() * 1100))
    with pytest.raises(TableError, match="3 columns and over 1,000 rows"):
        read_table(path)
    rows = mark.join(["1", '"a, b c, d"', "2"]) + "\n"
    path.write_bytes(pack(rows.encode() * 1000))
    assert read_table(path, header=False, separator=mark[0]).shape == (1000, 3)


def test_merged_cells_are_filled():
    rows = [["Sales", None, None, None], ["region", "q1", "q2", "n"]]
    rows += [["North", 1, 2, 5], [None, 3, None, 6], ["South", 4, 5, 7], [None, None, 6, 8]]
    rows += [[None, 7, 7, 9], ["Source: the shops"]]
    spans = "A1:D1", "A3:A4", "B4:C4", "A5:A6", "B5:B6", "D3:E3"
    frame = read_table(sheet(*rows[:-1], [], rows[-1], merged=[*spans, "A9:D9"]))
    assert frame.fillna("").to_dict("list") == {
        "region": ["North", "North", "South", "South", ""],
        "q1": [1, 3, 4, 4, 7],
        "q2": [2, 3, 5, 6, 7],
        "n": [5, 6, 7, 8, 9],
    }


def test_an_opendocument_sheet_with_merged_cells():
    def cell(text, attributes=""):
        value = f'office:value-type="string" office:string-value="{text}"'
        return f"<table:table-cell {value} {attributes}/>"

    north, covered = cell("N", 'table:number-rows-spanned="2"'), "<table:covered-table-cell/>"
    rows = [cell("n") + cell("region"), cell(1) + north, cell(2) + covered, cell(3) + cell("S")]
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table")
    )
    with zipfile.ZipFile("t", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {" ".join(spaces)}><table:table table:name="s">'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:document-content>",
        )
    assert read_table("t").to_dict("list") == {"n": [1, 2, 3], "region": ["N", "N", "S"]}


def test_merged_headers_and_headings_are_no_values():
    rows = [["id", "size", None], [None, "w", "h"], [1, 2, 3], ["Later"], [4, 5, 6], [7, 8, 9]]
    frame = read_table(sheet(*rows, merged=["A1:A2", "B1:C1", "A4:C4"]), header_rows=2, text=3)
    assert list(frame) == ["id", "size w", "size h"]
    assert frame["size h"].fillna("").tolist() == ["3", "", "6", "9"]


@pytest.mark.parametrize("spans", [[6.5, 25.5, 48], [6.5, 125.25, -2]])
def test_durations_are_hours(spans):
    path = sheet(["n", "took"], *enumerate(map(hours, spans)), [3, None])
    assert read_table(path)["took"].tolist()[:3] == spans


def test_a_frames_durations_are_read_as_the_workbooks_were():
    table = load_table(sheet(["n", "took"], [1, hours(6.5)], [2, hours(25.5)]))
    frame = pd.DataFrame({"n": [1, 2], "took": [hours(6.5), hours(25.5)]})
    pd.testing.assert_frame_equal(load_table(frame, schema=table.schema).frame, table.frame)


def test_an_older_model_gets_the_cells_that_it_learnt():
    schema = {"columns": [{"name": name, "kind": "text"} for name in "ab"]}
    pq.write_table(pa.table({"a": [b"cat"], "b": [{"size": 1}]}), "t")
    assert load_table("t", schema=schema).frame.iloc[0].tolist() == ["b'cat'", "{'size': 1}"]
    path = sheet(["a", "b"], ["N", hours(2)], [None, hours(25)], merged=["A2:A3"])
    frame = load_table(path, schema=schema).frame
    assert frame.fillna("").iloc[1].tolist() == ["", "1 day, 1:00:00"]


def test_a_formula_needs_a_saved_value():
    rows = [["a", "b"], [1, "=A2*2"], [2, "=A3*2"]]
    with pytest.raises(TableError, match="formula in B2 has no saved value"):
        read_table(sheet(*rows))
    with pytest.raises(TableError, match="formula in B2 has no saved value"):  # As XlsxWriter's.
        read_table(edited(sheet(*rows), old=b"</f><v />", new=b"</f><v>0</v>"))
    assert read_table(edited("t.xlsx", old=b' fullCalcOnLoad="1"', new=b""))["b"].tolist() == [0, 0]
    with pytest.raises(TableError, match="formula in A2 has no saved value"):
        read_table(sheet(["a", "b"], ["=1", "=2"]))
    total = sheet(["a", "b"], ["x", 1], ["y", 2], [], ["Total", "=SUM(B2:B3)"])
    assert read_table(total)["b"].tolist() == [1, 2]


@pytest.mark.parametrize("strays", [{"AU1048576": "x"}, {"A1048576": 1}, {"XFD3": 1, "C9000": " "}])
def test_stray_cells_are_skipped(strays):
    table = load_table(sheet(["a", "b"], [1, 2], [3, 4], **strays))
    assert table.frame.to_dict("list") == {"a": [1, 3], "b": [2, 4]}
    assert table.notes == [f"Skipped {', '.join(strays)}, far from the table."]


def test_rows_beyond_a_gap_are_no_strays():
    assert len(read_table(sheet(["a", "b"], [1, 2], A3000=3, B3000=4))) == 2
    assert (
        load_table(sheet(A900000="a", B900000="b", A900001=1, B900001=2)).place(0) == "line 900001"
    )
    with pytest.raises(TableError, match="row 1,048,576 and column AU"):
        read_table(sheet(["a", "b"], [1, 2], AT1048576=1, AU1048576=1))


ARFF = """% A remark.

@RELATION\tpets
@attribute 'body mass'\tREAL % In kg.
@attribute legs integer
@attribute code {1, 2, '007'}
@attribute name string
@attribute seen date "dd/MM/yyyy"
@attribute class{'a cat',dog}
@data
1.234, 4, 1, 'Zoë, \\'Z\\'', 02/07/2016, 'a cat'
% Another.
?,2,007,?,?,dog, % And a third.
{0 2.5, 3 Bob, 4 03/07/2016}
"""


def test_arff(tmp_path):
    (path := tmp_path / "t").write_text(ARFF, newline="\r\n")
    table = load_table(path)
    assert table.frame.astype(object).where(table.frame.notna(), "").to_dict("list") == {
        "body mass": [1.234, "", 2.5],
        "legs": [4, 2, 0],
        "code": ["1", "007", "1"],
        "name": ["Zoë, 'Z'", "", "Bob"],
        "seen": [pd.Timestamp("2016-07-02"), "", pd.Timestamp("2016-07-03")],
        "class": ["a cat", "dog", "a cat"],
    }
    assert table.place(1) == "line 13"
    path.write_text(ARFF.replace("?,2,", "?,two,"))
    with pytest.raises(TableError, match=r"Line 13 .*`broken_lines`"):
        read_table(path)
    assert read_table(path, broken_lines="skip")["legs"].tolist() == [4, 0]
    assert read_table(path, broken_lines="blank").iloc[1].isna().all()
    path.write_text(ARFF.replace("string", "relational"))
    with pytest.raises(TableError, match=r"Line 7 .*relational"):
        read_table(path)

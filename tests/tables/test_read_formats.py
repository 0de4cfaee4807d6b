"""Workbooks, JSON, LIBSVM, Parquet, NumPy and IDX."""

import datetime
import decimal
import gzip
import struct

import numpy as np
import openpyxl
import pandas as pd
import pytest

from deltarule import read_table
from deltarule.tables import TableError, load_table

TABLE = pd.DataFrame(
    {
        "name": ["Zoë", "Bob", np.nan],
        "day": pd.to_datetime(["2016-07-02", "2017-01-05 10:30", None], format="ISO8601").as_unit(
            "us"
        ),
        "size": [1.234, np.nan, 2.125],
        "member": [True, False, True],
        "count": [3, 4, 5],
    }
)
WRITERS = {
    "t.csv.zip": lambda path: TABLE.to_csv(path, index=False),
    "t.xlsx": lambda path: TABLE.to_excel(path, index=False, startrow=2, startcol=1),
    "t.parquet": lambda path: TABLE.set_axis([7, 2, 4]).to_parquet(path),
    "t.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True, date_format="iso"),
    "t.json": lambda path: TABLE.to_json(path, orient="records", indent=2, date_format="iso"),
}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, name):
    WRITERS[name](tmp_path / name)
    table = load_table(tmp_path / name)
    pd.testing.assert_frame_equal(table.frame, TABLE)
    assert table.written("count").tolist() == ["3", "4", "5"]


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_refused(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(TableError, match=name):
        read_table(path)


def test_sheets(tmp_path):
    rows = [["a", "b"], [1, 2]]
    path = workbook(tmp_path / "t.xlsx", Notes=[["Read me"]], Data=rows)
    assert read_table(path).to_numpy().tolist() == [[1, 2]]
    workbook(path, Old=rows, New=[["a", "b"], [3, 4]])
    with pytest.raises(TableError, match=r"'Old', 'New'.*`sheet`"):
        read_table(path)
    assert read_table(path, sheet="new").to_numpy().tolist() == [[3, 4]]


def test_a_stored_number_keeps_its_point_among_typed_commas(tmp_path):
    rows = [["a", "at"], [1.234, datetime.time(6, 30)], ["2,5", None], ["1.500,5", None]]
    frame = read_table(workbook(tmp_path / "t.xlsx", Data=rows))
    assert (frame["a"].tolist(), frame["at"][0]) == ([1.234, 2.5, 1500.5], 6.5)


def test_a_far_off_cell_is_refused_before_the_sheet_is_loaded(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(TableError, match="1,048,576 rows and 16,384 columns"):
        read_table(tmp_path / "t.xlsx")


def test_nested_and_absent_json_keys(tmp_path):
    (path := tmp_path / "t").write_text('{"a": {"b": 1}, "id": 1234567890123456789}\n\n{"c": "x"}')
    table = load_table(path)
    assert list(table.frame) == ["a.b", "id", "c"]
    assert (table.frame["id"][0], table.place(1)) == ("1234567890123456789", "line 3")


def test_parquet_types(tmp_path):
    columns = {
        "money": [decimal.Decimal("1.250"), None],
        "day": [datetime.date(2020, 1, 2), None],
        "kind": pd.Categorical(["a", None]),
        "count": pd.array([1, None], dtype="Int64"),
        "at": pd.to_datetime(["2020-01-01 12:00+02:00", None]),
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "t")
    frame = read_table(tmp_path / "t")
    expected = [1.25, pd.Timestamp("2020-01-02"), "a", 1, pd.Timestamp("2020-01-01 12:00+02:00")]
    assert frame.iloc[0].tolist() == expected
    assert frame.iloc[1].isna().all()


def test_libsvm(tmp_path):
    (path := tmp_path / "t").write_text("# remark\n+1 1:0.5 3:-1 \n-1 qid:4 2:1e-1 # why\n-1\n")
    table = load_table(path)
    assert list(table.frame) == ["label", "x1", "x2", "x3"]
    assert table.frame.to_numpy().tolist() == [[1, 0.5, 0, -1], [-1, 0, 0.1, 0], [-1, 0, 0, 0]]
    assert table.written(table.default_target).tolist() == ["+1", "-1", "-1"]
    path.write_text("2:7\n")
    again = load_table(path, schema=table.schema, target="label").frame
    assert again.to_dict("list") == {"x1": [0], "x2": [7], "x3": [0]}
    path.write_text("1 1:1\n1 1:2\n1 1:x\n")
    with pytest.raises(TableError, match=r"Line 3.*`broken_lines`"):
        read_table(path)


def test_numpy(tmp_path):
    inputs = np.asfortranarray([[0.5, 1.5], [2.5, 3.5]], dtype=">f4")
    np.save(tmp_path / "x.npy", inputs)
    np.save(tmp_path / "y.npy", ["cat", "dog"])
    np.savez(tmp_path / "both.npz", y=["cat", "dog"], X=inputs)
    expected = {"1": [0.5, 2.5], "2": [1.5, 3.5], "label": ["cat", "dog"]}
    assert read_table(tmp_path / "x.npy", labels=tmp_path / "y.npy").to_dict("list") == expected
    assert read_table(tmp_path / "both.npz").to_dict("list") == expected
    np.save(tmp_path / "x.npy", np.array([{}]))
    with pytest.raises(TableError, match="pickled"):
        read_table(tmp_path / "x.npy")


def test_idx(tmp_path):
    images = np.arange(24, dtype=np.uint8).reshape(4, 2, 3)
    (path := tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images)))
    with pytest.raises(TableError, match="`labels`"):
        read_table(path)
    (labels := tmp_path / "train-labels-idx1-ubyte").write_bytes(idx(np.uint8([7, 1, 1, 0])))
    table = load_table(path)
    assert table.frame[table.default_target].tolist() == [7, 1, 1, 0]
    pixels = table.frame.drop(columns="label")
    np.testing.assert_array_equal(pixels, images.reshape(4, 6), strict=True)
    assert np.shares_memory(pixels.to_numpy(), pixels.to_numpy())  # One block needs no copy.

    labels = labels.rename(tmp_path / "answers")
    pd.testing.assert_frame_equal(read_table(path, labels=labels), table.frame)
    pd.testing.assert_frame_equal(
        load_table(path, schema=table.schema, target="label").frame, pixels
    )
    labels.write_bytes(idx(np.uint8([7, 1])))
    with pytest.raises(TableError, match="4 rows but 2 labels"):
        read_table(path, labels=labels)
    path.write_bytes(idx(images)[:-1])
    with pytest.raises(TableError, match="23 bytes of values, not 24"):
        read_table(path)


@pytest.mark.parametrize(("row", "n_rows"), [("1 1:1 49000:1\n", 10_300), ('{"a":1,"b":2}\n', 60)])
def test_records_over_the_limit_are_refused_at_the_first_line(row, n_rows, tmp_path, monkeypatch):
    monkeypatch.setattr("deltarule.tables.formats.records.MAX_SHEET_CELLS", 100)
    (path := tmp_path / "t").write_text(row * n_rows + "1 broken")
    with pytest.raises(TableError, match=f"{n_rows:,} rows and .* the limit"):
        read_table(path)

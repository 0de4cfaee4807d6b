"""A file for prediction, read with what its training file taught."""

import json

import pandas as pd
import pytest

from deltarule.tables import ReadOptions, TableError, load_table
from deltarule.tables.schema import Schema, Style

GERMAN = "code;day;sum;ok;y\nA1;31/01/2016;1.234,5;true;1\n007;02/07/2016;2,5;false;0\n"
ROW = {"code": "007", "day": pd.Timestamp("2016-07-02"), "sum": 1234, "ok": True}


@pytest.fixture
def again(tmp_path):
    def again(training, content, target="y", options=None, **training_options):
        (path := tmp_path / "table").write_text(training, "utf-8")
        schema = load_table(path, ReadOptions(**training_options)).schema
        path.write_text(content, "utf-8")
        stored = json.loads(json.dumps(schema, sort_keys=True))
        return load_table(path, options, schema=stored, target=target)

    return again


@pytest.mark.parametrize(
    "content",
    [
        "code;day;sum;ok\n007;02/07/2016;1.234;true\n",
        "007;02/07/2016;1.234;true\n",
        "Today\n OK , Sum ,DAY,code\n1, 1234.0 ,2016-07-02, 007\n",
        "code\tday\tsum\tok\n007\t42553\t1,234.00\tyes\n",
        "code,day,sum,ok\n007,20160702,1234,TRUE\n",
        '{"code": "007", "day": "2 Jul 2016", "sum": 1234, "ok": true}\n',
    ],
)
def test_one_row_in_any_dialect(again, content):
    assert again(GERMAN, content).frame.to_dict("records") == [ROW]


def test_a_new_dialect_outranks_the_stored_one(again):
    assert again(GERMAN, "code,sum\nA,1.234\n").frame["sum"][0] == 1.234
    assert again(GERMAN, "code,day\nA,02/07/2016\nB,01/31/2016\n").frame["day"][0].month == 2
    assert again("a;b\n1.5;2.5\n", "a;b\n1.234;2,5\n").frame["a"][0] == 1234


@pytest.mark.parametrize(
    ("training", "content", "message"),
    [
        ("a,d\n1,2016-07-02\n", "a,d\n1,02/07/2016\n", "`date_order="),
        ("a,b\nx,1.5\n", "a;b\nx;1,234\n", "`decimal="),
        ("a;b\nx;1,5\n", "a;b\nx;1.234\n", "`decimal="),
        ("a,b\nx,1.5\n", "a,b\nx,tall\n", "held numbers in training.*'tall' on line 2"),
        ("a,d\n1,2016-07-02\n", "a,d\n1,soon\n", "held dates in training"),
        ("a,b\nx,15 mm\n", "a,b\nx,2 cm\n", "in training it was in 'mm'"),
        ("a,b,c,y\n5,2,3,4\n", "1,2\n", "2 columns.*4, or 3 without the target"),
        ("a,b\n1,2\n", "1 1:3\n", "LIBSVM"),
    ],
)
def test_what_training_did_not_settle_is_refused(again, training, content, message):
    with pytest.raises(TableError, match=message):
        again(training, content)


def test_a_file_without_names_lines_up_with_or_without_the_target(again):
    training = "a,5,1.5\nb,6,2.5\n"
    assert again(training, "7,\n", "1").frame.fillna(-1).to_dict("list") == {"2": [7], "3": [-1]}
    assert again(training, "a,7,\n", "1").frame.columns.tolist() == ["1", "2", "3"]
    assert again(training, "n,size\n7,2\n", "1").frame.to_dict("list") == {"2": [7], "3": [2]}
    assert again("a,5,2,\nb,6,2,\n", "7,2,\n", "1").frame.to_dict("list") == {"2": [7], "3": [2]}


def test_gaps_and_codes_are_remembered(again):
    training = "zip,land,n\n01234,NA,1\n90210,DE,-200\n10001,FR,lost\n10002,FR,4\n10003,FR,5\n"
    frame = again(training, "zip,land,n\n1234,NA,-200\n90210,?,lost\n", missing=[-200]).frame
    assert frame.fillna({"land": "gap", "n": 0}).to_numpy().tolist() == [
        ["01234", "NA", 0],
        ["90210", "gap", 0],
    ]


def test_columns_that_the_model_does_not_need_are_never_refused(again):
    options = ReadOptions(text=["y", "b"])
    table = again("a,b,y\n5,2,3\n", "a,y,new\n1,soon,02/07/2016\n", options=options)
    assert table.frame.to_numpy().tolist() == [[1, "soon", "02/07/2016"]]


def test_a_column_that_was_empty_in_training_stays_empty(again):
    assert again("a,b\nx,\n", "a,b\nx,hello\n").frame["b"].isna().all()


def test_skipped_empty_rows_are_reported(again):
    table = again("a,b\n5,2\n", "a,b\n1,2\n,\n\n3,4\n")
    assert (table.empty_rows, table.notes) == ([1], ["Skipped blank lines: 1, first line 4."])


def test_headers_of_two_rows(again):
    double = "am,,pm,\nin,out,in,out\n5,2,3,4\n"
    assert list(again(double, double, header_rows=2).frame) == [
        "am in",
        "am out",
        "pm in",
        "pm out",
    ]
    with_units = again("a,b\n1,2\n", "a,b\nkg,cm\n3,4\n", options=ReadOptions(header_rows=2))
    assert with_units.frame.to_dict("list") == {"a": [3], "b": [4]}


def test_a_damaged_record_is_refused():
    with pytest.raises(TableError, match="damaged"):
        load_table("unread.csv", schema={"columns": [{"name": "a", "kind": "colour"}]})


def test_ranges_and_percentages_are_read_as_in_training(again):
    training = "size,rate\n5,25%\n7,80%\n10-20,40%\n"
    assert again(training, "size,rate\n2-4,30\n").frame.to_numpy().tolist() == [[3, 0.3]]
    assert again(training, "size,rate\n2,0.3\n").frame.to_numpy().tolist() == [[2, 0.3]]


@pytest.mark.parametrize("content", ["a;b\nx;<1,234\nx;2,5\n", "a,b\nx,<1.234\nx,2.5\n"])
def test_a_mixed_column_means_the_same_in_any_dialect_however_often_it_is_read(again, content):
    table = again("a;b\nx;1.234,5\nx;2,5\nx;7\nx;<0,5\n", content)
    schema = Schema({"b": Style("number", ",", ".", mixed=True)})
    for frame in table.frame, load_table(table.frame[["b"]][:1], schema=schema).frame:
        assert frame["b"][0] == "<1.2340"


def test_ranges_and_bounds_fit_any_column_of_numbers_but_an_old_models():
    schema, later = load_table({"x": [1.5, 2]}).schema, {"x": ["<10", "20-30", "1", "2"]}
    table = load_table(later, schema=schema)
    assert table.frame["x"].tolist() == [10, 25, 1, 2]
    assert "held a bound" in table.notes[0]
    del schema["rules"]
    assert load_table(later, schema=schema).frame["x"].isna().tolist() == [True, True, False, False]


def test_a_column_with_an_order_of_its_own_does_not_take_its_neighbours(again):
    with pytest.raises(TableError, match="'a' is ambiguous"):
        again("a,b\n25/01/2020,01/25/2020\n", "a,b\n02.07.2023,06/13/2023\n")

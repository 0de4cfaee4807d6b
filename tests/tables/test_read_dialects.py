"""Random tables, written in random dialects, read back as they were."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest

from deltarule import read_table
from deltarule.tables import TableError, load_table
from deltarule.tables.formats import bulk, delimited

WORDS = ["Köln", "São Paulo", "a,b", "c;d", 'say "hi"', "None", "서울", "x|y", "#1", "two\nlines"]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y/%m/%d"]


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """So that a table of a hundred rows takes the path of a very long one."""
    monkeypatch.setattr(delimited, "sample_size", lambda width: 60)


def random_table(rng):
    rows, words = rng.choice([4, 20, 130]), rng.sample(WORDS, 4)
    makers = {
        "amount": lambda: round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 6), 2),
        "count": lambda: rng.randint(-5, 5000),
        "place": lambda: rng.choice(words),
        "day": lambda: pd.Timestamp(2001, 1, 1) + pd.Timedelta(days=rng.randrange(9000)),
        "flag": lambda: rng.random() < 0.5,
    }
    table = pd.DataFrame({name: [make() for _ in range(rows)] for name, make in makers.items()})
    table.loc[0, ["amount", "day"]] = 1234.25, pd.Timestamp(2020, 1, 31)  # These show the style.
    table["day"] = table["day"].dt.as_unit("us")
    for name in ("amount", "place", "day"):
        table[name] = table[name].mask([row > 1 and rng.random() < 0.1 for row in range(rows)])
    return table[rng.sample(list(table), len(makers))]


def write(table, path, rng):
    decimal, thousands = rng.choice(
        [(".", ""), (".", ""), (".", ","), (",", ""), (",", "."), (",", " ")]
    )
    marks = str.maketrans({".": decimal, ",": thousands})
    date, gap, pad = rng.choice(DATES), rng.choice(["", "?", "NA"]), rng.choice(["", "", " "])
    spellers = {
        "amount": lambda value: f"{value:,.2f}".translate(marks),
        "count": lambda value: f"{value:,}".translate(marks),
        "day": lambda value: value.strftime(date),
    }
    text, spare = io.StringIO(), [""] * rng.choice([0, 0, 2])
    writer = csv.writer(
        text,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer.writerows(rng.choice([[], [["Sales report"], []]]))
    writer.writerow([name + pad for name in table] + spare)
    empty_rows = rng.choice([0, 0, 0.05])
    for record in table.to_dict("records"):
        cells = [gap if pd.isna(v) else spellers.get(name, str)(v) for name, v in record.items()]
        writer.writerow([pad + cell + pad for cell in cells] + spare)
        if rng.random() < empty_rows:
            writer.writerow(rng.choice([[], [""] * len(cells) + spare]))
    path.write_bytes(text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))


@pytest.mark.parametrize("seed", range(60))
def test_any_dialect_reads_back_fresh_and_with_the_record_of_another(tmp_path, seed):
    rng, path = random.Random(seed), tmp_path / "table"
    table = random_table(rng)
    write(table, path, rng)
    first = load_table(path)
    pd.testing.assert_frame_equal(first.frame, table, check_exact=True)

    other = table[rng.sample(list(table), table.shape[1])]
    write(other, path, rng)
    again = load_table(path, schema=first.schema)
    pd.testing.assert_frame_equal(again.frame, other, check_exact=True)


def long_file(path, **lines):
    rows = [f'{row},"a,b",{row}.5' for row in range(300)]
    for row, line in lines.items():
        rows[int(row[1:])] = line
    path.write_text("\n".join(["n,word,x", *rows]))
    return path


def test_a_regular_file_is_not_read_row_by_row(tmp_path, monkeypatch):
    monkeypatch.delattr(bulk.Bulk, "rewrite")
    table = load_table(long_file(tmp_path / "t", _250="250,a,oops", _251="251,a,?"))
    assert table.written("x")[251] == "?"
    np.testing.assert_array_equal(
        table.frame["x"].dropna(), np.delete(np.arange(300) + 0.5, [250, 251])
    )
    assert "'oops' on line 252" in table.notes[0]


@pytest.mark.parametrize("row", [100, 256, 298])
def test_broken_lines_far_down_are_found_even_where_their_faults_cancel(tmp_path, row):
    for lines in ({f"_{row}": '1,"a,b"'}, {f"_{row}": "1,a,2,3", f"_{row + 1}": "1,a"}):
        with pytest.raises(TableError, match=f"line {row + 2} "):
            read_table(long_file(tmp_path / "t", **lines))


@pytest.mark.parametrize(
    "lines", [{"_200": "n,word,x"}, {"_200": "n, word, x"}, {"_200": ",,"}, {"_299": "Total,,9"}]
)
def test_asides_far_down_are_left_out(tmp_path, lines):
    frame = read_table(long_file(tmp_path / "t", **lines))
    assert (len(frame), frame["n"].dtype) == (299, np.int64)


def test_a_short_row_is_found_when_the_last_column_is_text(tmp_path):
    (tmp_path / "t").write_text("n,m,word\n" + "5,2,a\n" * 200 + "5,2\n5,2,a\n")
    with pytest.raises(TableError, match="line 202 "):
        read_table(tmp_path / "t")


def test_text_that_turns_into_digits_far_down_keeps_its_spelling(tmp_path):
    (tmp_path / "t").write_text("n,code\n" + "5,?\n" * 200 + "5,007\n")
    assert read_table(tmp_path / "t")["code"][200] == "007"


def test_a_long_identifier_far_down_keeps_its_digits(tmp_path):
    frame = read_table(long_file(tmp_path / "t", _200="1234567890123456789,a,1", _201=",a,1"))
    assert frame["n"][200] == "1234567890123456789"

"""A long file is predicted a piece at a time, with all that the whole of it would give."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import normal, run

import deltarule
from deltarule.tables import pieces

N = 400


def rows(n=N):
    a, b = normal(2, n)
    days = pd.Timestamp("2016-01-01") + pd.to_timedelta(np.arange(n) % 12, "D")
    table = pd.DataFrame({"a": a, "b": b, "city": np.where(b > 0, "Oslo", "Malmö")})
    return table.assign(day=days.strftime("%d/%m/%Y"), note=[f"n{at}" for at in range(n)])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    table = rows().assign(y=lambda t: t.a + t.b)
    table.loc[0, "day"] = "25/01/2016"
    table.to_csv(data := tmp_path_factory.mktemp("model") / "t.csv", index=False)
    deltarule.train(data, hidden=4, epochs=2).save(data.with_name("m"))
    return data.with_name("m")


def text(changes=(), table=None, **how):
    """A table's lines, with some of them replaced."""
    lines = (rows() if table is None else table).to_csv(index=False, **how).split("\n")
    for at, line in dict(changes).items():
        lines[at] = line
    return "\n".join(lines)


def with_cells(column, cells):
    table = rows().astype(object)
    for at, cell in cells.items():
        table.loc[at, column] = cell
    return table


AMERICAN = rows().assign(day=lambda t: t.day.str.replace("/", "-"))
AMERICAN.loc[N - 3, "day"] = "01-25-2016"
THOUSANDS = rows().assign(a=[f"1.{at:03}" for at in range(N - 1)] + ["1.234,5"])
JSON_LINES = with_cells("a", {300: "ask"}).to_json(orient="records", lines=True)
EVERY_FEW = range(5, N, 7)
# Each is a file, and whether it can be read in pieces.
FILES = {
    "clean": (text(), True),
    "no last line end": (text().rstrip().replace("\n", "\r\n"), True),
    "old line ends": (text().replace("\n", "\r"), True),
    "title and footer": (f"Sales\n\n{text()}\nTotal,1,,,\nSource: us\n", True),
    "no header": (text(header=False), True),
    "quoted lines": (text(table=rows().assign(note='x,\n\n1,2,"y"\r\n' * 3)), True),
    "ditto marks": (text(dict.fromkeys(EVERY_FEW, '1,2,Oslo,01/02/2016,"')), True),
    "empty rows": (text(dict.fromkeys([1, *EVERY_FEW, *range(150, 330)], ",,,,")), True),
    "blank lines": (text(dict.fromkeys(EVERY_FEW, "")), True),
    "two files": (f"{text()}Later\n{text()}", True),
    "strays": (text(table=with_cells("a", {130: "ask", 222: "inf", 390: "tbd"})), True),
    "new values": (text(table=with_cells("city", dict.fromkeys(range(99, N, 9), "Rome"))), True),
    "a run of strays": (text(table=with_cells("a", dict.fromkeys(range(150), "ask"))), False),
    "a late order of dates": (text(table=AMERICAN), False),
    "a late order, same marks": (text(table=with_cells("day", {N - 3: "01/25/2016"})), False),
    "a late decimal comma": (text(table=THOUSANDS), False),
    "json lines": (JSON_LINES, True),
    "json, a late key": (JSON_LINES + '{"a": 1, "other": 2}\n', False),
    "json array": (rows().to_json(orient="records", indent=1), False),
    "utf-16": (text().encode("utf-16"), True),
    "cp1252": (text().encode("cp1252"), True),
    "packed": (gzip.compress(text().encode("utf-8-sig")), True),
}


@pytest.fixture
def both_ways(model, monkeypatch):
    """Runs `predict` on a whole file and in pieces. Returns whether those could be used."""

    def compare(data, *flags, piece_rows=(64, 77), **how):
        whole, read_whole = run("predict", model, data, *flags, **how), []
        read_cells = pieces.read_cells
        monkeypatch.setattr(pieces, "read_cells", lambda *a: read_whole.append(1) or read_cells(*a))
        for size in piece_rows:
            monkeypatch.setattr(pieces, "PIECE_ROWS", size)
            result = run("predict", model, data, *flags, **how)
            assert result.stdout_bytes == whole.stdout_bytes
            assert sorted(result.stderr.splitlines()) == sorted(whole.stderr.splitlines())
        return not read_whole

    return compare


@pytest.mark.parametrize("name", FILES)
def test_pieces_give_what_the_whole_gives(name, both_ways):
    content, in_pieces = FILES[name]
    Path("t").write_bytes(content.encode() if isinstance(content, str) else content)
    assert both_ways("t", "--keep", "note") == in_pieces


def test_json_and_standard_input(both_ways):
    assert both_ways("-", "--json", input=FILES["empty rows"][0])


def test_parquet(both_ways):
    table = rows().assign(day=pd.Timestamp("2016-01-01")).rename_axis("id")
    table.loc[[100, 300], ["a", "city"]] = np.inf, "Rome"
    table.to_parquet("t", row_group_size=150)
    assert both_ways("t", "--keep", "id")


def test_broken_lines_are_counted(both_ways):
    Path("t").write_text(text({200: "1,2", 333: "3,4"}))
    assert both_ways("t", "--broken-lines", "blank")


@pytest.mark.parametrize("line", ["1,2", '1,2,"Oslo,01/01/2016,n', "1,2,Oslo,01/01/2016,\udcff"])
def test_a_late_mistake_is_named_before_anything_is_written(line, both_ways, model):
    Path("t").write_bytes(text({350: line}).encode(errors="surrogateescape"))
    Path("out.csv").write_text("earlier")
    both_ways("t", "--encoding", "utf-8", status=1)
    assert "ine 351" in run("predict", model, "t", "--encoding=utf-8", "-oout.csv", status=1).stderr
    assert Path("out.csv").read_text() == "earlier"

"""The command on a folder of parts."""

from pathlib import Path

import pandas as pd
import pytest
from command import QUICK, predicted, refusal, run, run_json
from partitioned import table, write_parts

from deltarule.data.splits import scoring_folds
from deltarule.distributed import sample
from deltarule.distributed.dataset import trained_rows
from deltarule.distributed.parts import compute
from deltarule.tables import ReadOptions
from deltarule.training import ensemble
from deltarule.training.recipes import Recipe
from deltarule.workflow.partitioned import prepare_folder
from deltarule.workflow.roles import Roles

ROWS = table(3_000).round(4).sort_values("band", ignore_index=True).drop(columns="quantity")


@pytest.fixture(autouse=True)
def _empty_folder_and_small_sizes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = [Recipe(width=16, depth=1, epochs=8)]
    monkeypatch.setattr(ensemble, "default_recipes", lambda *_: small)
    monkeypatch.setattr(sample, "MOST_ROWS", 1_000)


@pytest.mark.parametrize(
    ("ending", "flags"), [("csv", ()), ("parquet", ("--hidden", 32, "--epochs", 20))]
)
def test_a_folder_sorted_by_label_trains_and_predicts_like_one_file(ending, flags):
    write_parts("parts", ROWS.reset_index(names="n"), 12, ending)
    Path("parts/_SUCCESS").touch()
    ROWS.to_csv("whole.csv", index=False)
    record = run_json("train", "parts", *flags)
    assert (record["rows"], record["file"]) == (3_000, "parts.safetensors")
    assert record["score"]["model"]["accuracy"] > record["score"]["baseline"]["accuracy"] + 0.15
    assert record["columns"][0]["role"] == "identifier"
    assert any("sample of 1,000 of the 3,000 rows" in note for note in record["notes"])
    whole, parts = (predicted(record["file"], data, "--proba") for data in ("whole.csv", "parts"))
    pd.testing.assert_frame_equal(whole, parts)
    scores = [run_json("evaluate", record["file"], data) for data in ("whole.csv", "parts")]
    assert scores[1]["model"] == pytest.approx(scores[0]["model"], abs=0.05)


def test_every_part_has_a_say_in_how_columns_are_read():
    Path("parts").mkdir()
    for name, row in {
        "1.csv": "02/07/2016,,1,01",
        "2.csv": "25/07/2016,2.5,A1,02",
        "3.csv": "03/08/2016,3.5,7,",
    }.items():
        Path("parts", name).write_text("day,late,code,y\n" + f"{row}\n" * 30)
    Path("parts/4.csv").write_text("day,late,code,y\n")
    Path("parts/5.csv").write_text("day,late,code,y\n" + "04/08/2016,1.5,8,01\n" * 30)
    record = run_json("train", "parts", *QUICK)
    assert [column["kind"] for column in record["columns"]][:3] == ["date", "number", "text"]
    assert record["columns"][0]["values"] == "2016-07-02 to 2016-08-04"
    assert record["rows"] == 90
    assert any("first line 2 of 3.csv" in note for note in record["notes"])
    assert {*predicted(record["file"], "parts").y} <= {"01", "02"}


@pytest.mark.parametrize("role", ["weight", "group", "time"])
def test_the_scored_rows_and_their_kin_are_not_trained_on(role):
    write_parts("parts", ROWS.assign(row=ROWS.index / 2, unit=ROWS.index % 50), 4)
    data = prepare_folder("parts", ReadOptions(), Roles("band", **{role: "unit"})).data
    held, *_ = scoring_folds(data, 0)
    rest, parts = data.without(held), compute(*data.parts)
    trained = {2 * row for p in parts for row in p.X.row[trained_rows(rest.holdouts, p)]}
    scored = {*data.take(held).X.row * 2}
    assert not trained & scored
    if role == "weight":
        assert len(trained | scored) == sum(map(len, parts)) == data.n_rows == 2_940
    else:
        assert not {row % 50 for row in trained} & {row % 50 for row in scored}
        assert len(trained) > 2_000


def test_mistakes_are_named_and_lose_nothing():
    Path("parts").mkdir()
    assert "has no tables" in refusal("train", "parts")
    write_parts("parts", ROWS, 3)
    assert "--perceptron trains on one file" in refusal("train", "parts", "--perceptron")
    assert "would destroy an input" in refusal("train", "parts", "-o", "parts/part.1.csv")
    run("train", "parts", *QUICK, "-o", "parts/model")
    assert "is a folder" in refusal("explain", "parts/model", "parts")

    Path("out.csv").write_text("earlier")
    Path("parts/part.3.csv").write_text("a,b,c,band\n1,2,3,low\n")
    assert "part.3.csv: " in refusal("predict", "parts/model", "parts", "-o", "out.csv")
    assert Path("out.csv").read_text() == "earlier"
    assert "differ in having the column 'kind'" in refusal("train", "parts").replace('"', "'")
    write_parts("parts/year=2016", ROWS, 1)
    assert "There are parts in" in refusal("train", "parts")


def test_parts_of_any_format_are_read_and_other_files_are_not():
    Path("parts").mkdir()
    ROWS[:900].to_csv("parts/1.csv", index=False)
    ROWS[900:1000].to_excel("parts/2.xlsx", index=False)
    ROWS[1000:1500].to_csv("parts/3.txt", index=False, sep="\t")
    ROWS[1500:2000].to_json("parts/4.jsonl.gz", orient="records", lines=True)
    ROWS[2000:].to_parquet("parts/5")
    ROWS.to_csv("whole.csv", index=False)
    for name in "README", "README.txt", "_SUCCESS", ".1.csv.crc", "1.csv.md5", "SHA256SUMS":
        Path("parts", name).write_text("a,b\n1,2\n")
    for name in "~$2.xlsx", ".~lock.2.xlsx#", "1.csv.bak", "notes.txt":
        Path("parts", name).write_text("a,b\n1,2\n")
    record = run_json("train", "parts", *QUICK, "-o", "parts/model")
    assert record["rows"] == 3_000
    whole, parts = (run("predict", "parts/model", data) for data in ("whole.csv", "parts"))
    assert whole.stdout == parts.stdout
    assert "Not taken for parts of parts: '1.csv.bak', 'notes.txt'." in parts.stderr


def test_the_sample_of_a_mostly_zero_target_is_fair():
    claims = table(6_000).eval("claim = (a > 1.3) * quantity.abs()")[["a", "b", "claim"]]
    write_parts("parts", claims, 3)
    drawn = prepare_folder("parts", ReadOptions(), Roles()).data
    assert (drawn.y > 0).mean() == pytest.approx((claims.claim > 0).mean(), abs=0.025)

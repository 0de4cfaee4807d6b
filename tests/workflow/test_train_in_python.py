"""`deltarule.train` and `deltarule.evaluate` are the command, in one call."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from command import PENGUINS, QUICK, normal, refusal, run, run_json, write
from sklearn.base import clone

import deltarule
from deltarule import MLPClassifier, Perceptron
from deltarule.cli.console import FLAGS
from deltarule.estimators.base import Estimator

SMALL = {"hidden": 8, "epochs": 3}


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"folds": 2, "drop": "year"}, "--folds 2 --drop year"),
        (
            {"hidden": (5, 3), "epochs": 3, "scale": False, "class_weight": {"Adelie": 2}},
            "--hidden 5,3 --epochs 3 --no-scale --class-weight Adelie=2",
        ),
        (
            {"perceptron": True, "seed": 3, "missing": {"year": 2007}},
            "--perceptron --seed 3 --missing year=2007",
        ),
    ],
)
def test_it_saves_what_the_command_saves(options, flags):
    model = deltarule.train(PENGUINS, "species", **options, output="python")
    record = run_json("train", PENGUINS, "--target", "species", *flags.split(), "-o", "command")
    assert Path("python").read_bytes() == Path("command").read_bytes()
    assert model.held_out_ == deltarule.load("command").held_out_ == record["score"]
    assert deltarule.evaluate(model, PENGUINS) == run_json("evaluate", "command", PENGUINS)
    assert deltarule.evaluate("command", pd.read_csv(PENGUINS)) == deltarule.evaluate(
        model, PENGUINS
    )


def test_a_frame_trains_like_its_file():
    expected, frame = deltarule.train(PENGUINS, **SMALL), pd.read_csv(PENGUINS)
    for same in frame, pl.from_pandas(frame), frame.to_dict("records"), frame.astype(str):
        model = deltarule.train(same, **SMALL)
        assert model.held_out_ == expected.held_out_
        np.testing.assert_array_equal(model.predict_proba(frame), expected.predict_proba(frame))
    refitted = clone(model).fit(frame.drop(columns="species"), frame.species)
    np.testing.assert_array_equal(refitted.predict_proba(frame), expected.predict_proba(frame))


@pytest.mark.parametrize(
    "classes", [["1", "2"], pd.Categorical([10, 20]), [False, True], ["a", "b"]], ids=str
)
def test_a_frames_classes_are_its_own_values(classes):
    frame = pd.DataFrame({0: [-1, 1] * 20, 1: pd.Series(classes).take([0, 1] * 20).array})
    model = deltarule.train(frame, 1, perceptron=True)
    assert model.predict(frame).tolist() == frame[1].tolist()
    assert (
        deltarule.evaluate(model, frame)["model"]["accuracy"] == model.score(frame, frame[1]) == 1
    )


def test_a_test_frame_and_a_model_fitted_in_python_are_scored():
    a, b = normal(2, 100)
    frame = pd.DataFrame({"a": a, "b": b, "y": a + b})
    model = deltarule.train(frame[:80], test=frame[80:], time_limit="5m", **SMALL)
    assert model.held_out_ == {"method": "test"} | deltarule.evaluate(model, frame[80:])
    assert model.get_params().get("time_limit") is None
    plain = deltarule.MLPRegressor(max_iter=3).fit(frame[["a", "b"]], frame.y)
    scores = deltarule.evaluate(plain, frame.rename(columns={"y": "paid"}), "paid")
    assert scores["model"]["r2"] == pytest.approx(plain.score(frame[["a", "b"]], frame.y))
    assert plain.held_out_ is None


@pytest.mark.parametrize(
    ("options", "keywords", "flags"),
    [
        ({"epochs": 5}, "`epochs` does not apply", "--epochs does not apply"),
        (
            {"hidden": 4, "solver": "adam", "momentum": 0.5},
            '`solver="sgd"`',
            "without --solver sgd or muon.",
        ),
        ({"hidden": 4, "learning_rate": 0}, "`learning_rate` must", "--learning-rate must"),
        ({"target": "day"}, "`date_order='dmy'`", "--date-order 'dmy'"),
        ({"date_order": "dmy", "target": "`drop`"}, "'`drop`' is always", "'`drop`' is always"),
        ({"date_order": "dmy", "missing": "dya=1"}, "mean 'day'", "mean 'day'"),
    ],
)
def test_an_error_names_a_keyword_in_python_and_a_flag_in_the_command(options, keywords, flags):
    write("t.csv", day=["01/02/2020", "03/04/2020"] * 9, **{"`drop`": 1}, y=normal(18))
    if "hidden" in options:
        options = options | {"date_order": "dmy"}
    with pytest.raises(ValueError, match=re.escape(keywords)) as caught:
        deltarule.train("t.csv", **options)
    assert "--" not in str(caught.value)
    words = [
        word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)
    ]
    assert flags in refusal("train", "t.csv", *words)


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="no option `epoch`"):
        deltarule.train(PENGUINS, epoch=3)


def test_only_the_command_speaks_of_flags():
    source = Path(deltarule.__file__).parent
    flag = re.compile("|".join(rf"(?<!`)--{name.replace('_', '-')}\b" for name in FLAGS))
    files = [path for path in source.rglob("*.py") if path.parent.name != "cli"]
    lines = [line for path in files for line in path.read_text("utf-8").splitlines()]
    assert [line for line in lines if flag.search(line) and "deltarule " not in line] == []


def test_the_suggested_code_is_for_its_column_alone():
    days, balance = np.r_[[-1] * 60, np.arange(1, 41) * 9], np.arange(100) % 31 - 15
    write("t.csv", **{"p days": days}, balance=balance, y=normal(100))
    (suggestion,) = re.findall(r"give --missing '(.*)'\.", run("train", "t.csv", *QUICK).stderr)
    assert suggestion == "p days=-1"
    record = run_json("train", "t.csv", *QUICK, "--missing", suggestion)
    assert [column["missing"] for column in record["columns"]] == [60, 0, 0]
    frame = deltarule.read_table("t.csv", missing={"P days": [-1, 9]})
    assert frame.isna().sum().tolist() == [61, 0, 0]
    write("t.csv", a=["n=0", "<=5", "x"], b=1)
    assert deltarule.read_table("t.csv", missing=["n=0", "<=5"]).a.isna().tolist() == [1, 1, 0]


@pytest.mark.parametrize("model", [("--folds", 2), QUICK])
def test_the_file_holds_no_cell_of_a_column_that_is_not_an_input(model):
    x, cases = normal(120), [str, str.upper, str.lower]
    columns = {
        "name": [cases[k % 3](f"Secret Person{k % 10}") for k in range(120)],
        "phone": ["secret@example.com", *range(5550001, 5550120)],
        "patient": [cases[k // 40](f"Secret{k % 40}") for k in range(120)],
        "note": [f"secret {k}" for k in range(120)],
        "w": [1, 2] * 60,
        "x": x,
        "y": ["secret", *x[1:]],
    }
    roles = "--drop", "name,phone", "--group", "patient", "--weight", "w"
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    run(
        "train",
        "t.csv",
        *roles,
        *model,
        "--missing",
        "name=Secret Person1",
        "-o",
        "m",
    )
    assert b"secret" not in Path("m").read_bytes().lower()
    assert run_json("evaluate", "m", "t.csv")["rows"] == 119


@pytest.mark.parametrize("role", ["group", "time"])
@pytest.mark.parametrize("family", [MLPClassifier, Perceptron])
def test_early_stopping_validates_on_other_groups_or_later_rows(role, family, monkeypatch):
    splits, split = [], Estimator._validation_split

    def spy(self, data, *rest):
        splits.append([data.take(rows) for rows in split(self, data, *rest)])
        return split(self, data, *rest)

    monkeypatch.setattr(Estimator, "_validation_split", spy)
    frame = pd.DataFrame(
        {"unit": np.arange(600) % 60, "x": normal(600), "y": normal(600, seed=1) > 0}
    )
    model = SMALL if family is MLPClassifier else {"perceptron": True}
    deltarule.train(frame, **model, early_stopping=True, **{role: "unit"})
    assert splits
    for kept, held in splits:
        assert len(held) == pytest.approx(0.1 * (len(kept) + len(held)), abs=10)
        if role == "group":
            assert not {*kept.groups} & {*held.groups}
        else:
            assert kept.times.max() < held.times.min()

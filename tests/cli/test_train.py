import gzip
import struct
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import PENGUINS, QUICK, normal, predicted, refusal, run, run_json, write

import deltarule
from deltarule.cli.options import Reading
from deltarule.tables import ReadOptions
from deltarule.workflow import holdout, training


@pytest.mark.parametrize("model", [("--folds", 2), ("--hidden", 16), ("--perceptron",)])
def test_each_model_learns_an_untidy_table(model):
    result = run_json("train", PENGUINS, *model)
    score = result["score"]
    assert (result["rows"], score["rows"], result["file"]) == (344, 344, "penguins.safetensors")
    assert score["model"]["accuracy"] > 0.95
    assert score["baseline"]["accuracy"] == pytest.approx(152 / 344)
    in_python = deltarule.load(result["file"]).predict(deltarule.read_table(PENGUINS))
    assert list(predicted(result["file"], PENGUINS)["species"]) == list(in_python)


def test_it_shows_how_it_read_the_file():
    a, b = normal(2, 60)
    days = pd.date_range("2024-01-01", periods=60)
    price = np.r_[np.nan, np.nan, (a + b)[2:] + normal(58, seed=1)]
    write("t.csv", id=range(60), day=days, a=np.r_[[-200] * 6, a[6:]], b=b, price=price)
    result = run("train", "t.csv", *QUICK)
    lines = [" ".join(line.split()) for line in result.stderr.splitlines()]
    assert "day date input 2024-01-01 to 2024-02-29" in lines
    assert "id number identifier 0 to 59" in lines
    assert "Left out 2 of 60 rows for lack of a target, first line 2." in lines
    assert "Task: regression." in lines
    assert "The target is 'price'" in result.stderr
    assert "--missing a=-200." in result.stderr
    assert lines[-1].startswith("Training 100% epoch 3/3 loss")
    assert "On 58 held-out rows" in result.stdout
    assert run_json("info", "t.safetensors")["inputs"] == ["day", "a", "b"]
    assert run_json("train", "t.csv", *QUICK, "--use", "ID", "--drop", "2,a")["inputs"] == [
        "id",
        "b",
    ]


def test_a_counter_is_kept_when_nothing_else_varies():
    write("t.csv", x=range(30), unit="m", y=np.arange(30) ** 2)
    assert run_json("train", "t.csv", *QUICK)["inputs"] == ["x", "unit"]


def test_scored_rows_are_kept_from_the_fit_and_the_saved_model_has_all(classes, monkeypatch):
    fitted, scored, fit, score = [], [], holdout.fit_clone, holdout.Evaluation
    monkeypatch.setattr(
        holdout, "fit_clone", lambda e, d, *a, **k: fitted.append(d.data) or fit(e, d, *a, **k)
    )
    monkeypatch.setattr(holdout, "Evaluation", lambda m, d: scored.append(d) or score(m, d))
    run("train", classes, *QUICK)
    (part, whole), (held,) = ([set(d.X.index) for d in seen] for seen in (fitted, scored))
    assert (len(held), part & held, part | held, whole) == (120, set(), whole, set(range(600)))


@pytest.mark.parametrize("model", [("--folds", 2), ("--hidden", 64)])
def test_noise_scores_no_better_than_chance(model):
    columns = {f"x{j}": column for j, column in enumerate(normal(30, 400))}
    write("noise.csv", **columns, y=np.arange(400) % 2)
    accuracy = run_json("train", "noise.csv", *model)["score"]["model"]["accuracy"]
    assert accuracy < 0.5 + 3 * 0.025  # Three standard errors.


def test_repeated_subjects_do_not_inflate_a_grouped_score():
    subject = np.arange(480) % 120
    visits = normal(10, 120)[:, subject] + normal(10, 480, seed=1) / 100
    traits = {f"x{j}": column for j, column in enumerate(visits)}
    write("visits.csv", patient_id=subject, **traits, y=subject % 2)
    mixed = run_json("train", "visits.csv", "--hidden", 64)
    grouped = run_json("train", "visits.csv", "--hidden", 64, "--group", "patient_id")
    assert any("--group 'patient_id'" in note for note in mixed["notes"])
    assert mixed["score"]["model"]["accuracy"] > 0.9
    assert grouped["score"]["model"]["accuracy"] < 0.64
    assert "patient_id" not in grouped["inputs"]


def test_with_a_time_the_latest_rows_are_scored():
    t = np.random.default_rng(0).permutation(100)
    write("t.csv", t=t, x=normal(100), y=np.where(t < 80, t % 2, 10))
    score = run_json("train", "t.csv", "--time", "t", "--task", "regression", "--folds", 2)["score"]
    assert (score["method"], score["rows"]) == ("latest", 20)
    assert score["baseline"]["rmse"] == pytest.approx(9.5)


def test_a_test_file_is_scored_as_evaluate_scores_it(prices):
    write("test.csv", price=[100.0, 140.0, 95.5], city=["Rome", "Oslo", "Rome"], size=[0, 1, -0.5])
    score = run_json("train", prices, "--test", "test.csv", "--hidden", 16)["score"]
    assert score == {"method": "test"} | run_json("evaluate", "prices.safetensors", "test.csv")
    assert score["model"]["rmse"] < 2
    write("test.csv", price=[1], size=[0])
    assert "Cannot test on test.csv" in refusal("train", prices, "--test", "test.csv")
    assert "flatter" in refusal("train", prices, "--test", f"./{prices}")


def test_the_only_gap_may_fall_among_the_held_out_rows():
    a, b = normal(2, 40)
    write("t.csv", a=np.r_[np.nan, a[1:]], b=b, y=b > 0)
    for model in QUICK, ("--perceptron",):
        assert run_json("train", "t.csv", *model)["score"]["rows"] == 40


def test_weights_count_in_the_fit_and_the_score():
    write("t.csv", x=normal(200), y=["a", "b"] * 100, w=[9, 1] * 99 + [0, 0])
    result = run_json("train", "t.csv", "--weight", "w", "--hidden", 2)
    assert (result["target"], result["rows"], result["inputs"]) == ("y", 198, ["x"])
    assert result["score"]["model"]["accuracy"] == pytest.approx(0.9, abs=0.01)
    assert run_json("evaluate", "t.safetensors", "t.csv")["model"]["accuracy"] == pytest.approx(0.9)
    write("t.csv", x=[1, 2, 3], y=[1, 0, 1], w=[1, -2, 1])
    assert "'-2' on line 3" in refusal("train", "t.csv", "--weight", "w")


def test_class_weights_move_the_model_but_not_the_baseline():
    write("t.csv", x=normal(200), y=["-1"] * 150 + ["+1"] * 50)
    score = run_json("train", "t.csv", "--hidden", 2, "--class-weight", "+1=100")["score"]
    assert score["model"]["accuracy"] == pytest.approx(0.25)
    assert score["baseline"]["accuracy"] == pytest.approx(0.75)


def test_awkward_sizes_give_a_model():
    write("xor.csv", a=[0, 0, 1, 1], b=[0, 1, 0, 1], y=[0, 1, 1, 0])
    assert "There is no score" in run("train", "xor.csv", "--hidden", 16).stderr
    assert list(predicted("xor.safetensors", "xor.csv")["y"]) == list("0110")
    write("lone.csv", x=normal(20), y=["a"] * 19 + ["b"])
    assert run_json("train", "lone.csv", "--folds", 2)["classes"] == ["a", "b"]
    np.save("wide.npy", normal(9, 2001))
    assert "1 to 2000" in run("train", "wide.npy", *QUICK).stderr


def test_a_model_of_mnists_shape_is_under_350_kb_and_its_labels_are_an_input():
    pixels = np.random.default_rng(0).integers(0, 256, (50, 784), np.uint8)
    images, labels = Path("train-images-idx3-ubyte.gz"), Path("train-labels-idx1-ubyte")
    images.write_bytes(gzip.compress(struct.pack(">4I", 0x803, 50, 28, 28) + pixels.tobytes()))
    labels.write_bytes(struct.pack(">2I", 0x801, 50) + bytes(range(10)) * 5)
    Path("copy").write_bytes(images.read_bytes())
    test = "--test", "copy", "--test-labels", labels
    run("train", images, *test, "--hidden", 100, "--epochs", 20, "-o", "m")
    assert Path("m").stat().st_size < 350_000
    assert list(predicted("m", "copy")["label"]) == list("0123456789" * 5)
    assert "destroy an input" in refusal("train", images, "-o", labels)


def test_no_file_is_lost(classes, monkeypatch):
    assert [run_json("train", classes, *QUICK)["file"] for _ in range(2)] == [
        "classes.safetensors",
        "classes-2.safetensors",
    ]
    monkeypatch.delattr(training.Job, "prepare")  # Paths are checked first.
    Path("link.csv").symlink_to(classes)
    Path("hard.csv").hardlink_to(classes)
    for name in classes, "link.csv", "hard.csv":
        assert "destroy an input" in refusal("train", classes, "-o", name)
        assert "destroy an input" in refusal("train", classes, "--checkpoint", name)
        assert "destroy an input" in refusal("predict", "classes.safetensors", classes, "-o", name)
    assert "destroy an input" in refusal("train", classes, "-o", "m", "--checkpoint", "./m")
    assert "there is no folder" in refusal("train", classes, "-o", "absent/m")
    assert "is a folder" in refusal("train", classes, "-o", ".")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            "--hidden 5,3 --activation tanh,leaky-relu --solver sgd --momentum 0.5 --no-nesterov "
            "--schedule constant --learning-rate 0.02 --init -0.1,0.1 --dropout 0.1 --seed 7",
            {"hidden_layer_sizes": [5, 3], "activation": ["tanh", "leaky_relu"], "momentum": 0.5}
            | {"nesterovs_momentum": False, "learning_rate": "constant", "dropout": 0.1}
            | {"learning_rate_init": 0.02, "init": [-0.1, 0.1], "random_state": 7},
        ),
        ("--hidden 0 --solver lbfgs", {"hidden_layer_sizes": [], "solver": "lbfgs"}),
        (
            "--perceptron --mode batch --no-pocket --no-bias --learning-rate 0.5 --threads 1",
            {"mode": "batch", "pocket": False, "fit_intercept": False, "eta0": 0.5},
        ),
    ],
)
def test_flags_reach_the_estimator(classes, flags, expected):
    settings = run_json("train", classes, "--epochs", 2, *flags.split())["settings"]
    assert settings == settings | expected | {"max_iter": 2}


def test_every_reading_option_has_a_flag():
    assert {f.name for f in fields(Reading)} == {f.name for f in fields(ReadOptions)}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--epochs 5", "--epochs does not apply to the default model. It goes with --hidden or"),
        ("--perceptron --dropout 0.1", "--dropout does not apply to --perceptron"),
        ("--hidden 4 --folds 3", "--folds does not apply to --hidden"),
        ("--hidden 4 --perceptron", "no hidden layer"),
        (
            "--hidden 4 --solver adam --momentum 0.5",
            "--momentum has no effect without --solver sgd",
        ),
        ("--hidden 4 --patience 3", "--patience has no effect without --early-stopping"),
        ("--hidden 4 --quantile 0.9", "--quantile has no effect without --loss quantile"),
        ("--hidden 4 --learning-rate 0", "--learning-rate must be a number above 0; got 0.0"),
        ("--hidden 4 --schedule fast", "--schedule must be one of"),
        ("--hidden 4 --solver sgd --learning-rate 1e6", "learning rate"),
        ("--class-weight balanced", "--class-weight does not apply to regression"),
        ("--perceptron", "A perceptron predicts classes"),
        ("--perceptron --time-limit 5", "--time-limit does not apply to --perceptron"),
        ("--checkpoint c --time-limit 5m", "Give one of the two"),
        ("--target prise", "'price'?"),
        ("--target price --drop price", "two roles"),
        ("--target city --task regression", "Regression needs numbers, but 'city' has"),
        ("--task classification", "the limit is 1,000"),
        ("--drop size --drop city", "No column is left"),
        ("--group city", "at least three parts"),
        ("--time city", "must be dates or numbers"),
    ],
)
def test_a_mistake_is_named(prices, flags, message):
    assert message in refusal("train", prices, *flags.split())
    assert [path.name for path in Path().iterdir()] == [prices]


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("90s", 90), ("5m", 300), ("1.5h", 5400)]
)
def test_time_limits(classes, monkeypatch, text, seconds):
    limits, fit = [], holdout.fit_clone
    monkeypatch.setattr(
        holdout, "fit_clone", lambda *a, **k: limits.append(k["seconds"]) or fit(*a, **k)
    )
    run("train", classes, *QUICK, "--time-limit", text)
    assert limits == pytest.approx([seconds * 480 / 1080, seconds], rel=0.4)


def test_a_time_limit_cuts_an_mlp_short(classes):
    result = run("train", classes, "--hidden", 4, "--epochs", 10**9, "--time-limit", 0.05)
    assert "The time limit cut training short" in result.stderr
    assert "not a length of time" in run("train", classes, "--time-limit", "soon", status=2).stderr


def test_classes_and_subjects_are_the_same_in_any_letter_case():
    patient = [f"{p}{n:03}" for n in range(60) for p in "PPPPPPpppp"]
    y = [
        word
        for n in range(60)
        for word in (["yes", "Yes", "Yes", "Yes", "YES"] if n % 2 else ["No"] * 5) * 2
    ]
    write("t.csv", patient=patient, x=normal(600), y=y)
    assert "give --group 'patient'" in run("train", "t.csv", *QUICK).stderr
    result = run_json("train", "t.csv", *QUICK, "--group", "patient")
    assert result["classes"] == ["No", "Yes"]
    assert result["score"]["rows"] == 600  # Sixty subjects are few, so each fifth takes its turn.
    assert result["score"]["baseline"]["accuracy"] == 0.5


def test_a_target_that_follows_a_date_is_no_leak():
    write("t.csv", day=pd.date_range("2020", periods=60), x=normal(60), y=np.arange(60) + 0.5)
    assert "leak" not in run("train", "t.csv", *QUICK).stderr
    assert "leak" not in run("train", "t.csv", *QUICK, "--time", "day").stderr

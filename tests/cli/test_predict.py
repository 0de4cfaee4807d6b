import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import PENGUINS, QUICK, normal, predicted, refusal, run, run_json, write

import deltarule


@pytest.mark.parametrize(
    "pair",
    [
        ("-1", "+1"),
        ("FALSE", "TRUE"),
        ("01", "02"),
        ("1.0", "2.0"),
        ("0.50", "1.25"),
        ("개", "a,b"),
    ],
)
def test_labels_are_the_users_own(pair):
    labels = list(pair) * 20
    write("t.csv", x=[-1, 1] * 20, y=labels)
    run("train", "t.csv", "--perceptron")
    assert list(predicted("t.safetensors", "t.csv")["y"]) == labels
    result = run_json("evaluate", "t.safetensors", "t.csv")
    assert (sorted(result["classes"]), result["confusion"]) == (sorted(pair), [[20, 0], [0, 20]])


def test_rows_keep_their_order_whatever_the_other_columns_hold(prices):
    run("train", prices, "--folds", 2)
    Path("new.csv").write_text(
        "Code;CITY;price;size\n007;Oslo;ask;1,0\n008;;;\n009;Rome;tbd;-1,0\n"
    )
    rows = predicted("prices.safetensors", "new.csv", "--keep", "code", "--keep", "price")
    assert list(rows) == ["Code", "price", "predicted_price"]
    assert list(rows["Code"]) == ["007", "008", "009"]
    assert list(rows["predicted_price"].astype(float)) == pytest.approx([140, 115, 90], abs=16)
    assert list(rows["predicted_price"].astype(float))[::2] == pytest.approx([140, 90], abs=3)

    rows = predicted("prices.safetensors", prices, "--interval", 0.9).astype(float)
    true = pd.read_csv(prices)["price"]
    assert 0.85 < true.between(rows["price_low"], rows["price_high"]).mean() < 0.97
    assert "no probabilities" in refusal("predict", "prices.safetensors", prices, "--proba")
    write("new.csv", city=["Oslo"])
    assert "needs: 'size'" in refusal("predict", "prices.safetensors", "new.csv")


def test_probabilities_json_and_standard_input(classes):
    run("train", classes, *QUICK, "-o", "m")
    expected = deltarule.load("m").predict_proba(pd.read_csv(classes)[["a", "b"]])
    rows = pd.DataFrame(run_json("predict", "m", classes, "--proba"))
    assert list(rows) == ["y", "probability_no", "probability_yes"]
    np.testing.assert_allclose(rows.iloc[:, 1:], expected, atol=1e-6)
    run("predict", "m", "-", "-o", "out.csv", input=Path(classes).read_text())
    assert Path("out.csv").read_text().split() == ["y", *rows["y"]]
    assert "--interval needs" in refusal("predict", "m", classes, "--interval", 0.9)


def test_a_category_is_known_in_any_letter_case(prices):
    run("train", prices, "--hidden", 8, "-o", "m")
    write("new.csv", size=[0.0] * 12, city=["Oslo", "OSLO"] + ["Lima"] * 10)
    result = run("predict", "m", "new.csv")
    _, known, shouted, unknown, *_ = result.stdout.split()
    assert known == shouted != unknown
    assert "rare or absent in training in 10 of 12 rows" in result.stderr
    assert "first is 'Lima'" in result.stderr


@pytest.mark.parametrize("model", [QUICK, (*QUICK, "--no-scale"), ("--perceptron",)])
def test_a_new_gap_is_filled_with_the_training_mean(model):
    a, b = normal(2, 60)
    write("t.csv", a=a + 5, b=b, flag=[True, False, False] * 20, y=a + b > 0)
    run("train", "t.csv", *model, "-o", "m")
    flags = [] if "--perceptron" in model else ["--proba"]
    write("gaps.csv", a=np.nan, b=b, flag=[None] + [True] * 59)
    write("means.csv", a=a.mean() + 5, b=b, flag=True)
    gaps, means = (
        pd.DataFrame(run_json("predict", "m", f, *flags)) for f in ("gaps.csv", "means.csv")
    )
    pd.testing.assert_frame_equal(gaps[1:], means[1:], atol=1e-4)
    assert "Imputed 61 of the cells" in run("predict", "m", "gaps.csv").stderr


def test_formulas_stay_text():
    write("t.csv", x=[-1, 1] * 10, **{"=y": ["=1+1", "@SUM(A1)"] * 10})
    run("train", "t.csv", "--perceptron", "-o", "m")
    notes = ["+cmd|x", "-2+3", "-1.5", "+1", "a\r=b", "plain"]
    with open("new.csv", "w", newline="") as file:
        csv.writer(file).writerows([("x", "note"), *zip([-1, 1] * 3, notes, strict=True)])
    run("predict", "m", "new.csv", "--keep", "note", "-o", "out.csv")
    with open("out.csv", newline="") as file:
        kept, labels = zip(*csv.reader(file), strict=True)
    assert kept[:5] == ("note", "'+cmd|x", "'-2+3", "-1.5", "+1")
    assert labels == ("'=y", *["'=1+1", "'@SUM(A1)"] * 3)


def test_a_users_text_cannot_steer_the_terminal():
    write("t.csv", **{"[bold]x[/]": [-1, 1] * 10, "y": ["\x1b[2Jgone", "<b>고양이</b>"] * 10})
    for command in ["train", "t.csv", "--perceptron", "-o", "m"], ["info", "m"]:
        assert "[bold]x[/]" in (output := run(*command).output)
        assert "\\x1b[2Jgone" in output
    header, *rows = run("evaluate", "m", "t.csv").stdout.splitlines()[-3:]
    assert header.split()[-2:] == ["\\x1b[2Jgone", "<b>고양이</b>"]
    assert len(rows[0]) == len(rows[1]) + 3  # Each Korean letter is two cells wide.


def test_evaluate_gives_the_scores_by_hand(prices):
    run("train", prices, *QUICK, "-o", "m")
    true, ours = pd.read_csv(prices)["price"], predicted("m", prices)["price"].astype(float)
    result, error = run_json("evaluate", "m", prices), np.mean((ours - true) ** 2)
    assert result["model"]["rmse"] == pytest.approx(error**0.5)
    assert result["model"]["r2"] == pytest.approx(1 - error / true.var(ddof=0))
    assert result["baseline"]["rmse"] == pytest.approx(true.std(ddof=0))
    pd.read_csv(prices).rename(columns={"price": "paid"}).to_csv("renamed.csv", index=False)
    assert "Name it with --target" in refusal("evaluate", "m", "renamed.csv")
    assert run_json("evaluate", "m", "renamed.csv", "--target", "paid") == result


def test_evaluate_counts_a_new_class_as_wrong_and_skips_rows_without_one(classes):
    run("train", classes, "--perceptron", "-o", "m")
    write("new.csv", a=[2, -2, 2, 2], b=[2, -2, 2, 2], y=["YES", "no", "maybe", None])
    result = run_json("evaluate", "m", "new.csv")
    assert result["classes"] == ["no", "yes", "maybe"]
    assert result["confusion"] == [[1, 0, 0], [0, 1, 0], [0, 1, 0]]
    assert result["model"]["accuracy"] == pytest.approx(2 / 3)


def test_models_saved_from_python(classes):
    frame = pd.read_csv(classes)
    X, y = frame[["a", "b"]], frame["y"]
    for inputs, target in (X, y), (X.to_numpy(), y.to_numpy()):
        model = deltarule.MLPClassifier(4, max_iter=3, random_state=0).fit(inputs, target)
        model.save("m")
        assert list(predicted("m", classes).iloc[:, 0]) == list(model.predict(inputs))
        assert run_json("evaluate", "m", classes)["model"]["accuracy"] == model.score(inputs, y)
    deltarule.MLPRegressor(hidden_layer_sizes=4, max_iter=3).fit(X, X).save("m")
    assert list(predicted("m", classes)) == ["prediction_1", "prediction_2"]
    assert "has 2 targets" in refusal("evaluate", "m", classes)


def test_info(classes):
    run("train", classes, "--hidden", "5,3", "--epochs", 2, "-o", "m")
    lines = [" ".join(line.split()) for line in run("info", "m").stdout.splitlines()]
    assert {"Layers 2-5-3-1 (relu)", "Parameters 37", "Trained on 600 rows"} < set(lines)
    assert "On 120 held-out rows Model Commonest class" in lines
    assert "not a deltarule model" in refusal("info", PENGUINS)
    assert refusal("info", "absent") == "Error: absent: No such file or directory."


def test_a_row_of_empty_cells_keeps_its_place(classes):
    run("train", classes, "--perceptron", "-o", "m")
    Path("new.csv").write_text("id,a,b\n,,\np,2,2\n\nq,-2,-2\n,,\nr,3,3\n,,\n")
    rows = predicted("m", "new.csv", "--keep", "id,a")
    assert list(rows["id"]) == ["", "p", "q", "", "r"]
    assert list(rows["y"]) == ["", "yes", "no", "", "yes"]
    pd.DataFrame({"a": [2, None, -2], "b": [2, None, -2]}).to_excel("new.xlsx", index=False)
    assert run_json("predict", "m", "new.xlsx") == [{"y": "yes"}, {"y": None}, {"y": "no"}]


def test_a_name_of_another_format_is_not_written_to(classes, prices):
    run("train", classes, *QUICK, "-o", "m")
    before = Path(prices).read_bytes()
    assert "End it with .safetensors" in refusal("train", classes, "-o", prices)
    assert "End it with .html" in refusal("report", "m", classes, "-o", prices)
    assert "End it with .csv" in refusal("predict", "m", classes, "-o", "out.xlsx")
    assert Path(prices).read_bytes() == before


@pytest.mark.parametrize(("centre", "spread"), [(1.7e12, 100), (-1e18, 1e6), (0, 1e-12), (5, 1)])
def test_numbers_are_printed_with_all_that_the_model_knows(centre, spread):
    x = normal(60)
    model = deltarule.TabularRegressor(random_state=0).fit(x[:, None], centre + spread * x)
    model.save("m")
    cells = predicted("m", write("t.csv", x=x), "--interval", 0.9)
    printed = np.array(cells.to_numpy().tolist(), float)
    np.testing.assert_allclose(printed[:, 0], model.predict(x[:, None]), 0, 1e-8 * spread)
    assert (printed[:, 1] < printed[:, 2]).all()
    assert centre != 5 or cells["prediction"].str.len().max() <= 11


def test_a_constant_is_printed_without_noise():
    deltarule.TabularRegressor().fit(normal(60, 1), np.full(60, 0.1 + 0.2)).save("m")
    assert set(predicted("m", write("t.csv", x=normal(5)))["prediction"]) == {"0.3"}


def test_a_vast_libsvm_file_stays_sparse_and_gives_the_same_answers(monkeypatch):
    lines = [f"{at % 2} {1 + at % 2}:1 {3 + at}:0.5\n" for at in range(60)]
    Path("t").write_text("".join(lines))
    Path("new").write_text("".join(lines) + "0 1:1 70:2\n1 oops\n")
    flags = "new", "--broken-lines", "blank"
    run("train", "t", *QUICK, "-o", "m")
    expected = predicted("m", *flags, "--proba"), run_json("evaluate", "m", *flags)
    monkeypatch.setattr("deltarule.tables.formats.records._SMALL_TABLE", 100)
    dtypes = deltarule.read_table("t").dtypes.drop("label")
    assert all(isinstance(dtype, pd.SparseDtype) for dtype in dtypes)
    pd.testing.assert_frame_equal(predicted("m", *flags, "--proba"), expected[0])
    assert run_json("evaluate", "m", *flags) == expected[1]

"""`deltarule explain`, on TOML networks and saved models."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import deltarule
from deltarule.cli import app

EXAMPLES = Path(__file__).parents[2] / "examples"
XOR = (EXAMPLES / "xor.toml").read_text()
NAMES = ["[bold]x", "키 \x1b[31m"]


def explain(*arguments):
    return CliRunner().invoke(app, ["explain", *map(str, arguments)], catch_exceptions=False)


def refusal(*arguments):
    result = explain(*arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    return result.stderr


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A folder with two models and their data, whose second row has no target."""
    folder = tmp_path_factory.mktemp("explain")
    X = pd.DataFrame(np.random.default_rng(0).normal(50, 10, (12, 2)).round(1), columns=NAMES)
    y = pd.Series(["no", "yes"] * 6, name="kind")
    deltarule.MLPClassifier(3, max_iter=2, dtype="float64").fit(X, y).save(folder / "mlp")
    deltarule.Perceptron().fit(X, y).save(folder / "perceptron")
    X.assign(kind=y.mask(y.index == 1)).to_csv(folder / "data.csv", index=False)
    return folder


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_each_form_is_the_librarys(example, tmp_path):
    explanation = deltarule.explain(example)
    assert explain(example).stdout == f"{explanation}\n"
    assert json.loads(explain(example, "--json").stdout) == explanation.to_dict()
    assert explain(example, "--html", tmp_path / "page.html").stdout == ""
    assert (tmp_path / "page.html").read_text("utf-8") == explanation.to_html()


def test_flags_replace_the_files_keys():
    flags = "--row", 3, "--learning-rate", 2, "--fixed-biases"
    step = json.loads(explain(EXAMPLES / "xor.toml", *flags, "--json").stdout)
    assert step["layers"][0]["inputs"] == [1, 0]
    assert (step["row"], step["learning_rate"], step["update_biases"]) == (3, 2, False)
    assert "tanh(0.5) = 0.46\n" in explain(EXAMPLES / "xor.toml", "--digits", 2).stdout
    assert "Every weight of h2" in explain(EXAMPLES / "xor.toml", "--unit", "h2").stdout


def test_a_file_from_notepad_reads_the_same(tmp_path):
    (tmp_path / "xor.toml").write_text(XOR, "utf-8-sig", newline="\r\n")
    assert explain(tmp_path / "xor.toml").stdout == explain(EXAMPLES / "xor.toml").stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("learning_rate", "learningrate", "no key 'learningrate'. Did you mean learning_rate?"),
        ("learning_rate = 0.5", "", "learning_rate is missing"),
        ("rate = 0.5", 'rate = "0.5"', "learning_rate must be a number"),
        ("rate = 0.5", "rate = -1", "learning_rate must be a number above 0"),
        ("row = 2", "row = 0", "row must be from 1 to 4"),
        ("row = 2", "update_biases = 0", "update_biases must be true or false"),
        ("row = 2", "digits = 99", "digits must be"),
        ("row = 2", "epochs = 3", "epochs is only for a perceptron"),
        ("row = 2", "loss_parameter = 2", "loss_parameter is the threshold"),
        ("row = 2", "row =", "not valid TOML. Invalid value (at line 5"),
        ("cross_entropy", "mse", "loss: Unknown loss 'mse'"),
        ('"logistic"', '"relu"', "loss: The cross_entropy loss needs"),
        ("[0, 1, 1, 0]", "[0, 1, 1]", "inputs and targets must have as many rows"),
        ("[0, 1, 1, 0]", "[0, 2, 1, 0]", "targets must lie between 0 and 1"),
        ("[0, 1, 1, 0]", "[0, true, 1, 0]", "targets must be numbers"),
        ("[1, 0], [1, 1]", "[1], [1, 1]", "inputs must be numbers, in rows of equal length"),
        ("[1.0, 0.9],", "", "inputs must have 1 in a row"),
        ('"tanh"', '"sine"', "layer 1: activation must be one of identity, logistic"),
        ('"tanh"', '"softmax"', "layer 1: activation must be one of"),
        ("row = 2", "batch_size = 5", "--batch-size is 5, but there are only 4 rows"),
        ('"tanh"', '"relu"\nslope = 2', "layer 1: relu cannot have a slope"),
        ("[1.2, 0.8]", "[1.2, nan]", "layer 1: weights contains NaN"),
        ("[-0.5, -1.3]", "[-0.5]", "layer 1: weights must have a row for each input (2) and a"),
        ("[-0.9],", "", "layer 2: weights must have a row for each input (2)"),
        ("biases = [-0.7]", "", "layer 2: biases is missing"),
        ("[-0.7]", "[-0.7]\nupdate_biases = false", "layer 2: update_biases belongs at the top"),
    ],
)
def test_a_mistake_names_its_key(old, new, message, tmp_path):
    assert old in XOR
    (tmp_path / "net.toml").write_text(XOR.replace(old, new))
    assert message in refusal(tmp_path / "net.toml")


def test_a_saved_mlp_takes_the_files_own_row(saved):
    arguments = saved / "mlp", saved / "data.csv", "--row", 4
    step, row = (
        json.loads(explain(*arguments, "--json").stdout),
        pd.read_csv(arguments[1]).iloc[[3]],
    )
    assert (step["row"], step["target"]) == (4, [1])
    assert step["input_scaling"]["raw"] == row[NAMES].to_numpy()[0].tolist()
    probability = deltarule.load(saved / "mlp").predict_proba(row[NAMES])[0, 1]
    assert step["layers"][-1]["outputs"] == pytest.approx([probability])
    text = explain(*arguments).stdout
    assert "[bold]x" in text
    assert "키 " in text
    assert "\x1b" not in text


def test_a_saved_mlp_takes_a_batch_of_the_files_rows(saved):
    arguments = saved / "mlp", saved / "data.csv", "--batch-size", 3, "--json"
    assert json.loads(explain(*arguments).stdout)["rows"] == [1, 3, 4]


def test_a_saved_perceptrons_rows_keep_their_numbers(saved):
    arguments = saved / "perceptron", saved / "data.csv", "--from-zero", "--mode", "batch"
    first = json.loads(explain(*arguments, "--json").stdout)["corrections"][0]
    assert first["rows"] == [1, *range(3, 13)]


def test_mistakes_with_saved_models(saved):
    model, data = saved / "mlp", saved / "data.csv"
    assert "give its data too" in refusal(model)
    assert "has its own rows" in refusal(EXAMPLES / "xor.toml", data)
    assert "row must be from 1 to 12" in refusal(model, data, "--row", 13)
    assert "Row 2 has no target" in refusal(model, data, "--row", 2)
    assert "only for a perceptron" in refusal(model, data, "--from-zero")
    assert "would destroy an input" in refusal(model, data, "--html", data)
    with pytest.raises(ValueError, match="no class 'maybe'"):
        deltarule.explain(deltarule.load(model), [[1, 2]], ["maybe"])

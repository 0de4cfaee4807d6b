"""One step of backpropagation: its numbers, and that what is printed is true."""

import json
import math
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from printed import assert_arithmetic_holds

import deltarule
from deltarule import MLPClassifier, MLPRegressor, Network
from deltarule.network.activations import ACTIVATIONS
from deltarule.network.losses import LOSSES

EXAMPLES = Path(__file__).parents[2] / "examples"
PLAIN_SGD = {"solver": "sgd", "momentum": 0, "alpha": 0, "learning_rate_init": 0.05}
HIDDEN = [name for name in ACTIVATIONS if name not in ("mish", "softmax", "step")]
ENDINGS = [
    (name, out)
    for name, loss in LOSSES.items()
    for out in loss.activations or ("tanh", "softmax")
    if loss.tasks
]


def random_network(widths, activations, loss="squared_error", size=0.7, **more):
    random = np.random.default_rng(0)
    weights = [random.normal(0, size, shape) for shape in pairwise(widths)]
    biases = [random.normal(0, size, width) for width in widths[1:]]
    return Network(weights, biases, activations, loss, **more), random.normal(size=widths[0])


def test_the_published_step():
    step = deltarule.explain(EXAMPLES / "worked-step.toml").to_dict()
    hidden, output = step["layers"]
    for ours, published in [
        (hidden["outputs"], [0.593269992, 0.596884378]),
        (output["outputs"], [0.75136507, 0.772928465]),
        (hidden["new_weights"], [[0.149780716, 0.24975114], [0.19956143, 0.29950229]]),
        (output["new_weights"], [[0.35891648, 0.511301270], [0.408666186, 0.561370121]]),
        (hidden["new_biases"] + output["new_biases"], [0.35, 0.35, 0.6, 0.6]),
        ([step["loss_before"], step["loss_after"]], [0.298371109, 0.291027774]),
    ]:
        assert_allclose(ours, published, rtol=0, atol=1e-8)


def test_biases_move_by_default_and_the_network_is_left_alone():
    network = deltarule.explain(EXAMPLES / "worked-step.toml").numbers.network
    explanation = network.explain([0.05, 0.1], [0.01, 0.99], 0.5)
    assert explanation.numbers.loss_after == pytest.approx(0.280471447, abs=1e-8)
    assert network.weights[0][0, 0] == 0.15
    before = str(explanation)
    network.weights[0][:] = 9
    assert str(explanation.rounded(6)) == before


@pytest.mark.parametrize("slope", [None, 0.3])
@pytest.mark.parametrize("activation", HIDDEN)
def test_each_activations_printed_equations_hold(activation, slope):
    network, x = random_network((3, 6, 2, 2), [activation, "tanh", activation], slopes=[slope] * 3)
    assert set(np.sign(x @ network.weights[0] + network.biases[0])) == {-1, 1}
    assert_is_consistent(network.explain(x, [0.2, 0.9], 0.1))


@pytest.mark.parametrize("width", [3, 12])
@pytest.mark.parametrize(("loss", "output"), ENDINGS)
def test_each_losss_printed_equations_hold(loss, output, width):
    more = {"slopes": [None, 1.5], "loss_parameter": 1.3 if loss == "tweedie" else 0.3}
    network, x = random_network((width, width, width), ["tanh", output], loss, **more)
    assert_is_consistent(network.explain(x, np.eye(width)[1] + (loss == "gamma"), 0.1))


@pytest.mark.parametrize("output", ["softmax", "logistic"])
def test_equations_hold_for_outputs_that_round_to_0_or_1(output):
    size = 900 if output == "softmax" else 200
    network = Network([[[size, -size]]], [[0, 0]], output, "cross_entropy")
    assert_arithmetic_holds(network.explain([1], [0, 1], 0.1), at_least=10)


def assert_is_consistent(explanation, at_least=50):
    assert_arithmetic_holds(explanation, at_least)
    checks = pd.DataFrame(explanation.to_dict()["checks"])
    assert checks["analytic"].abs().max() > 1e-3
    assert_allclose(checks["numerical"], checks["analytic"], atol=1e-7)


@pytest.mark.parametrize("kind", ["binary", "classes", "multilabel", "regression", "sparse"])
def test_new_weights_are_those_of_a_real_step(kind):
    random = np.random.default_rng(1)
    X = random.normal([100, -3, 0], [20, 0.1, 1], (30, 3))
    X = scipy.sparse.csr_array(X) if kind == "sparse" else X
    y = {
        "binary": np.tile(["no", "yes"], 15),
        "multilabel": random.integers(2, size=(30, 3)),
        "regression": random.normal(500, 80, (30, 2)),
    }.get(kind, np.tile([3, 5, 9], 10))
    estimator = MLPRegressor if kind == "regression" else MLPClassifier
    settings = {"hidden_layer_sizes": (4, 3), "activation": "tanh", "dtype": "float64"}
    model = estimator(**settings, **PLAIN_SGD, max_iter=2, random_state=0).fit(X, y)
    explanation = deltarule.explain(model, X, y, row=7)
    assert_arithmetic_holds(explanation, at_least=50)
    assert "The model standardises its inputs" in str(explanation)

    model.partial_fit(X[7:8], y[7:8])
    for name, block in explanation.new_network.parameters.items():
        assert np.abs(block - explanation.numbers.network.parameters[name]).max() > 1e-6
        assert_allclose(block, model.model_.members[0][name], rtol=0, atol=1e-12)


def test_wide_layers_are_summarised_and_a_unit_can_be_opened():
    network, x = random_network((200, 50, 10), ["tanh", "softmax"], "cross_entropy", size=0.1)
    explanation = network.explain(x, np.eye(10)[3], 0.1)
    text, opened = str(explanation), str(explanation.open("h37"))
    assert len(text.splitlines()) < 300
    assert "[196 more]" in text
    assert "All 10,000 weights" in text
    assert "δ[y4]" in text
    table = opened[opened.index("Every weight of h37") : opened.index("The same row")]
    rows = np.array([line.split()[1:] for line in table.splitlines() if "h37]" in line], float)
    hidden = explanation.numbers.layers[0]
    assert_allclose(rows[:, 1], [*hidden.weights[:, 36], hidden.biases[36]], rtol=1e-5)
    assert rows[:, 2].sum() == pytest.approx(hidden.sums[36], abs=1e-5)
    assert_allclose(rows[:, 3], rows[:, 4], atol=1e-7)
    assert np.shape(json.loads(explanation.to_json())["layers"][0]["new_weights"]) == (200, 50)
    with pytest.raises(ValueError, match="The units are h1 to h50, y1 to y10"):
        explanation.open("h51")


def test_a_corner_and_an_overshoot_are_pointed_out():
    corner = Network([[[1.0]], [[1.0]]], [[0], [0]], ["relu", "identity"]).explain([0], 1, 5)
    assert "exactly on a corner" in str(corner)
    assert "The loss rose from 0.5 to 8" in str(corner)


@pytest.mark.parametrize(
    ("x", "target", "rate", "message"),
    [
        ([1], [0, 1], 0.1, "inputs must have 2 in a row"),
        ([1, math.nan], [0, 1], 0.1, "inputs contains NaN"),
        ([[1, 2]] * 1001, [[0, 1]] * 1001, 0.1, "past the limit of 1,000"),
        ([1, 2], 1, 0.1, "targets must have 2 in a row"),
        ([1, 2], [1, 1], 0.1, "add up to 1"),
        ([1, 2], [-1, 2], 0.1, "between 0 and 1"),
        ([1, 2], [0, 1], 0, "learning_rate must be a number above 0"),
        ([1e200, 2], [0.5, 0.5], 1e200, "overflows"),
    ],
)
def test_bad_arguments(x, target, rate, message):
    network, _ = random_network((2, 2), "softmax", "cross_entropy")
    with pytest.raises(ValueError, match=re.escape(message)):
        network.explain(x, target, rate)


def test_step_units_are_shown_forward_and_have_no_gradient():
    explanation = deltarule.explain(EXAMPLES / "xor-by-hand.toml")
    hidden, output = explanation.to_dict()["layers"]
    assert hidden["outputs"] == [[-1, -1], [1, -1], [1, -1], [1, 1]]
    assert output["outputs"] == [[-1], [1], [1], [-1]]
    assert_arithmetic_holds(explanation, at_least=12)
    text = str(explanation)
    assert all(part in text for part in ("hidden space", "Why there is no gradient", "4 of 4"))
    assert re.findall(r"^[wb]\[\S+ +(\S+)$", text, re.MULTILINE) == ["0"] * 9


@pytest.mark.parametrize("activations", [["step", "sigmoid"], ["tanh", "step"]], ids=str)
@pytest.mark.parametrize("n_rows", [1, 20])
def test_any_network_with_a_step_unit_is_shown(activations, n_rows):
    network, _ = random_network((2, 12, 1), activations)
    X = np.random.default_rng(0).normal(size=(n_rows, 2))
    explanation = network.explain(X, X[:, 0] > 0).open("h3")
    assert_allclose(explanation.to_dict()["layers"][-1]["outputs"], network.forward(X))
    assert "Why there is no gradient" in explanation.to_html()


@pytest.mark.parametrize(("loss", "output"), ENDINGS)
def test_a_batchs_gradient_is_the_mean_of_its_rows(loss, output):
    network, _ = random_network((3, 10, 2), ["sigmoid", output], loss)
    X = np.random.default_rng(0).normal(size=(11, 3))
    T = np.eye(2)[np.arange(11) % 2] + (loss == "gamma")
    batch = network.explain(X, T, 0.1)
    rows = [network.explain(x, t, 0.1).numbers for x, t in zip(X, T, strict=True)]
    for k, layer in enumerate(batch.numbers.layers):
        assert_allclose(layer.deltas, [row.layers[k].deltas for row in rows])
        for name in "weight_gradients", "bias_gradients", "new_weights":
            each = [getattr(row.layers[k], name) for row in rows]
            assert_allclose(getattr(layer, name), np.mean(each, axis=0))
    assert_is_consistent(batch, at_least=20)
    text = str(batch.open("h2"))
    assert "(11 × 10) = (11 × 3) (3 × 10) + (1 × 10)" in text
    assert "(3 × 10) = (3 × 11) (11 × 10) / 11" in text


def test_a_fitted_mlps_batch_step_is_a_real_one():
    X = np.random.default_rng(0).normal(50, 9, (30, 3))
    model = MLPRegressor(hidden_layer_sizes=4, dtype="float64", **PLAIN_SGD, max_iter=2)
    explanation = deltarule.explain(model.fit(X, X[:, 0]), X, X[:, 0], row=4, batch_size=5)
    assert explanation.to_dict()["rows"] == [5, 6, 7, 8, 9]
    model.partial_fit(X[4:9], X[4:9, 0])
    for name, block in explanation.new_network.parameters.items():
        assert_allclose(block, model.model_.members[0][name], rtol=0, atol=1e-12)


def test_rounding_hides_no_change():
    network = Network([[[6.0, -6.0]]], [[0.3, 0.3]], "softmax", "cross_entropy")
    text = str(network.explain([1], [1, 0], 0.001))
    updates = re.findall(r"= (\S+) - 0.001 × .* = (\S+)    change (\S+)", text)
    assert len(updates) == 4
    for old, new, change in updates:
        assert float(new) - float(old) == pytest.approx(float(change), rel=0.2)
    before, after = re.search(r"fell from (\S+) to (\S+),", text).groups()
    assert float(after) < float(before)
    assert "lost in rounding" in str(network.explain([1.5], [1, 0], 0.001))

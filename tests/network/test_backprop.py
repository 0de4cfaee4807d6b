"""The equations against independent evidence: central differences, and a published step."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import (
    ELEMENTWISE,
    OUTPUTS,
    parameter_of,
    random_embedded,
    random_parameters,
    random_targets,
)

from deltarule import Network
from deltarule.network.activations import ACTIVATIONS, derivative
from deltarule.network.architecture import Architecture, Layer
from deltarule.network.backprop import Batch, backpropagate, forward, loss
from deltarule.network.dropout import Dropout
from deltarule.network.numerical import numerical_derivative

N = 5


def assert_gradient_is_the_slope(net, X=None, dropout=None):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, net.n_inputs)) if X is None else X
    parameters = dict(random_parameters(net, rng))
    parameters[f"biases.{len(net.layers) - 1}"] += 0.5  # So that a ReLU output is alive.
    batch = Batch(X, random_targets(net, rng, N), rng.uniform(0, 2, N))
    ours = backpropagate(np, net, parameters, batch, 0.1, dropout).blocks

    def objective(moved):
        return loss(np, net, moved, batch, forward(np, net, moved, batch.X, dropout)[-1], 0.1)

    assert ours.keys() == parameters.keys() - {"bin_means"}
    for name, block in ours.items():
        places = np.ndindex(block.shape)
        slopes = [numerical_derivative(objective, parameters, name, at) for at in places]
        assert_allclose(block.ravel(), slopes, rtol=1e-6, atol=1e-8, err_msg=name)
    assert abs(ours["biases.0"]).max() > 1e-5  # Biases have no penalty to pass for a gradient.


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize(("loss", "activation"), OUTPUTS)
def test_every_loss_with_every_output(loss, activation, n_outputs):
    output = Layer.of(n_outputs + (activation == "softmax"), activation, 1.3)
    assert_gradient_is_the_slope(
        Architecture(2, (Layer(3, "tanh"), output), loss, parameter_of(loss))
    )


@pytest.mark.parametrize("slope", [None, 0.7])
@pytest.mark.parametrize("activation", ELEMENTWISE)
def test_every_hidden_activation(activation, slope):
    layers = Layer.of(4, activation, slope), Layer.of(3, activation, slope), Layer(2, "identity")
    assert_gradient_is_the_slope(Architecture(3, layers))


def test_no_hidden_layer():
    assert_gradient_is_the_slope(Architecture(3, (Layer(3, "softmax"),), "cross_entropy"))


def test_through_dropout():
    net = Architecture(4, (Layer(6, "tanh"), Layer(5, "elu"), Layer(2, "identity")))
    assert_gradient_is_the_slope(net, dropout=Dropout(1, 2, 0.4, 0.3))


@pytest.mark.parametrize("dropout", [None, Dropout(1, 2, 0.4, 0.3)])
def test_through_the_embedding(dropout):
    stage, X = random_embedded(np.random.default_rng(2), N, 3, 4)
    assert stage.n_binned
    assert stage.levels
    net = Architecture(X.shape[1], (Layer(3, "mish"), Layer(1, "identity")), embedding=stage)
    assert_gradient_is_the_slope(net, X, dropout)


def test_dropout_drops_its_share_afresh_and_keeps_the_mean():
    ones = np.ones((200, 200))
    keys = [(0, 0, 1), (1, 0, 1), (0, 1, 1), (0, 0, 2)]
    masks = [Dropout(seed, step, 0.3, None).mask(np, layer, ones) for seed, step, layer in keys]
    assert np.mean(masks[0] == 0) == pytest.approx(0.3, abs=0.01)
    assert masks[0].mean() == pytest.approx(1, abs=0.015)
    assert_allclose(np.corrcoef([mask.ravel() for mask in masks]), np.eye(4), atol=0.02)


def test_the_step_activation_is_refused():
    net = Architecture(2, (Layer(2, "step"), Layer(1, "identity")))
    parameters = random_parameters(net, np.random.default_rng(0))
    with pytest.raises(ValueError, match="cannot pass through the step"):
        backpropagate(np, net, parameters, Batch(np.ones((1, 2)), np.ones((1, 1))))


@pytest.mark.parametrize(
    ("name", "slope", "expected"),
    [
        ("identity", None, [-1, 0, 2]),
        ("step", None, [-1, -1, 1]),
        ("logistic", 2, 1 / (1 + np.exp([2, 0, -4]))),
        ("tanh", 2, np.tanh([-2, 0, 4])),
        ("relu", None, [0, 0, 2]),
        ("leaky_relu", None, [-0.1, 0, 2]),
        ("elu", None, [np.exp(-1) - 1, 0, 2]),
        ("softplus", None, np.log(1 + np.exp([-1, 0, 2]))),
        ("softmax", None, np.exp([-1, 0, 2]) / np.exp([-1, 0, 2]).sum()),
    ],
)
def test_activations_have_the_textbook_values(name, slope, expected):
    network = Network([np.eye(3)], [np.zeros(3)], name, slopes=[slope])
    assert_allclose(network.forward([-1, 0, 2]), expected, atol=1e-15)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_no_activation_overflows(name, dtype):
    sizes = np.array([0, 1e-30, 90, 800, 1e4, np.finfo(dtype).max], dtype)
    u, slope = np.concatenate([sizes, -sizes])[None], 50.0 if name in ("logistic", "tanh") else 1.0
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        z = ACTIVATIONS[name].function(np, u, slope)
        assert z.dtype == dtype
        assert np.isfinite(z).all()
        assert name in ("step", "softmax") or np.isfinite(derivative(np, name, u, z, slope)).all()


@pytest.mark.parametrize("activation", ["softmax", "logistic"])
def test_cross_entropy_is_exact_where_the_probability_underflows(activation):
    net = Architecture(1, (Layer(2, activation),), "cross_entropy")
    parameters = {"weights.0": np.array([[1e4, -1e4]]), "biases.0": np.zeros(2)}
    gradient = backpropagate(np, net, parameters, Batch(np.ones((1, 1)), np.array([[0.0, 1]])))
    assert gradient.loss == 2e4
    assert gradient.deltas[0].tolist() == [[1, -1]]


def test_matt_mazurs_worked_step():
    weights = [[[0.15, 0.25], [0.20, 0.30]], [[0.40, 0.50], [0.45, 0.55]]]
    network = Network(weights, [[0.35, 0.35], [0.60, 0.60]], "logistic")
    net, before = network.architecture, network.parameters
    batch = Batch(np.array([[0.05, 0.10]]), np.array([[0.01, 0.99]]))
    gradient = backpropagate(np, net, before, batch)
    assert_allclose(network.forward(batch.X[0]), [0.75136507, 0.772928465], atol=1e-9, rtol=0)
    assert gradient.loss == pytest.approx(0.298371109, abs=1e-9)

    after = {name: block - 0.5 * gradient.blocks[name] for name, block in before.items()}
    hidden = [[0.149780716, 0.19956143], [0.24975114, 0.29950229]]
    output = [[0.35891648, 0.408666186], [0.511301270, 0.561370121]]
    assert_allclose([after["weights.0"].T, after["weights.1"].T], [hidden, output], 0, 5e-9)
    assert backpropagate(np, net, after, batch).loss == pytest.approx(0.280471447, abs=1e-9)
    biases_held = before | {name: after[name] for name in ("weights.0", "weights.1")}
    assert backpropagate(np, net, biases_held, batch).loss == pytest.approx(0.291027774, abs=1e-9)

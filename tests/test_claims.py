"""What textbooks claim of perceptrons and networks. benchmarks/claims.py has the slow ones."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn.datasets import load_digits

from deltarule import MLPClassifier, MLPRegressor, Network, Perceptron
from deltarule.network.backprop import Batch, backpropagate

INPUTS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], float)
OR, AND, XOR = np.array([[-1, 1, 1, 1], [-1, -1, -1, 1], [-1, 1, 1, -1]])
SEEDS = range(10)


def separable(X, t, bias=True):
    """Whether any weights give t u ≥ 1 on every row: a linear programme settles it."""
    rows = np.column_stack([X, np.full(len(X), float(bias))]) * t[:, None]
    result = linprog(np.zeros(rows.shape[1]), -rows, -np.ones(len(rows)), bounds=(None, None))
    return {0: True, 2: False}[result.status]


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return X[:500], y[:500]


@pytest.mark.parametrize("mode", ["online", "batch"])
@pytest.mark.parametrize("t", [OR, AND], ids=["or", "and"])
def test_a_perceptron_learns_or_and_and(t, mode):
    for seed in SEEDS:
        model = Perceptron(mode=mode, random_state=seed).fit(INPUTS, t)
        assert model.score(INPUTS, t) == 1
        assert model.mistakes_curve_[-1] == model.loss_curve_[-1] == 0


@pytest.mark.parametrize("w2", [1, 0.9])
def test_many_weights_solve_or(w2):
    assert_array_equal(Network([[[1], [w2]]], [[-0.5]], "step").forward(INPUTS)[:, 0], OR)


def test_a_perceptron_cannot_learn_xor():
    assert not separable(INPUTS, XOR)
    scores = [Perceptron(random_state=seed).fit(INPUTS, XOR).score(INPUTS, XOR) for seed in SEEDS]
    assert max(scores) == 0.75


def test_the_bias_matters():
    assert separable(INPUTS, AND)
    assert not separable(INPUTS[1:], AND[1:], bias=False)
    assert Perceptron(fit_intercept=False).fit(INPUTS, AND).score(INPUTS, AND) < 1


def test_a_steep_logistic_approaches_a_step():
    u = np.array([[-2], [-0.1], [0.1], [2]])
    networks = [Network([[[1]]], [[0]], "logistic", slopes=[a]) for a in (1, 10, 100, 1000)]
    gaps = [abs(network.forward(u) - (u > 0)).max() for network in networks]
    assert gaps == pytest.approx([0.475, 0.269, 4.54e-5, 0], rel=1e-3)


def test_two_hand_built_hidden_units_make_xor_separable():
    hidden = [[1, 1], [1, 1]], [-0.5, -1.5]  # OR, and AND.
    network = Network([hidden[0], [[1], [-1]]], [hidden[1], [-1]], "step")
    assert_array_equal(network.forward(INPUTS)[:, 0], XOR)
    assert separable(Network([hidden[0]], [hidden[1]], "step").forward(INPUTS), XOR)


def test_two_trained_hidden_units_make_xor_separable():
    models = [
        MLPClassifier(2, "tanh", solver="lbfgs", random_state=s).fit(INPUTS, XOR) for s in SEEDS
    ]
    solved = [model for model in models if model.score(INPUTS, XOR) == 1]
    assert solved  # The others are in local minima.
    assert all(separable(model.hidden_features(INPUTS), XOR) for model in solved)


@pytest.mark.parametrize("p", range(1, 7))
def test_step_units_cut_the_plane_into_regions(p):
    grid = np.array([*product(np.linspace(-5, 5, 101), repeat=2)])

    def regions(W, b):
        return len(np.unique((Network([W], [b], "step").forward(grid) > 0) @ 2 ** np.arange(p)))

    rng, most = np.random.default_rng(p), 1 + p * (p + 1) // 2
    assert all(regions(rng.normal(size=(2, p)), rng.normal(size=p)) <= most for _ in SEEDS)
    angles = np.pi * np.arange(p) / p  # Tangents to half a circle: all cross, and no three meet.
    assert regions([np.cos(angles), np.sin(angles)], np.full(p, 1.03)) == most


def test_stacked_identity_layers_are_one_linear_map():
    model = MLPClassifier((8, 8), "identity", dtype="float64", random_state=0).fit(INPUTS, XOR)
    (U, V, W), (a, b, c) = model.coefs_, model.intercepts_
    one_layer = Network([U @ V @ W], [(a @ V + b) @ W + c], "logistic")
    assert_allclose(one_layer.forward(INPUTS)[:, 0], model.predict_proba(INPUTS)[:, 1])
    assert model.score(INPUTS, XOR) <= 0.75


def test_habermans_data_is_not_linearly_separable():
    table = pd.read_csv(Path(__file__).parent / "fixtures" / "haberman.csv")
    t, X = np.where(table.pop("Class") == "negative", 1, -1), table.to_numpy(float)
    assert (X.shape, (t == 1).sum()) == ((306, 3), 225)
    assert not separable(X, t)
    model = Perceptron(tol=None, max_iter=100).fit((X - X.mean(0)) / X.std(0), t)
    assert 0 < min(model.mistakes_curve_) < 306 - 225
    assert np.ptp(model.mistakes_curve_[50:]) > 30  # It never settles.


def test_the_error_falls_as_the_width_grows():
    x = np.linspace(-1, 1, 100)[:, None]
    y = np.sin(9 * x[:, 0])
    models = [
        MLPRegressor(activation="tanh", hidden_layer_sizes=p, solver="lbfgs", random_state=0)
        for p in (1, 3, 16)
    ]
    errors = [1 - model.set_params(max_iter=400).fit(x, y).score(x, y) for model in models]
    assert errors[0] > errors[1] > 10 * errors[2]


def test_deep_logistic_networks_lose_their_gradient(digits):
    def first_delta_over_last(activation):
        model = MLPClassifier((32,) * 8, activation, max_iter=1, random_state=0).fit(*digits)
        network = model.network_
        deltas = backpropagate(np, network.architecture, network.parameters, Batch(*digits)).deltas
        return np.linalg.norm(deltas[0]) / np.linalg.norm(deltas[-1])

    assert first_delta_over_last("logistic") < 1e-6
    assert first_delta_over_last("relu") > 1e-2


def test_zero_and_oversized_starts_train_badly(digits):
    common = {"solver": "sgd", "learning_rate_init": 0.05, "max_iter": 20, "random_state": 0}
    zero, fair, huge = (
        MLPClassifier((32, 32), "tanh", init=r, **common).fit(*digits).score(*digits)
        for r in (0, 0.2, 30)
    )
    assert zero < 0.15
    assert huge < 0.5
    assert fair > 0.95


def test_a_model_is_far_smaller_than_its_data(tmp_path):
    X = np.random.default_rng(0).random((10, 784))
    model = MLPClassifier(100, max_iter=1).fit(X, np.arange(10))
    sizes = [sum(a.size * 4 for a in arrays) for arrays in (model.coefs_, model.intercepts_)]
    assert sizes == [317_600, 440]
    model.save(tmp_path / "model")
    assert sum(sizes) < (tmp_path / "model").stat().st_size < 350_000 < 60_000 * 784 * 4 / 500


@pytest.mark.parametrize("seed", range(5))
def test_the_pocket_keeps_the_best_that_xor_allows(seed):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert Perceptron(random_state=seed).fit(X, y).score(X, y) == 0.75

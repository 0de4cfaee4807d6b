"""Each update rule against steps worked by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from deltarule.network import muon
from deltarule.network.optimizers import Moments, Optimizer, Pace, update


def stepped(optimizer, start, gradients, decay=0.0):
    """Weights and biases that start alike, after these gradients at a rate of 0.1."""
    names, start = ("weights.0", "biases.0"), np.array(start, float)
    state = Moments(*(dict.fromkeys(names, value) for value in (start, 0 * start, 0 * start)))
    for step, g in enumerate(gradients):
        pace = Pace(0.1, optimizer.step_size(0.1, step), decay)
        state = update(np, optimizer, state, dict.fromkeys(names, np.array(g)), pace)
    return [state.parameters[name] for name in names]


@pytest.mark.parametrize(
    ("momentum", "nesterov", "expected"),
    [(0, True, 1 - 0.2 - 0.4), (0.5, False, 1 - 0.2 - 0.5), (0.5, True, 1 - 0.3 - 0.65)],
)
def test_sgd(momentum, nesterov, expected):
    assert_allclose(stepped(Optimizer("sgd", momentum, nesterov), 1, [2, 4]), expected)


def test_adam():
    optimizer = Optimizer("adam", beta_1=0.5, beta_2=0.75, epsilon=0)
    second_step = 0.1 * (2.5 / 0.75) / np.sqrt(4.75 / 0.4375)  # m = 1, 2.5; v = 1, 4.75.
    assert_allclose(stepped(optimizer, 1, [2, 4]), 1 - 0.1 - second_step)


def test_adam_adds_epsilon_before_correcting():
    optimizer = Optimizer("adam", beta_1=0, beta_2=0.75, epsilon=1)
    assert_allclose(stepped(optimizer, 0, [2]), -0.1 * 0.5 * 2 / (1 + 1))


@pytest.mark.parametrize("name", ["sgd", "adam"])
def test_decay_spares_the_biases_and_bypasses_the_moments(name):
    assert_allclose(stepped(Optimizer(name), 1, [0, 0], decay=0.1), [0.81, 1])


def test_max_norm_shortens_only_the_units_that_are_too_long():
    start = [[3, 0.3], [4, 0.4]]
    weights, biases = stepped(Optimizer("sgd", max_norm=1), start, [0])
    assert_allclose(weights, [[0.6, 0.3], [0.8, 0.4]])
    assert_allclose(biases, start)


def test_a_block_may_have_its_own_rate_and_decay():
    optimizer = Optimizer("sgd", 0, multipliers=(("biases.0", 3, 2),))
    assert_allclose(stepped(optimizer, 1, [1], decay=0.1), [0.9 - 0.1, 0.8 - 0.3])


def with_singular_values(values, n_rows):
    rng = np.random.default_rng(0)
    U, V = (np.linalg.qr(rng.normal(size=(n, len(values))))[0] for n in (n_rows, len(values)))
    return U, V, U * values @ V.T


@pytest.mark.parametrize("size", [1e-5, 1, 1e10])
def test_muon_keeps_the_singular_vectors_and_evens_out_their_values(size):
    U, V, M = with_singular_values(size * np.geomspace(0.012, 1, 32), 50)
    between = U.T @ muon.direction(np, M) @ V
    assert_allclose(between, np.diag(np.diag(between)), atol=1e-9)
    assert_allclose(np.diag(between), 1, atol=0.3)


def test_muon_orthogonalises_each_group_of_units_alone():
    M = np.random.default_rng(0).normal(size=(200, 70))
    M[:, 32:64] *= 1000
    for group in np.split(muon.direction(np, M), [32, 64], axis=1):
        assert_allclose(np.linalg.svd(group, compute_uv=False), 1, atol=0.28)


def test_muon_does_not_magnify_a_gradient_that_is_all_but_zero():
    assert not muon.direction(np, np.zeros((3, 5))).any()
    assert abs(muon.direction(np, np.full((3, 5), 1e-15))).max() < 1e-4


def test_muon_is_for_the_hidden_weights_and_adam_for_the_rest():
    rng, names = np.random.default_rng(0), ("weights.0", "biases.0", "weights.1")
    g, h = rng.normal(size=(2, 4, 3))
    after = {}
    for name in "muon", "adam":
        optimizer = Optimizer(name, momentum=0.5)
        state = Moments(*[dict.fromkeys(names, 0 * g)] * 3)
        for step, gradient in enumerate([g, h]):
            pace = Pace(0.1, optimizer.step_size(0.1, step), 0.0)
            state = update(np, optimizer, state, dict.fromkeys(names, gradient), pace)
        after[name] = state.parameters
    first, second = (muon.direction(np, ahead) for ahead in (1.5 * g, 0.25 * g + 1.5 * h))
    assert_allclose(after["muon"]["weights.0"], -0.1 * (first + second))
    for name in names[1:]:
        assert_allclose(after["muon"][name], after["adam"][name])

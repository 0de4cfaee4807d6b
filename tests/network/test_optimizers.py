"""Each update rule against steps worked by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from deltarule.network.optimizers import Moments, Optimizer, update


def stepped(optimizer, start, gradients, decay=0.0):
    """Weights and biases that start alike, after these gradients at a rate of 0.1."""
    names, start = ("weights.0", "biases.0"), np.array(start, float)
    state = Moments(*(dict.fromkeys(names, value) for value in (start, 0 * start, 0 * start)))
    for step, g in enumerate(gradients):
        size = optimizer.step_size(0.1, step)
        state = update(np, optimizer, state, dict.fromkeys(names, np.array(g)), size, decay)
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

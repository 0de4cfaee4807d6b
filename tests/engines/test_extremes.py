"""The vector functions over their whole range, and input that is not finite."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import ELEMENTWISE, OUTPUTS, random_parameters

from deltarule.engines import engine_for
from deltarule.engines.interface import Data, Inputs
from deltarule.engines.parameters import Parameters
from deltarule.network.architecture import Architecture, Layer

cpu, reference = engine_for("cpu"), engine_for("numpy")
both_precisions = pytest.mark.parametrize("dtype", ["float32", "float64"])


@both_precisions
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_activations_are_good_to_a_few_units_in_the_last_place(name, dtype):
    net = Architecture(1, (Layer.of(1, name), Layer(1, "identity")))
    blocks = {"weights.0": [[1]]} | ({"blends.0": [1]} if name == "mish" else {})
    sizes = np.concatenate([np.geomspace(1e-20, 1e30, 500), np.linspace(0, 100, 500)])
    u = np.concatenate([sizes, -sizes]).astype(dtype)[:, None]
    ours = cpu.forward(Parameters(net, dtype, blocks), Inputs(u), layer=0)
    exact = reference.forward(Parameters(net, float, blocks), Inputs(u.astype(float)), layer=0)
    info = np.finfo(dtype)
    # Far below zero, mish is the difference of two numbers the size of u.
    floor = 8 * info.eps * abs(u) if name == "mish" else 4 * info.tiny
    units = 8
    if name in ("gelu", "silu"):  # A gate that underflows is multiplied by u.
        floor = floor * np.maximum(abs(u), 1)
    if name == "gelu":  # Below zero, a rounding error in u itself is magnified u² times.
        units = 12 + np.clip(u, -40, 0) ** 2
    assert (abs(ours - exact) <= units * info.eps * abs(exact) + floor).all()


@both_precisions
@pytest.mark.parametrize(("loss", "activation"), [o for o in OUTPUTS if o[1] != "exp"])
def test_huge_sums_give_the_right_finite_loss(loss, activation, dtype):
    net = Architecture(3, (Layer.of(3, activation),), loss, 0.5)
    parameters = Parameters(net, dtype, {"weights.0": 1e4 * np.eye(3)})
    X = np.array([[1, -1, 0], [-1, -1, 1]], dtype)
    data = Data(Inputs(X), np.array([1, 2], dtype))
    ours, gradient = cpu.gradient(parameters, data, 0.0)
    assert np.isfinite(ours)
    assert gradient.is_finite()
    assert_allclose(ours, reference.gradient(parameters, data, 0.0)[0], rtol=1e-6)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_no_activation_hides_bad_input(name, bad):
    """Prediction checks only its outputs, and relies on this."""
    net = Architecture(20, (Layer.of(5, name), Layer(3, "softmax")))
    parameters = random_parameters(net, np.random.default_rng(0), "float32")
    X = np.zeros((20, 20), "float32")
    np.fill_diagonal(X[:-1], bad)
    y = cpu.forward(parameters, Inputs(X))
    assert np.isnan(y[:-1]).all()
    assert np.isfinite(y[-1]).all()


def test_arrays_that_do_not_fit_never_reach_a_kernel():
    parameters = Parameters(Architecture(3, (Layer(1, "identity"),)), "float32")
    X = np.zeros((4, 3), "float32")
    for wrong in X[:, :2].copy(), X.astype(float), np.asfortranarray(X):
        with pytest.raises(ValueError, match="Expected C-ordered"):
            cpu.forward(parameters, Inputs(wrong))
    with pytest.raises(IndexError):
        cpu.forward(parameters, Inputs(X), np.array([4]))
    with pytest.raises(ValueError, match="Expected C-ordered"):
        cpu.gradient(parameters, Data(Inputs(X), np.zeros((3, 1), "float32")), 0.0)

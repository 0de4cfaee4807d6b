"""Products in bfloat16, held to equations that round in the same places."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from problems import random_problem
from sklearn.datasets import load_digits

import deltarule
from deltarule import MLPClassifier
from deltarule.engines import engine_for
from deltarule.engines.cpu.target import HAS_FAST_BFLOAT16
from deltarule.engines.interface import bfloat16_layers
from deltarule.engines.parameters import Parameters
from deltarule.network.precision import rounded

if_fast = pytest.mark.skipif(not HAS_FAST_BFLOAT16, reason="The processor runs it in float32.")


def problems(seeds):
    """Those with a layer that is rounded, in bfloat16 and in float32."""
    for seed in seeds:
        plain = random_problem(seed, "float32")
        problem = plain._replace(schedule=plain.schedule._replace(bfloat16=True))
        if bfloat16_layers(problem.parameters.net, problem.data.inputs, problem.schedule):
            yield problem, plain


def test_rounding_is_to_nearest_with_ties_to_even():
    x = np.float32([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-20, -3.14159, 0, 1e30])
    assert_array_equal(rounded(np, x)[:5], [1, 1 + 2**-6, 1 + 2**-7, -3.140625, 0])
    assert not (rounded(np, x).view(np.uint32) & 0xFFFF).any()


@pytest.mark.parametrize(
    ("device", "seeds"), [pytest.param("cpu", range(600), marks=if_fast), ("jax-cpu", [12, 23, 50])]
)
def test_steps_follow_the_rounded_equations(device, seeds):
    """Another order of sums can tip a rounding, so errors are set beside rounding's effect."""
    if device != "cpu":
        pytest.importorskip("jax")
    shares = []
    for pair in problems(seeds):
        (ours, our_plain), (exact, plain) = (
            [problem.solved_by(engine_for(name))[0].parameters.flat for problem in pair]
            for name in (device, "numpy")
        )
        error, effect, noise = map(np.linalg.norm, (ours - exact, plain - exact, our_plain - plain))
        assert error <= 0.1 * effect + 2 * noise
        shares += [error / effect] if effect > 30 * noise else []
    assert np.median(shares) < 0.02


@if_fast
def test_the_padding_stays_zero():
    for problem, _ in problems(range(300)):
        after = problem.solved_by(engine_for("cpu"))[0].parameters
        assert_array_equal(after.flat, Parameters(after.net, after.dtype, after).flat)


@if_fast
def test_any_number_of_threads_gives_the_same_bits():
    for problem, _ in problems(range(300)):
        one, *others = (problem.solved_by(engine_for("cpu", n))[0] for n in (1, 2, 5))
        for other in others:
            assert_array_equal(other.parameters.flat, one.parameters.flat)


def test_an_mlp_is_as_accurate_and_stays_float32(tmp_path):
    X, y = load_digits(return_X_y=True)
    settings = {"learning_rate": "cosine", "max_iter": 20, "random_state": 0}
    half, full = (MLPClassifier(**settings, dtype=d).fit(X, y) for d in ("bfloat16", "float32"))
    assert half.loss_ == pytest.approx(full.loss_, rel=0.01)
    assert (half.loss_ != full.loss_) == HAS_FAST_BFLOAT16
    half.save(tmp_path / "m")
    loaded = deltarule.load(tmp_path / "m").partial_fit(X, y)
    assert (loaded.dtype, loaded.model_.members[0].dtype) == ("bfloat16", np.float32)
    with pytest.raises(ValueError, match="bfloat16 needs the solver"):
        half.set_params(solver="lbfgs").fit(X, y)

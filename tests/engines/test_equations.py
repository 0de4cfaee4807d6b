"""Each engine equals the NumPy equations. `test_targets` runs this for other processors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import JAX_SEEDS, STAGES, TOLERANCES, monotonic_problem, random_problem

from deltarule.engines import engine_for
from deltarule.network.activations import ACTIVATIONS
from deltarule.network.losses import LOSSES
from deltarule.network.monotonic import bounds
from deltarule.network.optimizers import Optimizer

SEEDS = range(156)
reference = engine_for("numpy")


@pytest.fixture(params=TOLERANCES)
def dtype(request):
    return request.param


@pytest.fixture(params=["cpu", "jax-cpu"])
def device(request):
    if request.param == "cpu":
        yield request.param
        return
    with pytest.importorskip("jax").numpy_dtype_promotion("strict"):
        yield request.param


@pytest.fixture
def seeds(device, dtype, request):
    if device == "cpu":
        return SEEDS
    # Steps run every equation, so the other calls need only a sparse and an embedded problem.
    return JAX_SEEDS[dtype][: None if request.function is test_steps else 1]


def assert_close(ours, theirs, dtype, seed):
    """Whole flat arrays are compared, so padding that is not zero fails too."""
    tolerance = TOLERANCES[dtype]
    assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, err_msg=f"seed {seed}")


def test_steps(device, dtype, seeds):
    moved = []
    for seed in seeds:
        problem = random_problem(seed, dtype)
        ours, our_losses = problem.solved_by(engine_for(device, 1))
        theirs, their_losses = problem.solved_by(reference)
        assert_close(our_losses, their_losses, dtype, seed)
        for name in "parameters", "first", "second":
            assert_close(getattr(ours, name).flat, getattr(theirs, name).flat, dtype, seed)
        assert ours.step == theirs.step == 4
        moved.append(abs(ours.parameters.flat - problem.parameters.flat).max())
    assert np.quantile(moved, 0.1) > 10 * TOLERANCES["float32"]


def test_steps_of_a_monotonic_network(device, dtype):
    for seed in SEEDS[: 24 if device == "cpu" else 1]:
        problem = monotonic_problem(seed, dtype)
        ours = problem.solved_by(engine_for(device, 1))[0].parameters
        assert_close(ours.flat, problem.solved_by(reference)[0].parameters.flat, dtype, seed)
        for name, (low, high) in bounds(ours.net).items():
            assert ((low <= ours[name]) & (ours[name] <= high)).all()


def test_gradient(device, dtype, seeds):
    for seed in seeds:
        parameters, data, *_ = random_problem(seed, dtype)
        our_loss, ours = engine_for(device).gradient(parameters, data, 0.1)
        their_loss, theirs = reference.gradient(parameters, data, 0.1)
        assert_close(our_loss, their_loss, dtype, seed)
        assert_close(ours.flat, theirs.flat, dtype, seed)


def test_forward(device, dtype, seeds):
    for seed in seeds:
        parameters, data, rows, _ = random_problem(seed, dtype)
        for arguments in (None, -1), (rows, 0):
            ours = engine_for(device, 1 + seed % 3).forward(parameters, data.inputs, *arguments)
            assert_close(ours, reference.forward(parameters, data.inputs, *arguments), dtype, seed)


def test_the_few_problems_for_jax_cover_everything():
    seeds = [seed for some in JAX_SEEDS.values() for seed in some]
    problems = [random_problem(seed) for seed in seeds]
    nets = [problem.parameters.net for problem in problems]
    assert {net.loss for net in nets} == {*LOSSES}
    assert {layer.activation for net in nets for layer in net.layers} == {*ACTIVATIONS} - {"step"}
    assert {STAGES[seed % len(STAGES)] for seed in seeds} == {*STAGES}
    assert any(p.schedule.dropout.any() and len(p.parameters.net.layers) > 1 for p in problems)
    assert any(p.schedule.input_dropout.any() for p in problems)
    assert any(net.n_frozen for net in nets)
    assert any(net.label_smoothing for net in nets)
    with_hidden = [
        p for p in problems if len(p.parameters.net.layers) > p.parameters.net.n_frozen + 1
    ]
    assert {p.schedule.optimizer.name for p in with_hidden} == {"sgd", "adam", "muon"}


def test_any_number_of_threads_gives_the_same_bits(dtype):
    for seed in SEEDS[::2]:
        problem = random_problem(seed + seed % 3, dtype)
        one, its_losses = problem.solved_by(engine_for("cpu", 1))
        for threads in 2, 5:
            many, their_losses = problem.solved_by(engine_for("cpu", threads))
            assert_array_equal(many.parameters.flat, one.parameters.flat)
            assert_array_equal(their_losses, its_losses)


@pytest.mark.parametrize(("momentum", "nesterov"), [(0, False), (0.9, False), (0.9, True)])
def test_online_steps_in_one_pass(momentum, nesterov, dtype):
    for seed in range(40):
        problem = random_problem(seed, dtype, ["dense", "scaled"])
        optimizer = Optimizer("sgd", momentum, nesterov)
        schedule = problem.schedule._replace(optimizer=optimizer, batch_size=1)
        schedule = schedule._replace(input_dropout=np.zeros(4), rate=3 * schedule.rate)
        problem = problem._replace(rows=problem.rows[:4], schedule=schedule)
        ours, our_losses = problem.solved_by(engine_for("cpu", 2))
        theirs, their_losses = problem.solved_by(reference)
        assert_close(our_losses, their_losses, dtype, seed)
        assert_close(ours.parameters.flat, theirs.parameters.flat, dtype, seed)
        assert_close(ours.first.flat, theirs.first.flat, dtype, seed)

        step_by_step = engine_for("cpu")
        step_by_step.operations_per_call = 0  # So that no step finds its sums ready.
        assert_array_equal(problem.solved_by(step_by_step)[0].parameters.flat, ours.parameters.flat)

"""Seeded random networks, data and schedules, for holding one engine to another."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse

from deltarule.engines.interface import Data, Inputs, Schedule, State
from deltarule.engines.parameters import Parameters
from deltarule.network.activations import ACTIVATIONS
from deltarule.network.architecture import Architecture, Embedding, Layer
from deltarule.network.losses import LOSSES
from deltarule.network.optimizers import Optimizer

ELEMENTWISE = [name for name, activation in ACTIVATIONS.items() if activation.derivative]
OUTPUTS = [
    (loss, activation)
    for loss in LOSSES
    for activation in LOSSES[loss].activations
    or [*(a for a in ELEMENTWISE if a != "mish"), "softmax"]
]
STAGES = ["dense", "sparse", "embedded", "scaled", "sparse scaled", "sparse shifted"]
TOLERANCES = {"float64": 1e-9, "float32": 1e-4}
# JAX compiles each problem afresh, so it gets a few that cover everything between them.
JAX_SEEDS = {"float64": [46, 72, 145, 59, 21], "float32": [98, 84, 49, 47]}


def parameter_of(loss):
    return 1.3 if loss == "tweedie" else 0.3


def random_parameters(net, rng, dtype="float64"):
    values = {
        name: rng.normal(size=shape) / (2 * np.sqrt(max(shape[0], 1)) if len(shape) == 2 else 3)
        for name, shape in net.shapes.items()
    }
    return Parameters(net, dtype, values)


def random_embedded(rng, n_rows, most_binned=6, most_levels=9):
    levels = tuple(int(n) for n in rng.integers(1, most_levels, rng.integers(0, 4)))
    counts = rng.integers(1, 5), rng.integers(0, most_binned), rng.integers(1, 9)
    stage = Embedding(*map(int, counts), levels)
    plain = rng.normal(size=(n_rows, stage.n_plain))
    positions = rng.uniform(-1, stage.n_bins + 1, (n_rows, stage.n_binned)).clip(0, stage.n_bins)
    return stage, np.column_stack([plain, positions, *(rng.integers(0, n, n_rows) for n in levels)])


def random_targets(net, rng, n_rows):
    shape = n_rows, net.n_targets
    if net.output.activation == "softmax":
        return rng.integers(0, shape[1], n_rows).astype(float)
    if net.loss in ("poisson", "tweedie"):
        return rng.poisson(2, shape).astype(float)
    return rng.uniform(size=shape)


class Problem(NamedTuple):
    parameters: Parameters
    data: Data
    rows: np.ndarray
    schedule: Schedule

    def solved_by(self, engine):
        """The state after the steps, and their losses."""
        state = State.start(self.parameters.copy(), seed=2**32 - 5)
        return state, engine.steps([state], self.data, self.rows[None], self.schedule)[0]


def random_problem(seed, dtype="float64", stages=STAGES):
    """Consecutive seeds go through every loss, activation and input stage."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    n_rows, kind = 90, stages[seed % len(stages)]
    stage, X = None, rng.normal(size=(n_rows, pick(1, 3, 16, 17, 50, 131, 300)))
    if kind == "embedded":
        stage, X = random_embedded(rng, n_rows, pick(6, 90), pick(9, 900))
    X = X.astype(dtype)
    if "sparse" in kind:
        X = scipy.sparse.csr_array(X * (rng.random(X.shape) < 0.3))
    shift, factor = rng.uniform(0.5, 1.5, (2, X.shape[1])).astype(dtype)
    shifted, scaled = kind in ("scaled", "sparse shifted"), "scaled" in kind
    inputs = Inputs(X, shift if shifted else None, factor if scaled else None)

    hidden = [name for name in ELEMENTWISE if name != "exp"]
    layers = [
        Layer.of(
            pick(1, 2, 7, 16, 33, 70, 129, 260), hidden[(seed + k) % len(hidden)], pick(None, 0.7)
        )
        for k in range(pick(0, 1, 1, 2, 2, 3))
    ]
    loss, activation = OUTPUTS[seed % len(OUTPUTS)]
    output = Layer.of(
        pick(1, 2, 3, 10, 19) + (activation == "softmax"), activation, pick(None, 1.3)
    )
    net = Architecture(X.shape[1], (*layers, output), loss, parameter_of(loss), stage)
    net = replace(net, n_frozen=0 if stage else min(pick(0, 0, 0, 1, 2), len(layers)))
    net = replace(
        net, label_smoothing=pick(0.0, 0.2) if "classification" in LOSSES[loss].tasks else 0.0
    )
    weights = pick(None, rng.uniform(0, 2, n_rows).astype(dtype))
    data = Data(inputs, random_targets(net, rng, n_rows).astype(dtype), weights)

    optimizer = Optimizer(
        pick("sgd", "adam", "muon"),
        momentum=pick(0.0, 0.9),
        nesterov=pick(True, False),
        beta_1=pick(0.9, 0.5),
        beta_2=pick(0.999, 0.9),
        epsilon=1e-4,  # With less, Adam turns a rounding error in a tiny gradient into a full step.
        max_norm=pick(None, None, 0.45),
        multipliers=pick((), tuple((name, *rng.uniform(0, 2, 2)) for name in net.shapes)),
    )
    batch_size, n_steps = pick(1, 1, 2, 5, 13, 32, 64, 141, 530), 4
    rows = rng.integers(0, n_rows, n_steps * batch_size - pick(0, batch_size // 2))
    rate, decay, dropout, input_dropout = rng.uniform(0.5, 1, (4, n_steps))
    by_step = (
        rate / 300,
        decay * pick(0, 0.01),
        dropout * pick(0, 0.4),
        input_dropout * pick(0, 0.3),
    )
    schedule = Schedule(optimizer, batch_size, pick(0.0, 0.1), *by_step)
    return Problem(random_parameters(net, rng, dtype), data, rows, schedule)


def monotonic_problem(seed, dtype):
    """Its initial weights break the constraints."""
    problem, rng = random_problem(seed, dtype, ["embedded"]), np.random.default_rng(seed)
    net = problem.parameters.net
    layers = [Layer(layer.units, "relu") for layer in net.layers[:-1]]
    signs = tuple(rng.integers(-1, 2, net.widths[0]).tolist())
    output = Layer(net.output.units, "identity")
    net = Architecture(net.n_inputs, (*layers, output), "squared_error", 0, net.embedding)
    net = replace(net, signs=signs)
    data = Data(problem.data.inputs, random_targets(net, rng, 90).astype(dtype), None)
    # Only Tabular models are monotonic, and they have no max-norm.
    optimizer = replace(problem.schedule.optimizer, multipliers=(), max_norm=None)
    schedule = problem.schedule._replace(optimizer=optimizer)
    return Problem(random_parameters(net, rng, dtype), data, problem.rows, schedule)

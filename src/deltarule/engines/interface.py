"""What an engine is given, and what it offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from deltarule.network.optimizers import Optimizer
from .parameters import Parameters

UPDATE_COST = 16  # An update takes about as long as this many rows of a batch.
BFLOAT16_ROWS, BFLOAT16_WIDTH = 16, 32
LossAndGradient = tuple[float, Parameters]


@dataclass(eq=False, slots=True, weakref_slot=True)  # The JAX engine refers to them weakly.
class Inputs:
    """Rows, which reach the network as (X − shift) × factor, so that scaling needs no copy.

    All arrays are in the network's precision. X is C-ordered, or CSR with sorted indices.
    """

    X: Any
    shift: Array | None = None
    factor: Array | None = None

    def __len__(self) -> int:
        return int(self.X.shape[0])


@dataclass(frozen=True, eq=False)
class Data:
    inputs: Inputs
    targets: Array  # (N, C), or class numbers (N,).
    weights: Array | None = None  # (N,), 1 on average.


@dataclass
class State:
    """All that one member needs to take its next step."""

    parameters: Parameters
    first: Parameters  # The optimizer's moments.
    second: Parameters
    seed: int = 0  # Of its dropout masks.
    step: int = 0

    def __post_init__(self) -> None:
        if len({(p.net, p.dtype) for p in (self.parameters, self.first, self.second)}) > 1:
            raise ValueError("The optimizer's moments do not match the parameters.")

    @classmethod
    def start(cls, parameters: Parameters, seed: int = 0) -> "State":
        net, dtype = parameters.net, parameters.dtype
        return cls(parameters, Parameters(net, dtype), Parameters(net, dtype), seed)

    def unstack(self, values: Array, step: int) -> None:
        """Take on a line of `stacked` states."""
        self.parameters.flat[:], self.first.flat[:], self.second.flat[:] = values
        self.step = step


def stacked(states: Sequence[State]) -> Array:
    """Their numbers as one array (members, 3, parameters), to send to a device or a worker."""
    return np.array([[s.parameters.flat, s.first.flat, s.second.flat] for s in states])


class Schedule(NamedTuple):
    """A run of steps. Each array has a float64 for each step."""

    optimizer: Optimizer
    batch_size: int  # The last batch may be shorter.
    alpha: float  # Of the L2 penalty.
    rate: Array
    decay: Array
    dropout: Array
    input_dropout: Array
    bfloat16: bool = False  # Whether a float32 network's products may be: see `bfloat16_layers`.

    def part(self, first: int, end: int) -> "Schedule":
        by_step = "rate", "decay", "dropout", "input_dropout"
        return self._replace(**{name: getattr(self, name)[first:end] for name in by_step})


def bfloat16_layers(net: Architecture, inputs: Inputs, schedule: Schedule) -> tuple[int, ...]:
    """The layers whose three products take factors that are rounded to bfloat16. In narrow ones,
    on small batches and on sparse rows, rounding would cost more than it saves. Frozen layers have
    only one product, which is left as it is."""
    if not schedule.bfloat16 or schedule.batch_size < BFLOAT16_ROWS:
        return ()
    first = max(net.n_frozen, 0 if isinstance(inputs.X, np.ndarray) else 1)
    layers = range(first, len(net.layers))
    return tuple(k for k in layers if min(net.widths[k : k + 2]) >= BFLOAT16_WIDTH)


class Engine(Protocol):
    operations_per_call: float  # The work that a core gets through in about 0.1 s.
    has_fast_bfloat16: bool  # Whether it is known to be faster than float32.

    def cores(self, net: Architecture, batch_size: int, n_members: int) -> int:
        """How many `steps` would use. A GPU counts as one."""

    def steps(self, states: Sequence[State], data: Data, rows: Array, schedule: Schedule) -> Array:
        """Train the members in place, each on its own line of `rows` (members, N), in that order.

        They share one architecture. Returns the loss before each step (members, steps).
        """

    def trainer(self, states: Sequence[State]) -> "Trainer":
        """For many calls of `steps` on the same members."""

    def gradient(self, parameters: Parameters, data: Data, alpha: float) -> LossAndGradient:
        """The loss over all the rows, and its gradient."""

    def forward(
        self, parameters: Parameters, inputs: Inputs, rows: Array | None = None, layer: int = -1
    ) -> Array:
        """A layer's outputs (N, units) for the given rows, or for all."""


class HeldRows(NamedTuple):
    """Rows to validate on."""

    inputs: Inputs
    rows: Sequence[Array | None]  # For each member; None is all of them.


class Outcome(NamedTuple):
    losses: Array  # (members, steps)
    is_finite: bool  # All the parameters and moments are.
    outputs: list[Array]  # Each member's, on its held rows.


class Trainer:
    """Members in training. This one works on their states in place.

    One that keeps them on a device leaves the `states` out of date until `release`, and waits for
    the device only there and in `outcome`.
    """

    def __init__(self, engine: Engine, states: Sequence[State]) -> None:
        self.engine, self.states = engine, states

    def steps(self, data: Data, rows: Array, schedule: Schedule) -> Any:
        """As the engine's. The losses may be yet to come: `outcome` gives them."""
        return self.engine.steps(self.states, data, rows, schedule)

    def outcome(self, losses: Any, held: HeldRows | None) -> Outcome:
        """Of the steps so far, of which the last gave these `losses`."""
        states, outputs = self.states, []
        is_finite = all(s.parameters.is_finite() and s.second.is_finite() for s in states)
        if held and is_finite:
            pairs = zip(states, held.rows, strict=True)
            outputs = [self.engine.forward(s.parameters, held.inputs, rows) for s, rows in pairs]
        return Outcome(losses, is_finite, outputs)

    def keep(self, member: int, copy: Parameters) -> None:
        """Put a member's present parameters in `copy`, by the next `release` at the latest."""
        copy.flat[:] = self.states[member].parameters.flat

    def release(self) -> None:
        """Bring the states up to date. Further steps start from them, as they then are."""

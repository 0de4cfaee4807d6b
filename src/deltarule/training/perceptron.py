"""The perceptron's driver: epochs of the delta rule, stopping, and the pocket."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from deltarule.engines import numba_fault
from deltarule.engines.cpu.threads import for_each
from deltarule.engines.interface import Inputs
from deltarule.engines.parameters import aligned_zeros
from deltarule.network.arrays import Array
from .run import DivergenceError

ROWS_AT_A_TIME = 2048  # Per call of the kernel, so that Ctrl-C is heard.
TRUTH_TABLE = 16  # Up to this many rows, the pocket is offered the weights after every one.
CELLS_SCORED_AT_A_TIME = 1 << 17
ROUNDING = 2.0**-46  # Of a weighted sum, as a share of its largest possible term.


@dataclass(frozen=True)
class Problem:
    """The rows, and how to learn from them. There is a unit for each of `positive_classes`."""

    inputs: Inputs
    classes: Array  # (N,) class numbers.
    row_weights: Array | None
    positive_classes: Array  # (units,)
    class_weights: Array  # (2, units): of the positive side, and of the negative.
    rate: float
    l1: float
    l2: float
    fit_intercept: bool
    online: bool
    shuffle: bool
    pocket: bool
    n_threads: int

    @cached_property
    def _reach(self) -> Array:
        """The largest size of each input, the bias's 1 included (columns + 1, 1)."""
        X = self.inputs.X
        ends = [end if isinstance(X, np.ndarray) else end.toarray() for end in (X.min(0), X.max(0))]
        return np.append(np.abs(ends).max(axis=0), 1.0)[:, None]

    def errors(self, weights: Array, rows: Array) -> tuple[Array, Array, Array]:
        """For each unit: its mistakes (t u ≤ 0), the same weighted, and J = Σ −t u over them."""
        X, totals = self.inputs.X, np.zeros((3, weights.shape[1]))
        step = max(64, CELLS_SCORED_AT_A_TIME * X.shape[0] // max(1, X.size))
        # The order of a sum differs with sparsity and with threads, and must not decide a tie.
        boundary = ROUNDING * np.abs(self._reach * weights).max(axis=0)
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            positive = self.classes[part, None] == self.positive_classes
            margins = np.where(positive, 1, -1) * (X[part] @ weights[:-1] + weights[-1])
            wrong = margins <= boundary
            # A negative row on the boundary is a mistake that `predict` forgives: that breaks ties.
            forgiven = ~positive & (margins >= -boundary)
            cost = wrong * (1 - 1e-9 * forgiven) * np.where(positive, *self.class_weights)
            cost = cost if self.row_weights is None else cost * self.row_weights[part, None]
            totals += wrong.sum(axis=0), cost.sum(axis=0), -np.minimum(margins, 0).sum(axis=0)
        return totals[0], totals[1], totals[2]


class Stopping(NamedTuple):
    tol: float
    patience: int


@dataclass
class Trainer:
    """Weights are (columns + 1, units), with the biases last."""

    kept: Array  # The answer: the pocket's weights or, without one, the latest.
    random: np.random.RandomState

    def __post_init__(self) -> None:
        self.working = self.kept.copy()
        self._penalised, self._budget = np.zeros_like(self.kept), 0.0

    @contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        random = self.random.get_state()
        before = self.kept.copy(), self.working.copy(), self._penalised.copy(), self._budget
        try:
            yield
        except BaseException:
            self.random.set_state(random)
            self.kept, self.working, self._penalised, self._budget = before
            raise

    def epochs(
        self, problem: Problem, rows: Array, held: Array | None, stopping: Stopping | None
    ) -> Iterator[tuple[int, float]]:
        """Train until each unit has stopped. After each epoch, yields their mistakes and J.

        The `held` rows, if any, decide when to stop and what to keep in the pocket.
        """
        units = self.kept.shape[1]
        active, waited, best = np.ones(units, bool), np.zeros(units), np.full(units, np.inf)
        scored = rows if held is None else held
        fewest = problem.errors(self.kept, scored)[1] if self.kept.any() else best.copy()
        looks = len(rows) if problem.pocket and problem.online and len(rows) <= TRUTH_TABLE else 1
        while active.any():
            order = self.random.permutation(rows) if problem.shuffle and problem.online else rows
            monitored = np.zeros(units)
            for part in np.array_split(order, looks):
                monitored += self._learn(problem, part, active) / len(rows)
                wrong, cost, objective = problem.errors(self.working, scored)
                better = cost <= fewest if problem.pocket else active
                self.kept[:, better], fewest[better] = self.working[:, better], cost[better]
            mistakes = wrong
            if held is not None:
                mistakes, _, objective = problem.errors(self.working, rows)
                monitored = wrong / len(held)
            yield int(mistakes.sum()), float(objective.sum())
            if stopping is None:
                continue
            if problem.online or held is not None:
                waited = np.where(monitored > best - stopping.tol, waited + 1, 0)
                best = np.minimum(best, monitored)
                active &= waited < stopping.patience
            else:  # In batch mode J starts at 0 and swings widely, so it says nothing of progress.
                active &= mistakes > 0

    def _learn(self, problem: Problem, rows: Array, active: Array) -> Array:
        """Show the rows to the active units. Returns each unit's objective, summed as it went."""
        if fault := numba_fault():
            raise ValueError(f"Training a perceptron needs compiled kernels, but {fault}.")
        from deltarule.engines.cpu.boundary import source_of
        from deltarule.engines.cpu.compiling import compiled
        from deltarule.engines.cpu.perceptron import LANES, Penalty, Units, learn

        X, objective = problem.inputs.X, np.zeros(len(active))
        source, kernel = source_of(problem.inputs, X.shape[1], X.dtype), compiled(learn, X.dtype)
        penalty = Penalty(problem.rate, problem.l1, problem.l2)
        chosen = np.flatnonzero(active)
        groups = [chosen[i : i + LANES] for i in range(0, len(chosen), LANES)]

        def train_group(group: Array) -> None:
            def in_lanes(values: Array) -> Array:
                lanes = aligned_zeros(len(values) * LANES, float).reshape(-1, LANES)
                lanes[:, : len(group)] = values[:, group]
                return lanes

            weights, penalised = in_lanes(self.working), in_lanes(self._penalised)
            deciding = weights if problem.online else in_lanes(self.working)
            steps = problem.rate * problem.class_weights
            by_unit = in_lanes(np.vstack([problem.positive_classes, steps, np.zeros(len(active))]))
            budget = np.array([self._budget])
            units = Units(weights, deciding, problem.online, penalised, budget, *by_unit)
            for start in range(0, len(rows), ROWS_AT_A_TIME):
                part = rows[start : start + ROWS_AT_A_TIME]
                data = source, problem.classes, problem.row_weights, part, len(part)
                kernel(*data, units, penalty, problem.fit_intercept)
            self.working[:, group] = weights[:, : len(group)]
            self._penalised[:, group] = penalised[:, : len(group)]
            objective[group] = units.objective[: len(group)]

        for_each(lambda g, thread: train_group(groups[g]), len(groups), problem.n_threads)
        self._budget += len(rows) * problem.l1 * problem.rate
        if not np.isfinite(self.working).all():
            raise DivergenceError(
                "Training diverged: the weights are no longer finite. The likely cause is the "
                f"learning rate ({problem.rate:g}); try a smaller one."
            )
        return objective

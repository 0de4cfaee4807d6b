"""The one epoch loop: sampling, schedules, stopping and history, for one member or several."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from deltarule import clock
from deltarule.data.metrics import METRICS, Predictions
from deltarule.engines.cpu.threads import kept_threads
from deltarule.engines.interface import (
    UPDATE_COST,
    Data,
    Engine,
    HeldRows,
    Outcome,
    Schedule,
    Trainer,
)
from deltarule.network.arrays import Array
from .plateau import constant_loss, is_on_plateau
from .run import Callbacks, DivergenceError, Progress, Run, asked_to_stop, listeners
from .settings import Settings

SMALLEST_ADAPTIVE_RATE = 1e-6


class Validation(NamedTuple):
    metric: str  # A key of `METRICS`.
    held: HeldRows
    predictions: Callable[[int, Array], Predictions]  # Of a member, from its outputs on those.


class StepChunk(NamedTuple):
    """Some of an epoch's steps, which are taken without coming back to the loop."""

    first: int
    batch_sizes: Array  # (steps,)
    n_steps: int  # Of the whole epoch.
    take: Callable[[Schedule], Any]  # Returns the losses (members, steps), as a `Trainer` does.


class Partitions(Protocol):
    """Rows too many for memory, of which a loop is given only a sample."""

    n_rows: int

    def take_over(self, loop: "Loop", all_rows: bool = False) -> "Loop":
        """The same loop on all the partitions. With `all_rows`, no member leaves its fold out."""


@dataclass
class Loop:
    engine: Engine
    run: Run
    data: Data
    rows: Sequence[Array]  # Each member's training rows.
    settings: Settings
    validation: Validation | None = None
    callbacks: Callbacks = ()
    span: tuple[float, float] = (0.0, 1.0)  # The part of the whole fit that this run is.
    _started: float = field(default_factory=lambda: clock.now(), init=False)

    def train(self, until: int) -> None:
        """Train until the run's epoch is `until`, or it stops."""
        run = self.run
        for listener in listeners(self.callbacks):
            listener.on_run(run)
        try:
            with kept_threads():
                while run.epoch < until and not run.stopped:
                    progress = self._end_epoch(*self._epoch())
                    if asked_to_stop(self.callbacks, progress, self._trainer.release):
                        run.stopped = True
        finally:
            self.finish()

    def finish(self) -> None:
        """Bring the members back from any device, each at its best epoch. It may be repeated."""
        self._trainer.release()
        for state, best in zip(self.run.states, self.run.best, strict=False):
            state.parameters.assign(best)

    @cached_property
    def _trainer(self) -> Trainer:
        return self.engine.trainer(self.run.states)

    def validate(self) -> None:
        """Score the members before any training, so that they may stay the best."""
        self._score(self._outcome(None))

    def _outcome(self, losses: Any) -> Outcome:
        with np.errstate(over="ignore", invalid="ignore"):
            outcome = self._trainer.outcome(
                losses, self.validation.held if self.validation else None
            )
        if not outcome.is_finite:
            raise self._divergence()
        return outcome

    def _score(self, outcome: Outcome) -> float | None:
        """The members' mean. With `keep_best`, those that have improved are remembered."""
        if self.validation is None:
            return None
        run, (metric, _, predictions) = self.run, self.validation
        with np.errstate(over="ignore", invalid="ignore"):  # Divergence is reported below.
            said = (predictions(m, outputs) for m, outputs in enumerate(outcome.outputs))
            scores = list(map(METRICS[metric].score, said))
        run.history.metric = metric
        if not np.isfinite(scores).all():
            raise self._divergence()
        if self.settings.keep_best and not run.best:
            run.best = [state.parameters.copy() for state in run.states]
            run.best_scores = [-np.inf] * len(scores)
        for m, best in enumerate(run.best):
            if scores[m] > run.best_scores[m]:
                self._trainer.keep(m, best)
                run.best_scores[m] = scores[m]
        return sum(scores) / len(scores)

    def _sample(self) -> Array:
        """This epoch's rows (members, N). A member with fewer rows sees some of them twice."""
        run, sampling = self.run, self.settings.sampling
        shape = len(self.rows), max(map(len, self.rows))
        if sampling == "replacement":
            return np.array([run.random.choice(rows, shape[1]) for rows in self.rows])
        if run.order is None or run.order.shape != shape or sampling == "in_order":
            run.order = np.tile(np.arange(shape[1]), (shape[0], 1))
        if sampling == "shuffle":  # The last epoch's order, as scikit-learn does.
            run.order = np.array([order[run.random.permutation(shape[1])] for order in run.order])
        pairs = zip(self.rows, run.order, strict=True)
        return np.array([rows.take(order, mode="wrap") for rows, order in pairs])

    @property
    def _steps_per_core(self) -> int:
        """About a tenth of a second's worth."""
        states, size = self.run.states, self.settings.batch_size
        cost = len(states) * (states[0].parameters.net.n_parameters + 1000) * (size + UPDATE_COST)
        return max(1, int(self.engine.operations_per_call / cost))

    def _chunks(self) -> Iterator[StepChunk]:
        rows, size = self._sample(), self.settings.batch_size
        net = self.run.states[0].parameters.net
        per_call = self._steps_per_core * self.engine.cores(net, size, len(rows))
        batch_sizes = np.minimum(size, np.arange(rows.shape[1], 0, -size))
        for first in range(0, len(batch_sizes), per_call):
            some = rows[:, first * size : (first + per_call) * size]
            take = partial(self._trainer.steps, self.data, some)
            yield StepChunk(first, batch_sizes[first : first + per_call], len(batch_sizes), take)

    def _epoch(self) -> tuple[float, float, Outcome]:
        """Take an epoch's steps, a chunk at a time. Returns its loss, its last rate and outcome."""
        run, settings = self.run, self.settings
        # A cosine that `partial_fit` takes past its planned epochs starts again.
        epoch = run.epoch % settings.epochs if settings.schedule == "cosine" else run.epoch
        for first, batch_sizes, n_steps, take in self._chunks():
            if first == 0:
                losses, sizes = np.empty((2, n_steps))
            end = first + len(batch_sizes)
            positions = epoch + (np.arange(first, end) + 0.5) / n_steps
            positions = np.maximum(positions / settings.epochs, self._clock)
            by_member = take(schedule := settings.at(positions, run.rate_factor))
            sizes[first:end] = batch_sizes
            run.history.samples += int(batch_sizes.sum())
            if end == n_steps:  # These losses come with the outcome, in one wait for a device.
                break
            losses[first:end] = self._mean(by_member)
            if self._clock >= 1:
                break
            for listener in listeners(self.callbacks):
                listener.on_steps(self._progress(run.epoch + end / n_steps, losses[:end].mean()))

        outcome = self._outcome(by_member)
        losses[first:end] = self._mean(outcome.losses)
        loss = (losses[:end] * sizes[:end]).sum() / sizes[:end].sum()
        return float(loss), float(schedule.rate[-1]), outcome

    def _mean(self, losses: Any) -> Array:
        """Over the members."""
        if not np.isfinite(losses := np.asarray(losses)).all():
            raise self._divergence()
        return np.asarray(losses.mean(axis=0))

    def _end_epoch(self, loss: float, rate: float, outcome: Outcome) -> Progress:
        run, settings = self.run, self.settings
        score = self._score(outcome)
        run.epoch += 1
        run.history.losses.append(loss)
        if score is not None:
            run.history.scores.append(score)
        if settings.schedule == "invscaling":
            run.rate_factor = (run.history.samples + 1) ** -settings.power_t

        result = score if settings.keep_best and score is not None else -loss
        improved = run.best_result is None or result >= run.best_result + settings.tol
        # Slow progress says nothing while the rate is still rising.
        improved |= run.epoch <= settings.warmup * settings.epochs
        run.epochs_without_improvement = 0 if improved else run.epochs_without_improvement + 1
        run.best_result = result if run.best_result is None else max(run.best_result, result)
        run.stopped = self._clock >= 1 or settings.is_overfitting_noise(run.history)
        if run.epochs_without_improvement > settings.patience:
            is_stuck = is_on_plateau(run.history.losses, self.constant_loss, len(self.rows[0]))
            rate_left = settings.rate * run.rate_factor > SMALLEST_ADAPTIVE_RATE
            if settings.schedule != "adaptive" or not rate_left:
                run.stopped |= not is_stuck
            elif not is_stuck or loss > 1.25 * self.constant_loss:  # Or the rate is far too high.
                run.rate_factor, run.epochs_without_improvement = run.rate_factor / 5, 0
        return self._progress(run.epoch, loss, score, rate)

    @cached_property
    def constant_loss(self) -> float:
        rows, weights = self.rows[0], self.data.weights
        net, targets = self.run.states[0].parameters.net, self.data.targets[rows]
        return constant_loss(net, targets, None if weights is None else weights[rows])

    @property
    def _clock(self) -> float:
        """The share of the allowed time that has gone."""
        if self.settings.seconds is None:
            return 0.0
        return (clock.now() - self._started) / self.settings.seconds

    def _progress(
        self, epochs_done: float, loss: float, score: float | None = None, rate: float | None = None
    ) -> Progress:
        (start, end), epochs = self.span, self.settings.epochs
        fraction = start + (end - start) * min(1.0, max(epochs_done / epochs, self._clock))
        return Progress(int(np.ceil(epochs_done)), epochs, fraction, float(loss), score, rate)

    def _divergence(self) -> DivergenceError:
        return DivergenceError(
            f"Training diverged in epoch {self.run.epoch + 1}: the loss or the weights are no "
            f"longer finite. The likely cause is the learning rate ({self.settings.rate:g}); "
            "try one ten times smaller."
        )

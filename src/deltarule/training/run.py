"""The state of a training run, and what callbacks see of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from deltarule.data.metrics import METRICS
from deltarule.engines.interface import State
from deltarule.engines.parameters import Parameters
from deltarule.network.arrays import Array


@dataclass
class History:
    losses: list[float] = field(default_factory=list)  # By epoch.
    scores: list[float] = field(default_factory=list)  # On the validation rows; higher is better.
    metric: str | None = None  # What those scores are: a key of `METRICS`.
    mistakes: list[int] = field(default_factory=list)  # A perceptron's, by epoch.
    samples: int = 0  # Rows trained on, over all epochs.
    split_seed: int | None = None  # Chose the rows that early stopping held out.

    def __post_init__(self) -> None:
        if self.scores and self.metric not in METRICS:
            raise ValueError(f"Unknown validation metric {self.metric!r}.")


@dataclass
class Run:
    """All that changes as members train. With the data and settings, it fixes every later bit."""

    states: list[State]
    random: np.random.RandomState
    history: History = field(default_factory=History)
    epoch: int = 0  # Since the optimizer started.
    order: Array | None = None  # The last epoch's shuffle (members, rows).
    rate_factor: float = 1.0
    best_result: float | None = None  # The best score, or negated loss, of an epoch so far.
    epochs_without_improvement: int = 0  # Since one last beat that by `tol`.
    stopped: bool = False  # By the stopping rule, the clock or a callback.
    best: list[Parameters] = field(default_factory=list)  # Each member at its best score.
    best_scores: list[float] = field(default_factory=list)
    mean_weight: float = 0.0  # Of the weighted rows that have been given,
    weighed: int = 0  # and their number.
    velocity: Array | None = None  # Of the parameters from round to round, on a cluster.

    def weigh(self, weights: Array) -> float:
        """The mean of these rows' weights and all before, so that weights count across batches."""
        self.weighed += len(weights)
        share = len(weights) / self.weighed
        self.mean_weight += (float(weights.mean()) - self.mean_weight) * share
        return self.mean_weight

    def resume_from(self, other: "Run") -> None:
        """Become `other`, in place, since a model shares the parameters and the history."""
        for state, saved in zip(self.states, other.states, strict=True):
            for name in "parameters", "first", "second":
                getattr(state, name).assign(getattr(saved, name))
            state.seed, state.step = saved.seed, saved.step
        vars(self.history).update(vars(other.history))
        vars(self).update(vars(other), states=self.states, history=self.history)


@contextmanager
def undone_on_failure(member: Parameters, history: History, run: Run | None) -> Iterator[None]:
    """Training changes these in place. If it fails, put them back to the bit."""
    states = run.states if run else []
    arrays = [member.flat, *(moment.flat for s in states for moment in (s.first, s.second))]
    values = [array.copy() for array in arrays]
    fields = [(item, dict(vars(item))) for item in (history, run, *states) if item]
    lengths = len(history.losses), len(history.scores)
    random = run.random.get_state() if run else None
    try:
        yield
    except BaseException:
        for array, before in zip(arrays, values, strict=True):
            array[:] = before
        for item, saved in fields:
            vars(item).update(saved)
        del history.losses[lengths[0] :], history.scores[lengths[1] :]
        if run and random:
            run.random.set_state(random)
        raise


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each epoch.

    `epoch` counts from 1, up to at most `epochs`. `fraction` is the share of the whole fit that is
    done, should it not stop early. `loss` is the epoch's mean training loss, and `learning_rate`
    that of its last step. `validation_score` is None without validation rows; higher is better.
    """

    epoch: int
    epochs: int
    fraction: float
    loss: float
    validation_score: float | None = None
    learning_rate: float | None = None


class Callback:
    """A base class for callbacks that want to hear of more than the end of an epoch.

    Any function of a `Progress` can be a callback: pass it in an estimator's `callbacks`, and have
    it return True to stop training. A subclass may also override `on_steps`.
    """

    def on_fit(self, identity: Callable[[], str]) -> None:
        """A fit begins. `identity()` is a hash of its data and settings."""

    def on_run(self, run: Run) -> None:
        """A run of epochs begins. A Tabular fit has several."""

    def on_steps(self, progress: Progress) -> None:
        """Called about every tenth of a second within a long epoch. On a GPU, the model's
        weights are not up to date then."""

    def reads_weights(self, progress: Progress) -> bool:
        """Whether the call for this epoch will look at the model. If so, its weights are first
        fetched from any GPU."""
        return True

    def __call__(self, progress: Progress) -> bool | None:
        """An epoch has ended. Return True to stop training."""
        return None


class Observer(Callback):
    """A callback that looks only at the `Progress`."""

    def reads_weights(self, progress: Progress) -> bool:
        return False


Callbacks = Sequence[Callable[[Progress], bool | None]]


def listeners(callbacks: Callbacks) -> list[Callback]:
    return [callback for callback in callbacks if isinstance(callback, Callback)]


def asked_to_stop(
    callbacks: Callbacks, progress: Progress, fetch_weights: Callable[[], None] = lambda: None
) -> bool:
    """Tell every callback that an epoch has ended."""
    reading = [not isinstance(each, Callback) or each.reads_weights(progress) for each in callbacks]
    if any(reading):
        fetch_weights()
    answers = [callback(progress) for callback in callbacks]
    return any(isinstance(answer, bool | np.bool_) and answer for answer in answers)


class DivergenceError(ValueError):
    """Training reached a loss or a weight that is not finite."""

"""How to train, and what that means for each step."""

from dataclasses import dataclass

import numpy as np

from deltarule.engines.interface import Schedule
from deltarule.network.arrays import Array
from deltarule.network.optimizers import Optimizer
from .run import History


@dataclass(frozen=True)
class Settings:
    optimizer: Optimizer
    epochs: int
    batch_size: int
    rate: float
    schedule: str = "constant"  # Or "invscaling", "adaptive", "cosine".
    power_t: float = 0.5
    warmup: float = 0.0  # The share of the run over which the rate rises from zero.
    alpha: float = 0.0
    weight_decay: float = 0.0
    dropout: float = 0.0
    input_dropout: float = 0.0
    fade: bool = False  # Whether dropout and decay die away over the second half of the run.
    bfloat16: bool = False
    sampling: str = "shuffle"  # Or "replacement", "in_order".
    tol: float = 0.0
    patience: float = np.inf
    keep_best: bool = False  # Stop by the validation score, and keep each member's best epoch.
    seconds: float | None = None  # If time would run out first, the schedule is hurried to fit.
    noisy_score: float | None = None  # A best score under this shows that the target is noisy.

    def is_overfitting_noise(self, history: History) -> bool:
        """Whether the rest of the run is futile: the score has long been worse, the loss better.

        Only on a noisy target. On others, scores that sag at the peak rate recover as it falls.
        """
        if self.noisy_score is None:
            return False
        recent, best = -max(3, self.epochs // 10), int(np.argmax(history.scores))
        score, loss = history.scores[best], history.losses[best]
        worse = max(history.scores[recent:]) < score - 0.05 * abs(score)
        return score < self.noisy_score and worse and max(history.losses[recent:]) < 0.9 * loss

    def strength(self, positions: Array) -> Array:
        """How much of the dropout and the decay is in force at these positions in the run."""
        return _cosine(positions, 0.5) if self.fade else np.ones(len(positions))

    def at(self, positions: Array, rate_factor: float) -> Schedule:
        """The schedule for steps at these positions in the run, from 0 to 1."""
        rate = np.full(len(positions), float(self.rate * rate_factor))
        if self.schedule == "cosine":
            rate *= _cosine(positions, self.warmup)
        if self.warmup:
            rate *= np.minimum(positions / self.warmup, 1)
        strength = self.strength(positions)
        decay = rate * strength * self.weight_decay
        dropouts = strength * self.dropout, strength * self.input_dropout
        by_step = rate, decay, *dropouts
        return Schedule(self.optimizer, self.batch_size, self.alpha, *by_step, self.bfloat16)


def _cosine(positions: Array, start: float) -> Array:
    """1 until `start`, then half a cosine down to 0."""
    return np.asarray((1 + np.cos(np.pi * np.clip((positions - start) / (1 - start), 0, 1))) / 2)

"""What each threshold on a probability would catch: ROC, precision–recall and lift curves."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.metrics import roc_curve

from deltarule.network.arrays import Array

THRESHOLD_RULES = "f1", "balanced_accuracy"  # The measures that a threshold can be chosen by.


@dataclass(frozen=True, eq=False)
class Ranking:
    """Point i flags the rows of a probability from `thresholds[i]`. The first flags none."""

    false_positive_rate: Array
    recall: Array
    thresholds: Array  # Falling.
    prevalence: float

    @classmethod
    def of(cls, is_positive: Array, p: Array, weights: Array | None) -> Self | None:
        """None unless there are rows of both kinds."""
        if not 0 < (prevalence := float(np.average(is_positive, weights=weights))) < 1:
            return None
        curve = roc_curve(is_positive, p, sample_weight=weights, drop_intermediate=False)
        return cls(curve[0], curve[1], curve[2], prevalence)

    @property
    def flagged(self) -> Array:
        """The share of the rows."""
        return self.prevalence * self.recall + (1 - self.prevalence) * self.false_positive_rate

    @property
    def precision(self) -> Array:
        return self.prevalence * self.recall / np.where(self.flagged > 0, self.flagged, 1)

    @property
    def f1(self) -> Array:
        return 2 * self.prevalence * self.recall / (self.flagged + self.prevalence)

    @property
    def balanced_accuracy(self) -> Array:
        return np.asarray((self.recall + 1 - self.false_positive_rate) / 2)

    @property
    def roc_auc(self) -> float:
        return float(np.trapezoid(self.recall, self.false_positive_rate))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall) @ self.precision[1:])

    def point(self, threshold: float) -> int:
        """The one that flags the probabilities above a threshold."""
        return int(np.count_nonzero(self.thresholds > threshold)) - 1

    def best_threshold(self, rule: str) -> float:
        """Midway between the last row that is best flagged and the next."""
        at = int(np.argmax(getattr(self, rule)[1:]))
        return float(np.append(self.thresholds[1:], 0)[at : at + 2].mean().clip(1e-9, 1 - 1e-9))

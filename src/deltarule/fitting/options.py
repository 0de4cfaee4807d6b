"""What a Tabular fit is told beside its rows and its plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deltarule import clock
from deltarule.data.dataset import Dataset
from deltarule.training.recipes import Recipe
from deltarule.training.run import Callbacks


@dataclass(frozen=True)
class TabularOptions:
    estimator: str  # The class's name,
    settings: dict[str, Any]  # and its parameters as they are saved.
    random: np.random.RandomState
    n_folds: int
    recipes: Sequence[Recipe]  # With none, some are taken to suit the table,
    preset: str  # under this preset.
    categorical: Sequence[str]
    class_weight: Any
    device: str
    n_threads: int | None
    callbacks: Callbacks
    validation: Dataset | None  # The user's own rows to validate on.
    seconds: float | None  # A time limit,
    started: float  # and when it began.

    def deadline(self, share: float) -> float | None:
        """When this share of the time limit will have gone."""
        return self.seconds and self.started + share * self.seconds

    def deadline_from_now(self, share: float) -> float | None:
        return self.seconds and clock.now() + share * self.seconds

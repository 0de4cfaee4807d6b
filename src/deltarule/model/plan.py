"""What was decided for a fit, and why."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from deltarule.data.metrics import NamedLoss
from deltarule.data.outliers import Limits


@dataclass(frozen=True)
class Choice:
    """One thing that was decided for the user. Its `text` says why, and how to overrule it."""

    topic: str  # Such as "loss", "duplicates", "trend" or "column".
    text: str
    column: str | None = None
    is_routine: bool = False  # Nobody would be surprised by it, so it is not logged as a warning.

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class FitPlan:
    """What was decided for a fit. Print it to see each choice, with its reason.

    Attributes
    ----------
    task, loss, loss_parameter
        What is predicted, and what training minimises.
    positive : int or None
        The number of the class that is the positive one of two, unless the user names another.
    counts : bool
        Whether the rows are counts, and so are split as the individuals that they count.
    duplicates : {"copies", "recurring"} or None
        Whether repeated rows are kept together in a split, or are split like any others.
    parted_copies : float
        The share of the sets of copies that validation parts even so, in case they do recur.
    time_column : str or None
        The column that places the rows in time.
    trend : {"none", "damped", "full", "candidate"}
        How far a trend is carried on. A candidate has yet to be put to its backtests.
    drivers : list of str
        Numbers that move with time, whose effect is carried past the range of the training rows.
    size_columns : list of str
        Categories by whose usual sizes the target is divided.
    linear_score : bool
        Whether the networks are given a linear model's prediction.
    combinations : list of str
        The inputs that were made from two columns, such as "debt / income", or from a category's
        counts.
    monotonic : dict
        By column, 1 if the prediction never falls as it rises, or -1 if it never rises. Of two
        classes, this is of the second's probability.
    target_limits : list
        The range that training clips a target to, if it has a slip.
    fine_tune, intervals : bool
        Whether the members end by training on all the rows, and whether intervals are calibrated.
    choices : list of Choice
    """

    task: str
    loss: str
    loss_parameter: float = 0.0
    positive: int | None = None
    counts: bool = False
    duplicates: str | None = None
    parted_copies: float = 0.0
    time_column: str | None = None
    trend: str = "none"
    drivers: list[str] = field(default_factory=list)
    size_columns: list[str] = field(default_factory=list)
    linear_score: bool = False
    combinations: list[str] = field(default_factory=list)
    monotonic: dict[str, int] = field(default_factory=dict)
    target_limits: list[Limits] = field(default_factory=list)
    fine_tune: bool = False
    intervals: bool = False
    choices: list[Choice] = field(default_factory=list)

    @property
    def named_loss(self) -> NamedLoss:
        return self.loss, self.loss_parameter

    def decided(self, *choices: Choice, **fields: Any) -> Self:
        """With more choices, and the fields that they settle."""
        return replace(self, choices=[*self.choices, *choices], **fields)

    def __str__(self) -> str:
        return "\n".join(map(str, self.choices)) or "The defaults needed no choice."


def log_later_choices(final: FitPlan | None, first: FitPlan) -> None:
    """Those that a fit's stages added to the plan that it began with."""
    log_choices(final.choices[len(first.choices) :] if final else ())


def log_choices(choices: Iterable[Choice]) -> None:
    logger = logging.getLogger("deltarule")
    for choice in choices:
        logger.log(logging.INFO if choice.is_routine else logging.WARNING, choice.text)

"""What is to be explained: a network, its rows, and how it learns from them."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real

import numpy as np

from deltarule.network.arrays import Array
from deltarule.network.network import Network
from .view import View

LARGEST_BATCH = 1000


@dataclass(frozen=True, eq=False)
class Exercise:
    network: Network
    X: Array  # (N, inputs)
    targets: Array  # (N, outputs)
    learning_rate: float
    update_biases: bool = True
    row: int | None = None  # If none is chosen, a perceptron takes them all and others the first.
    mode: str = "online"  # Or "batch": all the rows at once.
    batch_size: int | None = None  # For a minibatch of backpropagation, which starts at `row`.
    epochs: int = 10  # For a perceptron.
    row_numbers: Array | None = None  # What to call the rows, if not 1, 2, …
    view: View = field(default_factory=View)

    def __post_init__(self) -> None:
        rate, widths = self.learning_rate, self.network.architecture.widths
        if isinstance(rate, bool) or not isinstance(rate, Real) or not 0 < rate < math.inf:
            raise ValueError(f"learning_rate must be a number above 0, such as 0.1; got {rate!r}.")
        if not isinstance(self.update_biases, bool | np.bool_):
            raise ValueError(f"update_biases must be true or false; got {self.update_biases!r}.")
        if self.mode not in ("online", "batch"):
            raise ValueError(f'mode must be "online" or "batch"; got {self.mode!r}.')
        _check_count("epochs", self.epochs)
        for name, rows, width, what in (
            ("inputs", self.X, widths[0], "input of the first layer"),
            ("targets", self.targets, widths[-1], "unit of the last layer"),
        ):
            if rows.shape[1] != width:
                raise ValueError(
                    f"{name} must have {width} in a row, one for each {what}; got {rows.shape[1]}."
                )
        if len(self.X) != len(self.targets):
            raise ValueError(
                f"inputs and targets must have as many rows as each other; got {len(self.X)} and "
                f"{len(self.targets)}."
            )
        check_row(self.row, len(self.X))

    @property
    def is_perceptron(self) -> bool:
        return self.network.activations == ["step"]

    @property
    def has_gradient(self) -> bool:
        return "step" not in self.network.activations

    @cached_property
    def numbers(self) -> Array:
        return np.arange(1, len(self.X) + 1) if self.row_numbers is None else self.row_numbers


def batch_rows(n_rows: int, row: int | None, mode: str | None, size: int | None) -> Array:
    """The rows of one step of backpropagation: from `row` on, or else the last ones."""
    if size is not None:
        _check_count("batch_size", size)
    size = size or (n_rows if mode == "batch" else 1)
    if size > n_rows:
        raise ValueError(f"`batch_size` is {size:,}, but there are only {n_rows:,} rows.")
    if size > LARGEST_BATCH:
        raise ValueError(
            f"A batch of {size:,} rows is past the limit of {LARGEST_BATCH:,}. Give a `batch_size`."
        )
    return np.arange(size) + min(row or 0, n_rows - size)


def _check_count(name: str, count: int) -> None:
    if not (is_whole(count) and count >= 1):
        raise ValueError(f"{name} must be a whole number, at least 1; got {count!r}.")


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def check_row(row: int | None, n_rows: int, first: int = 0) -> None:
    if row is not None and not (is_whole(row) and first <= row < first + n_rows):
        raise ValueError(f"row must be from {first} to {first + n_rows - 1}; got {row!r}.")

"""The columns that give the reasons for each prediction."""

from collections.abc import Iterator
from typing import Any

from deltarule.model.contributions import contributions
from deltarule.model.record import Model
from deltarule.network.arrays import Array


def reason_columns(
    model: Model, inputs: Any, count: int, names: list[str], n_threads: int | None
) -> Iterator[tuple[str, Array]]:
    """Each row's `count` largest contributions: a column's name, then its part.

    `names` are those of the predictions. If there are several, each gets its own reasons.
    """
    for at, name in enumerate(names):
        chosen = model.positive if model.output.task == "classification" else at
        columns, parts = contributions(model, inputs, chosen, n_threads=n_threads).largest(count)
        prefix = f"{name}_" * (len(names) > 1)
        for rank, (column, part) in enumerate(zip(columns.T, parts.T, strict=True), start=1):
            yield f"{prefix}reason_{rank}", column
            yield f"{prefix}contribution_{rank}", part

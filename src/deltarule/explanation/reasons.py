"""One prediction of a Tabular model, as a baseline and each column's contribution."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from deltarule.network.arrays import Array
from deltarule.text import printable
from .scenes import NumberGrid, Scene, counted
from .view import View
from .waterfall import Waterfall

MOST_COLUMNS, LONGEST_CELL = 12, 40


class Account(NamedTuple):
    """How one class's, label's or target's number comes about."""

    name: str
    baseline: float
    parts: Array  # By column.
    estimate: float  # The prediction, or the probability.

    @property
    def total(self) -> float:
        return float(self.baseline + self.parts.sum())


@dataclass(frozen=True, eq=False)
class Reasons:
    row: int  # Counted from 1.
    cells: dict[str, str | None]  # By column, as the model read them.
    accounts: list[Account]
    are_log_odds: bool

    def to_dict(self) -> dict[str, Any]:
        outputs = [
            {
                "name": each.name,
                "baseline": each.baseline,
                "contributions": dict(zip(self.cells, each.parts.tolist(), strict=True)),
                "total": each.total,
                "probability" if self.are_log_odds else "prediction": each.estimate,
            }
            for each in self.accounts
        ]
        return {"row": self.row, "cells": self.cells, "outputs": outputs}


class ReasonScenes:
    """A scene for each account."""

    def __init__(self, reasons: Reasons, view: View) -> None:
        if view.unit is not None:
            raise ValueError(
                "A Tabular model is explained by its columns, and has no `unit` to open."
            )
        self.reasons, self.digits = reasons, view.digits
        self.title = f"The reasons for row {reasons.row:,}"
        self.subtitle = "Each column's contribution, by backpropagation from typical rows."

    def __iter__(self) -> Iterator[Scene]:
        return map(self._scene, self.reasons.accounts)

    def write(self, value: float) -> str:
        """To so many significant digits, but a price without an exponent."""
        return f"{float(f'{value:.{self.digits}g}') + 0.0:.{max(self.digits, 15)}g}"

    def _scene(self, account: Account) -> Scene:
        write, name, cells = self.write, printable(account.name), [*self.reasons.cells.items()]
        order = np.argsort(-np.abs(account.parts), kind="stable")
        shown, others = np.split(order, [MOST_COLUMNS])
        steps = [(printable(cells[j][0]), _short(cells[j][1]), account.parts[j]) for j in shown]
        if len(others):
            steps.append((counted(len(others), "other column"), "", account.parts[others].sum()))
        if self.reasons.are_log_odds:
            title, what = f"{name}: a probability of {write(account.estimate)}", "log-odds"
            text = "The parts add up to the log-odds, ln(p / (1 - p)). One above 0 speaks for it."
        else:
            title, what = f"{name}: {write(account.estimate)}", "prediction"
            text = "The parts are in the target's units, and add up to the prediction."
        rows = [
            ["baseline", "", write(account.baseline)],
            *([column, cell, "+" * bool(part > 0) + write(part)] for column, cell, part in steps),
            [what, "", write(account.total)],
        ]
        bars = Waterfall(account.baseline, [(column, part) for column, _, part in steps], what)
        note = "The baseline is that of typical rows. A part describes the model, and not a cause."
        table = NumberGrid(["column", "value", "contribution"], rows)
        return Scene(name, title, [text, note], bars, tables=[table])


def _short(cell: str | None) -> str:
    text = "missing" if cell is None else printable(cell)
    return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…"

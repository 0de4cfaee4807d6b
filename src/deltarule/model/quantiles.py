"""A regression's quantiles and intervals, row by row. NumPy runs these, and so does the export.

A quantile is the prediction, plus the row's scale times a quantile of scaled out-of-fold errors.
The scale is the usual error of a prediction of that size, times what the `spread` networks say.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from deltarule.network.arrays import Array, Namespace, Tensor
from .errors import Errors
from .record import Model
from .trend import Cells

SPREADS = 0.01, 20.0  # The least and the most that a row's scale is multiplied by.


@dataclass(frozen=True, eq=False)
class Distribution:
    """Of output `c`, for some rows. Tensors are columns (N, 1).

    Errors are kept in units of each row's `size`, so that a small series has small ones.
    """

    xp: Namespace
    model: Model
    c: int
    prediction: Tensor
    cells: Cells  # Of the `needed_columns`.
    size: Tensor
    growth: Tensor  # Of the trend, since the end of training.
    spread: Tensor | None

    def quantile(self, level: float) -> Tensor:
        """It never falls as the level rises."""
        xp, errors = self.xp, self._errors
        error = errors.at(xp, self.c, self._relative, level)
        value = self.prediction + (error * self._scale if errors.scales else error)
        if errors.scales and errors.scales.zeros[self.c].max() > level:
            value = xp.where(errors.scales.zero_share(xp, self.c, self._relative) > level, 0, value)
        if level == 0.5:
            return self._possible(value)
        sign = 1 if level > 0.5 else -1
        if horizon := self.model.output.horizon:
            widening = horizon.widening(xp, self.cells[horizon.column]) * self.growth * self.size
            reach = widening * horizon.errors.at(xp, self.c, self._relative, abs(2 * level - 1))
            farther = xp.maximum(sign * (value - self.prediction) - reach, 0) + reach
            value = xp.where(widening > 0, self.prediction + sign * farther, value)
        if errors.unseen:
            doubt = self._doubt * float(abs(ndtri(level)))
            known = xp.maximum(sign * (value - self.prediction), 0)
            farther = xp.sqrt(known * known + doubt * doubt)
            value = xp.where(doubt > 0, self.prediction + sign * farther, value)
        return self._possible(value)

    def interval(self, coverage: float) -> list[Tensor]:
        """It leaves some room on each side of the prediction, which even the 0.95 quantile of a
        target that is nearly always 0 does not."""
        xp, tail = self.xp, (1 - coverage) / 2
        room = self._scale * (coverage**2 / 2) if self._errors.scales else 0
        low = xp.minimum(self.quantile(tail), self.prediction - room)
        high = -xp.minimum(-self.quantile(1 - tail), -(self.prediction + room))
        return [self._possible(low), self._possible(high)]

    def _possible(self, value: Tensor) -> Tensor:
        """Not below the floor, and the prediction of 0 itself for a row of no exposure."""
        exposure = self.model.encoding.exposure
        # An earlier release's model has no plan, and answers as it did.
        if exposure and self.model.plan:
            value = self.xp.where(self.cells[exposure.column] > 0, value, self.prediction)
        return self.xp.maximum(value, self.model.output.floors[self.c])

    @property
    def _errors(self) -> Errors:
        assert self.model.output.errors is not None
        return self.model.output.errors

    @cached_property
    def _relative(self) -> Tensor:
        return self.prediction / self.size if self.model.sizes else self.prediction

    @cached_property
    def _usual_error(self) -> Tensor:
        assert self._errors.scales is not None
        return self._errors.scales.scale(self.xp, self.c, self._relative) * self.size

    @cached_property
    def _scale(self) -> Tensor:
        usual = self._usual_error
        return usual if self.spread is None else usual * self.xp.clip(self.spread, *SPREADS)

    @cached_property
    def _doubt(self) -> Tensor:
        """The deviation that comes of a row's unseen categories, or 0 if it has none."""
        variances = [
            self.xp.equal(self.cells[each.column], 0).astype(float) * each.deviations[self.c] ** 2
            for each in self._errors.unseen
        ]
        return self._usual_error * self.xp.sqrt(sum(variances[1:], variances[0]))


def needed_columns(model: Model) -> list[str]:
    """Those whose cells the distributions read."""
    errors, horizon = model.output.errors, model.output.horizon
    unseen = [each.column for each in errors.unseen] if errors else []
    names = [*model.target_transform.columns, *unseen, *([horizon.column] if horizon else [])]
    return list(dict.fromkeys(names))


def distributions(
    xp: Namespace, model: Model, predictions: Tensor, spreads: Tensor | None, cells: Cells
) -> list[Distribution]:
    """One for each output, from the predictions and the `spread` networks' mean (N, outputs)."""
    size = model.target_transform.size(xp, cells)
    growth = model.trend.growth(xp, cells) if model.trend else None

    def column(values: Tensor | None, c: int, default: float | None = None) -> Tensor:
        return default if values is None else values[:, [c]]

    return [
        Distribution(
            xp,
            model,
            c,
            column(predictions, c),
            cells,
            size=column(size, c, 1),
            growth=column(growth, c, 1),
            spread=column(spreads, c),
        )
        for c in range(model.output.n_outputs)
    ]


def check(model: Model, levels: Any, coverage: float | None) -> None:
    """Either may be None, if it is not wanted."""
    if model.output.errors is None and (levels is not None or coverage is not None):
        option = "`interval`" if levels is None else "`quantiles`"
        raise ValueError(f"{option} needs the default model of a regression, a Tabular one.")
    if coverage is not None and not 0 < coverage < 1:
        raise ValueError(f"The coverage must lie between 0 and 1, such as 0.9; got {coverage}.")
    given = np.asarray([0.5] if levels is None else levels)
    is_list = given.ndim == 1 and given.size and given.dtype.kind in "iuf"
    if not (is_list and ((given > 0) & (given < 1)).all()):
        raise ValueError(f"Quantiles need a list of levels between 0 and 1; got {levels}.")


def quantiles(model: Model, rows: Any, outputs: Array, levels: Sequence[float]) -> Array:
    """(N, outputs, levels), for rows as read and their `forward` outputs."""
    check(model, levels, None)
    each = _distributions(model, rows, outputs)
    return np.stack([np.hstack([*map(d.quantile, levels)]) for d in each], axis=1)


def interval(model: Model, rows: Any, outputs: Array, coverage: float) -> Array:
    """Lower and upper bounds (N, outputs, 2)."""
    check(model, None, coverage)
    each = _distributions(model, rows, outputs)
    return np.stack([np.hstack(d.interval(coverage)) for d in each], axis=1)


def _distributions(model: Model, rows: Any, outputs: Array) -> list[Distribution]:
    spreads = model.mean_outputs(rows, of=model.spread_ensemble) if model.spread else None
    cells = model.encoding.cells(rows, needed_columns(model))
    return distributions(np, model, model.output.numbers(outputs), spreads, cells)

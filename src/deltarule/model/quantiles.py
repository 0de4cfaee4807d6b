"""A regression's quantiles and intervals, row by row. NumPy runs these, and so does the export.

A quantile is the prediction, plus the row's scale times a quantile of scaled out-of-fold errors.
The scale is the usual error of a prediction of that size, times what the `spread` networks say.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from deltarule.data.dataset import as_numbers
from deltarule.network.arrays import Array, Namespace, Tensor
from .errors import Errors
from .record import Model

SPREADS = 0.01, 20.0  # The least and the most that a row's scale is multiplied by.


@dataclass(frozen=True, eq=False)
class Distribution:
    """Of output `c`, for some rows. Tensors are columns (N, 1)."""

    xp: Namespace
    model: Model
    c: int
    prediction: Tensor
    spread: Tensor | None
    times: Tensor | None  # If the model has a horizon.

    def quantile(self, level: float) -> Tensor:
        """It never falls as the level rises."""
        xp, errors, output = self.xp, self._errors, self.model.output
        error = errors.at(xp, self.c, self.prediction, level)
        value = self.prediction + (error * self._scale if errors.scales else error)
        if errors.scales and errors.scales.zeros[self.c].max() > level:
            value = xp.where(
                errors.scales.zero_share(xp, self.c, self.prediction) > level, 0, value
            )
        if (horizon := output.horizon) and level != 0.5:
            widening = horizon.widening(xp, self.times)
            if trend := self.model.trend:
                widening = widening * trend.growth(xp, self.c, self.times)
            sign = 1 if level > 0.5 else -1
            reach = widening * horizon.errors.at(xp, self.c, self.prediction, abs(2 * level - 1))
            is_short = reach > sign * (value - self.prediction)
            forecast = xp.where(is_short, self.prediction + sign * reach, value)
            value = xp.where(widening > 0, forecast, value)
        return self._floored(value)

    def interval(self, coverage: float) -> list[Tensor]:
        """It leaves some room on each side of the prediction, which even the 0.95 quantile of a
        target that is nearly always 0 does not."""
        xp, tail = self.xp, (1 - coverage) / 2
        room = self._scale * (coverage**2 / 2) if self._errors.scales else 0
        low = xp.minimum(self.quantile(tail), self.prediction - room)
        high = -xp.minimum(-self.quantile(1 - tail), -(self.prediction + room))
        return [self._floored(low), high]

    def _floored(self, value: Tensor) -> Tensor:
        return self.xp.maximum(value, self.model.output.floors[self.c])

    @property
    def _errors(self) -> Errors:
        assert self.model.output.errors is not None
        return self.model.output.errors

    @cached_property
    def _scale(self) -> Tensor:
        assert self._errors.scales is not None
        scale = self._errors.scales.scale(self.xp, self.c, self.prediction)
        return scale if self.spread is None else scale * self.xp.clip(self.spread, *SPREADS)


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
    predictions, horizon = model.output.numbers(outputs), model.output.horizon
    times = as_numbers(rows[horizon.column])[:, None] if horizon else None
    spreads = None
    if count := len(model.spread):
        networks = replace(model, members=model.spread, member_weights=[1 / count] * count)
        spreads = networks.mean_outputs(rows)
    return [
        Distribution(np, model, c, y[:, None], None if spreads is None else spreads[:, [c]], times)
        for c, y in enumerate(predictions.T)
    ]

"""Inspecting the whole table, once, to settle what every fit of it will do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deltarule.data.counts import expanded, is_table_of_counts
from deltarule.data.dataset import Dataset
from deltarule.data.hashing import content_order
from deltarule.data.outliers import Limits, clipped, dwarfing_targets, target_slips
from deltarule.data.repeats import Repeats, find_repeats, parted, recurring_column, share_to_part
from deltarule.data.splits import split_method
from deltarule.data.targets import is_mostly_zero, suitable_loss, usual_positive, weighted
from deltarule.data.timeline import Timeline
from deltarule.model.plan import Choice, FitPlan
from deltarule.network.arrays import Array
from deltarule.network.losses import LOSSES, check_targets
from deltarule.notes import in_words, quote
from .constraints import with_constraints

_CLIPPED = "Training takes it for a typing slip and clips it, but any score counts it as it is."
_KEPT = "Training takes this as real, so correct it if it is mistyped."


class Wishes(NamedTuple):
    """What the user and the kind of model have settled already. None leaves it to the evidence."""

    loss: str | None
    parameters: Mapping[str, Any]  # The estimator's, among which is any that the loss takes.
    is_tabular: bool = False
    holds_rows_out: bool = False  # For validation or for a score.
    clips_slips: bool = False  # Among the targets.
    trend: bool | None = None
    counts: bool | None = None
    duplicates: bool | None = None
    choices: Sequence[Choice] = ()  # Those made in reading the table.
    place: Callable[[int], str] = "position {:,}".format  # Of a row in its source.


class Planned(NamedTuple):
    """A plan, with the rows as it has them: expanded if they are counts, and with their copies."""

    plan: FitPlan
    data: Dataset
    repeats: Repeats | None = None  # Whether or not they are taken for copies.
    timelines: Sequence[Timeline] = ()  # The plan's first.

    def of_rows(self, data: Dataset) -> "Planned":
        """For a fit to some of the rows that will only be scored, and so needs no intervals."""
        return Planned(replace(self.plan, intervals=False), data)


def plan_fit(data: Dataset, wishes: Wishes) -> Planned:
    """A Tabular model's rows are put in an order that their content fixes, so that the order in
    which they came can change nothing."""
    if wishes.is_tabular:
        data = weighted(data, None)
        data = data.take(content_order(data.X, data.y, data.weights, data.groups, data.times))
    plan = _with_task_and_loss(data, wishes)
    if wishes.parameters.get("monotonic_cst") is not None:
        plan = with_constraints(plan, data, wishes.parameters)
    if wishes.clips_slips:
        plan = _with_target_slips(plan, data, wishes.place)
    if not wishes.holds_rows_out:
        return Planned(plan, data)
    planned = _with_counts(Planned(plan, data), wishes)
    if not planned.plan.counts:
        planned = _with_duplicates(planned, wishes)
    return _with_time(planned, wishes)


def rows_to_train_on(planned: Planned) -> tuple[Dataset, Array]:
    """With slips clipped, and some copies parted; and whether each row has such a copy."""
    plan, data = planned.plan, planned.data
    if plan.target_limits:
        data = replace(data, y=clipped(data.y, plan.target_limits))
    if data.copies is None or split_method(data) != "rows":
        return data, np.zeros(len(data), bool)
    copies, is_parted = parted(data.copies, plan.parted_copies)
    return replace(data, copies=copies), is_parted


def with_validation(planned: Planned, rows: Dataset | None) -> tuple[FitPlan, Dataset | None]:
    """The plan for a fit that has the user's own validation rows, and those with slips clipped."""
    if rows is None:
        return planned.plan, None
    plan = replace(planned.plan, fine_tune=False)  # Every member trains on all the rows anyway.
    if plan.task != "regression":
        return plan, rows
    check_targets(plan.loss, rows.y.min())
    limits = target_slips(rows.X, rows.y, doubted_targets(planned.data))
    place = "validation row {:,}".format
    choices = [_slip(rows, each, lambda row: place(row + 1), _CLIPPED) for each in limits]
    return plan.decided(*choices), replace(rows, y=clipped(rows.y, limits))


def doubted_targets(data: Dataset) -> list[int]:
    """The columns of y that the user has not said to take as they are."""
    names = data.target_names
    return [c for c in range(data.y.shape[1]) if not (names and names[c] in data.trusted)]


def _with_task_and_loss(data: Dataset, wishes: Wishes) -> FitPlan:
    loss = wishes.loss or suitable_loss(data)
    parameter = LOSSES[loss].parameter
    value, positive = float(wishes.parameters[parameter]) if parameter else 0.0, None
    if data.task == "classification":
        positive = usual_positive(data.labels, data.prior(data.weights))
    elif data.task == "regression":
        check_targets(loss, data.y.min())
    plan = FitPlan(data.task, loss, value, positive, choices=list(wishes.choices))
    if wishes.is_tabular:
        # A closer fit to the past helps no forecast, and makes the rates of rare events too low.
        has_rare_events = LOSSES[loss].has_log_link and is_mostly_zero(data)
        fine_tune = data.times is None and not has_rare_events
        plan = replace(plan, fine_tune=fine_tune, intervals=data.task == "regression")
    if wishes.loss:
        return plan
    is_usual = loss == "squared_error"
    reason = "has an exposure" if data.exposure else "is mostly 0"
    reason = "" if is_usual else f", since the target is never negative and {reason}"
    text = f"Loss: {loss.replace('_', ' ')}{reason}. For another, give `loss`."
    return plan.decided(Choice("loss", text, is_routine=is_usual))


def _with_target_slips(plan: FitPlan, data: Dataset, place: Callable[[int], str]) -> FitPlan:
    columns = doubted_targets(data)
    if not (far := dwarfing_targets(data.X, data.y, columns)):
        return plan
    limits = target_slips(data.X, data.y, columns)
    kept = [each for each in far if each.column not in {slip.column for slip in limits}]
    choices = [_slip(data, each, place, _CLIPPED) for each in limits]
    choices += [replace(_slip(data, each, place, _KEPT), topic="large values") for each in kept]
    return plan.decided(*choices, target_limits=limits)


def _slip(data: Dataset, limits: Limits, place: Callable[[int], str], fate: str) -> Choice:
    y = data.y[:, limits.column]
    rows = np.flatnonzero((y < limits.low) | (y > limits.high))
    rows = rows[np.argsort(data.ids[rows])]
    cells = in_words([f"{y[row]:.15g} on {place(data.ids[row])}" for row in rows])
    name = data.target_names[limits.column] if data.target_names else None
    text = (
        f"The target{f' {quote(name)}' if name else ''} has {cells}, far beyond its other values, "
        f"{limits.low:g} to {limits.high:g}. {fate}"
    )
    if fate == _CLIPPED and data.schema and name in data.schema.columns:  # It came to `train`.
        text += f" If it is right, give `use={quote(name)}`."
    return Choice("slip", text, name)


def _with_counts(planned: Planned, wishes: Wishes) -> Planned:
    plan, data = planned.plan, planned.data
    if not (is_table_of_counts(data) if wishes.counts is None else wishes.counts):
        return planned
    text = "The rows are counts, so individuals are held out, not whole rows."
    if wishes.counts is None:
        text += " The same inputs come once with each outcome. If not, give `counts=False`."
    return Planned(plan.decided(Choice("counts", text), counts=True), expanded(data))


def _with_duplicates(planned: Planned, wishes: Wishes) -> Planned:
    plan, data = planned.plan, planned.data
    if wishes.duplicates is False:
        choice = Choice("duplicates", "Duplicates: none are sought, as you asked.", is_routine=True)
        return Planned(plan.decided(choice), data)
    if (repeats := find_repeats(data)) is None:
        return planned
    found = f"Duplicates: {repeats.n_extra:,} of {len(data):,} rows repeat another"
    if len(repeats.columns) < data.X.shape[1]:
        others = np.delete(np.array(data.names, object), repeats.columns)
        found += f", leaving aside {in_words([quote(name) for name in others])}"
    if data.folds is not None:
        return _with_copies_in_folds(planned, repeats, found)
    if not wishes.duplicates and (column := recurring_column(data, repeats)):
        text = (
            f"{found}. They are split like any rows, since each {quote(column)} keeps coming back. "
            "If they are copies made by mistake, give `duplicates=True`."
        )
        plan = plan.decided(Choice("duplicates", text, column), duplicates="recurring")
        return Planned(plan, data, repeats)
    share = 0.0 if wishes.duplicates else share_to_part(data, repeats)
    text = (
        f"{found}. They are taken for copies, so no row is scored by a model that saw its copy. "
        "If new rows will repeat these, give `duplicates=False`."
    )
    choice = Choice("duplicates", text, is_routine=repeats.n_extra < len(data) / 100)
    plan = plan.decided(choice, duplicates="copies", parted_copies=share)
    data = replace(data, copies=repeats.numbers, copy_columns=repeats.columns)
    return Planned(plan, data, repeats)


def _with_copies_in_folds(planned: Planned, repeats: Repeats, found: str) -> Planned:
    """The user's folds are taken as they are."""
    by_set = pd.Series(planned.data.folds).groupby(repeats.numbers)
    if not (count := int((by_set.transform("nunique") > 1).sum())):
        return planned
    text = (
        f"{found}, and {count:,} have a repeat in another of your folds. Unless new rows will "
        "repeat these too, the score flatters the model."
    )
    plan = planned.plan.decided(Choice("duplicates", text), duplicates="recurring")
    return Planned(plan, planned.data, repeats)


def _with_time(planned: Planned, wishes: Wishes) -> Planned:
    plan, data = planned.plan, planned.data
    if not (timelines := Timeline.candidates(data)):
        if wishes.trend:
            raise ValueError(
                "`trend=True` needs a column of three dates or more, or `time` as a column."
            )
        return planned
    column = timelines[0].column
    plan = replace(plan, time_column=column)
    if len(strays := timelines[0].strays):
        places = in_words([wishes.place(row) for row in np.sort(data.ids[strays])])
        text = f"Column {quote(column)} has dates far from the others: {places}."
        plan = plan.decided(Choice("dates", text, column))
    if wishes.is_tabular and data.task == "regression":
        trend = {None: "candidate", True: "full", False: "none"}[wishes.trend]
        plan = replace(plan, trend=trend)
        if column in plan.monotonic:  # A trend might go against the constraint.
            if wishes.trend:
                raise ValueError(f"`trend=True` cannot go with a constraint on {quote(column)}.")
            plan = replace(plan, trend="none")
        elif wishes.trend is False:
            plan = plan.decided(Choice("trend", "Trend: none, as you asked.", column, True))
    if data.times is not None:
        data = replace(data, time_column=column)
    return Planned(plan, data, planned.repeats, timelines)

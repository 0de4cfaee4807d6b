"""Each column's part in each prediction: Deep SHAP (Lundberg and Lee 2017), for a whole model.

The rescale rule shares out each member's output among its inputs, against a few references. The
parts are averaged over the members, and summed by the user's column.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deltarule.network.activations import ACTIVATIONS, SATURATED
from deltarule.network.architecture import Layer
from deltarule.network.arrays import Array
from deltarule.network.rescale import input_contributions, secant, split
from deltarule.training.memory import check_memory
from .decision import class_number
from .outputs import SMALLEST_PROBABILITY
from .record import Model
from .references import first_inputs, fit_references, reference_rows, reference_sample

BASELINE = "baseline"
CELLS_AT_A_TIME, FEWEST_ROWS = 1 << 16, 32  # Of the widest layer, so that a pass stays in cache.
ROUNDED_TO_1 = 1 - 1e-12


class Contributions(NamedTuple):
    columns: list[str]  # Those that the model uses.
    parts: Array  # (N, columns)
    baseline: Array  # (N,)

    @property
    def total(self) -> Array:
        return np.asarray(self.baseline + self.parts.sum(axis=1))

    def as_frame(self, names: list[str], index: Any = None) -> pd.DataFrame:
        """With a column for each of `names`, and the baseline last, under a name that is free."""
        places = {name: at for at, name in enumerate(names)}
        values = np.zeros((len(self.parts), len(names) + 1))
        values[:, [places[name] for name in self.columns]] = self.parts
        values[:, -1] = self.baseline
        title = BASELINE
        while title in names:
            title += "_"
        return pd.DataFrame(values, index, [*names, title], copy=False)


def chosen_output(model: Model, pos_label: Any = None, output: Any = None) -> int | None:
    """The number of the class, label or target to explain. None is each row's predicted class."""
    names = model.output_names
    if model.output.task != "classification":
        if pos_label is not None:
            raise ValueError("`pos_label` names a class. Choose a target or label with `output`.")
        if (output is None and len(names) == 1) or output in range(len(names)):
            return int(output or 0)
        if output in names:
            return names.index(output)
        choices = f"a number from 0 to {len(names) - 1}, or one of {names[:20]}"
        raise ValueError(f"Choose the `output` to explain: {choices}; got {output!r}.")
    if output is not None:
        raise ValueError(
            "`output` is for several targets or labels. Name a class with `pos_label`."
        )
    return model.positive if pos_label is None else class_number(model, pos_label)


def contributions(
    model: Model,
    rows: Any,
    chosen: Array | int | None,
    background: Any = None,
    n_threads: int | None = None,
) -> Contributions:
    """For rows as read, and the class, label or target that is `chosen` for each or for all.

    A row adds up to the prediction, the class's or label's log-odds, or a perceptron's score.
    `background` rows take the place of the typical training rows.
    """
    n_rows, columns = rows.shape[0], model.encoding.used_columns
    check_memory(24 * n_rows * len(columns), "Giving contributions", "Take fewer rows at a time.")
    y, output = model.forward(rows, n_threads=n_threads).astype(float), model.output
    chosen = np.broadcast_to(output.class_numbers(y) if chosen is None else chosen, n_rows)
    signs, references = _signs(model, chosen), None
    if background is not None:
        encoded = model.encode(reference_sample(background))
        references = fit_references(model.members, model.scaling, encoded)
    last_shares = model.encoding.last_shares(rows, background)
    found = _of_members(model, rows, signs, reference_rows(model, references), last_shares)
    total = totals(model, y, chosen)
    if output.task == "regression":
        return _adding_up_to(total, _in_target_units(model, rows, background, signs, found))
    if model.has_probabilities and not _classes_compete(model):
        # A probability that was rounded to 1 has lost its log-odds, but the members' sums have not.
        total = np.where((y * np.abs(signs)).sum(axis=1) > ROUNDED_TO_1, found.total, total)
    return _adding_up_to(total, found)


def rate_contributions(model: Model, rows: Any, *arguments: Any) -> Contributions:
    """The `contributions` to the prediction for each unit of exposure, if the model has one."""
    if (exposure := model.encoding.exposure) is None:
        return contributions(model, rows, *arguments)
    others = [encoder for encoder in model.encoding.encoders if encoder is not exposure]
    at_the_mean = replace(model, encoding=replace(model.encoding, encoders=others), profile=None)
    columns, parts, baseline = contributions(at_the_mean, rows, *arguments)
    return Contributions(columns, parts / exposure.mean, baseline / exposure.mean)


def totals(model: Model, y: Array, chosen: Array) -> Array:
    """What each row's contributions add up to, from the model's outputs y."""
    if model.output.task == "regression":
        return np.asarray((model.output.numbers(y) * _signs(model, chosen)).sum(axis=1))
    return _explained(model, _scores(model, y), _signs(model, chosen))


def _signs(model: Model, chosen: Array) -> Array:
    """(N, outputs). A lone output stands for the second class."""
    if (units := model.net.output.units) < model.output.n_outputs:
        return 2.0 * chosen[:, None] - 1
    return np.asarray(chosen[:, None] == np.arange(units), float)


def _of_members(
    model: Model, rows: Any, signs: Array, references: Array, last_shares: Array
) -> Contributions:
    """The weighted mean of the members' own. `signs` (N, outputs) pick what is explained."""
    encoding, scaling = model.encoding, model.scaling
    encoded, references = model.encode(rows), scaling.apply(references) if scaling else references
    parts, baseline = np.zeros((len(signs), len(encoding.used_columns))), np.zeros(len(signs))
    for places, stack in model.ensemble.stacks:
        net, r, K = stack.net, references[places], references.shape[1]
        weights = np.take(model.member_weights, places)
        size = max(FEWEST_ROWS, CELLS_AT_A_TIME // (K * len(places) * max(net.widths)))
        for block in (slice(start, start + size) for start in range(0, len(signs), size)):
            x = first_inputs(stack, encoded[block])
            x = np.concatenate([r, scaling.apply(x) if scaling else x], axis=1, dtype=stack.dtype)
            traces = stack.traces(x)
            sums = split(traces[-1].u.astype(float), K)
            delta, start = _head(model, net.output, *sums, signs[block])
            by_input = input_contributions(net, stack.blocks, traces, delta)
            mean = np.einsum("m,mnd->nd", weights, by_input)
            parts[block] += encoding.by_column(mean, last_shares[block])
            baseline[block] += weights @ start.mean(axis=0)
    return Contributions(encoding.used_columns, parts, baseline)


def _head(model: Model, layer: Layer, u: Array, r: Array, signs: Array) -> tuple[Array, Array]:
    """The secants (K, M, N, outputs) of what is explained, between the last layer's sums for the
    references r (K, M, 1, outputs) and for the rows u; and its values at the references."""

    def scores(u: Array) -> Array:
        cancels = ("softmax",) if _classes_compete(model) else ("logistic",)
        if model.has_probabilities and layer.activation in cancels:
            return layer.slope * u / model.output.temperature
        return _scores(model, ACTIVATIONS[layer.activation].function(np, u, layer.slope))

    delta = signs
    if _classes_compete(model):
        # The logarithmic means of the rivals' shares split the change in their log-sum-exp exactly.
        means = secant(np.exp, *(_rivals(scores(v), signs)[0] for v in (u, r)))
        delta = signs - means / means.sum(axis=-1, keepdims=True)
    return delta * secant(scores, u, r), _explained(model, scores(r), signs)


def _classes_compete(model: Model) -> bool:
    has_several = model.output.task == "classification" and model.net.output.units > 1
    return has_several and model.has_probabilities


def _scores(model: Model, y: Array) -> Array:
    """Outputs as calibrated log-odds or, where classes compete, log-probabilities."""
    if not model.has_probabilities:
        return y
    yes, no = (np.log(np.clip(p, SMALLEST_PROBABILITY, 1)) for p in (y, 1 - y))
    return np.asarray((yes if _classes_compete(model) else yes - no) / model.output.temperature)


def _rivals(scores: Array, signs: Array) -> tuple[Array, Array]:
    """Of the other classes: their log-softmax, and their log-sum-exp."""
    others = np.where(signs, -SATURATED, scores)
    whole = np.logaddexp.reduce(others, axis=-1)
    return others - whole[..., None], whole


def _explained(model: Model, scores: Array, signs: Array) -> Array:
    own: Array = (scores * signs).sum(axis=-1)
    return own - _rivals(scores, signs)[1] if _classes_compete(model) else own


def _in_target_units(
    model: Model, rows: Any, background: Any, signs: Array, found: Contributions
) -> Contributions:
    """Through the inverse of the model's `target_transform`."""
    columns, parts, baseline = found
    transform = model.target_transform
    if scaling := transform.scaling:
        parts = parts * (signs @ scaling.scale)[:, None]
        baseline = (scaling.restore(baseline[:, None]) * signs).sum(axis=1)

    def chosen(values: Array | float) -> Array:
        return np.asarray((values * signs).sum(axis=1))

    cells = transform.cells(rows)
    for adjustment in transform.adjustments:
        factor, offset = map(chosen, adjustment.line(np, cells))
        usual: list[Any] = [1.0, 0.0]  # A typical training row's prediction stays as it is.
        if background is not None:
            line = np.broadcast_arrays(*adjustment.line(np, transform.cells(background)))
            usual = [chosen(each.mean(axis=0)) for each in line]
        after = (baseline + parts.sum(axis=1)) * factor + offset
        baseline = baseline * usual[0] + usual[1]
        # As Shapley values would, the column and the networks share their interaction equally.
        parts = parts * (usual[0] + factor)[:, None] / 2
        parts[:, columns.index(adjustment.columns[0])] += after - baseline - parts.sum(axis=1)
    return Contributions(columns, parts, baseline)


def _adding_up_to(total: Array, found: Contributions) -> Contributions:
    """The rest is shared by size. It comes of rounding, of a floor at 0, and of an ensemble's
    averaging probabilities and not log-odds."""
    sizes, rest = np.abs(found.parts), total - found.total
    whole = sizes.sum(axis=1)
    sizes *= (rest / np.where(whole > 0, whole, np.inf))[:, None]
    return Contributions(found.columns, found.parts + sizes, found.baseline + rest * (whole == 0))

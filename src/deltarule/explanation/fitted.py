"""A fitted model with rows of a table: as its network sees them, or as reasons if it is Tabular."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from deltarule.data.dataset import Dataset
from deltarule.model.contributions import contributions
from deltarule.model.evaluation import Evaluation, named_frame
from deltarule.model.folding import as_network, live_layers
from deltarule.model.reasons import cell_text
from deltarule.model.record import Model, record_of
from deltarule.model.scaling import Scaling, check_finite
from deltarule.network.arrays import Array
from deltarule.network.backprop import forward, row_losses
from deltarule.network.losses import target_matrix
from deltarule.network.network import Network
from .exercise import Exercise, batch_rows, check_row
from .reasons import Account, Reasons
from .view import Scaled, View

MOST_ROWS = 2000  # That a perceptron is shown, or among which a row is chosen.
MOST_CLASSES = 3


def row_reasons(model: Model, row: pd.DataFrame, number: int) -> Reasons:
    """Of one row as read: for each target or label, the positive class, or the likeliest ones."""
    estimates = model.estimates(model.forward(row))[0]
    outputs = list(range(len(estimates)))
    if model.output.task == "classification":
        likeliest = np.argsort(-estimates, kind="stable")[:MOST_CLASSES].tolist()
        outputs = likeliest if model.positive is None else [model.positive]
    columns, parts, baselines = contributions(
        model, row.iloc[[0] * len(outputs)], np.array(outputs)
    )
    accounts = [
        Account(model.output_names[c], float(baseline), each, float(estimates[c]))
        for c, baseline, each in zip(outputs, baselines, parts, strict=True)
    ]
    cells = {name: cell_text(row[name].iloc[0]) for name in columns}
    return Reasons(number, cells, accounts, model.has_probabilities)


def fitted_exercise(
    fitted: Any, X: Any, y: Any, row: int | None, mode: str | None, batch_size: int | None
) -> Exercise:
    model = record_of(fitted)
    evaluation = Evaluation.of(model, X, y)
    check_row(row, len(data := evaluation.data))
    names = _spoken(model, evaluation.names)
    if model.estimator == "Perceptron":
        return _perceptron(model, data, row, names)
    rows = batch_rows(len(data), row, mode, batch_size)
    if row is not None or len(rows) > 1 or len(data) == 1:
        return _mlp(model, data, rows, names)
    # A trained model gets most rows so nearly right that their steps show nothing.
    first = _mlp(model, data, np.arange(min(len(data), MOST_ROWS)), names)
    last = forward(np, first.network.architecture, first.network.parameters, first.X)[-1]
    losses = row_losses(np, first.network.architecture, last.u, last.z, first.targets)
    which = "the rows" if len(data) <= MOST_ROWS else f"the first {MOST_ROWS:,} rows"
    note = f"Of {which}, this one has the largest loss."
    return _mlp(model, data, losses.argmax(keepdims=True), names, note)


def _mlp(model: Model, data: Dataset, rows: Array, names: list[str], *said: str) -> Exercise:
    """The step is taken where training takes it: on the live weights, in scaled units."""
    data, inputs, outputs = data.take(rows), model.scaling, model.output.scaling
    x, t, frame = _inputs(model, data), _targets(model, data), named_frame(model, data.X)
    notes = [
        *said,
        "This is a plain SGD step from the model's present weights. It leaves out any momentum, "
        "Adam, penalty, dropout, label smoothing, frozen layer or row weight that training used.",
    ]
    if model.settings.get("solver") == "muon":
        notes.append(
            "The model was trained by Muon, which starts from the very gradients shown here. Left "
            "out is what it then does in a hidden layer: it adds the gradient to a momentum, makes "
            "that matrix nearly orthogonal, and steps along it."
        )
    if model.output.task == "classification" and len(rows) == 1:
        notes.append(f"The row's class is {model.output_names[data.y[0]]}.")
        if model.net.output.units == 1:
            notes[-1] += f" The one output y stands for {names[1]}, so its target is {t[0, 0]:g}."
    if len(missing := frame.columns[frame.isna().any()]):
        notes.append(f"The model imputes the missing values of {', '.join(missing)}.")
    if inputs or outputs:
        scaled = " and ".join(s for s, on in (("inputs", inputs), ("targets", outputs)) if on)
        notes.append(
            f"The model standardises its {scaled}. All that follows is in those units, as in "
            "training, so the weights differ from coefs_."
        )
    view = view_of(model, notes, names)
    n = slice(None) if len(rows) > 1 else 0
    view = replace(view, scaled_inputs=Scaled(x[n], inputs) if inputs else None)
    view = replace(view, scaled_target=Scaled(t[n], outputs) if outputs else None)
    x, t = inputs.apply(x) if inputs else x, outputs.apply(t) if outputs else t
    network, rate = as_network(model, live_layers(model)), model.settings.get("learning_rate_init")
    return Exercise(network, x, t, rate or 0.001, row_numbers=rows + 1, view=view)


def _perceptron(model: Model, data: Dataset, row: int | None, names: list[str]) -> Exercise:
    spaced = np.linspace(0, len(data) - 1, min(len(data), MOST_ROWS)).round().astype(int)
    rows = spaced
    if row is not None:  # The others are wanted only to draw the plane.
        rows = np.union1d(rows[: None if model.net.n_inputs == 2 else 0], [row])
    notes = [
        f"Here t is 1 for {names[1]} and -1 for {names[0]}."
        if len(names) == 2
        else "Each class has a unit, whose target is 1 for that class and -1 for the others."
    ]
    if row is None and len(rows) < len(data):
        notes.append(f"It is shown {len(rows):,} evenly spaced rows of the {len(data):,}.")
    if model.settings.get("penalty") or model.settings.get("class_weight"):
        notes.append("This is the plain rule, without the penalty or class weights of training.")
    shown = data.take(rows)
    X, t = _inputs(model, shown), 2 * _targets(model, shown) - 1
    ([W], [b]), given = live_layers(model), model.settings
    rule = given.get("eta0", 1.0), given.get("fit_intercept", True)
    if model.encoding.schema and model.input_means is not None and len(data) > 1:
        # A table's was trained on standardised columns. Its file keeps only the raw weights.
        sample = data.take(spaced)
        scale = Scaling.fit(_inputs(model, sample), np.arange(len(sample)), sample.y).scale
        shift, scale = model.input_means * rule[1], np.where(scale > 0, scale, 1)
        X, W, b = (X - shift) / scale, W * scale[:, None], b + shift @ W
        notes.append(
            "The columns are standardised, as they were in training, so the weights differ from "
            "coef_. The boundary is the same."
        )
    network = Network([W], [b], "step")
    place, mode = None if row is None else int(rows.searchsorted(row)), given.get("mode", "online")
    view = view_of(model, notes, names)
    return Exercise(network, X, t, *rule, place, mode, row_numbers=rows + 1, view=view)


def _spoken(model: Model, names: list[str]) -> list[str]:
    """Of the outputs. A class that is a number would be taken for a value."""
    has_classes = model.output.task == "classification"
    return [f"class {n}" if has_classes and n.lstrip("-").isdigit() else n for n in names]


def view_of(model: Model, notes: Sequence[str] = (), names: list[str] | None = None) -> View:
    """With the model's labels for its inputs and, unless they have `names`, for its outputs."""
    names = names or _spoken(model, model.output_names)
    outputs = names[-model.net.output.units :]  # A lone output stands for the second class.
    return View(
        input_labels=model.encoding.feature_names,
        output_labels=outputs,
        has_classes=model.output.task == "classification",
        notes=notes,
    )


def _inputs(model: Model, data: Dataset) -> Array:
    X = model.encode(data.X)
    check_finite(numbers := np.asarray(X.toarray() if hasattr(X, "toarray") else X, np.float64))
    return numbers


def _targets(model: Model, data: Dataset) -> Array:
    """What the outputs should be (N, C), before any scaling."""
    if data.task == "classification" and data.y.max() >= model.output.n_outputs:
        assert data.labels is not None
        raise ValueError(
            f"The model has no class {data.labels[data.y.max()]!r}, so it has no target for that "
            f"row. Its classes are {model.output_names}."
        )
    t: Array = target_matrix(np, data.y, model.output.n_outputs).astype(float)
    return t[:, -model.net.output.units :]

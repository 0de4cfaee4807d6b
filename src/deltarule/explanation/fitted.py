"""A fitted MLP or perceptron, with rows of a table as its network sees them."""

from typing import Any

import numpy as np

from deltarule.explanation.exercise import Exercise, check_row
from deltarule.explanation.scenes import Scaled, View
from deltarule.model.folding import as_network, live_layers
from deltarule.model.record import Model, record_of
from deltarule.model.scaling import check_finite
from deltarule.model.scores import class_numbers
from deltarule.network.arrays import Array
from deltarule.network.network import Network
from deltarule.report.sample import checked_targets, output_names, row_count
from deltarule.tables.frames import as_frame, is_frame

MOST_PERCEPTRON_ROWS = 2000


def fitted_exercise(fitted: Any, X: Any, y: Any, row: int | None) -> Exercise:
    model = record_of(fitted)
    if len(model.members) > 1 or model.net.embedding:
        raise ValueError(
            f"A {model.estimator} is an ensemble with learned encodings, too much to follow by "
            "hand. Explain an MLP (`deltarule train --hidden 4`), or use `deltarule report`."
        )
    if not (n_rows := row_count(X)):
        raise ValueError("There are no rows to explain.")
    check_row(row, n_rows)
    names, y = output_names(model, y), checked_targets(model, y, n_rows)
    if model.output.task == "classification":
        names = [f"class {name}" if name.lstrip("-").isdigit() else name for name in names]
    if model.estimator == "Perceptron":
        return _perceptron(model, X, y, row, names)
    return _mlp(model, X, y, row or 0, names)


def _mlp(model: Model, X: Any, y: Array, row: int, names: list[str]) -> Exercise:
    """The step is taken where training takes it: on the live weights, in scaled units."""
    rows, inputs, outputs = np.array([row]), model.scaling, model.output.scaling
    x, t = _inputs(model, X, rows), _targets(model, y[rows])
    notes = [
        "This is a plain SGD step from the model's present weights. It leaves out any momentum, "
        "Adam, penalty, dropout or row weight that training used."
    ]
    if model.output.task == "classification":
        notes.append(f"The row's class is {y[row]}.")
    if inputs or outputs:
        scaled = " and ".join(s for s, on in (("inputs", inputs), ("targets", outputs)) if on)
        notes.append(
            f"The model standardises its {scaled}. All that follows is in those units, as in "
            "training, so the weights differ from coefs_."
        )
    view = View(
        input_labels=_input_labels(model),
        output_labels=names[-t.shape[1] :],  # A lone output stands for the second class.
        notes=notes,
        scaled_inputs=Scaled(x[0], inputs) if inputs else None,
        scaled_target=Scaled(t[0], outputs) if outputs else None,
    )
    x, t = inputs.apply(x) if inputs else x, outputs.apply(t) if outputs else t
    rate = model.settings.get("learning_rate_init", 0.001)
    return Exercise(
        as_network(model, live_layers(model)), x, t, rate, row_numbers=rows + 1, view=view
    )


def _perceptron(model: Model, X: Any, y: Array, row: int | None, names: list[str]) -> Exercise:
    rows = np.linspace(0, len(y) - 1, min(len(y), MOST_PERCEPTRON_ROWS)).round().astype(int)
    if row is not None:  # The others are wanted only to draw the plane.
        rows = np.union1d(rows[: None if model.net.n_inputs == 2 else 0], [row])
    notes = [
        f"Here t is 1 for {names[1]} and -1 for {names[0]}."
        if len(names) == 2
        else "Each class has a unit, whose target is 1 for that class and -1 for the others."
    ]
    if row is None and len(rows) < len(y):
        notes.append(f"It is shown {len(rows):,} evenly spaced rows of the {len(y):,}.")
    if model.settings.get("penalty") or model.settings.get("class_weight"):
        notes.append("This is the plain rule, without the penalty or class weights of training.")
    return Exercise(
        Network(*live_layers(model), "step"),
        _inputs(model, X, rows),
        2 * _targets(model, y[rows]) - 1,
        learning_rate=model.settings.get("eta0", 1.0),
        update_biases=model.settings.get("fit_intercept", True),
        row=None if row is None else int(np.searchsorted(rows, row)),
        mode=model.settings.get("mode", "online"),
        row_numbers=rows + 1,
        view=View(
            input_labels=_input_labels(model),
            output_labels=names[-model.net.output.units :],
            notes=notes,
        ),
    )


def _input_labels(model: Model) -> list[str]:
    return model.encoding.plain_names if model.encoding else model.columns or []


def _inputs(model: Model, X: Any, rows: Array) -> Array:
    if hasattr(X, "tocsr"):
        part = X.tocsr()[rows].toarray()
    else:
        part = as_frame(X).iloc[rows] if is_frame(X) else np.asarray(X)[rows]
    numbers = np.asarray(model.encode(part), np.float64)
    check_finite(numbers)
    return numbers


def _targets(model: Model, y: Array) -> Array:
    """What the outputs should be (N, C), before any scaling."""
    labels = model.output.labels
    if labels is None or model.output.task != "classification":
        return y
    numbers, found = class_numbers(labels, y)
    if len(found) > len(labels):
        raise ValueError(
            f"The model has no class {found[len(labels)]!r}, so it has no target for that row. "
            f"Its classes are {labels.tolist()}."
        )
    one_hot: Array = (numbers[:, None] == np.arange(len(labels))).astype(float)
    return one_hot[:, -model.net.output.units :]

"""From a TOML file, a network or a fitted model to its explanation."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from deltarule.network.handwritten import blaming
from deltarule.network.network import DEFAULT_RATE, Network, as_rows
from .exercise import Exercise, check_row
from .forward_scenes import pass_forward
from .mistakes import follow_mistakes
from .network_file import read_network_file
from .result import Explanation
from .step import take_step
from .view import View


def explain(
    source: Any,
    X: Any = None,
    y: Any = None,
    *,
    row: int | None = None,
    learning_rate: float | None = None,
    update_biases: bool | None = None,
    batch_size: int | None = None,
    epochs: int | None = None,
    mode: str | None = None,
    from_zero: bool = False,
) -> Explanation:
    """A training step with every number. Nothing that is passed in is changed.

    `source` is the path of a TOML network, or else a `Network` or a fitted MLP or perceptron with
    rows `X` and their targets `y`. `row` is an index: by default 0 or, for a fitted MLP, that of
    the largest loss. `learning_rate` and `update_biases` replace the source's own.

    `batch_size` takes a step on that many rows from `row` on, in matrix form, and `mode="batch"` on
    all the rows. A network with hidden step units has no gradient, and is shown forward.

    A perceptron that is given no `row` goes through them all, in the `mode` "online" or "batch",
    for at most `epochs`. With `from_zero` it starts again from weights of 0.

    A Tabular model is too large to follow by hand. It shows each column's contribution to the
    prediction for that row, and needs no `y`.

    Returns an `Explanation`: print it, `save` it as a page, or read its numbers with `to_dict`.
    """
    changes: dict[str, Any] = {"learning_rate": learning_rate, "update_biases": update_biases}
    changes |= {"epochs": epochs, "mode": mode, "batch_size": batch_size}
    model = getattr(source, "model_", source)
    if not (hasattr(model, "encoding") and model.encoding.embedded):
        return work_through(exercise_of(source, X, y, row, mode, batch_size), from_zero, **changes)
    if X is None:
        raise ValueError("A Tabular model needs rows X, to be explained.")
    rows = model.encoding.read(X)
    check_row(row := 0 if row is None else row, len(rows))
    return give_reasons(model, rows.iloc[[row]], int(row) + 1, from_zero, **changes)


def give_reasons(model: Any, row: Any, number: int, from_zero: bool, **changes: Any) -> Explanation:
    """For a Tabular model and one row as read. What would change a step is refused."""
    from .fitted import row_reasons  # It loads pandas.

    for name, value in (changes | {"from_zero": from_zero or None}).items():
        if value is not None:
            raise ValueError(f"`{name}` is for a training step. A Tabular model shows its reasons.")
    return Explanation(row_reasons(model, row, number), View())


def exercise_of(
    source: Any, X: Any, y: Any, row: int | None, mode: str | None = None, size: int | None = None
) -> Exercise:
    """The `mode` and batch `size` say which rows a fitted MLP must encode."""
    if isinstance(source, str | os.PathLike):
        if X is not None or y is not None:
            raise ValueError("A TOML network has its own rows. Load a model with deltarule.load.")
        with blaming(os.fspath(source)):
            exercise = read_network_file(source)
        return exercise if row is None else replace(exercise, row=row)
    if X is None or y is None:
        raise ValueError("A network or model needs rows X and their targets y, to be explained.")
    if isinstance(source, Network):
        widths = source.architecture.widths
        X, y = as_rows("inputs", X, widths[0]), as_rows("targets", y, widths[-1])
        return Exercise(source, X, y, DEFAULT_RATE, row=row)
    from .fitted import fitted_exercise  # It loads pandas.

    return fitted_exercise(source, X, y, row, mode, size)


def work_through(exercise: Exercise, from_zero: bool = False, **changes: Any) -> Explanation:
    """Explain it, with those of the `changes` that are not None."""
    changes = {name: value for name, value in changes.items() if value is not None}
    if not exercise.is_perceptron and (from_zero or "epochs" in changes):
        raise ValueError("Epochs and starting from zero are only for a perceptron.")
    if exercise.is_perceptron and "batch_size" in changes:
        raise ValueError('A perceptron has no `batch_size`. `mode="batch"` takes all its rows.')
    if from_zero:
        W, b = exercise.network.weights[0], exercise.network.biases[0]
        changes["network"] = Network([np.zeros_like(W)], [np.zeros_like(b)], "step")
    exercise = replace(exercise, **changes)
    if exercise.is_perceptron:
        return Explanation(follow_mistakes(exercise), exercise.view)
    numbers = take_step(exercise) if exercise.has_gradient else pass_forward(exercise)
    return Explanation(numbers, exercise.view)

"""An exercise from a hand-written network's file."""

from typing import Any

from deltarule.files import PathLike
from deltarule.network.handwritten import KEYS, check_keys, read_network
from deltarule.network.network import DEFAULT_RATE, as_rows
from .exercise import Exercise, check_row
from .view import View


def read_network_file(path: PathLike) -> Exercise:
    network, document = read_network(path)
    if "step" in network.activations and len(network.activations) > 1:  # It takes no step.
        document.setdefault("learning_rate", DEFAULT_RATE)
    check_keys(document, KEYS, ["inputs", "targets", "learning_rate"])
    X = as_rows("inputs", document["inputs"], network.architecture.widths[0])
    targets = as_rows("targets", document["targets"], network.architecture.widths[-1])
    check_row(row := document.get("row"), len(X), first=1)
    rule = _some(document, "learning_rate", "update_biases", "mode", "batch_size", "epochs")
    view = View(**_some(document, "title", "digits"))
    exercise = Exercise(network, X, targets, row=row and row - 1, view=view, **rule)
    idle = ("loss", "loss_parameter", "batch_size") if exercise.is_perceptron else ("epochs",)
    for key in _some(document, *idle):
        kind = "not for" if exercise.is_perceptron else "only for"
        raise ValueError(f"{key} is {kind} a perceptron, which is one step layer. Remove it.")
    return exercise


def _some(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: table[key] for key in keys if key in table}

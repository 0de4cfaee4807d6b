"""A small network and its rows, written by hand in TOML. Each mistake names its key."""

import difflib
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from deltarule.files import PathLike
from .activations import ACTIVATIONS, ALIASES
from .architecture import Layer
from .arrays import Array
from .network import Network, as_rows, finite_array

TEXT, NUMBER = "text in quotes", "a number"
NUMBERS, LAYERS = "numbers, in square brackets", "a [[layers]] section for each layer"
# What each key holds. Those with None are checked by whatever takes them.
KEYS = {
    **dict.fromkeys(["inputs", "targets"], NUMBERS),
    **dict.fromkeys(["learning_rate", "loss_parameter"], NUMBER),
    **dict.fromkeys(["title", "loss", "mode"], TEXT),
    **dict.fromkeys(["update_biases", "row", "batch_size", "epochs", "digits"]),
    "layers": LAYERS,
}
LAYER_KEYS = {"activation": TEXT, "slope": NUMBER, "weights": NUMBERS, "biases": NUMBERS}
LIMITS = {"huber": np.inf, "quantile": 1, "tweedie": 2}  # Of a loss's parameter.


def read_network(path: PathLike) -> tuple[Network, dict[str, Any]]:
    """The file's network, and all its keys."""
    try:
        document = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(
            "This is not a TOML network in UTF-8. If it is a saved model, give its data too."
        ) from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"This is not valid TOML. {error}.") from None
    check_keys(document, KEYS, ["layers"])
    return _network(document), document


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Begin any complaint with where its cause is."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def _network(document: dict[str, Any]) -> Network:
    weights: list[Array] = []
    biases, tables = [], document["layers"]
    for number, table in enumerate(tables, start=1):
        with blaming(f"layer {number}"):
            check_keys(table, LAYER_KEYS, ["activation", "weights", "biases"])
            _check_activation(table, last=number == len(tables))
            biases.append(finite_array("biases", np.array(table["biases"], object, ndmin=1), 1))
            weights.append(as_rows("weights", table["weights"], len(biases[-1])))
            n_inputs = weights[-2].shape[1] if number > 1 else len(weights[0])
            if weights[-1].shape != (n_inputs, len(biases[-1])):
                rows, columns = weights[-1].shape
                raise ValueError(
                    f"weights must have a row for each input ({n_inputs}) and a column for each of "
                    f"the biases ({len(biases[-1])}); got {rows} by {columns}."
                )
    loss, parameter = document.get("loss", "squared_error"), document.get("loss_parameter")
    if parameter is not None and not 0 < parameter < LIMITS.get(loss, 0):
        raise ValueError(
            "loss_parameter is the threshold of the huber loss, above 0; the quantile of the "
            f"quantile loss, between 0 and 1; or Tweedie's power; got {parameter} for {loss}."
        )
    activations, slopes = ([table.get(key) for table in tables] for key in ("activation", "slope"))
    with blaming("loss"):  # All else has been checked.
        return Network(weights, biases, activations, loss, slopes=slopes, loss_parameter=parameter)


def _check_activation(table: dict[str, Any], last: bool) -> None:
    name = table["activation"]
    barred = {"mish", *([] if last else ["softmax"])}
    if name not in (
        choices := [known for known in [*ACTIVATIONS, *ALIASES] if known not in barred]
    ):
        raise ValueError(f"activation must be one of {', '.join(choices)}; got {name!r}.")
    Layer(1, ALIASES.get(name, name), table.get("slope", 1.0))  # Refuses a slope it cannot have.


def check_keys(table: dict[str, Any], kinds: dict[str, Any], required: list[str]) -> None:
    for key, value in table.items():
        if key in KEYS and key not in kinds:
            raise ValueError(f"{key} belongs at the top of the file, above the first [[layers]].")
        if key not in kinds:
            close = difflib.get_close_matches(key, kinds, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(kinds)}."
            raise ValueError(f"There is no key {key!r}. {hint}")
        if not _holds(value, kinds[key]):
            raise ValueError(f"{key} must be {kinds[key]}; got {value!r}.")
    for key in required:
        if key not in table:
            stray = any(key in layer for layer in table.get("layers", []))
            where = " at the top of the file, above the first [[layers]]" if stray else ""
            raise ValueError(f"{key} is missing. Give {kinds[key]}{where}.")


def _holds(value: object, kind: str | None) -> bool:
    if kind == LAYERS:
        return isinstance(value, list) and {type(part) for part in value} == {dict}
    if kind == NUMBERS and isinstance(value, list):
        return all(_holds(part, NUMBERS) for part in value)
    return kind is None or type(value) in ((str,) if kind == TEXT else (int, float))

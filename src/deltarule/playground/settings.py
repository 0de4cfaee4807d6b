"""All that can be set on the page, with its limits. The page's address holds the same as text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qsl, urlencode

from deltarule.network.activations import ACTIVATIONS
from deltarule.notes import in_words, quote
from .lessons import LESSONS
from .ready_sets import READY_SETS
from .rows import Point, UserTable

MOST_LAYERS, MOST_UNITS, MOST_POINTS = 8, 128, 500


class Number(NamedTuple):
    label: str
    stops: Sequence[float]  # Of its slider. Any value from the first to the last may be typed.

    def parse(self, text: str) -> float:
        low, high = self.stops[0], self.stops[-1]
        is_whole = all(isinstance(stop, int) for stop in self.stops)
        value = _number(text)
        if not low <= value <= high or (is_whole and value % 1):
            kind = "a whole number" if is_whole else "a number"
            raise ValueError(
                f"{self.label} must be {kind} from {low:,} to {high:,}; got {quote(text)}."
            )
        return int(value) if is_whole else value


class Choice(NamedTuple):
    label: str
    options: Mapping[str, str] = {}  # Each one's words.


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


NUMBERS = {
    "size": Number("Points", (4, 10, 20, 40, 60, 100, 200, 300, 500, 700, 1000)),
    "noise": Number("Noise", (0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1)),
    "slope": Number("Steepness", (0.01, 0.1, 0.25, 0.5, 1, 2, 4, 10, 30)),
    "seed": Number("Seed", (0, 2**32 - 1)),
    "batch": Number("Batch size", (2, 5, 10, 20, 50, 100, 200, 500, 1000)),
    "rate": Number(
        "Learning rate", (1e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100)
    ),
    "momentum": Number("Momentum", (0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)),
    "alpha": Number("L2 penalty", (0, 1e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)),
    "dropout": Number("Dropout", (0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)),
}
CHOICES = {
    "lesson": Choice("The lesson", {"": ""} | {key: each.name for key, each in LESSONS.items()}),
    "data": Choice("The data", {key: each.title for key, each in READY_SETS.items()}),
    "columns": Choice("Learn from", {"drawn": "Drawn columns", "all": "All columns"}),
    "across": Choice("Across"),
    "up": Choice("Up"),
    "rule": Choice("Rule", {"backpropagation": "Backpropagation", "perceptron": "Perceptron"}),
    "activation": Choice(
        "Activation",
        {
            "tanh": "tanh",
            "logistic": "Sigmoid",
            "relu": "ReLU",
            "leaky_relu": "Leaky ReLU",
            "elu": "ELU",
            "softplus": "Softplus",
            "gelu": "GELU",
            "silu": "SiLU",
            "identity": "None (linear)",
        },
    ),
    "init": Choice(
        "Initial weights",
        {"glorot": "Glorot", "he": "He", "0.01": "Small, ±0.01", "3": "Large, ±3", "0": "All zero"},
    ),
    "loss": Choice("Loss"),
    "mode": Choice("Steps", {"online": "Online", "minibatch": "Minibatch", "batch": "Batch"}),
    "solver": Choice("Solver", {"sgd": "SGD", "adam": "Adam", "muon": "Muon"}),
    "speed": Choice(
        "Speed", {f"{n}": f"{n:,} steps/s" for n in (2, 10, 50, 300, 3000)} | {"inf": "Full speed"}
    ),
}
LOSSES = {
    "classification": {"cross_entropy": "Cross-entropy", "squared_error": "Squared error"},
    "regression": {
        "squared_error": "Squared error",
        "absolute_error": "Absolute error",
        "huber": "Huber",
    },
}
# Small initial weights leave the pictures of the first layer to what it learns.
FOR_IMAGES = {"hidden": (100,), "activation": "relu", "init": "0.01", "batch": 50}
NEED_A_NEW_NETWORK = ("data", "columns", "across", "up", "rule", "hidden", "init", "seed")


@dataclass(frozen=True)
class Settings:
    lesson: str = ""
    data: str = "moons"  # A ready set, or "table".
    size: int = READY_SETS["moons"].size
    noise: float = READY_SETS["moons"].noise
    columns: str = "drawn"
    across: str = ""  # The table's columns that are drawn. With no `up`, the picture is a curve.
    up: str = ""
    rule: str = "backpropagation"
    hidden: tuple[int, ...] = (6, 4)
    activation: str = "tanh"
    slope: float = 1.0
    init: str = "glorot"
    seed: int = 0
    loss: str = "cross_entropy"
    mode: str = "minibatch"
    batch: int = 20
    solver: str = "sgd"
    rate: float = 0.3
    momentum: float = 0.0
    alpha: float = 0.0
    dropout: float = 0.0
    speed: str = "300"
    points: tuple[Point, ...] = ()

    @classmethod
    def at(cls, address: str, table: UserTable | None) -> Self:
        """From the part of an address after its #. What that leaves out is its lesson's first
        setup, or else the default."""
        given = dict(parse_qsl(address.removeprefix("#"), keep_blank_values=True))
        if lesson := LESSONS.get(given.get("lesson", "")):
            first = next(iter(lesson.setups.values()))
            given = dict(parse_qsl(f"{lesson.shared}&{first}")) | given
        return cls().changed(({"data": "table"} if table else {}) | given, table)

    @property
    def texts(self) -> dict[str, str]:
        texts = {name: _text(value) for name, value in asdict(self).items()}
        return texts | {"points": ";".join(map(_text, self.points))}

    @property
    def address(self) -> str:
        idle = {"size", "noise", "points"} if self.data == "table" else {"columns", "across", "up"}
        idle |= {name for name in ("lesson", "points") if not getattr(self, name)}
        texts = {name: text for name, text in self.texts.items() if name not in idle}
        return "#" + urlencode(texts, safe=",;")

    @property
    def is_perceptron(self) -> bool:
        return self.rule == "perceptron"

    @property
    def drawn_columns(self) -> list[str]:
        """Of a table. There are none when the network learns from all."""
        return [name for name in (self.across, self.up) if name and self.columns == "drawn"]

    @property
    def idle(self) -> list[str]:
        """The settings that have no effect beside the others."""
        is_linear = self.is_perceptron or not self.hidden
        without_effect = {
            "size noise": self.data in ("table", "blank"),
            "columns": self.data != "table",
            "across up": self.data != "table" or self.columns == "all",
            "hidden init seed loss solver alpha": self.is_perceptron,
            "activation dropout": is_linear,
            "slope": is_linear or ACTIVATIONS[self.activation].default_slope is None,
            "momentum": self.is_perceptron or self.solver == "adam",
            "batch": self.mode != "minibatch",
        }
        return [name for names, holds in without_effect.items() if holds for name in names.split()]

    def options(self, name: str, table: UserTable | None) -> Mapping[str, str]:
        """What can be chosen for one of the `CHOICES`, beside the choices that come before it."""
        options = CHOICES[name].options
        if name == "lesson":
            return options
        if name == "data":
            return {**options, "table": table.path.name} if table else options
        drawable = {n: n for n in table.drawable} if table and self.data == "table" else {}
        task = table.task if table and self.data == "table" else READY_SETS[self.data].task
        if name == "across":
            return drawable or {"": "None"}
        if name == "up":
            return _without(drawable, self.across) | {"": "None"}
        if name == "columns" and self.data == "table" and not drawable:
            return _without(options, "drawn")
        if name == "rule" and task == "regression":
            return _without(options, "perceptron")
        if name == "mode" and self.is_perceptron:
            return _without(options, "minibatch")
        return LOSSES[task] if name == "loss" else options

    def changed(self, given: Mapping[str, str], table: UserTable | None) -> Self:
        """With the `given` texts, and with whatever else must change to suit them."""
        if unknown := [quote(name) for name in given if name not in vars(self)]:
            raise ValueError(f"There is no setting {in_words(unknown, 'or')}.")
        values = self._implied(given, table)
        values |= {name: _parsed(name, text) for name, text in given.items()}
        new = replace(self, **values)
        for name, choice in CHOICES.items():
            if getattr(new, name) in (options := new.options(name, table)):
                continue
            if name in given:
                raise ValueError(_not_offered(choice, given[name], options))
            new = replace(new, **{name: next(iter(options))})  # type: ignore[arg-type]
        return new

    def _implied(self, given: Mapping[str, str], table: UserTable | None) -> dict[str, Any]:
        """What a new data set or activation starts with."""
        values: dict[str, Any] = {}
        if activation := ACTIVATIONS.get(given.get("activation", "")):
            values["slope"] = activation.default_slope or 1.0
        if ready := READY_SETS.get(given.get("data", "")):
            values |= {"size": ready.size, "noise": ready.noise, "points": ()}
        elif table and given.get("data") == "table":
            values |= {"columns": "all", "rate": 0.03, "points": ()}
            if table.all_columns.image_side:
                values |= FOR_IMAGES | {"up": table.drawable[1]}
            elif drawn := table.first_drawn:
                values |= {"columns": "drawn", "across": drawn[0], "up": [*drawn, ""][1]}
        if "data" in given and "lesson" not in given:
            values["lesson"] = ""
        if "data" in given:
            values["loss"] = None  # It becomes the task's own.
        return values


def _without(options: Mapping[str, str], name: str) -> dict[str, str]:
    return {key: words for key, words in options.items() if key != name}


def _not_offered(choice: Choice, text: str, options: Mapping[str, str]) -> str:
    if choice is CHOICES["data"] and text == "table":
        return "This address is for a table. Start the playground with one, and use its address."
    listed = in_words([quote(name) for name in options if name], "or")
    return f"{choice.label} cannot be {quote(text)} here." + f" Choose {listed}." * bool(listed)


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_text, value))
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _parsed(name: str, text: str) -> Any:
    if name in NUMBERS:
        return NUMBERS[name].parse(text)
    if name == "hidden":
        widths = text.split(",") if text else []
        if len(widths) > MOST_LAYERS:
            raise ValueError(f"There can be at most {MOST_LAYERS} hidden layers.")
        return tuple(map(Number("A layer's units", (1, MOST_UNITS)).parse, widths))
    return _points(text) if name == "points" else text


def _points(text: str) -> tuple[Point, ...]:
    listed = [each.split(",") for each in text.split(";") if each]
    if len(listed) > MOST_POINTS:
        raise ValueError(f"At most {MOST_POINTS} points can be added.")
    if any(len(each) != 3 for each in listed):
        raise ValueError("Each added point needs two coordinates and a class.")
    place, label = Number("A coordinate", (-10.0, 10.0)), Number("A point's class", (0, 1))
    return tuple((place.parse(x), place.parse(y), int(label.parse(c))) for x, y, c in listed)

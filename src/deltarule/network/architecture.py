"""A network's shape: an input stage, layers and a loss. Its numbers are kept apart."""

import math
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cached_property

from deltarule.caches import Cacheless
from .activations import ACTIVATIONS, ALIASES
from .losses import LOSSES, MEAN_AND_QUANTILES

BIN_WIDTH = 4  # The size of a binned number's embedding.
LEVEL_WIDTH = 8  # The size of a category's embedding.


def _check_count(name: str, value: object, least: int) -> None:
    if type(value) is not int or value < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")


@dataclass(frozen=True)
class Layer:
    units: int
    activation: str
    slope: float = 1.0

    def __post_init__(self) -> None:
        _check_count("A layer's width", self.units, 1)
        if self.activation not in ACTIVATIONS:
            known = ", ".join([*ACTIVATIONS, *ALIASES])
            raise ValueError(f"Unknown activation {self.activation!r}. Choose from: {known}.")
        fixed = ACTIVATIONS[self.activation].default_slope is None
        if not 0 < self.slope < math.inf or (fixed and self.slope != 1):
            raise ValueError(f"{self.activation} cannot have a slope of {self.slope!r}.")

    @classmethod
    def of(cls, units: int, activation: str, slope: float | None = None) -> "Layer":
        """A layer with `slope` if its activation has one, and otherwise with the default."""
        activation = ALIASES.get(activation, activation)
        default = ACTIVATIONS[activation].default_slope if activation in ACTIVATIONS else None
        if default is None:
            return cls(int(units), activation)
        return cls(int(units), activation, default if slope is None else float(slope))


@dataclass(frozen=True)
class Embedding:
    """An input stage whose columns are plain numbers, then bin positions, then category codes."""

    n_plain: int
    n_binned: int
    n_bins: int
    levels: tuple[int, ...]  # How many codes each category has.

    def __post_init__(self) -> None:
        _check_count("The number of plain columns", self.n_plain, 0)
        _check_count("The number of binned columns", self.n_binned, 0)
        for count in (self.n_bins, *self.levels):
            _check_count("The number of bins or levels", count, 1)

    @property
    def n_columns(self) -> int:
        return self.n_plain + self.n_binned + len(self.levels)

    @property
    def width(self) -> int:
        """How many values reach the first layer."""
        return self.n_plain + BIN_WIDTH * self.n_binned + LEVEL_WIDTH * len(self.levels)


@dataclass(frozen=True)
class Architecture(Cacheless):
    n_inputs: int  # Columns of the data.
    layers: tuple[Layer, ...]  # The hidden ones, then the output.
    loss: str = "squared_error"
    loss_parameter: float = 0.0  # Huber's threshold, the quantile, or Tweedie's power.
    embedding: Embedding | None = None
    label_smoothing: float = 0.0  # The share of each target that is spread over all the classes.
    n_frozen: int = 0  # The first layers, which training leaves as they are.
    signs: tuple[int, ...] = ()  # Of each value that enters the first layer: see `monotonic`.

    def __post_init__(self) -> None:
        _check_count("The number of inputs", self.n_inputs, 1)
        if not self.layers:
            raise ValueError("A network needs at least one layer.")
        if any(layer.activation == "softmax" for layer in self.layers[:-1]):
            raise ValueError("softmax is for the output layer only.")
        if self.output.activation == "mish":
            raise ValueError("mish is for hidden layers only.")
        if self.loss not in LOSSES:
            known = ", ".join(name for name, loss in LOSSES.items() if loss.tasks)
            raise ValueError(f"Unknown loss {self.loss!r}. Choose from: {known}.")
        needed = LOSSES[self.loss].activations
        if needed and self.output.activation not in needed:
            raise ValueError(
                f"The {self.loss} loss needs the output activation "
                f"{' or '.join(needed)}, not {self.output.activation}."
            )
        if self.loss == "tweedie" and not 1 < self.loss_parameter < 2:
            raise ValueError(f"Tweedie's power must be between 1 and 2; got {self.loss_parameter}.")
        if self.embedding and self.embedding.n_columns != self.n_inputs:
            raise ValueError("The embedding's columns do not add up to the network's inputs.")
        if self.signs and len(self.signs) != self.widths[0]:
            raise ValueError("A monotonic network needs a sign for each input.")
        if not 0 <= self.n_frozen < (1 if self.embedding else len(self.layers)):
            raise ValueError("Only hidden layers can be frozen, and none above an embedding.")

    @property
    def output(self) -> Layer:
        return self.layers[-1]

    @property
    def n_targets(self) -> int:
        return 1 if self.loss == MEAN_AND_QUANTILES else self.output.units

    @property
    def has_likelihood(self) -> bool:
        """Whether the loss cancels the derivative of the output activation."""
        return bool(LOSSES[self.loss].activations)

    @property
    def target_floor(self) -> float:
        """What label smoothing gives to a wrong class. Outputs that are not a softmax's each choose
        between yes and no."""
        n_classes = self.output.units if self.output.activation == "softmax" else 2
        return self.label_smoothing / n_classes

    def with_linear_output(self, units: int) -> "Architecture":
        layers = (*self.layers[:-1], Layer(units, "identity"))
        return replace(self, layers=layers, loss="squared_error")

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """The width that enters the first layer, then each layer's own."""
        first = self.embedding.width if self.embedding else self.n_inputs
        return (first, *(layer.units for layer in self.layers))

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The blocks of parameters, by name. Layer k has `weights.k` and `biases.k`."""
        shapes: dict[str, tuple[int, ...]] = {}
        if stage := self.embedding:
            shapes["gains"] = (stage.width,)
            shapes["bins"] = (stage.n_bins, BIN_WIDTH * stage.n_binned)
            shapes["bin_means"] = (stage.n_bins, stage.n_binned)  # Measured, never learned.
            shapes["levels"] = (sum(stage.levels), LEVEL_WIDTH)
        for k, layer in enumerate(self.layers):
            shapes[f"weights.{k}"] = (self.widths[k], layer.units)
            shapes[f"biases.{k}"] = (layer.units,)
            if layer.activation == "mish":
                shapes[f"blends.{k}"] = (layer.units,)
        return shapes

    @cached_property
    def learned(self) -> list[str]:
        """The blocks that training changes."""
        frozen = [str(k) for k in range(self.n_frozen)]
        names = (name for name in self.shapes if name != "bin_means")
        return [name for name in names if name.partition(".")[2] not in frozen]

    @cached_property
    def n_parameters(self) -> int:
        return sum(math.prod(shape) for name, shape in self.shapes.items() if name != "bin_means")


def is_weights(name: str) -> bool:
    """Whether a block is a layer's weights: only those are penalised and held to a norm."""
    return name.startswith("weights.")


def is_hidden_weights(name: str, blocks: Container[str]) -> bool:
    """Whether one of a network's blocks is the weights of a layer that has another above it."""
    return is_weights(name) and f"weights.{int(name.partition('.')[2]) + 1}" in blocks

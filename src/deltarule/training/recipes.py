"""The Tabular models' networks: their shape, their first weights and how they are trained.

The parametrisation, the learned activation and the schedules follow RealMLP (Holzmüller et al.
2024).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deltarule.engines.parameters import Parameters
from deltarule.network.architecture import Architecture, Embedding, Layer, is_weights
from deltarule.network.arrays import Array
from deltarule.network.optimizers import Optimizer
from deltarule.training.settings import Settings

# How fast each kind of block learns, beside the weights.
RATES = {"gains": 6.0, "levels": 1.0, "biases": 0.1, "blends": 0.1}


@dataclass(frozen=True)
class Recipe:
    width: int = 128
    depth: int = 3
    activation: str = "mish"
    learning_rate: float = 1.0  # Times 0.1 for regression, or 0.05 for classes.
    dropout: float = 0.25
    input_dropout: float = 0.0
    weight_decay: float = 0.02
    epochs: float = 32  # On a table of 8,000 rows. Smaller ones get more.
    bin_rate: float = 0.25  # How fast the piecewise-linear embeddings learn.

    def architecture(self, stage: Embedding, output: Layer, loss: str) -> Architecture:
        hidden = [Layer.of(self.width, self.activation)] * self.depth
        return Architecture(stage.n_columns, (*hidden, output), loss, embedding=stage)

    def settings(self, net: Architecture, n_rows: int, seconds: float | None) -> Settings:
        multipliers = []
        for name, shape in net.shapes.items():
            kind = name.partition(".")[0]
            rate = self.bin_rate if kind == "bins" else RATES.get(kind, 1.0)
            # Under Adam, this is the same as dividing a layer's sums by √fan-in.
            fan_in = shape[0] if is_weights(name) else 1
            multipliers.append((name, rate / fan_in**0.5, 0.0 if kind == "biases" else rate**2))
        return Settings(
            Optimizer(beta_2=0.95, multipliers=tuple(multipliers)),
            epochs=max(1, round(self.epochs * np.clip((8000 / n_rows) ** 0.5, 1, 3))),
            batch_size=32 << int(np.searchsorted([1000, 4000, 12000], n_rows, "right")),
            rate=self.learning_rate * (0.05 if net.loss == "cross_entropy" else 0.1),
            schedule="cosine",
            warmup=0.1,
            weight_decay=self.weight_decay,
            dropout=self.dropout,
            input_dropout=self.input_dropout,
            fade=True,
            keep_best=True,
            seconds=seconds,
        )


def initial_member(
    net: Architecture, bin_means: Array, output_biases: Array, random: np.random.RandomState
) -> Parameters:
    """A network that predicts the prior, since its last weights start at zero."""
    parameters, last = Parameters(net, np.float32), len(net.layers) - 1
    spreads = {"bins": 0.05, "levels": 0.3, "biases": 0.3}
    for name, block in parameters.items():
        kind = name.partition(".")[0]
        if kind in ("gains", "blends"):
            block[:] = 1
        elif kind in spreads:
            block[:] = random.normal(0, spreads[kind], block.shape)
        elif is_weights(name) and name != f"weights.{last}":
            block[:] = random.normal(0, 1.3 / len(block) ** 0.5, block.shape)
    parameters.assign({"bin_means": bin_means, f"biases.{last}": output_biases})
    return parameters


DEFAULT_RECIPES = (Recipe(),)


@dataclass(frozen=True)
class Plan:
    """Which recipes to train: those given or, by default, those that suit the table."""

    recipes: Sequence[Recipe] = ()

    @property
    def length(self) -> int:
        return len(self.recipes or DEFAULT_RECIPES)

    def next_recipe(self, errors: Sequence[float]) -> Recipe | None:
        """`errors` are the out-of-fold errors of the recipes so far."""
        if len(errors) == self.length:
            return None
        return self.recipes[len(errors)] if self.recipes else DEFAULT_RECIPES[len(errors)]

"""The Tabular models' networks: their shape, their first weights and how they are trained.

The parametrisation, the learned activation and the schedules follow RealMLP (Holzmüller et al.
2024).
"""

from dataclasses import dataclass, replace

import numpy as np

from deltarule.engines.parameters import Parameters
from deltarule.network.activations import ALIASES
from deltarule.network.architecture import (
    BIN_WIDTH,
    Architecture,
    Layer,
    is_hidden_weights,
    is_weights,
)
from deltarule.network.arrays import Array
from deltarule.network.losses import MEAN_AND_QUANTILES
from deltarule.network.monotonic import RISING_ACTIVATIONS, bounds
from deltarule.network.optimizers import Optimizer
from .settings import Settings

# How fast each kind of block learns, beside the weights.
RATES = {"levels": 1.0, "biases": 0.1, "blends": 0.1}
LEVELS = (np.arange(15) + 0.5) / 15  # With the mean, they fill one vector of outputs.
RAMP = 1.0  # How far the embeddings of a monotonic number rise at first.
MUON_STEP, MUON_MOMENTUM = 0.03, 0.85  # How far a unit's weights move, at a learning rate of 1.


@dataclass(frozen=True)
class Recipe:
    width: int = 64
    depth: int = 3
    activation: str = "mish"
    learning_rate: float = 1.0  # Times 0.1 for regression, or 0.05 for classes.
    dropout: float = 0.1
    input_dropout: float = 0.0
    weight_decay: float = 0.01
    epochs: float = 32  # For 8,000 to 16,000 rows. Smaller tables get more, and larger ones fewer.
    bin_rate: float = 0.25  # How fast the piecewise-linear embeddings learn.
    solver: str = "adam"  # Or "muon".
    batch_scale: float = 1  # Times a batch of 32 to 256 rows, by the size of the table.
    gain_rate: float = 12.0  # How fast each input's gain learns, which selects among the inputs.
    frequency: float = 0.0  # Embeddings start as waves of so many cycles; with 0, as random walks.
    early_stopping: bool = True  # Otherwise it fits its rows closely, as a deep tree would.
    screened: bool = False  # Of a wide table, it sees only the columns that are significant.

    def epochs_for(self, n_rows: int) -> int:
        length = np.clip((np.clip(n_rows, 8000, 16000) / n_rows) ** 0.5, 0.5, 3)
        return max(1, round(self.epochs * float(length)))

    def cost(self, n_rows: int, n_inputs: int) -> float:
        """The multiply-adds of a member's forward passes, which its time is in proportion to."""
        weights = self.width * (n_inputs + (self.depth - 1) * self.width)
        return float(self.epochs_for(n_rows) * n_rows * weights)

    def for_constraints(self) -> "Recipe":
        """With an activation that a monotonic network can have."""
        name = ALIASES.get(self.activation, self.activation)
        return self if name in RISING_ACTIVATIONS else replace(self, activation="relu")

    def architecture(self, head: Architecture) -> Architecture:
        """`head` with hidden layers. A lone mean is learnt beside some quantiles: their gradients
        are bounded, and say more about each row, so the hidden layers generalise better."""
        hidden = [Layer.of(self.width, self.activation)] * self.depth
        if head.loss == "squared_error" and head.output.units == 1:
            output = Layer(1 + len(LEVELS), "identity")
            return replace(head, layers=(*hidden, output), loss=MEAN_AND_QUANTILES)
        return replace(head, layers=(*hidden, head.output))

    def settings(self, net: Architecture, n_rows: int, seconds: float | None) -> Settings:
        peak_rate = self.learning_rate * (0.05 if net.loss == "cross_entropy" else 0.1)
        rates, multipliers = RATES | {"bins": self.bin_rate, "gains": self.gain_rate}, []
        for name, shape in net.shapes.items():
            kind = name.partition(".")[0]
            rate = rates.get(kind, 1.0)
            decay = {"biases": 0.0, "bins": 1.0}.get(kind, rate**2)
            if self.solver == "muon" and is_hidden_weights(name, net.shapes):
                rate = MUON_STEP * self.learning_rate / peak_rate
            elif is_weights(name):  # Under Adam, this is as if its sums were divided by √fan-in.
                rate /= shape[0] ** 0.5
            multipliers.append((name, rate, decay))
        batch_size = 32 << int(np.searchsorted([1000, 4000, 12000], n_rows, "right"))
        return Settings(
            Optimizer(self.solver, MUON_MOMENTUM, beta_2=0.95, multipliers=tuple(multipliers)),
            epochs=self.epochs_for(n_rows),
            batch_size=max(1, round(batch_size * self.batch_scale)),
            rate=peak_rate,
            schedule="cosine",
            warmup=0.1,
            weight_decay=self.weight_decay,
            dropout=self.dropout,
            input_dropout=self.input_dropout,
            fade=True,
            keep_best=self.early_stopping,
            seconds=seconds,
        )


def initial_member(
    net: Architecture,
    bin_means: Array,
    prior: Array,
    visible: Array,
    frequency: float,
    random: np.random.RandomState,
) -> Parameters:
    """A network that predicts the prior, since its last weights start at zero.

    An input that is not `visible` gets no gain and no weights, so neither ever has a gradient.
    """
    parameters, last = Parameters(net, np.float32), len(net.layers) - 1
    deviations = {"bins": 0.05, "levels": 0.3, "biases": 0.3}
    for name, block in parameters.items():
        kind = name.partition(".")[0]
        if kind in ("gains", "blends"):
            block[:] = 1
        elif kind in deviations:
            block[:] = random.normal(0, deviations[kind], block.shape)
        elif is_weights(name) and name != f"weights.{last}":
            block[:] = random.normal(0, 1.3 / len(block) ** 0.5, block.shape)
    if frequency:
        parameters["bins"][:] = _waves(bin_means, frequency, random)
    if net.embedding:  # Training may never meet an unknown level, which should then say nothing.
        parameters["levels"][np.cumsum([0, *net.embedding.levels])[:-1]] = 0
    if net.signs:
        _make_monotonic(parameters, bin_means)
    parameters["gains"][:] = visible / np.sqrt(visible.mean() or 1)
    parameters["weights.0"][~visible] = 0
    parameters.assign({"bin_means": bin_means, f"biases.{last}": _sums_for(net.output, prior)})
    return parameters


def _make_monotonic(parameters: Parameters, bin_means: Array) -> None:
    """Each weight keeps its size, and takes the sign that it must have. A signed number's
    embeddings become ramps."""
    limits = bounds(parameters.net)
    rises = np.abs(parameters["bins"]) * np.repeat(bin_means > 0, BIN_WIDTH, axis=1)
    ramps = RAMP * rises / np.maximum(rises.sum(axis=0), 1e-9)
    parameters["bins"][:] = np.where(limits["bins"][0] == 0, ramps, parameters["bins"])
    for name in filter(is_weights, limits):
        W, ends = parameters[name], limits[name]
        W[:] = np.clip(np.where(np.clip(W, *ends) == W, W, -W), *ends)


def _waves(bin_means: Array, frequency: float, random: np.random.RandomState) -> Array:
    """The rise over each bin of embeddings that are cosines of a number's rank: the periodic
    embeddings of Gorishniy et al. (2022), which training is then free to reshape."""
    widths = np.repeat(bin_means > 0, BIN_WIDTH, axis=1)  # No row reaches past a column's last bin.
    edges = np.pad(np.cumsum(widths, axis=0), [(1, 0), (0, 0)]) / np.maximum(widths.sum(axis=0), 1)
    cycles, phases = random.normal(0, frequency, edges.shape[1]), random.rand(edges.shape[1])
    return np.asarray(np.diff(np.cos(2 * np.pi * (cycles * edges + phases)), axis=0))


def without_quantiles(member: Parameters) -> Parameters:
    if (net := member.net).loss != MEAN_AND_QUANTILES:
        return member
    net = net.with_linear_output(1)
    blocks = {name: member[name][..., : shape[-1]] for name, shape in net.shapes.items()}
    return Parameters(net, member.dtype, blocks)


def _sums_for(layer: Layer, y: Array) -> Array:
    if layer.activation == "identity":
        return y
    y = y.clip(1e-6, None if layer.activation == "exp" else 1 - 1e-6)
    return np.asarray(np.log(y / (1 - y) if layer.activation == "logistic" else y))

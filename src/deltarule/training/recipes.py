"""The Tabular models' networks: their shape, their first weights and how they are trained.

The parametrisation, the learned activation and the schedules follow RealMLP (Holzmüller et al.
2024).
"""

from dataclasses import dataclass, replace

import numpy as np

from deltarule.engines.parameters import Parameters
from deltarule.network.architecture import Architecture, Layer, is_weights
from deltarule.network.arrays import Array
from deltarule.network.losses import MEAN_AND_QUANTILES
from deltarule.network.optimizers import Optimizer
from .settings import Settings

# How fast each kind of block learns, beside the weights.
RATES = {"gains": 12.0, "levels": 1.0, "biases": 0.1, "blends": 0.1}
LEVELS = (np.arange(15) + 0.5) / 15  # With the mean, they fill one vector of outputs.
FEW_OUTPUTS = 4  # More need a wide layer.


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
    screened: bool = False  # Of a wide table, it sees only the columns that are significant.

    def cost(self, n_inputs: int) -> float:
        """In proportion to the time that it takes."""
        return self.epochs * self.width * (n_inputs + (self.depth - 1) * self.width)

    def architecture(self, head: Architecture) -> Architecture:
        """`head` with hidden layers. A lone mean is learnt beside some quantiles: their gradients
        are bounded, and say more about each row, so the hidden layers generalise better."""
        hidden = [Layer.of(self.width, self.activation)] * self.depth
        if head.loss == "squared_error" and head.output.units == 1:
            output = Layer(1 + len(LEVELS), "identity")
            return replace(head, layers=(*hidden, output), loss=MEAN_AND_QUANTILES)
        return replace(head, layers=(*hidden, head.output))

    def settings(self, net: Architecture, n_rows: int, seconds: float | None) -> Settings:
        multipliers = []
        for name, shape in net.shapes.items():
            kind = name.partition(".")[0]
            rate = self.bin_rate if kind == "bins" else RATES.get(kind, 1.0)
            # Under Adam, this is the same as dividing a layer's sums by √fan-in.
            fan_in = shape[0] if is_weights(name) else 1
            decay = {"biases": 0.0, "bins": 1.0}.get(kind, rate**2)
            multipliers.append((name, rate / fan_in**0.5, decay))
        length = np.clip((np.clip(n_rows, 8000, 16000) / n_rows) ** 0.5, 0.5, 3)
        return Settings(
            Optimizer(beta_2=0.95, multipliers=tuple(multipliers)),
            epochs=max(1, round(self.epochs * length)),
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
    net: Architecture,
    bin_means: Array,
    prior: Array,
    visible: Array,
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
    if net.embedding:  # Training may never meet an unknown level, which should then say nothing.
        parameters["levels"][np.cumsum([0, *net.embedding.levels])[:-1]] = 0
    parameters["gains"][:] = visible / np.sqrt(visible.mean() or 1)
    parameters["weights.0"][~visible] = 0
    parameters.assign({"bin_means": bin_means, f"biases.{last}": _sums_for(net.output, prior)})
    return parameters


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


NARROW = Recipe()  # Cheap, and good nearly everywhere. How it overfits decides what follows.
SCREENED = Recipe(screened=True)
SPREAD = Recipe(width=32, depth=2, learning_rate=0.5, epochs=6, screened=True)  # For error sizes.
WIDE = Recipe(width=192, depth=2, dropout=0.15, input_dropout=0.05)
CAUTIOUS = Recipe(width=128, depth=2, dropout=0.3, input_dropout=0.1, weight_decay=0.02, epochs=12)
LONG = Recipe(
    width=96, learning_rate=0.5, dropout=0.03, weight_decay=0.003, epochs=56, bin_rate=0.5
)


def default_recipes(n_outputs: int, peak: float) -> list[Recipe]:
    """`peak` is how far through its run the first recipe scored best."""
    if peak < 1 / 3:  # It soon overfits, so the table is largely noise.
        return [NARROW, CAUTIOUS]
    if peak > 2 / 3 and n_outputs <= FEW_OUTPUTS:  # It was still learning.
        return [NARROW, LONG]
    return [NARROW, WIDE]

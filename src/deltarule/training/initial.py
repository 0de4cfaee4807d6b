"""What training starts from: a generator, and a plain network's weights."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.random import MT19937, RandomState
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import DTypeLike

from deltarule.engines.parameters import Parameters
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array

Init = str | float | tuple[float, float]
DRAWS_AT_A_TIME = 2**20


class _NoEntropy(ISeedSequence):
    def generate_state(self, n_words: int, dtype: DTypeLike = np.uint32) -> Array:
        return np.zeros(n_words, dtype)


def seeded(seed: int) -> RandomState:
    """`RandomState(seed)`, which first gathers entropy for a tenth of a small fit's time."""
    random = RandomState(MT19937(_NoEntropy()))  # type: ignore[arg-type]
    random.seed(seed)
    return random


def initial_parameters(
    net: Architecture, init: Init, random: RandomState, dtype: DTypeLike, logistic: list[bool]
) -> Parameters:
    """`init` is "glorot", "he", a range (low, high), or r for the range (−r, r).

    "glorot" is scikit-learn's, draw for draw: narrower for the layers marked in `logistic`.
    """
    parameters = Parameters(net, dtype)
    for k in range(len(net.layers)):
        weights, biases = parameters[f"weights.{k}"], parameters[f"biases.{k}"]
        if isinstance(init, str) and init == "he":
            _fill(weights, random.normal, 0, np.sqrt(2 / len(weights)))
            continue
        glorot = np.sqrt((2 if logistic[k] else 6) / sum(weights.shape))
        reach = glorot if isinstance(init, str) else init
        low, high = reach if isinstance(reach, Iterable) else (-reach, reach)
        _fill(weights, random.uniform, low, high)
        biases[:] = random.uniform(low, high, biases.shape)
    return parameters


def _fill(weights: Array, draw: Callable[..., Array], *arguments: float) -> None:
    """Some rows at a time, since a large layer's float64 draws would take twice its memory."""
    step = max(1, DRAWS_AT_A_TIME // weights.shape[1])
    for first in range(0, len(weights), step):
        rows = weights[first : first + step]
        rows[:] = draw(*arguments, rows.shape)

"""Networks whose outputs can only rise, or only fall, with some of their inputs.

Every unit has a sign. A rising unit (1) never falls, and a falling one (−1) never rises, as an
input moves in the direction of its own sign. A free unit (0) does not depend on signed inputs at
all. That holds, layer by layer, if

- the activation never falls;
- a weight between two signed units has the product of their signs;
- a weight from a signed unit to a free one is 0, while a free unit may feed any.

The outputs are rising units. So all that training adds is a clamp after each update.
"""

from functools import lru_cache

import numpy as np

from .architecture import Architecture
from .arrays import Array, Blocks, Namespace, Tensor

RISING_ACTIVATIONS = "relu", "leaky_relu", "elu", "softplus", "tanh", "logistic", "identity", "exp"
HIDDEN_SIGNS = 1, 0, -1, 0  # Over and over, along each layer.


@lru_cache(maxsize=64)
def bounds(net: Architecture) -> dict[str, tuple[Array, Array]]:
    """The least and the most that each parameter may be, for the blocks that have any."""
    if not net.signs:
        return {}
    if any(layer.activation not in RISING_ACTIVATIONS for layer in net.layers):
        raise ValueError("A monotonic network needs activations that never fall.")
    hidden = [np.resize(HIDDEN_SIGNS, width) for width in net.widths[1:-1]]
    signs = [np.array(net.signs), *hidden, np.ones(net.output.units)]
    found = {}
    for k in range(len(net.layers)):
        is_free, product = signs[k][:, None] == 0, np.outer(signs[k], signs[k + 1])
        low, high = (
            np.where(is_free | (product < 0), -np.inf, 0),
            np.where(is_free | (product > 0), np.inf, 0),
        )
        found[f"weights.{k}"] = low, high
    if stage := net.embedding:  # A signed number's values rise with it, as does each of its bins.
        floors = np.where(signs[0] == 0, -np.inf, 0)
        of_bins = floors[stage.n_plain :][: net.shapes["bins"][1]]
        for name, low in ("gains", floors), ("bins", np.tile(of_bins, (stage.n_bins, 1))):
            found[name] = low, np.full(low.shape, np.inf)
    return found


def clamped(xp: Namespace, net: Architecture, parameters: Blocks) -> dict[str, Tensor]:
    within = dict(parameters)
    for name, ends in bounds(net).items():
        low, high = (xp.asarray(end, dtype=within[name].dtype) for end in ends)
        within[name] = xp.clip(within[name], low, high)
    return within

"""A network with its numbers, for people to build by hand and look into."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .architecture import Architecture, Layer
from .arrays import Array
from .backprop import forward

if TYPE_CHECKING:
    from deltarule.explanation.result import Explanation

DEFAULT_RATE = 0.1  # Of an explained step.


def finite_array(name: str, values: ArrayLike, ndim: int) -> Array:
    """`values` as float64 with `ndim` dimensions, or an error that uses `name`."""
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers, in rows of equal length.") from None
    if array.ndim != ndim or not array.size:
        kind = "a list of numbers" if ndim == 1 else "a list of rows of numbers"
        raise ValueError(f"{name} must be {kind}; got shape {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return array


def as_rows(name: str, values: Any, width: int) -> Array:
    """A table. A flat list is one row or, where a row holds a single number, one column."""
    try:
        depth = np.ndim(values)
    except ValueError:  # Ragged, which `finite_array` puts into words.
        depth = 2
    array = finite_array(name, values if depth else [values], 2 if depth > 1 else 1)
    return array if depth > 1 else array.reshape((-1, 1) if width == 1 else (1, -1))


class Network:
    """A fully connected network with given weights, to run `forward` or to `explain`.

    `weights[k]` is (inputs, units), as in `coefs_`, and `biases[k]` is (units,). `activations` is
    a name, such as "sigmoid", "tanh", "relu", "softmax" or "step", or one for each layer, the
    output included; `slopes` may give each its α. `loss` is "squared_error", "cross_entropy",
    "absolute_error", "poisson", "gamma", or "huber", "quantile" or "tweedie" with its
    `loss_parameter`.

    >>> print(Network([[[0.5], [-1]]], [[0]], "sigmoid").explain([1, 2], [1], learning_rate=0.5))
    """

    def __init__(
        self,
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike],
        activations: str | Sequence[str],
        loss: str = "squared_error",
        *,
        slopes: Sequence[float | None] | None = None,
        loss_parameter: float | None = None,
    ) -> None:
        self.weights = [finite_array(f"weights[{k}]", W, 2) for k, W in enumerate(weights)]
        self.biases = [finite_array(f"biases[{k}]", b, 1) for k, b in enumerate(biases)]
        depth = len(self.weights)
        self.activations = [activations] * depth if isinstance(activations, str) else [*activations]
        self.loss = loss
        slopes = [None] * depth if slopes is None else slopes
        if not 0 < depth == len(self.biases) == len(self.activations) == len(slopes):
            raise ValueError(
                f"Each layer needs weights, biases and an activation; got {depth}, "
                f"{len(self.biases)} and {len(self.activations)}, with {len(slopes)} slopes."
            )
        if "mish" in self.activations:
            raise ValueError("mish has learned parameters of its own, and is for Tabular models.")
        if loss_parameter is None:
            loss_parameter = {"quantile": 0.5, "tweedie": 1.5}.get(loss, 1.0)
        widths = [W.shape[1] for W in self.weights]
        layers = tuple(map(Layer.of, widths, self.activations, slopes))
        self.architecture = Architecture(len(self.weights[0]), layers, loss, loss_parameter)
        for name, block in self.parameters.items():
            if block.shape != self.architecture.shapes[name]:
                kind, k = name.split(".")
                raise ValueError(
                    f"{kind}[{k}] must have shape {self.architecture.shapes[name]}; got "
                    f"{block.shape}. Weights have a row for each input and a column for each unit."
                )

    @property
    def parameters(self) -> dict[str, Array]:
        """The weights and biases under the names that the equations use."""
        weights = {f"weights.{k}": W for k, W in enumerate(self.weights)}
        return weights | {f"biases.{k}": b for k, b in enumerate(self.biases)}

    def forward(self, X: ArrayLike) -> Array:
        """The outputs (N, C) for rows (N, D), or (C,) for the one row (D,)."""
        rows = finite_array("X", np.atleast_2d(X), 2)
        if rows.shape[1] != (n_inputs := self.architecture.n_inputs):
            raise ValueError(f"The network takes {n_inputs} inputs; got {rows.shape[1]}.")
        y: Array = forward(np, self.architecture, self.parameters, rows)[-1].z
        return y if np.ndim(X) == 2 else y[0]

    def explain(
        self,
        x: ArrayLike,
        target: ArrayLike,
        learning_rate: float = DEFAULT_RATE,
        update_biases: bool = True,
    ) -> "Explanation":
        """One training step with every number, on the row `x` or on a batch of rows.

        The network is left as it is. One with hidden step units is only shown forward.
        """
        from deltarule.explanation.sources import exercise_of, work_through

        exercise = exercise_of(self, x, target, None)
        step: Any = {"row": 0} if len(exercise.X) == 1 else {"mode": "batch"}
        step |= {"epochs": 1} if exercise.is_perceptron else {}
        step |= {"learning_rate": learning_rate, "update_biases": update_biases}
        return work_through(exercise, **step)

    def __repr__(self) -> str:
        shape = "-".join(map(str, self.architecture.widths))
        return f"<Network {shape}: {', '.join(self.activations)}; {self.loss}>"

"""Type names shared by the equations."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Tensor = Any  # An array of whichever namespace is in use, or a scalar.
Namespace = Any  # numpy or jax.numpy.
Blocks = Mapping[str, Tensor]  # Parameters, or their gradients, by name.

"""Muon's direction: a momentum with its singular values brought near 1 (Jordan et al. 2024).

A gradient is mostly a few strong directions. Evening them out lets the weak ones learn too.

PyTorch and Optax orthogonalise a whole layer, in five iterations, which on a CPU takes several
times as long as the rest of the step. Here a layer's units go in groups, for three iterations.
"""

from .arrays import Namespace, Tensor

GROUP = 32  # Units that are orthogonalised together.
# Each iteration takes a singular value s to a s + b s³ + c s⁵. Each (a, b, c) is a minimax fit to
# 1 over what the last one left, so the three take all of 0.01 to 1 to within 0.28 of it.
POLYNOMIALS = ((8.0172, -22.9410, 16.6113), (3.6267, -2.6885, 0.5245), (2.6648, -1.9640, 0.4444))
EPSILON = 1e-8  # A momentum that is much smaller than this gives no step.
LEAST_NORM = 0.1  # Of XᵀX over its trace. Only such a momentum has less.


def orthogonalised(xp: Namespace, X: Tensor) -> Tensor:
    """Nearly U Vᵀ for each U S Vᵀ of a stack of matrices, by the Newton–Schulz iteration."""

    def norm(A: Tensor, floor: float = 0.0) -> Tensor:
        return xp.sqrt((A * A).sum(axis=(1, 2), keepdims=True) + floor**2)

    # The first division keeps XᵀX in range. The second is by a closer bound on the largest s.
    X = X / norm(X, EPSILON)
    X = X / xp.sqrt(xp.maximum(norm(X.mT @ X), LEAST_NORM))
    for a, b, c in POLYNOMIALS:
        R = X.mT @ X
        X = a * X + X @ (b * R + c * R @ R)
    return X


def direction(xp: Namespace, M: Tensor) -> Tensor:
    """From a layer's momentum (D, P). With a column for each unit, its groups lie side by side."""
    D, P = M.shape
    groups = xp.pad(M, [(0, 0), (0, -P % GROUP)]).reshape(D, -1, GROUP).swapaxes(0, 1)
    return orthogonalised(xp, groups).swapaxes(0, 1).reshape(D, -1)[:, :P]

"""Linear maps of the numbers, for training alone: they are then folded into the first layer."""

from dataclasses import dataclass

import numpy as np

from deltarule.engines.parameters import Parameters
from deltarule.network.arrays import Array

FLOOR = 0.01  # Added to each variance, so that no direction is stretched over tenfold.
EXACT = 1e-4  # A smaller variance is an identity, which new rows might not keep to.
MOST_COLUMNS = 24  # Among more, the small directions are mostly noise.
MOST_ROWS, ROWS_FOR_A_COLUMN = 20_000, 20


@dataclass(frozen=True)
class InputMap:
    """The first columns x of the matrix become (x − mean) `matrix`."""

    mean: Array
    matrix: Array

    def apply(self, X: Array) -> None:
        """In place."""
        X[:, : len(self.mean)] = (X[:, : len(self.mean)] - self.mean) @ self.matrix

    def folded_into(self, member: Parameters) -> Parameters:
        """A member that was trained on mapped columns, made to take them as they were."""
        member, count = member.copy(), len(self.mean)
        gains, W = member["gains"][:count], member["weights.0"][:count]
        W[:] = self.matrix @ (gains[:, None] * W)
        gains[:] = 1
        member["biases.0"][:] -= self.mean @ W
        return member


def whitening(X: Array, columns: Array) -> InputMap | None:
    """The symmetric map that decorrelates these `columns` (ZCA), unless they are too few or many.

    What matters is often a small difference between columns that move together, such as a whole
    weight and its parts. Gradient descent finds such a direction slowly, unless it is stretched.
    """
    width, X = X.shape[1], X[:: 1 + len(X) // MOST_ROWS, columns].astype(float)
    if not 2 <= X.shape[1] <= min(MOST_COLUMNS, len(X) / ROWS_FOR_A_COLUMN):
        return None
    deviations = np.maximum(X.std(axis=0), 1e-6)
    variances, axes = np.linalg.eigh(np.cov((X / deviations).T))
    stretch = np.where(variances < EXACT, 1, np.maximum(1 / (variances + FLOOR), 1) ** 0.5)
    mean, matrix = np.zeros(width), np.eye(width)
    mean[columns] = X.mean(axis=0)
    matrix[np.ix_(columns, columns)] = (axes * stretch) @ axes.T * deviations / deviations[:, None]
    return InputMap(mean, matrix)

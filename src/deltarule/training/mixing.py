"""Judging models by their residuals on the same rows, and finding the best mix of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize, nnls

from deltarule.data.metrics import SQUARED_ERROR, NamedLoss, Predictions, as_output, losses
from deltarule.network.arrays import Array
from deltarule.network.losses import LOSSES


@dataclass(frozen=True)
class Criterion:
    """A residual is an estimate less the truth. Probabilities are judged by squared error."""

    true: Array  # (N, C)
    weights: Array | None = None  # 1 on average.
    loss: NamedLoss = SQUARED_ERROR

    def take(self, rows: Array) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, true=self.true[rows], weights=weights)

    def row_losses(self, residuals: Array) -> Array:
        """Weighted."""
        found = losses(self._predictions(residuals))
        return found if self.weights is None else found * self.weights

    def error(self, residuals: Array) -> float:
        """The RMSE, the mean deviance, or the mean of any other loss."""
        mean = float(self.row_losses(residuals).mean())
        if self.loss[0] == "squared_error":
            return float(np.sqrt(2 * mean))
        return 2 * mean if LOSSES[self.loss[0]].has_log_link else mean

    def best_mix(self, residuals: Array) -> Array:
        """The shares of some models (models, N, C) whose mean has the least loss."""
        weights = 1 if self.weights is None else self.weights[:, None]
        if self.loss[0] == "squared_error" or len(residuals) == 1:
            return _least_squares_mix(residuals * np.sqrt(weights))
        loss, even = LOSSES[self.loss[0]], np.full(len(residuals), 1 / len(residuals))
        unit = self.row_losses(residuals.mean(axis=0)).sum() or 1

        def loss_and_gradient(shares: Array) -> tuple[float, Array]:
            output = as_output(self._predictions(mixed := np.tensordot(shares, residuals, 1)))
            d_y = loss.derivative(np, output) / (output.y if loss.has_log_link else 1)
            gradient = np.tensordot(residuals, d_y * weights, 2)
            return self.row_losses(mixed).sum() / unit, gradient / unit

        total = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
        bounds = [(0, 1)] * len(even)
        shares = minimize(loss_and_gradient, even, jac=True, bounds=bounds, constraints=total).x
        shares[shares < 1e-3] = 0
        return np.asarray(shares / shares.sum())

    def _predictions(self, residuals: Array) -> Predictions:
        return Predictions(self.true, np.add(self.true, residuals, dtype=float), loss=self.loss)


def apportioned(shares: Array, total: int, most_each: int) -> Array:
    """Whole numbers, of up to this total, in proportion to the shares (Sainte-Laguë's method)."""
    claims = shares[:, None] / (np.arange(most_each) + 0.5)
    met = np.argsort(-claims, axis=None, kind="stable")[: min(total, np.count_nonzero(claims))]
    return np.bincount(met // most_each, minlength=len(shares))


def _least_squares_mix(residuals: Array) -> Array:
    products = np.einsum("inc,jnc->ij", residuals, residuals, dtype=float)
    products = products / max(products.trace(), 1e-300) + 1e-9 * np.eye(len(residuals))
    root = np.linalg.cholesky(products)
    shares: Array = nnls(root.T, np.linalg.solve(root, np.ones(len(residuals))))[0]
    shares /= shares.sum()
    return shares

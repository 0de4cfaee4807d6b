"""Full-batch training by SciPy's L-BFGS."""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from deltarule.engines.blas import ONE_BLAS_THREAD
from deltarule.engines.interface import Data, Engine
from deltarule.engines.parameters import Parameters
from deltarule.network.arrays import Array
from .run import Callbacks, DivergenceError, History, Progress, asked_to_stop


def fit_lbfgs(
    engine: Engine,
    parameters: Parameters,
    data: Data,
    history: History,
    callbacks: Callbacks,
    alpha: float,
    limits: dict[str, Any],
) -> Any:
    """Minimise the loss, in place, within SciPy's `limits`. Returns its account of how it went."""
    ones = {name: np.ones_like(block) for name, block in parameters.items()}
    real = Parameters(parameters.net, parameters.dtype, ones).flat == 1  # The rest is padding.
    before, max_iter = len(history.losses), limits["maxiter"]

    def loss_and_gradient(point: Array) -> tuple[float, Array]:
        parameters.flat[real] = point
        loss, gradient = engine.gradient(parameters, data, alpha)
        return loss, gradient.flat[real].astype(np.float64)

    def after_iteration(intermediate_result: Any) -> None:
        parameters.flat[real] = intermediate_result.x
        history.losses.append(loss := float(intermediate_result.fun))
        done = len(history.losses) - before
        if asked_to_stop(callbacks, Progress(done, max_iter, done / max_iter, loss)):
            raise StopIteration

    with ONE_BLAS_THREAD:
        start, how = parameters.flat[real].astype(np.float64), {"jac": True, "options": limits}
        result = minimize(loss_and_gradient, start, (), "L-BFGS-B", callback=after_iteration, **how)
    parameters.flat[real] = result.x
    if not (np.isfinite(result.fun) and parameters.is_finite()):
        raise DivergenceError(
            "L-BFGS diverged: the loss or the weights are no longer finite. "
            "Try scale=True, a larger alpha, or solver='adam'."
        )
    if len(history.losses) == before:
        history.losses.append(float(result.fun))
    return result

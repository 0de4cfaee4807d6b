"""Full-batch training by SciPy's L-BFGS."""

import threading
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController

from deltarule.engines.interface import Data, Engine
from deltarule.engines.parameters import Parameters
from deltarule.network.arrays import Array
from .run import Callbacks, DivergenceError, History, Progress, asked_to_stop


class _OneBlasThread:
    """Idle BLAS threads would spin on the engine's cores.

    The limit is the whole process's, so of fits that overlap only the last may lift it.
    """

    def __init__(self) -> None:
        self._lock, self._fits = threading.Lock(), 0

    @cached_property
    def _libraries(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._fits:
                self._limit = self._libraries.limit(limits=1)
            self._fits += 1

    def __exit__(self, *failure: object) -> None:
        with self._lock:
            self._fits -= 1
            if not self._fits:
                self._limit.restore_original_limits()


_ONE_BLAS_THREAD = _OneBlasThread()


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

    with _ONE_BLAS_THREAD:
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

"""Engines do the arithmetic. Stopping, history and errors live above them."""

import logging
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from deltarule.extras import require
from .interface import Engine

DEVICES = ("cpu", "gpu", "jax-cpu", "numpy")


@cache
def numba_fault() -> str | None:
    """Why kernels cannot be compiled here, if they cannot."""
    try:
        if import_module("numba").config.DISABLE_JIT:
            return "NUMBA_DISABLE_JIT is set"
        import_module("deltarule.engines.cpu.engine")
    except Exception as error:  # A wrong NumPy, a missing library and a new API all differ.
        return f"Numba cannot be used ({error})"
    return None


def has_compiled_prediction(dtype: np.dtype[Any]) -> bool:
    """Whether the CPU engine can predict without compiling, or has nothing to compile with."""
    if numba_fault():
        return True
    from deltarule.engines.cpu.prediction import is_ready

    return is_ready(dtype)


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("deltarule").warning(message)


def engine_for(device: str = "cpu", n_threads: int | None = None) -> Engine:
    """The engine for a device. Each is imported on first use, since Numba and JAX load slowly."""
    if device == "cpu" and (fault := numba_fault()):
        _warn_once(f"{fault}, so networks run in NumPy, which is slower.")
        device = "numpy"
    if device == "cpu":
        from deltarule.engines.cpu.engine import CpuEngine

        return CpuEngine(n_threads)
    if device in ("gpu", "jax-cpu"):
        require("jax", "gpu" if device == "gpu" else "jax", f"The device {device!r}")
        from deltarule.engines.jax.engine import engine_on

        return engine_on(device.removeprefix("jax-"))
    if device == "numpy":
        from .reference import ReferenceEngine

        return ReferenceEngine()
    raise ValueError(f"Unknown device {device!r}. Choose from: {', '.join(DEVICES)}.")

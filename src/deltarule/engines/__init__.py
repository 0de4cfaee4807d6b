"""Engines do the arithmetic. Stopping, history and errors live above them."""

from deltarule.extras import require
from .interface import Engine

DEVICES = ("cpu", "gpu", "jax-cpu", "numpy")


def engine_for(device: str = "cpu", n_threads: int | None = None) -> Engine:
    """The engine for a device. Each is imported on first use, since Numba and JAX load slowly."""
    if device == "cpu":
        from deltarule.engines.cpu.engine import CpuEngine

        return CpuEngine(n_threads)
    if device in ("gpu", "jax-cpu"):
        require("jax", "gpu" if device == "gpu" else "jax", f"The device {device!r}")
        from deltarule.engines.jax.engine import JaxEngine

        return JaxEngine(device.removeprefix("jax-"))
    if device == "numpy":
        from .reference import ReferenceEngine

        return ReferenceEngine()
    raise ValueError(f"Unknown device {device!r}. Choose from: {', '.join(DEVICES)}.")

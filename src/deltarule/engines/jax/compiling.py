"""Compiling a program once for each shape of its arguments, and keeping it between processes."""

import os
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.compilation_cache import compilation_cache
from platformdirs import user_cache_path

from deltarule import clock

# With WHILE, all the steps of a call are one CUDA graph, and the host launches nothing between.
GPU_OPTIONS: dict[str, Any] = {
    "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,WHILE"
}

_SETTINGS_LOCK = threading.Lock()


@contextmanager
def computing_in(dtype: np.dtype[Any]) -> Iterator[None]:
    """Left alone, JAX has no float64, and a GPU rounds float32 factors to 11 bits."""
    try:
        with (
            jax.enable_x64(dtype == np.float64),
            jax.default_matmul_precision("highest"),
            jax.numpy_rank_promotion("allow"),
        ):
            yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:  # Later calls raise the second.
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise MemoryError(
            "The device has run out of memory. Free some, or use a smaller network or batch, fewer "
            "rows, or the device 'cpu'."
        ) from error


def run(program: Callable[..., Any], fixed: tuple[Hashable, ...], device: Any, *arrays: Any) -> Any:
    """Start `program(*fixed, *arrays)` on the device, without waiting for it."""
    leaves, structure = jax.tree.flatten(arrays)
    shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
    return compiled(program, fixed, device, structure, shapes)(*arrays)


def lowered(
    program: Callable[..., Any],
    fixed: tuple[Hashable, ...],
    device: Any,
    structure: Any,
    shapes: tuple[tuple[tuple[int, ...], Any], ...],
) -> Any:
    sharding = jax.sharding.make_single_device_sharding(device)
    arrays = structure.unflatten(jax.ShapeDtypeStruct(*each, sharding=sharding) for each in shapes)
    return jax.jit(partial(program, *fixed)).lower(*arrays)


@lru_cache(maxsize=64)
def compiled(program: Callable[..., Any], fixed: Any, device: Any, *arguments: Any) -> Any:
    options = gpu_options() if device.platform == "gpu" else None
    with _disk_cache():  # It holds a lock, so two threads never disregard the same seconds.
        started = clock.now()
        result = lowered(program, fixed, device, *arguments).compile(options)
        clock.disregard(clock.now() - started)
    return result


def gpu_options() -> dict[str, Any]:
    """Ours, but for any that the user has set."""
    flags = os.environ.get("XLA_FLAGS", "")
    return {name: value for name, value in GPU_OPTIONS.items() if name not in flags}


@contextmanager
def _disk_cache() -> Iterator[None]:
    """JAX's own, beside the CPU engine's kernels, unless the user has given it a folder.

    It has no size limit, since with one a single half-written entry makes every later write fail.
    """
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path(), "deltarule", "jax")
    ours = {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    with _SETTINGS_LOCK:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        before = {name: jax.config.values[name] for name in ours}
        if before["jax_compilation_cache_dir"] is not None or not os.access(folder, os.W_OK):
            yield
            return
        try:
            _set(ours)
            yield
        finally:
            _set(before)


def _set(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()  # It reads them only as it starts.

"""Compiling kernels, and keeping the machine code on disk."""

import contextlib
import copy
import gc
import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numba.core import caching, codegen, compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.types.containers import BaseTuple
from numba.core.types.misc import unliteral
from platformdirs import user_cache_path

from deltarule import clock
from deltarule.files import write_atomically
from .pointers import PointerType
from .target import CPU_NAME, FEATURES, TRIPLE

F = TypeVar("F", bound=Callable[..., Any])

# Kernels see only pointers and numbers, so they need no reference counts. Without `fastmath`,
# NaN stays NaN.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}


class _UnfinishedLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A kernel's code, left as it is until an entry point links it. Numba would optimise it and
    generate machine code for it once more for each caller above it."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        generator = copy.copy(self.state.targetctx.codegen())
        generator.set_env = lambda *_: None  # It would write to the machine code's globals.
        self.state.library = _UnfinishedLibrary(generator, "kernel")


def kernel(function: F, **options: Any) -> F:
    """A function that compiled code can call."""
    options |= {"no_cpython_wrapper": True, "pipeline_class": _KernelCompiler}
    dispatcher = numba.njit(**_OPTIONS | options)(function)
    # Numba would compile it afresh for each constant that it is called with.
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: resolve([*map(unliteral, args)], kws)
    return cast(F, dispatcher)


def inlined(function: F) -> F:
    """A kernel too small to be worth a call."""
    return kernel(function, forceinline=True)


def spliced(function: F) -> F:
    """A kernel with one caller. Compiled apart, it would compile all that it calls once more."""
    return kernel(function, inline="always")


def pruned(function: F) -> F:
    """A kernel that is compiled without the branches that an argument of None rules out."""
    return kernel(function, forceinline=True, no_rewrites=False)


@cache
def compiled(function: F, dtype: np.dtype[Any], *given: str) -> F:
    """An entry point in one precision, typed by its annotations. It releases the GIL.

    An optional argument must be None unless it is among those `given`, so that nobody waits for
    code that they do not use.

    Nothing checks its arguments: callers must pass arrays of the right type, order and size.
    """
    hints = get_type_hints(function, include_extras=True)
    del hints["return"]
    for name, hint in hints.items():
        if isinstance(hint, UnionType):
            hints[name] = get_args(hint)[0] if name in given else None
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = _DiskCache(function, dtype, *given)
    signature = tuple(_numba_type(hint, dtype) for hint in hints.values())
    with global_compiler_lock:  # So that threads which wait for one compile do not each count it.
        started, collecting = clock.now(), gc.isenabled()
        gc.disable()  # Collections would take a sixth of the time.
        try:
            return cast(F, dispatcher.compile(signature))
        finally:
            clock.disregard(clock.now() - started)
            if collecting:
                gc.enable()


def is_on_disk(function: Callable[..., Any], dtype: np.dtype[Any]) -> bool:
    return os.path.exists(_DiskCache(function, dtype).path)


def _numba_type(hint: Any, dtype: np.dtype[Any]) -> Any:
    if hint is None:
        return numba.none
    if get_origin(hint) is Annotated:
        return PointerType(_numba_type(get_args(hint)[1], dtype))
    if hint == "real":
        return numba.from_dtype(dtype)
    if issubclass(hint, tuple):
        fields = get_type_hints(hint, include_extras=True).values()
        return BaseTuple.from_types([_numba_type(field, dtype) for field in fields], hint)
    return numba.from_dtype(np.dtype(hint))


@cache
def _fingerprint() -> str:
    """Changes with the target and with any source whose code or constants reach a kernel."""
    engines = Path(__file__).parents[1]
    sources = [*engines.glob("cpu/*.py"), *engines.parent.glob("network/*.py")]
    versions = (numba.__version__, sys.version, TRIPLE, CPU_NAME, FEATURES)
    content = b"".join(path.read_bytes() for path in sorted(sources)) + repr(versions).encode()
    return hashlib.sha256(content).hexdigest()[:16]


class _DiskCache(caching.NullCache):  # type: ignore[misc]
    """Stands in for Numba's, which misses edits in other files and trips on damaged ones."""

    def __init__(self, function: Callable[..., Any], dtype: np.dtype[Any], *given: str) -> None:
        folder = Path(numba.config.CACHE_DIR or user_cache_path())
        name = "-".join([function.__name__, *given, str(dtype), _fingerprint()])
        self.path = folder / "deltarule" / f"{name}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(OSError):
            content = self.path.read_bytes()
            if content[:32] == hashlib.sha256(content[32:]).digest():
                return compiler.CompileResult._rebuild(context, *pickle.loads(content[32:]))
        logging.getLogger("deltarule").info(
            "Compiling the engine for this processor. It takes some seconds, and happens once."
        )
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        content = serialize.dumps(result._reduce())
        with contextlib.suppress(OSError):  # With nowhere to write, each process compiles.
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, hashlib.sha256(content).digest() + content)

"""Holding NumPy's matrix products to one thread."""

import threading
from functools import cached_property
from typing import Any

from threadpoolctl import ThreadpoolController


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


ONE_BLAS_THREAD = _OneBlasThread()

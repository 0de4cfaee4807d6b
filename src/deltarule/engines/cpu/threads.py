"""How many threads to use, and running them. None outlives a fit, so forking is safe."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import cache, partial
from queue import SimpleQueue

import joblib

_current = threading.local()  # Its `pool`, within `kept_threads`.


@cache
def _cores(pid: int) -> int:
    """Cached by process, since reading the container's quota is slow."""
    return int(joblib.cpu_count(only_physical_cores=False))


def available_threads() -> int:
    """The cores that affinity and container quotas allow, within joblib's limit on its workers."""
    limits = [_cores(os.getpid())]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    for name in "OMP_NUM_THREADS", "NUMBA_NUM_THREADS":
        if os.environ.get(name, "").isdigit():
            limits.append(int(os.environ[name]))
    return max(1, min(limits))


def threads_for(useful: int, chosen: int | None) -> int:
    """The count that the user has chosen, or else only as many as will help."""
    return chosen or (1 if useful < 2 else min(useful, available_threads()))


class _Pool:
    """Helper threads. `ThreadPoolExecutor` would refuse work once the main thread has ended."""

    def __init__(self) -> None:
        self.pid, self.idle = os.getpid(), threading.Semaphore(0)
        self.threads: list[threading.Thread] = []
        self.jobs: SimpleQueue[tuple[Callable[[], object], Future[object]] | None] = SimpleQueue()

    def submit(self, job: Callable[[], object]) -> Future[object]:
        if not self.idle.acquire(blocking=False):
            self.threads.append(thread := threading.Thread(target=self._serve))
            thread.start()
        self.jobs.put((job, future := Future[object]()))
        return future

    def _serve(self) -> None:
        _current.pool = self
        for job, future in iter(self.jobs.get, None):
            try:
                finish = partial(future.set_result, job())
            except BaseException as failure:
                finish = partial(future.set_exception, failure)
            self.idle.release()
            finish()
        self.jobs.put(None)  # For the next helper.

    def close(self) -> None:
        """Wait for the helpers even after Ctrl-C, as they may still be writing to the model."""
        self.jobs.put(None)
        interrupt = None
        while running := [thread for thread in self.threads if thread.is_alive()]:
            try:
                running[0].join()
            except KeyboardInterrupt as caught:
                interrupt = caught
        if interrupt:
            raise interrupt


@contextmanager
def kept_threads() -> Iterator[_Pool]:
    """Helpers started within this block are used again, and all have ended when it ends."""
    outer = getattr(_current, "pool", None)
    if outer and outer.pid == os.getpid():
        yield outer
        return
    pool = _current.pool = _Pool()
    try:
        yield pool
    finally:
        _current.pool = None
        pool.close()


def in_parallel(work: Callable[[int], object], count: int) -> None:
    """Call `work` with 0 on this thread and with each other number below `count` on a helper."""
    if count <= 1:
        work(0)
        return
    with kept_threads() as pool:
        helpers = [pool.submit(partial(work, number)) for number in range(1, count)]
        try:
            work(0)
        finally:
            wait(helpers)
        for helper in helpers:
            helper.result()


def for_each(work: Callable[[int, int], object], count: int, threads: int, turns: int = 1) -> None:
    """Call `work(item, thread)` for each item below `count`, on whichever thread is free.

    Each item has that many `turns`, one after another, so that few items still share out evenly.
    """
    waiting, abandoned = deque((item, turns) for item in range(count)), threading.Event()

    def take_items(thread: int) -> None:
        try:
            while not abandoned.is_set() and (taken := _next(waiting)):
                work(taken[0], thread)
                if taken[1] > 1:
                    waiting.append((taken[0], taken[1] - 1))
        except BaseException:
            abandoned.set()  # After Ctrl-C or a failure, the others start nothing more.
            raise

    in_parallel(take_items, min(count, threads))


def _next(waiting: deque[tuple[int, int]]) -> tuple[int, int] | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None

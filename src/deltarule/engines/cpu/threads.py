"""How many threads to use, and running them. None outlives a call, so forking is safe."""

import os
import threading
from collections import deque
from collections.abc import Callable
from functools import cache

import joblib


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


def in_parallel(work: Callable[[int], object], count: int) -> None:
    """Call `work` with 0 on this thread and with each other number below `count` on its own."""
    failures: list[BaseException] = []

    def helper(number: int) -> None:
        try:
            work(number)
        except BaseException as failure:
            failures.append(failure)

    threads = [threading.Thread(target=helper, args=(number,)) for number in range(1, count)]
    try:
        for thread in threads:
            thread.start()
        work(0)
    finally:
        while running := [thread for thread in threads if thread.is_alive()]:
            try:
                running[0].join()
            except KeyboardInterrupt as interrupt:  # It may still be writing to the model.
                failures.append(interrupt)
    if failures:
        raise failures[0]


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

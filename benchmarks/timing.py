"""What the speed benchmarks share."""

import statistics
import time

import numpy as np


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def medians(*functions, rounds=5, pause=0.0):
    """Each function's median time. They take turns, after one run each to compile and warm up.

    `pause` lets a library's idle threads stop spinning before the next library's turn.
    """
    times = [[] for _ in functions]
    for _ in range(rounds + 1):
        for function, its_times in zip(functions, times, strict=True):
            time.sleep(pause)
            its_times.append(seconds(function))
    return [statistics.median(its_times[1:]) for its_times in times]


def peak_operations(threads):
    """Float32 operations a second, from multiply-adds on registers that never wait for memory."""
    from deltarule.engines.cpu.compiling import compiled
    from deltarule.engines.cpu.pointers import Reals
    from deltarule.engines.cpu.target import VECTOR_BYTES
    from deltarule.engines.cpu.threads import in_parallel
    from deltarule.engines.cpu.vectors import load, store

    def multiply_adds(x: Reals, count: int) -> None:
        s = load(x)
        a, b, c, d, e, f = s + 1, s + 2, s + 3, s + 4, s + 5, s + 6
        g, h, i, j, k, m = s + 7, s + 8, s + 9, s + 10, s + 11, s + 12
        for _ in range(count):
            a, b, c, d, e, f = a * s + s, b * s + s, c * s + s, d * s + s, e * s + s, f * s + s
            g, h, i, j, k, m = g * s + s, h * s + s, i * s + s, j * s + s, k * s + s, m * s + s
        store(x, a + b + c + d + e + f + g + h + i + j + k + m)

    kernel, count = compiled(multiply_adds, np.dtype("f")), 50_000_000
    taken = seconds(lambda: in_parallel(lambda t: kernel(np.full(16, 0.5, "f"), count), threads))
    return threads * count * 12 * 2 * (VECTOR_BYTES // 4) / taken

"""Training speed beside scikit-learn, PyTorch and JAX: the table and the chart of docs/speed.md.

Every library, at every thread count, has a process of its own. They take turns.
"""

import argparse
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from importlib.metadata import version
from multiprocessing import get_context

import peers
from peers import Case
from timing import peak_operations

CASES = [
    Case((784, 100, 10), 128, "adam", 40_000),
    Case((20, 64, 64, 2), 32, "adam", 40_000),
    Case((100, 256, 256, 256, 2), 256, "adam", 20_000),
    Case((784, 100, 10), 1, "sgd", 3000),
    Case((784, 1024, 1024, 10), 256, "adam", 5000),
    Case((200, 512, 512, 10), 1000, "adam", 10_000),
]
OTHER_SHAPES = [
    Case((784, 100, 10), 1, "sgd", 1000, momentum=0.9),
    Case((13, 50, 3), 50, "adam", 10_000),
    Case((54, 100, 7), 200, "adam", 10_000),
    Case((300, 200, 75, 26), 64, "adam", 5000),
    Case((37, 129, 65, 33, 5), 17, "sgd", 5000, momentum=0.9),
    Case((150, 384, 300, 12), 200, "adam", 10_000),
]
NAMES = {
    "deltarule": "deltarule",
    "deltarule_bfloat16": "deltarule, bfloat16",
    "scikit_learn": "scikit-learn",
    "pytorch": "PyTorch",
    "pytorch_bfloat16": "PyTorch, bfloat16",
    "jax": "JAX",
}
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


@lru_cache(maxsize=1)
def prepared(library, case):
    fit = getattr(peers, library)(case, *case.data(), "cpu")
    if library != "scikit_learn":
        fit()  # Compiles.
    return fit


def timed_fit(library, case):
    fit = prepared(library, case)
    time.sleep(0.15)  # The last library's idle threads are still spinning.
    start = time.perf_counter()
    loss = fit()
    return time.perf_counter() - start, loss


def worker(cores):
    """A process that sees only these cores, from which each library takes its thread count."""
    every_core, pool = os.sched_getaffinity(0), ProcessPoolExecutor(1, get_context("spawn"))
    os.sched_setaffinity(0, cores)
    pool.submit(int).result()
    os.sched_setaffinity(0, every_core)
    return pool


def measure(case, workers, rounds):
    """By library, the least seconds and the loss; and the processor's peak meanwhile."""

    def run(library, pool):
        return pool.submit(timed_fit, library, case).result()

    best = {
        library: min(pools, key=lambda pool: run(library, pool)) if len(pools) > 1 else pools[0]
        for library, pools in workers.items()
    }
    results, peaks = {library: [] for library in best}, []
    for _ in range(rounds):
        peaks.append(peak_operations(len(os.sched_getaffinity(0))))
        for library, pool in best.items():
            results[library].append(run(library, pool))
    by_library = {library: min(runs) for library, runs in results.items()}
    return by_library, max(peaks)


def chart(table, path):
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(len(table), figsize=(7, 1.6 * len(table)), layout="constrained")
    for ax, (case, results) in zip(axes, table.items(), strict=True):
        times = [seconds for seconds, _ in results.values()]
        speeds = [times[2] / seconds for seconds in times]
        colours = ["#1f6fd6"] * 2 + ["#a9b1bc"] * (len(times) - 2)
        bars = ax.barh([NAMES[library] for library in results], speeds, color=colours)
        ax.bar_label(bars, fmt="%.1f×", padding=3)
        ax.set(xticks=[], xlim=(0, 1.12 * max(speeds)), yinverted=True)
        ax.set_title(str(case), loc="left", fontsize=10, fontweight="bold")
        ax.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, help="for every network, in place of its own number")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", type=int, nargs="+", help="rows of the table, from 1")
    parser.add_argument("--other-shapes", action="store_true", help="in place of the six")
    parser.add_argument("--avx2", action="store_true", help="hold us and scikit-learn to AVX2")
    parser.add_argument("--chart", metavar="FILE")
    args = parser.parse_args()

    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":  # These would hold scikit-learn back.
        os.environ.pop(name, None)
    os.environ.update(AVX2 if args.avx2 else {})
    libraries = ["scikit_learn", "jax", "pytorch", "pytorch_bfloat16"]
    libraries = libraries[:1] if args.avx2 else libraries
    cores = sorted(os.sched_getaffinity(0))
    counts = {1, max(1, len(cores) // 2), len(cores)}
    workers = {name: [worker(cores)] for name in ("deltarule", "deltarule_bfloat16")}
    workers |= {library: [worker(cores[:n]) for n in sorted(counts)] for library in libraries}

    packages = "numba", "scikit-learn", "torch", "jax"
    print(f"{len(cores)} cores;", ", ".join(f"{name} {version(name)}" for name in packages))
    heads = ["Network, batch, optimizer", "Rows", *(f"{NAMES[name]}, ms" for name in workers)]
    heads += [f"× {NAMES[name]}" for name in libraries[:2]]
    heads += ["bfloat16 × fastest peer", "Share of CPU peak", "Last losses"]
    print("| " + " | ".join(heads) + " |\n" + "| --- " * len(heads) + "|")
    table = {}
    for number, case in enumerate(OTHER_SHAPES if args.other_shapes else CASES, start=1):
        if args.only and number not in args.only:
            continue
        case = case._replace(rows=args.rows or case.rows)
        table[case], peak = measure(case, workers, args.rounds)
        times, losses = zip(*table[case].values(), strict=True)
        cells = [case, f"{case.rows:,}", *(f"{1000 * seconds:,.1f}" for seconds in times)]
        cells += [f"{seconds / times[0]:.2f}" for seconds in times[2:4]]
        cells += [f"{min(times[2:]) / times[1]:.2f}"]
        cells += [f"{case.operations / times[0] / peak:.0%} of {peak / 1e9:.0f} GFLOP/s"]
        cells += [", ".join(f"{loss:.3f}" for loss in losses)]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if args.chart:
        chart(table, args.chart)


if __name__ == "__main__":
    main()

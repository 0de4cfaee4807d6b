"""All that needs a GPU, within ten minutes: the engine's arithmetic, and then its speed.

python benchmarks/gpu.py [--small]

It holds the engine to the NumPy equations, and fails if they differ. It then times the networks of
training.py beside our CPU engine and beside PyTorch, and three Tabular fits beside our CPU engine
on two cores. --small tries the same on JAX's CPU back end, where the times mean nothing.
"""

import argparse
import os
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import peers
import torch
from generated_tables import mixed_table
from timing import medians, seconds
from training import CASES

from deltarule import TabularRegressor
from deltarule.engines import engine_for

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from problems import JAX_SEEDS, TOLERANCES, monotonic_problem, random_problem

MINUTES = 10
ENSEMBLE_TOLERANCE = 0.05  # It allows for bfloat16 on one side only.
TABULAR_FITS = [("fast", 15_000), ("fast", 200_000), ("default", 200_000)]


def show(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    show(*cells)
    show(*["---"] * len(cells))


def check_equations(device, count):
    """The first `count` of the tests' problems for each precision, and a monotonic one."""
    heading("Precision", "Largest difference from the equations", "Allowed")
    for dtype, seeds in JAX_SEEDS.items():
        problems = [random_problem(seed, dtype) for seed in seeds] + [monotonic_problem(0, dtype)]
        differences = []
        for problem in problems[:count]:
            ours, theirs = (problem.solved_by(engine_for(name))[0] for name in (device, "numpy"))
            gaps = np.abs(ours.parameters.flat - theirs.parameters.flat)
            differences.append((gaps / (1 + np.abs(theirs.parameters.flat))).max())
        show(dtype, f"{np.max(differences):.1e}", TOLERANCES[dtype])
        if not np.max(differences) <= TOLERANCES[dtype]:
            sys.exit("The engine does not follow the equations.")


def check_an_ensemble(device):
    """Several members over many calls, in the precision that the device uses for them."""
    X, y = mixed_table(600)
    recipes = [{"width": 32, "depth": 2, "epochs": 2}]
    model = partial(TabularRegressor, recipes=recipes, random_state=0)
    ours, theirs = (model(device=name).fit(X, y).predict(X) for name in (device, "numpy"))
    difference = np.sqrt(np.mean((ours - theirs) ** 2)) / np.std(y)
    show("A Tabular fit, over the target's deviation", f"{difference:.1e}", ENSEMBLE_TOLERANCE)
    if not difference <= ENSEMBLE_TOLERANCE:
        sys.exit("The engine's ensemble differs from NumPy's.")


def time_networks(device, cases, rounds):
    """Our times include checking the data and sending it to the device. PyTorch's do not."""
    times = "float32, ms", "bfloat16", "Our CPU engine", "Eager PyTorch", "Graphed PyTorch"
    heading("Network, batch, optimizer", *times, "× eager", "× graphed", "Last losses")
    for case in cases:
        X, y = case.data()
        fits = [
            peers.deltarule(case, X, y, device),
            peers.deltarule_bfloat16(case, X, y, device),
            peers.deltarule(case, X, y, "cpu"),
            peers.pytorch(case, X, y, device),
            peers.graphed_pytorch(case, X, y, device),
        ]
        losses = [fit() for fit in fits]  # This compiles.
        found = medians(*fits, rounds=rounds, pause=0.05)
        ratios = [f"{each / found[0]:.2f}" for each in found[3:]]
        last = ", ".join(f"{loss:.3f}" for loss in losses)
        show(case, *(f"{1000 * each:,.0f}" for each in found), *ratios, last)


def time_tabular(device, fits, **settings):
    heading(
        "Tabular fit",
        "First, s",
        "Compiled, s",
        "Two cores, s",
        "× two cores",
        "RMSE over the CPU's",
    )
    for preset, n_rows in fits:
        X, y = mixed_table(n_rows + 5000)
        model = partial(TabularRegressor, preset=preset, random_state=0, **settings)
        ours, cpu = model(device=device), model(n_threads=2)
        model(preset="fast").fit(X[:200], y[:200])  # The CPU engine may have to compile.
        first, again, theirs = (
            seconds(partial(m.fit, X[:n_rows], y[:n_rows])) for m in (ours, ours, cpu)
        )
        errors = [np.linalg.norm(m.predict(X[n_rows:]) - y[n_rows:]) for m in (ours, cpu)]
        times = [f"{each:.1f}" for each in (first, again, theirs, theirs / again)]
        show(f"{preset}, {n_rows:,} rows", *times, f"{errors[0] / errors[1]:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    is_small = parser.parse_args().small
    # A timer's default action ends the process even within a compile. Each line is out by then.
    signal.alarm(60 * MINUTES - 10)
    device = "jax-cpu" if is_small else "gpu"
    print(f"{engine_for(device).device.handle.device_kind}, beside {os.cpu_count()} cores")
    if is_small:
        check_equations(device, 1)
        check_an_ensemble(device)
        time_networks(device, [case._replace(rows=300) for case in CASES[1:4:2]], 1)
        time_tabular(device, [("fast", 500)], recipes=[{"width": 16, "depth": 1, "epochs": 2}])
    else:
        if not torch.cuda.is_available():
            sys.exit("This PyTorch finds no GPU. Install its CUDA build.")
        check_equations(device, None)
        check_an_ensemble(device)
        time_networks(device, CASES, 2)
        time_tabular(device, TABULAR_FITS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:  # So that a first fit compiles.
        os.environ["NUMBA_CACHE_DIR"] = empty
        main()

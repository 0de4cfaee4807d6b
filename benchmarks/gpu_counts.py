"""What can be known of the GPU engine without a GPU: its waits, transfers, programs and launches.

python benchmarks/gpu_counts.py [--target FILE]

The first three are counted in a fit on JAX's CPU back end, set up as for a GPU. With --target, it
gives the launches and the memory instead. That needs JAX 0.12 with its CUDA plugin, XLA's
description of a card, and JAX_SKIP_CUDA_CONSTRAINTS_CHECK=1 JAX_PLATFORMS=cpu.
"""

import argparse
import re
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import jax
import numpy as np
from generated_tables import mixed_table

from deltarule import MLPClassifier, TabularRegressor
from deltarule.engines import engine_for
from deltarule.engines.jax import compiling, programs, trainer
from deltarule.training.loop import Loop


@contextmanager
def watched(owner, name, listener):
    """`listener` hears of each call's arguments."""
    usual = getattr(owner, name)

    def replacement(*arguments):
        listener(*arguments)
        return usual(*arguments)

    with patch.object(owner, name, replacement):
        yield


def count_a_fit(model, X, y):
    counts, recipes = Counter(), set()

    def on_release(held):
        if held._trained:  # It went there once, and comes back with the best epoch's parameters.
            counts["bytes"] += 2 * held._trained.states.nbytes
            counts["bytes"] += sum(flat.nbytes for _, flat in held._kept.values())

    def on_run(loop, until):
        counts.update(["runs"])
        if loop.validation:
            recipes.add((loop.run.states[0].parameters.net, loop.settings.optimizer))

    compiling.compiled.cache_clear()
    with (
        watched(jax, "device_get", lambda _: counts.update(["waits"])),
        watched(Loop, "_end_epoch", lambda *_: counts.update(["epochs"])),
        watched(Loop, "train", on_run),
        watched(trainer.DeviceTrainer, "release", on_release),
    ):
        model.fit(X, y)
    print(f"{len(recipes)} recipes, {counts['runs']} runs, {counts['epochs']} epochs")
    print(f"Blocking calls: {counts['waits']}, of which {counts['epochs']} end an epoch")
    print(f"State moved: {counts['bytes'] / 1e6:.0f} MB")
    print(f"Programs: {compiling.compiled.cache_info().misses}")


class Found(Exception):
    """The arguments that a fit's first program would be compiled for."""


def compiled_for(card, model, X, y):
    """The training program's launches in a step, whether it is one graph, and its scratch bytes."""

    def intercept(*arguments):
        raise Found(*arguments)

    try:
        with patch.object(compiling, "compiled", intercept):
            model.fit(X, y)
    except Found as found:
        program, fixed, _, structure, shapes = found.args
    assert program is programs.train
    with tempfile.TemporaryDirectory() as folder, compiling.computing_in(np.dtype("f")):
        options = compiling.GPU_OPTIONS | {"xla_gpu_autotune_level": 0, "xla_dump_to": folder}
        result = compiling.lowered(program, fixed, card, structure, shapes).compile(options)
        (thunks,) = Path(folder).glob("*thunk_sequence_after_thunk_passes.txt")
        # What is not inside a command buffer is not indented.
        is_one_graph = len(re.findall(r"^\d+:", thunks.read_text(), re.MULTILINE)) == 1
    return launches(result.as_text()), is_one_graph, result.memory_analysis().temp_size_in_bytes


def launches(text):
    """Kernels, library calls and copies in the body of the largest loop."""
    bodies = [
        re.search(rf"^{re.escape(name)} .*?^}}", text, re.DOTALL | re.MULTILINE)[0]
        for name in re.findall(r"body=(%[\w.-]+)", text)
    ]
    return max(len(re.findall(r" (?:fusion|custom-call|copy|while)\(", body)) for body in bodies)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", type=Path, help="a GpuTargetConfigProto, as text")
    given = parser.parse_args()
    engine = engine_for("jax-cpu")
    engine.operations_per_call, engine.has_fast_bfloat16 = 2e11, True
    where = {"device": "jax-cpu", "random_state": 0}
    if not given.target:
        count_a_fit(TabularRegressor(**where), *mixed_table(15_000))
        return

    from jax.experimental.topologies import get_topology_desc

    config = given.target.read_text()
    (card,) = get_topology_desc("card", "cuda", target_config=config, topology="1x1x1").devices
    adam = TabularRegressor(recipes=[{"solver": "adam"}], **where)
    rng = np.random.default_rng(0)
    images = rng.random((1000, 784), np.float32), rng.integers(0, 10, 1000)
    for title, model, data in [
        ("784-100-10", MLPClassifier(batch_size=128, **where), images),
        ("Eight categories of 1,500 levels", adam, mixed_table(15_000, 8, 1500)),
        (
            "Tabular, the default's first recipe, by Muon",
            TabularRegressor(**where),
            mixed_table(15_000),
        ),
        ("Tabular, three layers of 64 by Adam", adam, mixed_table(15_000)),
    ]:
        count, is_one_graph, scratch = compiled_for(card, model, *data)
        graphs = "one command buffer" if is_one_graph else "several command buffers"
        print(f"{title}: {count} launches a step, in {graphs}; {scratch / 1e6:.0f} MB of scratch")


if __name__ == "__main__":
    main()

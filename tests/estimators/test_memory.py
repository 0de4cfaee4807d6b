"""A network too large for the free memory is refused before it is made, and no other is."""

import re
import tracemalloc

import numpy as np
import pytest
from command import refusal, write
from samples import NUMBER, X, regressor, same_bits

from deltarule import TabularRegressor
from deltarule.training import initial, memory

GB = 10**9
V1, V2 = "sys/fs/cgroup/memory/", "sys/fs/cgroup/"
MACHINE = {
    "proc/meminfo": "MemAvailable:  5859375 kB\nSwapFree:  1953125 kB\nSReclaimable:  3906250 kB",
    "proc/self/status": "Name:\tpython\nVmSize:\t 1953125 kB\nVmData:\t 1953125 kB\n",
    "proc/self/limits": "Max data size   unlimited   unlimited   bytes\nMax processes   9   9\n",
}
FULL_V2 = {"proc/self/cgroup": "0::/", V2 + "memory.max": 9 * GB, V2 + "memory.current": 9 * GB}
FULL_V1 = {"proc/self/cgroup": "4:memory:/"}
FULL_V1 |= {V1 + f"memory.{name}_in_bytes": 9 * GB for name in ("limit", "usage")}
NO_SWAP_V1 = {V1 + f"memory.memsw.{name}_in_bytes": 9 * GB for name in ("limit", "usage")}


@pytest.mark.parametrize(
    ("files", "free"),
    [
        ({}, 8),
        ({"proc/self/limits": f"Max address space   {5 * GB}   unlimited   bytes"}, 3),
        ({"proc/self/limits": f"Max data size   {3 * GB}   {9 * GB}   bytes"}, 1),
        ({"proc/self/cgroup": "0::/", V2 + "memory.max": "max", V2 + "memory.current": GB}, 8),
        (  # The limit is a parent's, and cached files give way.
            {"proc/self/cgroup": "0::/jobs/mine", V2 + "jobs/mine/memory.max": "max"}
            | {V2 + "jobs/memory.max": 4 * GB, V2 + "jobs/memory.current": 4 * GB}
            | {V2 + "jobs/memory.stat": f"anon {GB}\ninactive_file {2 * GB}\nactive_file {GB}"}
            | {V2 + "jobs/mine/memory.swap.max": 0, V2 + "jobs/mine/memory.swap.current": 0},
            3,
        ),
        (  # A container sees its own group at the top.
            FULL_V1
            | NO_SWAP_V1
            | {"proc/self/cgroup": "5:cpu:/\n4:memory:/docker/1f\n0::/"}
            | {V1 + "memory.stat": f"inactive_file 5\ntotal_inactive_file {GB}"},
            1,
        ),
        (FULL_V2, 2),  # A full group may swap, as far as it and the machine allow.
        (FULL_V2 | {V2 + "memory.swap.max": "max", V2 + "memory.swap.current": GB}, 2),
        (FULL_V2 | {V2 + "memory.swap.max": 9 * GB, V2 + "memory.swap.current": GB}, 2),
        (FULL_V2 | {V2 + "memory.swap.max": 3 * GB, V2 + "memory.swap.current": 2 * GB}, 1),
        (FULL_V1, 2),
        (FULL_V1 | NO_SWAP_V1, 0),
        (FULL_V1 | NO_SWAP_V1 | {V1 + "memory.memsw.limit_in_bytes": 10 * GB}, 1),
        (  # The kernel's caches, such as that of file names, give way too.
            FULL_V2 | {V2 + "memory.stat": f"slab_reclaimable {3 * GB}\nslab_unreclaimable {GB}"},
            5,
        ),
        (FULL_V1 | NO_SWAP_V1 | {V1 + "memory.kmem.usage_in_bytes": 3 * GB}, 3),
        (FULL_V1 | NO_SWAP_V1 | {V1 + "memory.kmem.usage_in_bytes": 5 * GB}, 4),
        (dict.fromkeys(MACHINE, ""), np.inf),
    ],
)
def test_free_memory_is_the_least_that_any_limit_leaves(files, free, tmp_path, monkeypatch):
    for name, text in (MACHINE | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_ROOT", tmp_path)
    assert memory.free_memory() == free * GB


def test_the_command_gives_both_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = write("t.csv", x=X[:, 0], y=NUMBER)
    assert "needs at least" in refusal("train", data, "--hidden", "10000000,10000000")
    monkeypatch.setattr(memory, "free_memory", lambda: GB / 2)
    for command in "train", "tune":
        message = refusal(command, data, "--hidden", "8000,8000")
        # Three arrays of 8,000 × 8,000 × 4 bytes are 768 MB. Padding and activations are the rest.
        assert re.search(r"64,032,001 parameters needs at least 77\d MB .* 500 MB is free", message)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"early_stopping": True},
        {"dtype": "float64"},
        {"device": "numpy"},
        {"solver": "lbfgs", "max_iter": 10, "hidden_layer_sizes": (330, 330)},
        {"hidden_layer_sizes": (8, 20_000), "batch_size": 150},
    ],
    ids=str,
)
def test_a_fit_is_refused_only_if_its_peak_is_not_free(changes, monkeypatch):
    model = regressor(**{"hidden_layer_sizes": (1000, 1000), "max_iter": 1} | changes)
    regressor(dtype=model.dtype).fit(X, NUMBER)  # Loading the engine is no part of the peak.
    tracemalloc.start()
    model.fit(X, NUMBER)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    monkeypatch.setattr(memory, "FEW_BYTES", 0)
    monkeypatch.setattr(memory, "free_memory", lambda: peak)
    model.fit(X, NUMBER)
    monkeypatch.setattr(memory, "free_memory", lambda: 0.7 * peak)
    with pytest.raises(MemoryError, match="needs at least"):
        model.fit(X, NUMBER)


def test_training_on_and_saving_are_refused_too_and_lose_nothing(tmp_path, monkeypatch):
    model, twin = (regressor(hidden_layer_sizes=(400, 400)).partial_fit(X, NUMBER) for _ in "ab")
    monkeypatch.setattr(memory, "FEW_BYTES", 0)
    monkeypatch.setattr(memory, "free_memory", lambda: 10**6)
    with pytest.raises(MemoryError, match="Training a network"):
        model.partial_fit(X, NUMBER)
    with pytest.raises(MemoryError, match="Writing"):
        model.save(tmp_path / "m")
    assert same_bits(model, twin)


def test_a_recipe_is_refused_for_all_its_folds_together(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: GB / 2)  # One network needs 130 MB.
    with pytest.raises(MemoryError, match=r"5 networks .* 6\d\d MB of memory, and 500 MB"):
        TabularRegressor(recipes=[{"width": 2000}]).fit(X, NUMBER)


def test_a_small_fit_does_not_look(tmp_path, monkeypatch):
    monkeypatch.delattr(memory, "free_memory")
    regressor().fit(X, NUMBER).partial_fit(X, NUMBER).save(tmp_path / "m")


@pytest.mark.parametrize("init", ["glorot", "he"])
def test_weights_drawn_in_pieces_are_the_same(init, monkeypatch):
    model = regressor(init=init, hidden_layer_sizes=(7, 3))
    whole = regressor(**model.get_params()).fit(X, NUMBER)
    monkeypatch.setattr(initial, "DRAWS_AT_A_TIME", 10)
    assert same_bits(model.fit(X, NUMBER), whole)

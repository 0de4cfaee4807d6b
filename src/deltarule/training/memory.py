"""Refusing work that memory cannot hold, before it begins.

Linux grants almost any allocation and kills the process once it uses too much, so waiting for a
MemoryError will not do. Estimates lean low, so as not to refuse what would fit.
"""

import re
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from deltarule.engines.parameters import layout
from deltarule.network.architecture import Architecture

FEW_PARAMETERS = 100_000  # A fit of fewer may take less time than the check.
FEW_BYTES = 2**26  # Likewise.
ROWS_IN_FLIGHT = 512  # The CPU engine takes a larger batch in pieces, and sums their gradients.
# How many times over an engine holds the weights and moments in a step, in the host's memory.
STATE_COPIES = {"cpu": 1, "numpy": 2.5, "jax-cpu": 5, "gpu": 2}
LBFGS_VECTORS, LBFGS_HISTORY = 13, 10  # SciPy's work vectors, and the pairs that it remembers.

_ROOT = Path("/")


class NotEnoughMemoryError(MemoryError, ValueError):
    """The work asked for needs more memory than is free."""


def check_memory(needed: float, work: str, advice: str = "Use a smaller network.") -> None:
    """Refuse the `work` if the bytes that it needs are not free."""
    if needed > FEW_BYTES and needed > (free := free_memory()):
        raise NotEnoughMemoryError(
            f"{work} needs at least {_size(needed)} of memory, and {_size(free)} is free. {advice}"
        )


def check_training_memory(
    net: Architecture,
    dtype: DTypeLike,
    *,
    members: int = 1,
    solver: str = "adam",
    epochs: int = LBFGS_HISTORY,
    batch_size: int = 32,
    keep_best: bool = False,
    device: str = "cpu",
) -> None:
    """Refuse to train `members` such networks at once, if they would not fit."""
    if (n_parameters := members * net.n_parameters) < FEW_PARAMETERS:
        return
    size, history = layout(net)[1], 0
    copies: float
    if solver == "lbfgs":  # The weights, the engine's copy and the gradient; SciPy's are float64.
        copies, history = 3, 8 * n_parameters * (LBFGS_VECTORS + 2 * min(epochs, LBFGS_HISTORY))
    else:  # The weights, the optimizer's moments, and the best weights so far.
        copies = (2 if solver == "sgd" else 3) * STATE_COPIES[device] + keep_best
    gradient = size * (batch_size > ROWS_IN_FLIGHT)
    # Each row in flight has a value and a delta for each unit.
    activations = min(batch_size, ROWS_IN_FLIGHT) * (net.widths[0] + 2 * sum(net.widths[1:]))
    values = members * copies * size + gradient + activations
    networks = f"{members} networks" if members > 1 else "a network"
    check_memory(
        values * np.dtype(dtype).itemsize + history,
        f"Training {networks} of {net.n_parameters:,} parameters",
        "Use narrower layers or fewer columns" + (", or the solver 'adam'." if history else "."),
    )


class _Room(NamedTuple):
    """The bytes that one limit leaves in RAM, in swap, and in the two together."""

    ram: float = inf
    swap: float = inf
    total: float = inf


def free_memory() -> float:
    """The bytes left by the machine, `ulimit` and any container. Only Linux tells them."""
    machine, used = _numbers("proc/meminfo"), _numbers("proc/self/status")
    limits = _numbers("proc/self/limits")  # One that is "unlimited" is not among them.
    rooms = [
        _Room(machine.get("MemAvailable", inf), machine.get("SwapFree", 0)),
        _Room(total=limits.get("Max address space", inf) - used.get("VmSize", 0)),
        _Room(total=limits.get("Max data size", inf) - used.get("VmData", 0)),
        *map(_room_in_version_2, _cgroups("")),
        *(
            _room_in_version_1(group, machine.get("SReclaimable", 0))
            for group in _cgroups("memory")
        ),
    ]
    ram, swap, total = (max(0, min(each)) for each in zip(*rooms, strict=True))
    return float(min(ram + swap, total))


def _cgroups(controller: str) -> Iterator[Path]:
    """The process's group and each above it. A container may see only some of them."""
    for name in re.findall(rf"^\d+:{controller}:/(.*)", _text("proc/self/cgroup"), re.M):
        for group in Path(name), *Path(name).parents:
            yield Path("sys/fs/cgroup", controller, group)


def _room_in_version_2(group: Path) -> _Room:
    """Cached files and the kernel's own caches count as used, but give way."""
    counts = _numbers(group / "memory.stat")
    cached = sum(counts.get(k, 0) for k in ("active_file", "inactive_file", "slab_reclaimable"))
    return _Room(
        ram=_left(group / "memory.max", group / "memory.current") + cached,
        swap=_left(group / "memory.swap.max", group / "memory.swap.current"),
    )


def _room_in_version_1(group: Path, reclaimable_slab: int) -> _Room:
    """It does not say how much of the kernel's memory would give way, so the machine's
    `reclaimable_slab` is the bound."""
    counts = _numbers(group / "memory.stat")
    cached = counts.get("total_active_file", 0) + counts.get("total_inactive_file", 0)
    kernel = _number(group / "memory.kmem.usage_in_bytes", 0)
    spare = cached + min(kernel, reclaimable_slab)
    ram = _left(group / "memory.limit_in_bytes", group / "memory.usage_in_bytes")
    total = _left(group / "memory.memsw.limit_in_bytes", group / "memory.memsw.usage_in_bytes")
    return _Room(ram=ram + spare, total=total + spare)


def _left(limit: Path, usage: Path) -> float:
    return _number(limit, inf) - _number(usage, 0)


def _number(path: Path, default: float) -> float:
    """The `default` is for a file that is not there, or that says "max"."""
    text = _text(path).strip()
    return int(text) if text.isdecimal() else default


def _text(path: str | Path) -> str:
    try:
        return (_ROOT / path).read_text(errors="replace")
    except OSError:
        return ""


def _numbers(path: str | Path) -> dict[str, int]:
    """From lines such as "MemAvailable: 512 kB", in bytes."""
    lines = re.findall(r"^([A-Za-z_ ]+?):?[ \t]+(\d+)( kB)?", _text(path), re.M)
    return {name: int(number) * (1024 if unit else 1) for name, number, unit in lines}


def _size(count: float) -> str:
    return f"{count / 1e9:,.2f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"

"""What is compiled: gather a batch, then run the equations on it.

Parameters cross to the device and back as flat arrays, since each transfer has a fixed cost.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp

from deltarule.engines.parameters import layout
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Blocks, Tensor
from deltarule.network.backprop import Batch, backpropagate, forward
from deltarule.network.dropout import Dropout
from deltarule.network.monotonic import clamped
from deltarule.network.optimizers import Moments, Optimizer, Pace, update


class Sparse(NamedTuple):
    """A CSR matrix."""

    values: Tensor
    columns: Tensor
    row_starts: Tensor
    slots: Tensor  # 0, 1, 2… for each value of the longest row.


class Source(NamedTuple):
    """`Inputs`, on the device."""

    X: Tensor | Sparse
    shift: Tensor | None
    factor: Tensor | None


class DeviceData(NamedTuple):
    """`Data`, on the device."""

    source: Source
    targets: Tensor
    weights: Tensor | None


class Steps(NamedTuple):
    """Each has an entry for each step and member. A dropout rate that is never used is None."""

    rows: Tensor  # (batch,): a short batch is filled up with rows that will not count.
    count: Tensor  # How many of them count.
    rate: Tensor
    size: Tensor
    decay: Tensor
    dropout: Tensor | None
    input_dropout: Tensor | None


class Numbers(NamedTuple):
    """What holds for a whole call, and can change without another program."""

    n_steps: Tensor  # The `Steps` may have more entries.
    seeds: Tensor  # (members,)
    first_steps: Tensor  # (members,): how many each has taken before.
    momentum: Tensor
    multipliers: Tensor  # (blocks, 2)
    alpha: Tensor


class Trained(NamedTuple):
    states: Tensor  # (members, 3, parameters)
    parameters: list[Tensor]  # Each member's again, as `outputs` takes them.
    is_finite: Tensor
    losses: Tensor  # (steps, members)


def _blocks(net: Architecture, flat: Tensor) -> dict[str, Tensor]:
    blocks = {}
    for name, (offset, stride) in layout(net)[0].items():
        *rows, width = net.shapes[name]
        block = flat[offset : offset + math.prod(rows) * stride]
        blocks[name] = block.reshape(*rows, stride)[..., :width]
    return blocks


def _flat(net: Architecture, blocks: Blocks) -> Tensor:
    """The inverse of `_blocks`. Blocks that are not given are zero."""
    places, size = layout(net)
    flat = jnp.zeros(size, next(iter(blocks.values())).dtype)
    for name, block in blocks.items():
        offset, stride = places[name]
        padding = [(0, 0)] * (block.ndim - 1) + [(0, stride - block.shape[-1])]
        flat = jax.lax.dynamic_update_slice(flat, jnp.pad(block, padding).ravel(), [offset])
    return flat


def _dense_rows(net: Architecture, source: Source, rows: Tensor) -> Tensor:
    """Some rows as the network sees them. Of sparse input, only these are made dense."""
    X, shift, factor = source
    if isinstance(X, Sparse):
        places = X.row_starts[rows, None] + X.slots
        values = jnp.where(places < X.row_starts[rows + 1, None], X.values[places], 0)
        zeros = jnp.zeros((len(rows), net.n_inputs), values.dtype)
        X = zeros.at[jnp.arange(len(rows))[:, None], X.columns[places]].add(values)
    else:
        X = X[rows]
    X = X if shift is None else X - shift
    return X if factor is None else X * factor


def _batch(
    net: Architecture, data: DeviceData, rows: Tensor, count: Tensor, worth: Tensor
) -> Batch:
    """The first `count` rows have their weights multiplied by `worth`, and the others by 0."""
    weights = jnp.where(jnp.arange(len(rows), dtype=count.dtype) < count, worth, 0)
    weights = weights if data.weights is None else weights * data.weights[rows]
    return Batch(_dense_rows(net, data.source, rows), data.targets[rows], weights)


def train(
    net: Architecture,
    optimizer: Optimizer,
    bfloat16: tuple[int, ...],
    states: Tensor,
    steps: Steps,
    numbers: Numbers,
    data: DeviceData,
) -> Trained:
    multipliers = tuple(zip(net.shapes, *numbers.multipliers.T, strict=True))
    optimizer = replace(optimizer, momentum=numbers.momentum, multipliers=multipliers)

    def take_step(
        before: Moments, step: Steps, seed: Tensor, number: Tensor
    ) -> tuple[Moments, Tensor]:
        # The equations divide by the whole batch, so the rows of a short one count for more.
        worth = len(step.rows) / step.count.astype(states.dtype)
        batch = _batch(net, data, step.rows, step.count, worth)
        dropout = Dropout(seed, number, step.dropout, step.input_dropout)
        penalty = numbers.alpha * worth
        gradient = backpropagate(jnp, net, before.parameters, batch, penalty, dropout, bfloat16)
        pace = Pace(step.rate, step.size, step.decay)
        after = update(jnp, optimizer, before, gradient.blocks, pace)
        return after._replace(parameters=clamped(jnp, net, after.parameters)), gradient.loss

    def take_steps(i: Tensor, carried: tuple[Moments, Tensor]) -> tuple[Moments, Tensor]:
        """Step i of every member."""
        members, losses = carried
        step = jax.tree.map(lambda values: values[i], steps)
        counts = numbers.first_steps + i.astype(jnp.uint32)
        members, loss = jax.vmap(take_step)(members, step, numbers.seeds, counts)
        return members, losses.at[i].set(loss)

    before = jax.vmap(lambda state: Moments(*(_blocks(net, flat) for flat in state)))(states)
    start = before, jnp.zeros_like(steps.rate)
    after, losses = jax.lax.fori_loop(jnp.int32(0), numbers.n_steps, take_steps, start)
    states = jax.vmap(lambda member: jnp.stack([_flat(net, blocks) for blocks in member]))(after)
    return Trained(states, list(states[:, 0]), jnp.isfinite(states).all(), losses)


def gradient(
    net: Architecture, flat: Tensor, data: DeviceData, rows: Tensor, count: Tensor, alpha: Tensor
) -> tuple[Tensor, Tensor]:
    """What the first `count` of these rows add to the loss over all rows, and to its gradient."""
    worth = jnp.asarray(len(rows) / len(data.targets), flat.dtype)
    batch = _batch(net, data, rows, count, worth)
    found = backpropagate(jnp, net, _blocks(net, flat), batch, alpha * worth)
    return found.loss, _flat(net, found.blocks)


def outputs(net: Architecture, layer: int, flat: Tensor, source: Source, rows: Tensor) -> Tensor:
    return forward(jnp, net, _blocks(net, flat), _dense_rows(net, source, rows))[layer].z

"""The embedded input stage: embeddings of a table's numbers and categories.

A binned number arrives as a position: 2.25 is a quarter of the way through bin 2. With pⱼ the
share of bin j that lies below it, it becomes Σⱼ (pⱼ − training mean of pⱼ) Vⱼ, a piecewise-linear
function of the number (Gorishniy et al. 2022). A category's code picks one row of a table.
"""

from itertools import accumulate

from .architecture import BIN_WIDTH, LEVEL_WIDTH, Embedding
from .arrays import Blocks, Namespace, Tensor


def bin_shares(xp: Namespace, stage: Embedding, X: Tensor) -> Tensor:
    """p (N, bins, binned columns)."""
    positions = X[:, None, stage.n_plain : stage.n_plain + stage.n_binned]
    return xp.clip(positions - xp.arange(stage.n_bins, dtype=X.dtype)[:, None], 0, 1)


def _level_rows(xp: Namespace, stage: Embedding, X: Tensor) -> Tensor:
    """Which row of the `levels` block each code picks (N, categories)."""
    starts = xp.asarray([0, *accumulate(stage.levels)][:-1], dtype=xp.int32)
    return X[:, stage.n_plain + stage.n_binned :].astype(xp.int32) + starts


def embed(xp: Namespace, stage: Embedding, parameters: Blocks, X: Tensor) -> Tensor:
    """The stage's values (N, width), before their gains."""
    V = parameters["bins"].reshape(stage.n_bins, stage.n_binned, BIN_WIDTH)
    binned = xp.einsum("njc,jcv->ncv", bin_shares(xp, stage, X) - parameters["bin_means"], V)
    levels = parameters["levels"][_level_rows(xp, stage, X)]
    parts = X[:, : stage.n_plain], binned.reshape(len(X), -1), levels.reshape(len(X), -1)
    return xp.concatenate(parts, axis=1)


def embedding_gradients(
    xp: Namespace, stage: Embedding, parameters: Blocks, X: Tensor, d_x: Tensor
) -> dict[str, Tensor]:
    """The stage's gradients, from d_x (N, width) at the first layer's inputs."""
    d_values = d_x * parameters["gains"]
    split = stage.n_plain + BIN_WIDTH * stage.n_binned
    d_binned = d_values[:, stage.n_plain : split].reshape(len(X), stage.n_binned, BIN_WIDTH)
    d_picked = d_values[:, split:].reshape(len(X), len(stage.levels), LEVEL_WIDTH)
    d_V = xp.einsum("njc,ncv->jcv", bin_shares(xp, stage, X) - parameters["bin_means"], d_binned)
    return {
        "gains": (d_x * embed(xp, stage, parameters, X)).sum(axis=0),
        "bins": d_V.reshape(parameters["bins"].shape),
        "levels": _summed_into(xp, sum(stage.levels), _level_rows(xp, stage, X), d_picked),
    }


def _summed_into(xp: Namespace, n_rows: int, rows: Tensor, values: Tensor) -> Tensor:
    """A table (n_rows, width) in which each of the `values` is added to its one of the `rows`."""
    table = xp.zeros((n_rows, values.shape[-1]), dtype=values.dtype)
    if hasattr(table, "at"):  # JAX's arrays cannot be changed in place.
        return table.at[rows].add(values)
    xp.add.at(table, rows, values)
    return table

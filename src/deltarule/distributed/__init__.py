"""A `Dataset` in Dask partitions: streamed on this machine, or on a cluster's workers.

An estimator sets itself up on a sample, exactly as it does for rows in memory, and validates on it
too. Only the steps of its loop see all the rows.

parts    the arguments of `fit`, partition by partition
sample   the first pass, which draws a bounded sample that misses nothing rare
dataset  that sample, as a `Dataset` that knows the rest
blocks   the second pass, which deals every partition's rows into blocks, on disk or on workers
rounds   the loop's steps on those blocks, shared among the workers

Its modules import Dask, so they are imported only once `is_lazy` has found some.
"""

from typing import Any


def is_lazy(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")

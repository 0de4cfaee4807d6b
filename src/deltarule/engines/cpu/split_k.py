"""A first layer that holds most of the weights, with its inputs in two halves.

Threads that split rows must each read all the weights, which others have just written. Splitting
the inputs instead leaves each half of the weights, and of the batch, on the core that will update
it, and only sums cross over. There are two halves on any number of threads, so the bits agree.
"""

from .compiling import kernel, spliced
from .inputs import gather
from .passes import rows_of_share, weighted_sums
from .plan import ZEROS, Job, Piece, Plan, Source
from .pointers import Reals
from .vectors import lanes, load, store


@spliced
def partial_sums(
    plan: Plan, source: Source, job: Job, piece: Piece, split_k: int, share: int, scratch: Reals
) -> None:
    """One thread's share: two (half, run of rows) pairs. The first half has `split_k` inputs."""
    inputs, layer, work = plan.layers[0], plan.layers[1], job.work
    for pair in range(2 * share, 2 * share + 2):
        second, run = pair >= job.n_shares, pair % job.n_shares
        start, stop = rows_of_share(job, piece, run)
        first, end = (split_k, inputs.width) if second else (0, split_k)
        gather(source, piece.rows, start, stop, first, end, work + inputs.values, inputs.stride)
        b = work + ZEROS if second else job.parameters + layer.biases
        sums = plan.split_k_sums if second else layer.sums
        weighted_sums(plan, 1, start, stop, (first, end), b, sums, job.parameters, work, scratch)


@kernel
def add_partial_sums(plan: Plan, start: int, stop: int, work: Reals) -> None:
    layer = plan.layers[1]
    for i in range(start, stop):
        for j in range(0, layer.width, lanes(work)):
            cell = work + (i * layer.stride + j)
            store(cell + layer.sums, load(cell + layer.sums) + load(cell + plan.split_k_sums))

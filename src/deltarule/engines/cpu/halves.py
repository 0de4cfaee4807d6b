"""A first layer that holds most of the weights, with its inputs in two halves.

Threads that split rows must each read all the weights, which others have just written. Splitting
the inputs instead leaves each half of the weights, and of the batch, on the core that will update
it, and only sums cross over. There are two halves on any number of threads, so the bits agree.
"""

from deltarule.engines.cpu.compiling import kernel, spliced
from deltarule.engines.cpu.inputs import gather
from deltarule.engines.cpu.plan import ZEROS, Job, Piece, Plan, Source
from deltarule.engines.cpu.pointers import Reals
from deltarule.engines.cpu.tile import multiply
from deltarule.engines.cpu.vectors import lanes, load, store


@spliced
def half_sums(plan: Plan, source: Source, job: Job, piece: Piece, cut: int, share: int) -> None:
    """One thread's share: two of the (half, run of rows) pairs. `cut` inputs are the first half."""
    inputs, level, work = plan.levels[0], plan.levels[1], job.work
    for pair in range(2 * share, 2 * share + 2):
        second, run = pair >= job.n_shares, pair % job.n_shares
        start, stop = piece.n_rows * run // job.n_shares, piece.n_rows * (run + 1) // job.n_shares
        first, end = (cut, inputs.width) if second else (0, cut)
        gather(source, piece.rows, start, stop, first, end, work + inputs.values, inputs.stride)
        multiply(
            work + ((plan.other_half if second else level.sums) + start * level.stride),
            level.stride,
            work + ZEROS if second else job.parameters + level.biases,
            0,
            work + (inputs.values + start * inputs.stride + first),
            inputs.stride,
            1,
            job.parameters + (level.weights + first * level.stride),
            level.stride,
            stop - start,
            level.width,
            end - first,
        )


@kernel
def add_halves(plan: Plan, start: int, stop: int, work: Reals) -> None:
    level = plan.levels[1]
    for i in range(start, stop):
        for j in range(0, level.width, lanes(work)):
            cell = work + (i * level.stride + j)
            store(cell + level.sums, load(cell + level.sums) + load(cell + plan.other_half))

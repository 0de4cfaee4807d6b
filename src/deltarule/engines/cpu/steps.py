"""The compiled entry point of training: many steps in one call."""

from . import machine
from .compiling import inlined, spliced
from .elementary import absorb
from .losses import output_deltas
from .packing import pack
from .passes import backward, forward, rows_of_share
from .plan import DropoutPlan, Job, Muon, Piece, Plan, Rule, Source, StepSchedule
from .pointers import Int64s
from .split_k import add_partial_sums, partial_sums
from .target import PIECE
from .update import limit_norms, update

PACKING, INPUTS, ROWS, WEIGHTS, NORMS = range(5)  # The phases of a step, by what the threads split.
COUNTER_SPACING = 16  # Keeps each counter on a cache line of its own.
SPINS = 200  # Some microseconds. A thread that waits longer offers its core to others.


@inlined
def _piece(steps: StepSchedule, index: int) -> Piece:
    per_batch = -(-steps.batch_size // PIECE)
    step, first_row = index // per_batch, index % per_batch * PIECE
    batch_start = step * steps.batch_size
    batch_rows = min(steps.batch_size, steps.n_rows - batch_start)
    key = absorb(steps.seed, steps.first_step + step)
    dropout = DropoutPlan(key, first_row, steps.dropouts[step], steps.input_dropouts[step])
    rows, n_rows = steps.rows + (batch_start + first_row), min(PIECE, batch_rows - first_row)
    after, ends_batch = steps.n_rows - batch_start - batch_rows, first_row + PIECE >= batch_rows
    rate, size, decay = steps.rates[step], steps.sizes[step], steps.decays[step]
    penalty = steps.alpha / batch_rows
    return Piece(
        rows, n_rows, after, dropout, step, batch_rows, ends_batch, rate, size, decay, penalty
    )


@spliced
def _forward_backward(
    plan: Plan, source: Source, job: Job, rule: Rule, piece: Piece, primed: bool, share: int
) -> None:
    """The forward and backward passes over one thread's share of the rows."""
    rows, parameters, work = piece.rows, job.parameters, job.work
    start, stop = rows_of_share(job, piece, share)
    scratch = work + (plan.scratch + share * plan.scratch_size)
    if rule.split_k:
        add_partial_sums(plan, start, stop, work)
    forward(plan, source, rows, start, stop, piece.dropout, parameters, work, scratch, primed)
    output_deltas(plan, job, rows, start, stop, 1 / piece.batch_rows)
    backward(plan, start, stop, parameters, work, scratch)


@inlined
def _piece_loss(job: Job, piece: Piece) -> float:
    """The piece's part of the loss, added up in an order that no thread count changes."""
    loss = 0.0
    for i in range(piece.n_rows):
        loss += job.row_losses[i]
    if piece.ends_batch and piece.penalty > 0:
        for index in range(job.task_starts[job.n_shares]):
            loss += job.squares[index] * piece.penalty / 2
    return loss


def train(
    plan: Plan,
    source: Source,
    job: Job,
    rule: Rule,
    muon: Muon | None,
    steps: StepSchedule,
    first_piece: int,
    end_piece: int,
    counters: Int64s,
    thread: int,
) -> None:
    """Take steps. Several threads may call this at once, with the same zeroed `counters`.

    Each phase has a share for each thread. A thread does its own, then any that is still
    unclaimed, then waits for the rest. So one that is late, or never starts, holds nobody up.
    """
    mode = machine.float_mode()
    machine.set_float_mode(mode | machine.FLUSH_TO_ZERO)
    shares_done, phases_done = counters, counters + COUNTER_SPACING
    phases_begun = 0
    for index in range(first_piece, end_piece):
        piece = _piece(steps, index)
        last = NORMS if rule.max_norm and piece.ends_batch else WEIGHTS
        for phase in range(PACKING if index == first_piece or rule.max_norm else INPUTS, last + 1):
            if phase == INPUTS and not rule.split_k:
                continue
            for turn in range(job.n_shares):
                share = (thread + turn) % job.n_shares
                claim = counters + (2 + share) * COUNTER_SPACING
                unclaimed = machine.peek(claim) == phases_begun
                if not (unclaimed and machine.increment_from(claim, phases_begun)):
                    continue
                scratch = job.work + (plan.scratch + share * plan.scratch_size)
                if phase == PACKING:
                    for task in range(job.task_starts[share], job.task_starts[share + 1]):
                        pack(plan, job, job.tasks[task], scratch)
                elif phase == INPUTS:
                    partial_sums(plan, source, job, piece, rule.split_k, share, scratch)
                elif phase == ROWS:
                    primed = bool(rule.split_k or (rule.one_pass and index > first_piece))
                    _forward_backward(plan, source, job, rule, piece, primed, share)
                elif phase == WEIGHTS:
                    repack = index + 1 < end_piece and not rule.max_norm
                    update(plan, source, job, rule, muon, piece, share, scratch, repack)
                else:
                    limit_norms(plan, job, rule.max_norm, share, scratch)
                if machine.increment(shares_done) == (phases_begun + 1) * job.n_shares:
                    if phase == WEIGHTS:
                        steps.losses[piece.step] += _piece_loss(job, piece)
                    machine.increment(phases_done)
            phases_begun += 1
            spins = 0
            while machine.peek(phases_done) < phases_begun:
                spins += 1
                machine.pause() if spins < SPINS else machine.yield_core()
    machine.set_float_mode(mode)

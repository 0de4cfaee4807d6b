"""A session's next step, with every number."""

import numpy as np

from deltarule.explanation import Explanation
from deltarule.explanation.exercise import LARGEST_BATCH, Exercise
from deltarule.explanation.fitted import view_of
from deltarule.explanation.sources import work_through
from deltarule.notes import in_words
from .session import Session


def explain_next_step(session: Session) -> Explanation:
    settings, network, rows = session.settings, session.network, session.rows
    chosen = np.arange(len(rows.X))[session.next_rows]
    notes = []
    if len(chosen) > LARGEST_BATCH:
        notes.append(f"Shown is a step on the first {LARGEST_BATCH:,} of the {len(chosen):,} rows.")
        chosen = chosen[:LARGEST_BATCH]
    if left_out := _left_out(session):
        notes.append(
            f"This is a plain SGD step. It leaves out {in_words(left_out)}, so the playground's "
            "own step will move the weights differently."
        )
    if rows.record.scaling:
        notes.append("The table's numbers are standardised, as the network sees them.")

    shown, row = chosen, None
    if settings.is_perceptron and settings.mode == "online":  # Its plane has other rows too.
        shown = np.union1d(np.arange(min(len(rows.X), LARGEST_BATCH)), chosen)
        row = int(shown.searchsorted(chosen[0]))
    t = rows.targets(rows.y[shown]).astype(float)
    exercise = Exercise(
        network,
        rows.X[shown].astype(float),
        2 * t - 1 if settings.is_perceptron else t,
        settings.rate,
        row=row,
        mode="online" if settings.mode == "online" else "batch",
        epochs=1,
        row_numbers=1 + (rows.planned.data.ids[shown] if settings.data == "table" else shown),
        view=view_of(rows.record, notes),
    )
    return work_through(exercise)


def _left_out(session: Session) -> list[str]:
    """What the playground's step does beyond plain gradient descent."""
    settings = session.settings
    extras = {
        "solver": {"adam": "Adam", "muon": "Muon"}.get(settings.solver),
        "momentum": settings.momentum and "the momentum",
        "alpha": settings.alpha and "the L2 penalty",
        "dropout": settings.dropout and "dropout",
    }
    return [str(words) for name, words in extras.items() if words and name not in settings.idle]

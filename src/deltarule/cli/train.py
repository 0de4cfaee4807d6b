"""`deltarule train`."""

from pathlib import Path
from typing import Any

from . import console, layout, progress
from .finish import save_and_show
from .options import JSON, DataFile, Reading, flag
from .training_flags import OUTPUT, SCHEDULER, TIME_LIMIT, Columns, Learning


def train(
    data: DataFile,
    *,
    output: Path | None = OUTPUT,
    columns: Columns,
    test: Path | None = flag("DATA", "Score on this table, instead of held-out rows."),
    test_labels: Path | None = flag("FILE", "The labels of an IDX or NumPy --test file."),
    valid: Path | None = flag(
        "DATA", "Validate on this table, for early stopping and calibration."
    ),
    time_limit: float | None = TIME_LIMIT,
    checkpoint: Path | None = flag("FILE", "Keep progress here, and resume from it."),
    scheduler: str | None = SCHEDULER,
    as_json: bool = JSON,
    reading: Reading,
    learning: Learning,
) -> None:
    """Train a model on a table, score it, and save it.

    The default model is an ensemble of networks that needs no tuning. --hidden trains the one MLP
    that you specify, and --perceptron a perceptron.
    """
    from deltarule.files import locked
    from deltarule.workflow import folder, paths, summaries, training

    options: dict[str, Any] = {"test": test, "test_labels": test_labels, "valid": valid}
    options |= {"time_limit": time_limit, "checkpoint": checkpoint, "scheduler": scheduler}
    job = training.Job.of(data, options | vars(columns) | vars(reading) | vars(learning))
    job.check_paths(output or paths.new_model_path(data), checkpoint)
    with locked(checkpoint), folder.on_cluster(scheduler):
        prepared = job.prepare()
        read = prepared.table
        described = summaries.column_records(read.table, read.roles)
        notes = [*map(console.with_flags, [*prepared.notes, *prepared.planned.plan.choices])]
        console.note(f"Read {read.table.n_rows:,} rows and {len(described):,} columns from {data}.")
        uses = summaries.planned_uses(read, job.learner.family == "Tabular")
        console.note("", *layout.column_lines(described, uses), "", *notes, "")
        with progress.watching() as watcher:
            model = job.run(prepared, watcher).model_
    kinds = summaries.used_as(model)
    described = [column | {"used_as": kinds.get(column["name"], [])} for column in described]
    save_and_show(model, output, data, as_json, {"columns": described, "notes": notes})

"""`deltarule train`."""

from pathlib import Path
from typing import Annotated, Any

from deltarule.cli import console, layout, progress
from deltarule.cli.options import DataFile, Json, Reading, Scheduler, TimeLimit, flag
from deltarule.cli.training_flags import Columns, Learning

ModelOutput = Annotated[
    Path | None,
    flag("-o", "--output", value="MODEL", help="Where to save it (a new file, named after DATA)."),
]


def train(
    data: DataFile,
    *,
    output: ModelOutput = None,
    columns: Columns,
    test: Annotated[
        Path | None, flag(value="DATA", help="Score on this table, instead of held-out rows.")
    ] = None,
    test_labels: Annotated[Path | None, flag(value="FILE", help="As --labels, for it.")] = None,
    time_limit: TimeLimit = None,
    checkpoint: Annotated[
        Path | None, flag(value="FILE", help="Keep progress here, and resume from it.")
    ] = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    reading: Reading,
    learning: Learning,
) -> None:
    """Train a model on a table, score it, and save it.

    The default model is an ensemble of networks that needs no tuning. --hidden trains the one MLP
    that you specify, and --perceptron a perceptron.
    """
    from deltarule.workflow import paths, summaries
    from deltarule.workflow.folder import on_cluster
    from deltarule.workflow.training import Job

    output = output or paths.new_model_path(data)
    options: dict[str, Any] = {
        "output": output,
        "test": test,
        "test_labels": test_labels,
        "scheduler": scheduler,
    }
    options |= {"time_limit": time_limit, "checkpoint": checkpoint}
    job = Job.of(data, options | vars(columns) | vars(reading) | vars(learning))
    with on_cluster(scheduler):
        read = job.read()
        described = summaries.column_records(read.table, read.roles)
        notes = [console.with_flags(note) for note in read.notes]
        console.note(f"Read {read.table.n_rows:,} rows and {len(described):,} columns from {data}.")
        console.note("", *layout.column_lines(described), "", *notes, "")
        with progress.watching() as watcher:
            record = summaries.model_record(job.run(read, watcher).model_)

    if as_json:
        console.show_json(record | {"file": output, "columns": described, "notes": notes})
        return
    if record["score"]:
        console.show(*layout.score_lines(record["score"]), "")
    console.show(f"Saved {output}, trained on all {record['rows']:,} rows.")

"""`deltarule train`."""

from pathlib import Path
from typing import Annotated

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
    from dataclasses import replace

    from deltarule.model.file import save
    from deltarule.tables import load_table
    from deltarule.workflow import paths, summaries, training
    from deltarule.workflow.dataset import prepare
    from deltarule.workflow.folder import on_cluster
    from deltarule.workflow.partitioned import prepare_folder

    learner, options = learning.learner(), reading.options()
    learner.check_run(time_limit, checkpoint)
    output = output or paths.new_model_path(data)
    paths.check_training(output, checkpoint, (data, reading.labels), (test, test_labels))

    with on_cluster(scheduler):
        if data.is_dir() or scheduler:
            learner.check_partitioned()
            table, dataset = prepare_folder(data, options, columns.roles())
        else:
            table = load_table(data, options)
            dataset = prepare(table, columns.roles())
        estimator = learner.estimator(dataset)
        described = summaries.column_records(table, dataset.roles)
        console.note(f"Read {table.n_rows:,} rows and {len(described):,} columns from {data}.", "")
        console.note(*layout.column_lines(described), "", *dataset.notes, "")
        test_options = replace(options, labels=test_labels)
        unseen = training.read_test(dataset, test, test_options) if test else None
        with progress.watching() as watcher:
            model = training.train(
                estimator,
                dataset,
                unseen,
                time_limit=time_limit,
                checkpoint=checkpoint,
                watcher=watcher,
            )
    save(output, model)

    record = summaries.model_record(model)
    if as_json:
        console.show_json(record | {"file": output, "columns": described, "notes": dataset.notes})
        return
    if record["score"]:
        console.show(*layout.score_lines(record["score"]), "")
    console.show(f"Saved {output}, trained on all {dataset.n_rows:,} rows.")

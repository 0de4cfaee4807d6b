"""`deltarule predict`."""

import sys
from pathlib import Path
from typing import Annotated

from deltarule.cli import console
from deltarule.cli.options import DataFile, Json, ModelFile, Reading, Threads, flag, model_and_rows


def predict(
    model_file: ModelFile,
    data: DataFile,
    *,
    output: Annotated[
        Path | None, flag("-o", "--output", value="FILE", help="By default, standard output.")
    ] = None,
    proba: Annotated[bool, flag("--proba", help="Add each class's probability.")] = False,
    interval: Annotated[
        float | None, flag(value="SHARE", help="Add bounds for this share of values, such as 0.9.")
    ] = None,
    keep: Annotated[list[str] | None, flag(value="COLUMN", help="Copy it to the output.")] = None,
    as_json: Json = False,
    threads: Threads = None,
    reading: Reading,
) -> None:
    """Predict each row of a table, as CSV in the same order."""
    from deltarule.files import write_atomically
    from deltarule.workflow.paths import check_output
    from deltarule.workflow.predictions import as_csv, predictions

    output = None if output == Path("-") else output
    if output:
        check_output(output, model_file, data, reading.labels)
    model, rows = model_and_rows(model_file, data, reading, labelled=False)
    frame = predictions(
        model, rows, proba=proba, interval=interval, keep=keep or (), n_threads=threads
    )
    text = console.json_text(frame.to_dict("records")) if as_json else as_csv(frame)
    if output:
        write_atomically(output, text.encode())
        console.note(f"Wrote {len(frame):,} rows to {output}.")
    elif sys.stdout.isatty():
        console.show(*text.removesuffix("\n").split("\n"))
    else:
        sys.stdout.buffer.write(text.encode())

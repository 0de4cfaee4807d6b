"""`deltarule predict`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from . import console
from .options import (
    INTERVAL,
    JSON,
    QUANTILES,
    THREADS,
    DataFile,
    Deciding,
    ModelFile,
    Reading,
    flag,
    switch,
)


def predict(
    model_file: ModelFile,
    data: DataFile,
    *,
    output: Path | None = flag("FILE", "By default, standard output.", "-o", "--output"),
    proba: bool = switch("--proba", "Add each class's probability.", False),
    interval: float | None = INTERVAL,
    quantiles: Any = QUANTILES,
    reasons: int | None = flag("N", "Add the N columns that contribute the most.", min=1),
    supporting: bool = switch(
        "--supporting", "List only reasons that count towards the decision.", False
    ),
    keep: list[str] | None = flag("COLUMN", "Copy it to the output."),
    as_json: bool = JSON,
    threads: int | None = THREADS,
    deciding: Deciding,
    reading: Reading,
) -> None:
    """Predict each row of a table, as CSV in the same order."""
    from deltarule.files import write_atomically
    from deltarule.model.drift import Tally
    from deltarule.workflow.paths import check_output
    from deltarule.workflow.predictions import Extras, as_csv, as_records, predictions
    from deltarule.workflow.rows import for_tables, read_unlabelled

    if supporting and not reasons:
        raise ValueError("`supporting` needs a number of `reasons`.")
    output = None if output == Path("-") else output
    if output:
        check_output(
            output, model_file, data, reading.labels, ending=".json" if as_json else ".csv"
        )
    model, counts = for_tables(deciding.model(model_file)), Counter[str]()
    wanted = Extras(proba, interval, quantiles, keep or (), reasons, supporting)
    drift = Tally(model.monitor)

    def frames() -> Iterator[Any]:
        for table, rows, notes in read_unlabelled(model, data, reading.options()):
            console.tell(*notes)
            inputs = model.encoding.parsed(rows)
            drift.add(inputs)
            counts.update(rows=len(table.frame), empty=len(table.empty_rows))
            yield predictions(model, table, rows, inputs, wanted, threads)
        console.tell(*drift.notes())
        if empty := counts["empty"]:
            console.note(f"Empty rows stay empty, in their places. The file has {empty:,}.")

    texts: Iterable[str] = (as_csv(frame, model, at == 0) for at, frame in enumerate(frames()))
    if as_json:
        texts = _json_list(map(as_records, frames()))
    if output:
        write_atomically(output, map(str.encode, texts))
        console.note(f"Wrote {counts.total():,} row{'s' * (counts.total() > 1)} to {output}.")
    elif sys.stdout.isatty():
        for text in texts:
            console.show(*text.removesuffix("\n").split("\n"))
    else:
        sys.stdout.buffer.writelines(map(str.encode, texts))


def _json_list(pieces: Iterable[list[Any]]) -> Iterator[str]:
    """The text of one list that has the items of all these, in whole lines."""
    held = "["
    for at, items in enumerate(pieces):
        yield held + (",\n" if at else "\n")
        held = console.json_text(items).removeprefix("[\n").removesuffix("\n]\n")
    yield held + "\n]\n"

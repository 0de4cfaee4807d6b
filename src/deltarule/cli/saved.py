"""The commands that look at a saved model: `info`, `evaluate`, `report` and `export`."""

from pathlib import Path
from typing import Any

from . import console, layout, options
from .options import (
    BY,
    INTERVAL,
    JSON,
    QUANTILES,
    TRUE_VALUES,
    DataFile,
    Deciding,
    ModelFile,
    Reading,
    flag,
)


def info(model_file: ModelFile, as_json: bool = JSON) -> None:
    """Describe a saved model."""
    from deltarule.model.file import load
    from deltarule.workflow.summaries import model_record

    record = model_record(load(model_file).model)
    if as_json:
        console.show_json(record)
        return
    console.show(*layout.model_lines(record))
    if record["plan"]:
        console.show("", *(console.with_flags(choice["text"]) for choice in record["plan"]))
    if record["score"]:
        console.show("", *layout.score_lines(record["score"]))


def evaluate(
    model_file: ModelFile,
    data: DataFile,
    *,
    target: list[str] | None = TRUE_VALUES,
    by: list[str] | None = BY,
    as_json: bool = JSON,
    deciding: Deciding,
    reading: Reading,
) -> None:
    """Score a model on a table that has the true values."""
    from deltarule.workflow.rows import score_record

    table, evaluation, _ = options.labelled_rows(deciding.model(model_file), data, reading, target)
    record = score_record(evaluation, table, by or ())
    if as_json:
        console.show_json(record)
        return
    console.show(*layout.score_lines(record))
    if "confusion" in record:
        console.show("", *layout.confusion_lines(record["classes"], record["confusion"]))
    for column, segments in record.get("segments", {}).items():
        console.show("", *layout.segment_lines(record, column, segments))


def report(
    model_file: ModelFile,
    data: DataFile,
    *,
    output: Path = flag("FILE", "The HTML page to write.", "--output", "-o", default=...),
    target: list[str] | None = TRUE_VALUES,
    by: list[str] | None = BY,
    deciding: Deciding,
    reading: Reading,
) -> None:
    """Write a page on how a model does on a table, and why."""
    from deltarule.report.page import write_report
    from deltarule.workflow.paths import check_output
    from deltarule.workflow.rows import columns_of

    check_output(output, model_file, data, reading.labels, ending=".html")
    title = model_file.name if str(data) == "-" else f"{model_file.name} on {data.name}"
    model = deciding.model(model_file)
    table, evaluation, notes = options.labelled_rows(model, data, reading, target)

    def place(row: int) -> str:
        has_lines = (where := table.place(row)).startswith("line") and not data.is_dir()
        return f"row {row + 1}, {where}" if has_lines else where  # The row is `explain --row`'s.

    about: Any = {"title": title, "place": place, "notes": notes, "spelt": console.with_flags}
    write_report(
        evaluation.model, evaluation.data, None, output, by=columns_of(table, by or ()), **about
    )
    console.note(f"Wrote {output}.")


def export(
    model_file: ModelFile,
    output: Path = flag("FILE", "FILE.onnx, .h or .safetensors.", "--output", "-o", default=...),
    *,
    interval: float | None = INTERVAL,
    quantiles: Any = QUANTILES,
    deciding: Deciding,
) -> None:
    """Write a model as ONNX or as a C header, to run without Python.

    To save a copy with another --threshold or --positive, end its name with .safetensors.
    """
    from deltarule.export import export as write
    from deltarule.model.file import save
    from deltarule.workflow.paths import check_output

    check_output(output, model_file)
    if output.suffix.lower() != ".safetensors":
        write(deciding.model(model_file), output, quantiles, interval)
    elif quantiles or interval:
        raise ValueError("A model file has all its quantiles. Ask `deltarule predict` for them.")
    else:
        save(output, deciding.model(model_file))
    console.note(f"Wrote {output} ({output.stat().st_size:,} bytes).")

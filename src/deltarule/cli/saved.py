"""The commands that look at a saved model: `info`, `evaluate`, `report` and `export`."""

from pathlib import Path

from . import console, layout, options
from .options import JSON, TRUE_VALUES, DataFile, ModelFile, Reading, flag


def info(model_file: ModelFile, as_json: bool = JSON) -> None:
    """Describe a saved model."""
    from deltarule.model.file import load
    from deltarule.workflow.summaries import model_record

    record = model_record(load(model_file).model)
    if as_json:
        console.show_json(record)
        return
    console.show(*layout.model_lines(record))
    if record["score"]:
        console.show("", *layout.score_lines(record["score"]))


def evaluate(
    model_file: ModelFile,
    data: DataFile,
    *,
    target: list[str] | None = TRUE_VALUES,
    as_json: bool = JSON,
    reading: Reading,
) -> None:
    """Score a model on a table that has the true values."""
    record = options.labelled_rows(model_file, data, reading, target)[1].scores.to_json()
    if as_json:
        console.show_json(record)
        return
    console.show(*layout.score_lines(record))
    if "confusion" in record:
        console.show("", *layout.confusion_lines(record["classes"], record["confusion"]))


def report(
    model_file: ModelFile,
    data: DataFile,
    *,
    output: Path = flag("FILE", "The HTML page to write.", "--output", "-o", default=...),
    target: list[str] | None = TRUE_VALUES,
    reading: Reading,
) -> None:
    """Write a page on how a model does on a table, and why."""
    from deltarule.report.page import write_report
    from deltarule.workflow.paths import check_output

    check_output(output, model_file, data, reading.labels, ending=".html")
    title = model_file.name if str(data) == "-" else f"{model_file.name} on {data.name}"
    table, evaluation = options.labelled_rows(model_file, data, reading, target)

    def place(row: int) -> str:
        has_lines = (where := table.place(row)).startswith("line") and not data.is_dir()
        return f"row {row + 1}, {where}" if has_lines else where  # The row is `explain --row`'s.

    write_report(evaluation.model, evaluation.data, None, output, title=title, place=place)
    console.note(f"Wrote {output}.")


def export(
    model_file: ModelFile,
    output: Path = flag("FILE", "FILE.onnx or FILE.h.", "--output", "-o", default=...),
) -> None:
    """Write a model as ONNX or as a C header, to run without Python."""
    from deltarule.export import export as write
    from deltarule.model.file import load
    from deltarule.workflow.paths import check_output

    check_output(output, model_file)
    write(load(model_file).model, output)
    console.note(f"Wrote {output} ({output.stat().st_size:,} bytes).")

"""`deltarule evaluate`."""

from deltarule.cli import console, layout
from deltarule.cli.options import DataFile, Json, ModelFile, Reading, TrueValues, labelled_rows


def evaluate(
    model_file: ModelFile,
    data: DataFile,
    *,
    target: TrueValues = None,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Score a model on a table that has the true values."""
    record = labelled_rows(model_file, data, reading, target)[1].scores.to_json()
    if as_json:
        console.show_json(record)
        return
    console.show(*layout.score_lines(record))
    if "confusion" in record:
        console.show("", *layout.confusion_lines(record["classes"], record["confusion"]))

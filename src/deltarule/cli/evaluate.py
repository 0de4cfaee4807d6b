"""`deltarule evaluate`."""

from deltarule.cli import console, layout
from deltarule.cli.options import DataFile, Json, ModelFile, Reading, TrueValues, model_and_rows


def evaluate(
    model_file: ModelFile,
    data: DataFile,
    *,
    target: TrueValues = None,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Score a model on a table that has the true values."""
    from deltarule.model import scores
    from deltarule.workflow.summaries import score_record

    model, rows = model_and_rows(model_file, data, reading, labelled=True, target=target)
    record = score_record(model, scores.evaluate(model, rows.features, rows.target, rows.weights))
    if as_json:
        console.show_json(record)
        return
    console.show(*layout.score_lines(record))
    if "confusion" in record:
        console.show("", *layout.confusion_lines(record["classes"], record["confusion"]))

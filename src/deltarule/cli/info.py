"""`deltarule info`."""

from deltarule.cli import console, layout
from deltarule.cli.options import Json, ModelFile


def info(model_file: ModelFile, as_json: Json = False) -> None:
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

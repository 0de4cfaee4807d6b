"""`deltarule info`."""

from deltarule.cli import console
from deltarule.cli.options import Json, ModelFile


def info(model_file: ModelFile, as_json: Json = False) -> None:
    """Describe a saved model."""
    from deltarule.model.file import load

    model = load(model_file).model
    facts = {"estimator": model.estimator, "task": model.output.task, "target": model.target}
    if as_json:
        console.show_json(facts)
    else:
        console.show(*console.aligned(list(facts.items()), left=2))

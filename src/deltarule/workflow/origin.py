"""What a model remembers of its training file, kept in `Model.source`."""

from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

from deltarule.model.record import Model


@dataclass(frozen=True)
class Origin:
    schema: dict[str, Any] | None = None  # `Table.schema`.
    spellings: list[str] | None = None  # Of the classes, as the file wrote them.
    weight: str | None = None  # The column of row weights.
    means: list[float] | None = None  # To fill gaps with, where the model has nothing else.
    summary: dict[str, Any] = field(default_factory=dict)  # The rows, and the held-out scores.

    @classmethod
    def of(cls, model: Model) -> "Origin":
        """Empty for a model that was fitted in Python."""
        try:
            record = dict(model.source or {})
            if schema := record.get("schema"):
                record["schema"] = schema | {"columns": _expand(schema["columns"], model)}
            return cls(**record)
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(
                f"The model's record of its training file is damaged: {error}."
            ) from None

    def store(self, model: Model) -> None:
        model.source = asdict(self)
        if self.schema:
            model.source["schema"]["columns"] = _shorten(self.schema["columns"], model)


def class_names(model: Model) -> list[str]:
    """The model's classes as the user spells them."""
    labels = model.output.labels
    return Origin.of(model).spellings or [
        str(label) for label in ([] if labels is None else labels)
    ]


def _shorten(columns: list[dict[str, Any]], model: Model) -> list[dict[str, Any]]:
    """The model lists its inputs already, so a run of like ones is stored as a count."""
    inputs = set(model.columns or ())
    styles = [
        {key: value for key, value in c.items() if key != "name" or value not in inputs}
        for c in columns
    ]
    return [style | {"count": len(list(run))} for style, run in groupby(styles)]


def _expand(runs: list[dict[str, Any]], model: Model) -> list[dict[str, Any]]:
    inputs, columns = list(reversed(model.columns or ())), []
    for run in runs:
        style = {key: value for key, value in run.items() if key != "count"}
        if "name" in style:
            columns.append(style)
        else:
            columns += [style | {"name": inputs.pop()} for _ in range(run["count"])]
    return columns

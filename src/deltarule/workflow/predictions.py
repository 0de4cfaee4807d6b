"""A table of predictions, in the user's words, and safe to open in a spreadsheet."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deltarule.model import quantiles
from deltarule.model.reasons import reasons
from deltarule.model.record import Model
from deltarule.model.words import text_encoders
from deltarule.network.arrays import Array
from deltarule.tables import Table
from deltarule.tables.names import listed_columns

# A spreadsheet runs a cell that starts so, unless it is only a number or a sign.
_FORMULA = re.compile(r"(?![+-][\d.,]*([eE][+-]?\d+)?%?\Z)\s*[=+\-@＝＋－＠]|[\t\r]")
_DIGITS = 10
_FLOAT64_DIGITS = 15  # Any more may be the noise of binary fractions.


class Extras(NamedTuple):
    """What is wanted beside each prediction."""

    proba: bool = False
    interval: float | None = None
    levels: Sequence[float] | None = None
    keep: Sequence[str] = ()
    reasons: int | None = None
    supporting: bool = False  # Of the reasons, only those that count towards the decision.


def predictions(
    model: Model, table: Table, rows: Any, inputs: Any, wanted: Extras, n_threads: int | None
) -> pd.DataFrame:
    """A row for each of the table's: the columns to `keep`, as written, then the answers.

    `rows` are its inputs as read, and `inputs` the same as parsed for a prediction.
    The file's empty rows stay, empty, so that the result can be pasted beside it.
    """
    output, y = model.output, model.forward(inputs, n_threads=n_threads)
    if wanted.proba and not model.has_probabilities:
        raise ValueError(f"`proba` does not apply: a {model.estimator} gives no probabilities.")
    columns = map(table.written, listed_columns(table.names, wanted.keep))
    kept = {str(column.name): column.to_numpy() for column in columns}
    results = _answers(model, y)
    names = list(results)
    if wanted.interval is not None:
        bounds = quantiles.interval(model, inputs, y, wanted.interval)
        results |= _named_bounds(bounds, names, ["low", "high"])
    if levels := wanted.levels:
        bounds = quantiles.quantiles(model, inputs, y, levels)
        results |= _named_bounds(bounds, names, [f"q{level}" for level in levels])
    if wanted.proba:
        classes = model.output_names if output.task == "classification" else names
        for label, column in zip(classes, output.probabilities(y).T, strict=True):
            results[f"probability_{label}"] = column.round(8)
    if wanted.reasons:
        results.update(_reason_columns(model, rows, wanted, names, n_threads))
    for title, values in results.items():
        while title in kept:
            title = f"predicted_{title}"
        kept[title] = values
    return pd.DataFrame(kept).reindex(np.insert(np.arange(len(y)), table.empty_rows, -1))


def _answers(model: Model, y: Array) -> dict[str, Any]:
    """A column for the class, or for each target or label."""
    name = model.target or "prediction"
    if model.output.task == "classification":
        return {name: np.array(model.output_names, object)[model.output.class_numbers(y)]}
    names = [name] if y.shape[1] == 1 else [f"{name}_{at + 1}" for at in range(y.shape[1])]
    schema = model.encoding.schema
    others = {*schema.columns} - {*model.encoding.names} if schema else set()
    if model.target_names and others.issuperset(model.target_names):  # As `train` read them.
        names = model.target_names
    return dict(zip(names, model.output.decisions(y).T, strict=True))


def _reason_columns(
    model: Model, rows: Any, wanted: Extras, names: list[str], n_threads: int | None
) -> Iterator[tuple[str, Array]]:
    """`names` are those of the predictions. If there are several, each gets its own reasons."""
    for at, name in enumerate(names):
        chosen = model.positive if model.output.task == "classification" else at
        found = reasons(model, rows, chosen, wanted.reasons or 0, wanted.supporting, n_threads)
        titled = {"reason": found.columns, "value": found.values, "contribution": found.parts}
        if text_encoders(model):
            titled["words"] = found.words
        prefix = f"{name}_" * (len(names) > 1)
        for rank, title in product(range(found.parts.shape[1]), titled):
            yield f"{prefix}{title}_{rank + 1}", titled[title][:, rank]


def _named_bounds(bounds: Array, names: list[str], endings: list[str]) -> dict[str, Any]:
    pairs = product(enumerate(names), enumerate(endings))
    return {f"{name}_{ending}": bounds[:, c, at] for (c, name), (at, ending) in pairs}


def as_records(frame: pd.DataFrame) -> list[Any]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def as_csv(frame: pd.DataFrame, model: Model, with_header: bool = True) -> str:
    """Text that would be taken for a formula gets a leading apostrophe."""
    safe = frame.copy()
    for name, column in frame.items():
        if column.dtype.kind == "O":
            safe[name] = column.map({text: _as_text(text) for text in column.dropna().unique()})
        elif model.output.task == "regression":
            safe[name] = _as_numerals(column.to_numpy(), model)
    header = with_header and [_as_text(name) for name in frame.columns]
    # The writer quotes a cell with a carriage return only if the lines end with one.
    text = safe.to_csv(header=header, index=False, float_format="%.10g", lineterminator="\r\n")
    return text if text.count("\r") > len(frame) + with_header else text.replace("\r\n", "\n")


def _as_numerals(values: Array, model: Model) -> list[str]:
    """Ten digits, and more where the values are large beside the spread of the training targets."""
    scaling, digits = model.output.scaling, np.full(len(values), _FLOAT64_DIGITS)
    if scaling is None and model.members[0].dtype == np.float32:
        digits[:] = _DIGITS
    elif scaling is not None and scaling.scale.all():
        alike = np.log10(np.fmax(np.abs(values) / scaling.scale.min(), 1))  # Digits that all share.
        digits = np.minimum(_DIGITS + alike, 17).astype(int)
    rounded = map(float, map("{:.{}g}".format, values.tolist(), digits.tolist()))
    return ["" if math.isnan(value) else repr(value).removesuffix(".0") for value in rounded]


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

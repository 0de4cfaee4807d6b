"""What an ONNX file takes: a matrix of numbers or, for a table, each column on its own."""

from typing import Any

import numpy as np

from deltarule.data.columns import as_days, as_levels, as_numbers
from deltarule.data.encoding import Encoding
from deltarule.model.record import record_of
from deltarule.network.arrays import Array
from deltarule.tables.frames import as_frame, is_frame

MATRIX = "X"
OUTPUTS = ("label", "probabilities", "scores", "prediction")
SECONDS_A_DAY = 86400


def input_names(encoding: Encoding) -> dict[str, str]:
    """Each column's input. It has the column's name, with _ added if ONNX could not take that."""
    names: dict[str, str] = {}
    taken = {"", *OUTPUTS, *encoding.kinds}
    for column in encoding.kinds:
        name = column
        if column in ("", *OUTPUTS):
            while name in taken:
                name += "_"
            taken.add(name)
        names[column] = name
    return names


def onnx_inputs(model: Any, X: Any) -> dict[str, Array]:
    """The rows X, as the ONNX file of this fitted estimator takes them."""
    record = record_of(model)
    X = X if hasattr(X, "shape") else np.array(X, object if record.encoding else float)
    if (encoding := record.encoding) is None:
        matrix = record.encode(X)
        return {MATRIX: np.asarray(matrix.toarray() if hasattr(X, "tocsr") else matrix, float)}
    frame = as_frame(X, encoding.used_columns if is_frame(X) else encoding.columns)
    names = input_names(encoding)
    return {names[column]: _cells(frame[column], kind) for column, kind in encoding.kinds.items()}


def _cells(column: Any, kind: str) -> Array:
    if kind == "category":
        places, texts = as_levels(column)
        return np.array(texts, object).take(places)
    return as_days(column) * SECONDS_A_DAY if kind == "date" else as_numbers(column)

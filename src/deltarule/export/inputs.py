"""What an exported file takes: a matrix of numbers or, for a table, each column on its own."""

from itertools import zip_longest
from typing import Any

import numpy as np

from deltarule.data.encoders import CategoryEncoder, Encoder
from deltarule.data.encoding import Encoding
from deltarule.data.text_encoders import TextEncoder
from deltarule.model.record import Model, record_of
from deltarule.network.arrays import Array

MATRIX = "X"
OUTPUTS = ("label", "probabilities", "scores", "prediction")


def input_names(encoding: Encoding) -> dict[Encoder, str]:
    """Each encoder's input. It has the column's name, with _ added if ONNX could not take that."""
    names: dict[Encoder, str] = {}
    taken = {"", *OUTPUTS, *encoding.used_columns}
    for encoder in encoding.encoders:
        name = encoder.name
        if name in ("", *OUTPUTS) or name != encoder.column:
            while name in taken:
                name += "_"
            taken.add(name)
        names[encoder] = name
    return names


def description(encoding: Encoding, encoder: Encoder) -> str:
    """What an input is, for whoever feeds it."""
    if encoder.kind != "date" or not encoding.schema:
        return encoder.description
    zone = encoding.schema.columns[encoder.column].zone
    return encoder.description + (f" by the clock of {zone}" if zone else " by the local clock")


def missing_value_rows(encoding: Encoding) -> Array:
    """Rows that hold each column's first code for a missing value, its second, ..., or NaN."""
    codes = [encoding.missing_values(column) for column in encoding.names if encoding.schema]
    return np.array(list(zip_longest(*codes, fillvalue=np.nan)))


def limit_rows(model: Model) -> Array:
    """The least and the most that each column of the matrix is taken to be (2, width)."""
    rows = np.tile([[-np.inf], [np.inf]], model.encoding.width)
    for each in model.limits:
        rows[:, each.column] = each.low, each.high
    return rows


def onnx_inputs(model: Any, X: Any) -> dict[str, Array]:
    """Turn rows into the inputs of a model's ONNX file, reading them just as `predict` does.

    It does what a graph cannot: it parses numbers and dates that are written as text, converts
    times to the model's zone, finds a category in any letter case or spelling, and splits text into
    tokens.

    Parameters
    ----------
    model : a fitted estimator
    X : frame, array, dict or list of dicts

    Returns
    -------
    dict of ndarray
        By the inputs' names.

    Examples
    --------
    >>> model.export("model.onnx")
    >>> onnxruntime.InferenceSession("model.onnx").run(None, onnx_inputs(model, frame))
    """
    encoding = record_of(model).encoding
    rows, inputs = encoding.parse(X), {}
    if not encoding.encoders:
        matrix = encoding.transform(rows)
        return {MATRIX: np.asarray(matrix.toarray() if hasattr(matrix, "tocsr") else matrix, float)}
    for encoder, name in input_names(encoding).items():
        if isinstance(encoder, TextEncoder):
            inputs[name] = encoder.padded_tokens(rows[encoder.column])
        elif isinstance(encoder, CategoryEncoder):
            places, texts = encoder.texts(rows[encoder.column])
            known = [encoder.levels[c - 1] if (c := encoder.code(t)) else str(t) for t in texts]
            inputs[name] = np.array(known, object)[places]
        else:
            inputs[name] = encoder.cells(rows[encoder.column])
    return inputs

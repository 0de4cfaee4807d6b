"""A table's inputs and the embedded input stage, as ONNX operators."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from deltarule.data.encoders import CategoryEncoder, Encoder
from deltarule.data.text_encoders import LEAST_LENGTH, TextEncoder
from deltarule.model.record import Model
from deltarule.network.architecture import BIN_WIDTH, LEVEL_WIDTH, Embedding
from deltarule.network.arrays import Array
from deltarule.tables.cells import NA_VALUES, loose_key
from .graph import Graph, Onnx, Value, joined
from .inputs import MATRIX, description, input_names, missing_value_rows


def encode(graph: Graph, model: Model) -> tuple[Value, dict[Encoder, Any]]:
    """The graph's inputs, as the matrix that `Model.encode` gives, and as each encoder's cells."""
    encoding, cells = model.encoding, dict[Encoder, Any]()
    if not encoding.encoders:
        return _plain_numbers(graph, model), cells
    for encoder, name in input_names(encoding).items():
        about = description(encoding, encoder)
        if isinstance(encoder, TextEncoder):
            tokens = graph.input(name, np.int64, ["N", f"tokens_{len(cells)}"], about)
            cells[encoder] = _scores(encoder, tokens)
            continue
        if isinstance(encoder, CategoryEncoder):
            cell = _codes(encoder, graph.input(name, object, ["N"], f"{about}; empty if missing"))
        else:
            cell = graph.input(name, float, ["N"], f"{about}; NaN if missing")
            for code in encoding.missing_values(encoder.column):
                cell = Onnx.where(Onnx.equal(cell, code), np.nan, cell)
        cells[encoder] = cell.along("Unsqueeze", 1)
    features = encoding.features(Onnx, cells)
    return joined([feature.values.astype(float) for feature in features]), cells


def _plain_numbers(graph: Graph, model: Model) -> Value:
    X = graph.input(MATRIX, float, ["N", model.encoding.n_columns], "Rows of numbers")
    for codes in missing_value_rows(model.encoding):
        X = Onnx.where(Onnx.equal(X, codes), np.nan, X)
    return X if model.fill_values is None else Onnx.where(Onnx.isfinite(X), X, model.fill_values)


def _codes(category: CategoryEncoder, text: Value) -> Value:
    """ONNX cannot fold case without a locale, so the table lists the usual spellings."""
    spellings = {*category.levels, *category.missing, *NA_VALUES, "NaN"}
    cases = str.lower, str.upper, str.title, str.capitalize
    spellings |= {case(s) for s in spellings for case in cases}
    numbers = [n for n in map(loose_key, spellings) if isinstance(n, Decimal) and abs(n) < 2**53]
    spellings |= {repr(float(n)).removesuffix(end) for n in numbers for end in ("", ".0")}
    table = {s: code for s in sorted(spellings) if (code := category.code(s))}
    lookup = {"keys_strings": list(table), "values_int64s": list(table.values())}
    return text.op("LabelEncoder", gives=np.int64, domain="ai.onnx.ml", default_int64=0, **lookup)


def _scores(encoder: TextEncoder, tokens: Value) -> list[Value]:
    """Each is a column (N, 1). Unknown tokens pick a last row of zeros."""
    table, rows = encoder.table, Onnx.searchsorted(encoder.tokens, tokens)
    sums = Onnx.take(table, rows).astype(float).sum(axis=1, keepdims=False)
    length = sums.pick([0], axis=1).op("Sqrt") + LEAST_LENGTH
    return [sums.pick([at], axis=1) / length for at in range(1, table.shape[1])]


class EmbeddedInputs:
    """The parts of the matrix, from which every member of an ensemble starts."""

    def __init__(self, X: Value, stage: Embedding) -> None:
        X, first_code = X.astype(np.float32), stage.n_plain + stage.n_binned
        self.stage, self.plain = stage, X.pick(range(stage.n_plain), axis=1)
        positions = X.pick(range(stage.n_plain, first_code), axis=1).op("Transpose")
        # (binned columns, N, bins): how much of each bin lies below x.
        self.shares = Onnx.clip(positions.along("Unsqueeze", 2) - np.arange(stage.n_bins), 0, 1)
        codes = X.pick(range(first_code, stage.n_columns), axis=1).astype(np.int64)
        self.level_rows = codes + np.cumsum([0, *stage.levels])[:-1]

    def embed(self, member: Mapping[str, Array]) -> Value:
        """The values that reach one member's first layer."""
        stage, parts = self.stage, [self.plain]
        if stage.n_binned:
            V = member["bins"].reshape(stage.n_bins, stage.n_binned, BIN_WIDTH).transpose(1, 0, 2)
            binned = self.shares.op("MatMul", V) - member["bin_means"].T[:, None] @ V
            by_row = binned.op("Transpose", perm=[1, 0, 2])
            parts.append(by_row.along("Reshape", -1, stage.n_binned * BIN_WIDTH))
        if stage.levels:
            rows = Onnx.take(member["levels"], self.level_rows)
            parts.append(rows.along("Reshape", -1, len(stage.levels) * LEVEL_WIDTH))
        return joined(parts) * member["gains"]

"""Encoding one row from a dict without pandas, which would take most of a prediction's time.

Only cells that the reader would leave as they are take this way. It gives up on any other row.
"""

import re
from collections.abc import Callable, Mapping
from datetime import date, datetime
from functools import lru_cache, partial
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from .encoders import CategoryEncoder, Encoder
from .encoding import Encoding, in_matrix_order

_NUMBERS = int, float, bool, np.int64, np.float64
_ISO_DATE = re.compile(r"(19|20)\d\d-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?", re.ASCII)
_EPOCH = datetime(1970, 1, 1)


class RowEncoder:
    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self._readers = {encoder: self._reader(encoder) for encoder in encoding.encoders}
        self._places = [at for encoder in encoding.encoders for at in encoding.places[encoder]]
        self._level = lru_cache(maxsize=None)(self._features)  # Levels are few.

    def __reduce__(self) -> tuple[Any, ...]:
        return RowEncoder, (self.encoding,)

    def cells(self, row: Mapping[str, Any]) -> dict[Encoder, Any] | None:
        """What each encoder's `cells` would give, or None if the row needs the reader."""
        try:
            return {encoder: read(row[encoder.column]) for encoder, read in self._readers.items()}
        except (KeyError, ValueError):
            return None

    def matrix(self, cells: Mapping[Encoder, Any]) -> Array:
        values: list[float] = []
        with np.errstate(over="ignore", invalid="ignore"):
            for encoder, cell in cells.items():
                features = self._level if isinstance(encoder, CategoryEncoder) else self._features
                values += features(encoder, cell)
        matrix = np.empty((1, len(values)), self.encoding.dtype)
        matrix[0, self._places] = values
        return matrix

    def _features(self, encoder: Encoder, cell: Any) -> list[float]:
        features = in_matrix_order(encoder.features(np, cell, self.encoding.embedded))
        return [np.asarray(feature.values).item() for feature in features]

    def _reader(self, encoder: Encoder) -> Callable[[Any], Any]:
        assert self.encoding.schema is not None
        kind = self.encoding.schema.columns[encoder.column].kind
        if isinstance(encoder, CategoryEncoder) and encoder.kind == "category" and kind == "text":
            return lambda value: encoder.code(_text(value))
        if kind == "text":
            return lambda value: encoder.cells(pd.Series([_text(value)], dtype=object))
        if encoder.is_fitted_to_target or kind not in _READERS:
            return _unread
        return partial(_unless_code, _READERS[kind], self.encoding.missing_values(encoder.column))


def _unread(value: Any) -> Any:
    raise ValueError


def _text(value: Any) -> str:
    if type(value) in (str, int):
        return str(value)
    return "" if value is None or (type(value) is float and value != value) else _unread(value)


def _unless_code(read: Callable[[Any], float], codes: list[float], value: Any) -> np.float64:
    number = nan if value is None else read(value)
    return _unread(value) if number in codes else np.float64(number)


def _number(value: Any) -> float:
    return float(value if type(value) in _NUMBERS and not abs(value) >= 2**53 else _unread(value))


def _boolean(value: Any) -> float:
    return float(value if type(value) in (bool, np.bool_) else _unread(value))


def _seconds(value: Any) -> float:
    text = value.isoformat() if isinstance(value, date) else value
    if type(text) is not str or not _ISO_DATE.fullmatch(text):
        _unread(value)
    return (datetime.fromisoformat(text) - _EPOCH).total_seconds()


_READERS = {"number": _number, "boolean": _boolean, "date": _seconds}

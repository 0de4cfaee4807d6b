"""An estimator's parameters as the JSON that its file holds."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    listed = isinstance(value, Iterable) and not isinstance(value, bytes)
    return list(value) if listed else str(value)  # A class may be named by bytes, or by a date.


def to_json(name: str, value: Any) -> Any:
    if name == "dtype":
        return np.dtype(value).name
    if value is None or type(value) in (bool, int, str):
        return value
    if isinstance(value, float):
        return "inf" if value == np.inf else float(value)
    if isinstance(value, np.random.RandomState):
        return None
    if name == "class_weight" and isinstance(value, dict):  # JSON's keys could only be text.
        value = list(value.items())
    return json.loads(json.dumps(value, default=_plain))


def from_json(name: str, value: Any) -> Any:
    if isinstance(value, list) and name in ("class_weight", "hidden_layer_sizes", "init"):
        return dict(value) if name == "class_weight" else tuple(value)
    return np.inf if value == "inf" else value

"""Options as the command line spells them. `train` takes these spellings too."""

import re
from collections.abc import Callable
from typing import Any


def seconds(text: str) -> float:
    match = re.fullmatch(r"(\d*\.?\d+) ?(s|m|min|h|)", text.strip().lower())
    if not match or not float(match[1]):
        raise ValueError(f"{text!r} is not a length of time such as 90, 90s, 5m or 1.5h.")
    return float(match[1]) * {"m": 60, "h": 3600}.get(match[2][:1], 1)


def widths(text: str) -> tuple[int, ...]:
    parts = [part.strip() for part in text.split(",")]
    if not all(map(str.isdecimal, parts)):
        raise ValueError(f"{text!r} is not a list of layer widths such as 100,50.")
    return () if parts == ["0"] else tuple(map(int, parts))


def name(text: str) -> str:
    return text.strip().lower().replace("-", "_")


def names(text: str) -> str | list[str]:
    return list(map(name, text.split(","))) if "," in text else name(text)


def init(text: str) -> Any:
    try:
        ends = tuple(map(float, text.split(",")))
    except ValueError:
        return name(text) if name(text) in ("glorot", "he") else text  # Or else a path.
    return ends[0] if len(ends) == 1 else ends


def threshold(text: str) -> float | str:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return name(text)


def levels(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise ValueError(f"{text!r} is not a list of levels such as 0.1,0.5,0.9.") from None


def class_weights(text: str) -> str | dict[str, float]:
    if text == "balanced":
        return text
    pairs = [part.rpartition("=") for part in text.split(",")]
    try:
        return {label.strip(): float(weight) for label, _, weight in pairs}
    except ValueError:
        raise ValueError(f"{text!r} is neither balanced nor like yes=5,no=1.") from None


PARSERS: dict[str, Callable[[str], Any]] = {"time_limit": seconds, "hidden": widths, "init": init}
PARSERS |= {"activation": names, "class_weight": class_weights, "threshold": threshold}

"""What an explanation is told in: scenes of equations, each with a drawing."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from .diagram import Diagram
from .formulas import Writer, with_enough_digits, written
from .plane import Plane
from .waterfall import Waterfall


class Equation(NamedTuple):
    """name = working = result. `unit` is the one that it belongs to."""

    name: str
    working: str
    result: str
    unit: str = ""
    remark: str = ""

    @classmethod
    def of(
        cls, name: str, draft: str, value: float, write: Writer, unit: str = "", remark: str = ""
    ) -> "Equation":
        """One whose arithmetic holds. The `draft` of its working is by `write.working`."""
        if (working := with_enough_digits(draft, value, write)) is None:
            working = written(draft)
            remark = "; ".join(filter(None, [remark, "too fine for float64 to show"]))
        return cls(name, working, write(value), unit, remark)

    @property
    def steps(self) -> str:
        """The working without doubled brackets, unless it only repeats the result."""
        if self.working in (self.result, f"({self.result})"):
            return ""
        return re.sub(r"(\(|, )\((-[^()]+)\)\)", r"\1\2)", self.working)


class NumberGrid(NamedTuple):
    header: list[str]
    rows: list[list[str]]  # A name, then numbers.
    caption: str = ""


@dataclass(frozen=True)
class Scene:
    phase: str
    title: str
    text: list[str]
    drawing: Diagram | Plane | Waterfall
    rules: list[str] = field(default_factory=list)  # The formulas, in symbols.
    equations: list[Equation] = field(default_factory=list)
    tables: list[NumberGrid] = field(default_factory=list)


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + "s" * (n != 1)

"""Checking a line of working as its reader would, from the digits that are printed."""

import ast
import math
import operator
import re
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "ln": math.log,
    "max": max,
    "sign": lambda x: (x > 0) - (x < 0),
    "sum": lambda *terms: math.fsum(terms),
    "tanh": math.tanh,
    "Φ": NormalDist().cdf,
    "φ": NormalDist().pdf,
}
_AS_PYTHON = str.maketrans({"×": "*", "^": "**", "²": "**2"})


def calculate(working: str) -> float:
    """The value of a formula of `formulas` with numbers put in, or NaN if it has none."""
    working = re.sub(r" \[[\d,]+ more\]", "", working)
    working = re.sub(r"\|(.*?)\|", r"abs(\1)", working)
    # As a list, a sum of thousands of terms needs no deep recursion.
    terms = f"sum({working})".translate(_AS_PYTHON)
    try:
        return _value(ast.parse(_with_commas(terms), mode="eval").body)
    except (ArithmeticError, ValueError):
        return math.nan


def _with_commas(text: str) -> str:
    """In place of each + that is inside only the outermost brackets."""
    parts, depth = [], 0
    for part in text.split(" + "):
        depth += part.count("(") - part.count(")")
        parts += [part, ", " if depth == 1 else " + "]
    return "".join(parts[:-1])


def _value(node: ast.expr) -> float:
    match node:
        case ast.Constant(int(number) | float(number)):
            return float(number)
        case ast.Name("e"):
            return math.e
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.BinOp(left, sign, right):
            return float(_OPERATORS[type(sign)](_value(left), _value(right)))
        case ast.Call(ast.Name(name), arguments):
            return float(_FUNCTIONS[name](*map(_value, arguments)))
    raise ValueError(f"Cannot calculate {ast.unparse(node)}.")

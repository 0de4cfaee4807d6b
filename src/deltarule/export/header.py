"""An MLP or a perceptron as one C99 header, which allocates nothing and needs only math.h."""

import re
import textwrap
import zlib
from functools import partialmethod
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from deltarule import __version__
from deltarule.data.encoders import CategoryEncoder, Feature
from deltarule.data.encoding import Encoding
from deltarule.model.outputs import SMALLEST_PROBABILITY
from deltarule.model.record import Model
from deltarule.network.activations import LARGEST_EXPONENT
from deltarule.network.arrays import Array
from .inputs import description, missing_value_rows

# Of the sum u and the slope {a}. {f} makes a function of math.h, or a constant, a float's.
ACTIVATIONS = {
    "identity": "u",
    "logistic": "1 / (1 + exp{f}(-{a} * u))",
    "tanh": "tanh{f}({a} * u)",
    "relu": "u < 0 ? 0 : u",
    "leaky_relu": "u < 0 ? {a} * u : u",
    "elu": "u < 0 ? {a} * expm1{f}(u) : u",
    "softplus": "(u < 0 ? 0 : u) + log1p{f}(exp{f}(-fabs{f}(u)))",
    "gelu": "u * erfc{f}(u * -0.70710678118654752{f}) / 2",
    "silu": "u / (1 + exp{f}(-u))",
    "mish": "u + {a} * u * (tanh{f}(log1p{f}(exp{f}(u))) - 1)",
    "exp": f"exp{{f}}(u > {LARGEST_EXPONENT:g} ? {LARGEST_EXPONENT:g} : u)",
    "softmax": "u",  # It needs every sum, so the template adds a pass of its own.
}


class Expression(str):
    """C text that stands for an array in the encoders, as `C` stands for their namespace."""

    __slots__ = ()

    def _apply(self, operator: str, other: Any) -> "Expression":
        return Expression(f"({self} {operator} {other})")

    __add__ = partialmethod(_apply, "+")
    __mul__ = partialmethod(_apply, "*")
    __sub__ = partialmethod(_apply, "-")

    def astype(self, dtype: type[float]) -> "Expression":
        return self  # Every input is a double.

    def __truediv__(self, other: float) -> "Expression":
        return self._apply("/", float(other))

    def __mod__(self, period: float) -> "Expression":
        return Expression(f"fmod(fmod({self}, {period}) + {period}, {period})")


class C:
    floor = staticmethod(lambda x: Expression(f"floor({x})"))
    isfinite = staticmethod(lambda x: Expression(f"isfinite((double){x})"))
    logical_not = staticmethod(lambda x: Expression(f"!{x}"))
    equal = staticmethod(lambda x, y: Expression(f"({x} == {y})"))

    @staticmethod
    def where(condition: Expression, x: Any, y: Any) -> Expression:
        return Expression(f"({condition} ? {'(double)NAN' if x is np.nan else x} : {y})")


def to_header(model: Model, name: str = "model") -> str:
    """The header's text. Everything that it defines begins with `name`, made fit for C."""
    if model.net.embedding or len(model.members) > 1:
        raise ValueError(
            f"A C header is for an MLP or a perceptron, and this is a {model.estimator}. Export it "
            "to .onnx, or train an MLP (`hidden=32`, for example)."
        )
    if texts := [e.column for e in model.encoding.encoders if e.is_fitted_to_target]:
        raise ValueError(
            f"A C header cannot take free text or a category of many levels, such as {texts[0]!r}. "
            f"Export it to .onnx, or train it with `drop={texts[0]!r}`."
        )
    name = "_".join(re.findall("[A-Za-z0-9]+", name)).lower()
    name = name if name[:1].isalpha() else f"model_{name}".rstrip("_")
    member, encoding = model.members[0], model.encoding
    f = "f" if member.dtype == np.float32 else ""
    formulas = []
    for k, layer in enumerate(model.net.layers):
        a = f"{name}_blends_{k}[j]" if f"blends.{k}" in member else f"{layer.slope!r}{f}"
        formulas.append(ACTIVATIONS[layer.activation].format(a=a, f=f))
    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters.update(quoted=quoted, numbers=_numbers)
    return environment.from_string((files(__package__) / "header.h.jinja").read_text()).render(
        model=model,
        member=member,
        name=name,
        NAME=name.upper(),
        real="float" if f else "double",
        f=f,
        formulas=formulas,
        inputs={encoder: description(encoding, encoder) for encoder in encoding.encoders},
        encoded=_encoded(encoding),
        codes=_missing_codes(model),
        checksum=f"{zlib.crc32(member.flat.tobytes()):08X}",
        smallest=SMALLEST_PROBABILITY,
        version=__version__,
    )


def _missing_codes(model: Model) -> list[Array]:
    """A column with fewer codes than others is padded with the value that would replace them."""
    if model.fill_values is None:
        return []
    rows = missing_value_rows(model.encoding)
    return [np.where(np.isnan(row), model.fill_values, row) for row in rows]


def _encoded(encoding: Encoding) -> list[Feature]:
    """An expression of the inputs x for each column of the encoding's matrix."""
    cells = {}
    for j, encoder in enumerate(encoding.encoders):
        cell = x = Expression(f"x[{j}]")
        is_code = isinstance(encoder, CategoryEncoder)
        for code in [] if is_code else encoding.missing_values(encoder.column):
            cell = C.where(C.equal(x, code), np.nan, cell)
        cells[encoder] = cell
    return encoding.features(C, cells)


def quoted(value: object) -> str:
    """A C string, which is safe in a // comment too: it cannot end the line or join the next."""
    text = re.sub(r'(["\\]|(?<=\?)\?)', r"\\\1", str(value))  # ?? would start a trigraph.
    pieces = (
        c if c.isprintable() else "".join(f"\\{byte:03o}" for byte in c.encode(errors="replace"))
        for c in text
    )
    return f'"{"".join(pieces)}"'


def _numbers(array: Any) -> str:
    """An initialiser, with the fewest digits that give each value back exactly."""
    if not np.isfinite(array).all():  # NAN and INFINITY are not constants in the Windows SDK.
        raise ValueError("Cannot export a model that holds NaN or infinity.")
    suffix = "f" if array.dtype == np.float32 else ""

    def listed(row: Any) -> str:
        return ", ".join(f"{value!s}{suffix}" for value in row)

    text = listed(array) if array.ndim == 1 else ", ".join(f"{{{listed(row)}}}" for row in array)
    lines = textwrap.wrap(text, 94, break_on_hyphens=False)
    return "{\n" + "".join(f"    {line}\n" for line in lines) + "}"

"""Exponentials, logarithms, the normal tail and the dropout hash, a whole vector at a time.

The C library's functions take one number a call. These are good to a few units in the last place.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import types
from numpy.polynomial import chebyshev

from deltarule.network.dropout import GOLDEN_RATIO, MIXERS
from .ir import I32, bits_of, broadcast, constants, lanewise, register_for
from .pointers import Builder, Value, primitive
from .vectors import full, same

# ln 2 in two parts. The first is short, so that a whole multiple of it is exact.
LN2_HEAD, LN2_TAIL = 0.693359375, -2.1219444005469058277e-4


class Format(NamedTuple):
    mantissa_bits: int
    bias: int
    exp_terms: int  # Of each series, for full precision.
    log_terms: int
    tail_terms: int


FORMATS = {32: Format(23, 127, 7, 7, 11), 64: Format(52, 1023, 13, 16, 24)}


def _like(vector: Value, number: float) -> Value:
    return constants(vector.type.element, [number] * vector.type.count)


def _as_integers(b: Builder, x: Value) -> Value:
    return b.bitcast(x, ir.VectorType(ir.IntType(bits_of(x.type.element)), x.type.count))


def _polynomial(b: Builder, x: Value, coefficients: Sequence[float]) -> Value:
    result = _like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = lanewise("fmuladd", b, result, x, _like(x, coefficient))
    return result


def _exponential_parts(b: Builder, x: Value) -> tuple[Value, Value]:
    """2ⁿ and eʳ − 1, where x = n ln 2 + r and r is small. The caller keeps x below overflow."""
    form = FORMATS[bits_of(x.type.element)]
    lowest = _like(x, -form.bias * math.log(2))  # Here 2ⁿ comes out as zero.
    x = b.select(b.fcmp_ordered("<", x, lowest), lowest, x)
    # Adding a number this large rounds to a whole n, and leaves n + bias in the lowest bits.
    rounder = _like(x, 1.5 * 2**form.mantissa_bits + form.bias)
    shifted = lanewise("fmuladd", b, x, _like(x, 1 / math.log(2)), rounder)
    n, bits = b.fsub(shifted, rounder), _as_integers(b, shifted)
    power = b.bitcast(b.shl(bits, _like(bits, form.mantissa_bits)), x.type)
    for part in LN2_HEAD, LN2_TAIL:
        x = lanewise("fmuladd", b, n, _like(x, -part), x)
    series = [1 / math.factorial(k + 1) for k in range(form.exp_terms)]
    return power, b.fmul(x, _polynomial(b, x, series))


@primitive(same)
def exp(b: Builder, x: Value) -> Value:
    power, rest = _exponential_parts(b, x)
    return lanewise("fmuladd", b, power, rest, power)


@primitive(same)
def expm1(b: Builder, x: Value) -> Value:
    power, rest = _exponential_parts(b, x)
    return lanewise("fmuladd", b, power, rest, b.fsub(power, _like(x, 1.0)))


def _log1p(b: Builder, x: Value) -> Value:
    """2 atanh(x / (2 + x)), by its series."""
    terms = FORMATS[bits_of(x.type.element)].log_terms
    s = b.fdiv(x, b.fadd(x, _like(x, 2.0)))
    return b.fmul(s, _polynomial(b, b.fmul(s, s), [2 / (2 * k + 1) for k in range(terms)]))


@primitive(same)
def log1p(b: Builder, x: Value) -> Value:
    """ln(1 + x), for x from 0 to 1."""
    return _log1p(b, x)


@primitive(same)
def log(b: Builder, x: Value) -> Value:
    """ln x, for finite x > 0. Zero gives a finite number."""
    form, bits = FORMATS[bits_of(x.type.element)], _as_integers(b, x)
    shift = _like(bits, form.mantissa_bits)
    exponent = b.sub(b.lshr(bits, shift), _like(bits, form.bias))
    mantissa = b.bitcast(b.sub(bits, b.shl(exponent, shift)), x.type)
    rest = _log1p(b, b.fsub(mantissa, _like(x, 1.0)))
    return lanewise("fmuladd", b, b.sitofp(exponent, x.type), _like(x, math.log(2)), rest)


@primitive(same)
def scaled_tail(b: Builder, x: Value) -> Value:
    """Φ(−x) exp(x² / 2), for x from 0. It is nearly a polynomial in s = (4 − x) / (4 + x)."""
    from scipy.special import erfcx

    points = chebyshev.chebpts1(200)
    exact = erfcx(4 * (1 - points) / (1 + points) / math.sqrt(2)) / 2
    degree = FORMATS[bits_of(x.type.element)].tail_terms - 1
    coefficients = chebyshev.cheb2poly(chebyshev.chebfit(points, exact, degree))
    s = b.fsub(b.fdiv(_like(x, 8.0), b.fadd(x, _like(x, 4.0))), _like(x, 1.0))
    return _polynomial(b, s, coefficients.tolist())


def _absorb(b: Builder, key: Value, number: Value) -> Value:
    """`network.dropout.absorb`, for scalars or vectors."""

    def constant(value: int) -> Any:
        return I32(value) if number.type == I32 else _like(number, value)

    h = b.add(key, b.mul(number, constant(GOLDEN_RATIO)))
    for shift, mixer in zip((16, 15), MIXERS, strict=True):
        h = b.mul(b.xor(h, b.lshr(h, constant(shift))), constant(mixer))
    return b.xor(h, b.lshr(h, constant(16)))


@primitive(lambda key, number: types.int64)
def absorb(b: Builder, key: Value, number: Value) -> Value:
    return b.zext(_absorb(b, b.trunc(key, I32), b.trunc(number, I32)), key.type)


@primitive(full)
def uniform(b: Builder, like: Value, key: Value, first_unit: Value) -> Value:
    """Dropout's numbers in [0, 1) for consecutive units of the row that `key` stands for."""
    kind = register_for(like)
    offsets = constants(I32, range(kind.count))
    key, first_unit = (broadcast(b, b.trunc(x, I32), offsets.type) for x in (key, first_unit))
    h = _absorb(b, key, b.add(first_unit, offsets))
    whole = b.sitofp(b.lshr(h, _like(h, 8)), kind)
    return b.fmul(whole, _like(whole, 2.0**-24))

"""How each equation is written down. These are only words: the results come from `network`."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from deltarule.network.arrays import Array
from .calculator import calculate

MOST_DIGITS = 17  # They tell any two float64 numbers apart.
LAST_DIGIT_SLACK = 2  # How far the last digit of a result may be from what its working gives.
FLOAT_NOISE = 1e-13
CHANGE_TOLERANCE = 0.005  # Of the difference between an old and a new value, as they are written.


class Formula(NamedTuple):
    """A function and its derivative. A pair is the case above a threshold, and the other case."""

    function: str | tuple[str, str]
    derivative: str | tuple[str, str]


# {u} is the sum, {z} the output and {a} the slope; {times_a} is left out where that is 1.
ACTIVATIONS = {
    "identity": Formula("{u}", "1"),
    "logistic": Formula("1 / (1 + e^(-{times_a}{u}))", "{times_a}{z} × (1 - {z})"),
    "tanh": Formula("tanh({times_a}{u})", "{times_a}(1 - {z}²)"),
    "relu": Formula("max(0, {u})", ("1", "0")),
    "leaky_relu": Formula(("{u}", "{a} × {u}"), ("1", "{a}")),
    "elu": Formula(("{u}", "{times_a}(e^{u} - 1)"), ("1", "{z} + {a}")),
    "softplus": Formula("ln(1 + e^{u})", "1 / (1 + e^(-{u}))"),
    "gelu": Formula("{u} × Φ({u})", "Φ({u}) + {u} × φ({u})"),
    "silu": Formula("{u} / (1 + e^(-{u}))", "{z} + (1 - {z}) / (1 + e^(-{u}))"),
    "exp": Formula("e^{u}", "{z}"),
    "step": Formula(("1", "-1"), "0"),
}
SPOKEN = {
    "logistic": "the sigmoid (logistic)",
    "step": "the step",
    "gelu": "GELU, in which Φ is the standard normal distribution function, and φ its density",
    "silu": "SiLU",
}

# One output's part of E, and ∂E/∂y. {p} is Huber's threshold, or the quantile.
LOSSES = {
    "squared_error": Formula("({y} - {t})² / 2", "{y} - {t}"),
    "absolute_error": Formula("|{y} - {t}|", "sign({y} - {t})"),
    "huber": Formula(
        ("{p} × (|{y} - {t}| - {p} / 2)", "({y} - {t})² / 2"),
        ("{p} × sign({y} - {t})", "{y} - {t}"),
    ),
    "quantile": Formula(("(1 - {p}) × ({y} - {t})", "{p} × ({t} - {y})"), ("1 - {p}", "-{p}")),
}
LOSS_CASES = {"huber": "|y - t| > {p}", "quantile": "y > t"}
SOFTMAX_LIKELIHOOD = "-{t} × ln({y})"
LOGISTIC_LIKELIHOOD = "-{t} × ln({y}) - (1 - {t}) × ln(1 - {y})"
# Half of each deviance, and ∂E/∂u. Tweedie's has {m} = 1 - p and {n} = 2 - p, for its power p.
DEVIANCES = {
    "poisson": Formula("{t} × ln({t} / {y}) - {t} + {y}", "{y} - {t}"),
    "gamma": Formula("{t} / {y} - ln({t} / {y}) - 1", "1 - {t} / {y}"),
    "tweedie": Formula(
        "{t}^{n} / ({m} × {n}) - {t} × {y}^{m} / {m} + {y}^{n} / {n}", "({y} - {t}) × {y}^{m}"
    ),
}
# The same from u, for an output so near 0 or 1 that rounding it would spoil the logarithm.
SOFTMAX_FROM_SUM = "{t} × (ln({S}) - {u})"
LOGISTIC_FROM_SUM = "ln(1 + e^({times_a}{u})) - {t} × {times_a}{u}"


def spoken(activation: str) -> str:
    return SPOKEN.get(activation, activation)


def case(formula: str | tuple[str, str], above: bool) -> str:
    return formula if isinstance(formula, str) else formula[0 if above else 1]


def in_symbols(formula: str | tuple[str, str], condition: str, **symbols: str) -> str:
    if not isinstance(formula, str):
        formula = f"{formula[0]} if {condition}, else {formula[1]}"
    return formula.format(**symbols)


@dataclass(frozen=True)
class Writer:
    """Numbers to so many significant digits."""

    digits: int

    def __call__(self, value: float) -> str:
        # A short number such as 0.1 has only noise past its fifteenth digit.
        digits = min(self.digits, 15) if float(f"{value:.15g}") == value else self.digits
        return f"{value + 0.0:.{digits}g}"  # Adding 0 turns −0 into 0.

    @property
    def working(self) -> "Writer":
        """For the numbers that go into a formula. `Equation.of` settles their digits."""
        return _Draft(self.digits)

    def apart(self, before: float, after: float) -> Self:
        """With as many more digits as the two need, to differ by what they really do."""
        for digits in range(self.digits, MOST_DIGITS):
            shown = float(Writer(digits)(after)) - float(Writer(digits)(before))
            if math.isclose(shown, after - before, rel_tol=CHANGE_TOLERANCE):
                return type(self)(digits)
        return type(self)(MOST_DIGITS)

    def change(self, value: float) -> str:
        return "+" * bool(value > 0) + self(value)

    def operand(self, value: float) -> str:
        return f"({self(value)})" if value < 0 else self(value)

    def product(self, *values: float) -> str:
        return " × ".join(map(self.operand, values))

    def slope(self, a: float) -> dict[str, str]:
        return {"a": self(a), "times_a": "" if a == 1 else f"{self(a)} × "}

    def total(self, terms: Array, shown: Sequence[int], write: Callable[[int], str]) -> str:
        """The shown terms one by one, and then the others as one number."""
        parts, others = [write(i) for i in shown], np.delete(terms, shown)
        if others.size:
            parts.append(f"{self.operand(others.sum())} [{others.size:,} more]")
        return " + ".join(parts)

    def sum(self, terms: Array, shown: Sequence[int]) -> str:
        return self.total(terms, shown, lambda i: self.operand(terms[i]))

    def dot(self, left: Array, right: Array, shown: Sequence[int]) -> str:
        return self.total(left * right, shown, lambda i: self.product(left[i], right[i]))


class _Draft(Writer):
    """Numbers in full, each marked with the digits that it should have at least."""

    def __call__(self, value: float) -> str:
        return f"⟨{float(value)!r} {self.digits}⟩"


def with_enough_digits(working: str, result: float, write: Writer) -> str | None:
    """A draft's numbers, with as few more digits as let a reader reach the written result, as in
    0.99999995 - 1 = -5e-08. None if not even all of float64's digits would."""
    shown = float(write(result))
    last_digit = 10.0 ** (math.floor(math.log10(abs(shown))) + 1 - write.digits) if shown else 0.0
    slack = max(LAST_DIGIT_SLACK * last_digit, FLOAT_NOISE * abs(shown))
    for extra in range(MOST_DIGITS):
        if abs(calculate(text := written(working, extra)) - shown) <= slack:
            return text
    return None


def written(draft: str, extra: int = 0) -> str:
    def number(found: re.Match[str]) -> str:
        return Writer(min(int(found[2]) + extra, MOST_DIGITS))(float(found[1]))

    return re.sub(r"⟨(\S+) (\d+)⟩", number, draft)


def activation_rule(write: Writer, activation: str, slope: float) -> str:
    if activation == "softmax":
        return "e^u / Σ e^u, along each row"
    return in_symbols(ACTIVATIONS[activation].function, "u > 0", u="u", **write.slope(slope))

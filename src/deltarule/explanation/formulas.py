"""How each equation is written down. These are only words: the results come from `network`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deltarule.network.arrays import Array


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
        return f"{value + 0.0:.{self.digits}g}"  # Adding 0 turns −0 into 0.

    def apart(self, before: float, after: float) -> "Writer":
        """With as many more digits as show how the two differ, if float64 can."""
        if before == after or self(before) != self(after):
            return self
        hidden = math.log10(max(abs(before), abs(after)) / abs(after - before))
        return Writer(min(16, max(self.digits + 1, math.ceil(hidden) + 2)))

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

    def dot(self, left: Array, right: Array, shown: Sequence[int]) -> str:
        return self.total(left * right, shown, lambda i: self.product(left[i], right[i]))


def activation_rule(write: Writer, activation: str, slope: float) -> str:
    if activation == "softmax":
        return "e^u / Σ e^u, along each row"
    return in_symbols(ACTIVATIONS[activation].function, "u > 0", u="u", **write.slope(slope))

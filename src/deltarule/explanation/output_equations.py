"""The equations that depend on the loss: E itself, the last layer's deltas, and softmax."""

import numpy as np

from deltarule.network.activations import derivative, log_softmax
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from deltarule.network.backprop import loss_derivative, row_losses
from . import formulas
from .formulas import Formula, Writer, case, in_symbols
from .scenes import Equation
from .step import LayerStep, Step
from .view import Units

LARGEST_PLAIN_EXPONENT = 30  # Beyond this, softmax is written with its largest sum taken away.
NEARLY_CERTAIN = 1e-3

Worked = tuple[list[str], list[Equation]]  # The rules in symbols, and with the values put in.


def activation_slope(write: Writer, layer: LayerStep, j: int, name: str) -> tuple[float, Equation]:
    """f′(u) of one unit."""
    u, z = layer.sums[j], layer.outputs[j]
    value = float(derivative(np, layer.activation, u, z, layer.slope))
    formula = case(formulas.ACTIVATIONS[layer.activation].derivative, u > 0)
    draft = write.working
    working = formula.format(u=draft.operand(u), z=draft.operand(z), **draft.slope(layer.slope))
    return value, Equation.of(f"f′[{name}]", working, value, write, name)


def slope_rule(write: Writer, activation: str, slope: float, z: str) -> str:
    formula = formulas.ACTIVATIONS[activation].derivative
    return "f′ = " + in_symbols(formula, "u > 0", u="u", z=z, **write.slope(slope))


def loss_rule(write: Writer, net: Architecture) -> str:
    """One row's loss, in symbols."""
    part = _in_symbols(write, net, _loss_formula(net).function)
    if net.output.units == 1:
        return part
    return f"Σ {part}" if net.loss == "squared_error" else f"Σ ({part})"


def delta_rules(write: Writer, net: Architecture) -> list[str]:
    """The last layer's δ, in symbols."""
    first, output = _in_symbols(write, net, _loss_formula(net).derivative), net.output
    if net.has_likelihood:
        return [f"δ = {first}"]
    if output.activation == "softmax":
        return [f"∂E/∂y = {first}", "G = Σ ∂E/∂y × y", "δ = y × (∂E/∂y - G)"]
    slope = slope_rule(write, output.activation, output.slope, "y")
    return [f"∂E/∂y = {first}", slope, "δ = ∂E/∂y × f′"]


def _loss_formula(net: Architecture) -> Formula:
    if formula := (formulas.LOSSES | formulas.DEVIANCES).get(net.loss):
        return formula
    if net.output.activation == "softmax":
        return Formula(formulas.SOFTMAX_LIKELIHOOD, "{y} - {t}")
    error = "{y} - {t}" if net.output.slope == 1 else "{times_a}({y} - {t})"
    return Formula(formulas.LOGISTIC_LIKELIHOOD, error)


def _constants(write: Writer, net: Architecture) -> dict[str, str]:
    p = net.loss_parameter
    powers = {"m": write.operand(1 - p), "n": write.operand(2 - p)}
    return {"p": write(p)} | powers | write.slope(net.output.slope)


def _in_symbols(write: Writer, net: Architecture, formula: str | tuple[str, str]) -> str:
    condition = formulas.LOSS_CASES.get(net.loss, "")
    return in_symbols(formula, condition, y="y", t="t", **_constants(write, net))


class OutputEquations:
    def __init__(self, step: Step, units: Units, write: Writer) -> None:
        self.step, self.write, self.net = step, write, step.network.architecture
        self.layer, self.names, self.shown = step.layers[-1], units.names[-1], units.shown[-1]
        self.u, self.y, self.t = self.layer.sums, self.layer.outputs, step.target
        self.softmax = self.layer.activation == "softmax"
        self.shift = self.u.max() if np.abs(self.u).max() > LARGEST_PLAIN_EXPONENT else 0.0
        self.draft = write.working
        self.formula, self.constants = _loss_formula(self.net), _constants(self.draft, self.net)

    def softmax_outputs(self) -> Worked:
        write, powers = self.write, np.exp(self.u - self.shift)
        total = self.draft(powers.sum())
        terms = self.draft.total(powers, self.shown, lambda j: f"e^{self._exponent(j)}")
        equations = [Equation.of("S", terms, powers.sum(), write)]
        for j in self.shown:
            name, working = self.names[j], f"e^{self._exponent(j)} / {total}"
            equations.append(Equation.of(name, working, self.y[j], write, name))
        power = "e^(u - max u)" if self.shift else "e^u"
        return [f"S = Σ {power}", f"y = {power} / S"], equations

    def _exponent(self, j: int) -> str:
        u = self.draft.operand(self.u[j])
        return f"({u} - {self.draft.operand(self.shift)})" if self.shift else u

    def loss(self) -> Worked:
        write, parts = self.write, self._loss_parts()
        rules = [f"E = {loss_rule(write, self.net)}"]
        if len(parts) == 1:
            return rules, [Equation.of("E", self._loss_part(0), self.step.loss_before, write)]
        equations = [
            Equation.of(f"E[{self.names[j]}]", self._loss_part(j), parts[j], write, self.names[j])
            for j in self.shown
        ]
        total = self.draft.sum(parts, self.shown)
        return rules, [*equations, Equation.of("E", total, self.step.loss_before, write)]

    def _loss_parts(self) -> Array:
        """Each output's share of E. Unless softmax ties them, each is a row of its own."""
        if self.softmax and self.net.loss == "cross_entropy":
            parts: Array = -self.t * log_softmax(np, self.u[None])[0]
        else:
            parts = row_losses(np, self.net, self.u[:, None], self.y[:, None], self.t[:, None])
        return parts

    def _loss_part(self, j: int) -> str:
        formula, y = self.formula.function, self.y[j]
        if formula == formulas.LOGISTIC_LIKELIHOOD and min(y, 1 - y) < NEARLY_CERTAIN:
            formula = formulas.LOGISTIC_FROM_SUM
        elif formula == formulas.SOFTMAX_LIKELIHOOD and y == 0:
            total, t = self.draft(np.exp(self.u - self.shift).sum()), self.draft(self.t[j])
            return formulas.SOFTMAX_FROM_SUM.format(t=t, S=total, u=self._exponent(j))
        elif self.net.loss == "poisson" and self.t[j] == 0:
            formula = "{y}"  # t ln t tends to 0.
        return self._in_values(formula, j)

    def deltas(self) -> Worked:
        write, slope, rules = self.write, self.formula.derivative, delta_rules(self.write, self.net)
        if self.net.has_likelihood:
            return rules, [self._delta(j, self._in_values(slope, j)) for j in self.shown]
        d_y, equations = loss_derivative(np, self.net, self.u, self.y, self.t), []
        for j in self.shown:
            name, working = self.names[j], self._in_values(slope, j)
            equations.append(Equation.of(f"∂E/∂{name}", working, d_y[j], write, name))
            if not self.softmax:
                value, equation = activation_slope(write, self.layer, j, name)
                equations += [equation, self._delta(j, self.draft.product(d_y[j], value))]
        if not self.softmax:
            return rules, equations
        mean = float(d_y @ self.y)
        equations.append(Equation.of("G", self.draft.dot(d_y, self.y, self.shown), mean, write))
        for j in self.shown:
            difference = f"({self.draft(d_y[j])} - {self.draft.operand(mean)})"
            equations.append(self._delta(j, f"{self.draft(self.y[j])} × {difference}"))
        return rules, equations

    def _delta(self, j: int, working: str) -> Equation:
        name = self.names[j]
        return Equation.of(f"δ[{name}]", working, self.layer.deltas[j], self.write, name)

    def _in_values(self, formula: str | tuple[str, str], j: int) -> str:
        error = self.y[j] - self.t[j]
        above = abs(error) > self.net.loss_parameter if self.net.loss == "huber" else error > 0
        u, y, t = (self.draft.operand(values[j]) for values in (self.u, self.y, self.t))
        return case(formula, above).format(u=u, y=y, t=t, **self.constants)

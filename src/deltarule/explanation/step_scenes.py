"""A step of backpropagation, told a layer at a time."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from deltarule.network.arrays import Array
from . import formulas
from .diagram import Diagram
from .formulas import Writer, case, in_symbols
from .output_equations import OutputEquations, activation_slope, slope_rule
from .scenes import Equation, NumberGrid, Scene, counted
from .step import Step
from .view import Scaled, Units, View

KINKED = ("relu", "leaky_relu", "elu")


class Parameter(NamedTuple):
    """A weight or a bias, through the step."""

    name: str
    unit: str
    input: float | None  # What it multiplies. A bias has none.
    delta: float
    old: float
    gradient: float
    new: float


class Check(NamedTuple):
    parameter: str
    analytic: float
    numerical: float


class StepScenes:
    def __init__(self, step: Step, view: View) -> None:
        self.step, self.view, self.layers = step, view, step.layers
        self.write = Writer(view.digits)
        self.units = Units([step.layers[0].inputs, *(layer.deltas for layer in step.layers)], view)
        self.output = OutputEquations(step, self.units, self.write)
        self.depth = len(step.layers)
        self.title = view.title or "One step of backpropagation"
        self.subtitle = (
            f"{'-'.join(map(str, self.units.widths))} network · "
            f"{', '.join(step.network.activations)} · {step.network.loss.replace('_', ' ')} · "
            f"learning rate ρ = {self.write(step.learning_rate)}"
        )

    def __iter__(self) -> Iterator[Scene]:
        yield self._start()
        yield from map(self._forward, range(self.depth))
        yield self._loss()
        for k in reversed(range(self.depth)):
            yield self._backward(k)
            yield self._gradients(k)
        yield from map(self._update, range(self.depth))
        yield self._outcome()
        yield self._check()
        if self.units.opened:
            yield self._opened(self.units.opened[0] - 1, self.units.opened[1])

    def _start(self) -> Scene:
        step, view, last = self.step, self.view, self.depth
        text = [
            "One row goes forward through the network, and its error comes back. "
            "Then each weight takes a small step against its gradient.",
            *view.notes,
        ]
        if any(map(self.units.left_out, range(last + 1))):
            text.append(
                "Wide layers are summarised: shown are the largest inputs, and the units with the "
                "largest δ. In a sum, [n more] stands for all the other terms together."
            )
        equations = [
            *self._given(0, self.layers[0].inputs, view.scaled_inputs),
            *self._given(last, step.target, view.scaled_target),
        ]
        scaled = [s for s, on in (("x", view.scaled_inputs), ("t", view.scaled_target)) if on]
        rules = [f"{symbol} = (value - centre) / spread" for symbol in scaled]
        drawing = self._diagram(reached=0, labelled=dict(enumerate(step.network.weights)))
        drawing.notes = {k + 1: ("b", layer.biases) for k, layer in enumerate(self.layers)}
        return Scene("Start", f"Row {step.row} and its target", text, drawing, rules, equations)

    def _given(self, stage: int, values: Array, scaled: Scaled | None) -> Iterator[Equation]:
        exact = Writer(max(self.view.digits, 10))  # Centring cancels the leading digits.
        for j in self.units.shown[stage]:
            name, working, remark = self.units.names[stage][j], "", self.units.label(stage, j)
            if scaled and (scaling := scaled.scaling).factor[j]:
                shift = 0.0 if scaling.shift is None else scaling.shift[j]
                centred = f"({exact(scaled.raw[j])} - {exact.operand(shift)})"
                working = f"{centred} / {self.write(scaling.scale[j])}"
            elif scaled:
                remark = f"{remark} (constant in training, so always 0)".strip()
            symbol = f"t[{name}]" if stage else name
            yield Equation(symbol, working, self.write(values[j]), name, remark)

    def _forward(self, k: int) -> Scene:
        layer, units, write = self.layers[k], self.units, self.write
        rules, equations = [f"u = Σ w × {self._letter(k)} + b"], []
        formula, slope = formulas.ACTIVATIONS.get(layer.activation), write.slope(layer.slope)
        for j, name in self._shown(k + 1):
            u, weights = layer.sums[j], layer.weights[:, j]
            products = write.dot(weights, layer.inputs, units.shown[k])
            working = f"{products} + {write.operand(layer.biases[j])}"
            equations.append(Equation(f"u[{name}]", working, write(u), name))
            if formula:
                working = case(formula.function, u > 0).format(u=write.operand(u), **slope)
                equations.append(Equation(name, working, write(layer.outputs[j]), name))
        if formula:
            function = in_symbols(formula.function, "u > 0", u="u", **slope)
            rules.append(f"{self._letter(k + 1)} = {function}")
        else:
            softmax_rules, softmax_equations = self.output.softmax_outputs()
            rules, equations = rules + softmax_rules, equations + softmax_equations
        text = [
            f"Each unit adds up its weighted inputs and its bias, then applies {layer.activation}."
        ]
        drawing = self._diagram(reached=k + 1, active=k, labelled={k: layer.weights})
        drawing.notes = {k + 1: ("u", layer.sums)}
        table = self._summary(k + 1, {"sums": layer.sums, "outputs": layer.outputs})
        title = f"Forward through {units.layer_title(k)}"
        return Scene("Forward", title, text, drawing, rules, equations, table)

    def _loss(self) -> Scene:
        drawing = self._diagram()
        drawing.notes = {self.depth: ("t", self.step.target)}
        text = ["The loss E says how far the outputs y are from the targets t."]
        return Scene("Loss", "The loss", text, drawing, *self.output.loss())

    def _backward(self, k: int) -> Scene:
        layer = self.layers[k]
        if k == self.depth - 1:
            text = "A unit's δ is ∂E/∂u: how fast the loss rises with its weighted sum."
            if self.step.network.loss not in formulas.LOSSES:
                text += f" The derivative of this loss cancels that of {layer.activation}."
            rules, equations = self.output.deltas()
            drawing = self._diagram()
        else:
            text = (
                "Each unit collects δ from the units that it feeds, through the weights as they "
                "were before this step, and multiplies by the slope of its activation."
            )
            rules = [slope_rule(self.write, layer, "h"), "δ = (Σ w × δ of the next layer) × f′"]
            equations = list(self._hidden_deltas(k))
            drawing = self._diagram(active=k + 1, labelled={k + 1: self.layers[k + 1].weights})
        drawing.backward, drawing.lit = True, self.units.names[k + 1]
        drawing.notes = {m + 1: ("δ", self.layers[m].deltas) for m in range(k, self.depth)}
        table = self._summary(k + 1, {"δ": layer.deltas})
        title = f"The deltas of {self.units.layer_title(k)}"
        return Scene("Backward", title, [text], drawing, rules, equations, table)

    def _hidden_deltas(self, k: int) -> Iterator[Equation]:
        layer, above, write = self.layers[k], self.layers[k + 1], self.write
        for j, name in self._shown(k + 1):
            slope, equation = activation_slope(write, layer, j, name)
            collected = write.dot(above.weights[j], above.deltas, self.units.shown[k + 2])
            working = f"({collected}) × {write.operand(slope)}"
            yield from (equation, Equation(f"δ[{name}]", working, write(layer.deltas[j]), name))

    def _gradients(self, k: int) -> Scene:
        layer, write, equations = self.layers[k], self.write, []
        for p in (self._parameter(k, i, j) for i, j in self._places(k)):
            working = f"δ[{p.unit}]" if p.input is None else write.product(p.delta, p.input)
            equations.append(Equation(f"∂E/∂{p.name}", working, write(p.gradient), p.unit))
        text = ["A weight's gradient is the δ at its end times the value at its start."]
        rules = [f"∂E/∂w = δ × {self._letter(k)}", "∂E/∂b = δ"]
        drawing = self._diagram(active=k, labelled={k: layer.weight_gradients})
        drawing.backward, drawing.notes = True, {k + 1: ("δ", layer.deltas)}
        drawing.line_label = "gradients ∂E/∂w"
        table = self._summary(k, {"∂E/∂w": layer.weight_gradients}, k + 1)
        title = f"The gradients of {self.units.layer_title(k)}"
        return Scene("Backward", title, text, drawing, rules, equations, table)

    def _update(self, k: int) -> Scene:
        layer, write, step = self.layers[k], self.write, self.step
        equations = []
        for i, j in self._places(k):
            p = self._parameter(k, i, j)
            if i is not None or step.update_biases:
                working = f"{write(p.old)} - {write.product(step.learning_rate, p.gradient)}"
                equations.append(Equation(p.name, working, write(p.new), p.unit))
        text, rules = "Each weight moves against its gradient.", ["w ← w - ρ × ∂E/∂w"]
        if step.update_biases:
            rules.append("b ← b - ρ × ∂E/∂b")
        else:
            text += " The biases are held fixed."
        drawing = self._diagram(active=k, labelled={k: layer.new_weights})
        drawing.weights = step.new_network.weights[: k + 1] + step.network.weights[k + 1 :]
        drawing.notes, drawing.line_label = {k + 1: ("b", layer.new_biases)}, "new weights"
        drawing.flowing = False
        table = self._summary(k, {"changes": layer.new_weights - layer.weights}, k + 1)
        title = f"The new weights of {self.units.layer_title(k)}"
        return Scene("Update", title, [text], drawing, rules, equations, table)

    def _outcome(self) -> Scene:
        step, last, write = self.step, self.layers[-1], self.write
        before, after = write(step.loss_before), write(step.loss_after)
        if step.loss_after < step.loss_before:
            text = f"The loss on this row fell from {before} to {after}."
        elif step.loss_after > step.loss_before:
            text = f"The loss rose from {before} to {after}: the step overshot. Try a smaller ρ."
        else:
            text = f"The loss stayed at {before}."
        rows = [
            [name, *(write(values[j]) for values in (last.outputs, last.new_outputs, step.target))]
            for j, name in self._shown(self.depth)
        ]
        table = NumberGrid(["", "before", "after", "target"], [*rows, ["E", before, after, ""]])
        values = [self.layers[0].inputs, *(layer.new_outputs for layer in self.layers)]
        drawing = Diagram(self.units, step.new_network.weights, values)
        drawing.notes = {self.depth: ("t", step.target)}
        return Scene("Result", "The same row, with the new weights", [text], drawing, table=table)

    @cached_property
    def checks(self) -> list[Check]:
        """The numerical derivative of each parameter that is shown."""
        return [
            Check((p := self._parameter(k, i, j)).name, p.gradient, self.step.numerical(k, i, j))
            for k in range(self.depth)
            for i, j in self._places(k)
        ]

    def _check(self) -> Scene:
        write, gaps = self.write, [abs(c.analytic - c.numerical) for c in self.checks]
        text = [
            "Nudging one weight each way gives its derivative without backpropagation, at the "
            f"cost of two forward passes a weight. The largest gap is {max(gaps):.1g}."
        ]
        on_target = (self.layers[-1].outputs == self.step.target).any()
        if any(layer.activation in KINKED and not layer.sums.all() for layer in self.layers) or (
            on_target and self.step.network.loss in ("absolute_error", "quantile")
        ):
            text.append(
                "A unit sits exactly on a corner, where there is no one derivative. There the "
                "nudge averages the two sides, so the columns may differ."
            )
        rows = [
            [c.parameter, write(c.analytic), write(c.numerical), f"{gap:.1g}"]
            for c, gap in zip(self.checks, gaps, strict=True)
        ]
        table = NumberGrid(["∂E/∂", "analytic", "numerical", "gap"], rows)
        gradients = {k: layer.weight_gradients for k, layer in enumerate(self.layers)}
        drawing = self._diagram(labelled=gradients)
        drawing.line_label = "gradients ∂E/∂w"
        title, rules = "The gradients, checked numerically", ["∂E/∂w ≈ (E(w + ε) - E(w - ε)) / 2ε"]
        return Scene("Check", title, text, drawing, rules, table=table)

    def _opened(self, k: int, j: int) -> Scene:
        layer, write, name = self.layers[k], self.write, self.units.names[k + 1][j]
        rows = []
        for i in [*range(len(layer.inputs)), None]:
            p = self._parameter(k, i, j)
            x, label = (1.0, "") if i is None else (layer.inputs[i], self.units.label(k, i))
            numbers = x, p.old, p.old * x, p.gradient, self.step.numerical(k, i, j), p.new
            rows.append([f"{p.name} {label}".strip(), *map(write, numbers)])
        header = ["", "input", "weight", "product", "gradient", "numerical", "new weight"]
        text = [
            f"The products add up to u = {write(layer.sums[j])}, which gives {name} = "
            f"{write(layer.outputs[j])}. Each gradient is its input times δ = "
            f"{write(layer.deltas[j])}."
        ]
        drawing = self._diagram(active=k)
        drawing.flowing, drawing.lit = False, [name]
        table = NumberGrid(header, rows)
        return Scene("Unit", f"Every weight of {name}", text, drawing, table=table)

    def _letter(self, stage: int) -> str:
        return self.units.names[stage][0][0]

    def _shown(self, stage: int) -> list[tuple[int, str]]:
        return [(j, self.units.names[stage][j]) for j in self.units.shown[stage]]

    def _places(self, k: int) -> list[tuple[int | None, int]]:
        """The source and unit of each shown parameter. A bias has no source."""
        return [(i, j) for j in self.units.shown[k + 1] for i in [*self.units.shown[k], None]]

    def _parameter(self, k: int, i: int | None, j: int) -> Parameter:
        layer = self.layers[k]
        names = self.units.weight(k, i, j), self.units.names[k + 1][j]
        if i is None:
            values = layer.biases[j], layer.bias_gradients[j], layer.new_biases[j]
            return Parameter(*names, None, layer.deltas[j], *values)
        values = layer.weights[i, j], layer.weight_gradients[i, j], layer.new_weights[i, j]
        return Parameter(*names, layer.inputs[i], layer.deltas[j], *values)

    def _summary(self, stage: int, arrays: dict[str, Array], other: int = -1) -> NumberGrid | None:
        """The whole of each array in a line, if either stage has units that are not shown."""
        if not self.units.left_out(stage) and not (other >= 0 and self.units.left_out(other)):
            return None
        brief = Writer(min(self.view.digits, 3))
        rows = [
            [name, *map(brief, (a.min(), a.mean(), a.max())), f"{np.count_nonzero(a == 0):,}"]
            for name, a in arrays.items()
        ]
        size = next(iter(arrays.values())).size
        header = f"All {counted(size, 'unit' if other < 0 else 'weight')}"
        return NumberGrid([header, "least", "mean", "greatest", "zeros"], rows)

    def _diagram(self, reached: int | None = None, **shown: Any) -> Diagram:
        """The network before the step, with values as far as the stage `reached`."""
        values = [self.layers[0].inputs, *(layer.outputs for layer in self.layers)]
        known = values if reached is None else values[: reached + 1]
        lit = self.units.names[shown["active"] + 1] if "active" in shown else []
        return Diagram(self.units, self.step.network.weights, known, **shown, lit=lit)

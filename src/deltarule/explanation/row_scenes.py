"""A step of backpropagation on one row, a number at a time."""

from collections.abc import Iterator
from functools import cached_property

from deltarule.network.arrays import Array
from . import formulas
from .formulas import Writer, case
from .output_equations import OutputEquations, activation_slope, slope_rule
from .scenes import Equation, NumberGrid, Scene
from .step_scenes import StepScenes
from .view import Scaled


class RowScenes(StepScenes):
    @cached_property
    def output(self) -> OutputEquations:
        return OutputEquations(self.step, self.units, self.write)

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
        rules = [f"{symbol} = (value - mean) / scale" for symbol in scaled]
        drawing = self._first_diagram()
        return Scene("Start", f"Row {step.rows[0]} and its target", text, drawing, rules, equations)

    def _given(self, stage: int, values: Array, scaled: Scaled | None) -> Iterator[Equation]:
        draft, whole = self.write.working, Writer(max(self.view.digits, 10)).working
        for j, name in self.units.named(stage):
            symbol, remark = f"t[{name}]" if stage else name, self.units.label(stage, j)
            if stage and self.view.has_classes:
                remark = f"the row is {remark}" if values[j] else f"the row is not {remark}"
            if scaled and (scaling := scaled.scaling).factor[j]:
                shift = 0.0 if scaling.shift is None else scaling.shift[j]
                centred = f"({whole(scaled.raw[j])} - {draft.operand(shift)})"
                working = f"{centred} / {draft(scaling.scale[j])}"
                yield Equation.of(symbol, working, values[j], self.write, name, remark)
                continue
            if scaled:
                remark = f"{remark} (constant in training, so always 0)".strip()
            yield Equation(symbol, "", self.write(values[j]), name, remark)

    def _forward(self, k: int) -> Scene:
        layer, units, write = self.layers[k], self.units, self.write
        rules, equations = [f"u = Σ w × {self.units.letter(k)} + b"], []
        formula, draft = formulas.ACTIVATIONS.get(layer.activation), write.working
        slope = draft.slope(layer.slope)
        for j, name in self.units.named(k + 1):
            u, weights = layer.sums[j], layer.weights[:, j]
            products = draft.dot(weights, layer.inputs, units.shown[k])
            working = f"{products} + {draft.operand(layer.biases[j])}"
            equations.append(Equation.of(f"u[{name}]", working, u, write, name))
            if formula:
                working = case(formula.function, u > 0).format(u=draft.operand(u), **slope)
                equations.append(Equation.of(name, working, layer.outputs[j], write, name))
        if formula:
            function = formulas.activation_rule(write, layer.activation, layer.slope)
            rules.append(f"{self.units.letter(k + 1)} = {function}")
        else:
            softmax_rules, softmax_equations = self.output.softmax_outputs()
            rules, equations = rules + softmax_rules, equations + softmax_equations
        applied = formulas.spoken(layer.activation)
        text = [f"Each unit adds up its weighted inputs and its bias, then applies {applied}."]
        drawing = self._diagram(reached=k + 1, active=k, labelled={k: layer.weights})
        drawing.notes = {k + 1: ("u", layer.sums)}
        tables = self._summary(k + 1, {"sums": layer.sums, "outputs": layer.outputs})
        title = f"Forward through {units.layer_title(k)}"
        return Scene("Forward", title, text, drawing, rules, equations, tables)

    def _loss(self) -> Scene:
        drawing = self._diagram()
        drawing.notes, drawing.lit = {self.depth: ("t", self.step.target)}, self.units.names[-1]
        text = ["The loss E says how far the outputs y are from the targets t."]
        return Scene("Loss", "The loss", text, drawing, *self.output.loss())

    def _backward(self, k: int) -> Scene:
        layer = self.layers[k]
        if k == self.depth - 1:
            text = "A unit's δ is ∂E/∂u: how fast the loss rises with its weighted sum."
            if self.step.network.loss not in formulas.LOSSES:
                text += " The derivative of this loss cancels that of the activation."
            rules, equations = self.output.deltas()
            drawing = self._diagram()
        else:
            text = (
                "Each unit collects δ from the units that it feeds, through the weights as they "
                "were before this step, and multiplies by the slope of its activation."
            )
            slope = slope_rule(self.write, layer.activation, layer.slope, "h")
            rules = [slope, "δ = (Σ w × δ of the next layer) × f′"]
            equations = list(self._hidden_deltas(k))
            drawing = self._diagram(active=k + 1, labelled={k + 1: self.layers[k + 1].weights})
        drawing.backward, drawing.lit = True, self.units.names[k + 1]
        drawing.notes = {m + 1: ("δ", self.layers[m].deltas) for m in range(k, self.depth)}
        tables = self._summary(k + 1, {"δ": layer.deltas})
        title = f"The deltas of {self.units.layer_title(k)}"
        return Scene("Backward", title, [text], drawing, rules, equations, tables)

    def _hidden_deltas(self, k: int) -> Iterator[Equation]:
        layer, above, write = self.layers[k], self.layers[k + 1], self.write
        for j, name in self.units.named(k + 1):
            slope, equation = activation_slope(write, layer, j, name)
            collected = write.working.dot(above.weights[j], above.deltas, self.units.shown[k + 2])
            working = f"({collected}) × {write.working.operand(slope)}"
            yield equation
            yield Equation.of(f"δ[{name}]", working, layer.deltas[j], write, name)

    def _gradients(self, k: int) -> Scene:
        layer, write, equations = self.layers[k], self.write, []
        for i, j in self.units.places(k):
            p, delta = self._parameter(k, i, j), layer.deltas[j]
            name = f"∂E/∂{p.name}"
            if i is None:
                equations.append(Equation(name, f"δ[{p.unit}]", write(p.gradient), p.unit))
            else:
                working = write.working.product(delta, layer.inputs[i])
                equations.append(Equation.of(name, working, p.gradient, write, p.unit))
        text = [
            "By the chain rule, a weight's gradient is the δ at its end times the value at its "
            "start. A bias is a weight whose input is always 1."
        ]
        rules = [f"∂E/∂w = δ × {self.units.letter(k)}", "∂E/∂b = δ"]
        drawing = self._diagram(active=k, labelled={k: layer.weight_gradients})
        drawing.backward, drawing.notes = True, {k + 1: ("δ", layer.deltas)}
        drawing.line_label = "gradients ∂E/∂w"
        tables = self._summary(k, {"∂E/∂w": layer.weight_gradients}, k + 1)
        title = f"The gradients of {self.units.layer_title(k)}"
        return Scene("Backward", title, text, drawing, rules, equations, tables)

    def _opened(self, k: int, j: int) -> Scene:
        layer, write, name = self.layers[k], self.write, self.units.names[k + 1][j]
        rows = []
        for i in [*range(len(layer.inputs)), None]:
            p = self._parameter(k, i, j)
            x, label = (1.0, "") if i is None else (layer.inputs[i], self.units.label(k, i))
            finely = p.writer(write)
            middle = map(write, (p.old * x, p.gradient, self.step.numerical(k, i, j)))
            cells = write(x), finely(p.old), *middle, write.change(p.change), finely(p.new)
            rows.append([f"{p.name} {label}".strip(), *cells])
        header = ["", "input", "weight", "product", "gradient", "numerical", "change", "new weight"]
        text = [
            f"The products add up to u = {write(layer.sums[j])}, which gives {name} = "
            f"{write(layer.outputs[j])}. Each gradient is its input times δ = "
            f"{write(layer.deltas[j])}."
        ]
        drawing = self._diagram(active=k)
        drawing.flowing, drawing.lit = False, [name]
        table = NumberGrid(header, rows)
        return Scene("Unit", f"Every weight of {name}", text, drawing, tables=[table])

"""A step of backpropagation on a minibatch, in matrix form."""

from functools import cached_property

import numpy as np

from deltarule.network.activations import derivative
from deltarule.network.backprop import loss_derivative
from . import formulas
from .matrices import Axis, Matrices, row_axis, shape
from .output_equations import delta_rules, loss_rule, slope_rule
from .scenes import Equation, NumberGrid, Scene
from .step_scenes import StepScenes
from .view import most_important


class BatchScenes(StepScenes):
    @cached_property
    def shown_rows(self) -> list[int]:
        return most_important(self.step.row_losses)

    @cached_property
    def show(self) -> Matrices:
        return Matrices(self.units, self.write, row_axis(self.step.rows, self.shown_rows))

    def _symbol(self, letter: str, k: int) -> str:
        """Such as W2, for the second layer's weights."""
        return f"{letter}{k + 1}" if self.depth > 1 else letter

    def _values(self, stage: int) -> str:
        letter = self.units.letter(stage).upper()
        return f"H{stage}" if letter == "H" and self.depth > 2 else letter

    def _start(self) -> Scene:
        step, N = self.step, len(self.step.rows)
        text = [
            f"The N = {N:,} rows go through the network together, as the rows of a matrix. The "
            "step follows the mean of their gradients. A shape is (rows × columns).",
            *self.view.notes,
        ]
        if len(self.shown_rows) < N or any(map(self.units.left_out, range(self.depth + 1))):
            text.append(
                "Large matrices are cut short: shown are the rows with the largest loss, the "
                "largest inputs, and the units with the largest δ."
            )
        tables = [
            self.show.by_row("X", self.layers[0].inputs, 0),
            self.show.by_row("T", step.target, self.depth),
        ]
        title = f"A batch of {N:,} rows, and its targets"
        return Scene("Start", title, text, self._first_diagram(), tables=tables)

    def _forward(self, k: int) -> Scene:
        layer, show, x, z = self.layers[k], self.show, self._values(k), self._values(k + 1)
        W, b, U = (self._symbol(letter, k) for letter in "WbU")
        rules = [
            f"{U} = {x} {W} + {b}",
            f"{shape(layer.sums)} = {shape(layer.inputs)} {shape(layer.weights)} + "
            f"{shape(layer.biases)}",
            f"f(u) = {formulas.activation_rule(self.write, layer.activation, layer.slope)}",
        ]
        tables = [
            show.weights(W, layer.weights, k),
            show.biases(b, layer.biases, k),
            show.by_row(U, layer.sums, k + 1),
            show.by_row(f"{z} = f({U})", layer.outputs, k + 1),
        ]
        text = [
            "One matrix product gives every unit's weighted sum for every row. The biases are "
            f"added to each row, and then comes {formulas.spoken(layer.activation)}."
        ]
        drawing = self._diagram(active=k, labelled={k: layer.weights})
        title = f"Forward through {self.units.layer_title(k)}"
        return Scene("Forward", title, text, drawing, rules, tables=tables)

    def _loss(self) -> Scene:
        step, write, losses = self.step, self.write, self.step.row_losses
        equations = [
            Equation(f"E[{name}]", "", write(losses[n])) for n, name in self.show.rows.shown
        ]
        total = write.working.sum(losses, self.shown_rows)
        equations.append(Equation.of("E", f"({total}) / {len(losses)}", step.loss_before, write))
        rules = [f"E[row] = {loss_rule(write, step.network.architecture)}", "E = Σ E[row] / N"]
        drawing, text = self._diagram(), ["The batch's loss E is the mean of its rows' losses."]
        drawing.lit = self.units.names[-1]
        return Scene("Loss", "The loss", text, drawing, rules, equations)

    def _backward(self, k: int) -> Scene:
        layer, net, tables = self.layers[k], self.step.network.architecture, []
        delta, U = self._symbol("Δ", k), self._symbol("U", k)
        if k == self.depth - 1:
            text = f"Each line of {delta} is one row's δ: its own loss's ∂E/∂u, for each unit."
            rules, drawing = delta_rules(self.write, net), self._diagram()
            name = None if net.has_likelihood else "∂E/∂Y"
            d_z = loss_derivative(np, net, layer.sums, layer.outputs, self.step.target)
        else:
            above = self.layers[k + 1]
            text = (
                "The transposed weights carry every row's δ back at once. The sign ⊙ multiplies "
                "cell by cell, here by the slopes of the activation."
            )
            name = f"{self._symbol('Δ', k + 1)} {self._symbol('W', k + 1)}ᵀ"
            d_z, drawing = above.deltas @ above.weights.T, self._diagram(active=k + 1)
            rules = [
                f"{delta} = ({name}) ⊙ f′({U})",
                f"{shape(d_z)} = {shape(above.deltas)} {shape(above.weights.T)} ⊙ {shape(d_z)}",
                slope_rule(self.write, layer.activation, layer.slope, "h"),
            ]
        if name:
            tables.append(self.show.by_row(name, d_z, k + 1))
        if name and layer.activation != "softmax":
            slopes = derivative(np, layer.activation, layer.sums, layer.outputs, layer.slope)
            tables.append(self.show.by_row(f"f′({U})", slopes, k + 1))
        tables.append(self.show.by_row(delta, layer.deltas, k + 1))
        drawing.backward, drawing.lit = True, self.units.names[k + 1]
        title = f"The deltas of {self.units.layer_title(k)}"
        return Scene("Backward", title, [text], drawing, rules, tables=tables)

    def _gradients(self, k: int) -> Scene:
        layer, N = self.layers[k], len(self.step.rows)
        W, b, delta = (self._symbol(letter, k) for letter in "WbΔ")
        rules = [
            f"∂E/∂{W} = {self._values(k)}ᵀ {delta} / N",
            f"{shape(layer.weights)} = {shape(layer.inputs.T)} {shape(layer.deltas)} / {N}",
            f"∂E/∂{b} = the mean of the rows of {delta}",
        ]
        text = [
            "Each row has its own gradient: for a weight, the δ at its end times the value at its "
            "start. The matrix product adds those up over the rows, and N makes it their mean."
        ]
        tables = [
            self._by_row(k, self.units.places(k)),
            self.show.weights(f"∂E/∂{W}", layer.weight_gradients, k),
            self.show.biases(f"∂E/∂{b}", layer.bias_gradients, k),
        ]
        drawing = self._diagram(active=k, labelled={k: layer.weight_gradients}, backward=True)
        drawing.line_label = "gradients ∂E/∂w"
        title = f"The gradients of {self.units.layer_title(k)}"
        return Scene("Backward", title, text, drawing, rules, tables=tables)

    def _by_row(self, k: int, places: list[tuple[int | None, int]]) -> NumberGrid:
        layer, rows = self.layers[k], self.show.rows
        each = np.array(
            [layer.deltas[:, j] * (1 if i is None else layer.inputs[:, i]) for i, j in places]
        )
        names = [self.units.weight(k, i, j) for i, j in places]
        grid = self.show.grid("", each, Axis([*enumerate(names)], len(names)), rows)
        means = (self.write(self._parameter(k, i, j).gradient) for i, j in places)
        lines = [[line[0], mean, *line[1:]] for line, mean in zip(grid.rows, means, strict=True)]
        header = ["∂E/∂", "mean", *grid.header[1:]]
        return NumberGrid(header, lines, "The mean of the rows' gradients")

    def _opened(self, k: int, j: int) -> Scene:
        name = self.units.names[k + 1][j]
        places = [(i, j) for i in [*range(self.units.widths[k]), None]]
        grid, parameters = self._by_row(k, places), (self._parameter(k, *at) for at in places)
        lines = []
        for line, p in zip(grid.rows, parameters, strict=True):
            finely = p.writer(self.write)
            lines.append([*line, finely(p.old), self.write.change(p.change), finely(p.new)])
        table = NumberGrid([*grid.header, "weight", "change", "new weight"], lines, grid.caption)
        drawing = self._diagram(active=k, flowing=False)
        drawing.lit = [name]
        return Scene("Unit", f"Every weight of {name}", [], drawing, tables=[table])

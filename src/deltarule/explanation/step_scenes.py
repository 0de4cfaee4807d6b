"""The order of a step's scenes, and those that are the same for one row and for a batch."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from deltarule.network.arrays import Array
from .diagram import Diagram
from .formulas import CHANGE_TOLERANCE, Writer
from .scenes import Equation, NumberGrid, Scene, counted
from .step import Step
from .view import Units, View, most_important

KINKED = ("relu", "leaky_relu", "elu")
ROUNDING = 1e-14  # A smaller change in a loss near 1, or below it, is lost in float64.


class Parameter(NamedTuple):
    """A weight or a bias, through the step."""

    name: str
    unit: str
    old: float
    gradient: float
    new: float
    change: float

    @property
    def is_lost(self) -> bool:
        """Whether the change is too small beside the value for float64 to make it faithfully."""
        return not math.isclose(self.new - self.old, self.change, rel_tol=CHANGE_TOLERANCE)

    def writer(self, write: Writer) -> Writer:
        """For the old and the new value."""
        return write if self.is_lost else write.apart(self.old, self.new)


class Check(NamedTuple):
    parameter: str
    analytic: float
    numerical: float


class StepScenes:
    """A subclass tells the forward and backward passes."""

    def __init__(self, step: Step, view: View) -> None:
        self.step, self.view, self.layers = step, view, step.layers
        self.write, self.depth = Writer(view.digits), len(step.layers)
        self.units = Units([step.layers[0].inputs, *(layer.deltas for layer in step.layers)], view)
        kind = "minibatch step" if step.is_batch else "step"
        self.title = view.title or f"One {kind} of backpropagation"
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
        yield self._check()
        yield from map(self._update, range(self.depth))
        if self.units.opened:
            yield self._opened(self.units.opened[0] - 1, self.units.opened[1])
        yield self._outcome()

    def _start(self) -> Scene:
        raise NotImplementedError

    def _forward(self, k: int) -> Scene:
        raise NotImplementedError

    def _loss(self) -> Scene:
        raise NotImplementedError

    def _backward(self, k: int) -> Scene:
        raise NotImplementedError

    def _gradients(self, k: int) -> Scene:
        raise NotImplementedError

    def _opened(self, k: int, j: int) -> Scene:
        raise NotImplementedError

    @cached_property
    def checks(self) -> list[Check]:
        """The numerical derivative of each parameter that is shown."""
        return [
            Check((p := self._parameter(k, i, j)).name, p.gradient, self.step.numerical(k, i, j))
            for k in range(self.depth)
            for i, j in self.units.places(k)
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
        drawing = self._diagram(labelled=gradients, line_label="gradients ∂E/∂w")
        title, rules = "The gradients, checked numerically", ["∂E/∂w ≈ (E(w + ε) - E(w - ε)) / 2ε"]
        return Scene("Check", title, text, drawing, rules, tables=[table])

    def _update(self, k: int) -> Scene:
        layer, write, step = self.layers[k], self.write, self.step
        equations = []
        for i, j in self.units.places(k):
            p = self._parameter(k, i, j)
            if i is not None or step.update_biases:
                finely = p.writer(write)
                move = write.working.product(step.learning_rate, p.gradient)
                working = f"{finely.working(p.old)} - {move}"
                remark = f"change {write.change(p.change)}" if p.change else "no change"
                remark += ", which is lost in rounding" * p.is_lost
                equations.append(Equation.of(p.name, working, p.new, finely, p.unit, remark))
        w = "W" if step.is_batch else "w"
        text, rules = "Each weight moves against its gradient.", [f"{w} ← {w} - ρ × ∂E/∂{w}"]
        changes = -step.learning_rate * layer.weight_gradients
        drawing = self._diagram(
            active=k, labelled={k: changes}, line_label="changes", flowing=False
        )
        drawing.weights = step.new_network.weights[: k + 1] + step.network.weights[k + 1 :]
        if step.update_biases:
            rules.append("b ← b - ρ × ∂E/∂b")
            drawing.notes = {k + 1: ("Δb", -step.learning_rate * layer.bias_gradients)}
        else:
            text += " The biases are held fixed."
        tables = self._summary(k, {"changes": changes}, k + 1)
        title = f"The new weights of {self.units.layer_title(k)}"
        return Scene("Update", title, [text], drawing, rules, equations, tables)

    def _outcome(self) -> Scene:
        step, last = self.step, self.layers[-1]
        old, new, targets = np.atleast_2d(last.outputs, last.new_outputs, step.target)
        rows = []
        for n in most_important(step.row_losses):
            for j, name in self.units.named(self.depth):
                name += f" of row {step.rows[n]}" * step.is_batch
                rows.append([name, *self._moved(old[n, j], new[n, j]), self.write(targets[n, j])])
        rows.append(["E", *self._moved(step.loss_before, step.loss_after), ""])
        table = NumberGrid(["", "before", "after", "change", "target"], rows)
        drawing = Diagram(self.units, step.new_network.weights, [], lit=self.units.names[-1])
        if not step.is_batch:
            drawing.values = [self.layers[0].inputs, *(layer.new_outputs for layer in self.layers)]
            drawing.notes = {self.depth: ("t", step.target)}
        title = f"The same {'rows' if step.is_batch else 'row'}, with the new weights"
        return Scene("Result", title, [self._verdict()], drawing, tables=[table])

    def _moved(self, before: float, after: float) -> list[str]:
        finely, brief = self.write.apart(before, after), Writer(min(self.view.digits, 3))
        return [finely(before), finely(after), brief.change(after - before)]

    def _verdict(self) -> str:
        step = self.step
        before, after, change = self._moved(step.loss_before, step.loss_after)
        squares = sum(
            (each.weight_gradients**2).sum() + step.update_biases * (each.bias_gradients**2).sum()
            for each in self.layers
        )
        if not squares:
            return f"Every gradient is 0, so the loss stayed at {before}."
        if abs(step.loss_after - step.loss_before) < ROUNDING * max(1, step.loss_before):
            if (fall := step.learning_rate * squares) < 10 * ROUNDING * max(1, step.loss_before):
                return (
                    f"The loss is {self.write(step.loss_before)}. The gradient is so small that it "
                    f"falls by only about ρ × Σ (∂E/∂w)² = {fall:.3g}, which is lost in rounding. "
                    "To see a larger step, choose a row with a larger loss, or a larger ρ."
                )
            return f"The loss stayed at {before}: the step overshot. Try a smaller ρ."
        if step.loss_after < step.loss_before:
            return f"The loss fell from {before} to {after}, a change of {change}."
        return f"The loss rose from {before} to {after}: the step overshot. Try a smaller ρ."

    def _parameter(self, k: int, i: int | None, j: int) -> Parameter:
        layer, rate = self.layers[k], self.step.learning_rate
        names = self.units.weight(k, i, j), self.units.names[k + 1][j]
        if i is None:
            values = layer.biases[j], layer.bias_gradients[j], layer.new_biases[j]
            return Parameter(*names, *values, -rate * values[1] * self.step.update_biases)
        values = layer.weights[i, j], layer.weight_gradients[i, j], layer.new_weights[i, j]
        return Parameter(*names, *values, -rate * values[1])

    def _summary(self, stage: int, arrays: dict[str, Array], other: int = -1) -> list[NumberGrid]:
        """The whole of each array in a line, if either stage has units that are not shown."""
        if not self.units.left_out(stage) and not (other >= 0 and self.units.left_out(other)):
            return []
        brief = Writer(min(self.view.digits, 3))
        rows = [
            [name, *map(brief, (a.min(), a.mean(), a.max())), f"{np.count_nonzero(a == 0):,}"]
            for name, a in arrays.items()
        ]
        size = next(iter(arrays.values())).size
        header = f"All {counted(size, 'unit' if other < 0 else 'weight')}"
        return [NumberGrid([header, "min", "mean", "max", "zeros"], rows)]

    def _first_diagram(self) -> Diagram:
        """Every weight and bias, with only the inputs' values."""
        notes = {k + 1: ("b", layer.biases) for k, layer in enumerate(self.layers)}
        return self._diagram(0, labelled=dict(enumerate(self.step.network.weights)), notes=notes)

    def _diagram(self, reached: int | None = None, **shown: Any) -> Diagram:
        """The network before the step, with values as far as the stage `reached`."""
        values = [self.layers[0].inputs, *(layer.outputs for layer in self.layers)]
        known = [] if self.step.is_batch else values[: None if reached is None else reached + 1]
        lit = self.units.names[shown["active"] + 1] if "active" in shown else []
        return Diagram(self.units, self.step.network.weights, known, **shown, lit=lit)

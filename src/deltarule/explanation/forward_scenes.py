"""A network with step units: its forward pass, its hidden space, and why it has no gradient."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from deltarule.network.arrays import Array
from deltarule.network.backprop import Batch, Trace, forward
from deltarule.network.network import Network
from . import formulas
from .diagram import Diagram
from .exercise import Exercise, batch_rows
from .formulas import Writer
from .matrices import Matrices, row_axis
from .mistakes import unit_weights
from .plane import Plane, Planes
from .scenes import Equation, NumberGrid, Scene
from .step import check_computable, nudged
from .view import Units, View, most_important

ROWS_WORKED = 4  # Whose sums are written out.


@dataclass(frozen=True, eq=False)
class ForwardPass:
    network: Network
    rows: Array  # Their numbers, for people.
    targets: Array
    layers: list[Trace]

    def to_dict(self) -> dict[str, Any]:
        given = self.network.activations, self.network.weights, self.network.biases, self.layers
        layers = [
            {"activation": f, "weights": W, "biases": b, "inputs": t.x, "sums": t.u, "outputs": t.z}
            for f, W, b, t in zip(*given, strict=True)
        ]
        return {"rule": "forward", "rows": self.rows, "target": self.targets, "layers": layers}


@np.errstate(all="ignore")  # The results are checked.
def pass_forward(exercise: Exercise) -> ForwardPass:
    """Of the chosen row, or else of all."""
    network, mode = deepcopy(exercise.network), "batch" if exercise.row is None else exercise.mode
    rows = batch_rows(len(exercise.X), exercise.row, mode, exercise.batch_size)
    layers = forward(np, network.architecture, network.parameters, exercise.X[rows])
    check_computable(*(layer.u for layer in layers))
    return ForwardPass(network, exercise.numbers[rows], exercise.targets[rows], layers)


class ForwardScenes:
    def __init__(self, run: ForwardPass, view: View) -> None:
        self.run, self.view, self.network = run, view, run.network
        self.write, self.depth = Writer(view.digits), len(run.layers)
        self.units = Units([run.layers[0].x, *(layer.u for layer in run.layers)], view)
        rows = row_axis(run.rows, most_important(np.ones(len(run.rows))))
        self.show = Matrices(self.units, self.write, rows)
        self.title = view.title or "A network of step units, forward"
        shape = "-".join(map(str, self.units.widths))
        self.subtitle = f"{shape} network · {', '.join(self.network.activations)}"

    def __iter__(self) -> Iterator[Scene]:
        yield self._start()
        yield from map(self._forward, range(self.depth))
        yield self._no_gradient()
        yield self._result()

    def _start(self) -> Scene:
        text = [
            "A step unit answers 1 if its weighted sum u is above 0, and otherwise -1. So it cuts "
            "the space of its inputs in two, along the boundary u = 0.",
            *self.view.notes,
        ]
        tables = [
            self.show.by_row("Inputs", self.run.layers[0].x, 0),
            self.show.by_row("Targets", self.run.targets, self.depth),
        ]
        return Scene("Start", "The network and its rows", text, self._diagram(), tables=tables)

    def _forward(self, k: int) -> Scene:
        trace, layer = self.run.layers[k], self.network.architecture.layers[k]
        units, write, W, b = self.units, self.write, self.network.weights[k], self.network.biases[k]
        inputs = range(len(W)) if units.opened and units.opened[0] == k + 1 else units.shown[k]
        equations, draft = [], write.working
        for j, name in units.named(k + 1):
            for n, row in self.show.rows.shown[:ROWS_WORKED]:
                working = f"{draft.dot(W[:, j], trace.x[n], inputs)} + {draft.operand(b[j])}"
                remark = f"{row}: {name} = {write(trace.z[n, j])}"
                equations.append(
                    Equation.of(f"u[{name}]", working, trace.u[n, j], write, name, remark)
                )
        function = formulas.activation_rule(write, layer.activation, layer.slope)
        rules = [f"u = Σ w × {units.letter(k)} + b", f"{units.letter(k + 1)} = {function}"]
        title, drawing = f"Forward through {units.layer_title(k)}", self._plane(k)
        if k:
            title = f"The hidden space, and {units.layer_title(k)}"
            text = (
                "The layer before has moved each row to a new point, whose coordinates are its "
                "units' outputs. Rows with the same outputs land together. This layer draws its "
                "own straight boundaries there, so it can separate rows that no boundary could "
                "among the inputs."
            )
        elif layer.activation != "step":
            text = f"Each unit applies {formulas.spoken(layer.activation)} to its weighted sum."
        else:
            text = "Each unit draws one straight boundary, and says on which side each row lies."
        tables = [self.show.by_row("Outputs", trace.z, k + 1)]
        return Scene(
            "Forward", title, [text], drawing or self._diagram(k), rules, equations, tables
        )

    def _no_gradient(self) -> Scene:
        run, write = self.run, self.write
        last = max(k for k, name in enumerate(self.network.activations) if name == "step")
        batch = Batch(run.layers[0].x, run.targets)
        rows = [
            [self.units.weight(k, i, j), write(nudged(self.network, batch, k, i, j))]
            for k in range(last + 1)
            for i, j in self.units.places(k)
        ]
        text = [
            "A step is flat on both sides of its jump, so f′ = 0, and at the jump it has no "
            "derivative. The chain rule multiplies by f′, so δ is 0 in a layer of step units and "
            "in every layer before it. Nudge one of their weights, and no output changes: nothing "
            "says which way it should move.",
            "So these weights must be set by hand. To learn them, put a sigmoid or tanh in place "
            "of the step. With a slope of 5 it looks much the same, and has a gradient.",
        ]
        if any(not layer.u.all() for layer in run.layers[: last + 1]):
            text.append("A row lies exactly on a jump, where a nudge gives a huge number instead.")
        rules = ["δ = (Σ w × δ of the next layer) × f′ = 0", "∂E/∂w = δ × x = 0"]
        tables = [NumberGrid(["∂E/∂", "numerical"], rows)]
        return Scene(
            "Backward", "Why there is no gradient", text, self._diagram(), rules, [], tables
        )

    def _result(self) -> Scene:
        run, y, t = self.run, self.run.layers[-1].z, self.run.targets
        text = "These are the network's outputs. No weight has changed."
        if self.network.activations[-1] == "step":
            right = ((y > 0) == (t > 0)).all(axis=1).sum()
            text = f"The network gets {right:,} of {len(y):,} right."
            text += " A target of 0 counts as -1." * bool((t == 0).any())
        rows = [
            [f"{name} of {row}", self.write(y[n, j]), self.write(t[n, j])]
            for n, row in self.show.rows.shown
            for j, name in self.units.named(self.depth)
        ]
        drawing = self._plane(len(run.layers) - 1) or self._diagram()
        table = NumberGrid(["", "output", "target"], rows)
        return Scene("Result", "The outputs", [text], drawing, tables=[table])

    def _plane(self, k: int) -> Plane | None:
        """The boundaries of a layer with two inputs, among the rows as they reach it."""
        if self.units.widths[k] != 2 or len(self.run.rows) == 1:
            return None
        weights = unit_weights(self.network, k)
        run = self.run
        planes = Planes(run.layers[k].x, run.targets, run.rows, self.units, k, weights)
        return planes.of(weights, 0 if len(weights) == 1 else None)

    def _diagram(self, active: int | None = None) -> Diagram:
        weights, layers = self.network.weights, self.run.layers
        values = [layers[0].x[0], *(layer.z[0] for layer in layers)] * (len(self.run.rows) == 1)
        drawing = Diagram(self.units, weights, values, dict(enumerate(weights)), active)
        drawing.notes = {k + 1: ("b", biases) for k, biases in enumerate(self.network.biases)}
        drawing.lit = [] if active is None else self.units.names[active + 1]
        return drawing

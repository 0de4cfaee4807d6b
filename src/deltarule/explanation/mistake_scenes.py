"""The perceptron's learning, told a mistake at a time."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from deltarule.network.arrays import Array
from deltarule.network.network import Network
from .diagram import Diagram
from .formulas import Writer
from .mistakes import MOST_CORRECTIONS, Correction, Mistakes, sums, unit_weights
from .plane import Plane, Planes
from .scenes import Equation, NumberGrid, Scene, counted
from .view import Units, View, most_important


class MistakeScenes:
    def __init__(self, mistakes: Mistakes, view: View) -> None:
        self.run, self.view, self.write = mistakes, view, Writer(view.digits)
        self.given = mistakes.exercise
        self.n_inputs, n_units = mistakes.network.weights[0].shape
        corrected = np.bincount([c.unit for c in mistakes.corrections], minlength=n_units)
        own_class = self.given.targets[mistakes.rows[0]] > 0
        self.importance = corrected + own_class / 2
        self.units = Units([self.given.X[mistakes.rows], self.importance], view)
        self.featured = self.units.opened[1] if self.units.opened else int(self.importance.argmax())
        self.title = view.title or "A perceptron, mistake by mistake"
        self.subtitle = (
            f"{counted(self.n_inputs, 'input')} · {counted(n_units, 'step unit')} · "
            f"{self.given.mode} · learning rate ρ = {self.write(self.given.learning_rate)}"
        )

    def __iter__(self) -> Iterator[Scene]:
        yield self._start()
        for number, correction in enumerate(self.run.corrections, start=1):
            if not self.units.opened or correction.unit == self.featured:
                yield self._correction(number, correction)
        yield self._end()

    def _start(self) -> Scene:
        run = self.run
        text = [
            "A unit answers 1 if its weighted sum u is above 0, and otherwise -1. A row with "
            "target t is a mistake if t × u ≤ 0, and only mistakes move the weights.",
            *self.view.notes,
        ]
        equations = list(self._state(run.network))
        drawing = self._still(run.network)
        return Scene("Start", "The starting weights", text, drawing, self._rules, equations)

    def _state(self, network: Network) -> Iterator[Equation]:
        """The shown units' weights and, if there is only one row, their sums on it."""
        run, units = self.run, self.units
        for j in [self.featured] if units.opened else units.shown[1]:
            name, w, inputs = units.names[1][j], unit_weights(network)[j], self._inputs(units)
            if len(run.rows) == 1:
                row = int(run.rows[0])
                u = sums(network, self.given.X[[row]])[0, j]
                yield self._sum(f"u[{name}]", j, row, w, u, inputs)
                continue
            for i in inputs:
                yield Equation(units.weight(0, i, j), "", self.write(w[i]), name, units.label(0, i))
            yield Equation(units.weight(0, None, j), "", self.write(w[-1]), name, units.label(1, j))

    def _inputs(self, units: Units) -> Sequence[int]:
        return range(self.n_inputs) if units.opened else units.shown[0]

    def _sum(
        self, symbol: str, j: int, row: int, w: Array, u: float, inputs: Sequence[int]
    ) -> Equation:
        draft, t = self.write.working, self.given.targets[row, j]
        working = f"{draft.dot(w[:-1], self.given.X[row], inputs)} + {draft.operand(w[-1])}"
        remark = f"t = {t:g}, so {'right' if t * u > 0 else 'a mistake'}"
        return Equation.of(symbol, working, u, self.write, self.units.names[1][j], remark)

    def _correction(self, number: int, c: Correction) -> Scene:
        write, numbers = self.write, self.given.numbers[c.rows]
        X, t = self.given.X[c.rows], self.given.targets[c.rows, c.unit]
        units = Units([X, self.importance], self.view)
        name, inputs, shown = units.names[1][c.unit], self._inputs(units), most_important(c.sums)
        equations = [
            self._sum(f"u[row {numbers[n]}]", c.unit, c.rows[n], c.before, c.sums[n], inputs)
            for n in shown
        ]
        for i in [*inputs, None] if self.given.update_biases else inputs:
            if i is None:
                pull, place = write.working.sum(t, shown), -1
            else:
                pull, place = write.working.dot(t, X[:, i], shown), i
            pull = f"({pull})" if len(t) > 1 else pull
            finely = write.apart(old := c.before[place], new := c.after[place])
            working = f"{finely.working(old)} + {write.working(self.given.learning_rate)} × {pull}"
            equations.append(Equation.of(units.weight(0, i, c.unit), working, new, finely, name))
        title, text = self._account(number, c)
        drawing: Diagram | Plane
        if self.n_inputs == 2:
            drawing = self.planes.of(c.layer, c.unit, c.after, c.rows.tolist())
        else:
            drawing = self._diagram(c.unit, c.after, c.rows, units)
            drawing.line_label = "new weights"
        return Scene(f"Epoch {c.epoch}", title, [text], drawing, self._rules, equations)

    def _account(self, number: int, c: Correction) -> tuple[str, str]:
        """A correction's title, and what happens in it."""
        name, label = self.units.names[1][c.unit], self.units.label(1, c.unit)
        whose = f"{name} ({label})" if label else name
        boundary = "the boundary" if self.units.widths[1] == 1 else f"the boundary of {whose}"
        if self.given.mode == "batch":
            title = f"Update {number}: {counted(len(c.rows), 'mistake')} in epoch {c.epoch}"
            return title, f"All the mistakes are added up, and move {boundary} at once."
        where = "on the wrong side of" if c.sums[0] else "exactly on"
        action = "added to" if self.given.targets[c.rows[0], c.unit] > 0 else "taken from"
        title = f"Mistake {number}: row {self.given.numbers[c.rows[0]]} in epoch {c.epoch}"
        cause = f"The row lies {where} {boundary}"
        if not c.before.any():
            cause = f"The weights of {whose} are all 0, so u = 0, which counts as a mistake"
        return title, f"{cause}. So ρ times the row is {action} the weights."

    @property
    def _rules(self) -> list[str]:
        total = "Σ " if self.given.mode == "batch" else ""
        rules = ["u = Σ w × x + b", f"w ← w + ρ × {total}t × x", f"b ← b + ρ × {total}t"]
        return rules if self.given.update_biases else rules[:-1]

    def _end(self) -> Scene:
        run = self.run
        (before, J), (after, new_J) = run.errors(run.network), run.errors(run.new_network)
        rows = "this row" if len(run.rows) == 1 else f"these {len(run.rows):,} rows"
        if not run.corrections:
            text = f"The perceptron makes no mistake on {rows}, so nothing changes."
        elif not after:
            text = f"After {counted(len(run.corrections), 'update')} it makes no mistake on {rows}."
        elif len(run.rows) == 1:
            text = "One update was not enough to put the row on the right side."
        else:
            cut_short = len(run.corrections) >= MOST_CORRECTIONS
            updates = counted(len(run.corrections), "update")
            spent = updates if cut_short else counted(run.epochs, "epoch")
            text = (
                f"This stops after {spent}, with mistakes left. If a straight boundary can "
                "separate the classes, the rule will find one. If none can, it never settles."
            )
        if after > before:
            text += " Its last weights can be its worst, so fit keeps the best: the pocket rule."
        counts = (f"{count:,} of {len(run.rows):,}" for count in (before, after))
        lines = [["rows with a mistake", *counts], ["J", self.write(J), self.write(new_J)]]
        table = NumberGrid(["", "before", "after"], lines)
        rules, equations = ["J = Σ -t × u over the mistakes"], list(self._state(run.new_network))
        drawing = self._still(run.new_network)
        return Scene("Result", "The final weights", [text], drawing, rules, equations, [table])

    def _still(self, network: Network) -> Diagram | Plane:
        rows = self.run.rows if len(self.run.rows) == 1 else self.run.rows[:0]
        weights, is_alone = unit_weights(network), self.units.opened or self.units.widths[1] == 1
        if self.n_inputs == 2:
            return self.planes.of(weights, self.featured if is_alone else None, rows=rows.tolist())
        return self._diagram(self.featured, weights[self.featured], rows, self.units)

    @cached_property
    def planes(self) -> Planes:
        every = np.vstack(
            [unit_weights(self.run.network), *(c.after for c in self.run.corrections)]
        )
        return Planes(self.given.X, self.given.targets, self.given.numbers, self.units, 0, every)

    def _diagram(self, j: int, weights: Array, rows: Array, units: Units) -> Diagram:
        """One unit and its weights."""
        W = np.repeat(weights[:-1, None], units.widths[1], axis=1)
        values = [self.given.X[rows[0]]] if len(rows) == 1 else []
        notes = {1: ("b", np.full(units.widths[1], weights[-1]))}
        return Diagram(units.only(1, j), [W], values, {0: W}, notes=notes)

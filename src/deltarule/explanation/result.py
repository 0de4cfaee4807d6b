"""An explanation, and the forms that it takes: text, JSON, a page and a notebook's display."""

import html
import json
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from deltarule.files import PathLike, write_atomically
from deltarule.network.network import Network
from deltarule.pages import render
from deltarule.text import aligned, printable
from .batch_scenes import BatchScenes
from .forward_scenes import ForwardPass, ForwardScenes
from .mistake_scenes import MistakeScenes
from .mistakes import Mistakes
from .reasons import Reasons, ReasonScenes
from .row_scenes import RowScenes
from .scenes import Equation, Scene
from .step import Step
from .step_scenes import StepScenes
from .view import View

PROSE_WIDTH = 88


class Explanation:
    """Print it, leave it as the last line of a notebook's cell, or `save` it as a page.

    `numbers` holds every value in full, and `new_network` is the network after the step.
    """

    def __init__(self, numbers: Step | Mistakes | ForwardPass | Reasons, view: View) -> None:
        self.numbers, self._view = numbers, view
        self._scenes: StepScenes | MistakeScenes | ForwardScenes | ReasonScenes
        if isinstance(numbers, Step):
            self._scenes = (BatchScenes if numbers.is_batch else RowScenes)(numbers, view)
        elif isinstance(numbers, ForwardPass):
            self._scenes = ForwardScenes(numbers, view)
        elif isinstance(numbers, Mistakes):
            self._scenes = MistakeScenes(numbers, view)
        else:
            self._scenes = ReasonScenes(numbers, view)

    @property
    def new_network(self) -> Network:
        if isinstance(self.numbers, Reasons | ForwardPass):
            raise AttributeError("This explanation takes no training step, to a new network.")
        return self.numbers.new_network

    def open(self, unit: str) -> "Explanation":
        """The same, with every weight of one unit, such as "h37", however wide its layer."""
        return Explanation(self.numbers, replace(self._view, unit=unit))

    def rounded(self, digits: int) -> "Explanation":
        """The same, written to so many significant digits."""
        return Explanation(self.numbers, replace(self._view, digits=digits))

    def to_json(self) -> str:
        """Every number in full, with the numerical derivatives of the parameters on show."""
        view, record = self._view, self.numbers.to_dict()
        if not isinstance(self.numbers, Reasons):
            record |= {"input_labels": view.input_labels, "output_labels": view.output_labels}
        for name, scaled in ("input", view.scaled_inputs), ("target", view.scaled_target):
            if scaled:
                how = {"centre": scaled.scaling.shift, "spread": scaled.scaling.scale}
                record[f"{name}_scaling"] = {"raw": scaled.raw} | how
        if isinstance(self._scenes, StepScenes):
            record["checks"] = [check._asdict() for check in self._scenes.checks]
        return json.dumps(record, default=lambda array: array.tolist(), allow_nan=False)

    def to_dict(self) -> dict[str, Any]:
        record: dict[str, Any] = json.loads(self.to_json())
        return record

    def to_html(self) -> str:
        """A page that needs no other file."""
        scenes = list(self._scenes)
        scatters = {s.key: s for scene in scenes if (s := getattr(scene.drawing, "scatter", None))}
        phases = list(dict.fromkeys(scene.phase for scene in scenes))
        values = {"scenes": scenes, "scatters": scatters.values(), "phases": phases}
        titles = {"title": self._scenes.title, "subtitle": self._scenes.subtitle}
        return render("explanation.html", **titles, **values)

    def save(self, path: PathLike) -> None:
        """Write the page."""
        write_atomically(path, self.to_html().encode())

    def __str__(self) -> str:
        lines = [self._scenes.title, self._scenes.subtitle]
        for scene in self._scenes:  # A perceptron's rule is stated once, not at every mistake.
            body = _lines(replace(scene, rules=[]) if scene.phase.startswith("Epoch") else scene)
            lines += ["", scene.title, "-" * len(scene.title), *body]
        return "\n".join(printable(line).rstrip() for line in lines)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """In a frame, which keeps the page's styles and keys apart from the notebook's."""
        return (
            f'<iframe title="{html.escape(self._scenes.title)}" sandbox="allow-scripts" '
            'style="width: 100%; height: 720px; border: 0; resize: vertical" '
            f'srcdoc="{html.escape(self.to_html())}"></iframe>'
        )


def _lines(scene: Scene) -> Iterator[str]:
    for paragraph in scene.text:
        yield from textwrap.wrap(paragraph, PROSE_WIDTH)
    yield from (f"    {rule}" for rule in scene.rules)
    if scene.equations:
        width = max(len(equation.name) for equation in scene.equations)
        yield from ["", *(_equation(equation, width) for equation in scene.equations)]
    for table in scene.tables:
        yield from ["", *filter(None, [table.caption]), *aligned([table.header, *table.rows])]


def _equation(equation: Equation, width: int) -> str:
    line = " = ".join(filter(None, [equation.name.ljust(width), equation.steps, equation.result]))
    return f"{line}    {equation.remark}"

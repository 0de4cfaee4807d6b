"""A record of a run, as the Python that repeats it."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

WIDTH = 88


@dataclass
class Stretch:
    """Training under one setup. It begins at the row `start`, and may go round many epochs."""

    data: str  # The call that gives the rows,
    n_rows: int  # and their number.
    parameters: Mapping[str, Any]
    start: int
    length: int  # In rows.

    def is_continued_by(self, other: "Stretch") -> bool:
        is_next = (self.start + self.length) % self.n_rows == other.start
        return is_next and (self.data, self.parameters) == (other.data, other.parameters)

    def lines(self) -> Iterator[str]:
        rest_of_epoch = min(self.length, -self.start % self.n_rows)
        epochs, last_rows = divmod(self.length - rest_of_epoch, self.n_rows)
        if rest_of_epoch:
            yield from self._on_rows(self.start, self.start + rest_of_epoch)
        if epochs:
            yield f"for epoch in range({epochs}):"
            yield "    model.partial_fit(rows.X, rows.y)"
        if last_rows:
            yield from self._on_rows(0, last_rows)

    def _on_rows(self, start: int, stop: int) -> list[str]:
        line = f"model.partial_fit(rows.X[{start}:{stop}], rows.y[{start}:{stop}])"
        usual = self.parameters.get("batch_size", 1)
        if stop - start >= usual:
            return [line]
        # The estimator would warn of an epoch's short last batch.
        return [f"model.batch_size = {stop - start}", line, f"model.batch_size = {usual}"]


class Script:
    def __init__(self, estimator: str, parameters: Mapping[str, Any], data: str) -> None:
        self._estimator, self._parameters, self._data = estimator, parameters, data
        self._events: list[Stretch | tuple[str, float]] = []

    @property
    def is_empty(self) -> bool:
        return not self._events

    def trained(self, stretch: Stretch) -> None:
        last = self._events[-1] if self._events else None
        if isinstance(last, Stretch) and last.is_continued_by(stretch):
            last.length += stretch.length
        else:
            self._events.append(stretch)

    def assigned(self, place: str, value: float) -> None:
        """`place` is a weight as the estimator has it, such as `coefs_[0][1, 2]`."""
        last = self._events[-1] if self._events else None
        if isinstance(last, tuple) and last[0] == place:
            self._events.pop()
        self._events.append((place, value))

    def __str__(self) -> str:
        return "\n".join(self._lines()) + "\n"

    def _lines(self) -> Iterator[str]:
        parameters, data = self._parameters, self._data
        yield f"from deltarule import {self._estimator}"
        yield f"from deltarule.playground import {data.partition('(')[0]}"
        yield ""
        yield "# The rows as the network sees them, in the order in which each epoch visits them."
        yield _wrapped(f"rows = {data}")
        yield f"model = {self._estimator}("
        yield from (f"    {name}={value!r}," for name, value in parameters.items())
        yield ")"
        yield "model.initialize(rows.X, rows.y)"
        for event in self._events:
            if not isinstance(event, Stretch):
                yield f"model.{event[0]} = {event[1]!r}"
                continue
            if event.data != data:
                yield _wrapped(f"rows = {event.data}")
            changes = [f"{n}={v!r}" for n, v in event.parameters.items() if v != parameters[n]]
            if changes:
                yield f"model.set_params({', '.join(changes)})"
            parameters, data = event.parameters, event.data
            yield from event.lines()
        yield ""
        yield 'print("Training score:", model.score(rows.X, rows.y))'
        yield "if len(rows.y_held):"
        yield '    print("Held-out score:", model.score(rows.X_held, rows.y_held))'


def _wrapped(line: str) -> str:
    """A list of points is broken into lines. Text, which could hold spaces, is not."""
    if "points=[" not in line or not line.startswith("rows = ready_rows"):
        return line
    return textwrap.fill(line, WIDTH, subsequent_indent="    ", break_on_hyphens=False)

"""How training is going: a bar on a terminal, and a plain line at each tenth elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from . import console

if TYPE_CHECKING:
    from deltarule.training.run import Progress
    from deltarule.workflow.holdout import Watcher

LONGEST_SILENCE = 30  # Seconds between plain lines.


@contextmanager
def watching() -> "Iterator[Watcher]":
    if not sys.stderr.isatty():
        yield _PlainLines()
        return
    from rich import progress as bars
    from rich.console import Console

    middle = bars.BarColumn(), bars.TaskProgressColumn(), "{task.fields[state]}"
    columns = "{task.description}", *middle, bars.TimeRemainingColumn(compact=True), "left"
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        bar.console.show_cursor()  # Or a run that is killed would leave it hidden.
        task = bar.add_task("Training", total=1, state="")
        yield lambda stage, progress: bar.update(
            task, description=stage, completed=progress.fraction, state=_state(progress)
        )


def _state(progress: "Progress") -> str:
    return f"epoch {progress.epoch}/{progress.epochs}  loss {progress.loss:.4g}"


class _PlainLines:
    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None  # Timing starts after any compiling.
        self._tenths, self._said = 0, time.monotonic()

    def __call__(self, stage: str, progress: "Progress") -> None:
        now, done = time.monotonic(), progress.fraction
        self._first = began, at_first = self._first or (now, done)
        if (tenths := int(done * 10 + 1e-9)) > self._tenths or now > self._said + LONGEST_SILENCE:
            self._tenths, self._said = tenths, now
            left = (now - began) * (1 - done) / (done - at_first) if done > at_first else 0
            ending = f"  {left:.0f} s left" if left >= 1 else ""
            console.note(f"{stage:8} {done:4.0%}  {_state(progress)}{ending}")

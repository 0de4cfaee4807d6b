"""A callback that lets a killed fit carry on, to the same bits."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from deltarule.files import PathLike
from deltarule.model import container
from deltarule.training.run import Callback, Progress, Run

PATIENCE = 20  # Train this many times as long as a write took before writing again.


@dataclass
class _Contents:
    identity: str  # A hash of the data and the settings.
    runs: list[Run]  # Those finished, then the one in progress.


class Checkpoint(Callback):
    """Keep the state of training in the file at `path`, and resume from it if it is there."""

    def __init__(self, path: PathLike) -> None:
        self.path = path

    def on_fit(self, identity: Callable[[], str]) -> None:
        self._contents, self._saved_runs, self._due = _Contents(identity(), []), [], 0.0
        if Path(self.path).exists():
            saved = container.read(self.path, "checkpoint", _Contents)
            if saved.identity != self._contents.identity:
                raise ValueError(
                    f"The checkpoint {self.path} is from other data or other settings. "
                    "Delete it to start afresh, or name another file."
                )
            self._saved_runs = saved.runs

    def on_run(self, run: Run) -> None:
        if self._saved_runs:
            run.resume_from(self._saved_runs.pop(0))
        self._contents.runs.append(run)

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        if now >= self._due or self._contents.runs[-1].stopped or progress.fraction >= 1:
            container.write(self.path, "checkpoint", self._contents)
            self._due = time.monotonic() + PATIENCE * (time.monotonic() - now)

    def __repr__(self) -> str:
        return f"Checkpoint({self.path!r})"

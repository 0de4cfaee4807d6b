"""A callback that lets a killed fit carry on, to the same bits."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from deltarule.files import PathLike, check_writable, locked
from deltarule.training.run import Callback, Callbacks, Progress, Run
from . import file

PATIENCE = 20  # Train this many times as long as a write took before writing again.


@dataclass
class _Contents:
    identity: str  # A hash of the data and the settings.
    runs: list[Run]  # Those finished, then the one in progress.
    is_from_this_release: bool = True


class Checkpoint(Callback):
    """A callback that keeps the state of training in a file, and resumes from it if it is there.

    On a CPU, a fit that is killed and run again ends with the same bits as one left alone. The
    estimator's `random_state` must be a whole number. A checkpoint of other data or settings is
    refused, and kept. The file stays when the fit ends: delete it to train again.

    Parameters
    ----------
    path : path
        The file. It is written after an epoch, seldom enough to take about 5% of the time at most.

    Examples
    --------
    >>> MLPClassifier(random_state=0, callbacks=[Checkpoint("run.checkpoint")]).fit(X, y)
    """

    def __init__(self, path: PathLike) -> None:
        self.path = path

    def on_fit(self, identity: Callable[[], str]) -> None:
        self._contents, self._saved_runs, self._due = _Contents(identity(), []), [], 0.0
        self._written = self._warned = False
        self._is_due: bool | None = None  # At this epoch, once that has been asked.
        check_writable(self.path)
        if not Path(self.path).exists():
            return
        saved = file.read(self.path, "checkpoint", _Contents)
        if not saved.is_from_this_release:
            raise self._refusal(
                "from an earlier release of deltarule, which trained differently, so it cannot go "
                "on. The file is unchanged"
            )
        if saved.identity != self._contents.identity:
            raise self._refusal("from other data or other settings")
        self._saved_runs = saved.runs

    def on_run(self, run: Run) -> None:
        if self._saved_runs:
            run.resume_from(self._saved_runs.pop(0))
        self._contents.runs.append(run)

    def reads_weights(self, progress: Progress) -> bool:
        is_last = self._contents.runs[-1].stopped or progress.fraction >= 1
        self._is_due = not self._saved_runs and (is_last or time.monotonic() >= self._due)
        return self._is_due

    def __call__(self, progress: Progress) -> None:
        # The answer must not change after the weights were, or were not, fetched on its word.
        is_due = self.reads_weights(progress) if self._is_due is None else self._is_due
        self._is_due = None
        if is_due:
            now = time.monotonic()
            self._write()
            self._due = time.monotonic() + PATIENCE * (time.monotonic() - now)

    def _write(self) -> None:
        """A disk that fills up during a long fit must not end it."""
        try:
            file.write(self.path, "checkpoint", self._contents)
            self._written, self._warned = True, False
        except (OSError, MemoryError) as error:
            if not self._written:
                raise
            if not self._warned:
                message = "Training goes on, but the checkpoint %s could not be updated: %s"
                logging.getLogger("deltarule").warning(message, self.path, error)
            self._warned = True

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(
            f"The checkpoint {self.path} is {cause}. Delete it to start afresh, or name another."
        )

    def __repr__(self) -> str:
        return f"Checkpoint({self.path!r})"


@contextmanager
def locked_checkpoints(callbacks: Callbacks) -> Iterator[None]:
    """Refuse the files of any checkpoints among the callbacks to other fits."""
    with ExitStack() as locks:
        for callback in callbacks:
            if isinstance(callback, Checkpoint):
                locks.enter_context(locked(callback.path))
        yield

"""Files that must not be left behind, even by a process that is told to end."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# By default these end Python at once, and no `finally` runs.
_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
_owners: dict[Path, int] = {}  # Process IDs, since a forked child inherits this.


@contextmanager
def removed_if_terminated(path: Path) -> Iterator[None]:
    """Within this, SIGTERM and SIGHUP remove the file and then end the process as usual.

    A signal that the program handles or ignores, as under `nohup`, is left to it.
    """
    with ExitStack() as undo:
        _owners[path] = os.getpid()
        undo.callback(_owners.pop, path, None)
        if threading.current_thread() is threading.main_thread():  # No other may set a handler.
            for number in _SIGNALS:
                if signal.getsignal(number) is signal.SIG_DFL:
                    signal.signal(number, _terminate)
                    undo.callback(_restore, number)
        yield


def _restore(number: int) -> None:
    if signal.getsignal(number) is _terminate:  # Unless the program has set its own meanwhile.
        signal.signal(number, signal.SIG_DFL)


def _terminate(number: int, frame: object) -> None:
    for path, owner in list(_owners.items()):
        if owner == os.getpid():
            with suppress(OSError):
                path.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # The first process of a container is immune to the signal.

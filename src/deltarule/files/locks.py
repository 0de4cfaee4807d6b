"""Keeping a checkpoint, or a search's storage, to one run at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .temporary import removed_if_terminated
from .writing import PathLike, is_stream, reported_as


@contextmanager
def locked(path: PathLike | None) -> Iterator[None]:
    """Refuse `path`, if one is given, to other runs. The system unlocks it if this one is killed.

    The lock is on a hidden file beside it, since a checkpoint is replaced at each write, and SQLite
    takes locks of its own.
    """
    if path is None:
        yield
        return
    if is_stream(path):
        raise ValueError(f"A run cannot resume from {path}, which is not a file. Name a file.")
    from filelock import FileLock, Timeout  # It is slow to import, and most runs lock nothing.

    target = Path(os.path.realpath(path))
    file = target.with_name(f".{target.name}.lock")
    with reported_as(path, file):
        file.open("ab").close()  # For the usual errors: filelock would make a missing folder.
    lock = FileLock(file, blocking=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except Timeout:
        message = f"Another run is using {path}. Wait for it to end, or name another file."
        raise ValueError(message) from None
    except OSError:
        pass  # Some network file systems have no locks, which stops no run.
    try:
        with removed_if_terminated(file):
            yield
    finally:
        with suppress(OSError):  # Windows cannot remove an open file, so there `release` does.
            file.unlink()
        lock.release()

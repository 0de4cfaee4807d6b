"""Keeping a checkpoint, or a search's storage, to one run at a time."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .temporary import removed_if_terminated
from .writing import PathLike, is_stream, reported_as


@contextmanager
def locked(path: PathLike | None) -> Iterator[None]:
    """Refuse `path`, if one is given, to other runs. The system unlocks it if this one is killed.

    The lock is on a hidden file beside it, since a checkpoint is replaced at each write, and SQLite
    takes locks of its own.
    """
    if path is None or sys.platform == "win32":
        yield
        return
    if is_stream(path):
        raise ValueError(f"A run cannot resume from {path}, which is not a file. Name a file.")
    target = Path(os.path.realpath(path))
    lock = target.with_name(f".{target.name}.lock")
    while True:
        with reported_as(path, lock):
            file = lock.open("ab")
        with file:
            if not _acquire(file):
                raise ValueError(
                    f"Another run is using {path}. Wait for it to end, or name another file."
                )
            if not _is_at(file, lock):  # The run before removed it just as it was opened.
                continue
            try:
                with removed_if_terminated(lock):
                    yield
                return
            finally:
                with suppress(OSError):
                    lock.unlink()


def _acquire(file: BinaryIO) -> bool:
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # Some network file systems have no locks, which stops no run.
        return not isinstance(error, BlockingIOError)
    return True


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False

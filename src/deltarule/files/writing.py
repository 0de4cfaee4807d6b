"""Writing a file without ever leaving half of it, and a stream without erasing what it holds."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .temporary import removed_if_terminated

PathLike = str | os.PathLike[str]

_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)")
_MOST_LINKS = 40  # As in Linux.


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def write_atomically(path: PathLike, content: bytes | Iterable[bytes]) -> None:
    """Replace the file at `path`; a crash or a full disk leaves the earlier one whole.

    A stream cannot be replaced, so it is written to.
    """
    pieces = [content] if isinstance(content, bytes) else content
    if is_stream(path):
        with reported_as(path), _open_stream(path) as file:
            file.writelines(pieces)
        return
    target = Path(os.path.realpath(path))
    with _draft(path, target) as draft:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def check_writable(path: PathLike) -> None:
    """Raise what writing to `path` would raise at once, as on a full disk, and change nothing."""
    if not is_stream(path):
        with _draft(path, Path(os.path.realpath(path))) as draft, draft.open("xb") as file:
            file.write(b"\0")
    elif _descriptor_link(path) or not Path(path).is_fifo():  # Closing a named pipe would end it.
        with reported_as(path), _open_stream(path) as file:
            os.write(file.fileno(), b"")


@contextmanager
def claimed(names: Iterable[Path]) -> Iterator[Path]:
    """The first free name, as an empty file that no other run can take. A failure frees it."""
    for path in names:
        try:
            path.touch(exist_ok=False)
            break
        except FileExistsError:
            continue
    with removed_if_terminated(path):
        try:
            yield path
        except BaseException:
            path.unlink(missing_ok=True)
            raise


def is_stream(path: PathLike) -> bool:
    """Whether it is a pipe, a device, or an open descriptor such as /dev/stdout."""
    return bool(_descriptor_link(path)) or (Path(path).exists() and not Path(path).is_file())


def descriptor_of(path: PathLike) -> int | None:
    """The file descriptor of this process that `path` names, such as 1 for /dev/stdout."""
    link = _descriptor_link(path)
    if link and link["process"] in (None, Path("/proc/self").resolve().name):
        return int(link["number"])
    return None


@contextmanager
def reported_as(path: PathLike, own: Path | None = None) -> Iterator[None]:
    """Errors that name no file, or our `own` file beside it, name the user's `path` instead."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename not in (None, own and os.fspath(own)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


@contextmanager
def _draft(path: PathLike, target: Path) -> Iterator[Path]:
    """The name for a temporary file beside the target, which is `path` with its links followed."""
    draft = target.with_name(f".deltarule-{secrets.token_hex(4)}.tmp")
    with reported_as(path, draft), removed_if_terminated(draft):
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)


def _descriptor_link(path: PathLike) -> re.Match[str] | None:
    """Links are followed one at a time, since the last leads on to the file that is open."""
    for _ in range(_MOST_LINKS):
        folder = Path(os.path.realpath(Path(path).parent))
        path = folder / Path(path).name
        if (link := _DESCRIPTOR.fullmatch(str(path))) or not path.is_symlink():
            return link
        path = folder / path.readlink()
    return None


def _open_stream(path: PathLike) -> BinaryIO:
    if (descriptor := descriptor_of(path)) is None:
        return open(path, "ab")
    if descriptor == 1 and sys.stdout:
        sys.stdout.flush()  # What was printed earlier comes first.
    # Opening the path afresh would lose the descriptor's position in its file.
    return open(descriptor, "wb", closefd=False)

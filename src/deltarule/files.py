"""Writing a file without ever leaving half of it."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

PathLike = str | os.PathLike[str]


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def write_atomically(path: PathLike, content: bytes | Iterable[bytes]) -> None:
    """Replace the file at `path`; a crash or a full disk leaves the earlier one whole."""
    pieces = [content] if isinstance(content, bytes) else content
    if Path(path).exists() and not Path(path).is_file():  # A pipe or device cannot be replaced.
        with Path(path).open("wb") as file:
            file.writelines(pieces)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".deltarule-{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:  # Name the user's file, not the draft.
        if error.filename not in (None, os.fspath(draft)):  # One that the pieces come from.
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)

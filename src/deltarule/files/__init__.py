"""Writing files so that a crash, a full disk or another run loses nothing."""

from .locks import locked
from .writing import (
    PathLike,
    check_writable,
    claimed,
    descriptor_of,
    is_path,
    is_stream,
    write_atomically,
)

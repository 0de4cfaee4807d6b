"""Checking where a result will be written, before the work that makes it."""

import os
from pathlib import Path

from deltarule.files import PathLike


def check_output(output: PathLike, *inputs: PathLike | None) -> None:
    """Refuse a path that cannot be written, or that is one of the inputs under any name."""
    path = Path(output).resolve()
    if any(source is not None and _same_file(path, source) for source in inputs):
        raise ValueError(f"Writing to {output} would destroy an input. Name another file.")
    if path.is_dir():
        raise ValueError(f"{output} is a folder. Name a file in it.")
    if Path(output).exists() and not Path(output).is_file():  # A pipe or a device.
        return
    if not path.parent.is_dir():
        raise ValueError(f"Cannot write {output}: there is no folder {Path(output).parent}.")
    if not all(os.access(place, os.W_OK) for place in (path, path.parent) if place.exists()):
        raise ValueError(f"Cannot write {output}: permission denied. Name another file.")


def _same_file(path: Path, source: PathLike) -> bool:
    source = Path("/dev/stdin" if os.fspath(source) == "-" else source)
    if path.exists() and source.exists():
        return path.is_file() and path.samefile(source)
    return path == source.resolve()

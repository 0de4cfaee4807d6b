"""Checking where a result will be written, before the work that makes it."""

import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from deltarule.files import PathLike, check_writable, is_stream
from deltarule.tables.formats.arrays import standard_labels
from .folder import part_files

Files = tuple[PathLike | None, PathLike | None]

_ENDINGS = {".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".npy", ".npz"}
_ENDINGS |= {".gz", ".zip", ".safetensors", ".onnx", ".h", ".html", ".pdf", ".toml"}


def check_output(output: PathLike, *inputs: PathLike | None, ending: str = "") -> None:
    """Refuse a path that cannot be written, that is an input, or that promises another format."""
    path = Path(output).resolve()
    sources = [Path(source) for source in inputs if source is not None]
    sources += [part for source in sources if source.is_dir() for part in part_files(source)]
    sources += filter(None, [standard_labels(source) for source in sources])
    if any(same_file(path, source) for source in sources):
        raise ValueError(f"Writing to {output} would destroy an input. Name another file.")
    if ending and Path(output).suffix.lower() in _ENDINGS - {ending}:
        what = {".csv": "CSV", ".json": "JSON", ".html": "a web page"}.get(ending, "a model")
        raise ValueError(f"This writes {what}, so {output} would mislead. End it with {ending}.")
    if path.is_dir():
        raise ValueError(f"{output} is a folder. Name a file in it.")
    if not is_stream(output):
        if not path.parent.is_dir():
            raise ValueError(f"Cannot write {output}: there is no folder {Path(output).parent}.")
        if not all(os.access(place, os.W_OK) for place in (path, path.parent) if place.exists()):
            raise ValueError(f"Cannot write {output}: permission denied. Name another file.")
    check_writable(output)


def check_training(
    output: PathLike | None,
    checkpoint: PathLike | None,
    data: Files,
    test: Files,
    valid: PathLike | None,
) -> None:
    """`data` and `test` are each a table and its file of labels."""
    if test[0] is None and test[1] is not None:
        raise ValueError("`test_labels` has no effect without `test`.")
    if data[0] is not None and test[0] is not None and same_file(data[0], test[0]):
        raise ValueError(
            "`test` names the training file, and a score on that would flatter the model. "
            "Leave it out, and rows are held out for the score."
        )
    if valid and any(each and same_file(each, valid) for each in (data[0], test[0])):
        raise ValueError("`valid` must be another file than the training file and `test`.")
    if output:
        check_output(output, *data, *test, valid, checkpoint, ending=".safetensors")
    if checkpoint:
        check_output(checkpoint, *data, *test, valid)


def model_names(data: PathLike) -> Iterator[Path]:
    """sales.safetensors for sales.csv, in the current folder; then sales-2.safetensors, and on."""
    stem = Path(data).name.partition(".")[0].strip("-") or "model"
    return (Path(f"{stem}{f'-{n}' if n > 1 else ''}.safetensors") for n in count(1))


def new_model_path(data: PathLike) -> Path:
    """The first of those that is free now. Another run may yet take it: claim one to save."""
    return next(path for path in model_names(data) if not os.path.lexists(path))


def same_file(first: PathLike, second: PathLike) -> bool:
    """Under any link or spelling, and also when one of them is redirected to standard input."""
    a, b = (Path("/dev/stdin" if os.fspath(path) == "-" else path) for path in (first, second))
    if a.exists() and b.exists():
        return a.is_file() and a.samefile(b)
    return a.resolve() == b.resolve()

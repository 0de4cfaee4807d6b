"""Binary formats, whose values come with their types: IDX and NumPy."""

import io
import math
import re
import struct
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltarule.files import PathLike
from deltarule.notes import quote
from deltarule.tables.cells import Cells, Request
from deltarule.tables.frames import usual_types
from deltarule.tables.options import NoRowsError, TableError, check_shape
from .source import UNPACKING_ERRORS, read_bytes, unpack

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
IDX_MAGIC = re.compile(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]")
NUMPY_MAGIC = b"\x93NUMPY"
_INPUT_WORDS = {"x", "input", "inputs", "feature", "features", "data", "images"}
_LABEL_WORDS = {"y", "label", "labels", "target", "targets", "class", "classes", "output"}


def read_array(data: bytes, path: PathLike, request: Request) -> Cells:
    """An IDX or NumPy array with each item flattened to a row, and its labels as a last column."""
    items = _parse_array(data)
    labels = request.options.labels
    if labels is None and IDX_MAGIC.match(data):
        labels = standard_labels(Path(path))
        if labels is None and request.schema is None:
            raise TableError("Its labels are not beside it under the standard name. Give `labels`.")
    if labels is None:
        return _to_cells(items, None)
    try:
        values = _parse_array(unpack(read_bytes(labels)))
    except TableError as error:
        raise TableError(f"In its labels, {labels}: {error}") from None
    return _to_cells(items, values)


def read_npz(data: bytes) -> Cells | None:
    """None for an archive of other files."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not all(name.endswith(".npy") for name in archive.namelist()):
            return None
        if len(names := archive.namelist()) != 2:
            listed = ", ".join(quote(name.removesuffix(".npy")) for name in names)
            raise TableError(f"It holds the arrays {listed}. Save only the inputs and the labels.")
        try:
            arrays = [(name, _parse_array(archive.read(name))) for name in names]
        except UNPACKING_ERRORS as error:
            raise TableError(f"It is damaged ({error}). Save it again.") from None
    (_, items), (_, labels) = sorted(arrays, key=lambda pair: _likeness_to_labels(*pair))
    return _to_cells(items, labels)


def _likeness_to_labels(name: str, array: NDArray[Any]) -> tuple[int, bool, bool, int]:
    """By a name such as y_train, then one value a row, text and dimensions. Order breaks a tie."""
    words = set(re.findall("[a-z]+", re.sub("train|test", " ", name.lower())))
    named = len(words & _LABEL_WORDS) - len(words & _INPUT_WORDS)
    is_column = array.size == len(array) and not array.dtype.names
    return named, is_column, array.dtype.kind in "SU", -array.ndim


def _parse_array(data: bytes) -> NDArray[Any]:
    """A view of the bytes, so a header that promises too much allocates nothing."""
    if not (IDX_MAGIC.match(data) or data.startswith(NUMPY_MAGIC)):
        raise TableError("It is neither an IDX nor a NumPy file.")
    stream, npy = io.BytesIO(data), np.lib.format
    try:
        if data.startswith(NUMPY_MAGIC):
            first = npy.read_magic(stream) == (1, 0)
            read_header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
            shape, fortran, dtype = read_header(stream)
        else:
            shape = struct.unpack(f">4x{data[3]}I", stream.read(4 + 4 * data[3]))
            fortran, dtype = False, np.dtype(_IDX_TYPES[data[2]])
    except (ValueError, struct.error):
        raise TableError("Its header is damaged. Copy or save it again.") from None
    if dtype.hasobject:
        raise TableError("It holds pickled objects, which are unsafe to load. Save it as CSV.")
    if not (shape and dtype.itemsize and min(shape) > 0):
        raise NoRowsError("It has no rows of data.")
    check_shape(shape[0], math.prod(shape[1:]))
    size, expected = len(data) - stream.tell(), math.prod(shape) * dtype.itemsize
    if size != expected:
        raise TableError(f"It has {size:,} bytes of values, not {expected:,}. Copy it again.")
    values = np.frombuffer(data, dtype, offset=stream.tell())
    return values.reshape(shape, order="F" if fortran else "C")


def standard_labels(images: Path) -> Path | None:
    """train-labels-idx1-ubyte for train-images-idx3-ubyte, packed or not, if it is there."""
    name = re.sub(r"images([-.])idx\d", r"labels\1idx1", images.name).removesuffix(".gz")
    if name == images.name.removesuffix(".gz"):
        return None
    return next(filter(Path.is_file, map(images.with_name, (name, name + ".gz"))), None)


def _to_cells(items: NDArray[Any], labels: NDArray[Any] | None) -> Cells:
    items = items.astype(items.dtype.newbyteorder("="), copy=False)
    if items.dtype.names:
        frame, names = pd.DataFrame(items.ravel().tolist()), list(items.dtype.names)
    else:
        frame = pd.DataFrame(items.reshape(len(items), -1), copy=True)
        names = [f"pixel{at + 1}" if items.ndim > 2 else "" for at in range(frame.shape[1])]
    header_rows = 1 if items.dtype.names else 0
    if labels is None:
        return Cells(usual_types(frame), names, header_rows)
    if len(labels) == len(frame) < labels.size:
        raise TableError(
            f"Its labels have the shape {labels.shape}. Save one for each row: for one-hot "
            "labels, y.argmax(axis=1)."
        )
    if labels.size != len(frame):
        raise TableError(f"It has {len(frame):,} rows but {labels.size:,} labels. Check `labels`.")
    frame[len(names)] = labels.ravel().astype(labels.dtype.newbyteorder("="))
    return Cells(usual_types(frame), [*names, "label"], header_rows, label=len(names))

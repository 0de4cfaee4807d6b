"""Model files and checkpoints: safetensors, with all but the arrays as JSON in its metadata.

Reading follows the type annotations, so it builds nothing but what they name, and each class
checks itself as it is built. The names of the fields are therefore part of the file format. A
field that a file lacks takes its default, so one can be added without a migration.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
import safetensors
import safetensors.numpy

from deltarule.data.encoders import ENCODERS, Encoder
from deltarule.data.exposure import ExposureEncoder
from deltarule.data.text_encoders import TEXT_ENCODERS
from deltarule.engines.parameters import Parameters
from deltarule.files import PathLike, write_atomically
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from deltarule.tables.schema import Schema
from deltarule.training.memory import check_memory
from deltarule.training.run import Run
from .compact import as_runs, from_runs, narrowed
from .migration import MIGRATIONS
from .record import Model

T = TypeVar("T")
KEY = "deltarule"  # The only metadata key, since safetensors writes several in a random order.
VERSION = 3
NARROWED = "float64"  # The key of the content that lists the tensors to widen again.

_DAMAGE = ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError
_ENCODERS: list[type[Encoder]] = [*ENCODERS, *TEXT_ENCODERS, ExposureEncoder]
_hints = cache(get_type_hints)


def write(path: PathLike, kind: str, content: object) -> None:
    tensors: dict[str, Array] = {}
    packed = _pack(content, "", tensors)
    # safetensors makes two copies, of arrays that must first be contiguous.
    needed = sum(each.nbytes * (2 if each.flags.c_contiguous else 3) for each in tensors.values())
    check_memory(needed, f"Writing {path}")
    stored = {name: np.ascontiguousarray(narrowed(array)) for name, array in tensors.items()}
    packed[NARROWED] = [name for name in tensors if stored[name].dtype != tensors[name].dtype]
    header = {"kind": kind, "version": VERSION, "content": packed}
    header["checksum"] = _checksum(packed, stored)
    write_atomically(path, safetensors.numpy.save(stored, {KEY: _json(header)}))


def read(path: PathLike, kind: str, content_type: type[T]) -> T:
    Path(path).open("rb").close()  # For the usual errors about a missing or unreadable file.
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            tensors = file.get_tensors() if KEY in metadata else {}
    except (safetensors.SafetensorError, TypeError) as error:
        message = f"{path} is not a deltarule {kind}, or has been cut short ({error})."
        raise ValueError(message) from None
    if KEY not in metadata:
        raise ValueError(f"{path} is a safetensors file, but not a deltarule {kind}.")
    try:
        header = json.loads(metadata[KEY])
        found, version = header["kind"], header["version"]
        if found == kind and not version > VERSION:
            if header["checksum"] != _checksum(header["content"], tensors):
                raise ValueError("its checksum does not match")
            for name in header["content"].get(NARROWED, []):
                tensors[name] = tensors[name].astype(np.float64)
            for older in range(version, VERSION):
                MIGRATIONS[older](kind, header["content"], tensors)
            content: T = _unpack(content_type, header["content"], tensors)
            return content
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{path} is damaged or inconsistent: {cause}.") from None
    if found != kind:
        raise ValueError(f"{path} is a deltarule {found}, not a {kind}.")
    raise ValueError(
        f"{path} is in format version {version}, newer than this deltarule's {VERSION}. "
        "Upgrade deltarule to open it."
    )


def _json(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)


def _checksum(packed: object, tensors: dict[str, Array]) -> str:
    digest = hashlib.sha256(_json(packed).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()


def _key(field: "dataclasses.Field[Any]") -> str:
    return str(field.metadata.get("key", field.name))


def _pack(value: Any, name: str, tensors: dict[str, Array]) -> Any:
    def child(item: Any, key: object) -> Any:
        return _pack(item, f"{name}.{key}".lstrip("."), tensors)

    if isinstance(value, Parameters):
        blocks = {key: child(block, key) for key, block in value.items()}
        return {"architecture": child(value.net, "architecture"), "blocks": blocks}
    if isinstance(value, np.random.RandomState):
        _, key, *rest = value.get_state()
        return [child(key, "key"), *rest]
    if isinstance(value, Schema):
        return value.to_json()
    if dataclasses.is_dataclass(value):
        named = ((_key(f), getattr(value, f.name)) for f in dataclasses.fields(value))
        fields = {key: child(item, key) for key, item in named}
        return fields | {"kind": value.kind} if isinstance(value, Encoder) else fields
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        if not np.isfinite(value).all():
            raise ValueError(f"Cannot save {name}, which holds NaN or infinity.")
        tensors[name] = value
        return name
    if isinstance(value, np.ndarray):  # Labels.
        items = value.tolist() if value.dtype.kind in "OT" else value.astype(str).tolist()
        dtype = value.dtype.kind if value.dtype.kind in "UT" else value.dtype.str
        return {"dtype": dtype, "items": child(items, "items")}
    if isinstance(value, list | tuple):
        items = [child(item, i) for i, item in enumerate(value)]
        return as_runs(items) if all(isinstance(item, str) for item in value) else items
    return value.item() if isinstance(value, np.generic) else value


def _unpack(hint: Any, value: Any, tensors: dict[str, Array]) -> Any:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        (present,) = set(arguments) - {NoneType}
        return None if value is None else _unpack(present, value, tensors)
    if hint in _READERS:
        return _READERS[hint](value, tensors)
    if hint is Encoder:
        hint = {encoder.kind: encoder for encoder in _ENCODERS}[value["kind"]]
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        hints, given = _hints(hint), [f for f in dataclasses.fields(hint) if _key(f) in value]
        return hint(**{f.name: _unpack(hints[f.name], value[_key(f)], tensors) for f in given})
    if origin in (list, tuple) and isinstance(value, list):
        items = from_runs(value) if arguments[0] is str else value
        return origin(_unpack(arguments[0], item, tensors) for item in items)
    if type(value) is origin or (origin is float and type(value) is int):
        return value
    raise TypeError(f"{value!r:.40} stands where there should be a {origin.__name__}")


def _array(value: Any, tensors: dict[str, Array]) -> Array:
    if not isinstance(value, str):
        return np.array(from_runs(value["items"]), value["dtype"])
    if not np.isfinite(tensors[value]).all():
        raise ValueError(f"{value} holds NaN or infinity")
    return tensors[value].copy()


def _generator(value: Any, tensors: dict[str, Array]) -> np.random.RandomState:
    random = np.random.RandomState()
    if not 0 <= value[1] <= 624:
        raise ValueError("its random generator is out of range")
    random.set_state(("MT19937", tensors[value[0]], value[1], value[2], value[3]))
    return random


def _parameters(value: Any, tensors: dict[str, Array]) -> Parameters:
    net = _unpack(Architecture, value["architecture"], tensors)
    blocks = {name: _unpack(Array, value["blocks"][name], tensors) for name in net.shapes}
    dtype = blocks["weights.0"].dtype
    for name, block in blocks.items():  # Before allocating what the architecture claims.
        if block.shape != net.shapes[name] or block.dtype != dtype or dtype.char not in "fd":
            raise ValueError(
                f"{name} is {block.dtype} {block.shape}, where its network needs {net.shapes[name]}"
            )
    return Parameters(net, dtype, blocks)


_READERS: dict[Any, Callable[[Any, dict[str, Array]], Any]] = {
    Array: _array,
    Parameters: _parameters,
    Schema: lambda value, _: Schema.from_json(value),
    np.random.RandomState: _generator,
}


@dataclass
class Saved:
    model: Model
    run: Run | None = None  # The optimizer's state, in a resumable file.

    def __post_init__(self) -> None:
        if self.run is None:
            return
        kinds = [(member.net, member.dtype) for member in self.model.members]
        if [(s.parameters.net, s.parameters.dtype) for s in self.run.states] != kinds:
            raise ValueError("The optimizer's state is for another network.")


def save(path: PathLike, model: Model, run: Run | None = None) -> None:
    write(path, "model", Saved(model, run))


def load(path: PathLike) -> Saved:
    return read(path, "model", Saved)

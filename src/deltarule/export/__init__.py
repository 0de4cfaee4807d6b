"""A fitted model as a file that runs without Python: ONNX, or one C header."""

from collections.abc import Sequence
from pathlib import Path

from deltarule.extras import require
from deltarule.files import PathLike, write_atomically
from deltarule.model.quantiles import check
from deltarule.model.record import Model
from .inputs import onnx_inputs

__all__ = ["export", "onnx_inputs"]


def export(
    model: Model,
    path: PathLike,
    quantiles: Sequence[float] | None = None,
    interval: float | None = None,
) -> None:
    """Write the format that the ending of `path` names. A header takes its C names from it too."""
    check(model, quantiles, interval)
    ending = Path(path).suffix.lower()
    if ending == ".onnx":
        require("onnx", "onnx", "Exporting to ONNX")
        from .onnx_model import to_onnx

        levels = None if quantiles is None else list(quantiles)
        content: bytes = to_onnx(model, levels, interval).SerializeToString()
    elif ending == ".h":
        from .header import to_header

        content = to_header(model, Path(path).stem).encode()
    else:
        raise ValueError(
            f"Cannot tell a format from the name {Path(path).name!r}. End it with .onnx for ONNX, "
            "or with .h for a C header."
        )
    write_atomically(path, content)

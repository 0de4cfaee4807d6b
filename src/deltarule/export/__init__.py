"""A fitted model as a file that runs without Python: ONNX, or one C header."""

from pathlib import Path

from deltarule.extras import require
from deltarule.files import PathLike, write_atomically
from deltarule.model.record import Model
from .inputs import onnx_inputs

__all__ = ["export", "onnx_inputs"]


def export(model: Model, path: PathLike) -> None:
    """Write the format that the ending of `path` names. A header takes its C names from it too."""
    ending = Path(path).suffix.lower()
    if ending == ".onnx":
        require("onnx", "onnx", "Exporting to ONNX")
        from .onnx_model import to_onnx

        content: bytes = to_onnx(model).SerializeToString()
    elif ending == ".h":
        from .header import to_header

        content = to_header(model, Path(path).stem).encode()
    else:
        raise ValueError(
            f"Cannot tell a format from the name {Path(path).name!r}. End it with .onnx for ONNX, "
            "or with .h for a C header."
        )
    write_atomically(path, content)

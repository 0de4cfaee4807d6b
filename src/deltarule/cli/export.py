"""`deltarule export`."""

from pathlib import Path
from typing import Annotated

from deltarule.cli import console
from deltarule.cli.options import ModelFile, flag


def export(
    model_file: ModelFile,
    output: Annotated[Path, flag("--output", "-o", value="FILE", help="FILE.onnx or FILE.h.")],
) -> None:
    """Write a model as ONNX or as a C header, to run without Python."""
    from deltarule.export import export as write
    from deltarule.model.file import load
    from deltarule.workflow.paths import check_output

    check_output(output, model_file)
    write(load(model_file).model, output)
    console.note(f"Wrote {output} ({output.stat().st_size:,} bytes).")

"""How `train` and `tune` end: the model is saved, and its score is shown even if that fails."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from . import console, layout

if TYPE_CHECKING:
    from deltarule.model.record import Model


def save_and_show(
    model: "Model",
    output: Path | None,
    data: Path,
    as_json: bool,
    keys: layout.Record,
    lines: Sequence[str] = (),
) -> None:
    """With no `output`, it is named after the `data`. The command adds JSON `keys`, or `lines`."""
    from deltarule.files import claimed, descriptor_of
    from deltarule.model.file import save
    from deltarule.workflow import paths, summaries

    record = summaries.model_record(model)

    def result(file: Path | None) -> Sequence[str]:
        if as_json:
            return console.json_text(record | {"file": file} | keys).splitlines()
        if file:
            return [*lines, *layout.saved_lines(record, file)]
        return [*lines, *(layout.score_lines(record["score"]) if record["score"] else ())]

    # The score would spoil a model that goes to standard output.
    show = console.note if output and descriptor_of(output) == 1 else console.show
    try:
        with nullcontext(output) if output else claimed(paths.model_names(data)) as file:
            save(file, model)
    except (OSError, MemoryError) as error:
        try:
            show(*result(None))
        except OSError:  # Standard output may be on the same full disk.
            console.note(*result(None))
        raise OSError(f"The model was trained, but not saved. {console.cause(error)}") from None
    show(*result(file))

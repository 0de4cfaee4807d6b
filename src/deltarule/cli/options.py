"""Arguments and flags that several commands share.

A command takes a whole group of flags through one parameter: `reading: Reading`.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from deltarule.cli import console

if TYPE_CHECKING:
    from deltarule.model.record import Model
    from deltarule.tables import ReadOptions
    from deltarule.workflow.rows import Rows


def flag(*names: str, value: str | None = None, help: str, **more: Any) -> Any:
    """An option whose `value` is shown by that word, and whose help states any default."""
    return Option(*names, metavar=value, help=help, show_default=False, **more)


def _seconds(text: str) -> float:
    match = re.fullmatch(r"(\d*\.?\d+) ?(s|m|min|h|)", text.strip().lower())
    if not match or not float(match[1]):
        raise BadParameter(f"{text!r} is not a length of time such as 90, 90s, 5m or 1.5h.")
    return float(match[1]) * {"m": 60, "h": 3600}.get(match[2][:1], 1)


ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `train` saved.")]
DataFile = Annotated[
    Path, Argument(metavar="DATA", help="A table, a folder of parts, or - for standard input.")
]
Json = Annotated[bool, flag("--json", help="Give the result as JSON.")]
Seed = Annotated[int, flag(value="N", min=0, max=2**32 - 1, help="The random seed (0).")]
Threads = Annotated[int | None, flag(value="N", min=1, help="Threads (as many as help).")]
Device = Annotated[str | None, flag(value="NAME", help="cpu (default), gpu, jax-cpu or numpy.")]
Scheduler = Annotated[
    str | None, flag(value="ADDRESS", help="Work on this Dask cluster, such as tcp://head:8786.")
]
TimeLimit = Annotated[
    float | None,
    flag(value="TIME", parser=_seconds, help="Finish in about this long: 90, 90s, 5m or 1h."),
]
TrueValues = Annotated[
    str | None,
    flag("--target", value="COLUMN", help="The column of true values, if not the model's own."),
]


@dataclass(frozen=True)
class Reading:
    """The fields of `ReadOptions`."""

    missing: Annotated[
        list[str] | None, flag(value="VALUE", help="A code, such as -200, for a missing value.")
    ] = None
    text: Annotated[
        list[str] | None, flag(value="COLUMN", help="Read it as text whatever it looks like.")
    ] = None
    encoding: Annotated[str | None, flag(value="NAME", help="Such as cp1252.")] = None
    separator: Annotated[str | None, flag(value="MARK", help="A character, tab or space.")] = None
    sheet: Annotated[str | None, flag(value="NAME", help="A sheet's name or position.")] = None
    skip_lines: Annotated[int | None, flag(value="N", help="Lines to ignore at the top.")] = None
    header: Annotated[
        bool | None, flag("--header/--no-header", help="Whether the first row holds names.")
    ] = None
    header_rows: Annotated[int | None, flag(value="N", help="Rows that the names take.")] = None
    broken_lines: Annotated[
        Literal["blank", "skip", "pad"] | None,
        flag(help="What to do with a row of too few or too many cells."),
    ] = None
    decimal: Annotated[str | None, flag(value="MARK", help="The decimal mark: . or ,")] = None
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, flag(help="For dates such as 02/07/2016.")
    ] = None
    labels: Annotated[
        Path | None, flag(value="FILE", help="The labels of an IDX or NumPy file.")
    ] = None

    def options(self) -> "ReadOptions":
        from deltarule.tables import ReadOptions

        return ReadOptions(**given(self))


def given(group: object) -> dict[str, Any]:
    """The flags of a group that the user gave."""
    return {name: value for name, value in vars(group).items() if value is not None}


def model_and_rows(
    model_file: Path, data: Path, reading: Reading, labelled: bool, target: str | None = None
) -> "tuple[Model, Rows]":
    """Load a model, read a file for it, and show the notes on that file."""
    from deltarule.model.file import load
    from deltarule.workflow.rows import read_rows

    model = load(model_file).model
    rows = read_rows(model, data, reading.options(), labelled=labelled, target=target)
    console.note(*rows.notes)
    return model, rows

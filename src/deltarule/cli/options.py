"""Arguments and flags that several commands share.

A command takes a whole group of flags through one parameter: `reading: Reading`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from deltarule.cli import console
from deltarule.workflow import parsing

if TYPE_CHECKING:
    from deltarule.model.evaluation import Evaluation
    from deltarule.tables import ReadOptions, Table


def flag(*names: str, value: str | None = None, help: str, **more: Any) -> Any:
    """An option whose `value` is shown by that word, and whose help states any default."""
    return Option(*names, metavar=value, help=help, show_default=False, **more)


def parsed(parser: Callable[[str], Any], value: str, help: str) -> Any:
    """An option whose text goes through one of `workflow.parsing`."""

    def parse(text: str) -> Any:
        try:
            return parser(text)
        except ValueError as error:
            raise BadParameter(str(error)) from None

    return flag(value=value, parser=parse, help=help)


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
    parsed(parsing.seconds, "TIME", "Finish in about this long: 90, 90s, 5m or 1h."),
]
TrueValues = Annotated[
    list[str] | None,
    flag("--target", value="COLUMN", help="The true values, if not the model's own. One for each."),
]


@dataclass(frozen=True)
class Reading:
    """The fields of `ReadOptions`."""

    missing: Annotated[
        list[str] | None,
        flag(value="VALUE", help="A code for a missing value: -200, or COLUMN=-200."),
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


def labelled_rows(
    model_file: Path, data: Path, reading: Reading, targets: list[str] | None
) -> "tuple[Table, Evaluation]":
    """Load a model, read a file for it, and show the notes on that file."""
    from deltarule.model.file import load
    from deltarule.workflow.rows import read_labelled

    model, notes = load(model_file).model, list[str]()
    found = read_labelled(model, data, reading.options(), targets or [], notes)
    console.tell(*notes)
    return found

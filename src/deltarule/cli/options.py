"""Arguments and flags that several commands share.

A command takes a whole group of flags through one parameter: `reading: Reading`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from deltarule.notes import Note
from deltarule.workflow import parsing
from . import console

if TYPE_CHECKING:
    from deltarule.model.evaluation import Evaluation
    from deltarule.model.record import Model
    from deltarule.tables import ReadOptions, Table


def flag(value: str | None, help: str, *names: str, default: Any = None, **more: Any) -> Any:
    """An option whose `value` is shown by that word, and whose help states any default."""
    return Option(default, *names, metavar=value, help=help, show_default=False, **more)


def switch(names: str, help: str, default: bool | None = None) -> Any:
    return flag(None, help, names, default=default)


def parsed(parser: Callable[[str], Any], value: str, help: str) -> Any:
    """An option whose text goes through one of `workflow.parsing`."""

    def parse(text: str) -> Any:
        try:
            return parser(text)
        except ValueError as error:
            raise BadParameter(str(error)) from None

    return flag(value, help, parser=parse)


ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `train` saved.")]
DataFile = Annotated[
    Path, Argument(metavar="DATA", help="A table, a folder of parts, or - for standard input.")
]
JSON = switch("--json", "Give the result as JSON.", False)
THREADS = flag("N", "The number of threads (by default, chosen for the network).", min=1)
TRUE_VALUES = flag("COLUMN", "The true values, if not the model's own. One for each.")
BY = flag("COLUMN", "Also score the rows of each of its values.")
POSITIVE = flag("CLASS", "The positive class, for precision, recall and AUC (yes, or the rarer).")
THRESHOLD = parsed(
    parsing.threshold,
    "P",
    "Predict the positive class above this probability. Or give f1 or balanced_accuracy.",
)
INTERVAL = flag("SHARE", "Add a conformal interval of this coverage, such as 0.9.")
QUANTILES = parsed(parsing.levels, "P,P", "Add quantiles at these levels, such as 0.1,0.5,0.9.")


@dataclass(frozen=True)
class Deciding:
    """In place of the model's own."""

    positive: str | None = POSITIVE
    threshold: Any = THRESHOLD

    def model(self, model_file: Path) -> "Model":
        from deltarule.model.decision import redecided
        from deltarule.model.file import load

        return redecided(load(model_file).model, self.threshold, self.positive)


@dataclass(frozen=True)
class Reading:
    """The fields of `ReadOptions`. Here and in other groups, None is a flag that was not given."""

    missing: list[str] | None = flag("VALUE", "A code for a missing value: -200, or COLUMN=-200.")
    text: list[str] | None = flag("COLUMN", "Read it as text whatever it looks like.")
    encoding: str | None = flag("NAME", "Such as cp1252.")
    separator: str | None = flag("MARK", "A character, tab or space.")
    sheet: str | None = flag("NAME", "A sheet's name or position.")
    skip_lines: int | None = flag("N", "Lines to ignore at the top.")
    header: bool | None = switch("--header/--no-header", "Whether the first row holds names.")
    header_rows: int | None = flag("N", "Rows that the names take.")
    broken_lines: Literal["blank", "skip", "pad"] | None = flag(
        None, "What to do with a row of too few or too many cells."
    )
    decimal: str | None = flag("MARK", "The decimal mark: . or ,")
    date_order: Literal["dmy", "mdy", "ymd"] | None = flag(None, "For dates such as 02/07/2016.")
    labels: Path | None = flag("FILE", "The labels of an IDX or NumPy file.")

    def options(self) -> "ReadOptions":
        from deltarule.tables import ReadOptions

        return ReadOptions(**{k: v for k, v in vars(self).items() if v is not None})


def labelled_rows(
    model: "Model", data: Path, reading: Reading, targets: list[str] | None
) -> "tuple[Table, Evaluation, list[Note]]":
    """Read a file for a model, and show the notes on it. The reader's are returned too."""
    from deltarule.workflow.rows import read_labelled

    notes: list[Note] = []
    found = read_labelled(model, data, reading.options(), targets or [], notes)
    console.tell(*notes, *model.monitor.notes(found[1].data.X))
    return *found, notes

"""A folder of parts, read as one table of which only a sample is in memory."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltarule.data.dataset import Dataset
from deltarule.distributed import is_lazy
from deltarule.extras import require
from deltarule.files import PathLike
from deltarule.network.arrays import Array
from deltarule.notes import Note, quote
from deltarule.tables import ReadOptions, Table, TableError, find_column, load_table
from deltarule.tables.cells import TEXT
from deltarule.tables.options import NoRowsError
from deltarule.tables.schema import Schema, Style
from .parts import part_files

AGREEMENT = 0.99  # The share of rows whose parts must read a column alike, or it is text.
MOST_NOTES = 10


def check_in_memory(data: Any) -> Any:
    if is_lazy(data):
        raise ValueError(
            "This takes a path or a frame in memory. Write a Dask frame to a folder of Parquet "
            "parts and give its path, or pass it to an estimator's own `fit` or `score`."
        )
    return data


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within this, parts are read and trained on by the workers of that Dask scheduler."""
    if address is None:
        yield
        return
    require("distributed", "dask", "`scheduler`")
    from distributed import Client, KilledWorker
    from distributed.exceptions import WorkerStartTimeoutError

    try:
        with Client(address, timeout=10) as client:
            client.wait_for_workers(1, timeout=300)
            yield
    except (KilledWorker, WorkerStartTimeoutError) as error:
        raise ValueError(f"The cluster at {address} could not do the work. {error}") from None


@dataclass(frozen=True)
class Folder:
    files: list[Path]
    options: ReadOptions
    schema: Schema | None = None  # With one, every part is read the same way.
    target: str | None = None

    def read(self, number: int) -> Table:
        return load_table(self.files[number], self.options, schema=self.schema, target=self.target)

    def tables(self) -> Iterator[tuple[Path, Table]]:
        """Each part in turn. Those with no rows, which Spark and Dask often write, are skipped."""
        empty = []
        for number, file in enumerate(self.files):
            try:
                yield file, self.read(number)
            except NoRowsError as error:
                empty.append(error)
        if len(empty) == len(self.files):
            raise empty[0]

    def each(self, work: Callable[..., Any], *arguments: Any, results: int | None = None) -> Any:
        """`work(folder, number, *arguments)` for each part, as Dask tasks."""
        from dask.delayed import delayed

        task = delayed(work, nout=results)
        shared = [delayed(each, traverse=False) for each in (self, *arguments)]
        return [task(shared[0], number, *shared[1:]) for number in range(len(self.files))]


@dataclass(frozen=True)
class SampledTable(Table):
    """`frame` is a sample of the folder's rows that lacks no class, rare or missing value."""

    folder: Folder
    ids: Array  # Of the sample's rows, as `distributed.parts.row_ids` gives them.
    n_read: int
    lengths: list[int]  # Of each part, the rows that have a target and weigh something.
    class_factors: Array | None  # Weights that give each class the share that it has in all rows.
    class_examples: Array  # Which rows are no part of the sample unless the target is a class.
    written_y: tuple[str | None, Array]  # Its name, and its cells.

    @property
    def n_rows(self) -> int:
        return self.n_read

    def written(self, column: str | int) -> pd.Series:
        name = find_column(self.frame.columns, column)
        target, cells = self.written_y
        return pd.Series(cells if name == target else self.frame[name], dtype=TEXT, name=name)

    def place(self, row: int) -> str:
        number, place = divmod(int(self.ids[row]), 1 << 32)
        return f"{self.folder.read(number).place(place)} of {self.folder.files[number].name}"


def open_folder(path: PathLike, options: ReadOptions) -> Folder:
    """With a schema in which every part has a say."""
    require("dask", "dask", "A folder of parts")
    from deltarule.distributed.parts import compute

    folder = Folder(part_files(path), options)
    found = compute(*folder.each(_outline))
    if not (outlines := [each for each in found if not isinstance(each, TableError)]):
        raise next((error for error in found if not isinstance(error, NoRowsError)), found[0])
    return replace(folder, schema=_agreed(outlines))


def _outline(folder: Folder, number: int) -> tuple[int, Schema] | TableError:
    """A part that cannot be read alone, for its dates perhaps, may be once the others have been."""
    try:
        table = folder.read(number)
    except TableError as error:
        return error
    return len(table.frame), table.styles


def _agreed(outlines: list[tuple[int, Schema]]) -> Schema:
    styles, rows = defaultdict(list), defaultdict[str, Counter[str]](Counter)
    for n_rows, schema in outlines:
        for name, style in schema.columns.items():
            styles[name].append(style)
            rows[name][style.kind] += n_rows * (style.kind != "empty")

    def agreed(name: str) -> Style:
        kind, count = rows[name].most_common(1)[0]
        if count < AGREEMENT * rows[name].total():
            return Style("text", codes=styles[name][0].codes)
        # One part may show the decimal mark, and another a word for a missing value.
        alike = [vars(style) for style in reversed(styles[name]) if style.kind == kind]
        merged: Any = {key: value for style in alike for key, value in style.items() if value}
        for key in "missing", "rare", "literal":
            merged[key] = sorted({word for style in alike for word in style[key]})
        return Style(**merged | ({"zone": None} if len({s["zone"] for s in alike}) > 1 else {}))

    first = outlines[0][1]
    return replace(first, columns={name: agreed(name) for name in first.columns})


def sample_table(
    folder: Folder, target: str | None = None, weight: str | None = None
) -> SampledTable:
    require("dask", "dask", "A folder of parts")
    from deltarule.distributed.parts import compute
    from deltarule.distributed.sample import sampling

    _, first = next(folder.tables())
    read = folder.each(_read_part, first.frame[:0].copy(), target, weight, results=3)
    parts, lengths, by_part = zip(*read, strict=True)
    sample, lengths, by_part = compute(sampling(parts, target is not None), lengths, by_part)
    rows, n_rows, notes = sample.rows, sum(sample.lengths), list(chain.from_iterable(by_part))
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [
            Note("more_notes", "There are ", len(notes) - MOST_NOTES, " more notes on the parts.")
        ]
    if len(rows.ids) < n_rows:
        notes.append(
            Note(
                "sample",
                "Descriptions of columns, counts of rows left out and scores are from a sample of ",
                len(rows.ids),
                f" of the {n_rows:,} rows.",
            )
        )
    table = vars(replace(first, frame=rows.X.reset_index(drop=True), notes=notes))
    table |= {"folder": folder, "ids": rows.ids, "n_read": n_rows, "lengths": list(lengths)}
    table["class_examples"] = sample.class_examples()
    return SampledTable(**table, class_factors=sample.corrected(None), written_y=(target, rows.y))


def _read_part(
    folder: Folder, number: int, like: pd.DataFrame, target: str | None, weight: str | None
) -> tuple[Dataset, int, list[Note]]:
    """Its rows, how many of them can be trained on, and its notes."""
    from deltarule.distributed.parts import row_ids

    try:
        table = folder.read(number)
    except NoRowsError:
        return Dataset(like, np.empty(0, object), np.arange(0)), 0, []
    if odd := {*table.frame.columns} ^ {*like.columns}:
        raise ValueError(
            f"{folder.files[number].name} and the first part differ in having the column "
            f"{quote(min(odd))}. Give every part the same columns."
        )
    frame = table.frame[like.columns]
    y = table.written(target).to_numpy(object) if target else np.zeros(len(frame))
    part = Dataset(frame, y, row_ids(number, np.arange(len(frame))))
    usable = frame[target].notna() if target else pd.Series(True, frame.index)
    usable = usable if weight is None else usable & (frame[weight] != 0)
    return part, int(usable.sum()), [n.within(folder.files[number].name) for n in table.notes]

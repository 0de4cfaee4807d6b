"""A folder as a dataset: inspected and scored by its sample, and trained on as a Dask frame."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from deltarule.data.columns import as_times
from deltarule.data.inspection import is_identifier
from deltarule.files import PathLike
from deltarule.network.arrays import Array
from deltarule.tables import ReadOptions, Table
from deltarule.tables.options import NoRowsError
from deltarule.workflow.dataset import Dataset, Roles, named_roles, prepare
from deltarule.workflow.folder import Folder, SampledTable, open_folder, sample_table, usable
from deltarule.workflow.rows import as_texts, labelled_rows


def prepare_folder(path: PathLike, options: ReadOptions, given: Roles) -> tuple[Table, Dataset]:
    folder = open_folder(path, options)
    _, first = next(folder.tables())
    named = named_roles(first, given)
    holder = {role: name for name, role in named.items()}
    table = sample_table(folder, holder["target"], holder.get("weight"))
    # That a column counts the rows shows in a part, but not in a sample, which skips most of them.
    counters = [
        name
        for name in table.frame.columns
        if name not in named and table.frame[name].is_unique and is_identifier(first.frame[name])
    ]
    data = prepare(table, given, counters)
    return table, FolderDataset(**vars(data), table=table, left_out=data.features.index[:0])


class _Selection(NamedTuple):
    """Which of a part's rows to train on."""

    holder: dict[str, str]  # The column that has each role.
    ids: Array  # Of rows that are kept for scoring,
    groups: Any  # and their groups.
    latest: float  # Rows after this time are theirs too.


@dataclass(frozen=True)
class FolderDataset(Dataset):
    """`take` chooses among the sample. Other rows stay, unless they would leak those left out."""

    table: SampledTable
    left_out: pd.Index  # Places in the table.

    @property
    def n_rows(self) -> int:
        return self.table.n_usable

    def take(self, rows: Array) -> Self:
        left_out = self.left_out.union(self.features.index.delete(rows))
        return replace(super().take(rows), left_out=left_out)

    def for_fitting(self) -> tuple[Any, ...]:
        import dask
        import dask.dataframe as dd

        holder = {role: name for name, role in self.roles.items()}
        names = [name for name, role in self.roles.items() if role not in ("dropped", "identifier")]
        like = self.table.frame[names][:0].astype({self.target_name: self.target.dtype})
        parts = self.table.folder.each(
            _training_rows, like, _Selection(holder, *self._bounds(holder))
        )
        with dask.config.set({"dataframe.convert-string": False}):  # Or True would become "True".
            frame = dd.from_delayed(parts, like, verify_meta=False)
        roles = "target", "weight", "group", "time"
        others = [frame[holder[role]] if role in holder else None for role in roles]
        return frame[list(self.features.columns)], *others

    def _bounds(self, holder: dict[str, str]) -> tuple[Array, Any, float]:
        frame, latest = self.table.frame, np.inf
        groups = frame[holder["group"]].iloc[self.left_out].unique() if "group" in holder else None
        if "time" in holder and len(self.left_out):
            latest = as_times(self.features[holder["time"]]).max()
        return self.table.ids[self.left_out], groups, latest


def _training_rows(
    folder: Folder, number: int, like: pd.DataFrame, selection: _Selection
) -> pd.DataFrame:
    from deltarule.distributed.parts import row_ids

    try:
        table = folder.read(number)
    except NoRowsError:
        return like
    frame, holder = table.frame[like.columns], selection.holder
    target, weight = holder["target"], holder.get("weight")
    wanted = usable(frame, target, weight)
    if weight and wanted.any():
        try:
            labelled_rows(table, target, weight, [])  # It names the line of a bad weight.
        except ValueError as error:
            raise ValueError(f"{folder.files[number].name}: {error}") from None
    wanted = wanted & ~np.isin(row_ids(number, len(frame)), selection.ids)
    if "group" in holder:
        wanted &= ~frame[holder["group"]].isin(selection.groups).to_numpy()
    if "time" in holder:
        wanted &= as_times(frame[holder["time"]]) <= selection.latest
    frame, kind = frame[wanted], like.dtypes[target]
    y = as_texts(frame[target]) if kind.kind == "O" else frame[target].to_numpy(kind)
    return frame.assign(**{target: pd.Series(y, frame.index, kind)})

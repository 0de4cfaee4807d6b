"""A folder as a dataset: inspected and scored by its sample, and trained on part by part."""

from dataclasses import replace

import numpy as np

from deltarule.data.dataset import Dataset, as_numbers, as_times
from deltarule.data.inspection import is_identifier
from deltarule.data.targets import class_numbers, class_values
from deltarule.files import PathLike
from deltarule.tables import ReadOptions
from .folder import Folder, open_folder, sample_table
from .roles import Roles, TrainingTable, named_roles, prepare
from .rows import labelled_rows


def prepare_folder(path: PathLike, options: ReadOptions, given: Roles) -> TrainingTable:
    folder = open_folder(path, options)
    from deltarule.distributed.dataset import PartitionedDataset

    _, first = next(folder.tables())
    named = named_roles(first, given)
    if list(named.values()).count("target") > 1:
        raise ValueError("Several targets need one file, with no folder and no `scheduler`.")
    holder = {role: name for name, role in named.items()}
    columns = holder["target"], holder.get("weight")
    table = sample_table(folder, *columns)
    # That a column counts the rows shows in a part, but not in a sample, which skips most of them.
    unique = [name for name in table.frame if name not in named and table.frame[name].is_unique]
    counters = [str(name) for name in unique if is_identifier(first.frame[name])]
    prepared = prepare(table, given, counters)
    if any(choice.topic == "missing" for choice in prepared.choices):  # The parts must know of it.
        table = sample_table(replace(folder, schema=prepared.table.styles), *columns)
        prepared = replace(prepare(table, given, counters), choices=prepared.choices)
    if (data := prepared.data).task == "regression":
        data = data.take(np.flatnonzero(~table.class_examples[data.ids]))
    places = data.ids
    if data.task == "classification" and table.class_factors is not None:
        weights = table.class_factors[places] * (1.0 if data.weights is None else data.weights)
        data = replace(data, weights=weights)
    parts = table.folder.each(_training_rows, data.take(places[:0]), holder)
    sample = vars(replace(data, ids=table.ids[places]))
    return replace(
        prepared,
        data=PartitionedDataset(**sample, parts=parts, lengths=table.lengths),
        place=lambda row_id: table.place(int(np.argmax(table.ids == row_id))),
    )


def _training_rows(folder: Folder, number: int, like: Dataset, holder: dict[str, str]) -> Dataset:
    """Those of a part that have a target and weigh something. It has some."""
    from deltarule.distributed.parts import row_ids

    table, target = folder.read(number), holder["target"]
    try:
        rows, weights = labelled_rows(table, [target], holder.get("weight"), [], like.exposure)
    except ValueError as error:
        raise ValueError(f"{folder.files[number].name}: {error}") from None
    frame = table.frame.iloc[rows]
    if like.labels is None:
        y = as_numbers(frame[target])
    else:
        numbers, labels = class_numbers(like.labels, class_values(frame[target]))
        y = labels[numbers]
    groups, folds = (
        frame[holder[r]].to_numpy() if r in holder else None for r in ("group", "fold")
    )
    times = as_times(frame[holder["time"]]) if "time" in holder else None
    return Dataset(frame[like.X.columns], y, row_ids(number, rows), weights, groups, times, folds)

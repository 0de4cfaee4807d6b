"""Columns and models as plain records, which the command prints as text or as JSON."""

from collections import Counter, defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from deltarule.data.text_columns import use_of
from deltarule.model.record import Model
from deltarule.network.architecture import Architecture
from deltarule.tables import Table
from deltarule.tables.blocks import is_plain_number
from .roles import TrainingTable

Record = dict[str, Any]


def column_records(table: Table, roles: dict[str, str]) -> list[Record]:
    """How each column was read, and what it is used for."""
    contents = {name: _contents(column) for name, column in table.frame.items() if name in roles}
    return [
        {"name": name, "kind": table.styles.columns[name].kind, "role": role} | contents[name]
        for name, role in roles.items()
    ]


def planned_uses(read: TrainingTable, embedded: bool) -> dict[str, str]:
    """How each input of text will be taken: as a category, as text, or as both."""
    data, styles = read.data, read.table.styles.columns
    return {
        name: str(use_of(data.X[name], embedded, name in data.trusted, role == "category"))
        for name, role in read.roles.items()
        if role == "category" or (role == "input" and styles[name].kind == "text")
    }


def used_as(model: Model) -> dict[str, list[str]]:
    """The kinds of each used column's encoders."""
    encoders, kinds = model.encoding.encoders, defaultdict(list)
    for encoder in encoders:
        kinds[encoder.column].append(encoder.kind)
    return kinds if encoders else {name: ["number"] for name in model.encoding.names}


def _contents(column: "pd.Series[Any]") -> Record:
    """NumPy does what it can, since pandas would take seconds over a wide table."""
    cells: Any = column.to_numpy() if is_plain_number(column.dtype) else column
    is_missing = np.asarray(pd.isna(cells))
    if column.dtype.kind in "iufM" and len(known := cells[~is_missing]):
        low, high = known.min(), known.max()
        form = "%Y-%m-%d" if column.dtype.kind == "M" else ".10g"
        form = ".15g" if form == ".10g" and np.isclose(low, high, 1e-6, 0) else form
        shown = " to ".join(dict.fromkeys(format(end, form) for end in (low, high)))
    else:
        levels = column.value_counts().index
        shown = ", ".join(t if len(t) < 20 else t[:17] + "..." for t in map(str, levels[:3]))
        shown += f" and {len(levels) - 3:,} more" if len(levels) > 3 else ""
    return {"missing": int(is_missing.sum()), "values": shown}


def model_record(model: Model) -> Record:
    shapes, labels = Counter(_shape(member.net) for member in model.members), model.output.labels
    return {
        "estimator": model.estimator,
        "task": model.output.task,
        "target": model.target,
        "targets": model.target_names,
        "classes": None if labels is None else model.class_names or [*map(str, labels)],
        "positive": None if model.positive is None else model.output_names[model.positive],
        "threshold": model.threshold,
        "loss": model.loss[0],
        "exposure": model.encoding.exposure and model.encoding.exposure.column,
        "inputs": model.encoding.columns or [str(at + 1) for at in range(model.encoding.n_columns)],
        "networks": [{"layers": shape, "count": count} for shape, count in shapes.items()],
        "parameters": sum(member.net.n_parameters for member in model.members),
        "epochs": len(model.history.losses),
        "rows": model.n_rows,
        "score": model.held_out,
        "settings": model.settings,
        "plan": model.plan and [asdict(choice) for choice in model.plan.choices],
    }


def _shape(net: Architecture) -> str:
    """Such as 784-100-10 (relu)."""
    activations = ", ".join(dict.fromkeys(layer.activation for layer in net.layers[:-1]))
    return "-".join(map(str, net.widths)) + (f" ({activations})" if activations else "")

"""The content of a file of each released format version, rewritten as that of the next.

These work on the JSON, before any class is built, so they must never depend on today's classes.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from deltarule.network.arrays import Array
from deltarule.tables.cells import NA_VALUES

Json = dict[str, Any]


def _from_version_1(kind: str, content: Json, tensors: dict[str, Array]) -> None:
    runs = content["runs"] if kind == "checkpoint" else filter(None, [content["run"]])
    for run in runs:
        run["best_result"], run["epochs_without_improvement"] = run.pop("record"), run.pop("stale")
        run["history"]["metric"] = _metric(run["states"][0]["parameters"]["architecture"])
    if kind == "checkpoint":
        return
    model = content["model"]
    source, net = model.pop("source") or {}, model["members"][0]["architecture"]
    model["history"]["metric"] = _metric(net, model["output"]["task"])
    model["class_names"], model["weight_column"] = source.get("spellings"), source.get("weight")
    summary = source.get("summary", {})
    model["n_rows"], model["held_out"] = summary.get("rows"), summary.get("score")
    if source.get("means"):
        model["means"], tensors["model.means"] = "model.means", np.array(source["means"], float)

    if model["scaling"]:  # An input of a smaller scale was ignored.
        name = model["scaling"]["spread"]
        tensors[name] = np.where(tensors[name] > 1e-30, tensors[name], 0)

    model["encoding"] = _encoding(model, source, net)


def _encoding(model: Json, source: Json, net: Json) -> Json:
    columns, old = model.pop("columns"), model["encoding"]
    encoders = _encoders(old) if old else {}
    if schema := source.get("schema"):
        parsed = {model["target"], model["weight_column"]}
        schema = _schema(schema, columns, {*(encoders or columns)}, parsed)
        for style in schema["columns"]:  # `--text` did not keep ISO dates from being dates.
            if encoders.get(style["name"], {}).get("kind") == "date":
                style |= {"kind": "date"} | _zone("date")
    elif old:  # It was fitted in Python.
        schema = {"columns": [_style(name, encoders.get(name)) for name in old["columns"]]}
    for encoder in encoders.values():
        if encoder["kind"] == "category":
            encoder["missing"] = (schema or {}).get("missing", [])
    return {
        "n_columns": len(old["columns"]) if old else net["n_inputs"],
        "columns": columns,
        "schema": schema,
        "encoders": list(encoders.values()),
        "embedded": bool(old and old["embedded"]),
    }


def _metric(net: Json, task: str = "") -> str:
    """Version 1 did not say what its validation scores were."""
    if net["embedding"]:
        return "neg_squared_error"
    if net["loss"] == "cross_entropy" or task in ("classification", "multilabel"):
        return "accuracy"
    return "r2" if net["loss"] in ("squared_error", "poisson") else "d2"


def _encoders(old: Json) -> dict[str, Json]:
    """One for each column, from version 1's lists of numbers, categories and calendars."""
    found: dict[str, Json] = defaultdict(lambda: {"numbers": []})
    for number in old["numbers"]:
        number["scale"], number["has_missing"] = number.pop("spread"), number.pop("has_gaps")
        encoder = found[number.pop("column")]
        encoder["kind"] = "number" if number["part"] == "value" else "date"
        encoder["numbers"].append(number)
    for category in old["categories"]:
        found[category["column"]] = category | {"kind": "category"}
    for calendar in old["calendars"]:
        found[calendar["column"]]["calendar"] = calendar["codes"]
    return {name: found[name] | {"column": name} for name in old["columns"] if name in found}


def _schema(old: Json, inputs: list[str], used: set[str], parsed: set[str]) -> Json:
    """Version 1 stored a run of like inputs as a count, and kept cells of every column."""
    names, columns = iter(inputs), []
    for run in old["columns"]:
        style = {key: value for key, value in run.items() if key != "count"}
        for name in [style["name"]] if "name" in style else islice(names, run["count"]):
            kept = style if name in used or name in parsed else {"kind": "text"}
            cells = () if name in used else ("missing", "spellings")
            kept = {key: value for key, value in kept.items() if key not in cells}
            columns.append(kept | {"name": name} | _zone(kept["kind"]))
    return old | {"columns": columns}


def _style(name: str, encoder: Json | None) -> Json:
    kind = "text" if encoder is None or encoder["kind"] == "category" else encoder["kind"]
    literal = [level for level in (encoder or {}).get("levels", []) if level.lower() in NA_VALUES]
    return {"name": name, "kind": kind, "literal": literal} | _zone(kind)


def _zone(kind: str) -> Json:
    """Version 1 took every time that had a zone in UTC."""
    return {"zone": "UTC"} if kind == "date" else {}


def _from_version_2(kind: str, content: Json, tensors: dict[str, Array]) -> None:
    if kind == "checkpoint":
        content["is_from_this_release"] = False
        return
    model = content["model"]
    output = model["output"]
    for errors in filter(None, [output.get("errors"), (output.get("horizon") or {}).get("errors")]):
        name = errors["levels"] = errors["quantiles"] + ".levels"
        tensors[name] = np.linspace(0, 1, tensors[errors["quantiles"]].shape[2])
    if profile := model.get("profile"):  # It had a greatest size, in place of a range.
        limits = tensors[profile["limits"]]
        tensors[profile["limits"]] = np.vstack([limits[:3], -limits[3], limits[3]])
    if trend := model.get("trend"):  # It had one series and no damping, and its slope was scaled.
        tensors[trend["rate"]] = tensors[trend["rate"]][None]
        scale = tensors[output["scaling"]["spread"]]
        tensors[trend["slope"]] = tensors[trend["slope"]][None] * scale
        trend["damping"] = trend.pop("zero")
        tensors[trend["damping"]] = np.ones(len(scale))


# By the version that each starts from.
MIGRATIONS: dict[int, Callable[[str, Json, dict[str, Array]], None]] = {
    1: _from_version_1,
    2: _from_version_2,
}

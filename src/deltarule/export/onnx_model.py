"""A model as an ONNX graph: encoding, scaling, members, their mean, and the output map.

As in `predict`, the layers run in the model's own precision and all around them in float64.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from deltarule import __version__
from deltarule.engines.parameters import Parameters
from deltarule.model.ensemble import FittedEnsemble
from deltarule.model.outputs import SMALLEST_PROBABILITY, OutputMap
from deltarule.model.quantiles import distributions, needed_columns
from deltarule.model.record import Model
from deltarule.network.activations import ACTIVATIONS
from .graph import Graph, Onnx, Shape, Value, joined
from .inputs import input_names, limit_rows
from .onnx_encoding import EmbeddedInputs, encode


def to_onnx(
    model: Model, levels: Sequence[float] | None = None, coverage: float | None = None
) -> onnx.ModelProto:
    names = input_names(model.encoding)
    graph = Graph(list(names.values()))
    X, cells = encode(graph, model)
    # NaN for a row that `predict` would refuse, which Relu or Clip might otherwise swallow.
    flaw = None if names or model.fill_values is not None else (X * 0).sum(axis=1)
    if model.limits:
        low, high = limit_rows(model)
        X = X.op("Max", low).op("Min", high)
    if scaling := model.scaling:
        X = (X if scaling.shift is None else X - scaling.shift) * scaling.factor
    embedded = EmbeddedInputs(X, stage) if (stage := model.net.embedding) else None

    def mean(ensemble: FittedEnsemble) -> Value:
        shares = [
            _forward(embedded.embed(member) if embedded else X.astype(member.dtype), member)
            * weight
            for member, weight in zip(ensemble.members, ensemble.weights, strict=True)
        ]
        return sum(shares[1:], shares[0])

    y = mean(model.ensemble)
    needed = {name: cells[model.encoding.encoder(name)] for name in needed_columns(model)}
    if model.output.task == "regression":
        y = model.target_transform.inverse(Onnx, y, needed)
        y = y.op("Max", model.output.floors) if model.output.nonnegative else y
    _add_outputs(graph, model, y, flaw)
    if levels is not None or coverage is not None:
        spreads = mean(model.spread_ensemble) if model.spread else None
        each = distributions(Onnx, model, y, spreads, needed)

        def unused(name: str) -> str:
            return unused(f"{name}_") if name in names.values() else name

        if levels is not None:
            _add_bounds(graph, unused("quantiles"), [[*map(d.quantile, levels)] for d in each])
        if coverage is not None:
            _add_bounds(graph, unused("interval"), [d.interval(coverage) for d in each])

    proto = graph.model(model.estimator, producer_name="deltarule", producer_version=__version__)
    columns = model.encoding.used_columns if names else model.encoding.columns
    facts: dict[str, Any] = {"columns": columns, "target": model.target}
    facts |= {"quantiles": levels and [*map(float, levels)], "interval": coverage}
    facts["threshold"] = model.threshold
    if model.output.labels is not None:
        facts["classes"] = _labels(model.output).tolist()
    texts = {key: json.dumps(value, ensure_ascii=False) for key, value in facts.items() if value}
    onnx.helper.set_model_props(proto, texts)
    return proto


def _forward(z: Value, member: Parameters) -> Value:
    for k, layer in enumerate(member.net.layers):
        u = z.op("Gemm", member[f"weights.{k}"], member[f"biases.{k}"])
        z = ACTIVATIONS[layer.activation].function(Onnx, u, member.get(f"blends.{k}", layer.slope))
    return z.astype(float)


def _add_outputs(graph: Graph, model: Model, y: Value, flaw: Value | None) -> None:
    output, units = model.output, model.net.output.units

    def add_numbers(name: str, values: Value, width: int) -> None:
        values = values + flaw if flaw else values
        shape: Shape = ["N", width] if width > 1 else ["N"]
        graph.output(name, values if width > 1 else values.along("Squeeze", 1), shape)

    if output.task == "regression":
        return add_numbers("prediction", y, units)
    if output.task == "multilabel":
        graph.output("label", (y > output.threshold).astype(np.int64), ["N", units])
    else:
        if units == 1:
            number = (y > output.threshold).astype(np.int64).along("Squeeze", 1)
        else:
            number = y.op("ArgMax", gives=np.int64, axis=1, keepdims=0)
        labels = _labels(output)
        graph.output("label", graph.constant(labels, labels.dtype).pick(number), ["N"])
    if model.has_probabilities:
        return add_numbers("probabilities", _probabilities(output, y, units), len(output.prior))
    return add_numbers("scores", y, units)


def _add_bounds(graph: Graph, name: str, by_output: list[list[Value]]) -> None:
    shape: Shape = ["N", len(by_output), len(by_output[0])]
    if len(by_output) == 1:
        return graph.output(name, joined(by_output[0]), shape[::2])
    return graph.output(
        name, joined([joined(row).along("Unsqueeze", 1) for row in by_output]), shape
    )


def _labels(output: OutputMap) -> Any:
    """The classes as booleans, 64-bit numbers or, failing those, text."""
    assert output.labels is not None
    labels = np.array(output.labels.tolist()) if output.labels.dtype.kind != "M" else output.labels
    return labels if labels.dtype.kind in "biuf" else np.array([*map(str, output.labels)], object)


def _probabilities(output: OutputMap, y: Value, units: int) -> Value:
    def tempered(p: Value) -> Value:
        p = p.op("Clip", SMALLEST_PROBABILITY, 1)
        return p if output.temperature == 1 else p.op("Pow", 1 / output.temperature)

    if output.task == "multilabel":
        yes, no = tempered(y), tempered(1 - y)
        return yes.op("Div", yes + no)
    p = tempered(joined([1 - y, y]) if units == 1 else y)
    return p.op("Div", p.sum(axis=1))

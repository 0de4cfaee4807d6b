"""A model as an ONNX graph: encoding, scaling, members, their mean, and the output map.

As in `predict`, the layers run in the model's own precision and all around them in float64.
"""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from deltarule import __version__
from deltarule.engines.parameters import Parameters
from deltarule.export.graph import Graph, Shape, Value, joined
from deltarule.export.inputs import MATRIX, input_names
from deltarule.export.onnx_encoding import Encoded, embed, encode
from deltarule.model.outputs import SMALLEST_PROBABILITY, OutputMap
from deltarule.model.record import Model
from deltarule.network.activations import LARGEST_EXPONENT


def _times(u: Value, a: float) -> Value:
    return u if a == 1 else u * a


def _decay(u: Value) -> Value:
    return u.op("Abs").op("Neg").op("Exp")


def _logistic(u: Value, a: float) -> Value:
    """ONNX Runtime's Sigmoid rounds small probabilities away, and a temperature magnifies them."""
    e = _decay(_times(u, a))
    return e.like(1).where(u > 0, e) / (e + 1)


def _mish(u: Value, a: Any) -> Value:
    e = u.op("Min", 20).op("Exp")
    n = e * (e + 2)
    return u + (u * (n / (n + 2) - 1)).op("Mul", a)


# ONNX Runtime has Elu, LeakyRelu and Softplus in float32 only, so those are spelt out.
ACTIVATIONS: dict[str, Callable[[Value, Any], Value]] = {
    "identity": lambda u, a: u,
    "logistic": _logistic,
    "tanh": lambda u, a: _times(u, a).op("Tanh"),
    "relu": lambda u, a: u.op("Relu"),
    "leaky_relu": lambda u, a: u.op("Relu") + u.op("Min", 0) * a,
    "elu": lambda u, a: u.op("Relu") + (u.op("Min", 0).op("Exp") - 1) * a,
    "softplus": lambda u, a: u.op("Relu") + (_decay(u) + 1).op("Log"),
    "mish": _mish,
    "exp": lambda u, a: u.op("Min", LARGEST_EXPONENT).op("Exp"),
    "softmax": lambda u, a: u.op("Softmax", axis=1),
}


def to_onnx(model: Model) -> onnx.ModelProto:
    names = input_names(model.encoding) if model.encoding else {}
    graph, flaw = Graph(list(names.values())), None
    if model.encoding:
        encoded = encode(graph, model.encoding)
    else:
        X = graph.input(MATRIX, float, ["N", model.n_columns], "A row of numbers for each case.")
        # NaN for a row that `predict` would refuse, which Relu or Clip might otherwise swallow.
        encoded, flaw = Encoded([X], None, None), (X * 0).along("ReduceSum", 1)
    if scaling := model.scaling:
        x = joined(encoded.plain)
        x = (x if scaling.shift is None else x - scaling.shift) * scaling.factor
        encoded = encoded._replace(plain=[x])
    outputs = [_forward(encoded, member).cast(float) for member in model.members]
    shares = [_times(y, weight) for y, weight in zip(outputs, model.member_weights, strict=True)]
    _add_outputs(graph, model, sum(shares[1:], shares[0]), flaw)

    proto = graph.model(model.estimator, producer_name="deltarule", producer_version=__version__)
    facts = {"columns": list(names) or model.columns, "target": model.target}
    if model.output.labels is not None:
        facts["classes"] = _labels(model.output).tolist()
    texts = {key: json.dumps(value, ensure_ascii=False) for key, value in facts.items() if value}
    onnx.helper.set_model_props(proto, texts)
    return proto


def _forward(encoded: Encoded, member: Parameters) -> Value:
    stage = member.net.embedding
    z = embed(encoded, stage, member) if stage else joined(encoded.plain).cast(member.dtype)
    for k, layer in enumerate(member.net.layers):
        u = z.op("Gemm", member[f"weights.{k}"], member[f"biases.{k}"])
        z = ACTIVATIONS[layer.activation](u, member.get(f"blends.{k}", layer.slope))
    return z


def _add_outputs(graph: Graph, model: Model, y: Value, flaw: Value | None) -> None:
    output, units = model.output, model.net.output.units

    def add_numbers(name: str, values: Value, width: int) -> None:
        values = values + flaw if flaw else values
        shape: Shape = ["N", width] if width > 1 else ["N"]
        graph.output(name, values if width > 1 else values.along("Squeeze", 1), shape)

    if output.task == "regression":
        return add_numbers("prediction", _restored(output, y), units)
    if output.task == "multilabel":
        graph.output("label", (y > output.threshold).cast(np.int64), ["N", units])
    else:
        if units == 1:
            number = (y > output.threshold).cast(np.int64).along("Squeeze", 1)
        else:
            number = y.op("ArgMax", gives=np.int64, axis=1, keepdims=0)
        labels = _labels(output)
        graph.output("label", graph.constant(labels, labels.dtype).pick(number), ["N"])
    if model.has_probabilities:
        return add_numbers("probabilities", _probabilities(output, y, units), len(output.prior))
    return add_numbers("scores", y, units)


def _labels(output: OutputMap) -> Any:
    """The classes as booleans, 64-bit numbers or, failing those, text."""
    assert output.labels is not None
    labels = np.array(output.labels.tolist()) if output.labels.dtype.kind != "M" else output.labels
    return labels if labels.dtype.kind in "biuf" else np.array([*map(str, output.labels)], object)


def _restored(output: OutputMap, y: Value) -> Value:
    if scaling := output.scaling:
        y = y * scaling.spread + (0 if scaling.shift is None else scaling.shift)
    return y.op("Max", 0) if output.nonnegative else y


def _probabilities(output: OutputMap, y: Value, units: int) -> Value:
    def tempered(p: Value) -> Value:
        p = p.op("Clip", SMALLEST_PROBABILITY, 1)
        return p if output.temperature == 1 else p.op("Pow", 1 / output.temperature)

    if output.task == "multilabel":
        yes, no = tempered(y), tempered(1 - y)
        return yes / (yes + no)
    p = tempered(joined([1 - y, y]) if units == 1 else y)
    return p / p.along("ReduceSum", 1)

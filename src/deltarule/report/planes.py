"""Plots of a plane: a model's two inputs, or the outputs of its two hidden units."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deltarule.data.dataset import as_numbers
from deltarule.data.encoding import Encoding
from deltarule.engines.parameters import Parameters
from deltarule.model.evaluation import Evaluation
from deltarule.model.outputs import OutputMap
from deltarule.model.record import Model
from deltarule.network.activations import ACTIVATIONS
from deltarule.network.arrays import Array
from deltarule.network.backprop import forward
from deltarule.network.network import Network
from .axes import AXIS_LABEL, Axes, axis, finish, label, legend_above, plain
from .common import MARKERS, colour, sampled, shown_name
from .layers import main_member, network_inputs

MOST_POINTS, GRID, MOST_NAMED_CLASSES = 600, 160, 10
_THRESHOLDS = {"logistic": 0.5, "softmax": 0.5, "step": 0.0, "tanh": 0.0}


def has_two_inputs(model: Model) -> bool:
    columns = model.encoding.used_columns
    return len(columns) == 2 and all(model.encoding.kind(name) == "number" for name in columns)


def two_unit_layer(member: Parameters) -> int | None:
    """The last hidden layer that has two units."""
    hidden = member.net.layers[:-1]
    return max((k for k, layer in enumerate(hidden) if layer.units == 2), default=None)


def decision_boundary(
    model: Any, X: Any, y: Any, ax: Axes | None = None, *, output: int = 0
) -> Axes:
    """The rows, over what the model predicts at every point. For two numeric inputs."""
    sample = _sample(model, X, y)
    record, columns = sample.model, list(sample.data.X.columns)
    if not has_two_inputs(record):
        raise ValueError("A decision boundary needs a model with two inputs, both numbers.")

    def outputs_at(grid: Array) -> Array:
        if isinstance(model, Network):
            return _onward(record.members[0], 0, grid)
        return record.forward(pd.DataFrame(grid, columns=columns))

    points = np.column_stack([as_numbers(sample.data.X[name]) for name in columns])
    ax = _plane(ax, sample, points, outputs_at, sample.checked_output(output))
    return finish(ax, *(shown_name(record, name) for name in columns))


def hidden_space(model: Any, X: Any, y: Any, ax: Axes | None = None, *, output: int = 0) -> Axes:
    """Where a hidden layer of two units puts the rows, over what the later layers make of it."""
    sample = _sample(model, X, y)
    member = main_member(sample)
    if (k := two_unit_layer(member)) is None:
        raise ValueError("The hidden space can be drawn only for a hidden layer of two units.")
    points = forward(np, member.net, member, network_inputs(sample))[k].z
    ax = _plane(ax, sample, points, partial(_onward, member, k + 1), sample.checked_output(output))
    return finish(ax, "hidden unit 1", "hidden unit 2")


def _sample(model: Any, X: Any, y: Any) -> Evaluation:
    return sampled(_record(model, y) if isinstance(model, Network) else model, X, y, MOST_POINTS)


def _record(network: Network, y: Any) -> Model:
    """A bare network has no labels, so y says what its outputs stand for."""
    net, y = network.architecture, np.asarray(y)
    labels, units = np.unique(y), net.output.units
    if y.size == len(y) and len(labels) == max(2, units):
        between = float(labels.mean()) if labels.dtype.kind in "biuf" else 0.0
        threshold = _THRESHOLDS.get(net.output.activation, between)
        output = OutputMap("classification", np.ones(len(labels)) / len(labels), labels, threshold)
    else:
        output = OutputMap("regression", np.zeros(units))
    # A step's sign is its sum's, and the sum gives a smooth boundary.
    if net.output.activation == "step" and output.task == "classification":
        net = replace(net, layers=(*net.layers[:-1], replace(net.output, activation="identity")))
    members = [Parameters(net, float, network.parameters)]
    return Model("Network", {}, Encoding(net.n_inputs), members, output)


def _onward(member: Parameters, first: int, z: Array) -> Array:
    """The outputs when `z` enters the layer `first`."""
    for k, layer in list(enumerate(member.net.layers))[first:]:
        u = z @ member[f"weights.{k}"] + member[f"biases.{k}"]
        z = ACTIVATIONS[layer.activation].function(np, u, member.get(f"blends.{k}", layer.slope))
    return z


def _plane(
    ax: Axes | None, sample: Evaluation, points: Array, outputs_at: Callable[[Array], Array], c: int
) -> Axes:
    whole = np.isfinite(points).all(axis=1)
    if not whole.any():
        raise ValueError("No row has a value in both columns.")
    low, high = points[whole].min(axis=0), points[whole].max(axis=0)
    margin = np.where(high > low, high - low, 1) * (0.25 if len(points) < 20 else 0.06)
    mesh = np.meshgrid(*np.linspace(low - margin, high + margin, GRID).T)
    y = outputs_at(np.column_stack([part.ravel() for part in mesh]))
    ax, output, size = axis(ax), sample.model.output, np.clip(3000 / len(points), 14, 90)
    style: dict[str, Any] = {"s": size, "linewidths": 0, "alpha": 0.9, "zorder": 3}
    across, up = points.T

    if sample.task == "regression":
        surface = output.predictions(y).reshape(GRID, GRID, -1)[..., c]
        ends = {"vmin": sample.data.y[:, c].min(), "vmax": sample.data.y[:, c].max()}
        ax.contourf(*mesh, surface, 12, alpha=0.45, **ends)
        dots = ax.scatter(across, up, c=sample.data.y[:, c], **style, **ends)
        dots.set(edgecolor="w", linewidth=0.4)  # Or a well-predicted row would not show.
        bar = ax.figure.colorbar(dots, ax=ax, label=label(sample.names[c], AXIS_LABEL, 2))
        plain([bar.ax.yaxis.label])
        return ax

    if sample.task == "multilabel":
        y, classes = y[:, [c]], sample.data.y[:, c]
        names = [f"not {sample.names[c]}", sample.names[c]]
    else:
        classes, names = sample.data.y, sample.class_names
    scores = np.hstack([np.full_like(y, output.threshold), y]) if y.shape[1] == 1 else y
    _regions(ax, mesh, scores)
    present = np.unique(classes).astype(int).tolist()
    handles = [
        ax.scatter(across[rows], up[rows], c=colour(k), marker=MARKERS[k % len(MARKERS)], **style)
        for k, rows in ((k, classes == k) for k in present)
    ]
    if len(present) <= MOST_NAMED_CLASSES:
        legend_above(ax, handles, [names[k] for k in present])
    return ax


def _regions(ax: Axes, mesh: Any, scores: Array) -> None:
    """Shade where each class leads. Contours of its lead are smooth; those of a label are not."""
    winners = scores.argmax(axis=1)
    second, best = np.sort(scores, axis=1)[:, -2:].T
    for k in np.unique(winners).tolist():
        lead = (scores[:, k] - np.where(winners == k, second, best)).reshape(GRID, GRID)
        ax.contourf(*mesh, lead, [0, lead.max() + 1], colors=[colour(k)], alpha=0.16)
        if lead.min() < 0 < lead.max():
            ax.contour(*mesh, lead, [0], colors=[ax.xaxis.label.get_color()], linewidths=0.9)

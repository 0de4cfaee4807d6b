"""The numbers behind the page's pictures, all from the network's own equations.

With one or two inputs, the network is also run on a grid. Its lines go up the picture.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deltarule.data.dataset import Dataset, as_numbers
from deltarule.explanation.fitted import view_of
from deltarule.explanation.view import Units
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array, Blocks
from deltarule.network.backprop import Batch, Trace, backpropagate, forward, row_losses
from deltarule.report.layers import gradient_size
from .ready_sets import READY_SETS
from .rows import Rows
from .session import Session

SHOWN_ROWS = 1500  # That are drawn and scored, of the training rows and of the held-out ones.
GRADIENT_ROWS = 500
GRID, CURVE_GRID, MESH_GAP = 81, 161, 8
SHOWN_UNITS, SHOWN_IMAGES = 10, 100  # Of a layer.
HISTOGRAM_BINS = 16

Record = dict[str, Any]


class Views:
    """Of one set of rows. `scenery` is what stays the same as a network trains on them."""

    def __init__(self, rows: Rows, data: str, columns: list[str]) -> None:
        """`columns` are those of a table that are drawn."""
        self.rows, self._ready = rows, READY_SETS.get(data)
        self._columns = rows.record.encoding.names if self._ready else columns
        self._X = np.vstack([_sample(rows.X), _sample(rows.X_held)])
        self._y = np.append(_sample(rows.y), _sample(rows.y_held)).astype(rows.y.dtype)
        self._t = rows.targets(self._y).astype(np.float32)
        self._n_training = len(_sample(rows.y))
        self._has_classes = rows.task == "classification"
        self._basis: Array | None = None  # Of the hidden space in the last frame.

    @cached_property
    def _places(self) -> list[Array]:
        """The rows' values in each drawn column."""
        both = self.rows.planned.data, self.rows.held
        return [np.concatenate([_cells(data, name) for data in both]) for name in self._columns]

    @cached_property
    def _targets(self) -> Array:
        """Class numbers, or numbers in the target's own units."""
        return self._y if self._has_classes else self._in_target_units(self._t)

    def _in_target_units(self, outputs: Array) -> Array:
        return self.rows.record.output.numbers(outputs)[:, 0]

    def _extent(self, values: Array) -> tuple[float, float]:
        """A few far values would squeeze the rest together. The page draws those on the edge."""
        if self._ready:
            return self._ready.extent
        ends = np.nanpercentile(values, [0, 2, 98, 100], method="nearest")
        least, low, high, most = map(float, ends)
        reach = (high - low) / 2 or math.inf
        low, high = max(least, low - reach), min(most, high + reach)
        margin = 0.06 * (high - low) or 1.0
        return low - margin, high + margin

    @cached_property
    def _grid(self) -> Array:
        count = GRID if len(self._columns) == 2 else CURVE_GRID
        mesh = np.meshgrid(*(np.linspace(*self._extent(values), count) for values in self._places))
        return self.rows.inputs(
            pd.DataFrame(dict(zip(self._columns, map(np.ravel, mesh), strict=True)))
        )

    def scenery(self, widths: tuple[int, ...]) -> Record:
        record = self.rows.record
        view = view_of(record)
        units = Units([np.zeros(width) for width in widths], view)
        stages = [
            {
                "width": width,
                "names": units.names[stage][:SHOWN_UNITS],
                "labels": [units.label(stage, j) for j in range(min(width, SHOWN_UNITS))],
            }
            for stage, width in enumerate(widths)
        ]
        axes = zip(self._columns, self._places, strict=True)
        return {
            "stages": stages,
            "axes": [{"name": name, "extent": self._extent(values)} for name, values in axes],
            "places": self._places,
            "targets": self._targets,
            "target": {"name": record.target, "extent": self._extent(self._targets)},
            "classes": record.output_names if self._has_classes else None,
            "training": self._n_training,
            "rows": [len(self.rows.X), len(self.rows.X_held)],
            "image": self.rows.image_side if not self._columns else None,
        }

    @np.errstate(all="ignore")  # Weights on their way to diverging overflow, which the page shows.
    def frame(self, session: Session) -> Record:
        network = session.network
        net = network.architecture
        blocks = {name: block.astype(np.float32) for name, block in network.parameters.items()}
        traces = forward(np, net, blocks, self._X)
        on_grid = forward(np, net, blocks, self._grid) if self._columns else None
        frame = {
            "weights": [W[:SHOWN_UNITS, :SHOWN_UNITS] for W in network.weights],
            "biases": [b[:SHOWN_UNITS] for b in network.biases],
            "answers": self._answers(traces[-1]),
            "tiles": self._tiles(net, on_grid or traces),
            **self._scores(net, traces[-1]),
        }
        if on_grid:
            frame["surface"] = self._surface(net, on_grid[-1])
        elif self.rows.image_side:
            images = network.weights[0].T[:SHOWN_IMAGES]
            frame["images"] = _as_bytes(images, np.abs(images).max(axis=1, keepdims=True))
            pixels = np.asarray(self.rows.planned.data.X.iloc[session.position], float)
            frame["next_image"] = _as_bytes(pixels, np.abs(pixels).max())
        if len(net.layers) > 1:
            frame["hidden"] = self._hidden_space(blocks, traces, on_grid)
        if net.output.activation != "step":
            frame["gradients"] = self._gradient_sizes(net, blocks)
        return frame

    def _answers(self, last: Trace) -> Array:
        """In the form of `_targets`."""
        if self._has_classes:
            return np.asarray(_class_scores(last.u).argmax(axis=1))
        return self._in_target_units(last.z)

    def _scores(self, net: Architecture, last: Trace) -> Record:
        """Each of the training rows, and of the held-out ones. A perceptron's loss is the share of
        the rows that would make it move."""
        if net.output.activation == "step":
            losses = ((2 * self._t - 1) * last.u <= 0).any(axis=1)
        else:
            losses = row_losses(np, net, last.u, last.z, self._t)
        if self._has_classes:
            scores = self._means(self._answers(last) == self._y)
        else:
            scores = np.sqrt(self._means((self._answers(last) - self._targets) ** 2))
        return {"losses": self._means(losses), "scores": scores}

    def _means(self, values: Array) -> Array:
        parts = np.split(values, [self._n_training])
        return np.array([part.mean(dtype=float) for part in parts if len(part)])

    def _surface(self, net: Architecture, last: Trace) -> Record:
        """The outputs on the grid. Over a plane of classes: which one leads, by how much in the
        weighted sums, which places the boundary between two points, and how surely."""
        if not self._has_classes:
            return {"values": self._in_target_units(last.z)}
        chances = (last.z + 1) / 2 if net.output.activation == "step" else last.z
        if len(self._columns) == 1:
            return {"values": chances.T}
        scores = _class_scores(last.u)
        second, best = np.sort(scores, axis=1)[:, -2:].T
        certainty = np.tanh((best - second) / 2)  # Of two classes, |2y − 1|.
        if net.output.activation == "step":
            certainty = (best > second) * 0.6
        return {"leaders": scores.argmax(axis=1), "leads": best - second, "certainty": certainty}

    def _tiles(self, net: Architecture, traces: list[Trace]) -> list[Array]:
        """For each stage, a small picture of each unit's outputs (units, cells): over the grid or,
        if there is none, as a histogram over the rows."""
        stages = [("identity", traces[0].x)]
        stages += [(layer.activation, t.z) for layer, t in zip(net.layers, traces, strict=True)]
        tiles = []
        for activation, outputs in stages:
            z = outputs[:, :SHOWN_UNITS].T
            if len(self._columns) == 2:
                z = z.reshape(-1, GRID, GRID)[:, ::2, ::2].reshape(len(z), -1)
            reach = np.abs(z).max(axis=1, keepdims=True)
            if activation in ("logistic", "softmax"):
                z, reach = 2 * z - 1, np.ones_like(reach)
            levels = _as_bytes(z, 1.0 if activation == "tanh" else reach)
            tiles.append(levels if self._columns else _histograms(levels))
        return tiles

    def _hidden_space(
        self, blocks: Blocks, traces: list[Trace], on_grid: list[Trace] | None
    ) -> Record:
        """Where the last hidden layer puts the rows and the grid's lines, seen in a plane."""
        z, last = traces[-1].x, len(traces) - 1
        W, b = blocks[f"weights.{last}"], blocks[f"biases.{last}"]
        basis = self._basis = _plane_for(z, W, self._basis)
        space: Record = {"places": (z @ basis).T}
        if self._has_classes and W.shape[1] == 1:  # The plane holds W, so this line is exact.
            space["boundary"] = np.append(W[:, 0] @ basis, b)
        if on_grid and len(self._columns) == 2:
            mesh = (on_grid[-1].x @ basis).reshape(GRID, GRID, 2)
            space["lines"] = [*mesh[::MESH_GAP], *mesh.transpose(1, 0, 2)[::MESH_GAP]]
        return space

    def _gradient_sizes(self, net: Architecture, blocks: Blocks) -> Array:
        count = min(self._n_training, GRADIENT_ROWS)
        X, t = self._X[:count], self._t[:count]
        deltas = backpropagate(np, net, blocks, Batch(X, t)).deltas
        by_layer = zip(forward(np, net, blocks, X), deltas, strict=True)
        return np.array([gradient_size(trace, delta * count) for trace, delta in by_layer])


def _sample(values: Array) -> Array:
    """From all through an epoch, since the rows that were last trained on would flatter."""
    return values[:: max(1, math.ceil(len(values) / SHOWN_ROWS))]


def _cells(data: Dataset, name: str) -> Array:
    is_matrix = isinstance(data.X, np.ndarray)
    return _sample(data.X[:, data.names.index(name)] if is_matrix else as_numbers(data.X[name]))


def _class_scores(u: Array) -> Array:
    """(N, classes). A lone output stands for the second of two."""
    return np.hstack([np.zeros_like(u), u]) if u.shape[1] == 1 else u


def _as_bytes(values: Array, reach: Array | float) -> Array:
    """−reach to reach, as 1 to 255."""
    return np.asarray(np.rint(128 + 127 * np.nan_to_num(values / reach).clip(-1, 1)), np.uint8)


def _histograms(levels: Array) -> Array:
    bins = levels // (256 // HISTOGRAM_BINS)
    counts = np.array([np.bincount(unit, minlength=HISTOGRAM_BINS) for unit in bins])
    return np.asarray(255 * np.sqrt(counts / counts.max(axis=1, keepdims=True)), np.uint8)


def _plane_for(z: Array, W: Array, before: Array | None) -> Array:
    """Two directions (units, 2) in which to look at a layer's outputs z.

    Two units are their own directions. Otherwise they are those in which z varies most, but that
    the first is the weights W of a lone output. They are found by iterating from those `before`,
    so that the picture never flips.
    """
    width = z.shape[1]
    if width <= 2:
        return np.eye(width, 2)
    centred = z - z.mean(axis=0)
    covariance = np.nan_to_num(centred.T @ centred).astype(float)
    covariance += np.eye(width) * (1e-9 * covariance.trace() + 1e-30)
    basis = before
    if basis is None or len(basis) != width:
        basis = np.linalg.eigh(covariance)[1][:, :-3:-1]
    for _ in range(3):
        wanted = covariance @ basis
        if W.shape[1] == 1 and W.any():
            wanted[:, 0] = W[:, 0]
        basis, sizes = np.linalg.qr(wanted)
        basis = basis * np.where(sizes.diagonal() < 0, -1, 1)
    return np.asarray(basis)

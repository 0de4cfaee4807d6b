"""Problems on which a network takes many epochs to reach its best error."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import deltarule


class Problem(NamedTuple):
    name: str
    hidden: tuple[int, ...]
    X: np.ndarray
    y: np.ndarray  # Class numbers, or standardised floats.
    X_test: np.ndarray
    y_test: np.ndarray

    @property
    def has_classes(self):
        return self.y.dtype.kind == "i"

    @property
    def widths(self):
        return self.X.shape[1], *self.hidden, int(self.y.max()) + 1 if self.has_classes else 1

    def error(self, predicted):
        """The share of mistakes, or the RMSE."""
        if self.has_classes:
            return float(np.mean(predicted != self.y_test))
        return float(np.sqrt(np.mean((predicted - self.y_test) ** 2)))

    def __str__(self):
        return f"{self.name}, {'-'.join(map(str, self.widths))}"


def friedman(rng):
    X = rng.random((20_000, 10))
    a, b, c, d, e = X.T[:5]
    return X, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def robot_arm(rng):
    """How far four links reach, from their angles and lengths."""
    X = rng.random((20_000, 8))
    return X, np.abs((X[:, 4:] * np.exp(2j * np.pi * X[:, :4].cumsum(axis=1))).sum(axis=1))


def chessboard(rng):
    X = rng.random((20_000, 3))
    return X, (4 * X).astype(int).sum(axis=1) % 2


def determinant(rng):
    X = rng.standard_normal((20_000, 9))
    return X, np.linalg.det(X.reshape(-1, 3, 3))


# The last four, on which Muon's rate was not chosen, are there to check it.
PROBLEMS = {
    "Letter": ((64, 64, 64), ("letter.csv", "lettr")),
    "California housing": ((128, 128), ("california_housing.csv.gz", "MedHouseVal")),
    "Friedman": ((64, 64, 64), friedman),
    "Robot arm": ((256, 256), robot_arm),
    "MNIST": ((128, 128), None),
    "MNIST, wide": ((512,), None),
    "Phoneme": ((256, 256), ("phoneme.csv.gz", "Class")),
    "Miami housing": ((128, 128, 128), ("miami_housing.csv.gz", "SALE_PRC")),
    "Chessboard": ((128, 128, 128), chessboard),
    "Determinant": ((512, 512), determinant),
}


def problem(name, folder: Path):
    """A fifth of the rows are the test's. `folder` holds tables/ and mnist/."""
    hidden, source = PROBLEMS[name]
    rng = np.random.default_rng(0)
    if source is None:
        parts = (folder / "mnist" / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
        train, test = (deltarule.read_table(part).to_numpy("float32") for part in parts)
        X, X_test = train[:, :-1] / 255, test[:, :-1] / 255
        y, y_test = train[:, -1].astype(int), test[:, -1].astype(int)
        return Problem(
            name, hidden, *map(np.ascontiguousarray, (X - X.mean(0), y, X_test - X.mean(0), y_test))
        )
    if callable(source):
        X, y = source(rng)
    else:
        table = pd.read_csv(folder / "tables" / source[0]).dropna()
        y = table.pop(source[1])
        X, y = table.to_numpy(float), pd.factorize(y)[0] if y.nunique() < 30 else y.to_numpy(float)
    train, test = np.split(np.random.default_rng(0).permutation(len(X)), [len(X) * 4 // 5])
    X = ((X - X[train].mean(axis=0)) / X[train].std(axis=0)).astype("float32")
    if y.dtype.kind == "f":
        y = ((y - y[train].mean()) / y[train].std()).astype("float32")
    return Problem(name, hidden, X[train], y[train], X[test], y[test])

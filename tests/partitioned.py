"""Data in partitions, sorted by label, for the tests of Dask input."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd

TINY = {"n_folds": 2, "recipes": [{"width": 16, "depth": 1, "epochs": 4}], "random_state": 0}


def table(n_rows, seed=0):
    """Numbers and a category, a noisy quantity that they give, and its band as a class."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    frame["kind"] = rng.choice(["x", "y"], n_rows)
    signal = frame.a * frame.b + np.sin(2 * frame.c) + (frame.kind == "x")
    frame["quantity"] = signal + rng.normal(size=n_rows) / 2
    frame["band"] = np.array(["low", "middle", "top"])[np.digitize(frame.quantity, [0, 1])]
    return frame


def in_parts(frame, sorted_by="quantity", count=6):
    ordered = frame.sort_values(sorted_by, ignore_index=True)
    return dd.from_pandas(ordered, npartitions=count)


def write_parts(folder, frame, count, ending="csv"):
    Path(folder).mkdir(exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), count)):
        write = getattr(frame.iloc[rows], f"to_{ending}")
        write(Path(folder, f"part.{number}.{ending}"), index=False)

"""False alarms and faults found on a folder of tables: the figures of docs/production.md.

The folder is that of tables.py. One epoch is enough, since the weights play no part.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from tables import splits


def checks(model, X, X_test, time):
    """For each batch of held-out rows, what was done to it and whether it got a note."""
    monitor = model.model_.monitor
    rows = monitor.encoding.read(X_test)
    yield "last quarter" if time else "all held-out rows", bool(monitor.notes(rows))
    if time:
        return
    for size in 1, 10, 100:
        for start in range(0, min(len(rows), 2000 * size) - size + 1, size):
            yield f"batches of {size}", bool(monitor.notes(rows[start : start + size]))
    for encoder in monitor.encoders:
        name, cells = encoder.column, rows[encoder.column][:100]
        faults = {"emptied": cells.where(np.zeros(len(cells), bool))}
        if encoder.kind == "number" and X[name].nunique() > 10:
            faults |= {"× 100": cells * 100.0, "÷ 100": cells / 100, "× 1.8 + 32": cells * 1.8 + 32}
        if encoder.kind == "category":
            faults["renamed"] = cells.map("new {}".format, na_action="ignore")
        for fault, changed in faults.items():
            yield f"a column {fault}", bool(monitor.notes(rows[:100].assign(**{name: changed})))


def main(folder):
    tried, noted = Counter(), Counter()
    for entry in pd.read_csv(folder / "index.csv").itertuples():
        for each in [entry._replace(time=None)] + [entry] * pd.notna(entry.time):
            model, X, X_test, y, _, time = next(splits(folder, each, 1))
            model.set_params(recipes=[{"epochs": 1}], n_folds=2, n_threads=1).fit(X, y, time=time)
            for kind, has_note in checks(model, X, X_test, time):
                tried[kind] += 1
                noted[kind] += has_note
    for kind, count in tried.items():
        print(f"{kind:24} a note on {noted[kind]:,} of {count:,}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Time small requests and whole tables on a saved model, beside LightGBM, on one thread.

Run: OMP_NUM_THREADS=1 python benchmarks/serving.py
"""

import logging
import os
import subprocess
import sys
import tempfile
import warnings
from itertools import cycle
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from timing import medians

import deltarule
from deltarule.export import onnx_inputs

TRAINING_ROWS, CALLS = 5000, 50
NUMBERS = [f"x{number}" for number in range(18)]
CATEGORIES = {"region": 4, "channel": 6, "shop": 40, "product": 300}
LIGHTGBM_TYPES = dict.fromkeys(NUMBERS, float) | {
    name: pd.CategoricalDtype([f"{name} {code}" for code in range(count)])
    for name, count in CATEGORIES.items()
}

# In a new process, with a cache of its own. It prints seconds.
FIRST_REQUESTS = """
import json, statistics, sys, time, deltarule
model, row, times = deltarule.load(sys.argv[1]), json.loads(sys.argv[2]), []
for _ in range(3000):
    start = time.perf_counter()
    model.predict(row)
    times.append(time.perf_counter() - start)
print(max(times), statistics.median(times))
"""


def orders(n_rows, seed):
    """25 columns and a target. One column is mixed, and the last is free text."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, len(NUMBERS))).round(3), columns=NUMBERS)
    y = table.x0 * table.x1 + np.sin(2 * table.x2) + table[NUMBERS].sum(axis=1) / 4
    for name, count in CATEGORIES.items():
        codes = rng.integers(0, count, n_rows)
        table[name], y = [f"{name} {code}" for code in codes], y + np.sin(codes)
    days = pd.to_timedelta(rng.integers(0, 1000, n_rows), "D")
    table["day"] = (pd.Timestamp("2020") + days).strftime("%Y-%m-%d")
    level = rng.gamma(2, 10, n_rows).round(1)
    table["level"] = np.where(level < 5, "<5", level.astype(str))
    vocabulary = np.random.default_rng(0).choice(list("abcdefghilmnoprstu"), (500, 6))
    words = rng.integers(0, len(vocabulary), (n_rows, 15))
    table["remark"] = [" ".join(map("".join, vocabulary[row])) for row in words]
    return table, y + level / 20 + (words < 25).sum(axis=1) + rng.normal(0, 0.3, n_rows)


def for_lightgbm(rows):
    """The work that its user must do for each call. It cannot take the text."""
    frame = pd.DataFrame(rows).drop(columns="remark", errors="ignore")
    frame = frame.assign(day=pd.to_datetime(frame["day"]).astype("int64"))
    if "level" in frame:
        frame["level"] = pd.to_numeric(frame["level"], errors="coerce")
    return frame.astype(LIGHTGBM_TYPES)


def per_call(function, requests):
    stream = cycle(requests)
    return lambda: [function(next(stream)) for _ in range(CALLS)]


def show(name, ours, theirs=None):
    peer = f"{theirs * 1e3:9.2f} {ours / theirs:6.2f}" if theirs else ""
    print(f"{name:46}{ours * 1e3:9.2f} {peer}", flush=True)


def time_requests(name, function, requests, peer=None):
    each = [per_call(f, requests) for f in (function, peer) if f]
    show(name, *(seconds / CALLS for seconds in medians(*each)))


def time_first_requests(path, row):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(path.parent)}
    command = [sys.executable, "-c", FIRST_REQUESTS, path, pd.Series(row).to_json()]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    slowest, median = map(float, done.stdout.split())
    show("Empty cache: the slowest of the first 3,000", slowest)
    show("Empty cache: their median", median)


def measure(columns, has_text, folder):
    (training, y), new = orders(TRAINING_ROWS, 0), orders(30_000, 1)[0][columns]
    training, path = training[columns], Path(folder, "model.safetensors")
    deltarule.TabularRegressor(random_state=0, n_threads=1).fit(training, y).save(path)
    model = deltarule.load(path).set_params(n_threads=1)
    booster = lightgbm.LGBMRegressor(n_jobs=1, verbose=-1).fit(for_lightgbm(training), y)

    def peer(rows):
        return booster.predict(for_lightgbm([rows] if isinstance(rows, dict) else rows))

    rows = new[:CALLS].to_dict("records")
    requests = {
        "One dict": rows,
        "One dict with a missing value": [row | {"x3": None} for row in rows],
        "One dict of strings": [{name: str(cell) for name, cell in row.items()} for row in rows],
        "Ten dicts": [rows[start : start + 10] for start in range(0, CALLS, 10)],
        "A frame of one row": [new[start : start + 1] for start in range(CALLS)],
    }
    for name, each in requests.items():
        time_requests(name, model.predict, each, peer)
    time_requests("predict_interval, one dict", model.predict_interval, rows)
    time_requests("onnx_inputs, one dict", lambda row: onnx_inputs(model, row), rows)
    time_requests("contributions, one dict", model.contributions, rows)
    time_first_requests(path, rows[0])
    table = new[:5000] if has_text else new
    ready = for_lightgbm(table)
    times = medians(lambda: model.predict(table), lambda: booster.predict(ready))
    show(f"{len(table):,} rows, which LightGBM gets ready-made", *times)


def main():
    logging.disable()
    warnings.simplefilter("ignore", deltarule.DriftWarning)
    every = list(orders(1, 0)[0])
    for title, columns in {"Plain": every[:-2], "With mixed and free text": every}.items():
        print(f"\n{f'{title}, {len(columns)} columns':46}{'ms':>9} {'LightGBM':>9} {'ratio':>6}")
        with tempfile.TemporaryDirectory() as folder:
            measure(columns, "remark" in columns, folder)


if __name__ == "__main__":
    main()

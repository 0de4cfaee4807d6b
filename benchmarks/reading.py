"""Time `read_table` beside `pandas.read_csv` on clean CSV files, and measure its memory.

Run: python benchmarks/reading.py
For one core, since pandas uses several: taskset -c 0 python benchmarks/reading.py
"""

import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import seconds

from deltarule import read_table

REPEATS = 5


def sales(rows: int) -> pd.DataFrame:
    """Twelve columns: numbers with and without gaps, counts, categories, truth values and dates."""
    rng = np.random.default_rng(0)
    days = pd.date_range("2015-01-01", periods=3000).strftime("%Y-%m-%d")
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "day": rng.choice(days, rows),
            "city": rng.choice(["Köln", "Paris", "São Paulo", "Washington, DC"], rows),
            "product": rng.choice([f"P{number}" for number in range(500)], rows),
            "member": rng.random(rows) < 0.3,
            "count": rng.poisson(20, rows),
            "discount": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows).round(2)),
            **{f"x{number}": rng.normal(size=rows).round(5) for number in range(4)},
            "price": rng.lognormal(4, 1, rows).round(2),
        }
    )


def peak_megabytes(read: Callable[[], object]) -> float:
    tracemalloc.start()
    read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    print(f"pandas {pd.__version__}, best of {REPEATS}; seconds, and ours over theirs")
    print("     rows  file MB  peak MB  read_table      read_csv   with its dates")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sales.csv")
        readers = [
            partial(read_table, path),
            partial(pd.read_csv, path),
            partial(pd.read_csv, path, parse_dates=["day"]),  # The same frame as ours.
        ]
        header, body = sales(100_000).to_csv(index=False).encode().split(b"\n", 1)
        for copies in (1, 10):
            path.write_bytes(header + b"\n" + body * copies)
            ours, *theirs = np.min([list(map(seconds, readers)) for _ in range(REPEATS)], axis=0)
            print(
                f"{copies * 100_000:9,} {path.stat().st_size / 1e6:8.1f}",
                f"{peak_megabytes(readers[0]):8.0f} {ours:11.3f}",
                *(f"{peer:8.3f} ({ours / peer:.2f})" for peer in theirs),
            )
        pd.testing.assert_frame_equal(readers[0](), readers[2]())


if __name__ == "__main__":
    main()

import numpy as np
import pandas as pd
import pytest
from command import normal

from deltarule.data import inspection

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["a", "b", "c"], "classification"),
        ([0.5, 1.5] * 5, "classification"),
        (list(range(10)) * 5, "classification"),
        (list(range(1, 27)) * 30, "classification"),
        (list(range(3, 10)) * 30, "regression"),
        ([1, 4, 2, 9, 7], "regression"),
        ([0.5, 1.5, 2.5] * 9, "regression"),
        (RANDOM.poisson(8, 3000), "regression"),
    ],
)
def test_task(values, task):
    assert inspection.infer_task(pd.Series(values)) == task


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("PassengerId", RANDOM.permutation(900)[:100], True),
        ("Unnamed: 0", range(100), True),
        ("invoice", range(7001, 7101), True),
        ("name", [f"person {n}" for n in range(100)], True),
        ("3", RANDOM.integers(528_000, 535_000, 100), True),
        ("3", RANDOM.integers(100_000, 900_000, 100), False),
        ("ID", normal(100), False),  # An inner diameter.
        ("paid", RANDOM.permutation(900)[:100], False),
        ("Reynolds number", RANDOM.integers(10_000, 900_000, 100), False),
        ("season", range(1920, 2020), False),
        ("day", range(100), False),
        ("level", ["<-3", *normal(99).astype(str)], False),
        ("id", [*map(str, range(97)), *["pending"] * 3], True),
        ("store_id", np.arange(100) % 12, False),
        ("when", pd.date_range("2020-01-01", periods=100), False),
    ],
)
def test_identifiers(name, values, expected):
    assert inspection.is_identifier(pd.Series(values, name=name)) is expected
    assert inspection.identifiers(pd.DataFrame({name: values})) == [name] * expected


def test_codes_for_missing_values():
    rest = np.arange(20, 60)
    columns = {
        "sensor": [-200, -200, *rest * 40],
        "age": [999, 20, *rest],
        "grade": [99, 99, *rest + 38],
        "scaled": [-1, -1, *np.linspace(-0.9, 1, 40)],
        "sign": [-1, 1] * 21,
    }
    assert inspection.missing_codes(pd.DataFrame(columns)) == {"-200": ["sensor"], "999": ["age"]}


def test_leaks():
    a, b, c = normal(3, 500)
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "side": np.where(c > 0, "up", "down")})
    assert inspection.likely_leaks(frame, np.exp(a), "regression") == [["a"]]
    assert inspection.likely_leaks(frame, a + 2 * b, "regression") == [["a", "b"]]
    assert inspection.likely_leaks(frame, c > 0, "classification") == [["c"], ["side"]]
    assert inspection.likely_leaks(frame, a + normal(500, seed=1) / 2, "regression") == []
    # Rows sorted by class must not make a constant column, or a unique one, look telling.
    flat = pd.DataFrame({"one": np.ones(500), "text": [f"{x}" for x in a]})
    assert inspection.likely_leaks(flat, np.arange(500) < 250, "classification") == []

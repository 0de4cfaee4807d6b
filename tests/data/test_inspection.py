import numpy as np
import pandas as pd
import pytest
from command import normal

from deltarule.data import inspection
from deltarule.data.leaks import likely_leaks
from deltarule.workflow.training import Job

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
    assert likely_leaks(frame, np.exp(a), "regression") == [["a"]]
    assert likely_leaks(frame, a + 2 * b, "regression") == [["a", "b"]]
    assert likely_leaks(frame, c > 0, "classification") == [["c"], ["side"]]
    assert likely_leaks(frame, a + normal(500, seed=1) / 2, "regression") == []
    # Rows sorted by class must not make a constant column, or a unique one, look telling.
    flat = pd.DataFrame({"one": np.ones(500), "text": [f"{x}" for x in a]})
    assert likely_leaks(flat, np.arange(500) < 250, "classification") == []


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_counter_is_kept_only_if_it_is_a_setting_that_the_target_follows(shuffled):
    rng, steps = np.random.default_rng(0), np.arange(1, 301)
    x, noise = rng.normal(size=(2, 300))
    cases = {
        "swept": (x, np.sin(steps / 40) + noise / 20),
        "unrelated": (x, x + noise),
        "sorted by the target": (x, np.sort(noise)),
        "sorted by its class": (x, np.sort(noise) > 0),
        "sorted by an input": (np.sort(x), np.sort(x) + noise / 5),
    }
    for name, (other, y) in cases.items():
        table = pd.DataFrame({"heat": steps, "other": other, "y": y})
        table = table.sample(frac=1, random_state=0) if shuffled else table
        role = Job.of(table, {}).prepare().table.roles["heat"]
        assert role == ("input" if name == "swept" else "identifier"), name

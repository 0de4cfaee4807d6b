"""Slips are clipped, and real large values are not."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from command import normal, predicted, run_json, write
from exported import Compiled, check_onnx

import deltarule
from deltarule import MLPClassifier, MLPRegressor, TabularRegressor
from deltarule.data.outliers import clipped, target_slips

SMALL = {"recipes": [{"width": 32, "depth": 2, "epochs": 20}], "n_folds": 3, "random_state": 0}
REGRESSORS = [
    MLPRegressor(hidden_layer_sizes=32, learning_rate_init=0.01, random_state=0),
    TabularRegressor(**SMALL),
]
X = normal(600, 3)
Y = X @ [1, 2, 3]


def slipped(values, value=1e7):
    values = values.copy()
    values[77] = value
    return values


def slip_rows(y):
    y = np.asarray(y, float)[:, None]
    return np.flatnonzero(clipped(y, target_slips(None, y, [0])) != y).tolist()


@pytest.mark.parametrize(("column", "value"), [("y", 1e6), ("a", 1e7), ("a", -900)])
def test_a_slip_is_named_and_does_no_harm(column, value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = dict(zip("abc", X.T, strict=True)) | {"y": Y}
    write("clean.csv", **columns)
    write("t.csv", **columns | {column: slipped(columns[column], value)})
    flags = "--hidden", 32, "--learning-rate", 0.01, "-o", "m"
    record = run_json("train", "t.csv", *flags)
    assert [c["column"] for c in record["plan"] if c["topic"] == "slip"] == [column]
    assert (column == "y") == any("1000000 on line 79" in note for note in record["notes"])
    assert run_json("evaluate", "m", "clean.csv")["model"]["r2"] > 0.99
    assert record["rows"] == run_json("evaluate", "m", "t.csv")["rows"] == 600
    assert abs(float(predicted("m", "t.csv")["y"][77]) - Y[77]) < 10
    kept = run_json("train", "t.csv", *flags, "--use", column)
    assert "slip" not in {choice["topic"] for choice in kept["plan"]}


@pytest.mark.parametrize("model", REGRESSORS)
def test_fit_withstands_a_wild_target_or_input(model, caplog):
    assert model.fit(X, slipped(Y)).score(X, Y) > 0.97
    assert "10000000 on position 77" in caplog.text
    assert model.fit(slipped(X), Y).score(X, Y) > 0.97


def test_the_exports_clip_an_input_as_the_model_does(tmp_path):
    model = REGRESSORS[0].fit(slipped(X), Y)
    assert len(model.model_.limits) == 3
    check_onnx(model, slipped(X), tmp_path)
    Compiled(model, tmp_path).check(model, slipped(X))
    with pytest.raises(ValueError, match="infinity"):
        model.predict(slipped(X, np.inf))


@pytest.mark.parametrize(
    ("n_rows", "slips"), [(600, [1e6] * 6), (600, [1e6, -3e7]), (20, [1e6]), (600, [-9999] * 5)]
)
def test_every_slip_is_found(n_rows, slips):
    assert slip_rows(np.r_[slips, Y[:n_rows]]) == [*range(len(slips))]


@pytest.mark.parametrize("fit", [REGRESSORS[0].fit, lambda X, y: deltarule.train(X.assign(y=y))])
def test_a_row_that_is_far_out_in_an_input_and_the_target_is_real(fit):
    size = pd.DataFrame({"size": np.r_[900, 1200, 1500, 50 + 10 * X[:, 0]]})
    assert fit(size, 20 * size["size"]).predict(size[1:2]) == pytest.approx(24_000, rel=0.3)


def test_an_input_may_explain_even_a_lone_giant():
    y = slipped(Y)[:, None]
    assert target_slips(X, y, [0])
    assert not target_slips(np.c_[X, np.arange(600) == 77], y, [0])
    assert not target_slips(pd.DataFrame({"kind": np.where(y[:, 0] > 99, "car", "part")}), y, [0])
    assert target_slips(slipped(X), y, [0])  # The same value again is a code.


TAILS = {
    "lognormal": lambda random, n: random.lognormal(0, 2, n),
    "pareto": lambda random, n: random.pareto(1.1, n),
    "claims": lambda random, n: random.lognormal(7, 1.5, n) * (random.random(n) < 0.05),
    "total losses": lambda random, n: np.r_[[250_000] * 3, random.gamma(2, 500, n)],
    "counts": lambda random, n: random.negative_binomial(0.1, 0.1, n).astype(float),
    "flags": lambda random, n: (random.random(n) < 0.002).astype(float),
}


@pytest.mark.parametrize("tail", TAILS)
def test_a_heavy_tail_has_no_slips(tail):
    samples = (TAILS[tail](np.random.default_rng(s), n) for s in range(50) for n in (40, 300, 3000))
    assert sum(len(slip_rows(x)) > 0 for x in samples) <= 1


def test_a_flagged_peak_is_learnt_by_train_as_by_fit():
    table = pd.DataFrame({"x": normal(900), "sale": np.arange(900) % 300 == 0})
    y = np.random.default_rng(0).poisson(np.where(table.sale, 500, 100))
    model = deltarule.train(table.assign(y=y))
    assert model.predict(table[:1]) > 300
    fitted = TabularRegressor(random_state=0).fit(table, y)
    np.testing.assert_array_equal(model.predict(table), fitted.predict(table))


def test_huge_amounts_are_evidence():
    rng = np.random.default_rng(0)
    X = np.c_[rng.gamma(2, 20, 3000), rng.normal(size=3000)]
    y = rng.random(3000) < 1 / (1 + np.exp(X[:, 0] / 15 - 1))
    X[:3, 0], y[:3] = (69_000, 71_000, 74_000), True
    assert MLPClassifier(random_state=0, max_iter=60).fit(X, y).predict([[70_000, 0]])


def test_values_that_are_far_out_but_kept_are_named():
    y = np.r_[[900, 1100], Y]
    plan = TabularRegressor(**SMALL).fit(normal(602, 2), y).plan_
    assert not plan.target_limits
    assert "900 on position 0 and 1100 on position 1" in str(plan)


def test_use_spares_only_its_own_target():
    table = pd.DataFrame(X).assign(y=slipped(Y), z=slipped(Y))
    plan = deltarule.train(table, ["y", "z"], use="y", hidden=2, epochs=1).plan_
    assert [each.column for each in plan.target_limits] == [1]


def test_values_that_are_alone_only_in_their_partitions_are_real():
    table = pd.DataFrame(
        {"x": normal(2000), "y": normal(2000, seed=1) + 5000 * (np.arange(2000) % 100 == 0)}
    )
    parts = dd.from_pandas(table, npartitions=20)
    model = MLPRegressor(hidden_layer_sizes=4, random_state=0).fit(parts[["x"]], parts.y)
    assert model.predict(table[["x"]]).mean() == pytest.approx(50, rel=0.3)


def test_a_later_batch_may_have_a_wild_value():
    model = MLPRegressor(hidden_layer_sizes=32, learning_rate_init=0.01, random_state=0).fit(X, Y)
    assert model.partial_fit(slipped(X), slipped(Y)).score(X, Y) > 0.95
    assert model.partial_fit(X[:1], [1e6]).partial_fit(X[:1] * 1e7, Y[:1]).score(X, Y) > 0.9

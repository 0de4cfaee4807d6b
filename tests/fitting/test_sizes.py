"""Series of many sizes are each learnt in proportion."""

import numpy as np
import pandas as pd
import pytest
from exported import check_onnx

import deltarule
from deltarule import TabularRegressor

SMALL = {"recipes": [{"width": 32, "depth": 2, "epochs": 10}], "n_folds": 3, "random_state": 0}


def panel():
    levels = [pd.date_range("2021", periods=70, freq="W"), range(5), range(4)]
    table = pd.MultiIndex.from_product(levels, names=["week", "store_id", "item"]).to_frame(False)
    size = 3.0**table.store_id * 5.0**table.item
    table = table.assign(
        store_id="s" + table.store_id.astype(str), item="i" + table.item.astype(str)
    )
    return table, size, np.random.default_rng(0).normal(size=len(table))


def test_the_smallest_series_has_the_relative_error_and_interval_of_the_largest(tmp_path):
    X, size, noise = panel()
    model = TabularRegressor(**SMALL).fit(X[:1200], (size * (1 + noise / 10))[:1200], time="week")
    assert model.plan_.size_columns == ["store_id", "item"]
    assert np.abs(model.predict(X[1200:]) / size[1200:] - 1).max() < 0.1
    widths = np.diff(model.predict_interval(X[1200:]))[:, 0] / size[1200:]
    assert widths.between(0.25, 0.6).all()
    assert model.contributions(X[:9]).sum(axis=1).to_numpy() == pytest.approx(model.predict(X[:9]))
    assert model.predict(X.iloc[7].to_dict()) == pytest.approx(model.predict(X)[7], rel=1e-4)
    check_onnx(model, X, tmp_path)


@pytest.mark.parametrize("kind", ["errors of one size", "like sizes"])
def test_other_panels_are_left_alone(kind):
    X, size, noise = panel()
    y = size**0.2 * (1 + noise / 10) if kind == "like sizes" else 3.5 + 99 * (X.item > "i1") + noise
    assert TabularRegressor(**SMALL).fit(X, y.abs()).plan_.size_columns == []


def test_a_panel_gets_true_advice(caplog, one_recipe):
    X, _, noise = panel()
    store = X.store_id + X.item
    table = X[["week"]].assign(store_id=store, y=100 * store.factorize()[0] + noise)
    deltarule.train(table, "y", time="week")
    assert "leak" not in caplog.text
    assert "group=" not in caplog.text
    with pytest.raises(ValueError, match="give `time` alone"):
        deltarule.train(table, "y", time="week", group="store_id")
    deltarule.train(table.drop(columns="week"), "y")
    assert "group='store_id'" in caplog.text


def test_new_shops_get_the_size_that_their_area_tells():
    rng, shop = np.random.default_rng(0), np.arange(3000) // 50
    X = pd.DataFrame({"shop": [f"s{n}" for n in shop], "area": rng.lognormal(5, 1.5, 60)[shop]})
    y = X.area * rng.lognormal(0, 0.05, 3000)
    assert TabularRegressor(**SMALL).fit(X, y).plan_.size_columns == []
    assert TabularRegressor(**SMALL).fit(X[["shop"]], y).plan_.size_columns == ["shop"]

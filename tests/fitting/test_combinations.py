"""Inputs made from two columns: found where they matter, absent elsewhere, and honest."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import deltarule
from deltarule import TabularClassifier, TabularRegressor
from deltarule.data.combination_search import Rows, find_combinations
from deltarule.export import onnx_inputs

QUICK = {"recipes": [{"width": 32, "depth": 2, "epochs": 10}], "random_state": 0}


def accounts(n_rows, seed):
    """A firm fails if its books do not balance: `paid` is then a little off `billed`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.lognormal(0, 2, (n_rows, 4)), columns=["age", "billed", "staff", "paid"])
    y = rng.random(n_rows) < 0.3
    X["paid"] = X.billed * np.where(y, rng.uniform(0.97, 0.99, n_rows), 1)
    return X, y


def orders(n_rows, seed):
    """Each product has a price of its own in each shop."""
    rng, prices = np.random.default_rng(seed), np.random.default_rng(9).normal(size=(30, 30))
    shop, product = rng.integers(0, 30, (2, n_rows))
    X = pd.DataFrame({"shop": [f"s{s}" for s in shop], "product": [f"p{p}" for p in product]})
    X["size"] = rng.normal(size=n_rows)
    return X, prices[shop, product] + X["size"].to_numpy() + rng.normal(0, 0.2, n_rows)


@pytest.fixture(scope="module")
def of_numbers():
    return TabularClassifier(**QUICK).fit(*accounts(1500, 0))


@pytest.fixture(scope="module")
def of_categories():
    return TabularRegressor(**QUICK).fit(*orders(4000, 0))


@pytest.fixture(params=["of_numbers", "of_categories"])
def model_and_rows(request):
    """The rows have gaps, zeros to divide by, a huge value and unseen levels."""
    if request.param == "of_numbers":
        X = accounts(700, 1)[0]
        X.loc[0, "paid"], X.loc[1, ["billed", "paid"]], X.loc[2, "paid"] = np.nan, 0, 0
        X.loc[3, ["billed", "paid"]] = 1e300
    else:
        X = orders(700, 1)[0]
        X.loc[0, "shop"], X.loc[1, "product"] = "new", None
    return request.getfixturevalue(request.param), X


def estimates(model, X):
    return model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)


def test_a_ratio_that_networks_miss_is_found_and_named(of_numbers):
    assert of_numbers.score(*accounts(1000, 1)) > 0.99
    assert "billed / paid" in of_numbers.plan_.combinations
    assert "'billed / paid'" in str(of_numbers.plan_)


def test_a_cross_of_categories_is_found_and_its_errors_are_not_flattered(
    of_categories, monkeypatch
):
    X, y = orders(3000, 1)
    error = np.std(of_categories.predict(X) - y)
    monkeypatch.setattr("deltarule.fitting.combining.find_combinations", lambda *_: [])
    without = TabularRegressor(**QUICK).fit(*orders(4000, 0))
    assert error**2 < np.var(without.predict(X) - y) / 2
    assert "mean target by shop and product" in of_categories.plan_.combinations
    assert np.std(of_categories.out_of_fold_ - orders(4000, 0)[1]) > 0.95 * error
    low, high = of_categories.predict_interval(X, 0.9).T
    assert 0.88 < np.mean((low <= y) & (y <= high)) < 0.98


def test_no_table_holds_the_target_of_one_row(of_categories):
    encoding, X = of_categories.model_.encoding, orders(4000, 0)[0]
    name = "mean target by shop and product"
    is_alone = X.groupby(["shop", "product"])["size"].transform("count") == 1
    means = encoding.fitted_cells(encoding.read(X))[name]
    assert is_alone.any()
    assert ((means == 0) == is_alone).all()


def test_how_common_a_level_is_can_be_an_input():
    rng = np.random.default_rng(0)
    sizes = rng.integers(3, 12, 600)
    codes = rng.choice(600, 4000, p=sizes / sizes.sum())
    y = sizes[codes] + rng.normal(0, 12, 4000)
    errors, folds = y[:, None] - y.mean(), np.arange(4000) % 5
    found = find_combinations(Rows({}, {"page": codes}, errors, errors, np.ones(4000), folds), 25)
    assert found[0].combination.name == "rows by page"
    # A training row does not count itself, nor the rest of its fold.
    assert found[0].values[0] == np.sum((codes == codes[0]) & (folds != 0))


@pytest.mark.parametrize("seed", range(3))
def test_an_ordinary_table_has_none(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(2000, 12))).add_prefix("x")
    X["town"], X["trade"] = (rng.integers(0, 40, 2000).astype(str) for _ in range(2))
    X[["town", "trade"]] = "level " + X[["town", "trade"]]
    y = X.x0 + np.abs(X.x1) + (X.town < "level 2") + rng.normal(size=2000)
    assert TabularRegressor(**QUICK).fit(X, y).plan_.combinations == []


def test_shuffled_targets_score_at_chance_out_of_fold():
    X, y = accounts(1500, 0)
    X, y = X.join(orders(1500, 0)[0]), np.random.default_rng(0).permutation(y)
    model = TabularClassifier(**QUICK).fit(X, y)
    assert model.plan_.combinations == []
    assert roc_auc_score(y, model.out_of_fold_[:, 1]) < 0.55


@pytest.mark.parametrize("are_copies", [False, True])
def test_means_of_levels_do_not_give_away_the_targets_of_groups_or_copies(are_copies):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(300), 10)
    X = pd.DataFrame({name: rng.integers(0, 60, 300)[groups] for name in ("clinic", "doctor")})
    X = "number " + X.astype(str)
    X["x"] = rng.normal(size=300)[groups] if are_copies else rng.normal(size=3000)
    y = (rng.random(300) < 0.5)[groups]
    model = TabularClassifier(preset="fast", random_state=0)
    model.fit(X, y, groups=None if are_copies else groups)
    assert roc_auc_score(y, model.out_of_fold_[:, 1]) < 0.65  # Of 300 groups, stopped at its best.


@pytest.mark.parametrize("effect", [0, 0.7])
def test_scores_of_thin_levels_do_not_give_away_held_out_targets(effect, monkeypatch):
    """With no effect, means are forced on the networks. With one, the levels get scores."""
    monkeypatch.setattr("deltarule.data.combination_search.CLEAR", 99 if effect else -99)
    monkeypatch.setattr("deltarule.data.combination_search.LIKELY", -99)
    rng = np.random.default_rng(0)
    shop, till = rng.integers(0, 500, 8000), rng.integers(0, 3, 8000)
    X = "number " + pd.DataFrame({"shop": shop, "till": till}).astype(str)
    X["x"] = rng.normal(size=8000)
    y = effect * rng.normal(size=500)[shop] + rng.normal(size=8000)
    model = TabularRegressor(preset="fast", random_state=0).fit(X[:3000], y[:3000])
    assert r2_score(y[:3000], model.out_of_fold_) < model.score(X[3000:], y[3000:]) + 0.05


def test_a_folds_own_rows_have_no_say_in_what_it_chooses():
    rng, folds = np.random.default_rng(0), np.arange(5000) % 5
    a, b, errors = rng.normal(size=(3, 5000))
    errors = (errors + 3 * a * b * (folds == 2))[:, None]
    found = find_combinations(Rows({"a": a, "b": b}, {}, errors, errors, np.ones(5000), folds), 25)
    assert found[0].combination.name == "a * b"
    assert found[0].is_chosen.tolist() == [True, True, False, True, True]


def test_a_member_has_no_weight_on_what_its_fold_did_not_choose(monkeypatch):
    def but_for_the_first_fold(*arguments):
        return [f._replace(is_chosen=np.arange(5) > 0) for f in find_combinations(*arguments)]

    monkeypatch.setattr("deltarule.fitting.combining.find_combinations", but_for_the_first_fold)
    model = TabularClassifier(preset="fast", random_state=0).fit(*accounts(1000, 0))
    width = 4 * len(model.plan_.combinations)
    used = [member["weights.0"][-width:].any() for member in model.model_.members]
    assert width
    assert used == [False, True, True, True, True]


def test_a_forecast_has_none():
    X, y = accounts(1000, 0)
    assert TabularClassifier(**QUICK).fit(X, y, time=np.arange(1000)).plan_.combinations == []


def test_they_are_found_beside_the_users_validation_rows():
    X_val, y_val = accounts(400, 2)
    model = TabularClassifier(**QUICK).fit(*accounts(1500, 0), X_val=X_val, y_val=y_val)
    assert model.score(*accounts(1000, 1)) > 0.99


@pytest.mark.filterwarnings("ignore::deltarule.DriftWarning")
def test_requests_files_and_onnx_give_one_answer(model_and_rows, tmp_path):
    model, X = model_and_rows
    expected = estimates(model, X)
    np.testing.assert_allclose(estimates(model, X[:9].to_dict("records")), expected[:9], atol=1e-5)

    model.save(tmp_path / "model.safetensors")
    loaded = deltarule.load(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(estimates(loaded, X), expected)
    assert loaded.plan_.combinations == model.plan_.combinations

    model.export(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    name = "probabilities" if hasattr(model, "classes_") else "prediction"
    (exported,) = session.run([name], onnx_inputs(model, X))
    np.testing.assert_allclose(exported.reshape(len(X), -1)[:, -1], expected, atol=1e-4)


def test_contributions_go_to_the_columns_that_were_combined(of_numbers, of_categories):
    sizes = of_numbers.contributions(accounts(300, 1)[0]).abs().mean()
    assert min(sizes.billed, sizes.paid) > 3 * max(sizes.age, sizes.staff)
    X = orders(300, 1)[0]
    parts = of_categories.contributions(X)
    np.testing.assert_allclose(parts.sum(axis=1), of_categories.predict(X), atol=1e-5)
    assert parts["shop"].corr(parts["product"]) > 0.5


def test_a_column_that_is_as_in_the_background_has_no_part(of_numbers, of_categories):
    row = accounts(1, 1)[0]
    changed = of_numbers.contributions(row.assign(paid=row.billed * 0.98), background=row).iloc[0]
    assert abs(changed.billed) < 1e-4 < 1 < abs(changed.paid)
    row = orders(1, 1)[0]
    changed = of_categories.contributions(row.assign(shop="s3"), background=row).iloc[0]
    assert abs(changed["product"]) < 1e-4 < 0.05 < abs(changed.shop)


def test_a_damaged_combination_is_refused(of_numbers, of_categories):
    encoding = of_categories.model_.encoding
    table = next(each for each in encoding.combinations if not each.is_arithmetic)
    for damage in {"operation": "**"}, {"keys": table.keys[::-1]}, {"table": table.table[1:]}:
        with pytest.raises(ValueError, match="is not valid"):
            replace(table, **damage)
    with pytest.raises(ValueError, match="do not suit it"):
        replace(encoding, combinations=[replace(table, columns=["shop", "size"])])

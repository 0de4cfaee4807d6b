"""The Tabular regressor's losses, its exposure, and its defaults for counts and amounts."""

import numpy as np
import pandas as pd
import pytest
from command import predicted, refusal, run, run_json
from exported import check_onnx
from numpy.testing import assert_allclose
from partitioned import in_parts, write_parts
from sklearn import config_context
from sklearn.metrics import get_scorer, mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import deltarule
from deltarule import MLPRegressor, TabularRegressor, exposure_scorer
from deltarule.training.mixing import Criterion

SMALL = {"recipes": [{"width": 32, "depth": 2, "epochs": 8}], "n_folds": 3, "random_state": 0}
POWERS = {"poisson": 1, "tweedie": 1.3, "gamma": 2}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def policies(n=4000, seed=0):
    """The table, with its claims, and each row's true rate."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.normal(size=n), "area": rng.choice(["town", "farm"], n)})
    table["years"] = rng.uniform(0.05, 2, n).round(3)
    rate = 0.2 * np.exp(table.age + (table.area == "town"))
    return table.assign(claims=rng.poisson(rate * table.years)), rate


def target_for(loss, table):
    rng, mean = np.random.default_rng(len(table)), np.exp(table.age)
    if loss == "gamma":
        return 1000 * mean * rng.gamma(2, 0.5, len(table)), 1000 * mean
    counts = rng.poisson(mean)
    return (counts, mean) if loss == "poisson" else (rng.gamma(2 * counts, 500), 1000 * mean)


@pytest.mark.parametrize("loss", POWERS)
@pytest.mark.parametrize("kind", [TabularRegressor, MLPRegressor])
def test_a_deviance_is_learnt_scored_and_exported(kind, loss, tmp_path):
    X, later = (policies(3000 + seed, seed)[0][["age", "area"]] for seed in (0, 1))
    small = SMALL if kind is TabularRegressor else {"max_iter": 30, "learning_rate": "cosine"}
    model = kind(loss=loss, tweedie_power=1.3, **small | {"random_state": 0})
    model.fit(X, target_for(loss, X)[0])
    y, mean = target_for(loss, later)
    scores = deltarule.evaluate(model, later.assign(y=y), "y")
    ours = mean_tweedie_deviance(y, model.predict(later), power=POWERS[loss])
    assert scores["model"]["deviance"] == pytest.approx(ours)
    assert ours < 1.06 * mean_tweedie_deviance(y, mean, power=POWERS[loss])
    assert scores["baseline"]["deviance"] > 1.5 * ours
    check_onnx(model, later[:50], tmp_path)


def test_absolute_error_predicts_the_median():
    X = policies()[0][["age"]]
    y = X.age + np.random.default_rng(1).exponential(2, len(X))
    X.assign(y=y).to_csv("t.csv", index=False)
    lines = run("train", "t.csv", "--loss", "absolute_error", "--folds", 2, "-o", "m").stdout
    assert lines.split()[5:7] == ["Median", "MAE"]
    assert np.mean(deltarule.load("m").predict(X) - X.age) == pytest.approx(2 * np.log(2), abs=0.1)


@pytest.mark.parametrize("device", ["numpy", "jax-cpu"])
def test_every_engine_takes_them(device):
    table = policies(300)[0]
    small = {"recipes": [{"width": 4, "depth": 1, "epochs": 1}], "n_folds": 2, "random_state": 0}
    X, y = table.drop(columns="claims"), table.claims
    models = (TabularRegressor(loss="tweedie", device=d, **small) for d in ("cpu", device))
    assert_allclose(*(m.fit(X, y, exposure="years").predict(X) for m in models), rtol=5e-3)


@pytest.mark.parametrize(
    ("loss", "lowest", "message"),
    [("poisson", -1, "no negative"), ("tweedie", -1, "no negative"), ("gamma", 0, "above 0")],
)
def test_impossible_targets_are_refused(loss, lowest, message):
    with pytest.raises(ValueError, match=message):
        TabularRegressor(loss=loss).fit(np.eye(3), [lowest, 1, 2])


@pytest.mark.parametrize("loss", ["auto", "squared_error", "tweedie"])
def test_predictions_are_in_proportion_to_the_exposure(loss, tmp_path):
    table, (later, rate) = policies()[0], policies(2000, seed=1)
    model = TabularRegressor(loss=loss, **SMALL)
    model.fit(table.drop(columns="claims"), table.claims, exposure="years")
    rates = model.predict(later, exposure=1)
    assert np.abs(rates - rate).mean() < 0.2 * rate.mean()
    assert_allclose(model.predict(later), rates * later.years)
    assert_allclose(model.predict(later.assign(months=12.0), exposure="months"), 12 * rates)
    model.save("m")
    assert_allclose(deltarule.load("m").predict(later), model.predict(later))
    check_onnx(model, later[:50], tmp_path)
    guess = table.claims.sum() / table.years.sum() * later.years
    baseline = deltarule.evaluate(model, later)["baseline"]
    assert baseline["mae"] == pytest.approx(np.abs(guess - later.claims).mean())


def test_an_exposure_may_be_values_beside_an_array():
    table = policies(1000)[0]
    X, years = table[["age"]].to_numpy(), table.years.to_numpy()
    given = TabularRegressor(**SMALL).fit(X, table.claims, exposure=years)
    named = TabularRegressor(**SMALL).fit(table[["age", "years"]], table.claims, exposure="years")
    assert_allclose(given.predict(X, exposure=years), named.predict(table))
    assert given.score(X, table.claims, exposure=years) == named.score(table, table.claims)
    assert given.n_features_in_ == 1
    assert given.permutation_importances(X, table.claims, exposure=years).min() > 0
    given.report(X, table.claims, "r.html", exposure=years)
    with pytest.raises(ValueError, match="needs them here too"):
        given.predict(X)
    with pytest.raises(ValueError, match="fitted without"):
        TabularRegressor(**SMALL).fit(X, table.claims).predict(X, exposure=years)


DEVIANCE = "neg_mean_poisson_deviance"


@pytest.mark.parametrize(
    ("scoring", "in_pipeline"),
    [
        (DEVIANCE, False),
        (DEVIANCE, True),
        (None, False),
        # scikit-learn 1.6 routes nothing to a pipeline's own `score` in a search.
        pytest.param(None, True, marks=pytest.mark.latest_sklearn),
    ],
)
def test_values_of_an_exposure_are_scored_as_its_column_is(scoring, in_pipeline):
    table = policies(400)[0]
    X, y, years = table[["age"]].to_numpy(), table.claims, table.years.to_numpy()
    model, options = TabularRegressor(**SMALL), {"cv": 2, "error_score": "raise"}
    expected = cross_val_score(
        model, table[["age", "years"]], y, scoring=scoring, params={"exposure": "years"}, **options
    )
    options["scoring"] = scoring and exposure_scorer(scoring)
    model = make_pipeline(FunctionTransformer(), model) if in_pipeline else model
    with config_context(enable_metadata_routing=True):
        assert_allclose(
            cross_val_score(model, X, y, params={"exposure": years}, **options), expected
        )
        search = GridSearchCV(model, {}, **options).fit(X, y, exposure=years)
    assert search.best_score_ == pytest.approx(expected.mean())


def test_an_exposure_is_routed_beside_weights_to_several_scorers():
    table, halves = policies(400)[0], [(np.arange(200), np.arange(200, 400))]
    X, y, given = (
        table[["age"]],
        table.claims,
        {"exposure": table.years, "sample_weight": table.age},
    )
    with config_context(enable_metadata_routing=True):
        model = TabularRegressor(**SMALL).set_fit_request(sample_weight=False)
        scorers = {
            name: exposure_scorer(get_scorer(DEVIANCE).set_score_request(sample_weight=is_weighted))
            for name, is_weighted in [("weighted", True), ("plain", False)]
        }
        search = GridSearchCV(model, {}, scoring=scorers, cv=halves, refit=False).fit(X, y, **given)
    said = model.fit(X[:200], y[:200], exposure=table.years[:200]).predict(
        X[200:], table.years[200:]
    )
    for name, weights in ("weighted", table.age[200:]), ("plain", None):
        deviance = mean_tweedie_deviance(y[200:], said, sample_weight=weights, power=1)
        assert search.cv_results_[f"mean_test_{name}"] == pytest.approx(-deviance)


def test_a_scorer_that_gets_no_exposure_says_what_to_do():
    table, model = policies(200)[0], TabularRegressor(**SMALL)
    given = {"params": {"exposure": table.years}, "cv": 2, "error_score": "raise"}
    with (
        config_context(enable_metadata_routing=True),
        pytest.raises(ValueError, match="exposure_scorer"),
    ):
        cross_val_score(model, table[["age"]], table.claims, scoring=DEVIANCE, **given)
    with pytest.raises(ValueError, match="metadata routing"):
        cross_val_score(
            model, table[["age"]], table.claims, scoring=exposure_scorer(DEVIANCE), **given
        )


@pytest.mark.parametrize(("bad", "message"), [(-1, "has -1"), (np.nan, "a missing value")])
def test_a_bad_exposure_is_named(bad, message):
    table = policies(50)[0]
    table.loc[7, "years"] = bad
    with pytest.raises(ValueError, match=f"'years' .*{message}"):
        TabularRegressor().fit(table[["age", "years"]], table.claims, exposure="years")


def test_the_command_takes_an_exposure():
    table = policies(1500)[0]
    table.loc[[3, 9], "years"] = 0, np.nan
    table.to_csv("t.csv", index=False)
    result = run("train", "t.csv", "--exposure", "years", "--folds", 2, "-o", "m")
    assert "Left out 2 rows whose exposure is 0 or missing, first line 5" in result.stderr
    assert result.stdout.split()[5:9] == ["Mean", "rate", "Poisson", "deviance"]
    assert run_json("evaluate", "m", "t.csv")["rows"] == 1498
    table[:5].to_csv("new.csv", index=False)
    claims = predicted("m", "new.csv").claims.astype(float)
    assert_allclose(claims, deltarule.load("m").predict(table[:5]))
    assert claims[3] == 0
    assert "a missing value on line 11" in refusal("predict", "m", "t.csv")
    table.assign(claims=table.claims.mask(table.index == 1, -1)).to_csv("slip.csv", index=False)
    assert "cannot have the target on line 3" in run("evaluate", "m", "slip.csv").stderr
    run("report", "m", "t.csv", "-o", "r.html")
    assert "does not apply" in refusal("train", "t.csv", "--exposure", "years", "--hidden", 4)


def test_partitions_have_their_exposure_too():
    table, rate = policies()
    write_parts("parts", table, 3)
    lazy = in_parts(table, "age")
    for model in (
        deltarule.train("parts", "claims", exposure="years", folds=2),
        TabularRegressor(**SMALL).fit(lazy[["age", "area"]], lazy.claims, exposure=lazy.years),
    ):
        assert np.abs(model.predict(table, exposure=1) - rate).mean() < 0.2 * rate.mean()


@pytest.mark.parametrize(("amounts", "loss"), [(False, "poisson"), (True, "tweedie")])
def test_a_target_that_is_mostly_zero_gets_positive_and_balanced_predictions(amounts, loss):
    table, later = policies(8000)[0], policies(20_000, seed=1)[0]
    rng = np.random.default_rng(0)
    y, true = (rng.gamma(2 * t.claims, 500) if amounts else t.claims for t in (table, later))
    model = TabularRegressor(random_state=0).fit(table.drop(columns="claims"), y)
    assert model.model_.loss[0] == loss
    said = model.predict(later)
    assert said.min() > 0
    for rows in np.array_split(np.argsort(said), 5):
        assert said[rows].sum() == pytest.approx(np.asarray(true)[rows].sum(), rel=0.25)


def test_the_default_predicts_the_mean_of_a_target_with_rare_large_values():
    """Under 3% of the rows lie past the quantiles that the members also learn."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"risky": rng.random(20_000) < 0.5})
    y = rng.normal(size=len(X)) + 40 * X.risky * (rng.random(len(X)) < 0.025)
    model = TabularRegressor(**SMALL).fit(X, y)
    assert_allclose(model.predict({"risky": [False, True]}), y.groupby(X.risky).mean(), atol=0.2)


def test_rows_of_almost_no_weight_do_not_spoil_the_fit():
    X, weights = policies(1000)[0][["age"]], np.arange(1000) % 2
    model = TabularRegressor(random_state=0).fit(X, X.age.where(weights > 0, 1e3), weights + 1e-9)
    assert np.std(model.predict(X) - X.age) < 0.1


def test_each_of_several_targets_keeps_its_name_and_its_sign(tmp_path):
    table = policies()[0]
    X, Y = table[["age"]], pd.DataFrame({"profit": -table.age, "claims": np.maximum(table.age, 0)})
    model = TabularRegressor(**SMALL).fit(X, Y)
    for said in model.predict(X), model.predict_interval(X)[..., 0]:
        assert said[:, 0].min() < said[:, 1].min() == 0
    check_onnx(model, X[:200], tmp_path)
    assert deltarule.evaluate(model, X.join(Y[["claims", "profit"]]))["model"]["r2"] > 0.95
    assert_allclose(model.contributions(X, output="profit").sum(axis=1), model.predict(X)[:, 0])


def test_the_mix_follows_the_loss():
    true = np.random.default_rng(0).exponential(size=(20_000, 1))
    residuals = np.array([0.5 - true, 1.5 - true])  # Two constants, about a mean of 1.
    for loss, best in ("absolute_error", np.log(2)), ("gamma", 1), ("squared_error", 1):
        shares = Criterion(true, None, (loss, 0.0)).best_mix(residuals)
        assert shares @ [0.5, 1.5] == pytest.approx(best, abs=0.02)


def test_tuning_follows_the_loss():
    table = policies(400)[0]
    X, y, default = table.drop(columns="claims"), table.claims, TabularRegressor(**SMALL)
    found = deltarule.tune(default, X, y, 60, exposure="years", max_trials=2)
    out_of_fold = default.fit(X, y, exposure="years").out_of_fold_
    assert found.trials.error[0] == pytest.approx(mean_tweedie_deviance(y, out_of_fold, power=1))
    assert "deviance" in found.scores.model

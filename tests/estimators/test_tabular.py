from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import deltarule
from deltarule import TabularClassifier, TabularRegressor, clock
from deltarule.training import ensemble
from deltarule.training.mixing import apportioned
from deltarule.training.portfolio import PORTFOLIO, default_recipes

SMALL = {"recipes": [{"width": 32, "depth": 2, "epochs": 10}], "n_folds": 3, "random_state": 0}


def untidy(n=1500, seed=0):
    """Every kind of column, and a signal that needs each. The noise has a deviation of 0.3."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "skewed": rng.lognormal(0, 2, n),
            "gappy": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
            "flag": rng.random(n) < 0.5,
            "colour": rng.choice(["red", "green", None], n),
            "shop": [f"shop {i}" for i in rng.integers(0, 30, n)],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, n), "D"),
            "constant": 7,
        }
    )
    signal = np.log(X.skewed) / 2 + X.gappy.fillna(2) + X.flag + 2 * (X.colour == "red")
    signal += X.shop.str.endswith("7") * 3 + (X.day.dt.day_of_week > 4)
    return X, (signal + rng.normal(0, 0.3, n)).rename("y")


@pytest.fixture(scope="module")
def model():
    return TabularRegressor(random_state=0).fit(*untidy())


def test_the_defaults_learn_from_every_kind_of_column(model):
    X, y = untidy(seed=1)
    assert np.sqrt(np.mean((model.predict(X) - y) ** 2)) < 0.4
    importances = model.permutation_importances(X[:500], y[:500], n_repeats=1)
    assert importances["constant"] == 0
    assert (importances.drop("constant") > 0.1).all()


def test_intervals_cover_what_they_claim(model):
    X, y = untidy(3000, seed=2)
    for coverage in 0.5, 0.9:
        low, high = model.predict_interval(X, coverage).T
        assert coverage - 0.02 < ((low <= y) & (y <= high)).mean() < coverage + 0.08


def test_intervals_follow_the_weights():
    rng = np.random.default_rng(0)
    X, noisy = rng.normal(size=(3000, 2)), rng.random(3000) < 0.5
    y = X[:, 0] + rng.normal(size=3000) * np.where(noisy, 5, 0.3)

    def bounds(weights):
        return TabularRegressor(**SMALL).fit(X, y, weights).predict_interval(X)

    assert np.diff(bounds(np.where(noisy, 1e-4, 1))).mean() == pytest.approx(2 * 1.645 * 0.3, 0.15)
    assert_allclose(bounds(np.full(3000, 2)), bounds(None), atol=1e-3)


def test_columns_go_by_name_and_a_missing_one_is_named(model):
    X, _ = untidy(50)
    assert_array_equal(model.predict(X[X.columns[::-1]].assign(extra="x")), model.predict(X))
    with pytest.raises(ValueError, match=r"lacks a column .*'shop'"):
        model.predict(X.drop(columns="shop"))
    with pytest.raises(
        ValueError, match="'skewed' held numbers in training, but here it has 'lots'"
    ):
        model.predict(X.assign(skewed="lots"))


@pytest.mark.filterwarnings("ignore::deltarule.DriftWarning")
def test_unseen_categories_new_gaps_and_outliers_give_sane_predictions(model):
    X, y = untidy(50)
    changes = {"shop": "new", "colour": "blue", "skewed": np.nan, "flag": None, "day": pd.NaT}
    for change in [*({name: value} for name, value in changes.items()), {"gappy": 1e300}]:
        predicted = model.predict(X.assign(**change))
        assert (abs(predicted - y.mean()) < 6 * y.std()).all(), change


def test_it_saves_whole(model, tmp_path):
    X, _ = untidy(50)
    model.save(tmp_path / "m")
    assert_array_equal(
        deltarule.load(tmp_path / "m").predict_interval(X), model.predict_interval(X)
    )


def test_pandas_polars_text_dates_and_any_thread_count_agree():
    X, y = untidy(300)
    expected = TabularRegressor(**SMALL, n_threads=1).fit(X, y).predict(X)
    as_text = X.assign(day=X.day.dt.strftime("%Y-%m-%d"), shop=X.shop.astype("category"))
    nullable = X.convert_dtypes()
    for same in pl.from_pandas(X), as_text, nullable, X.to_numpy():
        assert_array_equal(
            TabularRegressor(**SMALL, n_threads=2).fit(same, y).predict(same), expected
        )


def test_rows_given_as_lists_keep_the_type_of_each_cell():
    X, y = untidy(300)
    rows = X.drop(columns="day").fillna({"colour": "none"}).to_numpy()
    fitted = TabularRegressor(**SMALL).fit(rows.tolist(), y)
    assert_array_equal(fitted.predict(rows.tolist()), fitted.predict(rows))


def test_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 3))
    true = 1 / (1 + np.exp(-2 * x[:, 0]))
    y = np.where(rng.random(len(x)) < true, "yes", "no")
    fitted = TabularClassifier(**SMALL).fit(x[:3000], y[:3000])
    assert abs(fitted.predict_proba(x[3000:])[:, 1] - true[3000:]).mean() < 0.03


def test_weights_shift_the_answer_and_rows_of_no_weight_do_not_count():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 2)), rng.random(1000) < 0.1
    balanced = TabularClassifier(**SMALL, class_weight="balanced").fit(X, y)
    assert balanced.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.06)
    weights = np.arange(1000) < 200
    weighted = TabularRegressor(**SMALL).fit(X, np.where(weights, X[:, 0], 1e9), weights)
    assert_allclose(
        weighted.predict(X), TabularRegressor(**SMALL).fit(X[:200], X[:200, 0]).predict(X)
    )


def test_groups_keep_a_subject_from_validating_on_itself():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(60), 10)
    X = pd.DataFrame(rng.normal(size=(60, 4))[subjects]).assign(subject=subjects)
    y = rng.normal(size=60)[subjects] + rng.normal(size=600) / 100
    leaky = TabularRegressor(**SMALL).fit(X, y)
    honest = TabularRegressor(**SMALL).fit(X, y, groups="subject")
    assert np.std(leaky.out_of_fold_ - y) < 0.5 * y.std()
    assert np.std(honest.out_of_fold_ - y) > 0.9 * y.std()
    assert honest.predict(X.drop(columns="subject")).shape == (600,)


def test_with_time_no_row_is_validated_by_its_neighbours():
    days = np.arange(1000)
    X, y = pd.DataFrame({"day": days}), np.random.default_rng(0).normal(size=25)[days // 40]
    y += days / 1e6
    by_row = TabularRegressor(**SMALL | {"n_folds": 5}).fit(X, y).out_of_fold_
    by_period = TabularRegressor(**SMALL | {"n_folds": 5}).fit(X, y, time="day").out_of_fold_
    assert np.std(by_row - y) < 0.7 * y.std() < np.std(by_period - y)


def test_a_time_limit_hurries_the_schedule_to_its_end(monkeypatch):
    heard = []
    monkeypatch.setattr(clock, "now", lambda: len(heard))  # An epoch takes a second.
    fitted = TabularRegressor(time_limit=10, callbacks=[heard.append]).fit(*untidy(300))
    assert 8 < len(heard) <= 11
    assert heard[-1].learning_rate < heard[2].learning_rate / 50
    assert len(fitted.recipes_) == 1


def test_sharp_thresholds_are_found_but_not_in_noise():
    rng = np.random.default_rng(0)
    X, noise = (
        pd.DataFrame({"a": 1.7e9 + rng.uniform(0, 100, 2000), "b": rng.random(2000)}),
        rng.normal(size=2000),
    )

    def steps(y):
        return [
            e.numbers[0].steps.tolist()
            for e in TabularRegressor(**SMALL).fit(X, y).model_.encoding.encoders
        ]

    assert steps(noise) == [[], []]
    assert steps(noise + 5 * (X.a > 1.7e9 + 40)) == [[pytest.approx(1.7e9 + 40, abs=0.3)], []]


def test_a_holiday_is_learnt_across_leap_years():
    days = pd.Series(pd.date_range("2011-01-01", "2024-12-31"), name="day")
    holiday = ((days.dt.month == 12) & (days.dt.day == 25)).to_numpy()
    past = (days.dt.year < 2023).to_numpy()
    fitted = TabularRegressor(**SMALL).fit(days[past].to_frame(), 10.0 * holiday[past])
    predicted = fitted.predict(days[~past].to_frame())
    assert predicted[holiday[~past]].min() > 5 > predicted[~holiday[~past]].max()
    assert predicted.min() >= 0


def test_predictions_may_pass_the_training_range():
    x = np.linspace(0, 1, 600)[:, None]
    assert TabularRegressor(**SMALL).fit(x, 10 * x[:, 0]).predict([[1.2]]) > 10


def test_the_default_mixes_several_recipes_and_beats_the_fast_preset():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4500, 6))
    truth = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2])
    y = truth[:500] + rng.normal(0, 0.5, 500)
    default, fast = (
        TabularRegressor(preset=preset, random_state=0).fit(X[:500], y)
        for preset in ("default", "fast")
    )
    assert (len(fast.recipes_), len(fast.model_.members)) == (1, 5)
    assert len(default.recipes_) > 2
    assert len(default.model_.members) <= 20
    assert sum(default.model_.member_weights) == pytest.approx(1)
    assert default.score(X[500:], truth[500:]) > fast.score(X[500:], truth[500:])
    with pytest.raises(ValueError, match="preset"):
        TabularRegressor(preset="quick").fit(X[:500], y)


def test_a_large_table_gets_fewer_recipes():
    counts = [len(default_recipes("default", n_rows, 80)) for n_rows in (10**4, 10**5, 10**7)]
    assert counts[0] == len(PORTFOLIO) > counts[2] == 2
    assert counts == sorted(counts, reverse=True)


def test_members_are_kept_in_proportion_to_their_recipes_shares():
    assert apportioned(np.array([0.5, 0.3, 0.19, 0.01, 0]), 10, 5).tolist() == [5, 3, 2, 0, 0]
    assert apportioned(np.array([0.9, 0.1, 0]), 20, 5).tolist() == [5, 5, 0]


def test_a_recipe_that_does_not_stop_early_fits_even_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 5)), rng.normal(size=300)
    recipe = {"solver": "muon", "frequency": 15, "depth": 2, "epochs": 12}
    stopped, close = (
        TabularRegressor(recipes=[recipe | {"early_stopping": stops}], random_state=0).fit(X, y)
        for stops in (True, False)
    )
    assert stopped.score(X, y) < 0.3 < 0.8 < close.score(X, y)


def test_a_small_difference_of_like_columns_is_found():
    common, difference = np.random.default_rng(0).normal(size=(2, 1500))
    X = np.column_stack([common, common + difference / 30])
    fitted = TabularRegressor(**SMALL).fit(X[:1000], difference[:1000])
    assert fitted.score(X[1000:], difference[1000:]) > 0.98


def test_members_finish_on_their_own_folds_but_out_of_fold_predictions_do_not(monkeypatch):
    X = np.random.default_rng(0).normal(size=(600, 6))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2])
    finished = TabularRegressor(**SMALL).fit(X, y)
    monkeypatch.setattr(ensemble.Ensemble, "fine_tuned", lambda self, models, _: models)
    plain = TabularRegressor(**SMALL).fit(X, y)
    assert finished.score(X, y) > plain.score(X, y)
    assert np.ptp(finished.out_of_fold_ - plain.out_of_fold_) < 1e-9  # Each has its own total.


def test_a_run_that_overfits_noise_ends_early_and_the_next_recipe_still_runs():
    rng, heard = np.random.default_rng(0), []
    model = TabularRegressor(random_state=0, callbacks=[heard.append])
    model.fit(rng.normal(size=(300, 5)), rng.normal(size=300))
    first, second = next(pair for pair in pairwise(heard) if pair[1].epoch == 1)
    assert first.epoch < first.epochs / 2
    assert second.fraction > first.fraction


def test_awkward_tables_give_a_model_or_a_clear_message():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 2000))
    lonely = ["a"] * 10 + ["b"] * 9 + ["c"]
    assert TabularClassifier(**SMALL).fit(X, lonely).predict_proba(X).shape == (20, 3)
    assert_allclose(
        TabularRegressor(**SMALL).fit(X[:, :3], np.full(20, 4.5)).predict(X[:, :3]), 4.5
    )
    with pytest.raises(ValueError, match="No column can help"):
        TabularRegressor().fit(pd.DataFrame({"id": [f"row {i}" for i in range(20)]}), X[:, 0])
    with pytest.raises(ValueError, match="at least two different groups"):
        TabularRegressor().fit(X[:, :3], X[:, 0], groups=np.zeros(20))
    with pytest.raises(ValueError, match="A recipe has no 'wide'"):
        TabularRegressor(recipes=[{"wide": 3}]).fit(X, X[:, 0])

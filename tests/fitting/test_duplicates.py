"""Copies of a row stay together, chance repeats are ordinary, and counts are individuals."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from command import normal
from partitioned import write_parts
from sklearn.metrics import log_loss

import deltarule
from deltarule import MLPClassifier, TabularClassifier, TabularRegressor
from deltarule.data.counts import is_table_of_counts
from deltarule.data.dataset import Dataset
from deltarule.data.splits import fold_numbers, scoring_folds, validation_split
from deltarule.data.targets import for_classification
from deltarule.distributed import sample
from deltarule.fitting.planning import Wishes, plan_fit
from deltarule.workflow.training import Job

MEMORISING = {"recipes": [{"width": 64, "depth": 2, "epochs": 60, "dropout": 0}], "random_state": 0}
CHANCE = 0.5 + 3 * 0.5 / np.sqrt(250)  # Three standard errors above, for 250 coin flips.
RANDOM = np.random.RandomState
ORIGINAL = RANDOM(0).permutation(750) % 250
X, FLIPS = normal(250, 10)[ORIGINAL], (normal(250, seed=1) > 0)[ORIGINAL]
FRAME = pd.DataFrame(X).add_prefix("x")

FORMS = {
    "array": X,
    "sparse": scipy.sparse.csr_array(X * (X > 0)),
    "numbered": FRAME.assign(n=range(750)),
    "named": FRAME.assign(reference=[f"r{at * 7919 % 10007}" for at in range(750)]),
    "stamped": FRAME.assign(loaded=pd.to_datetime(np.arange(750), unit="s")),
    "exports": FRAME.assign(source=pd.Series(ORIGINAL).groupby(ORIGINAL).cumcount().astype(str)),
    "integers": (FRAME.iloc[:, :3] * 10_000).astype(int).assign(n=range(750)),
    "untidy": FRAME.mask(FRAME > 1).assign(day=pd.to_datetime(ORIGINAL, unit="D"), kind="a"),
}


def planned(X, y, *weights, **by):
    data = for_classification(Dataset.of(X, y, *weights, **by))
    return plan_fit(data, Wishes("cross_entropy", {}, holds_rows_out=True))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("by", [{}, {"groups": np.arange(750)}])
def test_no_split_parts_the_copies_of_a_row(form, by):
    data = planned(FORMS[form], FLIPS, **by).data
    folds = fold_numbers(data, 5, RANDOM(0))
    held = [np.flatnonzero(folds == fold) for fold in range(5)] + scoring_folds(data, 0)
    for rows in [*held, validation_split(data, 0.2, RANDOM(0))[1]]:
        assert set(np.bincount(ORIGINAL[rows])) == {0, 3}
        assert len(rows) == pytest.approx(150, abs=6)


@pytest.mark.parametrize("form", ["answers", "integers", "minority"])
def test_uneven_numbers_of_copies_are_found(form):
    random = RANDOM(0)
    X, times = {
        "answers": (random.randint(1, 6, (250, 20)), random.randint(6, 10, 250)),
        "integers": (random.randint(100_000, size=(250, 4)), random.randint(1, 3, 250)),
        "minority": (normal(250, 4), np.where(np.arange(250) < 8, 30, 1)),
    }[form]
    rows = np.repeat(np.arange(250), times)
    assert (planned(X[rows], rows % 2).data.copies == rows).all()


def test_copies_stay_together_across_groups_that_all_share_some():
    data = planned(X, FLIPS, groups=np.arange(750) % 20).data
    assert (pd.Series(fold_numbers(data, 5, RANDOM(0))).groupby(ORIGINAL).nunique() == 1).all()


def test_rows_that_differ_in_a_column_that_matters_are_no_copies():
    table = FRAME.assign(asked=pd.Series(ORIGINAL).groupby(ORIGINAL).cumcount())
    assert planned(table, normal(750) > -1.5).repeats is None


def test_tripled_coin_flips_score_as_chance():
    table = FORMS["named"].assign(y=FLIPS)
    score = deltarule.train(table, hidden=64, epochs=100, learning_rate=0.01).held_out_
    assert score["model"]["accuracy"] < CHANCE
    out_of_fold = TabularClassifier(**MEMORISING).fit(FORMS["numbered"], FLIPS).out_of_fold_
    assert np.mean(out_of_fold.argmax(axis=1) == FLIPS) < CHANCE


def test_copies_in_other_partitions_stay_with_their_row(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 500)
    write_parts(tmp_path / "parts", table := FRAME.assign(y=FLIPS), 3)
    score = deltarule.train(tmp_path / "parts", hidden=64, epochs=100, learning_rate=0.01).held_out_
    assert score["model"]["accuracy"] < CHANCE
    parts = dd.from_pandas(table, npartitions=3)
    fitted = TabularClassifier(**MEMORISING).fit(parts.drop(columns="y"), parts.y)
    assert max(fitted.model_.history.scores) < -0.2  # Guessing has a squared error of 0.25.


def test_intervals_from_tripled_rows_cover_new_rows():
    X, covered = normal(2250, 10), []
    for seed in range(1, 7):  # The spread of 250 errors is itself uncertain.
        y = X[:, 0] + normal(2250, seed=seed)
        fitted = TabularRegressor(**MEMORISING).fit(X[ORIGINAL], y[ORIGINAL])
        low, high = fitted.predict_interval(X[250:]).T
        covered.append(np.mean((low <= y[250:]) & (y[250:] <= high)))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("levels", [(2, 2), (4, 4), (3, 5, 4), (2,) * 8, (12, 30)])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_few_categories_repeat_by_chance(levels, noise):
    random = np.random.default_rng(0)
    codes = random.integers(0, levels, (1000, len(levels)))
    y = (codes.sum(axis=1) % 2 == 0) ^ (random.random(1000) < noise)
    assert planned(pd.DataFrame(codes).astype(str), y).repeats is None


CELLS = pd.DataFrame([(a, b) for a in "abcd" for b in "wxyz"], columns=["a", "b"])
TRUTH = RANDOM(0).permutation(np.linspace(0.08, 0.92, 16))


def counts(total):
    return pd.concat([CELLS.assign(n=total * p, y=y) for y, p in enumerate([1 - TRUTH, TRUTH])])


@pytest.mark.parametrize("table", [counts(100).round(), counts(1e6).round(), counts(1)])
def test_a_table_of_counts_gives_each_cells_share(table):
    fitted = TabularClassifier(random_state=0).fit(table[["a", "b"]], table.y, table.n)
    assert np.std(fitted.predict_proba(CELLS)[:, 1] - TRUTH) < 0.02
    assert fitted.out_of_fold_.shape == (32, 2)


def test_a_table_of_counts_is_scored_on_its_individuals():
    fitted = deltarule.train(counts(500).round(), "y", weight="n", hidden=32)
    best = np.maximum(TRUTH, 1 - TRUTH).mean()
    assert fitted.held_out_["model"]["accuracy"] == pytest.approx(best, abs=0.04)
    assert isinstance(fitted, MLPClassifier)
    assert fitted.model_.n_rows == 32


@pytest.mark.parametrize("form", ["doses", "twice", "zeros", "folder"])
def test_untidy_tables_of_counts_are_known(form, tmp_path):
    table = counts(100).round().astype({"n": int})
    write_parts(tmp_path, table, 2)
    data = {
        "doses": table.assign(dose=table.index * 10)[["dose", "n", "y"]][1:],
        "twice": pd.concat([table, table.loc[[0, 1]]]),
        "zeros": table[11:],
        "folder": tmp_path,
    }[form]
    assert Job.of(data, {"target": "y", "weight": "n"}).prepare().planned.plan.counts


@pytest.mark.parametrize("n_ages", [1, 5, 60, 1000])
@pytest.mark.parametrize("n_rows", [100, 1200])
def test_a_weighted_survey_is_no_table_of_counts(n_rows, n_ages):
    for rng in map(np.random.default_rng, range(10)):
        X, y = rng.integers(0, [10, 2, n_ages], (n_rows, 3)), rng.random(n_rows) < 0.3
        assert not planned(X, y, rng.integers(1, 6, n_rows)).plan.counts


def test_counts_can_be_overruled_either_way():
    table = counts(100).round()
    for wish in True, False:
        model = TabularClassifier(**MEMORISING, counts=wish)
        rows = table[:20] if wish else table
        assert model.fit(rows[["a", "b"]], rows.y, rows.n).plan_.counts is wish
    with pytest.raises(ValueError, match="needs the counts"):
        TabularClassifier(counts=True).fit(CELLS, TRUTH > 0.5)


def ledger(times):
    """Each payee has one fee and one account."""
    rng = np.random.default_rng(0)
    payee = rng.integers(0, 100, 1000) if times == "at random" else np.arange(1000) % 100
    fee, account = rng.uniform(5, 200, 100).round(2), rng.choice([*"wxyz"], 100)
    return pd.DataFrame({"payee": [f"P{n}" for n in payee], "fee": fee[payee], "y": account[payee]})


@pytest.mark.parametrize("times", ["at random", "evenly"])
def test_payees_that_come_back_are_learnt_and_scored_both_ways(times, one_recipe):
    model = deltarule.train(table := ledger(times))
    assert model.plan_.duplicates == "recurring"
    assert model.predict_proba(table).max(axis=1).mean() > 0.95
    assert model.held_out_["model"]["accuracy"] > 0.97
    assert model.held_out_["repeats"]["copies"] == "together"
    assert model.held_out_["repeats"]["model"]["accuracy"] < 0.55
    assert deltarule.train(table, duplicates=True).held_out_["model"]["accuracy"] < 0.55


def test_a_file_joined_twice_is_copies_though_its_rows_have_names():
    table = ledger("evenly")[:200]
    assert planned(table[["payee", "fee"]], table.y).plan.duplicates == "copies"


def test_unnamed_rows_that_may_recur_are_learnt_but_not_trusted():
    rows = np.random.default_rng(0).integers(0, 150, 1500)
    X, y = normal(3000, 6), normal(3000, seed=1) > 0
    model = TabularClassifier(**MEMORISING).fit(X[rows], y[rows])
    assert model.plan_.duplicates == "copies"
    assert model.score(X[rows], y[rows]) > 0.9
    assert log_loss(y[150:], model.predict_proba(X[150:])) < 0.9


def test_a_few_copies_follow_their_first_row():
    rows = np.r_[:250, :10]
    folds = fold_numbers(planned(normal(250, 3)[rows], rows % 2).data, 5, RANDOM(0))
    assert (folds[250:] == folds[:10]).all()
    assert np.bincount(folds) == pytest.approx(52, abs=5)


def test_an_oversampled_class_is_never_parted():
    rows = np.r_[:200, np.random.default_rng(0).integers(200, 230, 200)]
    plan = planned(normal(230, 5)[rows], rows >= 200).plan
    assert (plan.duplicates, plan.parted_copies) == ("copies", 0)


@pytest.mark.parametrize("ends", [(20_000, 90_000), (300, 850)])
def test_a_whole_number_measurement_names_nothing(ends):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"income": rng.integers(*ends, 400), "x": normal(400)})
    rows = np.repeat(np.arange(400), rng.integers(1, 8, 400))
    assert planned(table.iloc[rows], rows % 2).plan.duplicates == "copies"
    codes = table.assign(income=np.arange(400))
    assert planned(codes.iloc[rows].assign(n=0), rows % 2).plan.duplicates == "recurring"


def test_a_weighted_survey_of_amounts_is_no_table_of_counts():
    X, y = np.random.default_rng(0).integers(0, 5, (2000, 2)), normal(2000)
    assert not is_table_of_counts(Dataset.of(X, y, np.arange(1, 2001)))


def test_rows_of_different_given_times_are_no_copies():
    table = ledger("evenly")[:300].assign(month=np.arange(300) // 100)
    assert planned(table.drop(columns="y"), table.y).plan.parted_copies == 0.5
    assert planned(table.drop(columns="y"), table.y, time="month").repeats is None


def test_folds_that_part_copies_are_warned_of_and_get_a_second_score(one_recipe):
    model = deltarule.train(FRAME.assign(part=np.arange(750) % 3, y=FLIPS), fold="part")
    assert "have a repeat in another of your folds" in str(model.plan_)
    assert model.held_out_["repeats"]["model"]["accuracy"] < CHANCE

"""Dask input with no cluster."""

import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from partitioned import TINY, in_parts, table
from sklearn.metrics import log_loss

from deltarule import (
    MLPClassifier,
    MLPRegressor,
    Perceptron,
    TabularClassifier,
    TabularRegressor,
    load,
)
from deltarule.distributed import blocks, sample
from deltarule.distributed.rounds import Rounds
from deltarule.model.checkpoint import Checkpoint
from deltarule.training.loop import Loop
from deltarule.training.run import DivergenceError

NUMBERS, INPUTS = ["a", "b", "c"], ["a", "b", "c", "kind"]
TRAIN, TEST = table(12_000), table(5_000, 1)
QUICK = {"hidden_layer_sizes": 16, "max_iter": 2, "random_state": 0}


@pytest.fixture(autouse=True)
def _small_samples_and_blocks(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 1_500)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 100_000)


@pytest.fixture
def trained_on(monkeypatch):
    """For each member, the inputs, targets and weights of every row that it has been given."""
    seen, run_task = {}, blocks.run_task

    def spy(block, states, task):
        for member, rows in enumerate(map(task.rows, block.rows)):
            data = block.data
            columns = data.inputs.X[rows], data.targets[rows], data.weights[rows]
            seen.setdefault(member, []).extend(np.column_stack(columns))
        return run_task(block, states, task)

    monkeypatch.setattr(blocks, "run_task", spy)
    return seen


@pytest.mark.parametrize(
    ("model", "columns"),
    [
        (MLPClassifier(32, learning_rate="cosine", learning_rate_init=0.02, max_iter=15), NUMBERS),
        (TabularClassifier(n_folds=2, recipes=[{"width": 32, "depth": 2, "epochs": 12}]), INPUTS),
    ],
)
def test_rows_sorted_by_label_train_as_well_as_in_memory(model, columns):
    errors = []
    for rows in TRAIN, in_parts(TRAIN, "band"):
        model.set_params(random_state=0).fit(rows[columns], rows.band)
        errors.append(log_loss(TEST.band, model.predict_proba(TEST[columns])))
    assert errors[1] < 1.02 * errors[0] < 0.9


def test_an_epoch_takes_each_row_once_but_for_those_held_out(trained_on):
    X = da.arange(5_003.0, chunks=700)[:, None]
    model = MLPRegressor(**QUICK | {"max_iter": 1}, scale=False).fit(X, X[:, 0] % 2)
    assert_array_equal(np.sort(np.array(trained_on.pop(0))[:, 0]), np.arange(5_003))
    assert model.t_ == 5_003

    model.set_params(early_stopping=True).fit(X, X[:, 0] % 2)
    assert len({row[0] for row in trained_on[0]}) == len(trained_on[0]) == 5_003 - 150
    assert len(model.validation_scores_) == 1


def test_what_is_rare_is_not_missed():
    frame = TRAIN.assign(flag=0.0)
    frame.loc[7_777, "band"], frame.loc[11_111, "a"], frame.loc[99, "flag"] = "rare", np.nan, 5.0
    frame.loc[4_000:4_002, "kind"] = "z"
    rows = in_parts(frame)
    model = TabularClassifier(**TINY).fit(rows[[*INPUTS, "flag"]], rows.band)
    assert model.classes_.tolist() == ["low", "middle", "rare", "top"]
    assert {"a is missing", "kind = z", "flag"} <= {*model.model_.encoding.feature_names}
    shares = frame.band.value_counts(normalize=True).sort_index()
    assert_allclose(model.model_.output.prior, shares, rtol=1e-5)


def test_scaling_comes_from_all_the_partitions():
    rows = in_parts(TRAIN.assign(a=TRAIN.a * 100 + 1.7e9), "a")
    model = MLPRegressor(**QUICK).fit(rows[NUMBERS], rows.quantity).model_
    assert abs(model.scaling.shift[0] - 1.7e9) < 10
    assert_allclose(model.scaling.scale, [100, 1, 1], rtol=0.1)
    assert (model.encoding.columns, model.target) == (NUMBERS, "quantity")


def test_balanced_classes_weigh_the_same_over_all_the_rows(trained_on):
    frame = TRAIN.assign(weight=np.arange(len(TRAIN)) % 3)
    frame.loc[[1, 2, 5_000], "band"] = "rare"
    rows = in_parts(frame)
    model = MLPClassifier(**QUICK | {"max_iter": 1}, class_weight="balanced")
    model.fit(rows[NUMBERS], rows.band, rows.weight)
    *_, classes, weights = np.array(trained_on[0]).T
    assert_allclose(np.bincount(classes.astype(int), weights), [2_000] * 4, rtol=1e-4)


@pytest.mark.parametrize("role", ["groups", "time"])
def test_groups_and_times_keep_rows_outside_the_sample_from_leaking(trained_on, role):
    rows = in_parts(TRAIN.assign(unit=np.arange(len(TRAIN)) % 20))
    TabularRegressor(**TINY).fit(rows[NUMBERS], rows.unit, **{role: rows.unit})
    first, second = ({row[-2] for row in trained_on[member]} for member in (0, 1))
    assert len(first | second) == 20
    assert not first & second
    assert role == "groups" or [t in second for t in sorted(first | second)] == [1, 1, 0, 0] * 5


def test_predictions_are_lazy_and_equal_those_in_memory(tmp_path):
    rows, frame = in_parts(TRAIN), TRAIN.sort_values("quantity")
    TabularRegressor(**TINY).fit(rows[INPUTS], rows.quantity).save(tmp_path / "model")
    classifier = MLPClassifier(**QUICK).fit(rows[NUMBERS], rows.band)
    rows, frame = rows[rows.quantity > 0], frame[frame.quantity > 0]  # Some partitions are empty.
    for model, columns, methods in (
        (load(tmp_path / "model"), INPUTS, ["predict", "predict_interval"]),
        (classifier, NUMBERS, ["predict", "predict_proba", "predict_log_proba", "hidden_features"]),
    ):
        for method in (getattr(model, name) for name in methods):
            lazy = method(rows[columns])
            assert isinstance(lazy, da.Array)
            assert_array_equal(lazy.compute(), method(frame[columns]))
    assert classifier.score(rows[NUMBERS], rows.band) == classifier.score(
        frame[NUMBERS], frame.band
    )
    with pytest.raises(ValueError, match="feature names"):
        classifier.predict(rows[["a", "b"]])


def test_targets_may_be_cut_otherwise_or_be_in_memory():
    X, y = TRAIN[NUMBERS].to_numpy(), TRAIN[["quantity", "a"]].to_numpy()
    ways = da.from_array(y, 3_500), da.from_array(y, (3_000, 1)), y, dd.from_array(y, 5_000)
    fits = [MLPRegressor(**QUICK).fit(da.from_array(X, (3_500, 2)), each) for each in ways]
    for other in fits[1:]:
        assert_array_equal(other.coefs_[0], fits[0].coefs_[0])


def test_parquet_columns_line_up(tmp_path):
    in_parts(TRAIN).to_parquet(tmp_path)
    rows = dd.read_parquet(tmp_path)
    model = MLPClassifier(**QUICK, early_stopping=True)
    model.fit(rows[NUMBERS], rows.a > 0, X_val=rows[NUMBERS], y_val=rows.a > 0)
    model.set_params(early_stopping=False, learning_rate_init=0.05)
    assert model.partial_fit(rows[NUMBERS], rows.a > 0).score(TEST[NUMBERS], TEST.a > 0) > 0.97


def test_a_checkpoint_resumes_to_the_same_bits(tmp_path):
    rows, settings = in_parts(TRAIN), QUICK | {"max_iter": 3, "dropout": 0.1}
    data, keeper = (rows[NUMBERS], rows.quantity), Checkpoint(tmp_path / "checkpoint")
    with pytest.raises(ZeroDivisionError):
        MLPRegressor(**settings, callbacks=[lambda p: 1 / (p.epoch - 2), keeper]).fit(*data)
    epochs = []
    resumed = MLPRegressor(**settings, callbacks=[keeper, epochs.append]).fit(*data)
    assert [progress.epoch for progress in epochs] == [2, 3]
    assert_array_equal(resumed.coefs_[0], MLPRegressor(**settings).fit(*data).coefs_[0])


def test_mistakes_are_named():
    rows = in_parts(TRAIN)
    X, y = rows[NUMBERS], rows.quantity
    for arguments, message in (
        ((X, "quantity"), "y must hold the targets"),
        ((X, y[y > 0]), "Partition . of X has 2000 rows, but that of y has"),
        ((X, np.zeros(5)), "X has 12000 rows, but y has 5"),
        ((X, y.where(y < y.max())), "Partition 5: Input y contains NaN"),
        ((X.assign(a=X.a.where(X.a < TRAIN.a.max())), y), "X contains NaN"),
        ((X[y > 99], y[y > 99]), "no rows"),
    ):
        with pytest.raises(ValueError, match=message):
            MLPRegressor().fit(*arguments)
    with pytest.raises(ValueError, match="not 'lbfgs'"):
        MLPRegressor(solver="lbfgs").fit(X, y)
    with pytest.raises(DivergenceError):
        MLPRegressor(solver="sgd", learning_rate_init=1e6).fit(X, y)


def test_memory_stays_under_a_quarter_of_the_data(tmp_path):
    X = da.random.default_rng(0).random((200_000, 40), chunks=(4_000, 40))
    model = MLPRegressor(**QUICK).fit(X[:100], X[:100, 0])  # Loading the engine is not counted.
    tracemalloc.start()
    with dask.config.set({"temporary-directory": tmp_path}):
        model.set_params(max_iter=1).fit(X, X[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    assert model.score(X[:4_000], X[:4_000, 0]) > 0.5
    assert not list(tmp_path.iterdir())


def test_categories_that_differ_by_partition_stay_categories():
    frames = [pd.DataFrame({"code": pd.Categorical([k, k + 1] * 9), "y": k}) for k in (1, 5)]
    rows = dd.from_map(lambda f: f, frames, meta=frames[0][:0], enforce_metadata=False)
    model = TabularRegressor(**TINY).fit(rows[["code"]], rows.y).model_
    assert model.encoding.encoder("code").levels == ["1", "2", "5", "6"]


def in_any_order(frame):
    """Each computation gives a partition's rows in another order, as a merge may."""
    shuffled = dask.delayed(lambda rows: rows.sample(frac=1), pure=True)
    return dd.from_delayed([shuffled(frame[k::4]) for k in range(4)], frame[:0])


def test_a_merged_frame_is_scored_row_by_row(tmp_path):
    frame = TRAIN[:3_000].assign(y=TRAIN.a - TRAIN.b, key=np.arange(3_000) % 50)
    keys = dd.from_pandas(pd.DataFrame({"key": range(50), "other": 1}), npartitions=3)
    model = MLPRegressor(**QUICK | {"max_iter": 30}).fit(frame[NUMBERS], frame.y)
    unit = Perceptron().fit(frame[NUMBERS], frame.y > 0)
    for rows in dd.from_pandas(frame, npartitions=5).merge(keys, on="key"), in_any_order(frame):
        X = rows[NUMBERS]
        assert model.score(X, rows.y) == pytest.approx(model.score(frame[NUMBERS], frame.y))
        assert unit.score(X, rows.y > 0) == unit.score(frame[NUMBERS], frame.y > 0)
        assert Perceptron().fit(X, rows.y > 0).score(frame[NUMBERS], frame.y > 0) > 0.95


def test_arrays_that_a_merge_has_ordered_apart_are_refused_until_it_is_persisted():
    frame = TRAIN[:3_000].assign(y=TRAIN.a - TRAIN.b, key=np.arange(3_000))
    left, right = (dd.from_pandas(frame[["key", *each]], 4) for each in (NUMBERS, ["y"]))
    model = MLPRegressor(**QUICK).fit(frame[NUMBERS], frame.y)
    rows = left.merge(right, on="key")
    for y in rows.y.values, rows.y.compute():
        for method in model.score, MLPRegressor(**QUICK).fit:
            with pytest.raises(ValueError, match="X and y cannot be paired"):
                method(rows[NUMBERS], y)
    rows, expected = rows.persist(), model.score(frame[NUMBERS], frame.y)
    assert model.score(rows[NUMBERS], rows.y.values) == pytest.approx(expected)


def test_validation_rows_are_not_trained_on_in_whatever_order_they_come(trained_on, monkeypatch):
    held, take = [], MLPRegressor._validation
    monkeypatch.setattr(
        MLPRegressor, "_validation", lambda *a: held.extend(a[2].X[a[3], 0]) or take(*a)
    )
    rows = in_any_order(pd.DataFrame({"x": np.arange(5_000.0)}))
    settings = QUICK | {"max_iter": 1, "scale": False, "early_stopping": True}
    MLPRegressor(**settings).fit(rows[["x"]], rows.x % 2)
    assert sorted([*held, *(row[0] for row in trained_on[0])]) == [*range(5_000)]


def test_parts_and_batches_of_no_weight_teach_nothing():
    rows = in_parts(TRAIN.assign(weight=1.0 * (TRAIN.quantity > 0)))
    model = MLPRegressor(**QUICK).partial_fit(rows[NUMBERS], rows.quantity, rows.weight)
    assert model.t_ == (TRAIN.quantity > 0).sum()
    before = model.coefs_[0]
    model.partial_fit(rows[NUMBERS], rows.quantity, rows.weight * 0)
    assert_array_equal(model.coefs_[0], before)


def test_text_in_partitions_is_read_like_text_in_memory():
    written = TRAIN.assign(a=TRAIN.a.map("{:.3f} kg".format).mask(TRAIN.index % 500 == 0, "?"))
    rows = in_parts(written)
    model = TabularRegressor(**TINY).fit(rows[INPUTS], rows.quantity)
    assert model.model_.encoding.kind("a") == "number"
    assert_array_equal(model.predict(rows[INPUTS]), model.predict(rows[INPUTS].compute()))


def test_a_tabular_model_takes_the_same_steps_on_partitions_as_in_memory():
    """Without whitening, the small difference is lost; without fine-tuning, so are the folds."""
    common, difference = np.random.default_rng(0).normal(size=(2, 1500))
    table = pd.DataFrame({"a": common, "b": common + difference / 30, "y": np.abs(difference)})
    parts, loops, train = dd.from_pandas(table[:1000], npartitions=3), [], Loop.train
    model = TabularRegressor(recipes=[{"width": 32, "depth": 2, "epochs": 10}], random_state=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Loop, "train", lambda loop, n: loops.append(loop) or train(loop, n))
        model.fit(parts[["a", "b"]], parts.y)
    ours = model.score(table[1000:], table.y[1000:])
    model.fit(table[["a", "b"]][:1000], table.y[:1000])
    assert ours > 0.9 * model.score(table[1000:], table.y[1000:]) > 0.5
    rows = [sum(loop.lengths) for loop in loops if isinstance(loop, Rounds)]
    assert rows == [800] * (len(rows) - 1) + [1000]


def test_scores_of_rare_levels_do_not_narrow_the_intervals():
    rng = np.random.default_rng(0)
    effects, shops = rng.normal(0, 0.7, 2500), rng.integers(0, 2500, 20_000)
    rows = pd.DataFrame({"shop": [f"s{n}" for n in shops], "x": rng.normal(size=len(shops))})
    rows["y"] = effects[shops] + rng.normal(size=len(shops))
    parts, new = dd.from_pandas(rows[:10_000], npartitions=3), rows[10_000:]
    model = TabularRegressor(preset="fast", random_state=0).fit(parts[["shop", "x"]], parts.y)
    low, high = model.predict_interval(new, 0.9).T
    assert 0.89 < np.mean((low <= new.y) & (new.y <= high)) < 0.92

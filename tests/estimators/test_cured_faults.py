"""Faults that users have met in this kind of library, each with its right value."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from samples import BINARY, CLASSES, LABELS, NUMBER, NUMBERS, X, classifier, regressor, same_bits
from sklearn.base import clone

import deltarule
from deltarule import Perceptron
from deltarule.data.dataset import Dataset
from deltarule.data.splits import validation_split
from deltarule.data.targets import for_classification

WORDS = np.array(["ant", "bee", "cow"])[CLASSES]
either_classifier = pytest.mark.parametrize("template", [classifier(), Perceptron()], ids=type)


@pytest.mark.parametrize("weights", [None, np.arange(150) % 7 / 3], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "template",
    [
        classifier(),
        classifier(dropout=0.3, input_dropout=0.1, learning_rate="cosine"),
        classifier(solver="sgd", learning_rate="invscaling", sampling="replacement"),
        classifier(learning_rate="adaptive", tol=9, n_iter_no_change=2),
        Perceptron(tol=None, penalty="elasticnet"),
        Perceptron(tol=None, mode="batch"),
    ],
)
def test_ten_partial_fits_are_one_fit(template, weights):
    whole, stepwise = (clone(template).set_params(max_iter=10) for _ in range(2))
    for _ in range(10):
        stepwise.partial_fit(X, CLASSES, classes=[0, 1, 2], sample_weight=weights)
    assert same_bits(stepwise, whole.fit(X, CLASSES, sample_weight=weights))
    assert stepwise.loss_curve_ == whole.loss_curve_


@either_classifier
def test_later_rows_may_hold_only_some_classes(template):
    model, some = clone(template), WORDS == "bee"
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, WORDS)
    model.partial_fit(X[some], WORDS[some], classes=["cow", "bee", "ant"])
    model.partial_fit(X[~some], WORDS[~some])
    model.set_params(warm_start=True, max_iter=30).fit(X[some], WORDS[some])
    assert model.classes_.tolist() == ["ant", "bee", "cow"]
    assert model.score(X[some], WORDS[some]) > 0.9
    for train in model.partial_fit, model.fit:
        with pytest.raises(ValueError, match="'dog', which is not among"):
            train(X, ["dog"] * 150)
    with pytest.raises(ValueError, match="not the same as before"):
        model.partial_fit(X, WORDS, classes=["ant", "bee"])


def test_later_rows_may_hold_only_some_labels():
    model = classifier(learning_rate_init=0.2).partial_fit(X, LABELS, classes=[0, 1, 2])
    for _ in range(3):
        model.partial_fit(X, LABELS * [1, 0, 0])
    assert model.predict(X).any(axis=0).tolist() == [True, False, False]


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_model_that_stopped_can_train_on(early_stopping):
    model = classifier(tol=9, n_iter_no_change=2, max_iter=50, early_stopping=early_stopping)
    assert model.fit(X, CLASSES).n_iter_ == 4
    assert model.set_params(warm_start=True).fit(X, CLASSES).n_iter_ == 4
    before = model.loss_
    model.set_params(early_stopping=False)
    for _ in range(5):
        model.partial_fit(X, CLASSES)
    assert len(model.loss_curve_) == 13
    assert model.loss_ < before


@pytest.mark.parametrize("patience", [3, np.inf])
def test_the_best_weights_are_kept(patience):
    model = regressor(early_stopping=True, n_iter_no_change=patience, max_iter=60)
    model.set_params(hidden_layer_sizes=50, learning_rate_init=0.1, batch_size=8)
    for _ in range(2):  # Nor may a warm start end on worse.
        model.fit(X[:20], NUMBER[:20], X_val=X[20:], y_val=NUMBER[20:]).set_params(warm_start=True)
        assert model.validation_scores_[-1] < model.best_validation_score_ - 1e-3
        assert model.score(X[20:], NUMBER[20:]) == pytest.approx(model.best_validation_score_)
        assert (model.n_iter_ == 60) == (patience == np.inf)


def test_the_perceptron_keeps_its_best_on_the_validation_rows():
    model = Perceptron(early_stopping=True, validation_fraction=0.5, max_iter=1)
    seed = model.fit(X, BINARY).model_.history.split_seed
    held = validation_split(
        for_classification(Dataset.of(X, BINARY)), 0.5, np.random.RandomState(seed)
    )[1]
    scores = [
        model.set_params(max_iter=n).fit(X, BINARY).score(X[held], BINARY[held])
        for n in range(1, 7)
    ]
    assert scores == sorted(scores)


def test_sorted_rows_give_a_sound_validation_split():
    classes = np.repeat([0, 1, 2, 3], [100, 60, 39, 1])
    kept, held = validation_split(
        for_classification(Dataset.of(np.eye(200), classes)), 0.2, np.random.RandomState(0)
    )
    assert np.bincount(classes[held]).tolist() == [20, 12, 8]
    assert sorted([*kept, *held]) == [*range(200)]
    assert len(set(np.diff(held[:20]))) > 3

    order = np.argsort(CLASSES)
    model = classifier(early_stopping=True, max_iter=40, validation_fraction=0.3)
    assert model.fit(X[order], WORDS[order]).best_validation_score_ > 0.75
    assert set(model.predict(X)) == set(WORDS)


@pytest.mark.parametrize("model", [classifier(), regressor(), Perceptron()], ids=type)
def test_too_few_rows_to_validate_on(model):
    with pytest.raises(ValueError, match=r"Cannot hold out 0\.1 of 8 rows"):
        clone(model).set_params(early_stopping=True).fit(X[:8], [0, 1] * 4)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("model", [classifier(batch_size=4), Perceptron()], ids=type)
def test_rows_of_no_weight_are_as_if_absent(model, early_stopping):
    model = clone(model).set_params(early_stopping=early_stopping)
    counted = np.arange(150) % 5 == 0
    wild, wrong = np.where(counted[:, None], X, 1e6), np.where(counted, BINARY, 1 - BINARY)
    weighted = clone(model).fit(wild, wrong, sample_weight=counted)
    assert same_bits(weighted, model.fit(X[counted], BINARY[counted]))
    weighted.set_params(early_stopping=False).partial_fit(X, BINARY, sample_weight=np.zeros(150))
    assert same_bits(weighted, model)


def test_weights_count_across_partial_fits():
    model = regressor(solver="sgd", batch_size="auto", scale=False, momentum=0)
    for _ in range(150):
        model.partial_fit([[1.0]], [0], [1]).partial_fit([[1.0]], [1], [3])
    assert model.predict([[1.0]]) == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize(
    "constant", [0.0, 0.1, -1e9, np.resize([0.3, 0.1 + 0.2], 150)], ids=np.ndim
)
def test_a_constant_column_is_ignored(constant):
    wider = np.column_stack([X, np.broadcast_to(constant, 150)])
    model = regressor(max_iter=30).fit(wider, NUMBER).partial_fit(wider, NUMBER)
    assert model.score(wider, NUMBER) > 0.8
    assert_array_equal(model.predict(wider + np.eye(6)[5]), model.predict(wider))


def test_a_nearly_constant_column_is_not_blown_up():
    rare = np.column_stack([X, np.arange(150) == 7])
    assert abs(regressor().fit(rare, NUMBER).model_.scaling.apply(rare)[:, 5]).max() <= 2


@pytest.mark.parametrize("changes", [{}, {"early_stopping": True}, {"solver": "lbfgs"}])
def test_a_constant_target_is_predicted(changes):
    assert set(regressor(**changes).fit(X, np.full(150, 1234.5)).predict(X)) == {1234.5}


def test_a_column_and_target_constant_at_first_are_learnt_later():
    model, x = regressor(batch_size=10), 5000 + 1000 * X[:, :1]
    model.partial_fit(np.full((20, 1), 5000), np.full(20, 15000))
    for _ in range(15):
        model.partial_fit(x, 3 * x[:, 0])
    assert model.score(x, 3 * x[:, 0]) > 0.98


def test_a_first_batch_of_two_close_rows_does_not_blow_up_the_rest():
    model = regressor(batch_size="auto", learning_rate_init=0.05)
    model.partial_fit([X[0], X[0] + 1e-3], NUMBER[0] + np.array([0, 1e-3]))
    for _ in range(30):
        model.partial_fit(X, NUMBER)
    assert model.score(X, NUMBER) > 0.8


@pytest.mark.parametrize("mode", ["online", "batch"])
@pytest.mark.parametrize("penalty", [None, "l2", "l1", "elasticnet"])
def test_sparse_and_dense_input_give_the_same_perceptron(penalty, mode):
    rng = np.random.default_rng(0)
    for dense in X * (X > 0), (rng.random((150, 12)) < 0.3) * 1.0:  # The second is full of ties.
        model = Perceptron(penalty=penalty, mode=mode, eta0=0.1, alpha=1e-3, max_iter=20)
        sparse = clone(model).fit(scipy.sparse.csr_array(dense), CLASSES)
        assert_allclose(sparse.coef_, model.fit(dense, CLASSES).coef_, rtol=0, atol=1e-12)
        assert_allclose(sparse.intercept_, model.intercept_, rtol=0, atol=1e-12)
        assert sparse.mistakes_curve_ == model.mistakes_curve_


def test_the_loss_of_several_outputs_is_their_sum():
    model = regressor(solver="lbfgs", scale=False, dtype="float64", alpha=0, max_iter=1000)
    errors = model.set_params(hidden_layer_sizes=(), tol=1e-9).fit(X, NUMBERS).predict(X) - NUMBERS
    assert model.loss_ == pytest.approx((errors**2).sum() / (2 * 150))
    best = np.linalg.lstsq(np.column_stack([X, np.ones(150)]), NUMBERS)[0]
    assert_allclose(model.coefs_[0], best[:5], atol=1e-4)


def test_poisson_loss_refuses_negative_targets():
    with pytest.raises(ValueError, match="no negative targets"):
        regressor(loss="poisson").fit(X, NUMBER)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("y", [BINARY, CLASSES, LABELS], ids=["binary", "classes", "labels"])
def test_huge_weighted_sums_give_finite_results(y, dtype):
    model = classifier(hidden_layer_sizes=(), scale=False, dtype=dtype).fit(X, y)
    model.coefs_ = [-1e4 * np.sign(model.coefs_[0])]
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert 1e3 < model.partial_fit(X, y).loss_ < np.inf


@either_classifier
def test_word_labels_work_with_early_stopping(template):
    for y in WORDS, WORDS.tolist(), pd.Series(WORDS), pd.Series(WORDS, dtype="category"):
        model = clone(template).set_params(early_stopping=True, max_iter=20).fit(X, y)
        assert model.score(X, y) > 0.6


@either_classifier
@pytest.mark.parametrize("names", [[*"abcde"], [*range(5)], [7, 3, 9, 1, 5], [*"01234"]], ids=str)
def test_reordered_columns_never_silently_change_a_prediction(template, names, tmp_path):
    frame = pd.DataFrame(X, columns=names).astype({names[0]: object})
    fitted = clone(template).fit(frame, CLASSES)
    fitted.save(tmp_path / "model")
    for model in fitted, deltarule.load(tmp_path / "model"):
        expected = model.predict(frame)
        assert np.mean(expected == CLASSES) > 0.5
        if hasattr(model, "feature_names_in_") and isinstance(names[0], str):
            with pytest.raises(ValueError, match="same order"):
                model.predict(frame[names[::-1]])
        else:
            assert_array_equal(model.predict(frame[names[::-1]]), expected)


def test_one_class_is_refused():
    for model in classifier(), Perceptron():
        with pytest.raises(ValueError, match="one class"):
            model.fit(X, np.ones(150))


@either_classifier
def test_an_arrow_table_is_like_any_frame(template):
    frame = pd.DataFrame(X, columns=[*"abcde"])
    table = pa.Table.from_pandas(frame)
    model = clone(template).fit(table, CLASSES)
    assert model.model_.encoding.columns == [*"abcde"]
    assert_array_equal(model.predict(table), clone(template).fit(frame, CLASSES).predict(frame))

"""What scikit-learn's estimators lack does what it says."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    BINARY,
    CLASSES,
    COUNTS,
    NUMBER,
    NUMBERS,
    X,
    classifier,
    regressor,
    same_bits,
    weights_of,
)
from sklearn.exceptions import ConvergenceWarning

import deltarule
from deltarule import Callback, MLPClassifier, MLPRegressor, Perceptron
from deltarule.engines.cpu.engine import CpuEngine

EXACT = {"scale": False, "dtype": "float64"}
ONE_PLAIN_STEP = EXACT | {
    "solver": "sgd",
    "momentum": 0,
    "alpha": 0,
    "batch_size": 150,
    "max_iter": 1,
}
STILL = {"learning_rate_init": 1e-30, "max_iter": 1, "scale": False}  # Keeps the first weights.


def test_scaling_makes_units_irrelevant():
    units, origins = np.logspace(-6, 6, 5), [0, 1, -500, 1.7e9, 1e7]
    plain = regressor().fit(X, NUMBER).predict(X)
    raw = regressor().fit(X * units + origins, 1e5 * NUMBER + 1e9)
    assert_allclose((raw.predict(X * units + origins) - 1e9) / 1e5, plain, atol=1e-3)


def test_large_counts_are_fitted_as_well_as_small_ones():
    small, large = (regressor(loss="poisson", alpha=0).fit(X, k * COUNTS) for k in (1, 1000))
    assert_allclose(large.predict(X), 1000 * small.predict(X), rtol=0.01)


def test_an_hour_of_unix_seconds_keeps_its_resolution():
    seconds = 1.7e9 + np.arange(0, 3600, 10)[:, None]
    model = regressor(hidden_layer_sizes=()).fit(seconds, seconds[:, 0])
    assert len(set(model.predict(seconds))) == len(seconds)


def test_sparse_input_is_never_made_dense():
    wide = scipy.sparse.random_array((3000, 20_000), density=2e-4, format="csr", rng=0)
    y = np.arange(3000) % 2
    for model in classifier(max_iter=20, batch_size=200), Perceptron():
        model.fit(wide[:200], y[:200])  # Loads the kernels.
        tracemalloc.start()
        score = model.fit(wide, y).score(wide, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert score > 0.9
        assert peak < 40e6  # Dense, it would take 240 MB or more.


@pytest.mark.parametrize("dtype", ["float32", np.float64])
def test_dtype_is_that_of_the_weights_whatever_the_input(dtype):
    whole = (X * 10).round()
    expected = classifier(dtype=dtype, scale=False).fit(whole, CLASSES)
    assert expected.coefs_[0].dtype == dtype
    for kind in "int8", "int64", "float16", "float32", ">f8", np.longdouble, object:
        given = np.asfortranarray(whole, kind)
        assert same_bits(classifier(dtype=dtype, scale=False).fit(given, CLASSES), expected)
        assert same_bits(Perceptron().fit(given, CLASSES), Perceptron().fit(whole, CLASSES))


def test_activations_by_layer_with_a_slope():
    model = regressor(hidden_layer_sizes=(4, 3), activation=["tanh", "leaky_relu"], dtype="float64")
    model.set_params(activation_slope=0.3, output_activation="softplus").fit(X, abs(NUMBER))
    W, b = model.coefs_, model.intercepts_
    u = np.tanh(0.3 * (X @ W[0] + b[0])) @ W[1] + b[1]
    hidden = np.maximum(u, 0.3 * u)
    assert_allclose(model.hidden_features(X), hidden)
    assert_allclose(model.predict(X), np.logaddexp(0, hidden @ W[2] + b[2])[:, 0])


@pytest.mark.parametrize("output", [None, "logistic", "identity"])
def test_squared_error_for_classes(output):
    model = classifier(loss="squared_error", output_activation=output, alpha=0, **STILL)
    errors = model.fit(X, CLASSES).network_.forward(X) - np.eye(3)[CLASSES]
    assert model.loss_ == pytest.approx((errors**2).sum() / 300, rel=1e-5)
    model.set_params(learning_rate_init=0.02, max_iter=40)
    assert model.fit(X, CLASSES).score(X, CLASSES) > 0.8
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_two_classes_may_have_two_softmax_outputs():
    model = classifier(output_activation="softmax", max_iter=20).fit(X, BINARY)
    assert (model.n_outputs_, model.predict_proba(X).shape) == (2, (150, 2))
    assert model.score(X, BINARY) > 0.8


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 13.6),
        ({"loss": "poisson"}, 13.6),
        ({"loss": "absolute_error"}, 4),
        ({"loss": "quantile", "quantile": 0.7}, 8),
        ({"loss": "huber", "huber_delta": 5}, 5),  # Where the clipped errors cancel.
    ],
    ids=str,
)
def test_each_loss_finds_its_own_centre(changes, expected):
    model = regressor(**changes | EXACT, hidden_layer_sizes=(), batch_size=5, max_iter=200)
    model.set_params(learning_rate="cosine", learning_rate_init=0.5)
    model.fit(np.zeros((5, 1)), [1, 2, 4, 8, 53])
    assert model.predict([[0]]) == pytest.approx(expected, abs=0.05)


def test_early_stopping_lets_a_quantile_reach_its_level():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2000, 1)), rng.normal(size=2000)
    model = regressor(loss="quantile", quantile=0.9, early_stopping=True, max_iter=30)
    model.set_params(learning_rate_init=0.002).fit(x, y)
    assert np.mean(y < model.predict(x)) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("init", [(-0.2, 0.6), np.array([1, 2]), 0.3, 0], ids=str)
def test_a_range_of_initial_weights(init):
    weights = weights_of(regressor(hidden_layer_sizes=300, init=init, **STILL).fit(X, NUMBER))
    expected = init if np.ndim(init) else (-init, init)
    assert_allclose([weights.min(), weights.max()], expected, atol=0.01)


def test_hes_initial_weights():
    model = regressor(hidden_layer_sizes=800, init="he", **STILL).fit(X, NUMBER)
    assert_allclose([W.std() for W in model.coefs_], np.sqrt([2 / 5, 2 / 800]), rtol=0.05)
    assert_allclose(model.intercepts_[0], 0, atol=1e-20)


@pytest.mark.parametrize("kind", ["dropout", "input_dropout"])
def test_dropout_acts_in_training_only(kind):
    # With every weight and bias 1, the output is 1 + Σ hidden, and each hidden is 1 + Σ inputs.
    model = regressor(hidden_layer_sizes=4, init=(1, 1), alpha=0, **{kind: 0.2}, **STILL)
    model.fit(np.ones((20_000, 3)), np.full(20_000, 17))
    variance = (4 if kind == "dropout" else 3) * 16 * 0.2 / 0.8
    assert model.loss_ == pytest.approx(variance / 2, rel=0.05)
    assert set(model.predict(np.ones((9, 3)))) == {17}


def test_weight_decay_shrinks_the_weights_by_the_rate():
    start = regressor(**ONE_PLAIN_STEP | STILL).fit(X, NUMBER)
    plain, decayed = (regressor(**ONE_PLAIN_STEP, weight_decay=d).fit(X, NUMBER) for d in (0, 3))
    assert_allclose(decayed.coefs_[0], plain.coefs_[0] - 0.01 * 3 * start.coefs_[0])
    assert_array_equal(decayed.intercepts_[0], plain.intercepts_[0])


def test_max_norm_limits_each_units_incoming_weights():
    model = regressor(max_norm=0.9, **EXACT).fit(X, NUMBERS)
    lengths = np.concatenate([np.linalg.norm(W, axis=0) for W in model.coefs_])
    assert lengths.max() == pytest.approx(0.9)
    assert lengths.min() < 0.89


def test_class_weights_are_sample_weights_by_class():
    weighted = classifier().fit(X, BINARY, sample_weight=np.where(BINARY, 5, 1))
    assert same_bits(classifier(class_weight={1: 5}).fit(X, BINARY), weighted)
    model = classifier(class_weight="balanced", solver="lbfgs", max_iter=50)
    blind = model.fit(np.zeros((100, 1)), np.repeat([0, 1, 2], [90, 9, 1]))
    assert_allclose(blind.predict_proba([[0]]), 1 / 3, atol=0.01)


def test_a_whole_weight_is_a_repeated_row_in_a_full_batch():
    counts, model = 1 + np.arange(150) % 3, regressor(**ONE_PLAIN_STEP | {"alpha": 5})
    weighted = weights_of(model.fit(X, NUMBER, counts))
    model.set_params(batch_size=300).fit(X.repeat(counts, axis=0), NUMBER.repeat(counts))
    assert_allclose(weighted, weights_of(model))


def test_sampling(monkeypatch):
    seen, steps = [], CpuEngine.steps

    def spy(engine, states, data, rows, schedule):
        seen.append(rows[0].tolist())
        return steps(engine, states, data, rows, schedule)

    monkeypatch.setattr(CpuEngine, "steps", spy)
    regressor(max_iter=2).fit(X, NUMBER)
    assert seen[0] != seen[1]
    assert sorted(seen.pop()) == sorted(seen.pop()) == [*range(150)]
    model = regressor(sampling="replacement", warm_start=True, max_iter=1)
    for _ in range(12):
        model.fit(X, NUMBER)
    assert np.mean([len(set(rows)) for rows in seen]) == pytest.approx(150 * 0.633, rel=0.05)
    assert len(set(np.ravel(seen))) == 150


@pytest.mark.parametrize(
    ("schedule", "shares"),
    [
        ("constant", [1, 1, 1, 1]),
        ("cosine", (1 + np.cos(np.pi * np.array([1, 3, 5, 7]) / 8)) / 2),
        ("invscaling", np.array([1, 151, 301, 451]) ** -0.5),
        ("adaptive", [1, 1, 1, 0.2]),
    ],
)
def test_adam_has_every_schedule(schedule, shares):
    seen = []
    model = regressor(learning_rate=schedule, batch_size=150, max_iter=4, callbacks=[seen.append])
    model.set_params(tol=9, n_iter_no_change=1 if schedule in ("adaptive", "cosine") else 9)
    model.fit(X, NUMBER)
    assert_allclose([progress.learning_rate for progress in seen], 0.01 * np.array(shares))


def test_ones_own_validation_rows_are_scored_and_never_trained_on():
    model = classifier().fit(X[:100], CLASSES[:100], X_val=X[100:], y_val=CLASSES[100:])
    assert same_bits(model, classifier().fit(X[:100], CLASSES[:100]))
    assert model.validation_scores_[-1] == model.score(X[100:], CLASSES[100:])
    assert len(model.validation_scores_) == 5


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_a_callback_sees_each_epoch_and_can_stop(solver):
    seen = []
    model = classifier(solver=solver, callbacks=[lambda p: p.epoch == 3, seen.append])
    assert model.fit(X, CLASSES).n_iter_ == 3
    assert [(p.epoch, p.epochs, p.fraction) for p in seen] == [(n, 5, n / 5) for n in (1, 2, 3)]
    assert [p.loss for p in seen] == model.loss_curve_


def test_a_long_epoch_is_heard_and_changes_no_bit(monkeypatch):
    class Listener(Callback):
        def on_steps(self, progress):
            fractions.append(progress.fraction)

    fractions, expected = [], classifier(dropout=0.2).fit(X, CLASSES)
    monkeypatch.setattr(CpuEngine, "operations_per_call", 1)
    assert same_bits(classifier(dropout=0.2, callbacks=[Listener()]).fit(X, CLASSES), expected)
    assert_allclose(fractions, [step / 25 for step in range(25) if step % 5])


def test_the_plain_equations_can_stand_in_for_the_engine():
    changes = {"dtype": "float64", "dropout": 0.2, "max_norm": 1, "early_stopping": True}
    plain, compiled = (classifier(device=d, **changes).fit(X, CLASSES) for d in ("numpy", "cpu"))
    assert_allclose(weights_of(plain), weights_of(compiled), atol=1e-9)


def test_unscaled_coefs_are_live():
    model = regressor(**EXACT).fit(X, NUMBER)
    held, before = model.coefs_[0], model.coefs_[0].copy()
    model.partial_fit(X, NUMBER)
    assert not np.array_equal(held, before)
    model.coefs_[1] *= 0
    model.intercepts_[1][0] = 7
    assert set(model.predict(X)) == {7}


def test_scaled_coefs_are_read_only_equivalents_that_can_be_assigned():
    raw = np.column_stack([100 + 30 * X, np.ones(150)])
    model, other = (regressor(dtype="float64").fit(k * raw, k * NUMBERS + 9) for k in (1, 2))
    (W, V), (b, c) = model.coefs_, model.intercepts_
    expected = np.maximum(raw @ W + b, 0) @ V + c
    assert_allclose(model.predict(raw), expected)
    assert_allclose(model.network_.forward(raw), expected)
    with pytest.raises(ValueError, match="read-only"):
        W[0, 0] = 1
    other.coefs_, other.intercepts_ = model.coefs_, model.intercepts_
    assert_allclose(other.predict(raw), expected)
    other.coefs_[0] = W + 0.01  # Now the constant column counts too.
    assert_allclose(other.predict(raw), np.maximum(raw @ (W + 0.01) + b, 0) @ V + c)
    with pytest.raises(ValueError, match="shapes"):
        other.coefs_ = [W.T, V]


def test_the_perceptrons_batch_mode_applies_the_sum_of_the_mistakes():
    rows, t, w = np.column_stack([X, np.ones(150)]), 2 * BINARY - 1, np.zeros(6)
    mistakes, objectives = [], []
    for _ in range(6):
        w = w + 0.5 * (t * (t * (rows @ w) <= 0)) @ rows
        margins = t * (rows @ w)
        mistakes.append((margins <= 0).sum())
        objectives.append(-margins[margins <= 0].sum())
    model = Perceptron(mode="batch", pocket=False, eta0=0.5, max_iter=6).fit(X, BINARY)
    assert_allclose(weights_of(model), w)
    assert model.mistakes_curve_ == mistakes
    assert_allclose(model.loss_curve_, objectives)


def test_the_pocket_keeps_the_fewest_mistakes():
    pocket, last = (
        Perceptron(pocket=p, tol=None, max_iter=30).fit(X, BINARY) for p in (True, False)
    )
    curve = pocket.mistakes_curve_
    assert curve == last.mistakes_curve_
    assert (pocket.predict(X) != BINARY).sum() == min(curve)
    assert (last.predict(X) != BINARY).sum() == curve[-1] > min(curve)


def test_the_perceptrons_coefficients_are_live_and_the_boundary_is_negative():
    model = Perceptron().fit(X, BINARY)
    assert_array_equal(model.network_.forward(X)[:, 0] > 0, model.sparsify().predict(X))
    model.densify().coef_[:], model.intercept_ = 0, np.zeros(1)
    assert not model.predict(X).any()
    assert not model.model_.forward(X).any()


def test_many_perceptrons_on_any_number_of_threads():
    many = np.arange(150) % 19
    assert same_bits(Perceptron(n_jobs=3).fit(X, many), Perceptron().fit(X, many))


XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
TEXTBOOK = {"solver": "sgd", "loss": "squared_error", "momentum": 0, "alpha": 0, "batch_size": 1}
XOR_VARIANTS = [{}, {"batch_size": 4}, {"scale": False}, {"learning_rate": "adaptive"}]
XOR_VARIANTS += [{"activation": "tanh", "batch_size": 4, "learning_rate_init": 0.1}]


@pytest.mark.parametrize("changes", XOR_VARIANTS, ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_the_plateau_of_xor_is_not_convergence(changes, seed):
    settings = TEXTBOOK | {"activation": "sigmoid", "learning_rate_init": 0.5, "max_iter": 10_000}
    model = MLPClassifier(4, **settings | changes, random_state=seed).fit(*XOR)
    assert model.score(*XOR) == 1
    assert model.n_iter_ < 10_000


def test_nor_is_it_for_many_rows_in_one_batch():
    X, y = np.tile(XOR[0], (25, 1)), np.tile(XOR[1], 25)
    settings = TEXTBOOK | {"batch_size": 100, "learning_rate_init": 0.5, "max_iter": 10_000}
    assert MLPClassifier(4, "sigmoid", **settings, random_state=1).fit(X, y).score(X, y) == 1


def test_a_run_that_learns_nothing_says_so():
    with pytest.warns(ConvergenceWarning, match="no better than a constant guess"):
        MLPClassifier((), **TEXTBOOK, max_iter=50, random_state=0).fit(*XOR)


def test_sigmoid_is_logistic(tmp_path):
    models = [
        MLPClassifier(3, name, output_activation=name, max_iter=3, random_state=0).fit(*XOR)
        for name in ("sigmoid", "logistic")
    ]
    assert same_bits(*models)
    models[0].save(tmp_path / "model")
    assert deltarule.load(tmp_path / "model").activation == "sigmoid"


@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 2, 3], [[1, 0], [0, 1]]])
def test_label_smoothing_sets_how_sure_a_model_becomes(labels):
    rows = np.eye(len(labels))
    model = MLPClassifier(8, solver="lbfgs", label_smoothing=0.2, alpha=0, tol=1e-7, random_state=0)
    surest = model.fit(rows, labels).predict_proba(rows).max(axis=1)
    assert_allclose(surest, 0.8 + 0.2 / len(labels), atol=0.005)


@pytest.mark.parametrize("schedule", ["constant", "cosine", "adaptive"])
def test_the_rate_rises_over_the_warm_up_and_no_run_stops_in_it(schedule):
    rows, seen = np.linspace(0, 1, 400)[:, None], []
    model = MLPRegressor(learning_rate=schedule, warmup=0.5, max_iter=20, batch_size=4, tol=9)
    model.set_params(n_iter_no_change=2, callbacks=[seen.append]).fit(rows, rows[:, 0])
    rates = [progress.learning_rate for progress in seen]
    assert_allclose(rates[:10], np.arange(1, 11) / 10_000, rtol=0.01)
    assert max(rates) <= 0.001


def test_a_stream_warms_up_only_once():
    seen = []
    model = MLPRegressor(warmup=0.5, max_iter=4, callbacks=[seen.append])
    for _ in range(6):
        model.partial_fit(np.eye(3), [1, 2, 3])
    assert [progress.learning_rate for progress in seen[2:]] == [0.001] * 4


def test_an_autoencoder_gives_up_its_bottleneck():
    rows = np.random.default_rng(0).normal(size=(50, 6))
    model = MLPRegressor(hidden_layer_sizes=(9, 2, 9), activation="tanh", max_iter=3).fit(
        rows, rows
    )
    z = rows
    for layer in range(3):
        z = np.tanh(z @ model.coefs_[layer] + model.intercepts_[layer])
        assert_allclose(model.hidden_features(rows, layer=layer), z, atol=1e-5)
    assert model.hidden_features(rows, -2).shape == (50, 2)
    for wrong in 3, -4, 1.0:
        with pytest.raises(ValueError, match="from 0 to 2"):
            model.hidden_features(rows, wrong)


def test_writing_into_scaled_weights_says_what_to_do():
    model = MLPRegressor(max_iter=1).fit(np.eye(12), np.arange(12))
    before = model.predict(np.eye(12))
    with pytest.raises(ValueError, match="Change a copy and assign it"):
        model.coefs_[0][0][0] = 1
    with pytest.raises(ValueError, match="Change a copy and assign it"):
        model.intercepts_[1] += 1
    biases = model.intercepts_[1].copy()
    biases += 1
    model.intercepts_[1] = biases
    assert_allclose(model.predict(np.eye(12)), before + 1, atol=1e-5)
    assert type(model.coefs_[0] * 2) is np.ndarray


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor, Perceptron])
def test_initialize_draws_the_weights_that_partial_fit_would_start_from(kind):
    X = np.random.default_rng(0).normal(size=(60, 3))
    y, name = (X[:, 0] > 0).astype(int), "coef_" if kind is Perceptron else "coefs_"
    more = {} if kind is Perceptron else {"dropout": 0.2, "scale": False, "batch_size": 8}
    classes = {} if kind is MLPRegressor else {"classes": [0, 1]}
    model = kind(random_state=0, **more).initialize(X, y)
    assert model.loss_curve_ == []
    assert model.predict(X).shape == (60,)
    expected = kind(random_state=0, **more).partial_fit(X, y, **classes)
    assert np.array_equal(getattr(model.partial_fit(X, y), name)[0], getattr(expected, name)[0])

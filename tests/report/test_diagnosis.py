"""Each finding on a model that really has the fault, and silence on healthy ones."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_circles, make_moons

import deltarule
from deltarule import MLPClassifier, MLPRegressor, Perceptron, TabularClassifier, TabularRegressor
from deltarule.report.common import sampled
from deltarule.report.comparisons import comparisons, with_training, with_validation
from deltarule.report.diagnosis import diagnose
from deltarule.report.drift import drift
from deltarule.report.layers import layer_health

QUICK = {"learning_rate_init": 0.01, "random_state": 0}
TINY = {"n_folds": 2, "random_state": 0}


def findings(model, X, y):
    sample = sampled(model, X, y)
    layers = [] if isinstance(model, Perceptron) else layer_health(sample)
    return diagnose(sample, comparisons(sample), layers, drift(sample, []))


def titles(model, X, y):
    return [finding.title for finding in findings(model, X, y) if finding.level == "warning"]


def moons(seed, n=500):
    return make_moons(n, noise=0.25, random_state=seed)


def curve(seed, n=500):
    """In units far from 1, so that a loss in scaled units cannot be mistaken for a raw one."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 2))
    return X, 5000 + 1000 * (np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2 + rng.normal(0, 0.3, n))


def noisy(seed, n=500, classes=True, columns=20):
    """One column of signal among many, and much noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, columns))
    y = X[:, 0] + rng.normal(size=n)
    return X, y > 0 if classes else y / 1000


HEALTHY = {
    "classifier": (MLPClassifier((16,), **QUICK), moons),
    "dropout": (MLPClassifier((64,), dropout=0.5, **QUICK), moons),
    "early stopping": (
        MLPRegressor(hidden_layer_sizes=(32, 32), early_stopping=True, **QUICK),
        curve,
    ),
    "deep": (MLPClassifier((16,) * 6, max_iter=30, **QUICK), moons),
    "logistic": (
        MLPRegressor(
            hidden_layer_sizes=(16,), activation="logistic", solver="lbfgs", random_state=0
        ),
        curve,
    ),
    "regressor": (MLPRegressor(hidden_layer_sizes=(32,), **QUICK), curve),
    "quantile": (
        MLPRegressor(hidden_layer_sizes=(32,), loss="quantile", quantile=0.9, **QUICK),
        curve,
    ),
    "hard problem": (MLPClassifier((), **QUICK), lambda seed: noisy(seed, columns=3)),
    "perceptron": (Perceptron(random_state=0), lambda seed: noisy(seed, columns=2)),
    "tabular": (TabularRegressor(recipes=[{"width": 32, "depth": 2, "epochs": 12}], **TINY), curve),
}


@pytest.mark.parametrize("case", HEALTHY)
def test_quiet_on_a_healthy_model(case):
    model, data = HEALTHY[case]
    model = type(model)(**model.get_params()).fit(*data(0))
    assert titles(model, *data(0)) == titles(model, *data(1)) == []


def test_a_tiny_training_loss_is_not_overfitting_if_new_rows_are_right():
    X, y = load_digits(return_X_y=True)
    model = MLPClassifier((64,), max_iter=60, **QUICK).fit(X[::2], y[::2])
    assert model.loss_curve_[-1] < 0.005
    assert titles(model, X[1::2], y[1::2]) == []


def test_class_weights_are_not_a_fault():
    def rare(seed):
        X, y = moons(seed, 1500)
        kept = (y == 0) | (np.arange(len(y)) % 8 == 0)
        return X[kept], y[kept]

    model = MLPClassifier((16,), class_weight="balanced", **QUICK).fit(*rare(0))
    assert titles(model, *rare(1)) == []


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_overfitting_from_new_rows_or_from_validation(kind):
    train, new = (noisy(seed, n, kind is MLPClassifier) for seed, n in ((0, 80), (1, 500)))
    model = kind(hidden_layer_sizes=(64,), **QUICK).fit(*train)
    assert titles(model, *new)[-1] == "Overfitting"
    assert [finding.level for finding in findings(model, *train)] == ["unsure"]
    model.fit(*train, X_val=new[0], y_val=new[1])
    assert titles(model, *train) == ["These rows flatter the model"]


def test_overfitting_of_a_perceptron():
    model = Perceptron(random_state=0).fit(*noisy(0, 40))
    assert titles(model, *noisy(1)) == ["Overfitting"]


def test_overfitting_that_a_tabular_model_undid_is_no_warning():
    recipe = {"width": 32, "depth": 2, "epochs": 30, "dropout": 0.0}
    model = TabularClassifier(recipes=[recipe], **TINY).fit(*noisy(0, 400, columns=5))
    assert titles(model, *noisy(1, columns=5)) == []


def test_rows_in_other_units():
    model = HEALTHY["tabular"][0].fit(*curve(0))
    X, y = curve(1)
    assert "Worse than when it was held out" in titles(model, X * 10, y)


def trained(X, y, **options):
    return deltarule.train(pd.DataFrame(X).rename(columns=str).assign(y=y), "y", **options)


def test_a_model_that_learnt_its_rows_by_heart_is_never_cleared():
    def houses(seed):  # It is still far better than a guess.
        X, y = noisy(seed, 300, classes=False)
        return X, 3 * X[:, 1] + 1000 * y

    model = trained(*houses(0), hidden=[64, 64], epochs=300)
    assert titles(model, *houses(1)) == ["Overfitting"]
    assert titles(model, *houses(0)) == ["These rows flatter the model", "Overfitting"]
    model = trained(*noisy(0, 200), hidden=64, epochs=300, learning_rate=0.01)
    assert model.model_.training_score["model"]["accuracy"] == 1
    assert titles(model, *noisy(0, 200)) == ["These rows flatter the model", "Overfitting"]


def test_a_clear_verdict_names_only_what_was_tested():
    (plain,) = findings(trained(*curve(0), hidden=32, learning_rate=0.01), *curve(1))
    assert "no overfitting, no bias and no missed pattern" in plain.evidence
    (tabular,) = findings(trained(*curve(0), preset="fast"), *curve(1))
    assert "shows no bias and no missed pattern" in tabular.evidence


def test_a_wild_cell_a_shift_and_a_single_row_are_not_cleared():
    model = trained(*curve(0), hidden=32, learning_rate=0.01)
    X, y = curve(1)
    assert [finding.level for finding in findings(model, X, y)] == ["clear"]
    assert [finding.title for finding in findings(model, X[:1], y[:1])] == ["Too few rows to judge"]
    worse = "Worse than when it was held out"
    assert titles(model, X, y / 1.11) == [worse, "Its predictions run high"]
    assert "or 11%" in findings(model, X, y / 1.11)[1].evidence
    X[7, 1] = 100
    assert titles(model, X, y)[:2] == ["No better than guessing", worse]
    assert titles(model, X, y)[-1] == "One row is an outlier"


def test_a_threshold_that_flags_nothing_is_not_cleared():
    model = MLPClassifier((), threshold=0.99999, **QUICK).fit(*noisy(0, columns=2))
    assert titles(model, *noisy(1, columns=2)) == ["Its decisions are no better than guessing"]


def test_each_target_must_beat_a_guess():
    X = np.random.default_rng(0).normal(size=(600, 3))
    model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs").fit(X[:, :2], X[:, ::2] * [999, 1])
    found = {each.title: each for each in findings(model, X[:, :2], X[:, ::2] * [999, 1])}
    assert "output 1" in found["Hardly better than guessing"].evidence


def test_rare_counts_and_quantiles_that_run_low():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 1))
    counts, more = (rng.poisson(rate * np.exp(X[:, 0])) for rate in (0.2, 0.3))
    model = MLPRegressor("poisson", (), **QUICK).fit(X, counts)
    assert (titles(model, X, counts), titles(model, X, more)[-1]) == ([], "Its predictions run low")
    y = X[:, 0] + rng.normal(size=3000)
    model = MLPRegressor("quantile", (), quantile=0.9, **QUICK).fit(X, y)
    assert (titles(model, X, y), titles(model, X, y + 0.7)[-1]) == ([], "Its predictions run low")


@pytest.mark.parametrize(
    ("model", "data", "advice"),
    [
        (MLPRegressor(hidden_layer_sizes=(), **QUICK), curve, "This network is linear"),
        (MLPClassifier((1,), "tanh", **QUICK, max_iter=500), moons, "more hidden units"),
        (MLPRegressor(hidden_layer_sizes=(32,), max_iter=20, random_state=0), curve, "more epochs"),
        (
            MLPRegressor(hidden_layer_sizes=(32,), activation="tanh", alpha=30, **QUICK),
            curve,
            "less regularisation",
        ),
        (Perceptron(random_state=0), lambda seed: make_circles(300, random_state=seed), "an MLP"),
        (TabularRegressor(recipes=[{"width": 4, "epochs": 0.3}], **TINY), curve, "time limit"),
    ],
)
def test_underfitting_and_its_remedy(model, data, advice):
    model.fit(*data(0))
    for seed in 0, 1:
        (finding,) = (each for each in findings(model, *data(seed)) if each.title == "Underfitting")
        assert advice in finding.advice


def test_a_linear_model_of_xor():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 8, [0, 1, 1, 0] * 8
    model = MLPClassifier((), solver="lbfgs", random_state=0).fit(X, y)
    assert titles(model, X, y) == ["No better than guessing"]


def test_vanishing_gradients():
    model = MLPClassifier((16,) * 6, "logistic", solver="sgd", **QUICK).fit(*moons(0))
    assert titles(model, *moons(1)) == [
        "Vanishing gradients",
        "No better than guessing",
        "Underfitting",
    ]


def test_dead_and_saturated_units_are_counted():
    X, y = moons(0)
    model = MLPClassifier((8, 8), ["relu", "tanh"], scale=False, **QUICK).fit(X, y)
    model.coefs_[0][:], model.coefs_[1][:] = 0.1, 0.1
    model.intercepts_[0][:], model.intercepts_[1][:] = [-9] * 5 + [0] * 3, [9] * 6 + [0] * 2
    first, second, _ = layer_health(sampled(model, X, y))
    assert (first.dead, first.saturated, second.dead, second.saturated) == (5, 0, 0, 6)
    assert {"Dead units", "Saturated units"} <= set(titles(model, X, y))


def test_gradient_sizes_are_those_of_single_rows():
    X, y = moons(0, 5)
    model = MLPClassifier((3,), "tanh", scale=False, max_iter=3, random_state=0).fit(X, y)
    hidden = model.hidden_features(X)
    error = model.predict_proba(X)[:, 1:] - y[:, None]
    delta = error @ model.coefs_[1].T * (1 - hidden**2)
    gradients = X[:, :, None] * delta[:, None, :]
    health = layer_health(sampled(model, X, y))[0]
    expected = [np.sqrt((values**2).sum() / len(X)) for values in (delta, gradients)]
    assert [health.delta, health.gradient] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        (MLPClassifier, moons),
        (MLPRegressor, curve),
        (MLPClassifier, lambda seed: (curve(seed)[0], curve(seed)[0] > 0.5)),
    ],
)
def test_rows_are_measured_as_the_curves_were(kind, data):
    X, y = data(0)
    model = kind(hidden_layer_sizes=(8,), alpha=0, random_state=0).fit(X, y, X_val=X, y_val=y)
    sample = sampled(model, X, y)
    training, validation = with_training(sample), with_validation(sample)
    assert training.here == pytest.approx(training.training, rel=0.02)
    assert validation.here == pytest.approx(validation.held_out[0], rel=1e-4)


def test_a_class_that_the_model_never_saw():
    X, y = moons(0)
    model = MLPClassifier((16,), **QUICK).fit(X, y)
    y[:5] = 7
    assert "1.0% of the rows have one, such as “7”" in findings(model, X, y)[0].evidence


@pytest.mark.parametrize(
    "loss", [{"loss": "quantile", "quantile": 0.9}, {"loss": "absolute_error"}, {"loss": "huber"}]
)
def test_a_well_fitted_model_is_judged_by_its_own_validation_metric(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = X[:, 0] + rng.normal(size=4000)
    settings = {"learning_rate_init": 0.01, "early_stopping": True, "random_state": 0}
    model = MLPRegressor(hidden_layer_sizes=16, **settings, **loss).fit(X[:3000], y[:3000])
    sample = sampled(model, X[3000:], y[3000:])
    validation = with_validation(sample)
    assert validation.here == pytest.approx(validation.held_out[0], abs=0.08)
    assert validation.baseline == pytest.approx(1)
    assert titles(model, X[3000:], y[3000:]) == []


def reviews(seed, n):
    """A few words tell a little of the score, and the many others only tell the rows apart."""
    rng = np.random.default_rng(seed)
    tones = rng.integers(0, 2, n)
    texts = [
        f"{['poor', 'great'][t]} " + " ".join(map("w{}".format, rng.integers(0, 300, 8)))
        for t in tones
    ]
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=[*"abcd"]).assign(text=texts)
    return X, 2 * tones + rng.normal(size=n)


def test_the_training_score_is_on_the_text_scores_that_training_used():
    model = trained(*reviews(0, 200), hidden=[64, 64], epochs=200)
    assert model.model_.encoding.kind("text") == "text"
    as_new_rows = sampled(model, *reviews(0, 200)).scores.model["rmse"]
    assert model.model_.training_score["model"]["rmse"] < as_new_rows / 2
    assert titles(model, *reviews(1, 500))[-1] == "Overfitting"


def test_leakage_is_told_by_the_plan_or_else_by_the_rows():
    X, y = noisy(0, 300, columns=2)
    X[:, 1] = y
    for model, rows in (trained(X, y, hidden=4), 5), (MLPClassifier(4, **QUICK).fit(X, y), 300):
        first = findings(model, X[:rows], y[:rows])[0]
        assert first.level == "warning"
        assert "leakage: the target all but follows from '1' alone" in first.evidence


def test_nothing_untested_is_cleared():
    def verdict(model, X, y):
        (finding,) = findings(model, X, y)
        return finding.level, finding.evidence

    model, (X, y) = trained(*moons(0), hidden=16, learning_rate=0.01), moons(1)
    assert verdict(model, X, y)[0] == "clear"
    for rows, words in [
        ((X[y == 0], y[y == 0]), "the same true value"),
        ((X[:1], y[:1]), "Give 30 or more"),
        ((X[:62], y[:62]), "to show a shift"),
        (moons(0), "as the training rows did"),
    ]:
        level, evidence = verdict(model, *rows)
        assert (level, words in evidence) == ("unsure", True)
    level, evidence = verdict(MLPClassifier(16, **QUICK).fit(*moons(0)), X, y)
    assert (level, "drift cannot show" in evidence) == ("unsure", True)


def test_new_rows_that_are_easier_by_chance_are_not_taken_for_training_rows():
    X, y = curve(0, 300)
    y[::60] += 9000
    model = trained(X, y, hidden=32, learning_rate=0.01, epochs=300)
    record = model.model_
    record.training_score["model"].update(rmse=100, mae=80)
    assert "These rows flatter the model" not in titles(model, *curve(1))


def test_a_class_that_has_become_commoner_or_rarer():
    def loans(seed, shift):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(3000, 2))
        return X, X[:, 0] + rng.logistic(size=3000) + shift > 1.7

    model = trained(*loans(0, 0), hidden=4)
    assert titles(model, *loans(1, 0)) == []
    assert titles(model, *loans(1, 0.6)) == ["Its predictions run low"]
    assert titles(model, *loans(1, -1.5)) == ["Its predictions run high"]

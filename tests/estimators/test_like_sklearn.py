"""With the same seed, the same weights as scikit-learn; and at home among its tools."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from samples import BINARY, CLASSES, NUMBER, QUICK, TARGETS, X, classifier, same_bits, weights_of
from sklearn import linear_model, neural_network
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import deltarule
from deltarule import Perceptron, from_sklearn

pytestmark = pytest.mark.latest_sklearn
THEIRS = [neural_network.MLPClassifier, neural_network.MLPRegressor, linear_model.Perceptron]


def mlp_pair(task, **changes):
    name = "MLPClassifier" if task in ("binary", "multiclass", "multilabel") else "MLPRegressor"
    settings = QUICK | {"hidden_layer_sizes": (7, 4), "alpha": 0.1} | changes
    settings |= {"loss": "poisson"} if task == "counts" else {}
    ours = getattr(deltarule, name)(**settings, dtype="float64", scale=False)
    return ours, getattr(neural_network, name)(**settings)


def perceptron_pair(**changes):
    settings = {"shuffle": False} | changes
    return Perceptron(**settings, pocket=False), linear_model.Perceptron(**settings)


def assert_alike(ours, theirs):
    assert_allclose(weights_of(ours), weights_of(theirs), rtol=0, atol=1e-8)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=0, atol=1e-8)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)


def fit_and_compare(pair, y, **arguments):
    assert_alike(*(estimator.fit(X, y, **arguments) for estimator in pair))


@pytest.mark.parametrize("theirs", THEIRS)
def test_every_parameter_has_the_same_default_and_position(theirs):
    ours = getattr(deltarule, theirs.__name__)
    for method in "__init__", "fit", "partial_fit":
        mine, their = (inspect.signature(getattr(k, method)).parameters for k in (ours, theirs))
        assert {name: mine[name].default for name in their} == {
            name: p.default for name, p in their.items()
        }
        positional = [name for name, p in their.items() if p.kind != p.KEYWORD_ONLY]
        assert list(mine)[: len(positional)] == positional


@pytest.mark.parametrize("theirs", THEIRS)
def test_every_fitted_attribute_is_there(theirs):
    ours = getattr(deltarule, theirs.__name__)(max_iter=2).fit(X, CLASSES)
    names = [n for n in vars(theirs(max_iter=2).fit(X, CLASSES)) if n[-1] == "_" != n[0]]
    assert len(names) > 5
    assert [name for name in names if not hasattr(ours, name)] == []


@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("task", TARGETS)
def test_every_task(task, solver):
    ours, theirs = pair = mlp_pair(task, solver=solver)
    fit_and_compare(pair, TARGETS[task])
    for name in "n_layers_", "n_outputs_", "out_activation_", "validation_scores_":
        assert getattr(ours, name) == getattr(theirs, name)
    if task != "numbers":  # There we report the sum over the outputs, and they the mean.
        assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-8)
        assert (ours.loss_, ours.best_loss_) == pytest.approx((theirs.loss_, theirs.best_loss_))
    if hasattr(theirs, "predict_proba"):
        assert_array_equal(ours.classes_, theirs.classes_)
        assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-8)


@pytest.mark.parametrize(
    "changes",
    [
        {"activation": "identity"},
        {"activation": "logistic"},
        {"activation": "tanh", "hidden_layer_sizes": 20},
        {"activation": "logistic", "hidden_layer_sizes": ()},
        {"batch_size": 1, "max_iter": 2},
        {"batch_size": "auto"},
        {"shuffle": False},
        {"beta_1": 0.5, "beta_2": 0.9, "epsilon": 0.01},
        {"tol": 0.05, "n_iter_no_change": 2, "max_iter": 50},
        {"solver": "sgd", "momentum": 0},
        {"solver": "sgd", "nesterovs_momentum": False},
        {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.2},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 9, "max_iter": 99},
    ],
    ids=str,
)
def test_every_setting(changes):
    fit_and_compare(mlp_pair("multiclass", **changes), CLASSES)


@pytest.mark.parametrize("changes", [{}, {"solver": "sgd", "learning_rate": "invscaling"}])
def test_warm_start(changes):
    ours, theirs = pair = mlp_pair("multiclass", warm_start=True, **changes)
    for later in {}, {}, {"learning_rate_init": 0.1}, {"activation": "tanh"}:
        fit_and_compare([estimator.set_params(**later) for estimator in pair], CLASSES)
    assert_allclose(ours.loss_curve_, theirs.loss_curve_)


def test_partial_fit_in_order():
    pair = mlp_pair("binary", shuffle=False)
    for rows in np.split(np.arange(150), 3):
        assert_alike(*(e.partial_fit(X[rows], BINARY[rows], classes=[0, 1]) for e in pair))


@pytest.mark.parametrize("weights", [None, np.arange(150) % 4], ids=["plain", "weighted"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel", "number", "counts"])
def test_lbfgs(task, weights):
    ours, theirs = pair = mlp_pair(task, solver="lbfgs", activation="tanh", max_iter=10)
    fit_and_compare(pair, TARGETS[task], sample_weight=weights)
    assert ours.loss_ == pytest.approx(theirs.loss_)


def test_lbfgs_converges_in_float32_and_heeds_its_limits():
    assert classifier(solver="lbfgs", max_iter=500).fit(X, CLASSES).score(X, CLASSES) > 0.97
    with pytest.warns(ConvergenceWarning, match="max_fun"):
        assert classifier(solver="lbfgs", max_iter=500, max_fun=5).fit(X, CLASSES).n_iter_ <= 5
    assert not hasattr(classifier(solver="lbfgs"), "partial_fit")


def test_the_same_warnings():
    with pytest.warns(ConvergenceWarning, match=r"Maximum iterations \(5\)") as caught:
        classifier().fit(X, CLASSES)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="batch_size"):
        classifier(batch_size=151, tol=9, n_iter_no_change=1).fit(X, CLASSES)
    with pytest.warns(ConvergenceWarning):
        Perceptron(max_iter=2).fit(X, CLASSES)


def test_the_same_words_when_verbose(capsys):
    printed = []
    for estimator in mlp_pair("binary", verbose=True):
        estimator.fit(X, BINARY)
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1] != ""


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("penalty", [None, "l2", "l1", "elasticnet"])
@pytest.mark.parametrize(
    "changes",
    [{}, {"eta0": 0.3, "fit_intercept": False}, {"class_weight": "balanced", "n_jobs": 2}],
    ids=str,
)
def test_perceptron(task, penalty, changes):
    fit_and_compare(perceptron_pair(penalty=penalty, **changes), TARGETS[task])
    # A strong L1 penalty can stop at another epoch: scikit-learn monitors a norm that is stale.
    strong = {"alpha": 0.01} | ({} if penalty == "l2" else {"tol": None, "max_iter": 12})
    fit_and_compare(perceptron_pair(penalty=penalty, **strong, **changes), TARGETS[task])


@pytest.mark.parametrize("y", [BINARY, CLASSES], ids=["binary", "multiclass"])
def test_perceptron_with_weights_and_later_fits(y):
    weights = np.linspace(0.1, 3, len(y))
    fit_and_compare(perceptron_pair(class_weight={0: 3}), y, sample_weight=weights)
    fit_and_compare(perceptron_pair(class_weight="balanced"), y, sample_weight=weights)
    units = 1 if y.max() == 1 else 3
    starts = [(np.ones((units, 5)), np.ones(units)) for _ in range(2)]
    assert_alike(*(e.fit(X, y, *s) for e, s in zip(perceptron_pair(), starts, strict=True)))

    pair = perceptron_pair(warm_start=True, tol=None, max_iter=3)
    for _ in range(2):
        fit_and_compare(pair, y)
        assert_alike(*(estimator.partial_fit(X[:40], y[:40]) for estimator in pair))
    assert_allclose(*(estimator.decision_function(X) for estimator in pair))


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("task", TARGETS)
def test_from_sklearn(task, solver, tmp_path):
    theirs = mlp_pair(task, solver=solver, activation="tanh")[1].fit(X, TARGETS[task])
    ours = from_sklearn(theirs)
    assert_alike(ours, theirs)
    ours.save(tmp_path / "model")
    assert same_bits(deltarule.load(tmp_path / "model"), theirs)
    ours.set_params(warm_start=True, solver="lbfgs").fit(X, TARGETS[task])
    assert ours.loss_curve_[-1] < ours.loss_curve_[-5]


def test_from_sklearn_keeps_names_labels_and_precision():
    frame = pd.DataFrame(X.astype("float32"), columns=[*"abcde"])
    words = np.array(["ant", "bee", "cow"])[CLASSES]
    for theirs in neural_network.MLPClassifier(**QUICK), linear_model.Perceptron():
        ours = from_sklearn(theirs.fit(frame, words))
        assert_array_equal(ours.predict(frame), theirs.predict(frame))
        assert_array_equal(ours.feature_names_in_, theirs.feature_names_in_)
    assert same_bits(from_sklearn(theirs.sparsify()), ours)


def test_from_sklearn_refuses_the_rest():
    for other in linear_model.Ridge().fit(X, NUMBER), classifier().fit(X, BINARY):
        with pytest.raises(TypeError, match="takes scikit-learn's"):
            from_sklearn(other)
    with pytest.raises(ValueError, match="not fitted"):
        from_sklearn(neural_network.MLPClassifier())


@pytest.mark.parametrize("estimator", [classifier(max_iter=20), Perceptron()], ids=type)
def test_among_scikit_learns_tools(estimator):
    name = type(estimator).__name__.lower()
    grid = {f"{name}__class_weight": [None, {0: 1e-6}]}
    search = GridSearchCV(make_pipeline(StandardScaler(), estimator), grid, cv=2).fit(X, BINARY)
    assert search.best_score_ > 0.8
    assert search.best_index_ == 0
    for wrapper in BaggingClassifier(estimator, 2), CalibratedClassifierCV(estimator, cv=2):
        assert wrapper.fit(X, BINARY).score(X, BINARY) > 0.8
    fitted = search.best_estimator_[-1]
    assert not clone(fitted).__sklearn_is_fitted__()
    assert name in fitted._repr_html_().lower()

    twin = pickle.loads(pickle.dumps(fitted))
    assert same_bits(twin.partial_fit(X, BINARY), fitted.partial_fit(X, BINARY))


def test_a_pipeline_routes_and_transforms_validation_rows():
    with sklearn.config_context(enable_metadata_routing=True):
        mlp = classifier().set_fit_request(X_val=True, y_val=True)
        pipeline = make_pipeline(StandardScaler(), mlp, transform_input=["X_val"])
        pipeline.fit(X[:100] + 50, BINARY[:100], X_val=X[100:] + 50, y_val=BINARY[100:])
        assert mlp.validation_scores_[-1] == pipeline.score(X[100:] + 50, BINARY[100:])


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.csc_array])
@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_sparse_input(solver, kind):
    thin = X * (X > 0)
    ours, theirs = mlp_pair("multiclass", solver=solver)
    assert_alike(ours.fit(kind(thin), CLASSES), theirs.fit(thin, CLASSES))
    assert_allclose(ours.predict_proba(kind(thin)), theirs.predict_proba(thin))

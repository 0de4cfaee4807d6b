"""Starting from another network's layers, and freezing some."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits

import deltarule
from deltarule import MLPClassifier, MLPRegressor, Network

XOR = Path(__file__).parents[2] / "examples" / "xor.toml"
STILL = {"solver": "sgd", "learning_rate_init": 1e-30, "max_iter": 1}
X, y = load_digits(return_X_y=True)


@pytest.fixture(scope="module")
def source():
    settings = {"solver": "muon", "learning_rate": "cosine", "max_iter": 15, "random_state": 0}
    return MLPClassifier((40, 20), "gelu", **settings).fit(X[:1200], y[:1200])


def shops(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"area": rng.normal(500, 90, n_rows), "floors": rng.integers(1, 5, n_rows)}
    )
    frame["town"] = rng.choice(["Ayr", "Bath", "Cork"], n_rows)
    return frame, 100 * frame.area + 3000 * frame.floors + 9000 * (frame.town == "Cork")


def test_the_start_is_the_same_function_under_another_scaling(source, tmp_path):
    source.save(tmp_path / "Source.safetensors")
    for init in source.network_, tmp_path / "Source.safetensors":
        model = clone(MLPClassifier((40, 20), init=init, **STILL)).fit(X[1500:], y[1500:])
        assert_allclose(model.predict_proba(X), source.predict_proba(X), atol=1e-4)
        assert "Started from 3 of the 3 layers" in str(model.plan_)


@pytest.mark.parametrize("solver", ["adam", "muon", "sgd", "lbfgs"])
def test_frozen_layers_stay_under_a_new_output(source, solver):
    limits = {} if solver == "lbfgs" else {"weight_decay": 1.0, "max_norm": 3.0, "batch_size": 20}
    model = MLPClassifier((40, 20, 16), init=source.network_, frozen_layers=2, solver=solver)
    model.set_params(max_iter=30, random_state=0, **limits).fit(X[:200], y[:200] % 2)
    assert model.network_.activations == ["gelu", "gelu", "relu", "logistic"]
    assert_allclose(model.hidden_features(X, layer=1), source.hidden_features(X), atol=1e-3)
    assert model.score(X[1200:], y[1200:] % 2) > 0.85


def test_later_fits_keep_frozen_layers_and_inherited_activations(source, tmp_path):
    model = MLPClassifier((40, 20), init=source.network_, frozen_layers=1, max_iter=2).fit(X, y)
    model.save(tmp_path / "m")
    later = deltarule.load(tmp_path / "m").partial_fit(3 * X, y)
    assert later.network_.activations[0] == "gelu"
    assert_array_equal(later.coefs_[0], model.coefs_[0])
    assert not np.allclose(later.coefs_[1], model.coefs_[1])
    later.set_params(frozen_layers=0).partial_fit(X, y)
    assert not np.allclose(later.coefs_[0], model.coefs_[0])
    model.report(X, y, tmp_path / "report.html")


def test_a_chosen_activation_overrules_the_inherited_one(source):
    model = MLPClassifier((40, 20), "tanh", init=source.network_, **STILL).fit(X, y)
    assert model.network_.activations[:2] == ["tanh", "tanh"]


@pytest.mark.filterwarnings("ignore::deltarule.DriftWarning")
@pytest.mark.parametrize("columns", [["area", "floors"], ["area", "floors", "town", "remark"]])
@pytest.mark.parametrize("rows", ["town == 'Cork'", "town != 'Ayr'", "floors == 2", "area > 500"])
def test_inputs_are_matched_by_name_and_encoded_as_before(columns, rows):
    frame, sales = shops(900)
    words = np.where(sales > sales.median(), "a big and busy shop, no. ", "a small quiet one, no. ")
    frame["remark"] = words + frame.index.astype(str)
    frame.loc[::9, "area"] = np.nan if "town" in columns else 500
    source = MLPRegressor(hidden_layer_sizes=16, max_iter=90, random_state=0).fit(
        frame[columns], sales
    )
    assert source.model_.encoding.used_columns == columns
    some = frame.query(rows).index
    frame = frame[columns[::-1]].assign(new=np.resize([*"abc"], len(frame)))
    model = MLPRegressor(hidden_layer_sizes=16, init=source.network_, **STILL)
    model.fit(frame.loc[some], sales[some]).partial_fit(frame.loc[some], sales[some])
    seen = frame if "town" in columns else frame.loc[some]
    assert_allclose(model.predict(seen), source.predict(seen[columns]), rtol=0.001)
    with pytest.raises(ValueError, match=f"rows lack: '{columns[-2]}'"):
        model.fit(frame.drop(columns=columns[-2]), sales)


def test_a_new_level_is_learnt_and_a_column_of_another_kind_is_refused():
    frame, sales = shops(600)
    settings = {"hidden_layer_sizes": 16, "batch_size": 20, "random_state": 0}
    model = MLPRegressor(**settings, init=MLPRegressor(**settings).fit(frame, sales).network_)
    frame.loc[:99, "town"], frame.loc[100:199, "town"] = "Derry", "Ely"
    sales[:100] += 30_000
    assert model.fit(frame, sales).score(frame, sales) > 0.95
    with pytest.raises(ValueError, match="'town' as text, and these rows as number"):
        model.fit(frame.assign(town=frame.floors), sales)


def test_an_output_for_other_classes_is_not_kept(source):
    model = MLPClassifier((40, 20), init=source.network_, **STILL).fit(X, y + 1)
    assert "Started from 2 of the 3" in str(model.plan_)


def test_an_output_for_targets_in_another_order_is_not_kept():
    frame, sales = shops(300)
    targets = pd.DataFrame({"gain": sales - sales.mean(), "loss": sales.mean() - sales})
    source = MLPRegressor(hidden_layer_sizes=8, max_iter=20).fit(frame, targets)
    model = MLPRegressor(hidden_layer_sizes=8, init=source.network_, **STILL)
    assert "Started from 2 of the 2" in str(model.fit(frame, targets).plan_)
    assert "Started from 1 of the 2" in str(model.fit(frame, targets[["loss", "gain"]]).plan_)


def test_tables_without_headers_keep_their_levels():
    frame, sales = shops(300)
    settings = {"hidden_layer_sizes": 8, "categorical": []}
    source = MLPRegressor(**settings, max_iter=90).fit(rows := frame.to_numpy(), sales)
    some = (frame.town != "Ayr").to_numpy()
    model = MLPRegressor(**settings, init=source.network_, **STILL).fit(rows[some], sales[some])
    assert_allclose(model.predict(rows), source.predict(rows), rtol=0.001)


def test_a_stream_of_single_rows_keeps_what_it_started_with(source):
    model = MLPClassifier((40, 20), init=source.network_).partial_fit(
        X[:1], y[:1], classes=range(10)
    )
    assert model.score(X, y) > 0.9
    for row in range(1, 30):
        model.partial_fit(X[[row]], y[[row]])
    assert model.score(X, y) > 0.9


def test_an_output_for_a_target_in_other_units_is_not_kept():
    frame, sales = shops(400)
    source = MLPRegressor(hidden_layer_sizes=16, max_iter=150, random_state=0).fit(frame, sales)
    model = MLPRegressor(
        hidden_layer_sizes=16, init=source.network_, frozen_layers=1, batch_size=20, random_state=0
    )
    assert model.fit(frame, sales / 10_000).score(frame, sales / 10_000) > 0.95
    assert "the output is new" in str(model.plan_)
    assert "the output is new" not in str(model.fit(frame, sales * 1.1).plan_)


def test_a_hand_written_network_takes_the_step_that_explain_shows():
    plain = {"solver": "sgd", "learning_rate_init": 0.5, "momentum": 0, "alpha": 0, "scale": False}
    model = MLPClassifier(2, init=XOR, dtype="float64", **plain).partial_fit(
        [[0, 1]], [1], classes=[0, 1]
    )
    assert_allclose(model.coefs_[0], deltarule.explain(XOR).new_network.weights[0])


def test_train_takes_its_layers_from_init(source, tmp_path):
    source.save(path := tmp_path / "Source.safetensors")
    table = pd.DataFrame(X).assign(y=y)
    model = deltarule.train(table, init=str(path), frozen_layers=1, epochs=1)
    assert model.hidden_layer_sizes == (40, 20)
    assert_allclose(model.hidden_features(table, 0), source.hidden_features(X, 0), atol=1e-3)


def test_tuning_leaves_the_layers_alone(source):
    pytest.importorskip("optuna")
    model = MLPClassifier((40, 20), init=source.network_, frozen_layers=1, max_iter=1)
    trials = deltarule.tune(model, X[:300], y[:300], 60, max_trials=3).trials
    assert "dropout" in trials
    assert "width" not in trials


@pytest.mark.parametrize(
    ("sizes", "settings", "message"),
    [
        (30, {}, r"have \(40, 20\) units"),
        ((40, 30), {"frozen_layers": 2}, "for the 2 frozen layers"),
        ((40, 20), {"frozen_layers": 3}, "only the 2 hidden layers"),
        (40, {"frozen_layers": 1, "init": "he"}, "needs an `init`"),
        (40, {"init": "xavier"}, "'glorot', 'he'"),
        (40, {"init": MLPClassifier()}, "network_"),
        (2, {"init": XOR}, "takes 2 inputs, and these rows give 64"),
        (1, {"init": Network([np.ones((64, 1))], [[0]], "step")}, "the step activation"),
    ],
)
def test_what_cannot_work_is_refused(source, sizes, settings, message):
    with pytest.raises(ValueError, match=message):
        MLPClassifier(sizes, **{"init": source.network_} | settings).fit(X, y)

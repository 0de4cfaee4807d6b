import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
from exported import (
    AWKWARD,
    PLAIN_CASES,
    SMALL,
    TRAINED_ACTIVATIONS,
    assert_agrees,
    check_onnx,
    later_table,
    numbers_of,
    numeric_rows,
    onnx_session,
    plain_case,
    table,
    with_activation,
)

from deltarule import MLPClassifier, MLPRegressor, Perceptron, TabularClassifier, TabularRegressor
from deltarule.export import onnx_inputs
from deltarule.export.graph import Graph, Onnx

pytestmark = pytest.mark.filterwarnings("ignore::deltarule.DriftWarning")

RECIPE = {"width": 16, "depth": 1, "epochs": 4}
TINY = {"n_folds": 2, "recipes": [RECIPE], "random_state": 0}
TABLE_TARGETS = {
    "binary": (TabularClassifier, lambda z: np.where(z[:, 0] > 0, "yes", "no")),
    "classes": (TabularClassifier, lambda z: z.argmax(axis=1)),
    "multilabel": (TabularClassifier, lambda z: (z > 0).astype(int)),
    "regression": (TabularRegressor, lambda z: 1.7e9 + z.sum(axis=1)),
    "multi-output": (TabularRegressor, lambda z: z * [1e-6, 1, 1e6]),
}


def fitted_on_table(case, **settings):
    (kind, targets), (frame, z) = TABLE_TARGETS[case], table()
    return kind(categorical=["code"], **TINY | settings).fit(frame, targets(z))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", TRAINED_ACTIVATIONS)
def test_every_activation(name, dtype, tmp_path):
    check_onnx(*with_activation(name, dtype), tmp_path)


@pytest.mark.parametrize("case", PLAIN_CASES)
def test_mlps_and_perceptrons(case, tmp_path):
    check_onnx(*plain_case(case), tmp_path)


def test_a_model_of_sparse_input_is_not_centred(tmp_path):
    z = numeric_rows()[1]
    X = scipy.sparse.csr_matrix(z.clip(0) * 50)
    check_onnx(MLPRegressor(**SMALL, random_state=0).fit(X, z[:, 0]), X, tmp_path)


@pytest.mark.parametrize("case", TABLE_TARGETS)
def test_tabular_models_with_gaps_and_unseen_categories(case, tmp_path):
    frame = later_table()
    frame.loc[40:41, "size"] = 1e300, -1e300
    check_onnx(fitted_on_table(case), frame, tmp_path)


def test_members_may_differ_in_shape_and_weight(tmp_path):
    one = fitted_on_table("classes").model_
    other = fitted_on_table("classes", recipes=[RECIPE | {"depth": 2, "activation": "relu"}]).model_
    members = one.members + other.members
    model = replace(one, members=members, member_weights=[0.1, 0.2, 0.3, 0.4])
    check_onnx(model, later_table(), tmp_path)


@pytest.mark.parametrize("temperature", [0.3, 3.0])
@pytest.mark.parametrize("case", ["binary", "classes", "multilabel"])
def test_temperature(case, temperature, tmp_path):
    model = fitted_on_table(case).model_
    model = replace(model, output=replace(model.output, temperature=temperature))
    check_onnx(model, later_table(), tmp_path)


def test_a_floor_at_zero(tmp_path):
    model, frame = fitted_on_table("multi-output").model_, later_table()
    assert numbers_of(model, frame).min() < 0
    model = replace(model, output=replace(model.output, nonnegative=True))
    check_onnx(model, frame, tmp_path)


@pytest.mark.parametrize("points", [[0], [0, 0], [0, 0, 0, 1, 4], [-2, 1, 1, 1, 3], [0, 2, 2]])
def test_interpolation_is_numpys_at_and_beside_repeated_points(points):
    points, values = np.array(points, float), np.array([0.3, 1e9, 0.9, 1e-300, 7])[: len(points)]
    x = np.r_[points, points - 1e-9, points + 0.5, -np.inf, np.inf][:, None]
    graph = Graph(["x"])
    graph.output("y", Onnx.interp(graph.input("x", float, ["N", 1], ""), points, values), ["N", 1])
    (y,) = onnxruntime.InferenceSession(graph.model("m").SerializeToString()).run(None, {"x": x})
    expected = np.interp(x, points, values)
    np.testing.assert_allclose(y, expected, rtol=1e-6)
    assert (y == expected)[: len(points)].all()  # A share of zeros may tie with a level there.


@pytest.mark.parametrize("column", ["size", "flag", "when", "colour", "town"])
def test_a_table_of_one_column(column, tmp_path):
    frame, z = table()
    check_onnx(TabularRegressor(**TINY).fit(frame[[column]], z[:, 0]), later_table(), tmp_path)


def test_a_tabular_model_of_an_array(tmp_path):
    X, z = numeric_rows()
    check_onnx(TabularRegressor(**TINY).fit(X, z[:, 0]), X, tmp_path)


@pytest.mark.parametrize("estimator", [MLPClassifier(**SMALL), Perceptron()], ids=type)
def test_plain_models_with_an_encoding(estimator, tmp_path):
    frame, z = table()
    estimator.set_params(random_state=0).set_params(categorical=["code"]).fit(
        frame, z.argmax(axis=1)
    )
    check_onnx(estimator, later_table(), tmp_path)


def test_a_row_fed_by_hand_as_the_docs_say(tmp_path):
    model = fitted_on_table("regression")
    session, frame = onnx_session(model, tmp_path), later_table()
    frame.loc[0] = np.nan, 1.7e9, 2, True, pd.Timestamp("1970-01-02 06:00"), "파랑", None, 20
    numbers = {"size": np.nan, "seconds": 1.7e9, "few": 2.0, "flag": 1.0, "when": 108_000.0}
    texts = {"colour": "파랑", "town": "", "code": "20"}
    (first,) = session.run(None, {name: np.array([v]) for name, v in (numbers | texts).items()})
    expected = model.predict(frame)
    assert_agrees(np.r_[first, expected[1:]], expected)
    assert session.run(None, onnx_inputs(model, frame[:0]))[0].shape == (0,)


def test_names_and_labels_stay_as_they_are(tmp_path):
    rng = np.random.default_rng(0)
    names = [*AWKWARD, "label", "label_", "", "Concat_40", "constant_1"]
    frame = pd.DataFrame(rng.normal(size=(140, len(names))), columns=names)
    y = pd.Series(AWKWARD * 10, name="기온")
    model = TabularClassifier(**TINY).fit(frame, y)
    check_onnx(model, frame, tmp_path)
    session = onnx_session(model, tmp_path)
    inputs = [entry.name for entry in session.get_inputs()]
    assert inputs == [*AWKWARD, "label__", "label_", "_", "Concat_40", "constant_1"]
    assert [entry.name for entry in session.get_outputs()] == ["label", "probabilities"]
    facts = session.get_modelmeta().custom_metadata_map
    assert json.loads(facts["classes"]) == sorted(AWKWARD)
    assert json.loads(facts["columns"]) == names


def test_a_row_that_predict_refuses_gives_nan(tmp_path):
    model, X = plain_case("classes")
    X[0, 0], X[1, 3] = np.nan, -np.inf
    probabilities = onnx_session(model, tmp_path).run(["probabilities"], {"X": X[:3]})[0]
    assert np.isnan(probabilities).all(axis=1).tolist() == [True, True, False]

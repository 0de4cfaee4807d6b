"""Saving and loading."""

import errno
import json
import os
import pickle
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal
from samples import BINARY, CLASSES, NUMBER, TARGETS, X, classifier, regressor, same_bits
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from deltarule import Checkpoint, MLPClassifier, Perceptron, TabularRegressor, load
from deltarule.model import file
from deltarule.model.migration import MIGRATIONS
from deltarule.network.arrays import Array


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def reloaded(model, path, **options):
    model.save(path, **options)
    return load(path)


@pytest.mark.parametrize(
    ("template", "task"),
    [
        (classifier(class_weight={0: 2.5}, n_iter_no_change=np.inf, init=(0, 1)), "binary"),
        (classifier(activation=["elu"], activation_slope=0.5, early_stopping=True), "multiclass"),
        (classifier(solver="lbfgs", scale=False, dtype="float64"), "multilabel"),
        (regressor(loss="quantile", quantile=0.8, hidden_layer_sizes=()), "numbers"),
        (regressor(loss="poisson", max_iter=np.int64(3)), "counts"),
        (Perceptron(tol=None, max_iter=4, penalty="l1"), "multiclass"),
        (TabularRegressor(n_folds=2, recipes=[{"width": 16, "depth": 1, "epochs": 4}]), "number"),
    ],
)
def test_a_model_comes_back_the_same(template, task, path):
    frame = pd.DataFrame(X, columns=["a", "größe", "名前", 'say "hi"\n', "0"])
    model = clone(template).fit(frame, TARGETS[task])
    loaded, written = reloaded(model, path), path.read_bytes()
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert loaded.model_.history == model.model_.history
    assert_array_equal(loaded.feature_names_in_, frame.columns)
    assert_array_equal(loaded.predict(frame), model.predict(frame))
    loaded.save(path)
    assert path.read_bytes() == written


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["nein", "ja ✓"]),
        np.array(["1", "01"], object),
        np.array(["no", "yes"], "T"),
        np.array([b"no", b"yes"]),
        np.array([False, True]),
        np.array([-1.0, 1.0]),
        np.array([2**62, 2**62 + 1]),
        np.array(["2024-01-01", "2025-01-01"], "datetime64[D]"),
    ],
    ids=lambda labels: labels.dtype.name,
)
def test_labels_keep_their_values_and_type(labels, path):
    model = classifier(class_weight={labels.tolist()[0]: 2}).fit(X, labels[BINARY])
    assert_array_equal(reloaded(model, path).predict(X), model.predict(X), strict=True)


@pytest.mark.parametrize("unit", [1, 1 / 255])
def test_a_model_of_images_is_little_larger_than_its_weights(unit, path):
    rng = np.random.default_rng(0)
    pixels = rng.integers(256, size=(1000, 784)) * (rng.random((1000, 784)) < 0.2) * unit
    frame = pd.DataFrame(pixels, columns=[f"pixel{j}" for j in range(1, 785)])
    model = MLPClassifier(max_iter=50, tol=0, n_iter_no_change=50, random_state=0)
    loaded = reloaded(model.fit(frame, np.arange(1000) % 10), path)
    assert model.model_.references.shape == (1, 4, 2, 784)
    assert path.stat().st_size < 350_000  # The weights take 318,040.
    assert_array_equal(loaded.model_.references, model.model_.references, strict=True)
    assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert_array_equal(loaded.contributions(frame[:9]), model.contributions(frame[:9]))


def test_references_keep_the_digits_that_a_column_needs():
    rows = np.random.default_rng(0).normal(size=(1000, 3)) * [1, 1e-9, 1] + [1.7e9, 0, 300]
    model = regressor(max_iter=50, tol=0, n_iter_no_change=50).fit(rows, rows[:, 2])
    means = model.model_.references[0, :, 0].mean(axis=0)
    assert (np.abs(means - rows.mean(axis=0)) < 0.01 * rows.std(axis=0)).all()


def test_numbered_names_and_short_numbers_come_back_exactly(path):
    @dataclass
    class Content:
        names: list[str]
        arrays: list[Array]

    names = ["id", *(f"x{j}" for j in range(5, 30)), "x31", *map(str, range(20)), "", "x\n7"]
    names += [*(f"p{j:03}" for j in range(120)), *(f"q{'٠١٢٣٤٥٦٧٨٩'[j]}" for j in range(10))]
    whole = np.arange(100.0)
    arrays = [whole, -whole * 1e5, whole / 3, whole * 1e300, whole.astype("f"), whole.astype(int)]
    file.write(path, "model", Content(names, arrays))
    found = file.read(path, "model", Content)
    assert found.names == names
    assert [(a.dtype, a.tobytes()) for a in found.arrays] == [
        (a.dtype, a.tobytes()) for a in arrays
    ]


def test_numbered_classes_come_back(path):
    model = classifier().fit(X, [f"class {10 + k % 12}" for k in range(len(X))])
    assert_array_equal(reloaded(model, path).classes_, model.classes_, strict=True)


def test_a_subclass_loads_as_its_parent(path):
    class Mine(MLPClassifier):
        pass

    assert type(reloaded(Mine(max_iter=1).fit(X, BINARY), path)) is MLPClassifier


def test_a_resumable_file_carries_on_to_the_bit(path):
    model = classifier(dropout=0.2, learning_rate="cosine", max_iter=4, random_state=None)
    model.partial_fit(X, CLASSES, 1 + BINARY, classes=[0, 1, 2])
    plain, resumed = reloaded(model, path), reloaded(model, path, resumable=True)
    for each in model, plain, resumed:
        each.partial_fit(X, CLASSES, 1 + CLASSES).partial_fit(X, CLASSES)
    assert same_bits(resumed, model)
    assert resumed.loss_curve_ == model.loss_curve_
    assert not same_bits(plain, model)


@pytest.mark.parametrize("resumable", [False, True])
@pytest.mark.parametrize(
    "template",
    [classifier(hidden_layer_sizes=(), scale=False, init=0), Perceptron(fit_intercept=False)],
    ids=type,
)
def test_a_warm_start_never_validates_on_rows_that_were_trained_on(template, resumable, path):
    # Each row has a column of its own, whose weights move only if the row is trained on.
    rows, model, untouched = np.eye(150), clone(template), []
    model.set_params(early_stopping=True, warm_start=True, random_state=None)
    for _ in range(3):
        model = reloaded(model.fit(rows, BINARY), path, resumable=resumable)
        untouched.append(np.flatnonzero(model.network_.weights[0] == 0).tolist())
    assert len(untouched[0]) == 15
    assert untouched[0] == untouched[1] == untouched[2]


def test_a_full_disk_leaves_the_earlier_file_whole(path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    earlier = regressor().fit(X, NUMBER)
    earlier.save(path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.safetensors"):
        classifier().fit(X, BINARY).save(path)
    assert same_bits(load(path), earlier)
    assert [*path.parent.iterdir()] == [path]


def test_only_a_fitted_finite_model_is_saved(path):
    for model in regressor(scale=False), Perceptron():
        with pytest.raises(NotFittedError):
            model.save(path)
        model.fit(X, BINARY)
        (model.coef_ if isinstance(model, Perceptron) else model.coefs_[0])[0, 0] = np.nan
        with pytest.raises(ValueError, match="NaN or infinity"):
            model.save(path)
    assert not path.exists()


def test_a_truncated_file_is_refused(path):
    classifier().fit(X, CLASSES).save(path)
    whole = path.read_bytes()
    for length in 0, 4, 100, len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut short"):
            load(path)


def test_a_changed_byte_is_refused(path):
    classifier().fit(X, CLASSES).save(path, resumable=True)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for place in rng.integers(len(whole), size=100):
        changed = bytearray(whole)
        changed[place] ^= 1 << rng.integers(8)
        path.write_bytes(changed)
        with pytest.raises(ValueError, match=r"model\.safetensors"):
            load(path)


def test_a_foreign_file_is_refused(path):
    with pytest.raises(FileNotFoundError):
        load(path)
    for content in b"a,b\n1,2\n3,4\n", pickle.dumps(classifier()), safetensors.numpy.save({"w": X}):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a deltarule model"):
            load(path)
    path.unlink()
    classifier(callbacks=[Checkpoint(path)]).fit(X, BINARY)
    with pytest.raises(ValueError, match="a deltarule checkpoint, not a model"):
        load(path)


NET = "content model members 0 architecture "


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        ("version", file.VERSION + 1, "newer than this deltarule's .* Upgrade"),
        (NET + "n_inputs", 10**12, "weights.0 is float32 .* needs"),
        (NET + "layers 0 units", 9, "weights.0 is float32"),
        (NET + "layers 0 units", "8", "should be a int"),
        (NET + "layers 0 activation", "selu", "Unknown activation"),
        (NET + "layers 0 activation", "step", "cannot be trained"),
        (NET + "loss", "poisson", "needs the output activation"),
        ("content model members", [], "at least one member"),
        ("content model estimator", "Forest", "no estimator named"),
        ("content model estimator", "Perceptron", "Invalid parameter"),
        ("content model settings dropout", 7, "'dropout' parameter"),
        ("content model output task", "regression", "not for regression"),
        ("content model output prior", "absent", "lacks 'absent'"),
        ("content model encoding columns", ["a"], "disagree about the inputs"),
        ("content model encoding columns", [{"prefix": "", "first": 0, "count": 10**12}], "long"),
        ("content run random 1", 10**6, "out of range"),
        ("content run states", [], "for another network"),
        ("model.members.0.weights.1", np.ones((8, 3)), "weights.1 is float64"),
        ("model.members.0.biases.0", np.full(8, np.nan, "f"), "NaN or infinity"),
        ("model.scaling.spread", np.ones(4), "for each column"),
        ("model.baseline", np.ones(2), "disagree about the outputs"),
        ("model.output.labels", np.arange(4), "disagree about the outputs"),
    ],
)
def test_an_inconsistent_or_newer_file_is_refused_even_with_a_true_checksum(
    place, value, cause, path
):
    classifier().fit(X, CLASSES).save(path, resumable=place.startswith("content run"))
    with safetensors.safe_open(path, "numpy") as saved:
        header, tensors = json.loads(saved.metadata()[file.KEY]), saved.get_tensors()
    *steps, last = [int(step) if step.isdigit() else step for step in place.split()]
    part = tensors if isinstance(value, np.ndarray) else header
    for step in steps:
        part = part[step]
    part[last] = value
    header["checksum"] = file._checksum(header["content"], tensors)
    path.write_bytes(safetensors.numpy.save(tensors, {file.KEY: json.dumps(header)}))
    with pytest.raises(ValueError, match=rf"model\.safetensors.*{cause}"):
        load(path)


def test_a_field_with_a_default_may_be_added_to_the_format(path):
    @dataclass
    class Before:
        size: int

    @dataclass
    class After(Before):
        colours: list[str] = field(default_factory=list)

    file.write(path, "model", Before(3))
    assert file.read(path, "model", After) == After(3, [])


def test_every_earlier_version_has_a_migration():
    assert [*MIGRATIONS] == [*range(1, file.VERSION)]

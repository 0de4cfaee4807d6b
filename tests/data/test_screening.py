"""Inputs that are chosen by the target: a wide table's columns, and thresholds."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from command import normal

import deltarule
from deltarule import TabularClassifier, TabularRegressor
from deltarule.data.dataset import Dataset
from deltarule.data.encoding_fitting import fit_encoding
from deltarule.data.screening import screen
from deltarule.data.steps import with_steps
from deltarule.data.targets import for_regression
from deltarule.tables import load_table
from deltarule.workflow.training import Job

WIDE = np.random.default_rng(0).integers(0, 10, (400, 1500))


def dataset(X, y, **given):
    table = load_table(pd.DataFrame(X).rename(columns=str))
    data = for_regression(Dataset.of(table.frame, y, **given))
    return Dataset(**vars(data) | {"schema": table.styles})


def test_one_column_is_found_among_many():
    y = WIDE[:, 700] > 4
    assert (
        TabularClassifier(preset="fast", random_state=0)
        .fit(WIDE[:200], y[:200])
        .score(WIDE[200:], y[200:])
        > 0.95
    )


def test_many_weak_columns_are_all_kept():
    y = np.arange(400) % 2 * 1.0
    assert screen(dataset(WIDE + y[:, None] / 3, y), np.arange(400) % 5).kept.all(axis=None)
    assert screen(dataset(WIDE, y), np.arange(400) % 5).kept.sum(axis=1).max() == 200


def test_screening_noise_does_not_flatter_the_out_of_fold_errors():
    y = normal(200)
    fitted = TabularRegressor(recipes=[{"epochs": 10}], random_state=0).fit(WIDE[:200], y)
    assert np.std(fitted.out_of_fold_ - y) > 0.97 * y.std()


def test_screening_finds_a_valley_a_category_and_missing_values():
    frame = pd.DataFrame(normal(300, 400)).assign(kind=np.resize([*"abc"], 300))
    frame[1] = frame[1].mask(absent := normal(300, seed=2) > 0)
    y = frame[0] ** 2 + 2 * (frame.kind == "b") + 2 * absent
    significant = screen(dataset(frame, y), np.arange(300) % 5).significant
    assert [*significant.columns[significant.all()]] == ["0", "1", "kind"]


def test_with_groups_a_folds_thresholds_do_not_depend_on_its_validation_rows():
    groups = np.arange(3000) % 30
    X, folds = normal(30, 4)[groups], groups % 3
    y = normal(30, seed=1)[groups] + normal(3000, seed=2) / 10

    def first_folds_steps(y):
        data = dataset(X, y, groups=groups)
        encoding, seen = with_steps(
            fit_encoding(data, True)[0], data, folds, np.random.RandomState(0)
        )
        return {*np.array(encoding.feature_names)[encoding.steps][seen[0]]}

    steps = first_folds_steps(y)
    assert steps
    assert steps == first_folds_steps(np.where(folds == 0, -y, y))
    assert steps != first_folds_steps(np.where(folds == 1, -y, y))


@pytest.mark.parametrize(
    "options", [{"folds": 2}, {"hidden": 8, "epochs": 60}, {"perceptron": True}]
)
def test_a_vast_libsvm_file_is_trained_on_as_a_sparse_matrix(options, tmp_path, monkeypatch):
    monkeypatch.setattr("deltarule.tables.formats.records._SMALL_TABLE", 100)
    lines = [f"{at % 2} {1 + at % 2}:{1 + at % 7} {3 + 2 * at}:0.5\n" for at in range(200)]
    Path(path := tmp_path / "t").write_text("".join(lines))
    data = Job.of(path, options).prepare().table.data
    assert scipy.sparse.issparse(data.X)
    fitted = deltarule.train(path, **options)
    assert fitted.held_out_["model"]["accuracy"] > 0.9
    from_frame = fitted.predict(deltarule.read_table(path))
    np.testing.assert_array_equal(from_frame, fitted.predict(data.X))
    assert deltarule.evaluate(fitted, path)["model"]["accuracy"] == np.mean(from_frame == data.y)

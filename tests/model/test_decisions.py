"""The measures of a classifier, its positive class and its threshold."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import QUICK, predicted, refusal, run, run_json
from exported import Compiled, check_onnx
from numpy.testing import assert_array_equal
from sklearn import metrics

import deltarule
from deltarule import MLPClassifier, TabularClassifier

SMALL = {"recipes": [{"width": 16, "depth": 1, "epochs": 4}], "n_folds": 3, "random_state": 0}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def customers(n=3000, seed=0, edges=(-1.8,), names=("churned", "stayed")):
    """The rarer class is the first."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 2)).round(3), columns=["a", "b"])
    return X, pd.Series(np.array(names)[np.digitize(X.a + rng.normal(size=n), edges)], name="y")


@pytest.mark.parametrize("named", [None, "stayed"])
def test_the_measures_of_two_classes_are_scikit_learns(named):
    model, (X, y) = TabularClassifier(**SMALL).fit(*customers()), customers(seed=1)
    positive, weights = named or "churned", np.arange(len(y)) % 3
    model.model_ = replace(model.model_, weight_column="w")
    record = deltarule.evaluate(model, X.assign(y=y, w=weights), pos_label=named)
    true, said = y == positive, model.predict(X) == positive
    p = model.predict_proba(X)[:, int(positive == "stayed")]
    assert record["positive"] == positive
    for key, answers in {"roc_auc": p, "average_precision": p, "balanced_accuracy": said}.items():
        expected = getattr(metrics, f"{key}_score")(true, answers, sample_weight=weights)
        assert record["model"][key] == pytest.approx(expected)
    expected = metrics.precision_recall_fscore_support(
        true, said, average=None, sample_weight=weights
    )
    for key, values in zip(("precision", "recall", "f1"), expected, strict=False):
        assert record["model"][key] == pytest.approx(values[1])
    assert record["baseline"]["roc_auc"] == record["baseline"]["balanced_accuracy"] == 0.5


def test_more_classes_count_equally():
    X, y = customers(edges=(-1.8, 0), names=["low", "middle", "top"])
    model = TabularClassifier(**SMALL).fit(X, y)
    scores, p = deltarule.evaluate(model, X.assign(y=y))["model"], model.predict_proba(X)
    assert scores["f1"] == pytest.approx(metrics.f1_score(y, model.predict(X), average="macro"))
    assert scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(y, p, multi_class="ovr"))
    with pytest.raises(ValueError, match="for two classes"):
        TabularClassifier(threshold=0.3).fit(X, y)


def test_a_measure_that_needs_an_absent_class_is_left_out():
    model, (X, y) = TabularClassifier(**SMALL).fit(*customers()), customers(seed=1)
    scores = deltarule.evaluate(model, X.assign(y=y)[y == "stayed"])["model"]
    assert {*scores} == {"accuracy", "log_loss", "balanced_accuracy"}


@pytest.mark.parametrize(("edge", "first"), [(-1.8, "ROC AUC"), (0, "Accuracy")])
def test_the_measures_that_suit_the_balance_come_first(edge, first):
    X, y = customers(edges=[edge])
    X.assign(y=y).to_csv("t.csv", index=False)
    assert run("train", "t.csv", *QUICK, "-o", "m").stdout.splitlines()[1].startswith(first)


@pytest.mark.parametrize("positive", ["churned", "stayed"])
@pytest.mark.parametrize("kind", [TabularClassifier, MLPClassifier])
def test_a_threshold_holds_everywhere_and_needs_no_new_fit(kind, positive, tmp_path):
    X, y = customers()
    model = kind(**SMALL) if kind is TabularClassifier else kind(learning_rate="cosine", max_iter=9)
    p = model.fit(X, y).predict_proba(X)[:, int(positive == "stayed")]
    for threshold in 0.8, 0.2:
        model.set_params(threshold=threshold, pos_label=positive).save("m")
        for each in model, deltarule.load("m"):
            assert_array_equal(each.predict(X) == positive, p > threshold)
            assert each.threshold_ == threshold
    recall = deltarule.evaluate(model, X.assign(y=y))["model"]["recall"]
    assert recall == pytest.approx(np.mean(p[y == positive] > 0.2))
    check_onnx(model, X[:200], tmp_path)
    if kind is MLPClassifier:
        Compiled(model, tmp_path).check(model, X[:200])
    model.threshold = None
    assert_array_equal(model.predict(X) == positive, p > 0.5)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("rule", ["f1", "balanced_accuracy"])
def test_a_threshold_is_chosen_on_out_of_fold_rows(rule, class_weight):
    X, y = customers()
    model = TabularClassifier(**SMALL, threshold=rule, class_weight=class_weight).fit(X, y)
    score, p = getattr(metrics, f"{rule}_score"), model.out_of_fold_[:, 0]
    best = max(score(y == "churned", p > threshold) for threshold in np.linspace(0.02, 0.98, 25))
    assert score(y == "churned", p > model.threshold_) >= best
    TabularClassifier(**SMALL, class_weight=class_weight).fit(X, y).save("m")
    assert deltarule.load("m").set_params(threshold=rule).threshold_ == model.threshold_


def test_the_command():
    X, y = customers()
    X.assign(y=y).to_csv("t.csv", index=False)
    score = run_json("train", "t.csv", "--threshold", "f1", "--folds", 2, "-o", "m")["score"]
    assert score["threshold"] == deltarule.load("m").threshold_ < 0.4
    assert score["model"]["f1"] > 0.4
    assert "predicted here at a probability above" in run("info", "m").stdout

    flags = "--threshold", 0.95, "--positive", "STAYED"
    run("export", "m", *flags, "-o", "copy.safetensors")
    table = predicted("m", "t.csv", "--proba", *flags)
    assert_array_equal(table.y == "stayed", table.probability_stayed.astype(float) > 0.95)
    assert table.equals(predicted("copy.safetensors", "t.csv", "--proba"))
    assert run_json("evaluate", "m", "t.csv", *flags)["positive"] == "stayed"

    assert predicted("m", "t.csv", "--positive", "stayed").equals(predicted("m", "t.csv"))

    run("report", "m", "t.csv", "--threshold", 0.25, "-o", "r.html")
    page = Path("r.html").read_text("utf-8")
    assert all(words in page for words in ("ROC curve", "Lift", "0.25 (the model"))

    assert "--positive names 'left'" in refusal("train", "t.csv", "--positive", "left")
    assert "between 0 and 1" in refusal("predict", "m", "t.csv", "--threshold", 30)
    assert "Give a probability" in refusal("train", "t.csv", *QUICK, "--threshold", "f1")


def test_each_scoring_fold_has_the_positive_class_of_all_the_rows():
    X, _ = customers(201)
    y = np.where(X.a > X.a.median(), "b", "a")  # Nearly level, so "b" is not always the rarer.
    score = deltarule.train(X.assign(y=y), hidden=4, threshold=1e-6).held_out_
    assert (score["positive"], score["model"]["recall"]) == ("b", 1)

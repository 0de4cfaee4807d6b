"""The scores that users are shown: their titles, and which of them come first."""

from collections.abc import Mapping
from typing import Any, NamedTuple

IMBALANCED = 1.3  # How many times its even share of the rows the commonest class has.


class Measure(NamedTuple):
    title: str
    is_error: bool = False  # Lower is better.
    is_share: bool = False  # It is shown as a percentage.


MEASURES = {
    "accuracy": Measure("Accuracy", is_share=True),
    "log_loss": Measure("Log loss", is_error=True),
    "roc_auc": Measure("ROC AUC"),
    "average_precision": Measure("Average precision"),
    "balanced_accuracy": Measure("Balanced accuracy", is_share=True),
    "precision": Measure("Precision", is_share=True),
    "recall": Measure("Recall", is_share=True),
    "f1": Measure("F1"),
    "deviance": Measure("Deviance", is_error=True),
    "rmse": Measure("RMSE", is_error=True),
    "mae": Measure("MAE", is_error=True),
    "r2": Measure("R²"),
}


def titles(score: Mapping[str, Any]) -> dict[str, str]:
    """Of the measures in a record of scores, by key, with those that suit it first."""
    keys, guess = [key for key in MEASURES if key in score["model"]], score["baseline"]
    if guess.get("accuracy", 0) > IMBALANCED * guess.get("balanced_accuracy", 1):
        keys.sort(key=lambda key: key in ("accuracy", "log_loss"))
    if (loss := score.get("loss", "")) == "absolute_error":
        keys.sort(key=lambda key: key != "mae")
    named = {"deviance": f"{loss.title()} deviance"}
    return {key: named.get(key, MEASURES[key].title) for key in keys}


def baseline_title(score: Mapping[str, Any]) -> str:
    if "accuracy" in score["model"]:
        return "Commonest class"
    return str(score.get("guess", "mean")).capitalize()


def remark(score: Mapping[str, Any]) -> str:
    """Which class the measures are about, if they are about any."""
    if "precision" not in score["model"]:
        return ""
    threshold = f"a probability above {score['threshold']:.3g}" if "threshold" in score else ""
    if "positive" not in score:
        average = "Precision, recall, F1 and any AUC are macro averages: each class counts equally."
        return average + (f" A label needs {threshold}." if threshold else "")
    predicted = f", predicted here at {threshold}" if threshold else ""
    return f"The positive class is {score['positive']!r}{predicted}."

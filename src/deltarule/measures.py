"""The scores that users are shown: their titles, and which of them come first."""

from collections.abc import Mapping, Sequence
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


def written(measure: str, value: float | None) -> str:
    if value is None:
        return "–"
    if MEASURES[measure].is_share:
        return f"{value:.2%}"
    return figure(value) if measure in ("rmse", "mae", "deviance") else f"{value:z.4f}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:#.4g}"


def segment_table(
    score: Mapping[str, Any], column: str, segments: Sequence[Mapping[str, Any]]
) -> tuple[list[list[str]], str]:
    """A heading and a row for each segment, and a remark on them. `score` is that of all rows."""
    shown = list(titles(score).items())[:3]
    is_share, names = "accuracy" in score["model"], list(segments[0]["actual"])
    has_several = len(names) > 1
    rows = [[column, "Rows", *["Of"] * has_several, "Predicted", "Actual", *dict(shown).values()]]
    for segment in segments:
        predicted, actual = segment["predicted"], segment["actual"]
        sizes = {name: 1 if is_share else abs(actual[name]) or 1 for name in names}
        name = max(names, key=lambda name: abs(predicted[name] - actual[name]) / sizes[name])
        means = [f"{m[name]:.2%}" if is_share else figure(m[name]) for m in (predicted, actual)]
        value = "(missing)" if segment["value"] is None else segment["value"]
        count = f"{'* ' * segment['small']}{segment['rows']:,}"
        scores = [written(key, segment["model"].get(key)) for key, _ in shown]
        rows.append([value, count, *[name] * has_several, *means, *scores])
    kind = "shares" if is_share else "rates" if "rate" in score.get("guess", "") else "means"
    remark = f"Predicted and actual are {kind} of {names[0]!r}."
    if has_several:
        remark = (
            f"Predicted and actual are {kind} of the class or target under Of, which is the one "
            "whose prediction is furthest out. The scores cover every class or target."
        )
    if any(each["small"] for each in segments):
        remark += " A * marks too few rows to judge by."
    return rows, remark

"""The records of `workflow.summaries` as lines of text."""

from itertools import groupby, product
from typing import Any

from deltarule import measures
from deltarule.text import aligned, distinctly_wrapped

Record = dict[str, Any]

MOST_COLUMNS = 100  # In a wider table, a run of like columns takes one line.
NAME_WIDTH = 40  # A longer name loses its middle, or it would widen every line.
MOST_CLASSES = 20  # With more, the commonest confusions stand for the matrix.

_METHODS = {None: "{:,} rows", "test": "{:,} test rows", "rows": "{:,} held-out rows"}
_METHODS |= {"groups": "{:,} rows of held-out groups", "latest": "the latest {:,} rows, held out"}
_METHODS |= {"folds": "{:,} rows of your folds, held out"}
_REPEATS = {
    "together": "Believe this one for rows unlike any in training, and otherwise the first.",
    "apart": "Believe this one only if new rows will repeat training rows as often as these do.",
}


def column_lines(columns: list[Record], uses: dict[str, str]) -> list[str]:
    """`uses` say how the inputs of text are taken."""
    wide = len(columns) > MOST_COLUMNS
    rows = [["Column", "Read as", "Role", "Missing", "Values"]]
    for _, like in groupby(columns, lambda c: (c["kind"], c["role"]) if wide else c["name"]):
        first, *others = run = list(like)
        name = first["name"] + (f" to {others[-1]['name']}" if others else "")
        missing = sum(column["missing"] for column in run)
        values = f"({len(run):,} columns)" if others else first["values"]
        use = "" if others else uses.get(first["name"])
        role = f"input, as {use}" if use and first["role"] == "input" else first["role"]
        rows.append([name, first["kind"], role, f"{missing:,}" if missing else "", values])
    shortened = distinctly_wrapped([row[0] for row in rows], NAME_WIDTH, 1)
    for row, (name,) in zip(rows, shortened, strict=True):
        row[0] = name
    return aligned(rows, left=5)


def score_lines(score: Record) -> list[str]:
    """The main score, and then any other, with what it is for."""
    lines = [*_score_table(score), *filter(None, [measures.remark(score)])]
    if "other" in score:
        lines += ["", *_score_table(score["other"]), "", _which_for_dates(score)]
    if repeats := score.get("repeats"):
        lines += ["", *_score_table(repeats), "", _REPEATS[repeats["copies"]]]
    return lines


def _which_for_dates(score: Record) -> str:
    latest, rest = sorted((score, score["other"]), key=lambda each: each["method"] != "latest")
    which = "the first" if latest is score else "the second"
    like = "new groups" if rest["method"] == "groups" else "new rows"
    return (
        f"Believe {which} score for rows whose {latest['time']!r} is later than any in the table, "
        f"and the other score for {like} from within the table's period."
    )


def _score_table(score: Record) -> list[str]:
    guess = measures.baseline_title(score)
    which = _METHODS[score.get("method")].format(score["rows"])
    which += f", with repeats {score['copies']}" if "copies" in score else ""
    rows = [[f"On {which}", "Model", guess]]
    for key, title in measures.titles(score).items():
        rows.append(
            [title, *(measures.written(key, score[who][key]) for who in ("model", "baseline"))]
        )
    return aligned(rows)


def saved_lines(model: Record, path: object) -> list[str]:
    score = [*score_lines(model["score"]), ""] if model["score"] else []
    return [*score, f"Saved {path}, trained on all {model['rows']:,} rows."]


def segment_lines(score: Record, column: str, segments: list[Record]) -> list[str]:
    rows, remark = measures.segment_table(score, column, segments)
    for row, (name,) in zip(
        rows, distinctly_wrapped([r[0] for r in rows], NAME_WIDTH, 1), strict=True
    ):
        row[0] = name
    return [*aligned(rows), remark]


def confusion_lines(classes: list[str], counts: list[list[int]]) -> list[str]:
    if len(classes) <= MOST_CLASSES:
        rows = [[name, *row] for name, row in zip(classes, counts, strict=True)]
        return aligned([["True \\ predicted", *classes], *rows])
    cells = product(enumerate(classes), repeat=2)
    mistakes = [(a, b, counts[i][j]) for (i, a), (j, b) in cells if counts[i][j] and i != j]
    commonest = sorted(mistakes, key=lambda mistake: -mistake[2])[:MOST_CLASSES]
    return aligned([("True", "Mistaken for", "Rows"), *commonest], left=2)


def model_lines(model: Record) -> list[str]:
    networks = [f"{n['count']} × {n['layers']}".removeprefix("1 × ") for n in model["networks"]]
    facts = {
        "Model": model["estimator"],
        "Task": model["task"],
        "Target": model["target"] or _some(model["targets"] or []),
        "Classes": model["classes"] and _some(model["classes"]),
        "Threshold": model["threshold"] and f"{model['threshold']:.3g} for {model['positive']}",
        "Loss": model["task"] == "regression" and model["loss"],
        "Exposure": model["exposure"],
        "Inputs": _some(model["inputs"]),
        "Layers": "; ".join(networks),
        "Parameters": f"{model['parameters']:,}",
        "Solver": model["settings"].get("solver"),
        "Epochs": model["epochs"],
        "Trained on": model["rows"] and f"{model['rows']:,} rows",
    }
    return aligned([fact for fact in facts.items() if fact[1]], left=2)


def _some(names: list[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")

"""What the plots and the page all ask of a model and its rows."""

from typing import Any

from deltarule.model.evaluation import Evaluation
from deltarule.model.record import Model

MOST_ROWS = 20_000


def sampled(model: Any, X: Any, y: Any, most: int = MOST_ROWS) -> Evaluation:
    return Evaluation.of(model, X, y).sample(most)


def is_tabular(model: Model) -> bool:
    return model.encoding.embedded


def shown_name(model: Model, column: str) -> str:
    """A column that has only a number is called x0, x1, …"""
    return column if model.encoding.columns else f"x{column}"


def checked_output(evaluation: Evaluation, output: int) -> int:
    if not 0 <= output < len(evaluation.names):
        raise ValueError(f"output must be from 0 to {len(evaluation.names) - 1}; got {output}.")
    return output

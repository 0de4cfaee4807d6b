"""What the plots and the page share: colours, and what they ask of a model and its rows."""

from typing import Any

from deltarule.model.evaluation import Evaluation
from deltarule.model.record import Model

MOST_ROWS = 20_000
# Each shows on white and on near-black, and the first two differ to colour-blind eyes too.
COLOURS = (
    *("#3b82d9", "#e8833a", "#2fa37c", "#d1518b", "#9370db"),
    *("#b5a000", "#22a7c4", "#d9534f", "#a0785a", "#8a93a0"),
)
BLUE, ORANGE, GREY = COLOURS[0], COLOURS[1], COLOURS[-1]
MARKERS = "os^Dv"


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def sampled(model: Any, X: Any, y: Any, most: int = MOST_ROWS) -> Evaluation:
    return Evaluation.of(model, X, y).sample(most)


def shown_name(model: Model, column: str) -> str:
    """A column that has only a number is called x0, x1, …"""
    return column if model.encoding.columns else f"x{column}"

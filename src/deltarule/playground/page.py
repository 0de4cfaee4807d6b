"""The playground's page. It is the same for every table, and holds nothing of one."""

import numpy as np

from deltarule.pages import render
from .lessons import LESSONS
from .ready_sets import READY_SETS
from .settings import CHOICES, MOST_LAYERS, MOST_UNITS, NUMBERS

ICON_POINTS = 90


def playground_page() -> str:
    return render(
        "playground/page.html",
        lessons=LESSONS,
        numbers=NUMBERS,
        choices=CHOICES,
        icons={name: _icon(name) for name in READY_SETS},
        limits={"layers": MOST_LAYERS, "units": MOST_UNITS},
    )


def _icon(name: str) -> list[tuple[float, float, int]]:
    """Some of a ready set's points and their classes, in a square from 0 to 100."""
    ready = READY_SETS[name]
    X, y = ready.draw(min(ready.size, ICON_POINTS), ready.noise / 4, np.random.default_rng(0))
    if ready.task == "regression":
        X, y = np.column_stack([X, y]), np.zeros(len(y), int)
    low, high = ready.extent
    across, up = (100 * (X - low) / (high - low)).T
    return [*zip(across.round().tolist(), (100 - up).round().tolist(), y.tolist(), strict=True)]

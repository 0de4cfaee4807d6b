"""The recipes that a Tabular model trains, unless it is given its own."""

from dataclasses import replace

import numpy as np

from .recipes import Recipe

BASE = Recipe(
    dropout=0.03, weight_decay=0.005, bin_rate=0.2, solver="muon", batch_scale=2, gain_rate=7
)
# Each is the one that adds most to those before it, for its time: see benchmarks/portfolio.py.
PORTFOLIO = [
    replace(BASE, width=128, depth=2, dropout=0.1, weight_decay=0.01, gain_rate=18, frequency=1),
    replace(BASE, width=96, frequency=2),
    replace(
        BASE,
        width=128,
        depth=2,
        dropout=0.1,
        epochs=24,
        gain_rate=1,
        frequency=15,
        early_stopping=False,
    ),
    replace(BASE, dropout=0.1, epochs=24, bin_rate=0),
    replace(BASE, depth=2, dropout=0.1, weight_decay=0.015, epochs=24, bin_rate=1),
    replace(BASE, frequency=1.5),
]
FAST = replace(BASE, epochs=24, frequency=1.5)  # The last of those, shortened.
SCREENED = replace(FAST, screened=True)  # It comes first on a wide table.
SPREAD = Recipe(32, 2, learning_rate=0.5, epochs=6, solver="muon", screened=True)  # For errors.

FEWEST_RECIPES, BUDGET = 2, 1.6e11  # Of their `cost`, which one core takes about 30 s for.
# That are kept, so that predicting stays quick. Combinations of columns make each member slower.
MEMBERS_FOR_A_FOLD, MEMBERS_WITH_COMBINATIONS = 4, 3


def default_recipes(preset: str, n_rows: int, n_inputs: int) -> list[Recipe]:
    """A large table gets fewer, since it gains less by each and waits longer."""
    if preset == "fast":
        return [FAST]
    costs = np.cumsum([recipe.cost(n_rows, n_inputs) for recipe in PORTFOLIO])
    return PORTFOLIO[: max(FEWEST_RECIPES, int((costs <= BUDGET).sum()))]

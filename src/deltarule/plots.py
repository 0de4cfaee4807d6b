"""Plots of a fitted `model`, most of them on rows `X` whose true values are `y`.

Each draws on the Matplotlib axis `ax`, or a new one, and returns it. `output` picks one target.
"""

from deltarule.report.curves import lift_curve, precision_recall_curve, roc_curve
from deltarule.report.planes import decision_boundary, hidden_space
from deltarule.report.plots import (
    calibration,
    confusion_matrix,
    effect,
    gradient_sizes,
    importances,
    learning_curve,
    unit_health,
    validation_curve,
    weight_images,
)
from deltarule.report.regression import actual_and_expected, error_over_time, predictions, residuals

__all__ = [name for name in dir() if not name.startswith("_")]  # For `help`.

"""The stages of a fit. Each takes the results of those before it, and returns its own.

planning       the rows and the user's wishes give a `FitPlan`, for every kind of model
preprocessing  encoders, and the transform of the target, with `head`, `sizes` and `trends`
members        the networks and their out-of-fold outputs, with a `linear` score if it helps
calibration    a temperature and thresholds, or a total and the `residuals`' quantiles
tabular        those in order, and the frozen `Model` that they make
"""

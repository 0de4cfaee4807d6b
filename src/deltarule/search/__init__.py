"""Searching for better hyperparameters, on Optuna."""

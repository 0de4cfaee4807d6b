"""Searching for better hyperparameters, on Optuna.

tuning   the whole job: search, score on unseen rows, fit on all
study    what is searched, the loop of trials, and its storage
trials   one trial
runners  where trials run
choice   picking the best trial's hyperparameters
"""

"""The HTML report on a fitted model, and its plots."""

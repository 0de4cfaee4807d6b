"""Datasets, and what is computed from them: splits, metrics and encodings."""

"""`train` and `evaluate`, and what else the commands do between a table and the estimators."""

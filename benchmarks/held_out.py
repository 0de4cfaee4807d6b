"""The test error of a one-recipe Tabular model, for comparing ways of training it."""

from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from deltarule import TabularClassifier, TabularRegressor, read_table


def tabular_error(table, seed, device="cpu", arrange=lambda rows, target: rows):
    """On a fifth of `table`, which is FILE:TARGET. RMSE for numbers, and otherwise log loss."""
    path, target = table.rsplit(":", 1)
    rows, test = train_test_split(read_table(path), test_size=0.2, random_state=seed)
    rows, true = arrange(rows, target), test.pop(target)
    kind = TabularRegressor if true.dtype.kind in "iuf" else TabularClassifier
    model = kind(recipes=[{}], random_state=seed, device=device)
    model.fit(rows.drop(columns=target), rows[target])
    if kind is TabularRegressor:
        return root_mean_squared_error(true, model.predict(test))
    return log_loss(true, model.predict_proba(test))

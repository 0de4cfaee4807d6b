import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib.figure import Figure
from rich.cells import cell_len
from sklearn.metrics import confusion_matrix

import deltarule
from deltarule import MLPClassifier, MLPRegressor, Network, Perceptron, TabularRegressor, plots
from deltarule.report import influence
from deltarule.report.axes import _font_with, labels
from deltarule.report.common import sampled

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


@pytest.fixture
def ax():
    return Figure().subplots()


def rows(columns, n=300):
    return np.random.default_rng(0).normal(size=(n, columns))


def linear(X, y):
    return MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", alpha=0).fit(X, y)


def boundary_of(ax):
    lines = [c for c in ax.collections if getattr(c, "filled", True) is False]
    return np.vstack([path.vertices for line in lines for path in line.get_paths()])


def test_a_new_axis_is_made_if_none_is_given():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    model = Perceptron(random_state=0).fit(*XOR)
    ax = deltarule.plots.learning_curve(model)
    pyplot.close(ax.figure)
    assert ax.lines[0].get_ydata().tolist() == model.mistakes_curve_


def test_a_perceptrons_boundary_is_where_its_sum_is_zero(ax):
    X = rows(2)
    model = Perceptron(random_state=0).fit(X, X @ [1, 2] > 0.5)
    assert plots.decision_boundary(model, X, model.predict(X), ax) is ax
    assert model.decision_function(boundary_of(ax)) == pytest.approx(0, abs=1e-9)


def test_the_hidden_space_of_a_network_built_by_hand(ax):
    network = Network([[[1, 1], [1, 1]], [[1], [-1]]], [[-0.5, -1.5], [-1]], "step")
    plots.hidden_space(network, *XOR, ax)
    zeros, ones = (dots.get_offsets().tolist() for dots in ax.collections[-2:])
    assert (zeros, ones) == ([[-1, -1], [1, 1]], [[1, -1], [1, -1]])
    assert boundary_of(ax) @ [1, -1] == pytest.approx(1)


def test_the_confusion_matrix_counts_every_row(ax):
    X = rows(3, 30_000)
    y = (X + np.roll(X, 1, axis=0)).argmax(axis=1)
    model = MLPClassifier((), max_iter=1, random_state=0).fit(X, y)
    plots.confusion_matrix(model, X, y, ax)
    expected = confusion_matrix(y, model.predict(X))
    assert {t.get_position()[::-1]: t.get_text() for t in ax.texts} == {
        place: f"{count:,}" for place, count in np.ndenumerate(expected)
    }


def test_true_probabilities_lie_on_the_diagonal(ax):
    X = rows(1, 8000)
    y = np.random.default_rng(1).random(len(X)) < 1 / (1 + np.exp(-2 * X[:, 0]))
    plots.calibration(MLPClassifier((), solver="lbfgs").fit(X, y), X, y, ax)
    claimed, share = ax.lines[-1].get_data()
    assert len(claimed) == 10
    assert share == pytest.approx(claimed, abs=0.06)


def test_an_effect_is_a_linear_models_slope(ax):
    X = rows(3)
    plots.effect(linear(X, X @ [0, 30, 1] + 100), X, 1, ax)
    assert np.polyfit(*ax.lines[0].get_data(), 1)[0] == pytest.approx(30, rel=1e-2)


def test_a_categorys_effect_shows_its_extremes_and_a_booleans_two_points():
    codes = np.r_[np.arange(20).repeat(30), [20] * 5]  # The rarest is the highest.
    X = pd.DataFrame({"town": [f"t{code}" for code in codes]})
    X["lift"] = rows(1, len(X))[:, 0] > 0
    model = linear(X, 1e8 * (codes + X["lift"]))
    town, lift = Figure().subplots(2)
    shown = [text.get_text() for text in plots.effect(model, X, "town", town).get_yticklabels()]
    assert shown == [f"t{code}" for code in (20, 19, 18, 17, 16, 4, 3, 2, 1, 0)]
    assert "10 most extreme of 21" in town.get_ylabel()
    assert "1B" in [text.get_text() for text in town.get_xticklabels()]
    plots.effect(model, X, "lift", lift)
    assert [text.get_text() for text in lift.get_yticklabels()] == ["True", "False"]
    assert lift.lines[0].get_linestyle() == "None"


def test_many_classes_have_counts_and_a_scale(ax):
    plots.confusion_matrix(Perceptron().fit(np.eye(26), range(26)), np.eye(26), range(26), ax)
    assert [text.get_text() for text in ax.texts] == ["1"] * 26
    assert "100%" in ax.get_legend().texts[-1].get_text()


@pytest.mark.parametrize("seed", range(50))
def test_long_names_stay_short_and_distinct(seed):
    random = np.random.default_rng(seed)
    words = ["Customer", "repaid", "defaulted_on", "the loan", "12", "13", "서울특별시", "x" * 30]
    start, end = (" ".join(random.choice(words, 3)) for _ in range(2))
    names = {f"{start} {' '.join(random.choice(words, seed % 4 + 1))} {end}" for _ in range(8)}
    shown = labels(names, 16, seed % 3 + 1)
    assert len(set(shown)) == len(names)
    assert max(cell_len(line) for name in shown for line in name.split("\n")) <= 16


def test_residuals_are_true_less_predicted(ax):
    X = rows(2)
    plots.residuals(linear(X, X), X, X + np.array([0, 5]), ax, output=1)
    assert ax.lines[0].get_ydata() == pytest.approx(5, abs=0.01)


def test_the_columns_that_matter_are_found_in_a_wide_sparse_table(ax):
    X = scipy.sparse.csr_matrix(rows(100, 600).clip(0))
    y = (3 * X[:, 70] - X[:, 9]).toarray().ravel()
    plots.importances(linear(X, y), X, y, ax)
    assert [text.get_text() for text in ax.get_yticklabels()[:2]] == ["x70", "x9"]


def test_the_columns_that_matter_are_found_behind_an_embedding(monkeypatch):
    monkeypatch.setattr(influence, "MOST_SHUFFLED", 2)
    frame = pd.DataFrame(rows(4), columns=list("abcd"))
    frame["a"] = frame["a"].mask(frame.index % 7 == 0)
    frame["few"], frame["many"] = (frame.index % 3).astype(str), (frame.index % 10).astype(str)
    y = frame["c"] + 2 * (frame["many"] < "5")
    model = TabularRegressor(n_folds=2, recipes=[{"width": 16, "depth": 1}], random_state=0)
    rises = influence.importances(sampled(model.fit(frame, y), frame, y))
    assert set(rises.index) == {"c", "many"}


def test_weights_as_images(ax):
    X = rows(6)
    plots.weight_images(linear(X, X @ [4, 0, 0, 0, 0, -2]), (2, 3), ax)
    expected = np.array([[1, 0, 0], [0, 0, -0.5]])
    assert ax.images[0].get_array().data == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("name", ["$x^$", "_hidden", "기온"])
def test_names_are_drawn_as_they_are(name):
    """Mathematics would fail to parse, and a glyph without a font would warn."""
    if not name.isascii() and not _font_with(name[0]):
        pytest.skip("No Korean font is installed.")
    X = pd.DataFrame(rows(2), columns=[name, "b"])
    y = np.where(X["b"] > 0, name, "other")
    model, figure = MLPClassifier((2,), max_iter=2, random_state=0).fit(X, y), Figure()
    drawn = plots.decision_boundary, plots.confusion_matrix, plots.importances
    for plot, ax in zip(drawn, figure.subplots(3), strict=True):
        plot(model, X, y, ax)
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    boundary, confusion, bars = figure.axes
    assert boundary.get_xlabel() == name
    for texts in boundary.get_legend().texts, confusion.get_xticklabels(), bars.get_yticklabels():
        assert name in [text.get_text() for text in texts]


def test_a_plot_that_does_not_apply_says_why(ax):
    X = rows(3)
    y = X[:, 0]
    model = linear(X, y)
    for message, plot, arguments in [
        ("two inputs", plots.decision_boundary, (model, X, y)),
        ("two units", plots.hidden_space, (model, X, y)),
        ("is for classes", plots.confusion_matrix, (model, X, y)),
        ("no probabilities", plots.calibration, (model, X, y)),
        ("no validation rows", plots.validation_curve, (model,)),
        ("does not use a column", plots.effect, (model, X, "size")),
        ("X has 300 rows and y has 9", plots.residuals, (model, X, y[:9])),
        ("Call `fit` first", plots.learning_curve, (Perceptron(),)),
    ]:
        with pytest.raises(ValueError, match=message):
            plot(*arguments, ax=ax)


def test_actual_and_expected_are_rates_by_tenth_of_the_exposure(ax):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=2000), "years": rng.uniform(0.1, 3, 2000)})
    y = rng.poisson(X.years * np.exp(X.x))
    model = TabularRegressor(n_folds=2, recipes=[{"width": 8, "epochs": 4}], random_state=0)
    model.fit(X, y, exposure="years")
    actual, expected = (
        line.get_ydata() for line in plots.actual_and_expected(model, X, 2 * y, ax).lines
    )
    assert len(actual) == 10
    assert (np.diff(expected) > 0).all()
    assert actual.mean() == pytest.approx(2 * y.sum() / X.years.sum(), rel=0.01)
    assert expected.mean() == pytest.approx(model.predict(X).sum() / X.years.sum(), rel=0.01)


def test_the_error_over_time_shows_when_it_began(ax):
    x = rows(1, 600)[:, 0]
    X = pd.DataFrame({"x": x, "day": pd.date_range("2020-01-01", periods=600)}).sample(
        frac=1, random_state=0
    )
    y = X.x + 5 * (X.index >= 300)
    _, size, bias = plots.error_over_time(linear(X, X.x), X, y, ax).lines
    np.testing.assert_allclose(bias.get_ydata()[[0, 9, -9, -1]], [0, 0, 5, 5], atol=0.01)
    np.testing.assert_allclose(size.get_ydata(), abs(bias.get_ydata()), atol=0.01)
    assert ax.get_xticklabels()[0].get_text().startswith("2020-01")
    with pytest.raises(ValueError, match="no column of dates"):
        plots.error_over_time(linear(X[["x"]], y), X, y, ax)

import html
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from browser import DESKTOP, PHONE, chromium, scrolls_sideways, visit
from firefox import firefox
from sklearn.metrics import log_loss
from typer.testing import CliRunner

import deltarule
from deltarule import MLPClassifier, MLPRegressor, Perceptron, TabularClassifier
from deltarule.cli import app
from deltarule.model.evaluation import Evaluation
from deltarule.report import page as report
from deltarule.report.layers import layer_health

NAMES = ["<script>", "*/", "$x^$", "[bold]", '"it\'s"', "기온", "</svg><b>"]


def cells(page, section):
    """The text of a section's table, by row."""
    part = re.search(f'<section id="{section}">.*?</section>', page, re.DOTALL)[0]
    rows = re.findall("<tr>(.*?)</tr>", part, re.DOTALL)
    return [[html.unescape(c) for c in re.findall(">([^<]*)</t[dh]>", row)] for row in rows]


def worst(page):
    """Each of the worst rows' place, and then its answers."""
    cards = re.findall("<h4>(.*?)</h4>(.*?)</p>", page, re.DOTALL)
    found = [[place, *re.findall("</i> <span>(.*?)<", answers)] for place, answers in cards]
    return [list(map(html.unescape, row)) for row in found]


def pictures(page):
    return [html.unescape(title) for title in re.findall('role="img" aria-label="(.*?)"', page)]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture(autouse=True)
def few_effects(monkeypatch):
    monkeypatch.setattr(report, "MOST_EFFECTS", 1)  # Drawing is what takes the time.


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A Tabular model whose columns and classes are all `NAMES`, with its rows and its page."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, len(NAMES))), columns=NAMES)
    frame[NAMES[0]] = rng.choice(NAMES, 300)
    frame[NAMES[2]] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(300), "D")
    frame.loc[::9, NAMES[1]] = np.nan
    y = frame[NAMES[0]].where(frame.index % 10 > 0, NAMES[5]).rename("<img src=x>")
    recipes = [{"width": 16, "depth": 1, "epochs": 8}]
    model = TabularClassifier(n_folds=2, recipes=recipes, random_state=0).fit(frame, y)
    path = tmp_path_factory.mktemp("report") / "page.html"
    model.report(frame, y, path)
    return model.score(frame, y), path


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.mark.parametrize(("width", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")])
def test_the_page_in_a_browser(awkward, browser, width, scheme):
    accuracy, path = awkward
    with visit(browser, path, width, scheme) as page:
        assert not scrolls_sideways(page)
        assert f"{accuracy:.2%}" in page.inner_text("#scores")
        assert page.eval_on_selector_all(".value", "all => all.every(v => v.clientHeight < 45)")
        assert "<img src=x>" in page.inner_text(".lead")
        assert page.locator("script, img, b").count() == 0
        for section in "#errors", "#columns":
            assert set(NAMES) <= set(page.locator(f"{section} svg text").all_text_contents())
        assert {"기온", "<script>"} <= set(page.locator("#worst :is(i, span)").all_text_contents())
        edges = "all => all.map(part => part.getBoundingClientRect().right)"
        assert max(page.eval_on_selector_all("#worst span", edges)) < width
        inks = page.eval_on_selector_all("text", "all => all.map(t => getComputedStyle(t).fill)")
        assert set(inks) == {page.evaluate("getComputedStyle(document.body).color")}
        ids = page.eval_on_selector_all("[id]", "all => all.map(element => element.id)")
        assert len(ids) == len(set(ids))


def test_the_page_in_firefox(awkward):
    with firefox() as tab:
        tab.goto(awkward[1].as_uri(), PHONE)
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert f"{awkward[0]:.2%}" in tab.evaluate("document.querySelector('#scores').innerText")
        inks = "[...document.querySelectorAll('text')].map((t) => getComputedStyle(t).fill)"
        assert set(tab.evaluate(inks)) == {tab.evaluate("getComputedStyle(document.body).color")}


def test_a_very_sure_classifier_keeps_its_log_loss_and_its_order_of_mistakes(tmp_path):
    x = np.array([[20.0], [-25], [30], [18], [1], [-1]])
    y = [0, 1, 0, 0, 1, 0]
    model = MLPClassifier((), scale=False, max_iter=1).fit(x, y)
    model.coefs_[0][:], model.intercepts_[0][:] = 1, 0
    exact = np.logaddexp(0, x[:, 0] * (1 - 2 * np.array(y))).mean()
    assert log_loss(y, model.predict_proba(x)) == pytest.approx(exact, rel=1e-4)
    scores = deltarule.evaluate(model, pd.DataFrame({"x": x[:, 0], "y": y}))
    assert scores["model"]["log_loss"] == pytest.approx(exact, rel=1e-4)
    model.report(10 * x, y, tmp_path / "page.html")
    listed = worst((tmp_path / "page.html").read_text("utf-8"))
    assert [row[0] for row in listed] == ["row 2", "row 1", "row 0", "row 3"]


def test_every_part_is_there(awkward):
    page = awkward[1].read_text(encoding="utf-8")
    assert set(pictures(page)) >= {
        *(
            "Training loss",
            "Validation",
            "Confusion matrix",
            "Calibration",
            "Permutation importance",
        ),
        *("Effect of <script>", "Gradient sizes", "Units at work"),
    }
    assert [row[:3] for row in cells(page, "layers")[1:]] == [
        ["hidden 1", "mish", "16"],
        ["output", "softmax", "7"],
    ]


def test_the_command_points_to_lines_and_spells_classes_as_the_file_does(tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 2))
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": np.where(x[:, 0] > 0, "+1", "-1")})
    data, saved, path = tmp_path / "rows.csv", tmp_path / "model", tmp_path / "page.html"
    frame.to_csv(data, index=False)
    assert run("train", data, "--hidden", "2", "--solver", "lbfgs", "-o", saved).exit_code == 0
    frame.loc[3], frame.loc[40] = (0, 0, None), (9, 0, "-1")
    frame.to_csv(data, index=False)
    result = run("report", saved, data, "-o", path)
    assert result.exit_code == 0, result.output
    assert "Left out 1 of 60 rows" in result.stderr
    page = path.read_text(encoding="utf-8")
    assert "Left out 1 of 60 rows" in page
    header, accuracy, *_ = cells(page, "scores")
    assert header[1:] == ["Training", "(random rows)", "These rows", "Baseline"]
    assert accuracy[:2] == ["Accuracy", "100.00%"]
    assert worst(page)[0][:3] == ["row 41, line 42", "-1", "+1"]
    assert pictures(page)[3:5] == ["Decision boundary", "Hidden space"]

    before = data.read_bytes()
    assert "would destroy an input" in run("report", saved, data, "-o", data).stderr
    assert data.read_bytes() == before


def test_the_command_on_several_targets(tmp_path):
    X = np.random.default_rng(0).normal(size=(80, 2))
    y = X * [1, 1000]
    MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", alpha=0).fit(X, y).save(
        saved := tmp_path / "model"
    )
    y[5] += 9, 500  # Far out for the first target only.
    frame = pd.DataFrame({"large": y[:, 1], "a": X[:, 0], "b": X[:, 1], "small": y[:, 0]})
    frame.to_csv(data := tmp_path / "rows.csv", index=False)
    command = "report", saved, data, "-o", tmp_path / "page.html", "--target", "small"
    assert "2 targets. Name them with --target" in run(*command).stderr
    result = run(*command, "--target", "large")
    assert result.exit_code == 0, result.output
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    where, output, _, _, error, *_ = worst(page)[0]
    assert (where, output, error) == ("row 6, line 7", "small", "9.00")
    assert {"Predicted surface", "Residuals: small", "Residuals: large"} <= set(pictures(page))


def test_python_leaves_out_and_weighs_rows_as_the_command_does(tmp_path):
    x = np.random.default_rng(0).normal(size=(80, 2))
    frame = pd.DataFrame({"a": x[:, 0], "w": np.exp(x[:, 1]), "y": x.sum(axis=1)})
    model = deltarule.train(frame, "y", weight="w", hidden=4)
    frame.loc[2, "y"], frame.loc[9, "y"] = np.nan, 50
    model.report(frame, frame["y"], tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Left out 1 of 80 rows" in page
    assert worst(page)[0][0] == "row 9"
    rmse = deltarule.evaluate(model, frame)["model"]["rmse"]
    assert float(cells(page, "scores")[1][3]) == pytest.approx(rmse, rel=0.01)


def test_multilabel(tmp_path):
    X = np.random.default_rng(0).normal(size=(80, 3))
    y = pd.DataFrame(X > 0, columns=["red", "round", "ripe"])
    model = MLPClassifier((), solver="lbfgs", random_state=0).fit(X, y)
    X[7], y.loc[7] = (-3, 3, 3), (True, False, True)
    model.report(X, y, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert [row[:3] for row in worst(page)] == [["row 7", "red", "round"]]
    assert {"Confusion, by label", "Calibration"} <= set(pictures(page))


def test_a_large_table_is_sampled_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_ROWS", 500)
    X = np.random.default_rng(0).normal(size=(2000, 3))
    y = X[:, 0] * X[:, 1] > 0
    model = Perceptron(random_state=0).fit(X, y)
    model.report(X, y, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert re.search(r"a random 500 of\s+2,000 rows", page)
    assert "can only draw straight boundaries" in page
    listed = [int(row[0].removeprefix("row ")) for row in worst(page)]
    assert len(listed) == 10
    assert (model.predict(X[listed]) != y[listed]).all()


def test_many_categories_take_memory_in_proportion():
    codes = np.random.default_rng(0).integers(0, 20, (300, 60))
    X, y = pd.DataFrame(codes).map("v{}".format).add_prefix("c"), codes[:, 0] > 9
    model = TabularClassifier(n_folds=2, recipes=[{"width": 8, "epochs": 1}]).fit(X, y)
    sample = Evaluation.of(model, X, y)
    tracemalloc.start()
    layer_health(sample)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # A one-hot matrix of the levels would take 180 MB.

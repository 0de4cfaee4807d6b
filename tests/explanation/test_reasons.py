"""Contributions as `predict`, `explain` and the report show them."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from browser import PHONE, chromium, scrolls_sideways, visit
from command import predicted, refusal, run, run_json
from samples import CLASSES, NUMBERS, X, regressor

import deltarule

TABLE = pd.DataFrame(X, columns=["=1+1", "<b>", "c", "d", "e"])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A Tabular model of three classes, and the paths of its file and of unlabelled rows."""
    folder, recipes = tmp_path_factory.mktemp("reasons"), [{"width": 16, "depth": 1, "epochs": 8}]
    model = deltarule.TabularClassifier(n_folds=2, recipes=recipes, random_state=0)
    model.fit(TABLE, CLASSES).save(folder / "model")
    TABLE.to_csv(folder / "rows.csv", index=False)
    return model, folder / "model", folder / "rows.csv"


def test_predict_lists_the_largest_as_text(saved):
    model, *files = saved
    found, parts = predicted(*files, "--reasons", 2), model.contributions(TABLE)[TABLE.columns]
    assert [*found][1:] == [f"{t}_{k}" for k in (1, 2) for t in ("reason", "value", "contribution")]
    assert "'=1+1" in {*found["reason_1"], *found["reason_2"]}
    assert [*found["reason_1"].str.lstrip("'")] == [*parts.abs().idxmax(axis=1)]
    sizes = found[["contribution_1", "contribution_2"]].astype(float).abs()
    assert np.allclose(sizes, -np.sort(-parts.abs())[:, :2], atol=1e-4)
    assert len(run_json("predict", *files, "--reasons", 99)[0]) == 1 + 3 * 5


def test_each_target_has_its_own_reasons(saved, tmp_path):
    (model := regressor().fit(TABLE, NUMBERS)).save(tmp_path / "model")
    first = run_json("predict", tmp_path / "model", saved[2], "--reasons", 1)[0]
    part = model.contributions(TABLE, output=2)[first["prediction_3_reason_1"]][0]
    assert first["prediction_3_contribution_1"] == pytest.approx(part, abs=1e-4)


def test_explain_shows_the_likeliest_classes(saved):
    model, *files = saved
    record, p = run_json("explain", *files, "--row", 5), model.predict_proba(TABLE)[4]
    assert [each["name"] for each in record["outputs"]] == [str(c) for c in np.argsort(-p)]
    first, parts = record["outputs"][0], model.contributions(TABLE).iloc[4].to_dict()
    found = first["contributions"] | {"baseline": first["baseline"]}
    assert found == pytest.approx(parts, abs=1e-4)
    assert first["probability"] == pytest.approx(p.max())
    text = run("explain", *files, "--row", 5, "--digits", 3).stdout
    assert text.strip() == str(deltarule.explain(model, TABLE, row=4).rounded(3))
    assert re.search(rf"log-odds +{first['total']:.3g}\n", text)


def test_explain_refuses_what_is_for_a_step(saved):
    files = saved[1:]
    assert "row must be from 1 to 150" in refusal("explain", *files, "--row", 151)
    assert "--epochs is for a training step" in refusal("explain", *files, "--epochs", 2)
    assert "no --unit" in refusal("explain", *files, "--unit", "h1")


def test_the_page_draws_a_bar_for_each_column(saved, tmp_path):
    deltarule.explain(saved[0], TABLE).save(path := tmp_path / "page.html")
    with chromium() as browser, visit(browser, path, width=PHONE) as page:
        page.click("#next")
        assert page.locator("section:visible svg :is(.positive, .negative)").count() == 5
        assert "<b>" in page.locator("section:visible td").all_text_contents()
        assert not scrolls_sideways(page)


def test_the_report_gives_reasons_for_the_worst_rows(tmp_path):
    y = 10 * X[:, 2]
    model = regressor(hidden_layer_sizes=(), solver="lbfgs").fit(TABLE, y)
    model.report(TABLE.assign(c=np.r_[9, X[1:, 2]]), y, tmp_path / "page.html")
    page = unescape((tmp_path / "page.html").read_text("utf-8"))
    assert f">{90 - y.mean():+.3g}</span> <span>c = 9<" in page


TINY = {"n_folds": 2, "recipes": [{"width": 16, "depth": 1, "epochs": 8}], "random_state": 0}


def reasons_of(model, table, folder, *flags):
    model.save(folder / "model")
    table.to_csv(folder / "rows.csv", index=False)
    return pd.DataFrame(run_json("predict", folder / "model", folder / "rows.csv", *flags))


def test_supporting_reasons_count_towards_the_decision_and_show_their_values(tmp_path):
    table, y = TABLE.round(2), np.where(X[:, 0] + X[:, 2] - X[:, 3] > 0.5, "yes", "no")
    model = deltarule.TabularClassifier(**TINY).fit(table, y)
    found = reasons_of(model, table, tmp_path, "--reasons", 5, "--supporting")
    towards = model.contributions(table)[[*table]].mul(
        np.where(found.prediction == "yes", 1, -1), axis=0
    )
    for row, parts in towards.iterrows():
        names = found.loc[row].filter(like="reason").dropna().tolist()
        assert names == parts[parts > 0].sort_values(ascending=False).index.tolist()
        values = found.loc[row].filter(like="value").dropna().astype(float).tolist()
        assert values == table.loc[row, names].tolist()
    assert found.reason_5.isna().any()
    (tmp_path / "rows.csv").write_text(f"{','.join(table)}\n,,,,\n9,-9,9,9,0\n")
    found = predicted(tmp_path / "model", tmp_path / "rows.csv", "--reasons", 5, "--supporting")
    assert len(found) == 2
    assert "needs a number of --reasons" in refusal("predict", "model", "rows.csv", "--supporting")


def test_with_an_exposure_the_reasons_are_for_the_rate(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=600), "years": rng.lognormal(1, 1, 600)})
    y = rng.poisson(table.years * np.exp(table.x / 2))
    model = deltarule.TabularRegressor(**TINY).fit(table, y, exposure="years")
    parts = model.contributions(table, rate=True)
    assert np.allclose(parts.sum(axis=1), model.predict(table) / table.years)
    found = reasons_of(model, table, tmp_path, "--reasons", 2)
    assert {*found.reason_1} == {"x"}
    assert "reason_2" not in found
    assert np.allclose(found.contribution_1, parts.x)


def test_the_words_of_a_text_are_named(tmp_path):
    rng = np.random.default_rng(0)
    tones = rng.integers(0, 3, 400)
    words = np.array(["awful", "when", "lovely"])[tones]
    filler = [" ".join(map("w{}".format, rng.integers(0, 90, 12))) for _ in tones]
    table = pd.DataFrame(
        {"note": [f"{a} {w.upper()} <b>" for a, w in zip(filler, words, strict=True)]}
    )
    table.loc[5, "note"], y = None, np.array(["bad", "neutral", "good"])[tones]
    model = deltarule.TabularClassifier(**TINY).fit(table.assign(x=rng.normal(size=400)), y)
    table["x"] = 0
    found = reasons_of(model, table, tmp_path, "--reasons", 1).drop(5)
    assert found.words_1.str.split(", ").str[0].tolist() == np.delete(words, 5).tolist()
    model.report(table, np.roll(y, 1), tmp_path / "page.html")
    page = unescape((tmp_path / "page.html").read_text("utf-8"))
    leading = dict(re.findall(r'Towards (\w+)</strong><br><span class="word">(.*?)<', page))
    assert leading == {"bad": "awful", "good": "lovely", "neutral": "when"}
    assert re.search("<i>note</i> <span>(.*?)</span>", page)[1] in {*table.note}

"""Scores by segment, from the command, from Python and in the report."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import refusal, run, run_json
from sklearn.metrics import roc_auc_score

import deltarule


@pytest.fixture
def table(prices):
    """With a column that is no input, of which one value is rare and some are missing."""
    table = pd.read_csv(prices)
    table["agent"] = ["<b>"] * 10 + [None] * 40 + ["Ann", "Bo"] * 275
    table["w"] = np.arange(600) % 3 + 1
    table.loc[60, "price"] = np.nan
    table.to_csv("later.csv", index=False)
    return table


def test_each_value_gets_the_scores_and_means_of_its_own_rows(table):
    model = deltarule.train(table.drop(columns="agent"), "price", weight="w", output="model")
    found = run_json("evaluate", "model", "later.csv", "--by", "agent,city")["segments"]
    assert [*found] == ["agent", "city"]
    summary = [(each["value"], each["rows"], each["small"]) for each in found["agent"]]
    assert summary == [
        ("<b>", 10, True),
        ("Ann", 274, False),
        ("Bo", 275, False),
        (None, 40, False),
    ]
    own, ann = table[table.agent == "Ann"].dropna(), found["agent"][1]
    assert ann["model"] == pytest.approx(deltarule.evaluate(model, own)["model"], rel=1e-4)
    assert ann["actual"]["price"] == pytest.approx(np.average(own.price, weights=own.w))
    assert ann["predicted"]["price"] == pytest.approx(np.average(model.predict(own), weights=own.w))
    assert deltarule.evaluate(model, table, by="agent")["segments"]["agent"][1]["rows"] == 274
    text = run("evaluate", "model", "later.csv", "--by", "agent").stdout
    assert all(words in text for words in ("* 10", "(missing)", "too few rows"))

    run("report", "model", "later.csv", "--by", "agent", "-o", "command.html")
    model.report(table, table.price, "python.html", by="agent")
    for page in map(Path, ("command.html", "python.html")):
        assert '<td>&lt;b&gt;</td><td class="number">* 10</td>' in page.read_text("utf-8")


def test_classes_and_bands_of_numbers(classes):
    model, table = deltarule.train(classes), pd.read_csv(classes)
    bands = deltarule.evaluate(model, table, by="a")["segments"]["a"]
    assert [each["rows"] for each in bands] == [60] * 10
    own = table.nsmallest(300, "a")[240:]
    assert float(bands[4]["value"].split(" to ")[1]) == pytest.approx(own.a.max())
    p = model.predict_proba(own)[:, 1]
    assert bands[4]["predicted"] == pytest.approx({"yes": p.mean()}, rel=1e-5)
    assert bands[4]["actual"] == pytest.approx({"yes": (own.y == "yes").mean()})
    assert bands[4]["model"]["roc_auc"] == pytest.approx(roc_auc_score(own.y, p))


def test_what_is_refused(table, monkeypatch):
    run("train", "prices.csv", "-o", "model")
    assert "'region'" in refusal("evaluate", "model", "later.csv", "--by", "region")
    monkeypatch.setattr("deltarule.model.segments.MOST_SEGMENTS", 2)
    assert "3 values, past the limit" in refusal("evaluate", "model", "later.csv", "--by", "agent")


def test_numbers_and_dates_that_are_no_inputs_are_read_as_such(table):
    model = deltarule.train("prices.csv", output="model")
    table["age"], table["zip"] = np.arange(600) % 3 * 45 + 10, "01234"
    table["day"] = pd.date_range("2020-01-01", periods=600)
    table.to_csv("later.csv", index=False)
    for data in "later.csv", table:
        found = deltarule.evaluate(model, data, by=["age", "zip", "day"])["segments"]
        values = {name: [each["value"] for each in segments] for name, segments in found.items()}
        assert (values["age"], values["zip"]) == (["10", "55", "100"], ["01234"])
        assert (len(values["day"]), values["day"][0]) == (10, "2020-01-01 to 2020-02-29")


def test_a_model_of_an_array_takes_a_value_for_each_row(table):
    X, y = table[["size"]].to_numpy(), table.price.fillna(100)
    model = deltarule.MLPRegressor(hidden_layer_sizes=(), solver="lbfgs").fit(X, y)
    model.report(X, y, "page.html", by=table.city)
    assert "<td>Oslo</td>" in Path("page.html").read_text("utf-8")
    with pytest.raises(ValueError, match="or a value for all 600 rows"):
        model.report(X, y, "page.html", by=0)

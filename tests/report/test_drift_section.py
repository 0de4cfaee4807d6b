"""The report sets the important columns beside the training rows'."""

import numpy as np
import pandas as pd
from browser import PHONE, chromium, scrolls_sideways, visit

from deltarule import MLPRegressor
from deltarule.model.evaluation import Evaluation
from deltarule.report.drift import drift

NAME, LEVEL = "<script>alert(1)</script>", "<b>" + "long" * 20
X = pd.DataFrame({"temp": np.linspace(0, 1, 101), NAME: [LEVEL] * 76 + ["Oslo"] * 25})
Y = X.temp + (X[NAME] == "Oslo")


def fitted():
    return MLPRegressor(hidden_layer_sizes=4, max_iter=2, random_state=0).fit(X, Y)


def test_each_pair_is_on_one_scale():
    rows = X.assign(temp=X.temp / 2, **{NAME: "Oslo"})
    found = drift(Evaluation.of(fitted(), rows, Y), ["temp", NAME])
    (_, (boxes,)), (_, levels) = found.columns
    assert found.notes == []
    assert (boxes.training.text, boxes.here.text) == ("0.01 to 0.99", "0.005 to 0.495")
    expected = (np.array([0.01, 0.25, 0.5, 0.75, 0.99]) / 2 - 0.005) / 0.985
    np.testing.assert_allclose(boxes.here.marks, expected)
    assert [(p.training.text, p.here.text) for p in levels] == [("75%", "0%"), ("25%", "100%")]


def test_the_page_names_a_fault_and_keeps_text_as_text(tmp_path):
    fitted().report(X.assign(temp=np.nan), Y, path := tmp_path / "report.html")
    with chromium() as browser, visit(browser, path, width=PHONE) as page:
        text = page.inner_text("#drift")
        assert "Column 'temp' is empty in 101 of 101 rows" in text
        assert NAME in text
        assert "<b>long" in text
        assert not scrolls_sideways(page)

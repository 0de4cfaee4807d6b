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
    (_, levels), (_, (boxes,)) = found.columns
    assert (found.notes, found.shifted) == ([], [NAME, "temp"])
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


def test_a_shift_is_named_and_ordinary_rows_have_none():
    def rows(seed, n=300):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(n, 30))).add_prefix("x")
        contact = rng.choice(["mobile", "none", "landline"], n, p=[0.6, 0.35, 0.05])
        day = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(n) + n * seed, "D")
        return frame.assign(contact=contact, day=day, count=rng.poisson(0.3, n))

    def shifted(frame):
        found = drift(Evaluation.of(model, frame, frame.x0), ["x5"])
        return found.shifted, found.columns[0][0], found.is_tested

    model = MLPRegressor(hidden_layer_sizes=4, max_iter=2).fit(rows(0), rows(0).x0)
    for seed in range(1, 6):
        assert shifted(rows(seed)) == ([], "x5", True)
    assert shifted(rows(1, 12)) == ([], "x5", False)
    assert shifted(rows(1).assign(x7=rows(1).x7.mask(rows(1).index % 5 == 0)))[0] == ["x7"]
    moved = rows(1).assign(contact="landline", x3=rows(1).x3 + 1.4)
    assert shifted(moved) == (["contact", "x3"], "contact", True)

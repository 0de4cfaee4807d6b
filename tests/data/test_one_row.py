"""A row from a dict takes a quick way, which must give just what the reader gives."""

import pickle
import warnings
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import deltarule

ODD = [
    *(
        None,
        np.nan,
        np.inf,
        0,
        -1,
        7,
        7.0,
        2**60,
        True,
        np.float32(0.1),
        np.int64(3),
        pd.NA,
        pd.NaT,
    ),
    *("", " red ", "RED", "007", "7", "NA", "?", "1,5", "<1", "12%", "superb stay", "2021-02-30"),
    *("2021-03-04", "2021-03-04 05:06:07", "2021-03-04T05:06:07Z", "04/03/2021", "2020-01-01"),
    *(np.True_, "2021-03-04 05:06"),
    *(date(2021, 3, 4), datetime(2021, 3, 4, 5), datetime(2021, 3, 4, 5, tzinfo=UTC)),
]


def table(n=400):
    rng = np.random.default_rng(0)
    mood, days = rng.integers(0, 2, n), pd.date_range("2020-01-01", periods=n, freq="3D")
    words = rng.choice([f"word{k}" for k in range(99)], (n, 4))
    columns = {
        "size": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
        "coded": rng.integers(-1, 9, n),
        "share": [f"{k}%" for k in rng.integers(0, 99, n)],
        "flag": rng.random(n) < 0.5,
        "colour": rng.choice(["red", "green", "?"], n),
        "code": [f"{k:03}" for k in rng.integers(0, 12, n)],
        "day": days.strftime("%d/%m/%Y"),
        "zoned": (days + pd.to_timedelta(rng.integers(0, 10**7, n), "s")).tz_localize("Asia/Tokyo"),
        "review": [
            " ".join([["awful", "superb"][m], *w]) for m, w in zip(mood, words, strict=True)
        ],
        "hours": rng.uniform(1, 2, n),
    }
    y = rng.poisson(columns["hours"] * np.exp(1 + mood + np.arange(n) / 200))
    return pd.DataFrame(columns).assign(y=y)


def outcome(model, rows):
    with warnings.catch_warnings(action="error"):
        try:
            return model.predict(rows)
        except (ValueError, deltarule.DriftWarning) as error:
            return str(error)


@pytest.mark.parametrize("options", [{"folds": 2, "exposure": "hours"}, {"hidden": 8}])
def test_any_cell_gives_the_readers_answer(options):
    rows, missing = table(), {"coded": -1}
    model = deltarule.train(rows, "y", time="day", missing=missing, test=rows[:20], **options)
    clean = rows.iloc[9].to_dict() | {"share": 0.5, "day": "2021-01-01", "zoned": "2021-01-01"}
    quick = 0
    for row in (clean | {name: cell} for name in rows.columns[:-1] for cell in ODD):
        assert_array_equal(said := outcome(model, row), outcome(model, [row]), str(row))
        quick += not isinstance(said, str) and model.model_.forward_row(row) is not None
    assert quick > 100
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(clean), model.predict([clean]))

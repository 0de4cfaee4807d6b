"""Probabilities and totals are calibrated on what the members give."""

import numpy as np
import pandas as pd
import pytest
from command import normal
from scipy.special import expit

from deltarule import TabularClassifier, TabularRegressor

HASTY = {
    "recipes": [{"width": 16, "depth": 1, "epochs": 3, "learning_rate": 0.03}],
    "random_state": 0,
}


def test_the_temperature_mends_networks_that_are_too_unsure():
    X = normal(6000, 3)
    true = expit(2 * X[:, 0])
    y = np.random.default_rng(1).random(6000) < true
    model = TabularClassifier(**HASTY).fit(X[:2000], y[:2000])
    untempered = model.model_.forward(model.model_.encoding.read(X))[:, 0]
    before, after = (np.abs(p - true).mean() for p in (untempered, model.predict_proba(X)[:, 1]))
    assert after < before / 2


@pytest.mark.parametrize("exposure", [None, "years"])
@pytest.mark.parametrize("loss", ["poisson", "tweedie", "gamma"])
def test_the_predicted_total_is_the_true_one(loss, exposure):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=2000), "years": rng.uniform(0.1, 1, 2000)})
    y = X.years * rng.lognormal(X.x, 1.5) * (rng.random(2000) < (1 if loss == "gamma" else 0.2))
    model = TabularRegressor(loss=loss, **HASTY).fit(X, y, exposure=exposure)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.03)


def test_a_few_total_losses_count_towards_the_mean():
    X, y = normal(2000, 1), np.random.default_rng(0).gamma(2, 500, 2000)
    y[:3] = 250_000
    assert TabularRegressor(random_state=0).fit(X, y).predict(X).sum() == pytest.approx(
        y.sum(), 0.01
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_total_holds_under_a_trend(seed):
    rng, X = np.random.default_rng(seed), pd.DataFrame({"day": pd.date_range("2020", periods=1200)})
    y = np.exp(np.arange(1200) / 400) * rng.lognormal(0, 1, 1200) * (rng.random(1200) < 0.2)
    model = TabularRegressor(trend=True, **HASTY).fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.001)

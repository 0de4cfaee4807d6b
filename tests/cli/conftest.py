import numpy as np
import pytest
from command import normal, write

from deltarule.training import ensemble
from deltarule.training.recipes import Recipe


@pytest.fixture(autouse=True)
def _empty_folder_and_small_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = [Recipe(width=16, depth=1, epochs=4)]
    monkeypatch.setattr(ensemble, "default_recipes", lambda *_: small)


@pytest.fixture
def classes():
    """Numbers without gaps: y is whether a + b > 0."""
    a, b = normal(2, 600)
    return write("classes.csv", a=a, b=b, y=np.where(a + b > 0, "yes", "no"))


@pytest.fixture
def prices():
    """A price of 100 + 10 × size, 30 more in Oslo, with noise of 2."""
    size, noise, side = normal(3, 600)
    city = np.where(side > 0, "Oslo", "Rome")
    price = (100 + 10 * size + 30 * (side > 0) + 2 * noise).round(2)
    return write("prices.csv", size=size, city=city, price=price)

import pytest

from deltarule.training import ensemble
from deltarule.training.recipes import Recipe


@pytest.fixture
def one_recipe(monkeypatch):
    """For tests of `train`, which takes no recipes."""
    monkeypatch.setattr(ensemble, "default_recipes", lambda *_: [Recipe(32, 2, epochs=12)])

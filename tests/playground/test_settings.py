"""The page's address, and the limits of what can be set."""

import pytest
from command import PENGUINS
from served import Visit, table

from deltarule.playground.settings import CHOICES, NUMBERS, Settings


def test_an_address_holds_every_setting():
    given = "data=spiral&hidden=3,9&activation=leaky_relu&rate=0.00037&points=1.5,-2,1;0,0.25,0"
    settings = Settings.at(given, None)
    assert (settings.hidden, settings.slope, settings.points[0]) == ((3, 9), 0.1, (1.5, -2, 1))
    assert Settings.at(settings.address, None) == settings
    penguins = table(PENGUINS, target="species")
    for given in "across=body_mass_g&up=", "columns=all", "data=xor&hidden=":
        settings = Settings.at(given, penguins)
        assert Settings.at(settings.address, penguins) == settings


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("rate", "0,1", "Learning rate must be a number from"),
        ("rate", "nan", "got 'nan'"),
        ("size", "1001", "whole number from 4 to 1,000"),
        ("batch", "2.5", "whole number"),
        ("seed", "-1", "Seed must be"),
        ("hidden", "4,129", "from 1 to 128"),
        ("hidden", ",".join("2" * 9), "at most 8 hidden layers"),
        ("points", "1,1,0;" * 501, "At most 500 points"),
        ("points", "1,1", "two coordinates and a class"),
        ("points", "1,inf,0", "A coordinate"),
        ("activation", "mish", "Activation cannot be 'mish'"),
        ("loss", "huber", "Choose 'cross_entropy' or 'squared_error'"),
        ("data", "table", "is for a table"),
        ("data", "/etc/passwd", "The data cannot be"),
        ("lesson", "none", "The lesson cannot be"),
        ("path", "x", "no setting 'path'"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_value_is_named_and_loses_nothing(name, text, words):
    visit = Visit()
    steps, values = visit.train(3)["steps"], visit.setup["values"]
    assert words in visit.ask("change", values={name: text})["problem"]
    assert (visit.frame["steps"], visit.setup["values"]) == (steps, values)


def test_a_bad_weight_is_refused():
    visit = Visit()
    for edit in {"value": "1e9"}, {"value": ""}, {"unit": 6}, {"layer": -1}, {"source": 2}:
        assert "problem" in visit.ask(
            "edit", **{"layer": 0, "source": 0, "unit": 0, "value": "1"} | edit
        )


def test_other_settings_give_way_to_a_new_choice():
    visit = Visit("rule=perceptron")
    assert visit.setup["values"]["mode"] == "online"
    values = visit.change(data="curve")["setup"]["values"]
    assert (values["rule"], values["loss"]) == ("backpropagation", "squared_error")
    assert visit.change(data="xor")["setup"]["values"]["loss"] == "cross_entropy"


@pytest.mark.parametrize("start", ["size=20", "data=curve&size=20", "rule=perceptron&size=20"])
def test_every_option_and_each_end_of_each_slider_works(start):
    options = {name: [each for each, _ in Visit(start).setup["options"][name]] for name in CHOICES}
    options |= {name: [each.stops[0], each.stops[-1]] for name, each in NUMBERS.items()}
    for name, values in options.items():
        for value in values:
            visit = Visit(start)
            visit.change(**{name: value})
            assert visit.train(1)["steps"] == 1

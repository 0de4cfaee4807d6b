"""Each lesson shows what it says, in the numbers that its page draws."""

import numpy as np
import pytest
from served import Visit

from deltarule.playground.lessons import LESSONS


def setups(name):
    """As the lesson's links open them."""
    return [Visit(f"#lesson={name}&{setup}") for setup in LESSONS[name].setups.values()]


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_opens_on_its_first_setup_and_each_link_is_marked_as_chosen(name):
    visits = setups(name)
    assert Visit(f"#lesson={name}").setup["values"] == visits[0].setup["values"]
    for visit, setup in zip(visits, LESSONS[name].setups.values(), strict=True):
        assert {*setup.split("&")} <= {*visit.setup["address"][1:].split("&")}


def test_a_perceptron_learns_and_and_fails_xor():
    on_and, on_xor = setups("perceptron")
    assert on_and.train(100)["losses"][0] == 0
    assert on_xor.losses(300).min() >= 0.25
    before = on_xor.network.weights[0], on_and.network.weights[0]
    on_and.train(20)
    assert np.array_equal(on_and.network.weights[0], before[1])
    assert any(
        on_xor.train(1) and (on_xor.network.weights[0] != before[0]).any() for _ in range(20)
    )


def test_a_hidden_layer_brings_two_points_of_xor_together():
    good, bad = (visit.train(400) for visit in setups("hidden"))
    a, b, c, d = good["hidden"]["places"].reshape(2, 4).T
    assert min(np.linalg.norm(a - d), np.linalg.norm(b - c)) < 0.2
    assert good["scores"][0] == 1
    assert bad["scores"][0] < 1
    assert bad["losses"][0] > 0.3


def test_linear_layers_draw_only_a_straight_line():
    linear, bent = (visit.train(1500) for visit in setups("linear"))
    surface = linear["surface"]
    sums = (surface["leads"] * (2 * surface["leaders"] - 1)).reshape(81, 81)
    assert max(np.abs(np.diff(sums, 2, axis)).max() for axis in (0, 1)) < 1e-5 < np.ptp(sums)
    assert linear["scores"][0] < 0.7
    assert bent["scores"][0] > 0.98


def test_a_rate_too_high_zigzags_and_then_overflows():
    low, high, higher = setups("rate")
    falling, zigzag = low.losses(100), high.losses(100)
    assert (np.diff(falling) < 0).all()
    assert falling[-1] < 0.1
    assert np.mean(np.diff(zigzag[50:]) > 0) > 0.3
    assert zigzag[50:].min() > 0.69
    assert "diverged" in [higher.ask("train", steps=1) for _ in range(100)][-1]["problem"]


def test_online_is_jagged_and_sooner():
    batch, online = setups("online")
    smooth, jagged = batch.losses(20), online.losses(400, 5)
    assert batch.frame["epochs"] == online.frame["epochs"] == 20
    assert (np.diff(smooth) < 0).all()
    assert np.mean(np.diff(jagged) > 0) > 0.25
    assert jagged[-1] < smooth[-1] / 5


def test_sigmoid_gradients_vanish_and_relus_do_not():
    sigmoid, relu = setups("vanishing")
    for _ in range(2):
        sizes = sigmoid.frame["gradients"]
        assert (sizes[:-1] < sizes[1:] / 4).all()
        assert relu.frame["gradients"][0] > relu.frame["gradients"].max() / 20
        sigmoid.train(1500)
        relu.train(1500)
    assert sigmoid.frame["losses"][0] > 0.69
    assert relu.frame["scores"][0] > 0.98


def test_too_many_units_overfit():
    visits = setups("overfitting")
    early = visits[0].train(30)["losses"][1]
    large, small, penalised = (visit.train(500)["losses"] for visit in visits)
    assert large[0] < 0.01
    assert large[1] > 5 * early
    assert max(small[1], penalised[1]) < 1.1 * early
    assert min(small[0], penalised[0]) > 0.3


def test_more_units_approximate_a_curve_down_to_its_noise():
    two, ten = (visit.train(3000)["scores"][1] for visit in setups("approximation"))
    assert ten < 0.12
    assert two > 0.4

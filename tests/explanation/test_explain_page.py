"""The explanation's page, in a real browser."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import PHONE, chromium, scrolls_sideways, visit

import deltarule

EXAMPLES = Path(__file__).parents[2] / "examples"
AWKWARD = ["<script>alert(1)</script>", "*/ $x^$ [bold] \"'키"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def page_of(explanation, folder):
    explanation.save(folder / "page.html")
    return folder / "page.html"


def heading(page):
    return page.locator("section:visible h2").inner_text()


def test_buttons_and_keys_step_both_ways(browser, tmp_path):
    with visit(
        browser, page_of(deltarule.explain(EXAMPLES / "worked-step.toml"), tmp_path)
    ) as page:
        page.keyboard.press("ArrowLeft")
        assert heading(page) == "Row 1 and its target"
        page.click("#next")
        assert "0.593269992" in page.locator("section:visible").inner_text()
        page.click("section:visible [data-unit=h2]")
        dimmed = page.locator("section:visible dl .dimmed dt").all_inner_texts()
        assert dimmed == ["u[h1]", "h1"]
        page.keyboard.press("ArrowRight")
        assert heading(page) == "Forward through the output layer"
        page.click("button:text-is('Update')")
        assert heading(page) == "The new weights of the hidden layer"
        page.click("#back")
        assert heading(page) == "The gradients of the hidden layer"
        page.keyboard.press("End")
        assert page.inner_text("#count") == "12 / 12"
        page.locator("#slider").fill("3")
        assert heading(page) == "The loss"


def test_a_crowded_layer_shows_the_weights_of_the_chosen_unit(browser, tmp_path):
    network = deltarule.Network([np.arange(16).reshape(4, 4)], [np.zeros(4)], "identity")
    with visit(browser, page_of(network.explain([1] * 4, [0] * 4, 0.01), tmp_path)) as page:
        page.keyboard.press("ArrowRight")
        assert page.locator(".label:visible").count() == 0
        page.locator("section:visible [data-unit=y2]").press("Enter")
        assert page.locator(".label:visible").all_text_contents() == ["1", "5", "9", "13"]


def test_each_row_is_drawn_on_its_own_side_of_the_moving_boundary(browser, tmp_path):
    explanation = deltarule.explain(EXAMPLES / "perceptron.toml")
    X = explanation.numbers.exercise.X
    on_positive_side = """() => {
        const scene = document.querySelector("section:not([hidden])");
        const side = scene.querySelector(".boundary .yes");
        const toScreen = scene.querySelector("use").getScreenCTM();
        const move = side.getScreenCTM().inverse().multiply(toScreen);
        return [...document.querySelector(".points").children].map((row) => {
            const {x, y, width, height} = row.getBBox();
            const centre = new DOMPoint(x + width / 2, y + height / 2);
            return side.isPointInFill(centre.matrixTransform(move));
        });
    }"""
    with visit(browser, page_of(explanation, tmp_path)) as page:
        page.emulate_media(reduced_motion="reduce")
        for correction in explanation.numbers.corrections:
            page.keyboard.press("ArrowRight")
            u = X @ correction.after[:2] + correction.after[2]
            assert page.evaluate(on_positive_side) == (u > 0).tolist()


@pytest.mark.parametrize(
    ("kind", "width", "scheme"),
    [("mlp", PHONE, "dark"), ("perceptron", PHONE, "light")],
)
def test_every_scene_fits_and_names_stay_text(browser, tmp_path, kind, width, scheme):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 2)), columns=AWKWARD)
    y = np.array(["</title><b>", "a&b"] * 3)
    if kind == "mlp":
        model = deltarule.MLPClassifier((20, 3), max_iter=1, dtype="float64").fit(X, y)
        explanation = deltarule.explain(model, X, y).open("h1.7")
    else:
        explanation = deltarule.explain(deltarule.Perceptron().fit(X, y), X, y, epochs=2)
    with visit(browser, page_of(explanation, tmp_path), width, scheme) as page:
        assert all(name in page.inner_text("section:visible") for name in [*AWKWARD, y[0]])
        assert page.locator("script").count() == 1
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (background == "rgb(255, 255, 255)") == (scheme == "light")
        for _ in range(page.locator("section").count()):
            assert not scrolls_sideways(page)
            page.keyboard.press("ArrowRight")


def test_two_displays_in_a_notebook_step_apart(browser, tmp_path):
    display = deltarule.explain(EXAMPLES / "xor.toml")._repr_html_()
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{display * 2}", "utf-8")
    with visit(browser, tmp_path / "notebook.html") as page:
        first, second = page.frames[1:]
        first.click("#next")
        assert (first.inner_text("#count"), second.inner_text("#count")) == ("2 / 12", "1 / 12")

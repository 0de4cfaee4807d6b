"""The explanation's page, in a real browser."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import PHONE, chromium, scrolls_sideways, visit
from firefox import firefox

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
        assert page.locator("section:visible dl .own dt").all_inner_texts() == ["u[h2]", "h2"]
        page.keyboard.press("ArrowRight")
        assert heading(page) == "Forward through the output layer"
        page.click("button:text-is('Update')")
        assert heading(page) == "The new weights of the hidden layer"
        page.click("#back")
        assert heading(page) == "The gradients, checked numerically"
        page.keyboard.press("End")
        assert page.inner_text("#count") == "12 / 12"
        assert heading(page) == "The same row, with the new weights"
        page.locator("#slider").fill("3")
        assert heading(page) == "The loss"


# What is wrong with the scene on show, on a phone.
FAULTS = """(() => {
    const scene = document.querySelector("section:not([hidden])"), faults = [];
    const isOutside = ({left, right}) => left < 0 || right > innerWidth;
    if (document.documentElement.scrollWidth > innerWidth) faults.push("scrolls sideways");
    for (const text of scene.querySelectorAll("svg text")) {
        const {a, b} = text.getScreenCTM();
        const size = parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
        if (text.getBBox().width && size < 10.5) faults.push(`small: ${text.textContent}`);
    }
    for (const frame of scene.querySelectorAll(".tables .scroll"))
        if (frame.scrollWidth > frame.clientWidth + 1) faults.push("a table is cut");
    if (["Loss", "Result"].includes(scene.dataset.phase))
        for (const output of scene.querySelectorAll("[data-unit^=y] circle"))
            if (isOutside(output.getBoundingClientRect())) faults.push("an output is hidden");
    const texts = document.createTreeWalker(scene, NodeFilter.SHOW_TEXT), range = new Range();
    while (texts.nextNode())
        for (const number of texts.currentNode.data.matchAll(/-?\\d[\\d.]*(e[-+]\\d+)?/g)) {
            range.setStart(texts.currentNode, number.index);
            range.setEnd(texts.currentNode, number.index + number[0].length);
            const tops = [...range.getClientRects()].filter((b) => b.width).map((b) => b.top);
            if (Math.max(...tops) - Math.min(...tops) > 5) faults.push(`broken: ${number[0]}`);
        }
    return faults;
})()"""
LIT_LINES = """[...document.querySelectorAll("section:not([hidden]) .edge:not(.dimmed)")]
    .map((line) => line.dataset.of)"""


@pytest.fixture(scope="module")
def trained():
    """A deep network that is nearly right, on a row with a missing value."""
    X = pd.read_csv(EXAMPLES / "penguins.csv")[["body_mass_g", "island"]]
    y = X["island"] + " Island"
    model = deltarule.MLPClassifier((9, 3), learning_rate_init=0.05, max_iter=40, random_state=0)
    return deltarule.explain(model.fit(X, y), X, y, row=3, learning_rate=0.001)


def test_a_choice_lasts_and_has_an_address(browser, tmp_path):
    path = page_of(deltarule.explain(EXAMPLES / "worked-step.toml"), tmp_path)
    with visit(browser, path) as page:
        page.click("section:visible [data-unit=x1]")
        assert page.evaluate(LIT_LINES) == ["x1 h1", "x1 h2"]
        page.click("section:visible [data-unit=h1]")
        for number in range(1, 13):
            assert page.evaluate(LIT_LINES) == ["x1 h1", "x2 h1", "h1 y1", "h1 y2"]
            assert page.evaluate("location.hash") == f"#{number}/h1"
            page.keyboard.press("ArrowRight")
        page.evaluate("location.hash = '#8/x2'")
        page.reload()
        assert heading(page) == "The gradients of the hidden layer"
        lit = page.locator("section:visible dl .own dt").all_inner_texts()
        assert lit == ["∂E/∂w[x2→h1]", "∂E/∂w[x2→h2]"]
        page.keyboard.press("Escape")
        assert page.locator("section:visible :is(.dimmed, .own)").count() == 0


def test_on_a_phone_everything_can_be_read(browser, trained, tmp_path):
    batch = deltarule.explain(EXAMPLES / "xor.toml", mode="batch")
    others = (deltarule.explain(path) for path in sorted(EXAMPLES.glob("*.toml")))
    for explanation in *others, batch, batch.open("h1"), trained.open("h1.2"), trained:
        with visit(browser, page_of(explanation, tmp_path), 390) as page:
            for _ in range(page.locator("section").count()):
                assert page.evaluate(FAULTS) == []
                page.keyboard.press("ArrowRight")
            captions = page.locator("section:visible .node .caption").all_text_contents()
    assert "body_mass_g is missing" in "".join(captions)
    assert "imputes the missing values of body_mass_g" in str(trained)


def test_a_table_that_is_too_wide_keeps_every_number_in_view(browser, tmp_path):
    path = page_of(deltarule.explain(EXAMPLES / "xor.toml", mode="batch"), tmp_path)
    numbers = {}
    for width in 1920, 390:
        with visit(browser, path, width) as page:
            page.locator("#slider").fill("7")
            assert "a table is cut" not in page.evaluate(FAULTS)
            numbers[width] = sorted(page.locator("section td.number:visible").all_inner_texts())
    assert numbers[390] == numbers[1920]
    assert len(numbers[390]) == 6 * 5 + 4 + 2


def test_a_chosen_units_equations_come_first_and_none_fades(browser, trained, tmp_path):
    in_order = """[...document.querySelectorAll("section:not([hidden]) dl > div")]
        .sort((a, b) => a.offsetTop - b.offsetTop)
        .map((line) => [line.matches(".own"), line.dataset.of, getComputedStyle(line).opacity])"""
    with visit(browser, page_of(trained, tmp_path)) as page:
        page.locator("section:visible [data-unit='h2.3']").press("Enter")
        marked = 0
        for _ in range(page.locator("section").count()):
            lines = page.evaluate(in_order)
            own = [is_own for is_own, unit, _ in lines if unit]
            assert own == sorted(own, reverse=True)
            assert {opacity for *_, opacity in lines} <= {"1"}
            marked += sum(own)
            page.keyboard.press("ArrowRight")
    assert marked > 10


def test_rows_that_meet_share_a_label_and_no_absent_line_is_promised(browser, tmp_path):
    with visit(
        browser, page_of(deltarule.explain(EXAMPLES / "xor-by-hand.toml"), tmp_path)
    ) as page:
        page.locator("#slider").fill("2")
        labels = page.locator("section:visible .row").all_text_contents()
        assert labels == ["row 1", "rows 2 and 3", "row 4"]
    from_zero = deltarule.explain(EXAMPLES / "perceptron.toml", from_zero=True)
    with visit(browser, page_of(from_zero, tmp_path)) as page:
        promised = []
        for _ in from_zero.numbers.corrections:
            page.keyboard.press("ArrowRight")
            promised.append(page.locator("section:visible .key.dashed").count())
            assert page.locator("section:visible .after").count() == promised[-1]
        assert promised[:2] == [0, 1]


def test_in_firefox(trained, tmp_path):
    with firefox() as tab:
        tab.goto(page_of(trained, tmp_path).as_uri(), 390)
        for _ in range(tab.evaluate("document.querySelectorAll('section').length")):
            assert tab.evaluate(FAULTS) == []
            tab.press("ArrowRight")
        deltarule.explain(EXAMPLES / "xor.toml").save(path := tmp_path / "xor.html")
        tab.goto(f"{path.as_uri()}#3", 1200)
        tab.click("section:not([hidden]) [data-unit=x1] circle")
        tab.click("#next")
        assert tab.evaluate(LIT_LINES) == ["x1 h1", "x1 h2"]
        assert tab.evaluate("location.hash") == "#4/x1"
        tab.press("Escape")
        assert len(tab.evaluate(LIT_LINES)) == 6


def test_a_crowded_layer_shows_the_weights_of_the_chosen_unit(browser, tmp_path):
    network = deltarule.Network([np.arange(16).reshape(4, 4)], [np.zeros(4)], "identity")
    with visit(browser, page_of(network.explain([1] * 4, [0] * 4, 0.01), tmp_path)) as page:
        page.keyboard.press("ArrowRight")
        assert page.locator(".label:visible").count() == 0
        page.locator("section:visible [data-unit=y2]").press("Enter")
        assert page.locator(".label:visible").all_text_contents() == ["1", "5", "9", "13"]


def test_each_row_is_drawn_on_its_side_of_the_boundary_before_the_update(browser, tmp_path):
    explanation = deltarule.explain(EXAMPLES / "perceptron.toml")
    X = explanation.numbers.exercise.X
    on_positive_side = """() => {
        const scene = document.querySelector("section:not([hidden])");
        const side = scene.querySelector(".boundary .yes");
        const toScreen = scene.querySelector("use").getScreenCTM();
        const move = side.getScreenCTM().inverse().multiply(toScreen);
        const rows = document.querySelector(scene.querySelector("use").href.baseVal);
        return [...rows.children].map((row) => {
            const {x, y, width, height} = row.getBBox();
            const centre = new DOMPoint(x + width / 2, y + height / 2);
            return side.isPointInFill(centre.matrixTransform(move));
        });
    }"""
    with visit(browser, page_of(explanation, tmp_path)) as page:
        page.emulate_media(reduced_motion="reduce")
        for correction in explanation.numbers.corrections:
            page.keyboard.press("ArrowRight")
            u = X @ correction.before[:2] + correction.before[2]  # So the row is on the wrong side.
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
        explanation = deltarule.explain(model, X, y, row=0).open("h1.7")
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

"""The playground's page, in real browsers."""

import re

import numpy as np
import pandas as pd
import pytest
from browser import chromium, scrolls_sideways, visit
from firefox import firefox
from playwright.sync_api import expect
from served import served
from sklearn.datasets import load_digits

import deltarule
from deltarule.playground.lessons import LESSONS
from deltarule.playground.rows import UserTable

AWKWARD = ["<img src=x onerror=alert(1)>", "a&b=c#d \"'키"]
# The share of a canvas that is clearly orange, and clearly blue.
TINTS = """((id) => {
    const canvas = document.querySelector(`#${id} canvas`);
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const counts = [0, 0];
    for (let at = 0; at < data.length; at += 4)
        if (data[at + 3] > 60 && Math.abs(data[at] - data[at + 2]) > 60)
            counts[+(data[at] < data[at + 2])]++;
    return counts.map((count) => count * 4 / data.length);
})"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def address():
    expect.set_options(timeout=60_000)  # The engine may have to compile.
    with served() as address:
        yield address


def shows(page, selector, text):
    expect(page.locator(selector).first).to_have_text(text)


def type_in(page, selector, text):
    page.fill(selector, text)
    page.press(selector, "Enter")


def test_it_plays_steps_and_resets_and_its_address_follows(browser, address):
    with visit(browser, f"{address}#data=circles&size=100") as page:
        page.click("#step")
        shows(page, "#steps", "1")
        page.click("#epoch")
        shows(page, "#steps", "5")
        shows(page, "#epochs", "1")
        page.click("#play")
        type_in(page, "#rate", "0.25")
        shows(page, "#training-score", "100.0%")
        orange, blue = page.evaluate(TINTS, "output")
        assert 0.08 < orange < blue
        expect(page).to_have_url(re.compile(r"data=circles.*rate=0.25"))
        page.click("#reset")
        shows(page, "#steps", "0")
        page.reload()
        expect(page.locator("#rate")).to_have_value("0.25")


def test_the_keyboard_adds_a_point_and_a_unit_and_edits_a_weight(browser, address):
    with visit(browser, f"{address}#data=blank&hidden=2") as page:
        page.locator("[name=brush]").first.press("ArrowRight")
        for key in "Tab", *["ArrowRight"] * 5, "ArrowUp", "Enter":
            page.locator("#output > canvas").press(key)
        expect(page).to_have_url(re.compile(r"points=1,0.2,1$"))
        page.get_by_label("Add a unit to hidden layer 1").press("Enter")
        expect(page.locator("button.tile")).to_have_count(4)
        page.keyboard.press("Enter")  # The focus has outlived the network.
        expect(page.locator("button.tile")).to_have_count(5)
        page.get_by_label("Unit y").press("Enter")
        type_in(page, "#unit label:has-text('bias') input", "-50")
        shows(page, "#training-score", "33.3%")
        assert page.evaluate(TINTS, "output")[1] > 0.6
        unnamed = """[...document.querySelectorAll("button, input, select, a")].filter((control) =>
            control.checkVisibility() && !control.ariaLabel && !control.labels?.length
            && !control.textContent.trim()).length"""
        assert page.evaluate(unnamed) == 0


def test_quick_clicks_each_add_their_point(browser, address):
    with visit(browser, f"{address}#data=blank") as page:
        shows(page, "#training-score", re.compile("%"))
        page.evaluate("""() => {
            const canvas = document.querySelector("#output > canvas");
            const {x, y} = canvas.getBoundingClientRect();
            for (const at of [80, 120, 160, 200])
                canvas.dispatchEvent(new MouseEvent("click", {clientX: x + at, clientY: y + at}));
            document.querySelector("#undo-point").onclick();
        }""")
        expect(page).to_have_url(re.compile(r"points=-[^;]+;[^;]+;[^;]+$"))


def test_a_step_is_explained_and_the_model_is_taken_away(browser, address, tmp_path):
    with visit(browser, f"{address}#data=xor&mode=online") as page:
        page.click("#step")
        shows(page, "#steps", "1")
        page.click("[data-set=xor]")  # It is chosen already, so the run goes on.
        visited = page.evaluate("history.length")
        for row in 2, 3:
            page.click("#explain")
            explanation = page.frame_locator("iframe")
            shows(explanation, "section:visible h2", f"Row {row} and its target")
            expect(page.locator("iframe")).to_be_focused()
            page.keyboard.press("ArrowRight")
            shows(explanation, "section:visible h2", "Forward through hidden layer 1")
            page.keyboard.press("Escape")
            page.click("#step")
            shows(page, "#steps", str(row))
        assert page.evaluate("history.length") == visited
        page.click("#take")
        for link in "#model-file", "#python-file":
            with page.expect_download() as download:
                page.click(link)
            download.value.save_as(tmp_path / download.value.suggested_filename)
    exec((tmp_path / "repeat_run.py").read_text(), namespace := {})
    saved = deltarule.load(tmp_path / "playground.safetensors")
    assert np.array_equal(saved.coefs_[0], namespace["model"].coefs_[0])


def test_each_mishap_gets_a_word(browser):
    with visit(browser, "about:blank") as page:
        with served() as address:
            page.goto(f"{address}#rate=fast")
            shows(page, "#problem", re.compile("Learning rate must be a number .* got 'fast'"))
            expect(page.locator("#rate")).to_have_value("0.3")
            page.goto(f"{address}#data=curve&rate=100")
            shows(page, "#problem", "")
            page.click("#play")
            shows(page, "#problem", re.compile("Training diverged"))
            shows(page, "#play", "Play")
            second = page.context.new_page()
            second.goto(address)
            for each in page, second:
                shows(each, "#notice", re.compile("also open in another tab"))
            second.close()
            page.bring_to_front()
            shows(page, "#notice", "")
        shows(page, "#problem", re.compile("The playground has stopped"))


def test_there_is_a_picture_and_a_word_while_it_compiles(browser):
    with served(compiles=False) as address, visit(browser, address) as page:
        shows(page, "#notice", re.compile("Compiling"))
        assert min(page.evaluate(TINTS, "output")) > 0.01
        page.click("[data-set=curve]")
        shows(page, "#output h2", "Fitted curve")


def test_every_lesson_opens_and_fits_a_phone(browser, address):
    with visit(browser, address, 390, "dark") as page:
        for name, lesson in LESSONS.items():
            page.click(f"nav [data-lesson={name}]")
            shows(page, ".lesson:visible h2", lesson.title)
            page.locator(".lesson:visible a").last.click()
            shows(page, ".lesson:visible a[aria-current=true]", [*lesson.setups][-1])
            assert not scrolls_sideways(page)
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(14, 16, 21)"


def test_a_tables_names_stay_text_in_every_picture(browser, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=AWKWARD)
    frame.assign(y=["</script><b>", "x", "y"] * 20).to_csv(
        path := tmp_path / "<b>.csv", index=False
    )
    with served(UserTable(path, {})) as address, visit(browser, address, 390) as page:
        shows(page, "[data-set=table]", "<b>.csv")
        shows(page, "#output .caption", "</script><b>xy")
        shows(page, "#row-counts", "48 training rows, 12 held out")
        assert {*page.locator(".units span").all_text_contents()[:2]} == {*AWKWARD}
        page.select_option("[name=across]", AWKWARD[1])
        expect(page).to_have_url(re.compile("across=a%26b"))
        page.reload()
        expect(page.locator("[name=across]")).to_have_value(AWKWARD[1])
        page.select_option("[name=up]", "")
        shows(page, "#output h2", "Fitted curve")
        page.select_option("[name=columns]", "all")
        shows(page, "#output h2", "Predictions")
        assert min(page.evaluate(TINTS, "output")) > 0.02
        assert not scrolls_sideways(page)
        page.click("#take")
        exec(page.inner_text("#export[open] pre"), {})
        page.goto(address.partition("?")[0])
        shows(page, "#notice", re.compile("To see your table"))


def test_images_show_the_first_layers_weights(browser, tmp_path):
    load_digits(as_frame=True).frame[:300].to_csv(path := tmp_path / "digits.csv", index=False)
    with served(UserTable(path, {})) as address, visit(browser, address) as page:
        shows(page, "#output h2", "The first layer's weights")
        assert min(page.evaluate(TINTS, "output")) > 0.1
        page.select_option("[name=rule]", "perceptron")
        shows(page, "#loss h2", "Share of mistakes")
        page.click("#epoch")
        shows(page, "#epochs", "1")


def test_in_firefox(address):
    text = "document.querySelector({!r}).textContent".format
    with firefox() as tab:
        tab.goto(f"{address}#data=circles&speed=3000", 1300)
        tab.wait_for(f"{text('#training-score')}.includes('%')")
        tab.click("#play")
        tab.wait_for(f"parseFloat({text('#training-score')}) > 99")
        orange, blue = tab.evaluate(f"{TINTS}('output')")
        assert 0.08 < orange < blue
        tab.click("#output > canvas")
        tab.wait_for("location.hash.includes('points=')")
        tab.click("#explain")
        tab.wait_for("document.querySelector('#explanation').open")
        tab.goto(f"{address}?again#lesson=vanishing", 390)
        tab.wait_for("document.querySelectorAll('.tile').length == 39")
        assert not tab.evaluate("document.documentElement.scrollWidth > innerWidth")

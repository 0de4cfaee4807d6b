"""Make the manual's pictures by running its code: python docs/make_images.py [MNIST_FOLDER]

It needs the `dev` extra, and chromium on PATH.
"""

import contextlib
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

import deltarule

DOCS = Path(__file__).resolve().parent
EXAMPLES = DOCS.parent / "examples"
SCREENSHOTS = {"perceptron": ("perceptron", 2), "backpropagation": ("worked-step", 6)}  # Scenes.
PLAYGROUND = "#data=spiral&hidden=8,8&solver=adam&rate=0.02&seed=1"


def run_tutorial() -> None:
    text = (DOCS / "tutorial.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})


def take_screenshots() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1040, "height": 900}, reduced_motion="reduce")
        for name, (example, scene) in SCREENSHOTS.items():
            deltarule.explain(EXAMPLES / f"{example}.toml").save(f"{name}.html")
            page.goto(Path(f"{name}.html").resolve().as_uri())
            page.locator("#slider").fill(str(scene))
            page.locator("#slider").blur()
            page.locator("main").screenshot(path=f"{name}.png")
        photograph_playground(browser.new_page(viewport={"width": 1440, "height": 900}))


def photograph_playground(page: Page) -> None:
    command = [sys.executable, "-m", "deltarule", "playground", "--no-browser", "--port", "0"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        page.goto(server.stdout.readline().split()[-1] + PLAYGROUND)
        page.click("#play")
        page.wait_for_selector("#epochs:text-matches('^1[2-9].$')", timeout=60_000)
        page.click("#play")
        page.mouse.move(0, 0)
        page.locator("#play").blur()
        page.screenshot(path="playground.png", full_page=True)
    finally:
        server.send_signal(signal.SIGINT)
        server.wait()


def main() -> None:
    mnist = [Path(argument).resolve() for argument in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("examples").symlink_to(EXAMPLES)
        if mnist:
            Path("mnist").symlink_to(mnist[0])
        run_tutorial()
        take_screenshots()
        for path in Path().glob("*.png"):  # A palette keeps the files small.
            small = (
                Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2)
            )
            small.save(DOCS / "images" / path.name, optimize=True)


if __name__ == "__main__":
    main()

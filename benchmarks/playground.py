"""How soon the playground shows a picture, how fast it draws, and how soon a control answers.

python benchmarks/playground.py [MNIST_IMAGES]

It needs the `dev` extra, and chromium on PATH. The browser is open before each command starts.
"""

import shutil
import signal
import statistics
import subprocess
import sys
import time

from playwright.sync_api import sync_playwright

SECONDS = 5
SMALL = "#data=spiral&size=500&hidden=8,8"

# Each frame of a run writes a new count of steps.
FRAMES = """async (seconds) => {
    const counts = new Set(), steps = document.querySelector("#steps");
    new MutationObserver(() => counts.add(steps.textContent)).observe(steps, {childList: true});
    await new Promise((done) => setTimeout(done, 1000 * seconds));
    const numbers = [...counts].map((text) => Number(text.replaceAll(",", "")));
    return [counts.size / seconds, (numbers.at(-1) - numbers[0]) / seconds];
}"""
# From a change of a control until the frame after the server's reply has been drawn.
ANSWER = """async ([name, value]) => {
    const control = document.querySelector(`[name=${name}]`), started = performance.now();
    const answered = new Promise((done) => {
        new MutationObserver(done).observe(document.querySelector("#depth"), {childList: true});
    });
    control.value = value;
    control.dispatchEvent(new Event("change"));
    await answered;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - started;
}"""


def measure(browser, title, arguments, address):
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    command = [sys.executable, "-m", "deltarule", "playground", "--no-browser", "--port", "0"]
    started = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    server = subprocess.Popen([*command, *arguments], **pipes)
    try:
        page.goto(server.stdout.readline().split()[-1] + address)
        page.wait_for_selector("#training-score:has-text('%')")
        first = time.perf_counter() - started
        page.click("#play")
        page.wait_for_selector("#steps:not(:text-is('0'))")
        frames, steps = page.evaluate(FRAMES, SECONDS)
        changes = [("rate", 0.01 + n / 1000) for n in range(10)] + [("seed", n) for n in range(10)]
        answers = [page.evaluate(ANSWER, change) for change in changes]
    finally:
        page.close()
        server.send_signal(signal.SIGINT)
        server.wait()
    waits = f"{statistics.median(answers):.0f} ms, at worst {max(answers):.0f}"
    print(f"| {title} | {first:.1f} s | {frames:.0f} | {steps:,.0f} | {waits} |")


def main():
    print("| | First picture | Frames a second | Steps a second | A control, while it plays |")
    print("| --- | --- | --- | --- | --- |")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        measure(browser, "2-8-8-1 on 500 points", [], SMALL)
        measure(browser, "The same at full speed", [], f"{SMALL}&speed=inf")
        largest = f"#data=spiral&size=1000&hidden={','.join(['128'] * 8)}&rate=0.01&speed=inf"
        measure(browser, "Eight layers of 128, on 1,000 points", [], largest)
        if sys.argv[1:]:
            measure(browser, "MNIST, 784-100-10, at full speed", sys.argv[1:], "#speed=inf")


if __name__ == "__main__":
    main()

"""Pages in real headless Chromium: the one on PATH, so that Playwright downloads nothing.

with chromium() as browser, visit(browser, path, width=PHONE, scheme="dark") as page:
    assert not scrolls_sideways(page)
"""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

DESKTOP, PHONE = 1200, 375


def installed(name):
    if (program := shutil.which(name)) is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"There is no {name} on PATH. On Debian: apt-get install {name}")
    return program


@contextmanager
def chromium():
    """A browser. Starting it is the slow part, so share one in a module-scoped fixture."""
    program = installed("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )
        yield browser
        browser.close()


@contextmanager
def visit(browser, path, width=DESKTOP, scheme="light", height=800):
    """The file at `path`, offline; or else an address. Fails on a console error, a dialog, or any
    request but for the page."""
    is_file = not isinstance(path, str)
    address, problems = path.resolve().as_uri() if is_file else path, []

    def on_console(message):
        if message.type == "error":
            problems.append(f"console: {message.text}")

    def on_request(request):
        is_page = request.url == address or (not is_file and request.is_navigation_request())
        if not is_page and not request.url.startswith(("data:", "about:", "blob:")):
            problems.append(f"request: {request.url}")

    def on_dialog(dialog):
        problems.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    viewport = {"width": width, "height": height}
    with browser.new_context(viewport=viewport, color_scheme=scheme, offline=is_file) as context:
        page = context.new_page()
        page.on("console", on_console)
        page.on("request", on_request)
        page.on("dialog", on_dialog)
        page.on("pageerror", lambda error: problems.append(f"script: {error}"))
        page.goto(address)
        yield page
    assert not problems, problems


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > window.innerWidth")

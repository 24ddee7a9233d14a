"""Reports in real browsers. `conftest.py` loads this as a plugin."""

import os
import shutil
from pathlib import Path

import pytest

AXE = Path(__file__).resolve().parent.parent / "node_modules" / "axe-core" / "axe.min.js"
SIZES = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 390, "height": 760}}


@pytest.fixture(scope="module")
def playwright():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver


@pytest.fixture(scope="module")
def browser(playwright):
    return playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))


@pytest.fixture(params=SIZES)
def size(request):
    return request.param


@pytest.fixture
def report(scorebox, browser, size):
    """Writes a report and opens it. At the end, it checks that the page raised no error and fetched nothing."""
    page, faults = browser.new_page(viewport=SIZES[size]), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))

    def open_report(*arguments, at=""):
        scorebox("report", *arguments, "-o", "run.html")
        page.goto("about:blank")
        page.goto((scorebox.folder / "run.html").as_uri() + at)
        page.wait_for_selector("#browser[aria-busy=false], #history", timeout=120_000)
        return page

    yield open_report
    page.close()
    assert faults == []


def expect_rows(page, *rows):
    from playwright.sync_api import expect

    expect(page.locator("#rows tbody td:first-child")).to_have_text([str(row) for row in rows])


def choose(page, kind):
    page.locator("#kinds label", has_text=kind).click()


def assert_is_usable(page):
    """In both themes, axe-core finds no serious fault, and nothing sticks out at the side."""
    assert AXE.exists(), "axe-core is missing; `cargo xtask test` installs it"
    page.evaluate(AXE.read_text())
    for theme in ("dark", "light"):
        page.emulate_media(color_scheme=theme)
        found = page.evaluate("axe.run()")["violations"]
        serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
        assert [
            (fault["id"], fault["nodes"][0]["html"], fault["nodes"][0]["failureSummary"]) for fault in serious
        ] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

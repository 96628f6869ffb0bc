import os
import re
import shutil

import pytest

# Playwright itself turns the sandbox off, which Chromium needs when it is run as root.
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if that logs an error or asks for anything elsewhere."""
    pages, faults = [], []

    def open_page(url, **options):
        page = browser.new_page(**options)
        home = url if url.startswith("file:") else url.rpartition("/")[0]
        page.on("request", lambda asked: asked.url.startswith(home) or faults.append(asked.url))
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "load resource" in said.text or faults.append(said.text))
        pages.append(page)
        page.goto(url)
        ids = re.findall(r' id="([\w-]+)"', page.content())
        assert len(ids) == len(set(ids))
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []

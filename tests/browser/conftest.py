import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driving import Server

expect.set_options(timeout=120_000)


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as running:
        yield running


@pytest.fixture
def new_browser():
    """Opens tabs that share no cookies. The test fails if one contacts, or tries to contact, another host."""
    chromium = os.environ.get("DXLAB_CHROMIUM") or next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    foreign = []

    def open_tab():
        tab = browser.new_page(viewport={"width": 1366, "height": 900})
        tab.set_default_timeout(120_000)
        tab.on(
            "request",
            lambda r: r.url.startswith(("http://127.0.0.1:", "data:", "blob:", "file:")) or foreign.append(r.url),
        )
        tab.on("console", lambda message: "Content Security Policy" in message.text and foreign.append(message.text))
        return tab

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield open_tab
        browser.close()
    assert not foreign


@pytest.fixture
def page(new_browser):
    return new_browser()

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def browse():
    """Opens a report. Any error, dialog or request that leaves the page fails the test."""
    if not CHROMIUM:
        pytest.skip("needs chromium")

    @contextmanager
    def opened(results, width=1280, scripts=True, unfolded=False):
        faults, address = [], (results.path / "report.html").as_uri()
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
            size = {"width": width, "height": 800}
            page = browser.new_page(viewport=size, java_script_enabled=scripts)
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda what: faults.append(what))
            own = (address, "data:")
            page.on("request", lambda r: r.url.startswith(own) or faults.append(r.url))
            page.goto(address)
            if unfolded:
                page.locator("details").evaluate_all("all => all.forEach(d => d.open = true)")
            yield page
            browser.close()
        assert faults == []

    return opened

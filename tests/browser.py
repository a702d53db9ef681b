"""Headless Chromium for the tests, and what happens where a program that they need is missing."""

import os
import shutil

import pytest


def unavailable(reason):
    """Skip the test, or fail it where every service is promised."""
    if os.environ.get("DESIGNGAP_REQUIRE_SERVICES") == "1":
        pytest.fail(f"{reason}, and DESIGNGAP_REQUIRE_SERVICES is set")
    pytest.skip(reason)


@pytest.fixture(scope="session")
def browser():
    """A Playwright browser. Open a page with `browser.new_page()`, and close it afterwards."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        unavailable("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # No name resolves, so no page can reach beyond loopback.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[offline])


def pytest_configure(config):
    # While Playwright's event loop is open, Dagster cannot wind down its own, unused one.
    config.addinivalue_line("filterwarnings", "ignore:coroutine 'BaseEventLoop.shutdown_asyncgens' was never")

import json

import pytest

from gap_core.report.page import render


@pytest.fixture
def metrics(results):
    """A backtest's metrics as they are stored, free to be edited."""
    return json.loads(json.dumps(results.metrics))


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens some metrics' report as a file. Any other request, or an error in the page, fails the test."""
    pages, faults, path = [], [], tmp_path / "report.html"

    def opened(metrics, width=1200):
        path.write_text(render(metrics), encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
        pages.append(page)
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.goto(path.as_uri())
        return page

    yield opened
    for page in pages:
        page.close()
    assert faults == []

"""Pages in headless Chromium."""

import shutil

import pytest

OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's page. The test fails if the page logs an error, opens a dialog or requests anything."""
    page = browser.new_page(offline=True)
    page.set_default_timeout(15_000)
    problems, folder = [], tmp_path.as_uri()
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith((folder, "blob:")) or problems.append(request.url))

    def show(result, address="", width=1300, height=1000):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.html"
        result.write(path)
        page.set_viewport_size({"width": width, "height": height})
        page.goto(f"{path.as_uri()}#?{address}")
        page.wait_for_selector("#page", state="visible")
        return page

    yield show
    page.close()
    assert problems == []

"""The built site in Chromium and, where it is installed, in Firefox. `make browser-test` builds it.

A test that takes `address` runs twice: with the site served, and with it opened from its folder.
SITE names another folder than `_build/html`, and CHROMIUM and FIREFOX the browsers' paths.
"""

import contextlib
import functools
import http.server
import os
import re
import shutil
import threading
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

ELSEWHERE = re.compile(r"https?://(?!127\.0\.0\.1:)")
# Leaving a page aborts its fonts, and Firefox then tries their fallbacks, which the site does not ship.
FONT_CUT_SHORT = re.compile(r"status=2152398850|/fa-[\w-]+\.ttf")
FIREFOX = {
    "layout.css.prefers-color-scheme.content-override": 0,  # dark, since one page cannot be switched
    "browser.sessionhistory.max_total_viewers": 0,  # Playwright does not see a page come back from memory
}


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def site():
    return Path(os.environ.get("SITE") or Path(__file__).parents[2] / "_build" / "html")


@pytest.fixture(scope="session")
def served(site):
    handler = functools.partial(QuietHandler, directory=site)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="session", params=["served", "folder"])
def address(request, site, served):
    return served if request.param == "served" else f"{site.resolve().as_uri()}/"


def program(name, alias):
    return os.environ.get(name.upper()) or shutil.which(name) or shutil.which(alias)


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request, downloads):
    with sync_playwright() as playwright:
        if request.param == "chromium":
            path = program("chromium", "chromium-browser")
            assert path, "install Chromium, or set CHROMIUM to its path"
            yield playwright.chromium.launch(executable_path=path)
        elif path := program("firefox", "firefox-esr"):
            # This channel drives an ordinary Firefox, not Playwright's own build.
            yield playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=path,
                firefox_user_prefs=FIREFOX,
                downloads_path=downloads,
            )
        else:
            pytest.skip("install Firefox, or set FIREFOX to its path")


@pytest.fixture
def emulating(browser):
    if browser.browser_type.name == "firefox":
        pytest.skip("Playwright can neither emulate print nor turn off scripts in an ordinary Firefox")


def phone(browser):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.route(ELSEWHERE, lambda route: route.abort())
    return page


@contextlib.contextmanager
def watched(page):
    """A script error, a complaint in the console, a missing file or a request to elsewhere fails the test."""
    faults = []

    def complaint(line):
        # Chromium asks for the icon again whenever the address changes, even when it is offline.
        offline_icon = "DISCONNECTED" in line.text and line.location["url"].endswith("favicon.svg")
        if line.type in ("error", "warning") and not offline_icon:
            faults.append(f"{line.text} at {line.location['url']}")

    listeners = {
        "pageerror": lambda error: faults.append(str(error)),
        "console": complaint,
        "request": lambda request: ELSEWHERE.match(request.url) and faults.append(request.url),
        "response": lambda response: response.status < 400 or faults.append(response.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    faults = [fault for fault in faults if not FONT_CUT_SHORT.search(fault)]
    assert not faults, "\n".join(faults)


@pytest.fixture
def page(browser):
    """A fresh phone-sized page."""
    with phone(browser) as page, watched(page):
        yield page


@pytest.fixture(scope="session")
def kept_page(browser):
    with phone(browser) as page:
        yield page


@pytest.fixture
def tab(kept_page):
    """A page that tests pass on to one another, which is quicker."""
    with watched(kept_page):
        yield kept_page

"""The system's Chromium, driven by Playwright, with a watch on all that a page logs or loads."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def watched_page(browser, home, *, expected=(), **options):
    """A page that must ask for nothing outside `home`, and log no error but the `expected`.

    A request to anywhere else is stopped before it leaves the browser.
    """
    faults = []

    def refuse(route):
        faults.append(f"request for {route.request.url}")
        route.abort()

    def logged(message):
        if message.type == "error" and not any(part in message.text for part in expected):
            faults.append(message.text)

    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.route(lambda url: not url.startswith((home, "blob:")), refuse)
        page = context.new_page()
        page.on("console", logged)
        page.on("pageerror", lambda error: faults.append(error.stack or str(error)))
        try:
            yield page
        finally:
            assert faults == [], faults


def open_tab(page, name):
    tab = page.get_by_role("navigation", name="Views").get_by_role("link", name=name)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")

"""A browser for the review page's tests, and the steps that they share. NEWLEAF_TEST_BROWSER=firefox uses Firefox."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from newleaf import Project
from newleaf.project.release import commands

USES_FIREFOX = os.environ.get("NEWLEAF_TEST_BROWSER") == "firefox"
PROGRAMS = ("firefox", "firefox-esr") if USES_FIREFOX else ("chromium", "chromium-browser", "google-chrome")
PROGRAM = next(filter(None, map(shutil.which, PROGRAMS)), None)
QUIET = "gpu", "quic", "background-networking", "component-update", "sync"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not PROGRAM:
        pytest.skip(f"there is no {PROGRAMS[0]} on the PATH")
    with sync_playwright() as playwright:
        if USES_FIREFOX:
            yield playwright.firefox.launch(executable_path=PROGRAM, channel="moz-firefox")
        else:
            flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
            yield playwright.chromium.launch(executable_path=PROGRAM, args=flags)


@pytest.fixture(scope="module")
def context(browser):
    """Shared, since a new one takes a second. A page keeps all its state in its own tab."""
    return browser.new_context(viewport={"width": 1280, "height": 800})


@pytest.fixture
def visit(context, serve):
    """`visit(client, "teach")` is a new tab on that section. A script error or a request to another host fails."""
    pages, faults = [], []

    def open_page(client, section=""):
        pages.append(page := context.new_page())
        page.set_default_timeout(30_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.goto(f"{client.base_url}/review#{section}")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def in_front(page):
    return page.get_by_role("dialog") if page.get_by_role("dialog").count() else page


def press(page, name):
    in_front(page).get_by_role("button", name=name).first.click()


def says(page, text):
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()


def go(page, section):
    page.evaluate("(section) => (location.hash = section)", section)


def poll(page):
    """What the page does by itself every second or two."""
    page.evaluate("import('./assets/api.js').then(({ app }) => app.refresh())")


def stop_polling(page):
    """The page goes on seeing the state that it has now, as one does between two polls."""
    state = page.request.get(page.url.partition("#")[0] + "/state").text()
    page.route("**/review/state", lambda route: route.fulfill(body=state, content_type="application/json"))


def grow(page):
    page.locator("#grow").click()
    press(page, "Grow")


def ticks(page):
    return page.locator("main").get_by_role("checkbox")


def class_box(page):
    return in_front(page).get_by_role("combobox", name="Class")


@contextmanager
def while_fitting(project, command=Project.grow):
    """Run a command that makes a release, and hold it in its fitting until the block ends."""
    is_fitting, may_end, build = threading.Event(), threading.Event(), commands.build

    def held(*arguments):
        is_fitting.set()
        assert may_end.wait(60)
        return build(*arguments)

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as pool:
        patch.setattr(commands, "build", held)
        running = pool.submit(command, Project(project.path))
        try:
            assert is_fitting.wait(60), running.result(0)
            yield
        finally:
            may_end.set()
        running.result()

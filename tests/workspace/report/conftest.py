from functools import partial

import pytest

from runtime.journal.reading import read_journal
from runtime.workspace.writer import render
from tests.support.browser import chromium, watched_page
from tests.support.reports import STRONG, hold

TALK = """
summary = "Two seats talk, and vote."
[seats.ann]
tools = ["files"]
[seats.bob]
[[phases]]
id = "talk"
speakers = "debaters"
to = "everyone"
sees = ["documents"]
prompt = "Talk."
avoid = ["perhaps"]
[[phases]]
id = "ballot"
speakers = "debaters"
sees = ["talk"]
prompt = "Vote."
output = { answer = {} }
[verdict]
from = "ballot"
tally = true
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, tmp_path):
    with watched_page(browser, tmp_path.as_uri()) as watched:
        yield watched


@pytest.fixture
def show(page, tmp_path):
    def show(files, address=""):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.html"
        path.write_bytes(files["report.html"])
        page.goto(f"{path.as_uri()}#{address}")

    return show


@pytest.fixture
def talk(tmp_path):
    (tmp_path / "talk.toml").write_text(TALK)
    return partial(hold, tmp_path / "talk.toml", question="Shall we?")


@pytest.fixture(scope="session")
def strong_events():
    return read_journal(STRONG).events


@pytest.fixture(scope="session")
def strong(strong_events):
    return render(strong_events)

import tempfile
import webbrowser
from functools import partial
from pathlib import Path

import pytest
import trio

from tests.support.cli import moot_here
from tests.support.debates import debate


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    held, folder = trio.run(partial(debate, "vote", report=True)), tmp_path.resolve() / "run"
    folder.mkdir()
    (folder / "journal.jsonl").write_bytes(b"".join(x.rstrip() + b"\n" for x in held.lines))
    (folder / "report.html").write_bytes(held.files["report.html"])
    return folder


def test_a_current_report_is_opened_where_it_lies(run, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda url: opened.append(url) or True)
    assert moot_here("view", run) == (0, f"{run / 'report.html'}\n", "")
    assert opened == [(run / "report.html").as_uri()]


def test_without_a_browser_the_path_is_still_given(run, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", lambda url: False)
    ran = moot_here("view", run)
    assert (ran.code, ran.out) == (0, f"{run / 'report.html'}\n")
    assert "No browser" in ran.err


def test_a_report_that_the_journal_does_not_give_is_neither_opened_nor_overwritten(run):
    true = (run / "report.html").read_bytes()
    (run / "report.html").write_text("somebody else's page")
    assert Path(moot_here("view", run, "--no-open").out.strip()).read_bytes() == true
    assert (run / "report.html").read_text() == "somebody else's page"


def test_a_journal_that_was_cut_short_gets_a_report(run):
    journal = run / "journal.jsonl"
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:12]) + b'{"ty')
    ran = moot_here("view", run, "--no-open", "--out", run.parent / "shared" / "a.html")
    assert '"status":"running"' in (run.parent / "shared" / "a.html").read_text()
    assert "torn" in ran.err


def test_out_cannot_overwrite_the_journal(run):
    before = (run / "journal.jsonl").read_bytes()
    assert moot_here("view", run, "--no-open", "--out", run / "journal.jsonl").code == 2
    assert (run / "journal.jsonl").read_bytes() == before


def test_a_folder_that_is_no_run_is_refused(tmp_path):
    ran = moot_here("view", tmp_path, "--no-open")
    assert ran.code == 2
    assert "is not a run" in ran.err

import sys
from pathlib import Path

import pytest

from runtime.documents import limits
from runtime.documents.errors import OverLimit, Unreadable
from runtime.documents.extraction import Extractor
from tests.support.sample_files import docx, pdf

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and a memory cap")


def test_a_parser_that_runs_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "EXTRACTION_SECONDS", 0.05)
    with Extractor() as extractor, pytest.raises(OverLimit, match=r"limit of 0\.05 seconds"):
        extractor.run("pdf", pdf(b"q Q " * 2_000_000))


@linux
@pytest.mark.slow
def test_a_parser_that_takes_too_much_memory_is_stopped_and_the_next_file_is_read(monkeypatch):
    monkeypatch.setattr(limits, "EXTRACTION_BYTES", 90_000_000)
    with Extractor() as extractor:
        with pytest.raises(OverLimit, match="limit of 90 MB of memory"):
            extractor.run("docx", docx("<w:p/>" * 2_000_000))
        assert extractor.run("html", b"<p>Fine") == ("Fine", ())


@linux
def test_the_child_sees_no_secrets_and_does_not_outlive_its_work(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "hunter2hunter2")
    with Extractor() as extractor:
        extractor.run("html", b"<p>Fine")
        process = Path(f"/proc/{extractor._child.process.pid}")
        assert b"hunter2" not in (process / "environ").read_bytes()
    assert not process.exists()


def test_a_child_that_dies_is_a_refusal_not_a_crash():
    with Extractor() as extractor:
        extractor.run("html", b"<p>Fine")
        extractor._child.process.kill()
        with pytest.raises(Unreadable, match="made its reader crash"):
            extractor.run("html", b"<p>Fine")

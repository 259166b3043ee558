"""`report.html`: one file that shows a debate, and works offline."""

from collections.abc import Mapping
from html import escape

from runtime.protocols.record import Record
from runtime.values.result import Result


def render_report(record: Record, result: Result, files: Mapping[str, str]) -> str:
    """The report of a run, whether or not it has ended. `files` is the rest of its workspace."""
    return f"<!doctype html><meta charset=utf-8><pre>{escape(files.get(result.summary, ''))}</pre>"

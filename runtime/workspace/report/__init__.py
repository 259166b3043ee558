"""`report.html`: one file that shows a debate, and works offline."""

from collections.abc import Mapping
from pathlib import Path

from runtime.protocols.results.record import Record
from runtime.values.result import Result
from runtime.workspace.report.page import bundle
from runtime.workspace.report.view import view_json

_ASSETS = Path(__file__).with_name("assets")


def render_report(record: Record, result: Result, files: Mapping[str, str]) -> str:
    """The report of a run, whether or not it has ended. `files` is the rest of its workspace."""
    view = view_json(record, result, files.get(result.summary, ""))
    return bundle(_ASSETS).html(" ".join(result.question[:200].split()), view.decode())

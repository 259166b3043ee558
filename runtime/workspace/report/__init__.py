"""`report.html`: one file that shows a debate, and works offline."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from runtime.protocols.results.record import Record
from runtime.values.result import Result
from runtime.workspace.report.page import bundle
from runtime.workspace.report.view import shared_json, view_json

_ASSETS = Path(__file__).with_name("assets")


def render_report(
    record: Record,
    result: Result,
    files: Mapping[str, str],
    *,
    damage: str = "",
    asked: Sequence[Result] = (),
) -> str:
    """The report of a run, whether or not it has ended. `files` is the rest of its workspace.

    A journal cannot tell of its own `damage`, nor of what was `asked` about it later.
    """
    summary = files.get(result.summary, "")
    return _page(result, view_json(record, result, summary, damage=damage, asked=asked))


def render_shared(record: Record, result: Result, *, damage: str = "") -> str:
    """A report without prompts, tool results, or a document's text beyond the cited passages."""
    return _page(result, shared_json(record, result, damage=damage))


def _page(result: Result, view: bytes) -> str:
    return bundle(_ASSETS).html(" ".join(result.question[:200].split()), view.decode())

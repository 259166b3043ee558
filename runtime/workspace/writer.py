"""A run's workspace: what it holds, and where it is written."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import msgspec
import trio

from runtime.agents.synthesizer import Rendered
from runtime.journal.events import Event
from runtime.protocols.language.paths import unsafe_path
from runtime.protocols.results.files import workspace
from runtime.protocols.results.record import Record
from runtime.system.writing import inside, write_whole
from runtime.values.result import Result
from runtime.workspace.report import render_report


def result_json(result: Result) -> bytes:
    return msgspec.json.format(msgspec.json.encode(result, enc_hook=str), indent=2) + b"\n"


def render(events: Sequence[Event]) -> Rendered:
    """Every file of the workspace but the journal. The same events give the same bytes."""
    record = Record(events)
    result, texts = workspace(record)
    texts["report.html"] = render_report(record, result, texts)
    files = {path: text.encode() for path, text in texts.items()}
    return Rendered(result, files | {"result.json": result_json(result)})


class MemoryWriter:
    """Keeps the files, for a run that has no folder."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    async def write(self, render: Callable[[], Rendered], earlier: Collection[str]) -> Rendered:
        await trio.lowlevel.checkpoint()
        rendered = render()
        self.files = dict(rendered.files)
        return rendered


class FolderWriter:
    """With `keep`, it only adds the files that the folder lacks."""

    def __init__(self, folder: Path, *, keep: bool = False) -> None:
        self._folder, self._keep = folder, keep

    async def write(self, render: Callable[[], Rendered], earlier: Collection[str]) -> Rendered:
        def work() -> Rendered:
            rendered = render()
            for path, content in rendered.files.items():
                if not (self._keep and inside(self._folder, path).exists()):
                    write_whole(self._folder, path, content)
            for path in set(earlier) - set(rendered.files):
                if not (self._keep or unsafe_path(path)):
                    inside(self._folder, path).unlink(missing_ok=True)
            return rendered

        return await trio.to_thread.run_sync(work)

"""A run's workspace: what it holds, and where it is written."""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import msgspec
import trio

from runtime.agents.synthesizer import Rendered
from runtime.journal.events import Event
from runtime.protocols.record import Record
from runtime.protocols.validation import unsafe_path
from runtime.protocols.workspace import workspace
from runtime.report import render_report
from runtime.values.errors import MootError
from runtime.values.result import Result


def result_json(result: Result) -> bytes:
    return msgspec.json.format(msgspec.json.encode(result, enc_hook=str), indent=2) + b"\n"


def render(events: Sequence[Event]) -> Rendered:
    """Every file of the workspace but the journal. The same events give the same bytes."""
    record = Record(events)
    result, texts = workspace(record)
    texts["report.html"] = render_report(record, result, texts)
    files = {path: text.encode() for path, text in texts.items()}
    return Rendered(result, files | {"result.json": result_json(result)})


class MemoryDesk:
    """Keeps the files, for a run that has no folder."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    async def write(self, render: Callable[[], Rendered], earlier: Collection[str]) -> Rendered:
        await trio.lowlevel.checkpoint()
        rendered = render()
        self.files = dict(rendered.files)
        return rendered


class FolderDesk:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def write(self, render: Callable[[], Rendered], earlier: Collection[str]) -> Rendered:
        def work() -> Rendered:
            rendered = render()
            for path, content in rendered.files.items():
                write_whole(self._folder, path, content)
            for path in set(earlier) - set(rendered.files):
                if not unsafe_path(path):
                    _inside(self._folder, path).unlink(missing_ok=True)
            return rendered

        return await trio.to_thread.run_sync(work)


def write_whole(folder: Path, path: str, content: bytes) -> None:
    """Write a file under `folder` so that a reader sees all of it or none."""
    target = _inside(folder, path)
    partial = target.with_name(f".{target.name}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            file.write(content)
        partial.replace(target)
    except OSError as error:
        raise MootError(
            f"Cannot write {target}: {error.strerror}. The journal holds the whole debate; once "
            "that is mended, resume the run to write its files."
        ) from None


def _inside(folder: Path, path: str) -> Path:
    # The file system takes the name in UTF-8, whatever the locale says.
    target = folder / os.fsdecode(path.encode())
    if not target.parent.resolve().is_relative_to(folder.resolve()):
        raise MootError(f"Cannot write {target}: a link leads it out of {folder}. Remove the link.")
    return target

"""A run as its journal stands, read without its lock."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from runtime.engine.run_index import WORKSPACES
from runtime.journal.codec import Codec, DamagedJournal
from runtime.journal.events import Event
from runtime.journal.reading import JOURNAL, read_lines, run_folder
from runtime.values.errors import InputError, JournalError
from runtime.values.result import FINAL, Result
from runtime.values.text import Text


class SavedRun(NamedTuple):
    events: list[Event]
    lines: list[bytes]
    folder: Path | None
    """A run in a database has none."""
    notice: str = ""
    """What was left out of the journal."""
    damaged: bool = False

    @property
    def home(self) -> Path:
        """Where the folder of a fork or a follow-up goes by default: beside the run's."""
        return self.folder.resolve().parent if self.folder else Path.cwd() / WORKSPACES


def read_saved(run: Path, *, salvage: bool = False) -> SavedRun:
    """With `salvage`, a damaged journal gives the events before the damage."""
    folder = run_folder(run)
    lines, torn = read_lines(folder)
    saved = decode_saved(str(folder / JOURNAL), lines, salvage=salvage)._replace(folder=folder)
    if torn and not saved.notice:
        size = "1 byte" if torn == 1 else f"{torn:,} bytes"
        return saved._replace(notice=f"Dropped the journal's torn last line ({size}).")
    return saved


def read_result(folder: Path) -> Result:
    """Only a finished run's `result.json` is sure to be up to date."""
    from runtime.engine.revisions import require_readable
    from runtime.protocols.results.record import Record

    with suppress(OSError, msgspec.DecodeError):
        written = (folder / "result.json").read_bytes()
        result = msgspec.json.decode(written, type=Result, dec_hook=lambda _, text: Text(text))
        if result.status in FINAL:
            return result
    events = read_saved(folder).events
    require_readable(events)
    return Record(events).result


def decode_saved(name: str, lines: list[bytes], *, salvage: bool = False) -> SavedRun:
    if not lines:
        raise InputError(f"{name} holds no event: the run never began. Start it again.")
    try:
        return SavedRun(Codec(name).decode(lines), lines, None)
    except JournalError as error:
        if not (salvage and isinstance(error, DamagedJournal) and error.events):
            raise InputError(str(error)) from None
        notice = f"Line {error.line} of the journal is damaged. Only the lines before it are used."
        return SavedRun(error.events, lines[: len(error.events)], None, notice, damaged=True)

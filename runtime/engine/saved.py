"""A run as its journal stands, read without its lock."""

from pathlib import Path
from typing import NamedTuple

from runtime.journal.codec import Codec, DamagedJournal
from runtime.journal.events import Event
from runtime.journal.reading import JOURNAL, read_lines, run_folder
from runtime.values.errors import InputError, JournalError


class SavedRun(NamedTuple):
    events: list[Event]
    lines: list[bytes]
    folder: Path | None
    """A run in a database has none."""
    notice: str = ""
    """What was left out of the journal."""


def read_saved(run: Path, *, salvage: bool = False) -> SavedRun:
    """With `salvage`, a damaged journal gives the events before the damage."""
    folder = run_folder(run)
    lines, torn = read_lines(folder)
    saved = decode_saved(str(folder / JOURNAL), lines, salvage=salvage)._replace(folder=folder)
    if torn and not saved.notice:
        size = "1 byte" if torn == 1 else f"{torn:,} bytes"
        return saved._replace(notice=f"Dropped the journal's torn last line ({size}).")
    return saved


def decode_saved(name: str, lines: list[bytes], *, salvage: bool = False) -> SavedRun:
    if not lines:
        raise InputError(f"{name} holds no event: the run never began. Start it again.")
    try:
        return SavedRun(Codec(name).decode(lines), lines, None)
    except JournalError as error:
        if not (salvage and isinstance(error, DamagedJournal) and error.events):
            raise InputError(str(error)) from None
        notice = f"Line {error.line} of the journal is damaged. Only the lines before it are used."
        return SavedRun(error.events, lines[: len(error.events)], None, notice)

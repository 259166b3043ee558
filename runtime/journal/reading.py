"""Reading a run folder's journal without taking its lock."""

from pathlib import Path
from typing import NamedTuple

from runtime.journal.codec import Codec
from runtime.journal.events import Event
from runtime.values.errors import InputError

JOURNAL = "journal.jsonl"


class Reading(NamedTuple):
    events: list[Event]
    lines: list[bytes]
    torn: int
    """Bytes of an unfinished last line, which were left out."""


def split_lines(data: bytes) -> tuple[list[bytes], int]:
    """The whole lines, and the length of what follows the last line break."""
    *lines, tail = data.split(b"\n")
    return lines, len(tail)


def run_folder(run: Path) -> Path:
    """The folder of a run that is named by its folder or by its journal."""
    folder = run.parent if run.name == JOURNAL else run
    if not (folder / JOURNAL).is_file():
        raise InputError(f"{run} is not a run: name a folder that holds a {JOURNAL}.")
    return folder


def read_lines(folder: Path, offset: int = 0) -> tuple[list[bytes], int]:
    """As `split_lines`, for a folder's journal from the byte `offset` on."""
    try:
        with (folder / JOURNAL).open("rb") as file:
            file.seek(offset)
            return split_lines(file.read())
    except OSError as error:
        raise InputError(f"Cannot read {folder / JOURNAL}: {error.strerror}.") from None


def read_journal(run: Path) -> Reading:
    path = run_folder(run) / JOURNAL
    lines, torn = read_lines(path.parent)
    if not lines:
        raise InputError(f"{path} holds no event: the run never began. Start it again.")
    return Reading(Codec(str(path)).decode(lines), lines, torn)

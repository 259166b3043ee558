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


def read_journal(run: Path) -> Reading:
    path = run_folder(run) / JOURNAL
    try:
        lines, torn = split_lines(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not lines:
        raise InputError(f"{path} holds no event: the run never began. Start it again.")
    return Reading(Codec(str(path)).decode(lines), lines, torn)

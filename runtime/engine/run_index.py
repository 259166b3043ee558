"""Where the user's run folders are: one small file for each, beside the settings.

A file has one writer and is replaced whole, so the index needs no lock. It only points: what is
said of a run comes from its folder.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from runtime.journal.events import Event, RunResumed
from runtime.journal.points import run_id
from runtime.journal.reading import JOURNAL, read_journal
from runtime.journal.setups import Setups
from runtime.settings import settings_path
from runtime.system.writing import staged
from runtime.values.errors import InputError, MootError

WORKSPACES = "debate-workspace"
LAST = "last"
_QUESTION = 500


class Known(Struct, frozen=True):
    """A run, and where it was last seen."""

    id: str
    started: float
    question: str
    """Its start, to show even when the folder is gone."""
    about: str
    """For a question, the id of the debate that it is about."""
    place: bytes
    """A path need not be text."""

    @property
    def folder(self) -> Path:
        return Path(os.fsdecode(self.place))

    @property
    def date(self) -> str:
        return datetime.fromtimestamp(self.started, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    @property
    def present(self) -> bool:
        return os.path.isfile(self.folder / JOURNAL)  # noqa: PTH113  It never raises.


def _file(folder: Path) -> Path:
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]
    return settings_path().parent / "runs" / f"{name}.json"


def remember(folder: Path, events: Sequence[Event]) -> Known:
    """An index that cannot be written is no reason to stop a debate."""
    setup, folder = Setups(events)[-1], folder.resolve()
    forks = [event for event in events if isinstance(event, RunResumed) and event.fork_id]
    parent = setup.follows.parent if setup.follows else None
    known = Known(
        run_id(events),
        (forks or events[:1])[-1].at,
        setup.brief.question[:_QUESTION],
        parent.id if parent and parent.kind == "ask" else "",
        os.fsencode(folder),
    )
    with suppress(OSError, RuntimeError):  # A container's user may have no home at all.
        file = _file(folder)
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with staged(file) as partial:
            partial.write_bytes(msgspec.json.encode(known))
    return known


def forget(run: Known) -> None:
    _file(run.folder).unlink(missing_ok=True)


def known_runs(*homes: Path) -> list[Known]:
    """Newest first. Run folders directly under `homes`, or the usual folder here, are added.

    A run that was moved and found again is listed only where it is now.
    """
    runs = {run.folder: run for run in _indexed()}
    for home in (Path(WORKSPACES), *homes):
        for journal in home.glob(f"*/{JOURNAL}"):
            if (folder := journal.parent.resolve()) not in runs:
                with suppress(MootError):
                    runs[folder] = remember(folder, read_journal(folder).events)
    found = {run.id for run in runs.values() if run.present}
    listed = (run for run in runs.values() if run.present or run.id not in found)
    return sorted(listed, key=lambda run: (run.started, run.id), reverse=True)


def _indexed() -> Iterator[Known]:
    for file in _file(Path()).parent.glob("*.json"):
        with suppress(OSError, msgspec.DecodeError):
            yield msgspec.json.decode(file.read_bytes(), type=Known)


def locate(run: str | Path) -> Path:
    """The folder that `last` or the start of an id names. Any other name is taken as a path."""
    name, path = str(run), Path(run)
    if os.path.exists(path) or len(path.parts) != 1:  # noqa: PTH110  It never raises.
        return path
    runs = known_runs()
    if name == LAST:
        # After one question, the next is still about the debate.
        for each in runs:
            if each.present and not each.about:
                return each.folder
        raise InputError("There is no last run: none is known yet. Name a run by its folder.")
    named = [each for each in runs if each.id.startswith(name) or _tail(each).startswith(name)]
    if len(named) > 1:
        choices = ", ".join(f"{each.id} in {each.folder}" for each in named[:5])
        raise InputError(
            f'"{name}" fits {len(named)} runs, such as {choices}. Give more of the id, or a folder.'
        )
    if named and not named[0].present:
        raise InputError(
            f"The run {named[0].id} is no longer in {named[0].folder}. Name its new folder."
        )
    return named[0].folder if named else path


def _tail(run: Known) -> str:
    """The ids of one day begin alike, so their random end is the shorter name."""
    return run.id.rpartition("-")[2]

"""The RUN argument: a run folder, or the id of a run in a store."""

import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from runtime.cli.terminal import counted, tell
from runtime.journal.codec import Codec, DamagedJournal
from runtime.journal.events import Event, RunClosed
from runtime.journal.reading import JOURNAL, Reading, run_folder, split_lines
from runtime.journal.setups import Setups
from runtime.values.errors import InputError, JournalError

F = TypeVar("F", bound=Callable[..., Any])

_POLL_SECONDS = 0.25

store_option = click.option(
    "--store", metavar="postgresql://…", help="Read the run from this store, by its id."
)


def run_argument(command: F) -> F:
    """Adds `run` and `store` to what the command is given."""
    return click.argument("run")(store_option(command))


def folder_of(given: Mapping[str, Any]) -> Path | None:
    """The run's folder. A stored run has none."""
    return None if given.get("store") else run_folder(Path(given["run"]))


def read_run(
    given: Mapping[str, Any], *, protocols: bool = False, salvage: bool = False
) -> Reading:
    """The run as it stands, read without its lock. What is left out gets a notice.

    With `protocols`, the protocols that it holds are known to be readable. With `salvage`, a
    damaged journal gives the events before the damage.
    """
    source = _RunSource(given)
    lines, torn = source.more()
    if not lines:
        raise InputError(f"{source.name} holds no event: the run never began. Start it again.")
    try:
        events = Codec(source.name).decode(lines)
    except JournalError as error:
        if not (salvage and isinstance(error, DamagedJournal) and error.events):
            raise InputError(str(error)) from None
        tell(f"Line {error.line} of the journal is damaged. Only the lines before it are used.")
        events, torn = error.events, 0
    if torn:
        tell(f"Dropped the journal's torn last line ({counted(torn, 'byte')}).")
    if protocols:
        from runtime.engine.revisions import protocol_of

        for setup in Setups(events):
            protocol_of(setup)
    return Reading(events, lines[: len(events)], torn)


def follow_run(given: Mapping[str, Any]) -> Iterator[list[Event]]:
    """The events so far, and then each new batch, until the run ends or pauses."""
    source = _RunSource(given)
    codec = Codec(source.name)
    while True:
        lines, _ = source.more()
        try:
            batch = codec.decode(lines)
        except JournalError as error:
            raise InputError(str(error)) from None
        if batch:
            yield batch
            if isinstance(batch[-1], RunClosed):
                return
        time.sleep(_POLL_SECONDS)


class _RunSource:
    def __init__(self, given: Mapping[str, Any]) -> None:
        self._run, self._store, self._folder = given["run"], given.get("store"), folder_of(given)
        self.name = str(self._folder / JOURNAL) if self._folder else f"The stored run {self._run}"
        self._lines = self._bytes = 0

    def more(self) -> tuple[list[bytes], int]:
        """The whole lines that have not been read yet, and the length of an unfinished one."""
        if self._store:
            from runtime.cluster.postgres.connection import read_lines

            lines = read_lines(self._store, self._run, self._lines)
            self._lines += len(lines)
            return lines, 0
        try:
            with Path(self.name).open("rb") as file:
                file.seek(self._bytes)
                data = file.read()
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror}.") from None
        lines, torn = split_lines(data)
        self._bytes += len(data) - torn
        return lines, torn

"""A server's folder of debates. Each is an ordinary run folder with its metadata in it.

    STORE/ID/             the run folder
    STORE/ID/.ticket      what the journal does not say: the client's wishes, and any work owed
    STORE/ID/.events      its light events as it last stopped, made again if they are stale
    STORE/.keys/HASH      a link from an idempotency key to its debate
    STORE/.scratch/       folders on their way in or out

Everything here blocks. What writes waits for the disk, so call that on a thread.
"""

import fcntl
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import msgspec
from msgspec.structs import replace

from runtime.journal.events import Event, GateAnswered, RunStarted
from runtime.journal.reading import JOURNAL
from runtime.service.backend import Listing, NotFound
from runtime.service.light_events import decode_light, encode_light
from runtime.service.store import PendingCommand, RunMetadata
from runtime.system.logs import log
from runtime.system.writing import staged
from runtime.values.errors import InputError
from runtime.values.result import Result
from runtime.values.text import Text

_METADATA = ".ticket"
_LIGHT_EVENTS = ".events"
_ID = re.compile(r"[0-9][0-9a-f-]{1,63}")


class StoredRun(RunMetadata, frozen=True, omit_defaults=True, rename={"command": "order"}):
    command: PendingCommand | None = None
    """None while the debate is stopped."""
    earlier: PendingCommand = PendingCommand()
    """The last command. The debate may have stopped before it used its answers or its budget."""
    failure: str = ""
    """Why it stopped, if neither the journal nor the workspace could be told."""

    def given(self, command: PendingCommand) -> Self:
        budget = self.earlier.budget if command.budget is None else command.budget
        answers = command.answers or self.earlier.answers
        return replace(self, command=replace(command, answers=answers, budget=budget))

    def stopped(self, failure: str, events: Iterable[Event]) -> Self:
        """It forgets the answers that `events` hold, or listings would read their documents."""
        used = {event.key for event in events if isinstance(event, GateAnswered)}
        command = self.command or PendingCommand()
        answers = {gate: answer for gate, answer in command.answers.items() if gate not in used}
        return replace(
            self, command=None, earlier=replace(command, answers=answers), failure=failure
        )


class RunFolders:
    """Get one from `open_run_folders`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._keys, self._scratch = root / ".keys", root / ".scratch"
        self._unsaved: dict[str, StoredRun] = {}
        self._damaged: set[str] = set()

    def ids(self) -> list[str]:
        """Oldest first."""
        return sorted(filter(_ID.fullmatch, os.listdir(self.root)))  # noqa: PTH208  Far faster.

    def read(self, id: str) -> StoredRun:
        if unsaved := self._unsaved.get(id):
            return unsaved
        if not (_ID.fullmatch(id) and (run := self._metadata(id))):
            raise NotFound("There is no such debate.")
        # A copied folder is a debate of its own, and the idempotency key stays with the original.
        return run if run.id == id else replace(run, id=id, once=None)

    def _metadata(self, id: str) -> StoredRun | None:
        file = self.root / id / _METADATA
        try:
            return msgspec.json.decode(file.read_bytes(), type=StoredRun)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (msgspec.DecodeError, UnicodeError, PermissionError, IsADirectoryError) as error:
            if id not in self._damaged:  # Every listing comes by here.
                self._damaged.add(id)
                log.error("damaged ticket, debate not served", file=str(file), cause=str(error))
            return None

    def read_all(self, ids: list[str]) -> Iterator[StoredRun]:
        """Passes over what was deleted meanwhile, or is no debate of a server's."""
        for id in ids:
            with suppress(NotFound):
                yield self.read(id)

    def find(self, key: str) -> StoredRun | None:
        try:
            return self.read(self._link(key).readlink().name)
        except (FileNotFoundError, NotFound):
            return None

    def result(self, run: StoredRun) -> Result:
        """As the debate last stopped, which is as `failed` if it left no readable result."""
        try:
            written = (self.root / run.id / "result.json").read_bytes()
            result = msgspec.json.decode(written, type=Result, dec_hook=lambda _, s: Text(s))
        except (OSError, msgspec.DecodeError):
            result = Result(
                id=run.id,
                protocol=run.protocol,
                question=run.question,
                status="failed",
                cause="error",
                reason="Its result.json cannot be read. Resume it to write the workspace again.",
            )
        if run.failure:
            return replace(result, status="failed", cause="error", reason=run.failure, gate=None)
        return result

    def listing(self, run: StoredRun) -> Listing:
        status = "queued" if run.command else self.result(run).status
        return Listing(run.id, run.protocol, run.question, status, run.created, run.parent)

    def file(self, id: str, path: str) -> bytes | None:
        """None for a link that leads out of the folder. A journal ends at its last whole line."""
        file = (self.root / id / path).resolve()
        if not (file.is_relative_to(self.root / id) and file.is_file()):
            return None
        content = file.read_bytes()
        return content[: content.rfind(b"\n") + 1] if path == JOURNAL else content

    def stamp(self, id: str) -> tuple[int, int]:
        """The journal's size and time of change. Zeros if it is missing."""
        try:
            found = (self.root / id / JOURNAL).stat()
        except FileNotFoundError:
            return 0, 0
        return found.st_size, found.st_mtime_ns

    def light_events(self, id: str) -> list[Event] | None:
        """None unless they were kept for the journal as it is now."""
        with suppress(OSError, UnicodeError, msgspec.DecodeError):
            stamp, _, events = (self.root / id / _LIGHT_EVENTS).read_bytes().partition(b"\n")
            if stamp == b"%d %d" % self.stamp(id):
                return decode_light(events)
        return None

    def keep_light(self, id: str, stamp: tuple[int, int], events: Iterable[Event]) -> None:
        """A file that is missing or torn only costs its next reader time."""
        with suppress(OSError):
            (self.root / id / _LIGHT_EVENTS).write_bytes(b"%d %d\n" % stamp + encode_light(events))

    def add(self, run: StoredRun, first: RunStarted, line: bytes) -> None:
        """The folder appears whole or not at all. A key that leads nowhere counts as unused."""
        folder = self._scratch / run.id
        folder.mkdir()
        try:
            _write(folder / JOURNAL, line, b"\n")
            _write(folder / _METADATA, msgspec.json.encode(run))
            _sync(folder)
            if run.once:
                link = self._link(run.once.key)
                link.unlink(missing_ok=True)
                link.symlink_to(Path("..", run.id))
                _sync(self._keys)
            folder.rename(self.root / run.id)
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        _sync(self.root)
        self.keep_light(run.id, self.stamp(run.id), [first])

    def update(self, run: StoredRun) -> None:
        folder = self.root / run.id
        with staged(folder / _METADATA) as partial:
            _write(partial, msgspec.json.encode(run))
        self._unsaved.pop(run.id, None)
        _sync(folder)

    def remember(self, run: StoredRun) -> None:
        """For metadata that cannot be written. What is on disk stands for the next server."""
        if (self.root / run.id).exists():
            self._unsaved[run.id] = run

    def remove(self, run: StoredRun) -> None:
        gone = (self.root / run.id).rename(self._scratch / run.id)
        self._unsaved.pop(run.id, None)
        _sync(self.root)
        if run.once:
            self._link(run.once.key).unlink(missing_ok=True)
        shutil.rmtree(gone, ignore_errors=True)

    def tidy(self) -> None:
        """Clear away what a crash left half made or half removed."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir()
        self._keys.mkdir(exist_ok=True)

    def _link(self, key: str) -> Path:
        return self._keys / hashlib.sha256(key.encode()).hexdigest()


@contextmanager
def open_run_folders(root: Path) -> Iterator[RunFolders]:
    """Holds an OS lock, which ends with the process, so that one server has the folder."""
    try:
        root.mkdir(parents=True, exist_ok=True)
        lock = (root / ".lock").open("ab")
    except OSError as error:
        raise InputError(f"Cannot keep debates in {root}: {error.strerror}.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            (folders := RunFolders(root.resolve())).tidy()
        except BlockingIOError:
            raise InputError(
                f"Another server is using {root}. Stop it, or choose another --store."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot keep debates in {root}: {error.strerror}.") from None
        yield folders


def _write(path: Path, *parts: bytes) -> None:
    with path.open("wb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

"""A server's folder of debates. Each is an ordinary run folder with a ticket in it.

    STORE/ID/             the run folder
    STORE/ID/.ticket      what the journal does not say: the client's wishes, and any work owed
    STORE/.keys/HASH      a link from an idempotency key to its debate
    STORE/.scratch/       folders on their way in or out

Everything here blocks. What writes waits for the disk, so call that on a thread.
"""

import fcntl
import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runtime.engine.run import started
from runtime.journal.codec import Codec
from runtime.journal.reading import JOURNAL
from runtime.service.backend import Idempotency, Listing, NotFound
from runtime.values.errors import InputError
from runtime.values.gates import Answer, GatePolicy
from runtime.values.result import Result
from runtime.values.setup import Setup
from runtime.values.text import Text

_TICKET = ".ticket"
_ID = re.compile(r"[0-9][0-9a-f-]{1,63}")
_LISTED_QUESTION = 500


class PendingCommand(Struct, frozen=True, omit_defaults=True):
    """Work that the server has promised. Carrying it out twice does no harm."""

    answers: dict[str, Answer] = {}
    budget: float | None = None
    cancel: bool = False


class RunMetadata(Struct, frozen=True, omit_defaults=True):
    id: str
    protocol: str
    question: str
    """Its start, for listings."""
    created: float
    gates: GatePolicy
    once: Idempotency | None = None
    order: PendingCommand | None = None
    """None while the debate stops."""
    failure: str = ""
    """Why it stopped, if neither the journal nor the workspace could be told."""


def new_ticket(
    id: str, protocol: str, question: str, gates: GatePolicy, once: Idempotency | None
) -> RunMetadata:
    shown = question[:_LISTED_QUESTION]
    return RunMetadata(id, protocol, shown, round(time.time(), 3), gates, once, PendingCommand())


class FolderStore:
    """Get one from `open_shelf`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._keys, self._scratch = root / ".keys", root / ".scratch"
        self._unsaved: dict[str, RunMetadata] = {}

    def ids(self) -> list[str]:
        """Oldest first."""
        return sorted(filter(_ID.fullmatch, os.listdir(self.root)))  # noqa: PTH208  Far faster.

    def ticket(self, id: str) -> RunMetadata:
        if unsaved := self._unsaved.get(id):
            return unsaved
        if _ID.fullmatch(id):
            with suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
                return msgspec.json.decode(
                    (self.root / id / _TICKET).read_bytes(), type=RunMetadata
                )
        raise NotFound("There is no such debate.")

    def tickets(self, ids: list[str]) -> Iterator[RunMetadata]:
        """Passes over what was deleted meanwhile, or is no debate of a server's."""
        for id in ids:
            with suppress(NotFound):
                yield self.ticket(id)

    def ticket_for(self, key: str) -> RunMetadata | None:
        try:
            return self.ticket(self._link(key).readlink().name)
        except (FileNotFoundError, NotFound):
            return None

    def result(self, ticket: RunMetadata) -> Result:
        """As the debate last rested, which is as `failed` if it left no readable result."""
        try:
            written = (self.root / ticket.id / "result.json").read_bytes()
            result = msgspec.json.decode(written, type=Result, dec_hook=lambda _, s: Text(s))
        except (OSError, msgspec.DecodeError):
            result = Result(
                id=ticket.id,
                protocol=ticket.protocol,
                question=ticket.question,
                status="failed",
                cause="error",
                reason="Its result.json cannot be read. Resume it to write the workspace again.",
            )
        if ticket.failure:
            return replace(result, status="failed", cause="error", reason=ticket.failure, gate=None)
        return result

    def listing(self, ticket: RunMetadata) -> Listing:
        status = "queued" if ticket.order else self.result(ticket).status
        return Listing(ticket.id, ticket.protocol, ticket.question, status, ticket.created)

    def add(self, ticket: RunMetadata, setup: Setup) -> None:
        """The folder appears whole or not at all. A key that leads nowhere counts as unused."""
        folder = self._scratch / ticket.id
        folder.mkdir()
        try:
            first = replace(started(ticket.id, setup), seq=1, at=ticket.created)
            _write(folder / JOURNAL, Codec().encode(first) + b"\n")
            _write(folder / _TICKET, msgspec.json.encode(ticket))
            _sync(folder)
            if ticket.once:
                link = self._link(ticket.once.key)
                link.unlink(missing_ok=True)
                link.symlink_to(Path("..", ticket.id))
                _sync(self._keys)
            folder.rename(self.root / ticket.id)
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        _sync(self.root)

    def update(self, ticket: RunMetadata) -> None:
        folder = self.root / ticket.id
        _write(partial := folder / f"{_TICKET}.partial", msgspec.json.encode(ticket))
        partial.replace(folder / _TICKET)
        self._unsaved.pop(ticket.id, None)
        _sync(folder)

    def remember(self, ticket: RunMetadata) -> None:
        """For a ticket that cannot be written. The one on disk stands for the next server."""
        if (self.root / ticket.id).exists():
            self._unsaved[ticket.id] = ticket

    def remove(self, ticket: RunMetadata) -> None:
        gone = (self.root / ticket.id).rename(self._scratch / ticket.id)
        self._unsaved.pop(ticket.id, None)
        _sync(self.root)
        if ticket.once:
            self._link(ticket.once.key).unlink(missing_ok=True)
        shutil.rmtree(gone, ignore_errors=True)

    def tidy(self) -> None:
        """Clear away what a crash left half made or half removed."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir()
        self._keys.mkdir(exist_ok=True)

    def _link(self, key: str) -> Path:
        return self._keys / hashlib.sha256(key.encode()).hexdigest()


@contextmanager
def open_folder_store(root: Path) -> Iterator[FolderStore]:
    """Holds an OS lock, which ends with the process, so that one server has the folder."""
    try:
        root.mkdir(parents=True, exist_ok=True)
        lock = (root / ".lock").open("ab")
    except OSError as error:
        raise InputError(f"Cannot keep debates in {root}: {error.strerror}.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            (shelf := FolderStore(root.resolve())).tidy()
        except BlockingIOError:
            raise InputError(
                f"Another server is using {root}. Stop it, or choose another --store."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot keep debates in {root}: {error.strerror}.") from None
        yield shelf


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

"""A run folder that the host's workers share, each from a process of its own.

A reply is durable once it is in the journal. Any worker then advances the run, for all the replies
so far, so one that dies in between leaves nothing that the next cannot finish.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from runtime.cli.flags import configure_logs, options_from, settings_from
from runtime.cli.host_flags import forget_flags, kept_flags
from runtime.cli.terminal import tell
from runtime.journal.codec import Codec
from runtime.journal.events import Event
from runtime.journal.points import run_id
from runtime.journal.reading import JOURNAL, read_lines, run_folder
from runtime.journal.setups import Setups
from runtime.models.host.requests import Requests
from runtime.values.errors import InputError
from runtime.values.result import FINAL

_POLL_SECONDS = 0.5


class HostRun:
    """trio and the engine are imported only to write, so that a worker which waits is cheap."""

    def __init__(self, run: str) -> None:
        self.folder = run_folder(Path(run))
        self._codec, self._offset = Codec(str(self.folder / JOURNAL)), 0
        self.refresh()
        if not self.events:
            raise InputError(f"{self.folder} holds no event: the run never began. Start it again.")
        if not any(setup.has_host_seats for setup in Setups(self.events)):
            raise InputError(
                "The host plays no seat of this run. Start one with --model host, or resume this "
                "one with it."
            )

    @property
    def events(self) -> list[Event]:
        return self._codec.events

    @property
    def flags(self) -> dict[str, Any]:
        """Without kept flags, nothing is permitted and no gate is passed unasked."""
        kept = kept_flags(self.folder, run_id(self.events))
        return {"gates": "pause"} if kept is None else kept

    def refresh(self) -> None:
        if lines := read_lines(self.folder, self._offset)[0]:
            self._offset += sum(len(line) + 1 for line in lines)
            self._codec.decode(lines)
            self.requests = Requests(self.events)

    def record(self, id: str, reply: str) -> None:
        """Waits while another process writes the journal."""
        self.requests.answer(id, reply)  # A refusal need not wait.
        import trio

        from runtime.journal.file import FileStore
        from runtime.journal.journal import Journal

        async def append(store: FileStore) -> None:
            try:
                journal = Journal(store)
                journal.append(Requests(journal.events).answer(id, reply))
                await journal.commit()
            finally:
                await store.aclose()

        trio.run(append, FileStore(self.folder, create=False, wait=True))

    def advance(self) -> None:
        """Take the run as far as it goes, unless another worker has done so meanwhile."""
        with _locked(self.folder, wait=True):
            self.refresh()
            if not self.requests.settled:
                self._advance()
        self.refresh()

    def watch(self, seconds: float) -> Iterator[Requests]:
        """The requests now, and again whenever they change, until the time is up."""
        deadline = time.monotonic() + seconds
        seen = None
        while True:
            self.refresh()
            if not self.requests.settled and self._abandoned():
                self.advance()
            if self.requests is not seen:
                yield (seen := self.requests)
            if time.monotonic() >= deadline:
                return
            time.sleep(_POLL_SECONDS)

    def _abandoned(self) -> bool:
        with _locked(self.folder, wait=False) as nobody_advances:
            if not nobody_advances:
                return False
            with _locked(self.folder / JOURNAL, wait=False) as nobody_writes:
                return nobody_writes

    def _advance(self) -> None:
        import trio

        from runtime.engine.manager import open_manager
        from runtime.journal.file import FileStore
        from runtime.models.pool import Models
        from runtime.workspace.writer import FolderWriter

        given, id = self.flags, run_id(self.events)
        if kept_flags(self.folder, id) is None:
            tell(
                "The flags that this run was started with are not in your settings folder, so it "
                "goes on with no permissions, and pauses at gates. `resume` gives it new ones."
            )
        configure_logs(given)
        options, models = options_from(given), Models(settings_from(given))

        async def go_on(store: FileStore) -> None:
            async with open_manager(models) as manager:
                writer = FolderWriter(self.folder)
                running = await manager.adopt(store, writer, options, folder=self.folder)
                if (await running.wait()).status in FINAL:
                    forget_flags(self.folder, id)

        trio.run(go_on, FileStore(self.folder, create=False, wait=True))


@contextmanager
def _locked(path: Path, *, wait: bool) -> Iterator[bool]:
    """Whether this process holds the lock. It ends with the block, or with the process."""
    handle = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = False
        yield held
    finally:
        os.close(handle)

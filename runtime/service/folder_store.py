"""The store of one process: debates kept in a folder, and run by its own manager."""

import math
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import aclosing, asynccontextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

import trio
from msgspec.structs import asdict, replace

from runtime.engine.manager import Hooks, Manager, Running
from runtime.engine.options import Options
from runtime.journal.events import Event, RunStarted
from runtime.journal.file import FileStore
from runtime.journal.journal import Journal
from runtime.journal.points import finished
from runtime.journal.reading import JOURNAL, read_journal
from runtime.protocols.results.record import Record
from runtime.service.backend import Batch, Conflict, Listing, Unavailable
from runtime.service.execution import CANCELLED, Execution
from runtime.service.light_events import lightened, weight
from runtime.service.run_folders import RunFolders, StoredRun, open_run_folders
from runtime.service.runs import RunService
from runtime.service.store import PendingCommand, Rule, RunMetadata
from runtime.system.background import in_background
from runtime.system.lanes import compute, lane
from runtime.system.logs import log
from runtime.system.secrets import scrub
from runtime.values.errors import MootError
from runtime.values.result import FINAL, LiveStatus, Result
from runtime.values.text import LONG
from runtime.workspace.writer import FolderWriter

T = TypeVar("T")


class _LiveRun:
    """All that a server holds for a debate, and only while it is queued or running."""

    def __init__(self, stored: StoredRun, command: PendingCommand, folder: Path) -> None:
        self.stored, self.command, self.folder = stored, command, folder
        open_journal = partial(FileStore, folder, create=False)
        self.execution = Execution(stored.gates, command, open_journal, FolderWriter(folder))
        self.queueing = trio.CancelScope()
        self.done = trio.Event()
        self.recorded = math.inf
        """The length of its journal while it waits, once a reader has found that out."""
        self.began_with: list[Event] = []
        """Its light events when it got room, for whoever reads while its journal is opened."""
        self._progress: tuple[int, Result] | None = None

    @property
    def status(self) -> LiveStatus:
        return "running" if self.execution.begun.is_set() else "queued"

    async def progress(self) -> Result | None:
        """The result so far. It is worked out again only when the journal has grown."""
        if not (events := self.execution.events[:]):
            return None
        if not self._progress or self._progress[0] != len(events):
            result = await compute("result", weight(events), lambda: Record(events).result)
            self._progress = len(events), result
        return self._progress[1]


class FolderStore:
    """A `RunStore`. A change is first stored as a pending command, until the debate next stops.

    So whatever a crash interrupts is still owed when the server starts again.
    """

    def __init__(
        self,
        nursery: trio.Nursery,
        manager: Manager,
        folders: RunFolders,
        operator: Options,
        max_running: int,
        max_queued: int,
    ) -> None:
        self._nursery, self._manager, self._operator = nursery, manager, operator
        self._folders = folders
        self._room = trio.Semaphore(max_running)
        self._capacity = max_running + max_queued
        self._live: dict[str, _LiveRun] = {}
        self._arriving = 0
        self._stopped: Counter[str] = Counter()
        self._locks: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        # Threads of its own, so that a request never waits behind the debates' fsyncs.
        self._threads = trio.CapacityLimiter(8)
        self._closing = False

    async def add(self, run: RunMetadata, first: RunStarted, line: bytes) -> bool:
        async with self._changing(f"key {run.once.key}" if run.once else run.id):
            full = len(self._live) + self._arriving >= self._capacity
            if full or (run.once and await self.find(run.once.key)):
                return False
            stored = StoredRun(**asdict(run), command=PendingCommand())
            self._arriving += 1
            try:
                await self._disk(self._folders.add, stored, first, line, size=len(line))
            finally:
                self._arriving -= 1
            self._schedule(stored)
            return True

    async def find(self, key: str) -> tuple[str, str] | None:
        run = self._folders.find(key)
        return (run.id, run.once.fingerprint) if run and run.once else None

    async def requeue(self, id: str, rule: Rule) -> None:
        async with self._changing(id):
            result = await self.result(id)
            await self._requeue(id, rule(result.status, result.gate))

    async def append(self, id: str, make: Callable[[Sequence[Event]], Event]) -> bool:
        async with self._changing(id):
            if id in self._live:
                return False
            self._folders.read(id)
            async with aclosing(FileStore(self._folders.root / id, create=False)) as store:
                journal = await self._disk(Journal, store, size=store.size)
                event = make(journal.events)
                # The command comes first, so that no crash leaves the event with nobody to act.
                stored = await self._owe(id, PendingCommand())
                try:
                    journal.append(event)
                    await journal.commit()
                finally:
                    await store.aclose()
                    self._schedule(stored)
            return True

    async def cancel(self, id: str, statuses: Collection[str]) -> None:
        async with self._changing(id):
            result = await self.result(id)
            if result.status not in statuses:
                return
            if live := self._live.get(id):
                command = replace(live.command, cancel=True)
                await self._disk(self._folders.update, replace(live.stored, command=command))
                live.queueing.cancel()
                live.execution.cancel()
            else:
                await self._requeue(id, PendingCommand(cancel=True))
        if live := self._live.get(id):
            await live.done.wait()

    async def remove(self, id: str) -> bool:
        async with self._changing(id):
            if id in self._live:
                return False
            stored = self._folders.read(id)
            status = self._folders.listing(stored).status
            await self._disk(self._folders.remove, stored)
            self._stopped[status] -= 1
            return True

    async def result(self, id: str) -> Result:
        # Two small files are read inline, which is cheaper than a trip to a thread.
        if live := self._live.get(id):
            result = await live.progress() or self._folders.result(live.stored)
            return replace(result, status=live.status)
        return self._folders.result(self._folders.read(id))

    async def file(self, id: str, path: str) -> bytes | None:
        listed = () if id in self._live else (await self.result(id)).files
        if path not in (JOURNAL, *listed):
            return None
        self._folders.read(id)
        return await self._disk(self._folders.file, id, path, size=self._folders.stamp(id)[0])

    async def listings(self, before: str | None, limit: int, parent: str | None) -> list[Listing]:
        def read() -> list[Listing]:
            ids = [id for id in reversed(self._folders.ids()) if before is None or id < before]
            runs = (run for run in self._folders.read_all(ids) if parent in (None, run.parent))
            return list(map(self._folders.listing, islice(runs, limit)))

        return [
            replace(each, status=live.status) if (live := self._live.get(each.id)) else each
            for each in await self._disk(read)
        ]

    async def events(self, id: str, after: int, wait: float, *, light: bool) -> Batch:
        deadline = trio.current_time() + wait
        while True:
            live = self._live.get(id)
            # Held here, since the execution lets go of its run if that stops during the wait.
            if live and (running := live.execution.running):
                with trio.move_on_at(deadline):
                    if not await running.events(after):
                        await live.done.wait()
                        continue
                return Batch(running.run.journal.events[after:], stopped=False)
            if not live or after < live.recorded:
                events = await (self._light_events(id) if light else self._events(id))
                if live is not self._live.get(id):
                    continue  # It moved on while its journal was read.
                if not live or after < len(events):
                    return Batch(events[after:], stopped=not live)
                live.recorded = len(events)
                continue
            with trio.move_on_at(deadline) as waiting:
                await (live.done if live.status == "running" else live.execution.begun).wait()
            if waiting.cancelled_caught:
                return Batch([], stopped=False)

    async def drafts(self, id: str) -> dict[str, str]:
        if live := self._live.get(id):
            return live.execution.drafts()
        self._folders.read(id)
        return {}

    async def counts(self) -> dict[str, int]:
        self._require_open()
        return dict(self._stopped + Counter(live.status for live in self._live.values()))

    async def recover(self) -> None:
        """Take up what the last server still owed, oldest first."""

        def survey() -> list[StoredRun]:
            owed = []
            for stored in self._folders.read_all(self._folders.ids()):
                if stored.command:
                    owed.append(stored)
                else:
                    self._stopped[self._folders.listing(stored).status] += 1
            return owed

        for stored in await self._disk(survey):
            self._schedule(stored)

    async def stop(self, grace: float) -> None:
        """Pause every debate for the next server. Calls in flight get `grace` seconds to land."""
        self._closing = True
        for live in self._live.values():
            live.queueing.cancel()
            live.execution.stop(trio.current_time() + grace)
        while self._live:
            await next(iter(self._live.values())).done.wait()

    @asynccontextmanager
    async def _changing(self, subject: str) -> AsyncIterator[None]:
        """One change to a debate at a time, carried through even if its client gives up."""
        async with self._locks.setdefault(subject, trio.Lock()):
            self._require_open()
            with trio.CancelScope(shield=True):
                yield

    def _require_open(self) -> None:
        if self._closing:
            raise Unavailable("The server is stopping. Try again when it is back.")

    async def _requeue(self, id: str, command: PendingCommand) -> None:
        self._schedule(await self._owe(id, command))

    async def _owe(self, id: str, command: PendingCommand) -> StoredRun:
        stopped = self._folders.read(id)
        status, stored = self._folders.listing(stopped).status, stopped.given(command)
        await self._disk(self._folders.update, stored)
        self._stopped[status] -= 1
        return stored

    def _schedule(self, stored: StoredRun) -> None:
        if stored.command and not self._closing:
            live = _LiveRun(stored, stored.command, self._folders.root / stored.id)
            self._live[stored.id] = live
            self._nursery.start_soon(self._attend, live, name=f"execution {stored.id}")

    async def _attend(self, live: _LiveRun) -> None:
        id, execution = live.stored.id, live.execution
        try:
            status, failure = await self._contain(id, self._advance(live))
            async with self._locks.setdefault(id, trio.Lock()):
                if execution.cancelled and status not in (*FINAL, "cancelled"):
                    status, failure = await self._contain(id, execution.conclude(CANCELLED))
                if status != "queued":
                    # A finished debate is resumed on a copy, whose new events no journal holds.
                    events = live.began_with if finished(live.began_with) else execution.events
                    await self._note_stop(live.stored.stopped(failure, events), events)
        finally:
            del self._live[id]
            execution.running = None  # Its run calls back into it, and a cycle would be freed late.
            execution.begun.set()
            live.done.set()

    async def _advance(self, live: _LiveRun) -> str:
        if live.execution.cancelled:  # That needs no room.
            return "queued"
        with live.queueing:
            await self._room.acquire()
        if live.queueing.cancelled_caught:
            return "queued"
        try:
            return await live.execution.advance(partial(self._start, live), self._operator)
        finally:
            self._room.release()

    async def _start(self, live: _LiveRun, options: Options, hooks: Hooks) -> Running:
        # Resuming reads the whole journal an extra time, only to learn this.
        live.began_with = await self._light_events(live.stored.id)
        if finished(live.began_with):
            return await self._manager.resume(live.folder, options, hooks)
        store, writer = FileStore(live.folder, create=False), FolderWriter(live.folder)
        return await self._manager.adopt(store, writer, options, hooks, folder=live.folder)

    async def _contain(self, id: str, work: Awaitable[str]) -> tuple[str, str]:
        """The status that `work` comes to, and why it failed. One debate's fault ends no other."""
        try:
            return await work, ""
        except MootError as error:
            log.error("debate failed", run=id, cause=scrub(str(error)))
            return "failed", self._hide(str(error))
        except Exception as error:
            log.exception("debate failed", run=id, cause=scrub(str(error)))
            return "failed", "Moot itself failed. See the server's log."

    async def _note_stop(self, stored: StoredRun, events: Sequence[Event]) -> None:
        def write() -> None:
            self._folders.update(stored)
            # After a failure, the journal may not hold them all.
            if events and not stored.failure:
                self._folders.keep_light(stored.id, self._folders.stamp(stored.id), events)

        try:
            await self._disk(write)
        except Unavailable:
            self._folders.remember(stored)
        self._stopped[self._folders.listing(stored).status] += 1

    async def _light_events(self, id: str) -> list[Event]:
        self._folders.read(id)
        # Readers take turns, so that one at most loads the journal.
        async with self._locks.setdefault(f"reading {id}", trio.Lock()):
            if (live := self._live.get(id)) and live.began_with:
                return live.began_with
            if events := await self._disk(self._folders.light_events, id):
                return events
            stamp = self._folders.stamp(id)
            events = list(map(lightened, await self._events(id)))
            await self._disk(self._folders.keep_light, id, stamp, events)
            return events

    async def _events(self, id: str) -> list[Event]:
        self._folders.read(id)
        return await self._disk(self._journal, id, size=self._folders.stamp(id)[0])

    def _journal(self, id: str) -> list[Event]:
        try:
            return read_journal(self._folders.root / id).events
        except MootError as error:
            self._folders.read(id)  # It may just have been deleted.
            raise Conflict(self._hide(str(error))) from None

    def _hide(self, message: str) -> str:
        return scrub(message).replace(f"{self._folders.root}/", "")

    async def _disk(self, work: Callable[..., T], *args: object, size: int = 0) -> T:
        limiter = lane("store", size) if size > LONG else self._threads
        try:
            return await trio.to_thread.run_sync(work, *args, limiter=limiter)
        except OSError as error:
            log.error("store failed", cause=str(error))
            raise Unavailable(f"The server's store cannot be used: {error.strerror}.") from None


@asynccontextmanager
async def open_local_backend(
    manager: Manager,
    root: Path,
    operator: Options,
    *,
    max_running: int = 512,
    max_queued: int = 1000,
    grace: float = 10,
) -> AsyncIterator[RunService]:
    """Unfinished debates go on when the block begins, and pause when it ends.

    An exception from the block is not wrapped in a group.
    """
    with open_run_folders(root) as folders:
        async with in_background() as nursery:
            store = FolderStore(nursery, manager, folders, operator, max_running, max_queued)
            try:
                await store.recover()
                yield RunService(store)
            except Exception:
                await store.stop(grace)
                raise
            await store.stop(grace)

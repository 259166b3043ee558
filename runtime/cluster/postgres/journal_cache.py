"""A server's cache of stored journals. It only saves work: every read checks the database."""

from collections import OrderedDict
from contextlib import suppress
from functools import partial
from typing import Any, LiteralString, NamedTuple
from weakref import WeakValueDictionary

import trio

from runtime.agents.synthesizer import Rendered
from runtime.cluster.postgres.connection import RUN_ID
from runtime.cluster.postgres.database import Database
from runtime.cluster.postgres.summaries import Summaries
from runtime.journal.codec import Codec
from runtime.journal.events import Event
from runtime.journal.points import conclusion
from runtime.service.backend import Conflict, NotFound, Unavailable
from runtime.service.store import LIVE
from runtime.system.lanes import compute, lane
from runtime.values.errors import JournalError
from runtime.values.result import LiveStatus, Status
from runtime.workspace.writer import render

_KEPT_BYTES = 128 * 2**20
_POLL_SECONDS = 0.2

# One statement, so that the status and the lines are of the same moment.
_READ = """
    SELECT status, length,
           ARRAY(SELECT line FROM moot.lines WHERE run = id AND seq > %(after)s ORDER BY seq) lines
    FROM moot.runs WHERE id = %(id)s
"""


class Snapshot(NamedTuple):
    id: str
    status: Status | LiveStatus
    events: list[Event]

    @property
    def stopped(self) -> bool:
        return self.status not in LIVE


class _Entry:
    def __init__(self, id: str) -> None:
        self.codec = Codec(f"The journal of {id}")
        self.size = 0
        self.decoding, self.rendering = trio.Lock(), trio.Lock()
        self.rendered: tuple[int, Rendered] | None = None


class JournalCache:
    def __init__(self, database: Database) -> None:
        self.summaries = Summaries(database)
        self._database = database
        self._loading: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._size = 0
        self._watchers: dict[trio.Event, Snapshot] = {}

    def holds(self, id: str) -> bool:
        return id in self._entries

    async def read(self, id: str) -> Snapshot:
        if not self.holds(id):
            # One reader loads the journal, and those who came with it wait for that.
            async with self._loading.setdefault(id, trio.Lock()):
                if not self.holds(id):
                    return await self._read(id)
        return await self._read(id)

    async def _read(self, id: str) -> Snapshot:
        entry = self._entries.get(id) or _Entry(id)
        known = len(entry.codec.events)
        try:
            row = await row_of(self._database, _READ, id, after=known)
            if row.length < known:  # The database has gone back to a backup.
                self._forget(id)
                return await self._read(id)
            async with entry.decoding:
                # Another request may have added some of these lines meanwhile.
                fresh = row.lines[len(entry.codec.events) - known :]
                size = sum(map(len, fresh))
                with trio.CancelScope(shield=True):  # The codec outlasts this request.
                    await compute("open", size, partial(entry.codec.decode, fresh))
        except NotFound:
            self._forget(id)
            raise
        except JournalError as error:
            self._forget(id)
            raise Conflict(str(error)) from None
        self._keep(id, entry, size)
        return Snapshot(id, row.status, entry.codec.events[: row.length])

    async def workspace(self, run: Snapshot) -> Rendered:
        """The files of a run that has stopped."""
        entry, end = self._entries.get(run.id) or _Entry(run.id), conclusion(run.events)
        length = end.seq if end else len(run.events)
        async with entry.rendering:
            if not entry.rendered or entry.rendered[0] != length:
                shown, turn = run.events[:length], lane("render", entry.size)
                rendered = await trio.to_thread.run_sync(render, shown, limiter=turn)
                entry.rendered = length, rendered
                self._keep(run.id, entry, sum(map(len, rendered.files.values())))
                await self.summaries.keep(run.id, run.status, rendered.result, run.events)
            return entry.rendered[1]

    async def changed(self, run: Snapshot) -> None:
        """Return when the run is no longer as it was, or the database cannot say."""
        changed = trio.Event()
        self._watchers[changed] = run
        try:
            await changed.wait()
        finally:
            del self._watchers[changed]

    async def poll(self) -> None:
        """One statement serves every watcher. Runs until cancelled."""
        look = "SELECT id, status, length FROM moot.runs WHERE id = ANY(%(ids)s)"
        while True:
            await trio.sleep(_POLL_SECONDS)
            watchers, rows = dict(self._watchers), set()
            with suppress(Unavailable):
                if ids := list({run.id for run in watchers.values()}):
                    rows = set(await self._database.run(look, ids=ids))
            for changed, run in watchers.items():
                if (run.id, run.status, len(run.events)) not in rows:
                    changed.set()

    def _keep(self, id: str, entry: _Entry, growth: int) -> None:
        self._forget(id)
        entry.size += growth
        self._entries[id] = entry
        self._size += entry.size
        while self._size > _KEPT_BYTES and len(self._entries) > 1:
            self._forget(next(iter(self._entries)))

    def _forget(self, id: str) -> None:
        if entry := self._entries.pop(id, None):
            self._size -= entry.size


async def row_of(database: Database, statement: LiteralString, id: str, **values: object) -> Any:
    """The first row of a statement about one run. Raises `NotFound` if there is none."""
    rows = await database.run(statement, id=id, **values) if RUN_ID.fullmatch(id) else []
    if not rows:
        raise NotFound("There is no such debate.")
    return rows[0]

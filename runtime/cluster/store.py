"""A cluster's store. A server over it holds nothing that matters, so any serves any debate."""

import hashlib
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress

import msgspec
import trio
from msgspec.structs import replace

from runtime.cluster.addresses import Addresses
from runtime.cluster.lease import Lease
from runtime.cluster.postgres.database import Database, open_database
from runtime.cluster.postgres.journal_cache import JournalCache, row_of
from runtime.cluster.postgres.store import PostgresStore
from runtime.cluster.temporal.scheduler import Scheduler, open_scheduler
from runtime.journal.events import Event, RunStarted
from runtime.journal.reading import JOURNAL, split_lines
from runtime.journal.store import MemoryStore
from runtime.protocols.results.record import Record
from runtime.service.backend import Batch, Conflict, Listing, Unavailable
from runtime.service.execution import CANCELLED
from runtime.service.light_events import weight
from runtime.service.runs import RunService
from runtime.service.store import LIVE, Rule, RunMetadata
from runtime.system.background import in_background
from runtime.system.lanes import compute, open_journal
from runtime.values.errors import MootError
from runtime.values.result import Result

_COURTESY_SECONDS = 5
"""How long a request waits for what would follow without it."""

_SUBMIT = """
    WITH run AS (
        INSERT INTO moot.runs (id, created, protocol, question, gates, idempotency_key,
                               fingerprint, task_queue, length, due, parent)
        SELECT %(id)s, to_timestamp(%(created)s), %(protocol)s, %(question)s, %(gates)s, %(key)s,
               %(fingerprint)s, %(task_queue)s, 1, now(), %(parent)s
        WHERE (SELECT count(*) FROM moot.runs WHERE status = 'queued') < %(max_queued)s
        ON CONFLICT (idempotency_key) DO NOTHING
        RETURNING id
    )
    INSERT INTO moot.lines (run, seq, line) SELECT id, 1, %(line)b FROM run RETURNING run
"""

# Comparing the length lets exactly one of two racing requests through.
_REQUEUE = """
    UPDATE moot.runs
    SET status = 'queued', queued_at_length = length, cancel = false, due = now(),
        gate = coalesce(%(gate)s, gate), answer = coalesce(%(answer)b, answer),
        budget = coalesce(%(budget)s, budget)
    WHERE id = %(id)s AND status = %(status)s AND length = %(length)s
    RETURNING id
"""

_APPEND = """
    WITH run AS (
        UPDATE moot.runs
        SET status = 'queued', length = length + 1, queued_at_length = length + 1, cancel = false,
            due = now()
        WHERE id = %(id)s AND status <> ALL(%(live)s) AND length = %(length)s
        RETURNING id, length
    )
    INSERT INTO moot.lines (run, seq, line) SELECT id, length, %(line)b FROM run RETURNING run
"""

_CANCEL = """
    UPDATE moot.runs
    SET cancel = true, due = now(),
        status = CASE status WHEN 'paused' THEN 'queued' ELSE status END
    WHERE id = %(id)s AND status = ANY(%(statuses)s)
    RETURNING task_queue
"""

_WATCH_DRAFTS = """
    INSERT INTO moot.drafts (run) SELECT id FROM moot.runs WHERE id = %(id)s AND status = 'running'
    ON CONFLICT (run) DO UPDATE SET watched = now()
    RETURNING texts
"""

_LISTINGS = """
    SELECT id, protocol, question, status, date_part('epoch', created) AS created, parent
    FROM moot.runs WHERE id < %(before)s AND (%(parent)s::text IS NULL OR parent = %(parent)s)
    ORDER BY id DESC LIMIT %(limit)s
"""


class ClusterStore:
    """A `RunStore` in PostgreSQL, whose debates Temporal hands to workers."""

    def __init__(
        self, database: Database, scheduler: Scheduler, task_queue: str, max_queued: int
    ) -> None:
        self.journals = JournalCache(database)
        self._database, self._scheduler = database, scheduler
        self._task_queue, self._max_queued = task_queue, max_queued

    async def add(self, run: RunMetadata, first: RunStarted, line: bytes) -> bool:
        # Asked first, so that a refusal for Temporal's sake leaves nothing stored.
        await self._scheduler.check()
        added = await self._database.run(
            _SUBMIT,
            id=run.id,
            created=run.created,
            protocol=_storable(run.protocol),
            question=_storable(run.question),
            gates=run.gates,
            parent=run.parent,
            key=run.once and _digest(run.once.key),
            fingerprint=run.once and run.once.fingerprint,
            task_queue=self._task_queue,
            # Every debate passes through the queue, even when a worker has room for it.
            max_queued=max(self._max_queued, 1),
            line=line,
        )
        self._scheduler.hurry()
        return bool(added)

    async def find(self, key: str) -> tuple[str, str] | None:
        earlier = "SELECT id, fingerprint FROM moot.runs WHERE idempotency_key = %(key)b"
        rows = await self._database.run(earlier, key=_digest(key))
        return rows[0] if rows else None

    async def requeue(self, id: str, rule: Rule) -> None:
        run = await self.journals.read(id)
        command = rule(run.status, Record(run.events).gate if run.status == "paused" else None)
        gate, answer = next(iter(command.answers.items()), (None, None))
        if not await self._database.run(
            _REQUEUE,
            id=id,
            status=run.status,
            length=len(run.events),
            gate=gate,
            answer=answer and msgspec.json.encode(answer),
            budget=command.budget,
        ):
            raise Conflict("Another request has just changed the debate. Look at it again.")
        self._scheduler.hurry()

    async def append(self, id: str, make: Callable[[Sequence[Event]], Event]) -> bool:
        lines, _ = split_lines(await self.file(id, JOURNAL) or b"")
        copy = MemoryStore(lines)
        journal = await open_journal(copy)
        journal.append(make(journal.events))
        added = await self._database.run(
            _APPEND, id=id, live=list(LIVE), length=len(lines), line=copy.lines[-1]
        )
        self._scheduler.hurry()
        return bool(added)

    async def result(self, id: str) -> Result:
        if kept := await self.journals.summaries.result(id):
            return kept
        run = await self.journals.read(id)
        if run.stopped:
            return (await self.journals.workspace(run)).result
        so_far = await compute("result", weight(run.events), lambda: Record(run.events).result)
        return replace(so_far, status=run.status)

    async def listings(self, before: str | None, limit: int, parent: str | None) -> list[Listing]:
        bound = "~" if before is None else _storable(before)  # "~" sorts after every id.
        parent = parent and _storable(parent)
        rows = await self._database.run(_LISTINGS, before=bound, limit=limit, parent=parent)
        return [Listing(*row) for row in rows]

    async def events(self, id: str, after: int, wait: float, *, light: bool) -> Batch:
        deadline = trio.current_time() + wait
        if (
            light
            and not self.journals.holds(id)
            and (kept := await self.journals.summaries.events(id))
        ):
            return Batch(kept[after:], stopped=True)
        while True:
            run = await self.journals.read(id)
            if run.stopped or len(run.events) > after or trio.current_time() >= deadline:
                return Batch(run.events[after:], run.stopped)
            with trio.move_on_at(deadline):
                await self.journals.changed(run)

    async def drafts(self, id: str) -> dict[str, str]:
        await self._require(id)
        rows = await self._database.run(_WATCH_DRAFTS, id=id)
        return msgspec.json.decode(rows[0].texts, type=dict[str, str]) if rows else {}

    async def file(self, id: str, path: str) -> bytes | None:
        if path == JOURNAL:
            journal = """SELECT string_agg(line || '\\x0a'::bytea, '' ORDER BY seq) AS content
                         FROM moot.lines WHERE run = %(id)s GROUP BY run"""
            return bytes((await row_of(self._database, journal, id)).content)
        run = await self.journals.read(id)
        return (await self.journals.workspace(run)).files.get(path) if run.stopped else None

    async def cancel(self, id: str, statuses: Collection[str]) -> None:
        await self._require(id)
        if not (rows := await self._database.run(_CANCEL, id=id, statuses=list(statuses))):
            return
        # The cancel is safe now. A run that no worker holds need not wait for one to have room.
        with trio.move_on_after(_COURTESY_SECONDS), suppress(MootError):
            with suppress(MootError):
                await self._end_unheld(id)
            while not (run := await self.journals.read(id)).stopped:
                await self.journals.changed(run)
            await self._scheduler.wake(id, rows[0].task_queue)

    async def remove(self, id: str) -> bool:
        removal = "DELETE FROM moot.runs WHERE id = %(id)s RETURNING status, task_queue"
        row = await row_of(self._database, removal, id)
        # A worker sees its row go. A workflow that waits is told, or else ends by itself.
        if row.status == "paused":
            with trio.move_on_after(_COURTESY_SECONDS), suppress(Unavailable):
                await self._scheduler.wake(id, row.task_queue)
        return True

    async def counts(self) -> dict[str, int]:
        rows = await self._database.run("SELECT status, count(*) AS runs FROM moot.runs GROUP BY 1")
        await self._scheduler.check()
        return dict(rows)

    async def _require(self, id: str) -> None:
        await row_of(self._database, "SELECT id FROM moot.runs WHERE id = %(id)s", id)

    async def _end_unheld(self, id: str) -> None:
        store = await PostgresStore.open(self._database, id, take_over=False)

        async def until_cancelled() -> None:
            try:
                await trio.sleep_forever()
            finally:
                # A run closes under a shield, which only this gets through in an outage.
                store.abandon("the request is over")

        async with in_background(until_cancelled):
            if store.claim.cancel:
                await store.release(await Lease(store).execution.conclude(CANCELLED))
            await store.aclose()


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def _storable(text: str) -> str:
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


@asynccontextmanager
async def open_backend(addresses: Addresses, max_queued: int) -> AsyncIterator[RunService]:
    """Raises `Unavailable` unless both servers answer."""
    async with (
        open_database(addresses.store) as database,
        open_scheduler(addresses, database) as scheduler,
    ):
        store = ClusterStore(database, scheduler, addresses.task_queue, max_queued)
        async with in_background(store.journals.poll):
            yield RunService(store)

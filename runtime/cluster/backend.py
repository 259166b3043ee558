"""A front's backend. It holds nothing that matters, so any front serves any debate."""

import hashlib
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
import trio
from msgspec.structs import replace

from runtime.cluster.addresses import Addresses
from runtime.cluster.execution import CANCELLED, ClusterExecution
from runtime.cluster.postgres.database import Database, open_database
from runtime.cluster.postgres.journal_cache import JournalCache, Snapshot, row_of
from runtime.cluster.postgres.store import PostgresStore
from runtime.cluster.temporal.scheduler import Scheduler, open_scheduler
from runtime.engine.run import new_id, started
from runtime.journal.codec import Codec
from runtime.journal.reading import JOURNAL
from runtime.protocols.language.schema import restore
from runtime.protocols.results.record import Record
from runtime.service.backend import (
    Backend,
    Batch,
    Conflict,
    Idempotency,
    Listing,
    NotFound,
    QueueFull,
    Unavailable,
)
from runtime.system.background import in_background
from runtime.values.errors import MootError
from runtime.values.gates import Answer, GatePolicy
from runtime.values.result import Result
from runtime.values.setup import Setup

_LISTED_QUESTION = 500
_COURTESY_SECONDS = 5
"""How long a request waits for what would follow without it."""

_SUBMIT = """
    WITH run AS (
        INSERT INTO moot.runs (id, created, protocol, question, gates, idempotency_key,
                               fingerprint, task_queue, length, due)
        SELECT %(id)s, to_timestamp(%(created)s), %(protocol)s, %(question)s, %(gates)s, %(key)s,
               %(fingerprint)s, %(task_queue)s, 1, now()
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

_CANCEL = """
    UPDATE moot.runs
    SET cancel = true, due = now(),
        status = CASE status WHEN 'paused' THEN 'queued' ELSE status END
    WHERE id = %(id)s AND status IN ('queued', 'running', 'paused')
    RETURNING task_queue
"""

_WATCH_DRAFTS = """
    INSERT INTO moot.drafts (run) SELECT id FROM moot.runs WHERE id = %(id)s AND status = 'running'
    ON CONFLICT (run) DO UPDATE SET watched = now()
    RETURNING texts
"""

_LISTINGS = """
    SELECT id, protocol, question, status, date_part('epoch', created) AS created FROM moot.runs
    WHERE id < %(before)s ORDER BY id DESC LIMIT %(limit)s
"""


class ClusterBackend:
    """Get one from `open_backend`."""

    def __init__(
        self, database: Database, scheduler: Scheduler, task_queue: str, max_queued: int
    ) -> None:
        self.copies = JournalCache(database)
        self._database, self._scheduler = database, scheduler
        self._task_queue, self._max_queued = task_queue, max_queued

    async def submit(self, setup: Setup, gates: GatePolicy, once: Idempotency | None) -> str:
        # Asked first, so that a refusal for Temporal's sake leaves nothing stored.
        await self._scheduler.check()
        id, created = new_id(), round(time.time(), 3)
        key = hashlib.sha256(once.key.encode()).digest() if once else None
        stored = await self._database.run(
            _SUBMIT,
            id=id,
            created=created,
            protocol=_storable(restore(setup.protocol).name),
            question=_storable(setup.brief.question[:_LISTED_QUESTION]),
            gates=gates,
            key=key,
            fingerprint=once and once.fingerprint,
            task_queue=self._task_queue,
            # Every debate passes through the queue, even when a worker has room for it.
            max_queued=max(self._max_queued, 1),
            line=Codec().encode(replace(started(id, setup), seq=1, at=created)),
        )
        if stored:
            self._scheduler.hurry()
            return id
        earlier = "SELECT id, fingerprint FROM moot.runs WHERE idempotency_key = %(key)b"
        if once and (rows := await self._database.run(earlier, key=key)):
            if rows[0].fingerprint != once.fingerprint:
                raise Conflict("That idempotency key was used for another request.")
            return str(rows[0].id)
        raise QueueFull("Too many debates are waiting. Try again shortly.")

    async def result(self, id: str) -> Result:
        run = await self.copies.read(id)
        if run.stopped:
            return (await self.copies.workspace(run)).result
        so_far = Record(run.events).result
        return replace(so_far, status=run.status, cause="", reason="", verdict=None, gate=None)

    async def listings(self, before: str | None, limit: int) -> list[Listing]:
        bound = "~" if before is None else _storable(before)  # "~" sorts after every id.
        rows = await self._database.run(_LISTINGS, before=bound, limit=limit)
        return [Listing(*row) for row in rows]

    async def events(self, id: str, after: int, wait: float) -> Batch:
        deadline = trio.current_time() + wait
        while True:
            run = await self.copies.read(id)
            if run.stopped or len(run.events) > after or trio.current_time() >= deadline:
                return Batch(run.events[after:], run.stopped)
            with trio.move_on_at(deadline):
                await self.copies.changed(run)

    async def drafts(self, id: str) -> dict[str, str]:
        await self._require(id)
        rows = await self._database.run(_WATCH_DRAFTS, id=id)
        return msgspec.json.decode(rows[0].texts, type=dict[str, str]) if rows else {}

    async def file(self, id: str, path: str) -> bytes:
        if path == JOURNAL:
            journal = """SELECT string_agg(line || '\\x0a'::bytea, '' ORDER BY seq) AS content
                         FROM moot.lines WHERE run = %(id)s GROUP BY run"""
            return bytes((await row_of(self._database, journal, id)).content)
        run = await self.copies.read(id)
        files = (await self.copies.workspace(run)).files if run.stopped else {}
        if path not in files:
            raise NotFound("The debate has no such file. Its `files` lists those that it has.")
        return files[path]

    async def answer(self, id: str, gate: str | None, answer: Answer) -> None:
        run = await self.copies.read(id)
        waiting = Record(run.events).gate if run.status == "paused" else None
        if waiting is None:
            raise Conflict(f"No gate is open: the debate is {run.status}.")
        if gate not in (None, waiting.id):
            raise Conflict(f"That gate is not open. The open one is {waiting.id}.")
        waiting.validate(answer)
        await self._requeue(run, gate=waiting.id, answer=msgspec.json.encode(answer))

    async def resume(self, id: str, budget: float | None) -> None:
        run = await self.copies.read(id)
        if run.status not in ("paused", "failed", "cancelled"):
            raise Conflict(f"The debate is {run.status}, so there is nothing to resume.")
        await self._requeue(run, budget=budget)

    async def cancel(self, id: str) -> None:
        await self._require(id)
        if not (rows := await self._database.run(_CANCEL, id=id)):
            return
        # The cancel is safe now. A run that no worker holds need not wait for one to have room.
        with trio.move_on_after(_COURTESY_SECONDS), suppress(MootError):
            with suppress(MootError):
                await self._end_unheld(id)
            while not (run := await self.copies.read(id)).stopped:
                await self.copies.changed(run)
            await self._scheduler.wake(id, rows[0].task_queue)

    async def delete(self, id: str) -> None:
        removal = "DELETE FROM moot.runs WHERE id = %(id)s RETURNING status, task_queue"
        row = await row_of(self._database, removal, id)
        # A worker sees its row go. A workflow that waits is told, or else ends by itself.
        if row.status == "paused":
            with trio.move_on_after(_COURTESY_SECONDS), suppress(Unavailable):
                await self._scheduler.wake(id, row.task_queue)

    async def counts(self) -> dict[str, int]:
        rows = await self._database.run("SELECT status, count(*) AS runs FROM moot.runs GROUP BY 1")
        await self._scheduler.check()
        return dict(rows)

    async def _require(self, id: str) -> None:
        await row_of(self._database, "SELECT id FROM moot.runs WHERE id = %(id)s", id)

    async def _requeue(
        self,
        run: Snapshot,
        gate: str | None = None,
        answer: bytes | None = None,
        budget: float | None = None,
    ) -> None:
        was = {"id": run.id, "status": run.status, "length": len(run.events)}
        if not await self._database.run(_REQUEUE, gate=gate, answer=answer, budget=budget, **was):
            raise Conflict("Another request has just changed the debate. Look at it again.")
        self._scheduler.hurry()

    async def _end_unheld(self, id: str) -> None:
        store = await PostgresStore.open(self._database, id, take_over=False)

        async def until_cancelled() -> None:
            try:
                await trio.sleep_forever()
            finally:
                # A run closes under a shield, which only this gets through in an outage.
                store.abandon("the request is over")

        async with in_background(until_cancelled):
            await (
                ClusterExecution(store).conclude(CANCELLED)
                if store.claim.cancel
                else store.aclose()
            )


def _storable(text: str) -> str:
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


@asynccontextmanager
async def open_backend(addresses: Addresses, max_queued: int) -> AsyncIterator[Backend]:
    """Raises `Unavailable` unless both servers answer."""
    async with (
        open_database(addresses.store) as database,
        open_scheduler(addresses, database) as scheduler,
    ):
        backend = ClusterBackend(database, scheduler, addresses.task_queue, max_queued)
        async with in_background(backend.copies.poll):
            yield backend

"""The debates that one worker holds."""

import math
from contextlib import suppress
from functools import partial
from uuid import uuid4
from weakref import WeakValueDictionary

import msgspec
import trio

from runtime.cluster.lease import Lease
from runtime.cluster.postgres.database import Database, patiently
from runtime.cluster.postgres.store import PostgresStore
from runtime.cluster.postgres.summaries import Summaries
from runtime.engine.manager import Manager
from runtime.engine.options import Options
from runtime.journal.codec import DamagedJournal
from runtime.journal.events import Concluded
from runtime.service.backend import Unavailable
from runtime.service.store import LIVE
from runtime.system.logs import log
from runtime.system.secrets import scrub
from runtime.values.errors import JournalError

_SUSPECT = 2
"""Attempts without progress, after which a debate may be what kills its workers."""
_PROBATION_SECONDS = 3.0
"""Long enough to get back to where it was. Waiting for a whole call would stall the others."""

_STANDING = """
    SELECT id, epoch, cancel, watched > now() - interval '10 seconds' AS watched
    FROM moot.runs LEFT JOIN moot.drafts ON run = id WHERE id = ANY(%(ids)s)
"""

_DRAFTS = """
    UPDATE moot.drafts SET texts = sent.texts
    FROM unnest(%(ids)s::text[], %(texts)b::bytea[]) AS sent (run, texts)
    WHERE drafts.run = sent.run
"""


class Executor:
    def __init__(
        self, database: Database, manager: Manager, operator: Options, max_attempts: int
    ) -> None:
        self._database, self._manager, self._operator = database, manager, operator
        self._max_attempts = max_attempts
        self._leases: set[Lease] = set()
        self._turns: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        self._probation = trio.Lock()
        self._suspect_cleared: trio.Event | None = None
        self._stop_by = math.inf

    async def advance(self, id: str) -> str:
        """Take the run as far as it goes here, and return its status. `queued` asks for a retry."""
        # After an outage Temporal may retry a debate that is still going well in this process.
        async with self._turns.setdefault(id, trio.Lock()):
            look = "SELECT status, attempts, worker FROM moot.runs WHERE id = %(id)s"
            rows = await patiently(partial(self._database.run, look, id=id))
            if not rows:
                return "deleted"
            [(status, attempts, worker)] = rows
            if status not in LIVE:
                return str(status)
            if attempts >= self._max_attempts:
                return await self._give_up(
                    id,
                    f"Workers took it up {attempts} times in a row, and each died or stalled "
                    f"before it got any further. The last was {worker}: see its log and its "
                    "memory limit. Resume the debate to try again.",
                )
            lease = await (self._claim_suspect if attempts >= _SUSPECT else self._claim)(id)
            if lease is None:
                return "queued"
            log.info("took up a debate", run=id, attempt=lease.store.claim.attempts)
            return await self._execute(lease)

    def stop(self, grace: float) -> None:
        self._stop_by = min(self._stop_by, trio.current_time() + grace)
        for lease in self._leases:
            lease.execution.stop(self._stop_by)

    def abandon(self) -> None:
        """Leave every debate as a crash would. This frees even one that waits under a shield."""
        for lease in self._leases:
            lease.abandon("its worker has stopped")

    async def watch(self) -> None:
        """Act on what has happened to the rows, and publish the drafts that someone watches."""
        held, drafts = list(self._leases), {}
        if not held:
            return
        with suppress(Unavailable):
            found = await self._database.run(_STANDING, ids=[each.store.id for each in held])
            rows = {row.id: row for row in found}
            for lease in held:
                row = rows.get(lease.store.id)
                # No epoch may be this lease's own release. If not, its next append fails.
                if row is None or row.epoch not in (lease.store.epoch, None):
                    lease.abandon("another worker has taken it over, or it was deleted")
                elif row.cancel:
                    lease.execution.cancel()
                elif row.watched:
                    drafts[row.id] = msgspec.json.encode(lease.execution.drafts())
            if drafts:
                await self._database.run(_DRAFTS, ids=list(drafts), texts=list(drafts.values()))

    async def _claim(self, id: str) -> Lease | None:
        if self._stop_by < math.inf:
            return None
        claim = partial(PostgresStore.open, self._database, id, take_over=True, epoch=uuid4())
        try:
            return Lease(await patiently(claim))
        except JournalError:
            return None  # It stopped, or was deleted, just now.

    async def _claim_suspect(self, id: str) -> Lease | None:
        """One at a time, so that a killer does not use up its neighbours' attempts as well."""
        async with self._probation:
            if self._suspect_cleared is not None:
                with trio.move_on_after(_PROBATION_SECONDS):
                    await self._suspect_cleared.wait()
            lease = await self._claim(id)
            self._suspect_cleared = lease.cleared if lease else None
            return lease

    async def _execute(self, lease: Lease) -> str:
        store = lease.store
        self._leases.add(lease)
        if self._stop_by < math.inf:
            lease.execution.stop(self._stop_by)
        try:
            status = await lease.advance(self._manager, self._operator)
            if status not in LIVE and (running := lease.execution.running):
                result, events = await running.wait(), lease.execution.events
                await Summaries(self._database).keep(store.id, status, result, events)
            return await store.release(status)
        except DamagedJournal as error:
            log.error("journal is damaged", run=store.id, cause=str(error))
            return await store.release("failed")
        except Exception as error:
            if store.refusal:
                log.warning("lost a debate", run=store.id, cause=store.refusal)
                return "queued"
            if isinstance(error, JournalError) and not lease.execution.begun.is_set():
                # A later release wrote it. Temporal backs off, and then offers it to another.
                log.warning("left a debate to a newer worker", run=store.id, cause=str(error))
                await store.release("queued")
                raise
            log.error("debate failed", run=store.id, exc_info=error)
            return await self._give_up(store.id, scrub(str(error)))
        finally:
            lease.abandon("its execution is over")
            lease.cleared.set()
            self._leases.remove(lease)

    async def _give_up(self, id: str, reason: str) -> str:
        if not (lease := await self._claim(id)):
            return "queued"
        log.error("gave up a debate", run=id, cause=reason)
        failed = Concluded(status="failed", cause="crash", reason=reason)
        # Rendering may be the very thing that kills.
        return await lease.store.release(await lease.execution.conclude(failed, render=False))

"""A journal kept in PostgreSQL, with one writer whom a successor can shut out."""

import os
import socket
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Self
from uuid import UUID, uuid4

import trio
from msgspec import Struct

from runtime.cluster.postgres.database import Database, patiently
from runtime.values.errors import JournalError
from runtime.values.gates import GatePolicy
from runtime.values.result import LiveStatus, Status

_CLAIM = """
    UPDATE moot.runs
    SET status = 'running', epoch = %(epoch)s, worker = %(worker)s,
        attempts = attempts + (epoch IS DISTINCT FROM %(epoch)s)::integer
    WHERE id = %(id)s AND (status = 'queued' OR status = 'running' AND %(take_over)s)
    RETURNING gates, attempts, queued_at_length, gate, answer, budget, cancel
"""

# The fence: the lines go in only if this statement finds the row as its writer left it.
_APPEND = """
    WITH grown AS (
        UPDATE moot.runs SET length = length + cardinality(%(lines)b::bytea[])
        WHERE id = %(id)s AND epoch = %(epoch)s AND length = %(length)s
        RETURNING id, length
    ), added AS (
        INSERT INTO moot.lines (run, seq, line)
        SELECT id, %(length)s + number, line
        FROM grown, unnest(%(lines)b::bytea[]) WITH ORDINALITY AS batch (line, number)
    )
    SELECT length FROM grown
"""

# A cancel that arrived while the run was pausing sends it round again.
_RELEASE = """
    WITH next AS (SELECT %(status)s::text AS wanted), tidied AS (
        DELETE FROM moot.drafts WHERE run = %(id)s
    )
    UPDATE moot.runs
    SET epoch = NULL, attempts = 0,
        status = CASE WHEN cancel AND wanted = 'paused' THEN 'queued' ELSE wanted END,
        due = CASE WHEN cancel AND wanted = 'paused' OR wanted = 'queued' THEN now() END
    FROM next WHERE id = %(id)s AND epoch = %(epoch)s
    RETURNING status
"""


class Claim(Struct, frozen=True):
    """A run's row as its new writer found it."""

    gates: GatePolicy
    attempts: int
    """Claims in a row without progress, this one included."""
    queued_at_length: int
    """The journal's length when a client last asked for the run to go on."""
    gate: str | None
    answer: bytes | None
    budget: float | None
    cancel: bool


class PostgresStore:
    """Lines wait in memory until `commit`, which outlasts any outage of the database."""

    def __init__(
        self, database: Database, id: str, epoch: UUID, claim: Claim, lines: list[bytes]
    ) -> None:
        self.name = f"Run {id} in {database.name}"
        self.id, self.epoch, self.claim = id, epoch, claim
        self.refusal = ""
        """Why it can no longer write."""
        self._run = partial(database.run, id=id, epoch=epoch)
        self._loaded = lines
        self.size = sum(map(len, lines))
        self._length = len(lines)
        self._pending: list[bytes] = []
        self._committing = trio.Lock()
        self._waits: set[trio.CancelScope] = set()

    @classmethod
    async def open(
        cls, database: Database, id: str, *, take_over: bool, epoch: UUID | None = None
    ) -> Self:
        """Become the writer of a queued run or, with `take_over`, of a running one.

        Trying again with the same `epoch` does not count as another attempt.
        """
        epoch, worker = epoch or uuid4(), f"{socket.gethostname()}:{os.getpid()}"
        rows = await database.run(_CLAIM, id=id, epoch=epoch, worker=worker, take_over=take_over)
        if not rows:
            raise JournalError(f"Run {id} in {database.name} is not waiting for a writer.")
        # A statement of its own sees an append that the claim had to wait for.
        lines = await database.run(
            "SELECT line FROM moot.lines WHERE run = %(id)s ORDER BY seq", id=id
        )
        return cls(database, id, epoch, Claim(*rows[0]), [row.line for row in lines])

    def load(self) -> Sequence[bytes]:
        return self._loaded

    def append(self, line: bytes) -> None:
        self._check()
        self._loaded = []
        self._pending.append(line)
        self.size += len(line)

    async def commit(self) -> None:
        wanted = self._length + len(self._pending)
        async with self._committing:
            while self._length < wanted:
                await self._insist(self._flush)

    async def note_progress(self) -> None:
        """The journal has grown for good, so the crashes so far no longer count."""
        reset = "UPDATE moot.runs SET attempts = 0 WHERE id = %(id)s AND epoch = %(epoch)s"
        await self._insist(partial(self._run, reset))

    async def release(self, status: Status | LiveStatus) -> Status | LiveStatus:
        """Commit, stop being the writer, and leave the run with `status`, which it returns."""
        await self.commit()
        await self._insist(partial(self._run, _RELEASE, status=status))
        self.abandon("it is closed")
        return status

    async def aclose(self) -> None:
        if not self.refusal:
            await self.release("queued")

    def abandon(self, why: str) -> None:
        """Write nothing more, and fail whoever waits for the database, even under a shield."""
        self.refusal = self.refusal or f"Cannot write {self.name}: {why}."
        for wait in self._waits:
            wait.cancel()

    async def _flush(self) -> None:
        rows = await self._run(_APPEND, length=self._length, lines=self._pending[:])
        # An earlier try that seemed to fail may have committed.
        rows = rows or await self._run(
            "SELECT length FROM moot.runs WHERE id = %(id)s AND epoch = %(epoch)s"
        )
        if not rows:
            self.abandon("another worker has taken it over, or it was deleted")
        elif rows[0].length <= self._length:
            self.abandon("the database has lost lines that it had committed")
        else:
            del self._pending[: rows[0].length - self._length]
            self._length = rows[0].length

    async def _insist(self, attempt: Callable[[], Awaitable[object]]) -> None:
        self._check()
        with trio.CancelScope() as wait:
            self._waits.add(wait)
            try:
                await patiently(attempt)
            finally:
                self._waits.remove(wait)
        self._check()

    def _check(self) -> None:
        if self.refusal:
            raise JournalError(self.refusal)

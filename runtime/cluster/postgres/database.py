"""PostgreSQL for trio. psycopg's async API needs asyncio, so statements run on threads."""

import random
import select
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, LiteralString, TypeVar

import psycopg
import trio
from psycopg.rows import namedtuple_row

from runtime.cluster.postgres.connection import STATEMENT_SECONDS, PostgresServer
from runtime.cluster.postgres.schema import migrate
from runtime.service.backend import Unavailable
from runtime.system.logs import log

T = TypeVar("T")
Connection = psycopg.Connection[Any]

CONNECTIONS = 8


class Database:
    """Connects on demand, so an outage is reported at once and its end is noticed at once."""

    def __init__(self, url: str) -> None:
        self._server = PostgresServer(url)
        self.name = self._server.name
        self._idle: deque[Connection] = deque()
        self._threads = trio.CapacityLimiter(CONNECTIONS)
        self._down = False

    async def run(self, statement: LiteralString, /, **values: object) -> list[Any]:
        """One statement's rows, as named tuples.

        After `Unavailable` or a cancellation it may have committed, or may yet commit.
        """

        def execute(connection: Connection) -> list[Any]:
            with connection.cursor(binary=True, row_factory=namedtuple_row) as cursor:
                cursor.execute(statement, values)
                return cursor.fetchall() if cursor.description else []

        return await self._on_thread(execute)

    async def migrate(self) -> None:
        await self._on_thread(lambda connection: migrate(connection, self.name))

    def close(self) -> None:
        while connection := self._pop():
            connection.close()

    async def _on_thread(self, work: Callable[[Connection], T]) -> T:
        cause: object = "it does not answer"
        with trio.move_on_after(STATEMENT_SECONDS + 2):
            try:
                outcome = await trio.to_thread.run_sync(
                    self._connected, work, limiter=self._threads, abandon_on_cancel=True
                )
            except psycopg.Error as error:
                cause = error
            else:
                if self._down:
                    self._down = False
                    log.warning("database is back", database=self.name)
                return outcome
        failure = self._server.unavailable(cause)
        if not self._down:
            self._down = True
            log.warning("database is unavailable", cause=str(failure))
        raise failure

    def _connected(self, work: Callable[[Connection], T]) -> T:
        while (connection := self._pop()) and _hung_up(connection):
            connection.close()
        connection = connection or self._server.connect()
        try:
            outcome = work(connection)
        except BaseException:
            # After a failover it may lead to a server that has become read-only.
            connection.close()
            raise
        self._idle.append(connection)
        return outcome

    def _pop(self) -> Connection | None:
        with suppress(IndexError):
            return self._idle.pop()
        return None


def _hung_up(connection: Connection) -> bool:
    """A server has nothing to say on an idle connection but goodbye."""
    poll = select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    return bool(poll.poll(0))


@asynccontextmanager
async def open_database(url: str) -> AsyncIterator[Database]:
    """A database that answers and whose schema is up to date."""
    database = Database(url)
    try:
        await database.migrate()
        yield database
    finally:
        database.close()


async def patiently(attempt: Callable[[], Awaitable[T]]) -> T:
    """Try through an outage, however long. `attempt` must be safe to repeat."""
    pause = 0.1
    while True:
        with suppress(Unavailable):
            return await attempt()
        await trio.sleep(pause * random.uniform(0.5, 1))
        pause = min(2 * pause, 2)

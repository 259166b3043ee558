"""PostgreSQL for trio. psycopg's async API needs asyncio, so statements run on threads."""

import logging
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, LiteralString, TypeVar

import psycopg
import trio
from psycopg.rows import namedtuple_row
from psycopg_pool import ConnectionPool

from runtime.cluster.postgres.connection import STATEMENT_SECONDS, PostgresServer, limit_statements
from runtime.cluster.postgres.schema import migrate
from runtime.service.backend import Unavailable
from runtime.system.logs import log

T = TypeVar("T")
Connection = psycopg.Connection[Any]

CONNECTIONS = 8
_CONNECT_SECONDS = 3

# It would log each failed attempt to connect. `Database` reports an outage once.
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)


class Database:
    """Get one from `open_database`."""

    def __init__(self, url: str) -> None:
        self._server = PostgresServer(url)
        self.name = self._server.name
        self.pool: ConnectionPool[Connection] = ConnectionPool(
            kwargs=self._server.arguments,
            min_size=1,
            max_size=CONNECTIONS,
            open=False,
            configure=limit_statements,
            check=self._check,
            timeout=_CONNECT_SECONDS,
            # Its pauses between attempts double, so it would be slow to see a long outage end.
            reconnect_timeout=_CONNECT_SECONDS,
        )
        self._threads = trio.CapacityLimiter(CONNECTIONS)
        self._down = False

    async def run(self, statement: LiteralString, /, **values: object) -> list[Any]:
        """One statement's rows, as named tuples.

        After `Unavailable` or a cancellation it may have committed, or may yet commit.
        """

        def execute() -> list[Any]:
            with self.pool.connection() as connection:
                try:
                    cursor = connection.cursor(binary=True, row_factory=namedtuple_row)
                    cursor.execute(statement, values)
                    return cursor.fetchall() if cursor.description else []
                except psycopg.Error:
                    # After a failover it may lead to a server that has become read-only.
                    connection.close()
                    raise

        return await self._on_thread(execute)

    async def migrate(self) -> None:
        def work() -> None:
            # Not from the pool, which would not say why it cannot connect.
            with self._server.connect() as connection:
                migrate(connection, self.name)

        await self._on_thread(work)

    async def _on_thread(self, work: Callable[[], T]) -> T:
        cause: object = "it does not answer"
        with trio.move_on_after(STATEMENT_SECONDS + 2):
            try:
                outcome = await trio.to_thread.run_sync(
                    work, limiter=self._threads, abandon_on_cancel=True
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

    def _check(self, connection: Connection) -> None:
        try:
            ConnectionPool.check_connection(connection)
        except psycopg.Error:
            self.pool.drain()  # A server that has restarted has dropped the others too.
            raise


@asynccontextmanager
async def open_database(url: str) -> AsyncIterator[Database]:
    """A database that answers and whose schema is up to date."""
    database = Database(url)
    await database.migrate()
    with database.pool:
        yield database


async def patiently(attempt: Callable[[], Awaitable[T]]) -> T:
    """Try through an outage, however long. `attempt` must be safe to repeat."""
    pause = 0.1
    while True:
        with suppress(Unavailable):
            return await attempt()
        await trio.sleep(pause * random.uniform(0.5, 1))
        pause = min(2 * pause, 2)

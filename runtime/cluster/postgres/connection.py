"""Connecting to PostgreSQL, and reading a stored journal. Everything here blocks."""

import re
from typing import TYPE_CHECKING, Any

from runtime.cluster import require_extra
from runtime.service.backend import Unavailable
from runtime.values.errors import InputError

if TYPE_CHECKING:
    from psycopg import Connection

STATEMENT_SECONDS = 10

RUN_ID = re.compile(r"[\w-]{1,100}", re.ASCII)

_DEFAULTS = {
    "application_name": "moot",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "15000",
}


class PostgresServer:
    """A database named by a URL. Its password appears in no message."""

    def __init__(self, url: str) -> None:
        require_extra("psycopg")
        # Each statement commits by itself, so a client that stalls holds no lock.
        fixed = {"client_encoding": "UTF8", "autocommit": True}
        self.arguments: dict[str, Any] = {**_DEFAULTS, **_parse(url), **fixed}
        host, port, database = (self.arguments.get(n) for n in ("host", "port", "dbname"))
        self.name = f"PostgreSQL at {host or 'localhost'}:{port or 5432}/{database or ''}"

    def connect(self) -> "Connection[Any]":
        import psycopg

        connection = psycopg.connect(**self.arguments)
        limit_statements(connection)
        return connection

    def unavailable(self, cause: object) -> Unavailable:
        said = str(cause).strip().partition("\n")[0].rpartition("failed: ")[2]
        if password := self.arguments.get("password"):
            said = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", "[secret]", said)
        return Unavailable(
            f"Cannot use {self.name}: {' '.join(said.split()).rstrip('.')}. "
            "Check that it is running, and that --store is right."
        )


def limit_statements(connection: "Connection[Any]") -> None:
    connection.execute(f"SET statement_timeout = '{STATEMENT_SECONDS}s'")


def _parse(url: str) -> dict[str, str]:
    import psycopg

    # libpq's own complaints quote the URL, and a stray "@" or "/" moves part of the password
    # into the host, the port or the database's name.
    refusal = InputError(
        "--store takes a URL such as postgresql://USER:PASSWORD@HOST:5432/DATABASE. "
        "Percent-encode any of @ / % in the password, or give it in PGPASSWORD."
    )
    if not url.startswith(("postgresql://", "postgres://")):
        raise refusal
    try:
        found = {k: str(v) for k, v in psycopg.conninfo.conninfo_to_dict(url).items()}
    except (psycopg.Error, ValueError):
        raise refusal from None
    misread = "@" in found.get("host", "") + found.get("dbname", "")
    if misread or not re.fullmatch(r"[\d,]*", found.get("port", "")):
        raise refusal
    return found


def run_named(url: str, name: str) -> str:
    """The id that `last`, the start of an id or its last part names. Else `name` as it is."""
    server = PostgresServer(url)
    import psycopg

    from runtime.cluster.postgres.schema import version

    found = []
    try:
        with server.connect() as connection:
            if version(connection, server.name) and RUN_ID.fullmatch(name):
                found = connection.execute(
                    """SELECT id FROM moot.runs
                       WHERE (%(name)s = 'last' AND protocol <> 'ask') OR starts_with(id, %(name)s)
                          OR starts_with(split_part(id, '-', 3), %(name)s)
                       ORDER BY id = %(name)s DESC, created DESC LIMIT 2""",
                    {"name": name},
                ).fetchall()
    except psycopg.Error as error:
        raise server.unavailable(error) from None
    if len(found) > 1 and name not in ("last", found[0][0]):
        raise InputError(f'"{name}" fits several runs, such as {found[0][0]}. Give more of the id.')
    return str(found[0][0]) if found else name


def read_lines(url: str, run_id: str, after: int = 0) -> list[bytes]:
    """A stored run's journal lines after number `after`, without line breaks. It writes nothing."""
    server = PostgresServer(url)
    import psycopg

    from runtime.cluster.postgres.schema import version

    row = None
    try:
        with server.connect() as connection:
            if version(connection, server.name) and RUN_ID.fullmatch(run_id):
                row = connection.execute(
                    """SELECT ARRAY(SELECT line FROM moot.lines WHERE run = id AND seq > %s
                                    ORDER BY seq)
                       FROM moot.runs WHERE id = %s""",
                    (after, run_id),
                    binary=True,
                ).fetchone()
    except psycopg.Error as error:
        raise server.unavailable(error) from None
    if row is None:
        raise InputError(
            f"{server.name} holds no run {run_id!r}. With --store, name a run by its id."
        )
    return list(row[0])

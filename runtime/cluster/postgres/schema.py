"""The tables, and the steps that bring a database up to date."""

from typing import Any

from psycopg import Connection

from runtime.values.errors import InputError

# A released step never changes. A new one only adds, so that older processes keep running
# beside newer ones during a rolling upgrade.
MIGRATIONS: tuple[str, ...] = (
    """
    CREATE SCHEMA IF NOT EXISTS moot;
    CREATE TABLE moot.migrations (
        version integer PRIMARY KEY,
        applied timestamptz NOT NULL DEFAULT now()
    );

    CREATE TABLE moot.runs (
        id text COLLATE "C" PRIMARY KEY,
        created timestamptz NOT NULL DEFAULT now(),
        protocol text NOT NULL DEFAULT '',
        question text NOT NULL DEFAULT '',
        gates text NOT NULL DEFAULT 'pause',
        idempotency_key bytea UNIQUE,
        fingerprint text,
        status text NOT NULL DEFAULT 'queued',

        -- The journal: its number of lines, and the one writer that may add to them.
        length integer NOT NULL DEFAULT 0,
        epoch uuid,
        worker text NOT NULL DEFAULT '',
        attempts integer NOT NULL DEFAULT 0,  -- in a row, with no progress

        -- The inbox: what fronts have acknowledged, for the next writer to act on.
        queued_at_length integer NOT NULL DEFAULT 0,
        gate text,
        answer bytea,
        budget double precision,
        cancel boolean NOT NULL DEFAULT false,

        -- When Temporal should next be told of the run.
        task_queue text NOT NULL DEFAULT '',
        due timestamptz
    ) WITH (fillfactor = 80);
    CREATE INDEX ON moot.runs (status);
    CREATE INDEX ON moot.runs (due) WHERE due IS NOT NULL;

    CREATE TABLE moot.lines (
        run text COLLATE "C" REFERENCES moot.runs ON DELETE CASCADE,
        seq integer,
        line bytea NOT NULL,
        PRIMARY KEY (run, seq)
    );

    CREATE TABLE moot.limits (
        model text,
        quota text,
        full_at double precision NOT NULL,
        PRIMARY KEY (model, quota)
    );

    CREATE UNLOGGED TABLE moot.drafts (
        run text COLLATE "C" PRIMARY KEY REFERENCES moot.runs ON DELETE CASCADE,
        watched timestamptz NOT NULL DEFAULT now(),
        texts bytea NOT NULL DEFAULT '{}'
    );
    """,
    """
    ALTER TABLE moot.runs ADD COLUMN parent text COLLATE "C" NOT NULL DEFAULT '';
    CREATE INDEX ON moot.runs (parent, id);
    """,
    """
    CREATE TABLE moot.summaries (
        run text COLLATE "C" PRIMARY KEY REFERENCES moot.runs ON DELETE CASCADE,
        length integer NOT NULL,
        status text NOT NULL,
        version text NOT NULL,
        result bytea NOT NULL,
        events bytea NOT NULL
    );
    """,
)

_LOCK = int.from_bytes(b"moot")


def version(connection: Connection[Any], name: str) -> int:
    """How many steps the database has had. One that a later release has changed is refused."""
    # Unlike to_regclass, this sees a table that was made while the transaction waited for a lock.
    tables = "SELECT 1 FROM pg_tables WHERE schemaname = 'moot' AND tablename = 'migrations'"
    if not connection.execute(tables).fetchone():
        return 0
    [(found,)] = connection.execute("SELECT max(version) FROM moot.migrations")
    if found > len(MIGRATIONS):
        raise InputError(
            f"{name} has schema version {found}, and this release of Moot knows up to version "
            f"{len(MIGRATIONS)}. Upgrade Moot to use it."
        )
    return int(found)


def migrate(connection: Connection[Any], name: str) -> None:
    """Apply the missing steps, all or none. Any number of processes may try at once."""
    if version(connection, name) == len(MIGRATIONS):
        return
    if connection.info.parameter_status("server_encoding") not in ("UTF8", "SQL_ASCII"):
        raise InputError(f"{name} cannot hold all text. Create the database with ENCODING 'UTF8'.")
    with connection.transaction():
        connection.execute("SET LOCAL idle_in_transaction_session_timeout = '10s'")
        connection.execute("SELECT pg_advisory_xact_lock(%s)", (_LOCK,))
        for done in range(version(connection, name), len(MIGRATIONS)):
            connection.execute(MIGRATIONS[done].encode())
            connection.execute("INSERT INTO moot.migrations (version) VALUES (%s)", (done + 1,))

import psycopg
import pytest
import trio

from runtime.cluster.postgres import schema
from runtime.cluster.postgres.connection import read_lines
from runtime.cluster.postgres.database import CONNECTIONS, Database, open_database
from runtime.cluster.postgres.store import PostgresStore
from runtime.service.backend import Unavailable
from runtime.values.errors import InputError, JournalError
from tests.support.store_contract import SharedStoreContract

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]


@pytest.fixture
def open_store(database):
    async def open_store(*, create, take_over=False):
        if create:  # In service, a front makes the row when it admits a debate.
            made = "INSERT INTO moot.runs (id) VALUES ('run') ON CONFLICT DO NOTHING RETURNING id"
            if not await database.run(made):
                raise JournalError("It exists.")
        return await PostgresStore.open(database, "run", take_over=take_over)

    return open_store


class TestContract(SharedStoreContract):
    pass


async def test_a_writer_that_was_taken_over_adds_nothing(open_store, site):
    old = await open_store(create=True)
    old.append(b"1")
    await old.commit()
    new = await open_store(create=False, take_over=True)
    old.append(b"stale")
    with pytest.raises(JournalError, match="taken it over"):
        await old.commit()
    await old.aclose()
    assert (new.load(), site.statuses()) == ([b"1"], {"running": 1})
    new.append(b"2")
    await new.commit()
    assert read_lines(site.store, "run") == [b"1", b"2"]
    assert read_lines(site.store, "run", after=1) == [b"2"]


async def test_an_append_whose_acknowledgement_was_lost_is_not_repeated(
    open_store, database, site, monkeypatch
):
    async def lose_first_append(statement, **values):
        rows = await run(statement, **values)
        if values.get("lines") == [b"1"]:
            store.append(b"2")
            raise Unavailable("The connection broke.")
        return rows

    run = database.run
    monkeypatch.setattr(database, "run", lose_first_append)
    store = await open_store(create=True)
    store.append(b"1")
    await store.commit()
    await store.commit()
    assert read_lines(site.store, "run") == [b"1", b"2"]


async def test_a_database_that_lost_committed_lines_gets_no_gap(open_store, site):
    store = await open_store(create=True)
    store.append(b"1")
    await store.commit()
    site.sql("DELETE FROM moot.lines; UPDATE moot.runs SET length = 0")
    store.append(b"2")
    with pytest.raises(JournalError, match="lost lines"):
        await store.commit()
    assert read_lines(site.store, "run") == []


async def test_abandoning_frees_a_shielded_commit_from_an_outage(open_store, site, nursery):
    store = await open_store(create=True)
    site.sql("ALTER TABLE moot.lines RENAME TO away")
    store.append(b"1")

    async def abandon():
        await trio.sleep(0.3)
        store.abandon("its worker has stopped")

    nursery.start_soon(abandon)
    with trio.CancelScope(shield=True), pytest.raises(JournalError, match="has stopped"):
        await store.commit()


async def test_connections_that_the_server_dropped_while_idle_fail_no_statement(database, site):
    async with trio.open_nursery() as nursery:
        for _ in range(CONNECTIONS):
            nursery.start_soon(database.run, "SELECT pg_sleep(0.5)")
    site.sql(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
        "WHERE datname = current_database() AND application_name = 'moot'"
    )
    assert await database.run("SELECT 1 AS one") == [(1,)]


async def test_processes_that_start_together_migrate_once(site):
    databases = [Database(site.store) for _ in range(4)]
    async with trio.open_nursery() as nursery:
        for database in databases:
            nursery.start_soon(database.migrate)
    assert site.sql("SELECT version FROM moot.migrations ORDER BY 1") == [(1,), (2,), (3,)]


async def test_a_later_release_adds_its_steps_and_an_earlier_one_then_refuses(
    open_store, site, monkeypatch
):
    await open_store(create=True)
    with monkeypatch.context() as later:
        step = "ALTER TABLE moot.runs ADD added integer DEFAULT 7"
        later.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, step))
        async with open_database(site.store):
            assert site.sql("SELECT id, added FROM moot.runs") == [("run", 7)]
    with pytest.raises(InputError, match="Upgrade Moot"):
        await Database(site.store).migrate()


@pytest.mark.parametrize("id", ["missing", "", "\0", "a/b", "\udc80"])
def test_reading_an_unknown_run_says_so_and_creates_nothing(site, id):
    with pytest.raises(InputError, match="holds no run"):
        read_lines(site.store, id)
    with pytest.raises(psycopg.errors.UndefinedTable):
        site.statuses()


def test_a_wrong_password_is_reported_but_not_shown(site):
    url = f"postgresql://moot:hunter2@{site.store.partition('@')[2]}"
    with pytest.raises(Unavailable, match="authentication failed") as refusal:
        read_lines(url, "run")
    assert "hunter2" not in str(refusal.value)

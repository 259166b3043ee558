"""The commands that read a run, on one that PostgreSQL holds."""

import psycopg
import pytest

from runtime.cluster.postgres.schema import migrate
from tests.support.runs import open_bench

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]


def test_a_stored_run_is_inspected_exported_and_forked_by_its_id(site, tmp_path):
    with open_bench(tmp_path) as bench:
        assert bench.run("--yes").code == 0
        id, store = bench.events()[0].id, ("--store", site.store)
        with psycopg.connect(site.store, autocommit=True) as connection:
            migrate(connection, "The store")
            connection.execute("INSERT INTO moot.runs (id) VALUES (%s)", (id,))
            for seq, line in enumerate(bench.journal().read_bytes().splitlines(), 1):
                connection.execute("INSERT INTO moot.lines VALUES (%s, %s, %s)", (id, seq, line))

        assert bench.moot("inspect", id, *store, "--follow") == bench.moot("inspect", "run")
        assert bench.moot("replay", id, *store, "--out", "export", "--strict").code == 0
        assert bench.files("export") == bench.files()
        assert bench.moot("fork", id, *store, "--at", "ruling", "--out", "fork").code == 0
        assert len(bench.fake.requests) == 1
        assert bench.moot("inspect", "20260101-000000-00000000", *store).code == 2

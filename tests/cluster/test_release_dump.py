"""A cluster takes over the database that release 3a03ba6 wrote, restored from a dump."""

import pytest

from tests.support.cluster import QUICK
from tests.support.release import (
    RELEASE,
    assert_gate_is_answered,
    assert_key_is_remembered,
    calls_in,
    file_of,
    ids_by_name,
)

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]


def test_a_cluster_takes_over_the_database(site, claude):
    dump = (RELEASE / "dump.sql").read_text("utf-8").splitlines()
    # A line that begins with a backslash is for psql, and is not SQL.
    site.sql("\n".join(line for line in dump if not line.startswith("\\")))
    # A debate stays on the queue that admitted it, so the new processes keep that name.
    site.env["MOOT_TASK_QUEUE"] = "moot_69c98a18"
    claude.released.set()
    site.workers(1)
    front = site.front(*QUICK)
    ids = ids_by_name(front)
    assert set(ids) == {"finished", "paused", "keyed"}

    finished = front.rested(ids["finished"])
    assert finished["status"] == "complete"
    answer = "Lean toward Cache exceeds raises steady schema early owner raises."
    assert finished["verdict"]["answer"] == answer
    files = {path: file_of(front, ids["finished"], path) for path in finished["files"]}
    assert answer in files[finished["summary"]].decode()
    assert len(calls_in(files["journal.jsonl"])) == 3

    assert_gate_is_answered(front, ids["paused"], claude)
    assert_key_is_remembered(front, ids["keyed"])
    assert len(claude.requests) == 1

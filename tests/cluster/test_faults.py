"""Fifty debates on three worker processes, through each thing that can be lost."""

import signal

import httpx2
import pytest

from runtime.journal import events as ev
from scripts.servers import Program
from tests.support.cli import COMMAND
from tests.support.cluster import QUICK, assert_nothing_twice, brief, until
from tests.support.forked import Forked

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]

DEBATES, ROOM = 50, 20


class Load:
    """It is ready once every worker has rulings in flight, after openings that are recorded."""

    def __init__(self, site, claude):
        self.site, self.claude = site, claude
        self.workers = site.workers(3, "--max-running", ROOM)
        self.front = site.front(*QUICK)
        self.ids = [self.front.start(**brief(number)) for number in range(DEBATES)]
        until(lambda: claude.held > 2 * ROOM and all(map(site.held_by, self.workers)))

    def finish(self):
        self.claude.released.set()
        until(lambda: not {"queued", "running"} & self.site.statuses().keys(), patience=300)
        assert self.site.statuses() == {"complete": DEBATES}
        for number, id in enumerate(self.ids):
            events = self.site.events(id)
            assert_nothing_twice(events, self.claude.asked(number))
            assert sum(isinstance(event, ev.ModelCall) for event in events) == 3
            assert [e.status for e in events if isinstance(e, ev.Concluded)] == ["complete"]
            assert isinstance(events[-1], ev.RunClosed)
        password = self.site.store.split(":")[2].partition("@")[0]
        for program in self.site.programs:
            assert password not in program.output
            assert "Traceback" not in program.output

    def assert_taken_over(self, ids):
        for id in ids:
            assert any(isinstance(event, ev.RunResumed) for event in self.site.events(id))

    def assert_unavailable(self):
        assert self.front.client.post("/v1/debates", json=brief("refused")).status_code == 503
        health = self.front.client.get("/healthz")
        assert health.status_code == 503
        assert "127.0.0.1" not in health.text


class ForkedProgram(Program):
    def start(self):
        self._offset = 0
        self.process = Forked(self._args[len(COMMAND) :], self._popen["env"], self.log)


@pytest.fixture
def load(site, claude, monkeypatch):
    monkeypatch.setattr("scripts.servers.Program", ForkedProgram)
    return Load(site, claude)


def test_a_killed_workers_debates_go_on_elsewhere(load, site):
    load.workers[0].stop(signal.SIGKILL)
    orphans = site.held_by(load.workers[0])
    load.finish()
    assert orphans
    load.assert_taken_over(orphans)


def test_a_stalled_worker_that_wakes_after_the_takeover_writes_nothing(load, site, claude):
    stalled = load.workers[0]
    stalled.process.send_signal(signal.SIGSTOP)
    orphans = site.held_by(stalled)
    # The replies reach its sockets now, so it wakes with something to record.
    claude.released.set()
    until(lambda: not site.held_by(stalled))
    stalled.process.send_signal(signal.SIGCONT)
    until(lambda: all(f'"lost a debate" run={id}' in stalled.output for id in orphans))
    load.finish()
    load.assert_taken_over(orphans)
    assert stalled.stop() == 0


def test_replies_that_arrive_while_postgresql_is_down_are_kept(load, servers, claude):
    servers.postgres.stop(signal.SIGQUIT)  # No checkpoint, so it comes back by crash recovery.
    claude.released.set()
    load.assert_unavailable()
    assert load.front.client.get(f"/v1/debates/{load.ids[0]}").status_code == 503
    until(lambda: all("database is unavailable" in worker.output for worker in load.workers))
    servers.postgres.start()
    servers.postgres.wait_until_ready()
    load.finish()
    assert load.front.result(load.ids[0])["status"] == "complete"


def test_debates_outlast_a_temporal_restart(load, servers):
    servers.temporal.stop(signal.SIGKILL)
    load.assert_unavailable()
    assert load.front.result(load.ids[0])["status"] == "running"
    servers.temporal.start()
    servers.temporal.wait_until_ready()
    load.finish()
    until(lambda: load.front.client.get("/healthz").status_code == 200)
    assert load.front.rested(load.front.start(**brief("later")))["status"] == "complete"


def test_a_client_goes_on_at_another_front_when_its_own_is_killed(load, site, claude):
    other, id, seen = site.front(*QUICK), load.ids[0], []

    def stream():
        for number, name, _ in load.front.events(id):
            seen.append(number)
            if name == "model_call":
                load.front.process.kill()

    with pytest.raises(httpx2.TransportError):
        stream()
    claude.released.set()
    *rest, last = other.events(id, after=seen[-1])
    assert last == (None, "rest", {"status": "complete"})
    load.finish()
    assert seen + [number for number, _, _ in rest] == [event.seq for event in site.events(id)]
    assert other.client.get(f"/v1/debates/{id}/files/report.html").status_code == 200

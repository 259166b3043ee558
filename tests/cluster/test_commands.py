"""A cluster from the outside: its processes, and the commands that read a stored run."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from runtime.journal import events as ev
from scripts.servers import free_port
from tests.support.cli import environment, moot_here
from tests.support.cluster import QUICK, brief, until

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]


def test_a_stored_run_is_read_by_its_id_and_exports_to_a_folder(site, claude, tmp_path):
    claude.released.set()
    [worker] = site.workers(1, "--model", "anthropic:claude-haiku-5-5", "--budget", 0)
    front, other = site.front(*QUICK), site.front(*QUICK)
    id, second = front.start(**brief("first", gates="pause")), front.start(**brief("second"))
    assert other.rested(id)["gate"]["kind"] == "note"
    other.client.post(f"/v1/debates/{id}/gate", json={"note": "Mind the cost."}).raise_for_status()
    result = front.rested(id)
    assert (result["status"], front.rested(second)["status"]) == ("complete", "complete")
    assert "--model, --budget will change no debate" in worker.output
    assert "claude-haiku-5-5" not in claude.totals

    def run(*args):
        ran = moot_here(*args, "--store", site.store, env=site.env, cwd=tmp_path)
        assert ran.code == 0, ran.err
        return ran

    shown = [json.loads(line) for line in run("inspect", id, "--json").out.splitlines()]
    assert sum(line["type"] == "model_call" for line in shown) == 3
    run("replay", id, "--strict", "--out", "export")
    for path in result["files"]:
        served = other.client.get(f"/v1/debates/{id}/files/{path}").content
        assert (tmp_path / "export" / path).read_bytes() == served, path
    assert moot_here("replay", tmp_path / "export", "--strict").code == 0
    run("view", id, "--out", "report.html", "--no-open")
    assert "[first]" in (tmp_path / "report.html").read_text()
    assert second in run("diff", id, second, "--json").out
    asked = len(claude.requests)
    fork = run("fork", id, "--at", "ruling", "--constraint", "Be brief.", "--out", "fork", "--json")
    assert (fork.json["status"], len(claude.requests)) == ("complete", asked + 1)
    answer = run("ask", id[-8:], "Why?", "--out", "asked", "--json").json
    assert (answer["parent"]["id"], len(claude.requests)) == (id, asked + 2)
    assert run("diff", id, "last", "--json").json["b"] == second


def test_sigterm_lets_calls_in_flight_land_and_hands_the_rest_over(site, claude):
    [patient] = site.workers(1, "--grace", 100, heartbeat=3600)
    front = site.front(*QUICK)
    landed = front.start(**brief("landed"))
    until(lambda: claude.held == 1)
    [hasty] = site.workers(1, "--grace", 0, heartbeat=3600)
    patient.process.terminate()
    until(lambda: "stopping" in patient.output)
    hasty.wait_until_ready()
    moved = front.start(**brief("moved"))
    until(lambda: claude.held == 2 and site.held_by(hasty) == [moved])
    assert hasty.stop() == 0
    assert front.result(moved)["status"] == "queued"
    claude.released.set()
    assert patient.process.wait(120) == 0
    site.workers(1)
    assert [front.rested(id)["status"] for id in (landed, moved)] == ["complete", "complete"]
    assert (claude.asked("landed"), claude.asked("moved")) == (3, 4)
    assert sum(isinstance(event, ev.ModelCall) for event in site.events(moved)) == 3


def test_a_worker_waits_for_an_allowance_that_others_have_used_up(site, claude, tmp_path):
    model = "anthropic:claude-haiku-5-5"
    (settings := tmp_path / "settings.toml").write_text(f'[limits."{model}"]\nrequests = 60\n')
    [worker] = site.workers(1, "--settings", settings)
    front, far = site.front(*QUICK, "--model", model), 1e10
    site.sql("INSERT INTO moot.limits VALUES (%s, 'requests', %s)", model, far)
    id = front.start(**brief("limited"))
    until(lambda: site.sql("SELECT full_at FROM moot.limits") == [(far + 1,)])
    assert worker.stop() == 0
    assert (front.result(id)["status"], claude.requests) == ("queued", [])


@pytest.mark.parametrize("command", [("worker",), ("serve", "--port", 0)])
def test_a_server_that_cannot_be_reached_is_named_at_the_start(site, command):
    nowhere, temporal = f"127.0.0.1:{free_port()}", site.addresses.temporal
    for flags, said in [
        (("--temporal", temporal, "--store", f"postgresql://u:hunter2@{nowhere}/d"), "PostgreSQL"),
        (("--temporal", nowhere), f"Temporal at {nowhere}"),
        (("--temporal", temporal, "--temporal-namespace", "absent"), "absent"),
        (("--temporal", temporal, "--temporal-tls"), f"Temporal at {temporal}"),
    ]:
        ran = moot_here(*command, *flags, env=site.env)
        assert (ran.code, said in ran.err, "hunter2" in ran.err) == (1, True, False), ran.err


def test_make_cluster_runs_a_debate_and_leaves_nothing_behind(site, claude):
    claude.released.set()
    env = environment({k: v for k, v in site.env.items() if not k.startswith("MOOT_")})
    command = [sys.executable, "-m", "scripts.cluster", "--port", "0", *QUICK]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            said = "".join(process.stdout.readline() for _ in range(6))
            found = dict(re.findall(r"(\w+) {2,}(.*)", said))
            with httpx2.Client(base_url=found["Front"], trust_env=False, timeout=120) as client:
                id = client.post("/v1/debates", json=brief("local")).json()["id"]
                assert '"status":"complete"' in client.get(f"/v1/debates/{id}/events").text
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert len(found["Workers"].split(",")) == 2
    assert not Path(found["Logs"]).exists()

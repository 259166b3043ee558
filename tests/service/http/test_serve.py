"""The real `serve`, against a fake model on loopback."""

import json
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from itertools import islice
from urllib.parse import urlsplit

import pytest

from runtime.journal import events as ev
from runtime.journal.reading import read_journal
from runtime.service.http.server import STALL
from tests.support.backend_contract import write_gated
from tests.support.cli import moot_here
from tests.support.fake_claude import FakeClaude
from tests.support.serving import PATIENCE, REPOSITORY, serving

TOKEN = "a-token-for-tests"
BODY = {"protocol": "gated", "question": "Is it so?"}


@pytest.fixture
def fake():
    fake = FakeClaude()
    with fake.serve() as url:
        fake.env = fake.environment(url)
        yield fake


@pytest.fixture
def flags(tmp_path):
    allowed = ("--allow-protocol", write_gated(tmp_path))
    return (tmp_path / "store", *allowed, "--model", "anthropic:claude-sonnet-5-6")


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.slow
def test_plain_clients_complete_gated_debates_reconnecting_without_gap_or_repeat(fake, flags):
    fake.duration, env = 0.2, fake.env | {"MOOT_TOKEN": TOKEN}
    with serving(*flags, "--allow-protocol", "advocates", "--log-json", env=env) as server:
        id, seen, status = server.start(**BODY), [], "running"
        while status != "complete":
            # Each connection is dropped after five events, wherever the debate then stands.
            for number, name, data in islice(server.events(id, len(seen)), 5):
                if number:
                    seen.append((number, name))
                elif (status := data["status"]) != "complete":
                    server.client.post(f"/v1/debates/{id}/gate", json={}).raise_for_status()
        assert server.result(id)["verdict"]["answer"] == "yes"

        example = [sys.executable, REPOSITORY / "examples/http_client.py", server.url]
        said = subprocess.check_output(example, env={"MOOT_TOKEN": TOKEN}, text=True)
        assert "Gate:" in said
        assert "has spoken" in said
        assert said.splitlines()[-1].startswith("complete: ")

        refusal = server.client.post("/v1/debates", content=b" " * 26_000_000)
        assert (refusal.status_code, refusal.json()["field"]) == (413, "body")
        log = server.log
    assert server.process.returncode == 0
    journal = (flags[0] / id / "journal.jsonl").read_text()
    assert seen == [(line["seq"], line["type"]) for line in map(json.loads, journal.splitlines())]
    assert [name for _, name in seen].count("gate") == 2
    assert TOKEN not in journal + log
    assert fake.key not in journal + log


@pytest.mark.slow
def test_one_clients_bad_request_leaves_every_other_connection_open(fake, flags):
    def offer(settings):
        upgrade = b"Connection: Upgrade\r\nUpgrade: h2c\r\nHTTP2-Settings: %s\r\n" % settings
        return b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n%s\r\n" % upgrade

    def status(connection):
        response = connection.getresponse()
        response.read()
        return response.status

    fake.duration = 600
    with (
        serving(*flags, "--grace", "0", "--log-json", env=fake.env) as server,
        ExitStack() as stack,
    ):
        address, id = ("127.0.0.1", urlsplit(server.url).port), server.start(**BODY, gates="auto")
        unused, idle, sending = (
            stack.enter_context(closing(HTTPConnection(*address, PATIENCE))) for _ in range(3)
        )
        unused.connect()
        body = json.dumps(BODY).encode()
        sending.request("POST", "/v1/estimates", body[:5], {"Content-Length": str(len(body))})
        idle.request("GET", "/healthz")
        assert status(idle) == 200
        next(stream := server.events(id))

        with socket.create_connection(address, PATIENCE) as client:
            client.sendall(offer(b"AAMAAABk"))  # Well formed, as Java's client sends by default.
            assert client.recv(12) == b"HTTP/1.1 101"
        for settings in (b"malformed", b"AAMA"):
            with socket.create_connection(address, PATIENCE) as client:
                client.sendall(offer(settings))
                while client.recv(4096):
                    pass

        sending.send(body[5:])
        for connection in (unused, idle):
            connection.request("GET", "/healthz")
        assert [status(each) for each in (unused, idle, sending)] == [200] * 3
        server.client.post(f"/v1/debates/{id}/cancel").raise_for_status()
        assert [name for _, name, _ in stream][-1] == "rest"
        assert server.log.count("connection failed") == 2, server.log
    assert server.process.returncode == 0


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["--host", "0.0.0.0"], "MOOT_TOKEN"),
        (["--allow-protocol", "vote"], "no model"),
        (["--allow-protocol", "nothing"], "neither a protocol file"),
        (["--store", "postgresql://localhost/moot"], "--temporal"),
    ],
)
def test_it_refuses_to_start_and_says_why(tmp_path, args, advice):
    ran = moot_here("serve", "--port", 0, *args, cwd=tmp_path)
    assert (ran.code, advice in ran.err) == (2, True), ran.err
    assert not any(tmp_path.iterdir())


def test_a_port_in_use_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = moot_here("serve", "--port", taken.getsockname()[1], cwd=tmp_path)
    assert (ran.code, "--port" in ran.err) == (2, True)


@pytest.mark.slow
def test_after_a_kill_with_twenty_running_a_restart_finishes_them_all(fake, flags):
    with serving(*flags, "--no-screen", env=fake.env) as server:
        ids = [server.start(**BODY | {"question": f"Is it {n}?"}) for n in range(10)]
        for id in ids:
            for last in (False, True):
                assert server.rested(id)["gate"]
                if not last:
                    server.client.post(f"/v1/debates/{id}/gate").raise_for_status()
        fake.duration, before = 600, len(fake.requests)
        for id in ids:
            server.client.post(f"/v1/debates/{id}/gate").raise_for_status()
        ids += [server.start(**BODY, gates="auto") for _ in range(10)]
        wait_for(lambda: len(fake.requests) >= before + 20)
        assert {server.result(id)["status"] for id in ids} == {"running"}
        server.process.kill()
    fake.duration, before = 0, len(fake.requests)
    with serving(*flags, env=fake.env) as server:
        assert Counter(server.rested(id)["status"] for id in ids) == {"complete": 20}
    assert len(fake.requests) - before == 10 * 2 + 10 * 6
    for id in ids:
        keys = [e.key for e in read_journal(flags[0] / id).events if isinstance(e, ev.ModelCall)]
        assert len(keys) == len(set(keys)) == 6


@pytest.mark.slow
def test_sigterm_stops_it_cleanly_despite_a_stalled_reader(fake, flags):
    with serving(*flags, "--grace", "0.5", "--no-screen", env=fake.env) as server:
        large = server.start(**BODY)
        (flags[0] / large / server.rested(large)["summary"]).write_bytes(b"x" * 30_000_000)
        fake.duration = 600
        running = server.start(**BODY, gates="auto")
        stream = server.events(running)
        next(stream)
        with socket.socket() as stalled:
            stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            stalled.connect(("127.0.0.1", urlsplit(server.url).port))
            path = f"/v1/debates/{large}/files/{server.result(large)['summary']}"
            stalled.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            assert stalled.recv(12) == b"HTTP/1.1 200"
            server.process.send_signal(signal.SIGTERM)
            assert "rest" not in [name for _, name, _ in stream]
            assert server.process.wait(STALL - 5) == 0  # Before the kernel gives the reader up.
        assert "Traceback" not in server.log
    assert json.loads((flags[0] / running / "result.json").read_text())["cause"] == "stopped"
    fake.duration = 0
    with serving(*flags, env=fake.env) as server:
        assert server.rested(running)["status"] == "complete"


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_response_off_the_document(fake, flags, tmp_path):
    with serving(*flags, env=fake.env) as server:
        ids = [server.start(**BODY, gates=gates) for gates in ("pause", "pause", "auto")]
        for id in ids:
            server.rested(id)
        doomed = server.start(**BODY)
        # Most generated requests name a real debate and protocol, and so get past the first check.
        (tmp_path / "schemathesis.toml").write_text(
            f"""
            [dictionaries]
            ids = {{ values = {json.dumps(ids)} }}
            protocols = {{ values = ["gated"] }}
            [parameters]
            "path.id" = {{ dictionary = "ids", probability = 0.8 }}
            "body.protocol" = {{ dictionary = "protocols", probability = 0.8 }}
            [[operations]]
            include-method = "DELETE"
            parameters = {{ "path.id" = "{doomed}" }}
            """
        )
        checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
        options = ["--checks", checks, "--max-examples", "20", "--generation-deterministic"]
        options += ["--phases", "coverage,fuzzing", "--request-timeout", str(PATIENCE)]
        ran = subprocess.run(
            [
                sys.executable,
                "-m",
                "schemathesis.cli",
                "run",
                f"{server.url}/openapi.json",
                *options,
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        metrics = server.client.get("/metrics").text
        assert 'code="200",method="POST",route="/v1/estimates"' in metrics
        assert 'code="5' not in metrics
        assert "Traceback" not in server.log

"""The official client against the real `mcp` and `serve` commands, and a fake Claude."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
import trio
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.cli import CHECKOUT, COMMAND, environment, moot_here
from tests.support.fake_claude import FakeClaude
from tests.support.serving import serving

RESEARCH = "The queue takes ninety jobs a second at peak, and has never lost one."
INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}


@pytest.fixture
def fake(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    (tmp_path / "project").mkdir()
    (tmp_path / "project/research.md").write_text(RESEARCH)
    fake = FakeClaude()
    with fake.serve() as url:
        fake.variables = fake.environment(url)
        yield fake


async def hold_a_gated_debate(client, fake):
    progress, gates = [], []

    async def on_progress(done, total, message):
        progress.append((done, total))

    async def call(tool, **arguments):
        reply = await client.call_tool(tool, arguments, progress_callback=on_progress)
        assert not reply.is_error, reply.content
        return reply.structured_content

    debate = await call(
        "start_debate",
        protocol="four_position",
        question="Should we move the queue to a broker?",
        documents=[{"path": "research.md"}],
        cases=[{"name": "Sale", "context": "Tenfold load."}, {"name": "Night", "context": "Calm."}],
    )
    while debate["status"] in ("queued", "running") or "gate" in debate:
        if gate := debate.get("gate"):
            gates.append(gate["kind"])
            note = f"Heed note {len(gates)}."
            debate = await call("answer_gate", id=debate["id"], gate=gate["id"], note=note)
        else:
            debate = await call("wait_for_debate", id=debate["id"])

    # The first gate is about the thin cases, and the other two are the protocol's own.
    assert (debate["status"], gates) == ("complete", ["edit", "edit", "select"])
    assert debate["verdict"]["answer"]
    assert progress[-1][0] == debate["turns"] <= progress[-1][1]
    assert any(RESEARCH in request.prompt for request in fake.requests)
    assert "Heed note 3." in fake.requests[-1].prompt
    workspace = debate["workspace"]
    summary = await client.read_resource(workspace["uri"] + workspace["summary"])
    assert summary.contents[0].text.startswith("#")
    return debate


@pytest.mark.slow
async def test_the_example_configuration_holds_a_gated_debate_over_stdio(fake, tmp_path):
    text = (CHECKOUT / "examples/mcp.json").read_text()
    assert text in (CHECKOUT / "docs/guides/mcp.md").read_text()
    text = text.replace("/path/to/project", str(tmp_path / "project"))
    configured = json.loads(text)["mcpServers"]["moot"]
    path = {"PATH": os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))}
    configured["env"] = environment(configured["env"] | fake.variables | path)
    async with Client(StdioServerParameters(**configured, cwd=tmp_path)) as client:
        debate = await hold_a_gated_debate(client, fake)
    assert (tmp_path / "data/moot/mcp/1" / debate["id"] / "result.json").exists()


@pytest.mark.slow
async def test_a_gated_debate_over_http_needs_the_token_on_each_revision(fake, tmp_path):
    env = fake.variables | {"MOOT_TOKEN": "a-token-for-this-test"}
    authorized = {"Authorization": f"Bearer {env['MOOT_TOKEN']}"}
    with serving(tmp_path / "store", "--root", tmp_path / "project", env=env) as server:
        url = f"{server.url}/mcp"
        async with httpx2.AsyncClient(timeout=120, trust_env=False) as http:
            assert (await http.post(url, json={})).status_code == 401
            http.headers.update(authorized)
            revisions = set()
            for mode in ("auto", "legacy"):
                async with Client(
                    streamable_http_client(url, http_client=http), mode=mode
                ) as client:
                    await hold_a_gated_debate(client, fake)
                    revisions.add(client.protocol_version)
    assert len(revisions) == 2


@pytest.mark.slow
def test_two_servers_take_a_default_store_each_and_stop_on_a_signal_or_end_of_input(fake, tmp_path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command, env = [*COMMAND, "mcp"], environment(fake.variables)
    with (
        subprocess.Popen(command, env=env, text=True, **pipes) as first,
        subprocess.Popen(command, env=env, text=True, **pipes) as second,
    ):
        for server in (first, second):
            print(json.dumps(INITIALIZE), file=server.stdin, flush=True)
            assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "moot"
        first.send_signal(signal.SIGTERM)
        second.stdin.close()
        for server in (first, second):
            assert (server.wait(120), server.stdout.read(), server.stderr.read()) == (0, "", "")
    assert {path.name for path in (tmp_path / "data/moot/mcp").glob("[0-9]")} == {"1", "2"}


@pytest.mark.slow
async def test_with_no_model_the_host_plays_the_seats(tmp_path):
    command, *args = (*COMMAND, "mcp", "--store", str(tmp_path))
    async with Client(
        StdioServerParameters(command=command, args=args, env=environment({}))
    ) as client:
        assert "Seats run on host." in str((await client.list_tools()).tools)
        started = await client.call_tool("start_debate", {"protocol": "vote", "question": "Safe?"})
        waited = await client.call_tool("wait_for_debate", {"id": started.structured_content["id"]})
    debate = waited.structured_content
    assert (debate["status"], debate["cause"]) == ("paused", "host")
    assert await trio.Path(debate["workspace"]["folder"], "journal.jsonl").exists()


@pytest.mark.slow
def test_the_server_introduces_itself_before_it_imports_an_sdk(fake):
    env = environment(fake.variables | {"PYTHONPROFILEIMPORTTIME": "1"})
    done = subprocess.run(
        [*COMMAND, "mcp"],
        input=json.dumps(INITIALIZE) + "\n",
        env=env,
        capture_output=True,
        text=True,
    )
    assert json.loads(done.stdout)["result"]["serverInfo"]["name"] == "moot"
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert imported & {"mcp", "anthropic", "openai", "xllamacpp", "huggingface_hub"} == {"mcp"}


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--model=anthropic:claude-any", "ANTHROPIC_API_KEY"),
        ("--seat=critik=host", 'Did you mean "critic"'),
        ("--root=nowhere", "nowhere"),
    ],
)
def test_a_flag_that_cannot_work_stops_the_server_from_starting(tmp_path, flag, cause):
    ran = moot_here("mcp", "--store", tmp_path, flag)
    assert (ran.code, ran.out) == (2, "")
    assert cause in ran.err

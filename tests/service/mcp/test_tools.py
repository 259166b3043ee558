"""The MCP server's behaviour, through the official client in this process."""

import json
from contextlib import asynccontextmanager

import jsonschema
import pytest
import trio
from mcp import Client, MCPError, types

from runtime.engine.manager import open_manager
from runtime.engine.options import Options
from runtime.models.pool import Models
from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from runtime.protocols.language.loading import bundled, load
from runtime.service.admission import Admission
from runtime.service.folder_store import open_local_backend
from runtime.service.mcp import build_server
from runtime.service.mcp.outline import GATE_TURNS, MAX_FLAGS, outline
from runtime.service.mcp.tools import Answering
from runtime.settings import Price, Settings
from runtime.values.gates import Answer, Gate, GateItem
from runtime.values.result import Flag, Result

VOTE = {"protocol": "vote", "question": "Is it safe?"}
GATED = {
    "protocol": "four_position",
    "question": "Should we move the queue to a broker?",
    "documents": [{"name": "notes.md", "text": "The queue takes ninety jobs a second at peak."}],
    "cases": [{"name": "Sale", "context": "Tenfold load."}, {"name": "Night", "context": "Quiet."}],
}
FULL = {"protocol": "advocates", "mode": "full", "question": "Should we require two reviews?"}


class Agent:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, **arguments):
        reply = await self.client.call_tool(tool, arguments)
        assert not reply.is_error, reply.content
        assert json.loads(reply.content[0].text) == reply.structured_content
        jsonschema.Draft202012Validator(await self.reply_schema(tool)).validate(
            reply.structured_content
        )
        return reply.structured_content

    async def reply_schema(self, tool):
        read = await self.client.read_resource(f"moot://replies/{tool}")
        return json.loads(read.contents[0].text)

    async def starting(self):
        [start] = [t for t in (await self.client.list_tools()).tools if t.name == "start_debate"]
        return start

    async def refusal(self, tool, **arguments):
        reply = await self.client.call_tool(tool, arguments)
        assert reply.is_error
        return reply.content[0].text

    async def rested(self, tool, **arguments):
        id = (await self.call(tool, **arguments))["id"]
        return await self.call("wait_for_debate", id=id, seconds=600)


@pytest.fixture
def connect(tmp_path):
    @asynccontextmanager
    async def connect(script=None, allow=(), client=None, store=None, **flags):
        models = Models(Settings(prices={"mine": Price(1, 1)}), {"mine": ScriptedProvider(script)})
        operator = Options.of(model="mine", screen=False, review=False, **flags)
        async with (
            open_manager(models) as manager,
            open_local_backend(manager, tmp_path / "store", operator, grace=0) as backend,
            Client(
                build_server(backend, Admission(manager, operator, allow), store), **client or {}
            ) as connected,
        ):
            yield Agent(connected)

    return connect


async def test_the_start_tool_describes_each_protocol_in_its_own_words(connect):
    async with connect() as agent:
        tools = {tool.name: tool for tool in (await agent.client.list_tools()).tools}
        offer = await agent.call("list_protocols")
        replies = {name: await agent.reply_schema(name) for name in tools}
    jsonschema.validate(offer, replies["list_protocols"])
    assert list(tools) == [
        *("list_protocols", "start_debate", "wait_for_debate", "answer_gate", "get_result"),
        *(
            "cancel_debate",
            "resume_debate",
            "ask_debate",
            "revisit_debate",
            "get_task",
            "submit_reply",
        ),
    ]
    for name in bundled():
        assert f"- {name}: {load(name).summary}" in tools["start_debate"].description
    # Some clients cut a description here.
    assert len(tools["start_debate"].description) <= 2048
    assert [each["name"] for each in offer["protocols"]] == list(bundled())
    for tool in tools.values():
        for schema in (tool.input_schema, replies[tool.name]):
            jsonschema.Draft202012Validator.check_schema(schema)
            assert "$ref" not in json.dumps(schema)


async def test_the_definitions_fit_in_12000_characters(connect, tmp_path):
    async with connect(root=tmp_path, allow_checks={"tests": "true"}, web_search=True) as agent:
        listed = await agent.client.list_tools()
        assert len((await agent.starting()).description) <= 2048
    assert len(listed.model_dump_json(by_alias=True, exclude_none=True)) <= 12_000


async def test_an_agent_can_ask_and_revisit_a_finished_debate(connect):
    async with connect() as agent:
        id = (await agent.rested("start_debate", **VOTE))["id"]
        answer = await agent.rested("ask_debate", id=id, question="Why?")
        assert (answer["parent"]["id"], answer["workspace"]["summary"]) == (id, "answer.md")
        assert answer["verdict"]["detail"]["found"] == "answered"
        again = await agent.rested("revisit_debate", id=id, note="It crashed.")
        assert again["parent"]["changes"] == ["Added the note “It crashed.”"]
        assert again["verdict"]["detail"]["outcome"] == "stands"
        assert "nothing new" in await agent.refusal("revisit_debate", id=id)


async def test_the_start_tool_says_what_seats_can_read_and_run(connect, tmp_path):
    async with connect() as agent:
        bare = (await agent.starting()).description
    async with connect(root=tmp_path, allow_checks={"tests": "true"}, web_search=True) as agent:
        equipped = (await agent.starting()).description
    for words in ("run on mine.", "only `documents`", "run nothing", "cannot search"):
        assert words in bare
    for words in ("project's files", "these checks: tests.", "can search"):
        assert words in equipped
    assert str(tmp_path) not in equipped


async def test_a_gate_brings_the_turns_behind_it_and_its_answer_leaves_no_alert(connect):
    async with connect() as agent:
        paused = await agent.rested("start_debate", **FULL | {"mode": "quick"})
        whole = await agent.client.read_resource(paused["workspace"]["uri"] + "result.json")
        turns = json.loads(whole.contents[0].text)["gate"]["turns"]
        assert len(turns) == 2
        assert paused["gate"]["turns"] == turns
        going = await agent.call("answer_gate", id=paused["id"], gate=paused["gate"]["id"])
        assert going["status"] in ("queued", "running")
        assert "alerts" not in going


def test_long_turns_behind_a_gate_are_cut_and_say_where_the_rest_is():
    turns = tuple(GateItem(str(n), "A seat", "word " * 5000) for n in range(4))
    gate = Gate("context", "note", "Anything to add?", turns=turns)
    shown = outline(Result(id="1", protocol="p", question="?", status="paused", gate=gate)).gate
    assert sum(len(turn.text) for turn in shown.turns) < GATE_TURNS + 400
    assert all("result.json" in turn.text for turn in shown.turns)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_consent_is_the_users_where_the_client_can_ask(connect, mode):
    asked, replies = [], []

    async def user(context, params):
        asked.append(params.message)
        return replies.pop()

    async with connect(client={"mode": mode, "elicitation_callback": user}) as agent:
        assert (agent.client.protocol_version >= "2026-07-28") == (mode == "auto")
        for action, content, status in (
            ("decline", None, "declined"),
            ("accept", {"approve": False}, "declined"),
            ("accept", {"approve": True}, "paused"),
        ):
            paused = await agent.rested("start_debate", **FULL)
            named = {"id": paused["id"], "gate": paused["gate"]["id"]}
            replies.append(types.ElicitResult(action="cancel"))
            assert "still open" in await agent.refusal("answer_gate", **named)
            replies.append(types.ElicitResult(action=action, content=content))
            after = await agent.rested("answer_gate", **named)
            assert after["status"] == status
        # The next gate needs no consent, so the user is not asked.
        done = await agent.rested("answer_gate", id=after["id"], gate=after["gate"]["id"])
    assert done["status"] == "complete"
    assert asked == [paused["gate"]["question"]] * 6


async def test_a_client_that_cannot_ask_passes_on_its_users_consent(connect):
    async with connect() as agent:
        paused = await agent.rested("start_debate", **FULL)
        assert paused["gate"]["consent"]
        after = await agent.rested("answer_gate", id=paused["id"], gate=paused["gate"]["id"])
    assert after["turns"] > 0


async def test_only_allowed_protocols_are_described_or_run(connect):
    async with connect(allow=["judged"]) as agent:
        start = await agent.starting()
        assert start.input_schema["properties"]["protocol"]["enum"] == ["judged"]
        assert "- vote" not in start.description
        assert "Unknown protocol" in await agent.refusal("start_debate", **VOTE)


async def test_the_result_is_compact_and_the_rest_is_in_resources(connect):
    async with connect() as agent:
        done = await agent.rested("start_debate", **GATED, gates="auto")
        assert done == await agent.call("get_result", id=done["id"])
        workspace = done["workspace"]
        listed = (await agent.client.list_resources()).resources
        assert [each.uri for each in listed] == [workspace["uri"] + p for p in workspace["files"]]
        read = {
            path: (await agent.client.read_resource(each.uri)).contents[0]
            for path, each in zip(workspace["files"], listed, strict=True)
        }
    whole = json.loads(read["result.json"].text)
    assert done["status"] == "complete"
    assert done["verdict"] == whole["verdict"]
    assert sum(done["quotes"].values()) == len(whole["evidence"])
    assert read[workspace["summary"]].mime_type == "text/markdown"
    events = map(json.loads, read["journal.jsonl"].text.splitlines())
    assert next(events)["type"] == "run_started"
    assert not {"evidence", "movement", "seats"} & done.keys()


async def test_a_gate_takes_only_an_answer_that_fits_it(connect):
    async with connect() as agent:
        paused = await agent.rested("start_debate", **GATED)
        named = {"id": paused["id"], "gate": paused["gate"]["id"]}
        assert "answer_gate" in paused["next"]
        assert "alerts" not in paused
        assert "not open" in await agent.refusal("answer_gate", **named | {"gate": "another"})
        assert "has no item" in await agent.refusal("answer_gate", **named, edits={"x": "y"})
        assert (await agent.rested("answer_gate", **named, approve=False))["status"] == "declined"
        assert "No gate is open" in await agent.refusal("answer_gate", **named)


async def test_a_wait_is_bounded_and_giving_it_up_stops_nothing(connect):
    go = trio.Event()

    async def held(request):
        await go.wait()
        return fake_reply(request)

    async with connect(held) as agent:
        id = (await agent.call("start_debate", **VOTE))["id"]
        waited = await agent.call("wait_for_debate", id=id, seconds=0.05)
        assert waited["status"] in ("queued", "running")
        assert "wait_for_debate" in waited["next"]
        with trio.move_on_after(0.05):
            await agent.call("wait_for_debate", id=id)
        go.set()
        assert (await agent.rested("get_result", id=id))["status"] == "complete"


async def test_a_cancelled_debate_can_be_resumed(connect):
    go = trio.Event()

    async def held(request):
        await go.wait()
        return fake_reply(request)

    async with connect(held) as agent:
        id = (await agent.call("start_debate", **VOTE))["id"]
        assert (await agent.call("cancel_debate", id=id))["status"] == "cancelled"
        go.set()
        assert (await agent.rested("resume_debate", id=id))["status"] == "complete"


async def test_a_budget_can_be_raised_only_to_the_operators_cap(connect):
    async with connect(budget=2) as agent:
        paused = await agent.rested("start_debate", **VOTE, budget=0)
        assert (paused["status"], paused["cause"]) == ("paused", "budget")
        assert "0 to 2 US dollars" in await agent.refusal(
            "resume_debate", id=paused["id"], budget=3
        )
        done = await agent.rested("resume_debate", id=paused["id"], budget=2)
        assert done["status"] == "complete"


async def test_bad_arguments_are_refused_with_the_field_and_the_way_out(connect, tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "outside.md").write_text("Not for the debate.")
    refused = [
        ({"qestion": "Why?"}, 'Did you mean "question"?'),
        ({"question": None}, '"question" is missing'),
        ({"protocol": "vot"}, 'protocol: Unknown protocol "vot". Did you mean "vote"?'),
        ({"documents": [{"name": "a.md"}]}, "documents[0]: Give exactly one"),
        ({"documents": [{"name": "a.pdf", "base64": "?"}]}, "base64"),
        ({"documents": [{"path": "../outside.md"}]}, "documents: "),
        ({"model": "command:other"}, "model: "),
        ({"budget": 11}, "budget: "),
    ]
    async with connect(root=tmp_path / "root") as agent:
        for change, message in refused:
            assert message in await agent.refusal("start_debate", **VOTE | change)
        assert "no such debate" in await agent.refusal("wait_for_debate", id="../store")
        assert "seconds" in await agent.refusal("wait_for_debate", id="1", seconds=601)
        with pytest.raises(MCPError, match='Did you mean "start_debate"'):
            await agent.call("start_debat")
        assert not (await agent.client.list_resources()).resources


async def test_a_null_is_left_out_and_one_value_is_a_list_of_one(connect):
    async with connect() as agent:
        done = await agent.rested("start_debate", **VOTE, cases=None, constraints="Be brief.")
        assert done["status"] == "complete"


async def test_only_workspace_files_can_be_read(connect):
    async with connect() as agent:
        base = (await agent.rested("start_debate", **VOTE))["workspace"]["uri"]
        for uri in (base, f"{base}.ticket", f"{base}..%2F.lock", "moot://debates/1/a", "file:///a"):
            with pytest.raises(MCPError, match=r"no such|address is"):
                await agent.client.read_resource(uri)


def test_every_alert_is_shown_and_lesser_flags_are_counted_past_a_few():
    flags = [
        Flag("kind", f"{alert} {n}", alert=alert) for n in range(20) for alert in (True, False)
    ]
    shown = outline(Result(id="1", protocol="p", question="?", status="degraded", flags=flags))
    assert (len(shown.alerts), len(shown.flags), shown.more_flags) == (
        20,
        MAX_FLAGS,
        20 - MAX_FLAGS,
    )


def test_a_consent_gate_sends_the_agent_to_its_user():
    gate = Gate("consent", "confirm", "Go on?", consent=True)
    shown = outline(Result(id="1", protocol="p", question="?", status="paused", gate=gate))
    assert "user's consent" in shown.next


def test_the_answer_tool_takes_every_field_of_an_answer():
    assert Answering.__struct_fields__ == ("id", "gate", *Answer.__struct_fields__)


@pytest.mark.parametrize("local", [True, False])
async def test_only_a_client_on_this_machine_learns_where_files_are(connect, tmp_path, local):
    store = tmp_path / "store" if local else None
    async with connect(store=store, root=tmp_path, allow_models=["host"]) as agent:
        paused = await agent.rested("start_debate", **VOTE, model="host")
        seat = (await agent.call("list_protocols"))["protocols"][-1]["seats"][0]
        task = await agent.call("get_task", id=paused["id"], seat=seat)
    assert "get_task" in paused["next"]
    assert "alerts" not in paused
    assert (str(tmp_path) in task["prompt"]) == local
    assert (str(tmp_path) in json.dumps(paused)) == local

"""Tools, passages and digests: how a seat reaches what its prompt does not hold."""

import trio

from runtime.agents.steps.generation import MAX_TOOL_ROUNDS, MAX_TOOL_USES
from runtime.engine.replay import replay
from runtime.journal import events as ev
from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from runtime.tools import Tool
from runtime.values.brief import Document
from runtime.values.calls import Profile, Reply, ToolUse
from runtime.values.text import EMPTY, Text
from tests.support.debates import debate
from tests.support.scripts import RING, ByKey

A = "opening/1/member_a"
STUDY = "\n\n".join(f"Trial {n} moved {n * 7} crates across the yard by hand." for n in range(900))
RESEARCH = {
    "question": "Is the zeppelin fast enough?",
    "documents": [Document("study.md", Text(f"{STUDY}\n\nThe zeppelin made 61 knots."))],
}


def using(*names):
    return Reply(
        EMPTY, "tools", tool_uses=tuple(ToolUse(f"u{n}", name, {}) for n, name in enumerate(names))
    )


def tool(name, runs, group="custom", result="It is 42."):
    async def run(arguments):
        runs.append(name)
        return result

    return Tool(name, "Looks.", {"type": "object"}, run, group)


def narrow(script=None, context=8000, **profile):
    profile = Profile(context=context, max_output=1000, **profile)
    return {"scripted": ScriptedProvider(script, profile=profile)}


async def test_a_tools_result_goes_back_to_its_caller_alone_and_the_judge_hears_of_its_use():
    runs = []
    held = await debate(RING, ByKey({A: using("look")}), tools=[tool("look", runs)])
    [reader] = [call for call in held.calls() if call.request.rounds]
    assert (reader.key, runs) == (f"{A}/round1", ["look"])
    assert reader.request.rounds[0].results[0].text == "It is 42."
    assert "look" in held.turns(key=A)[0].tools[0]
    assert held.turns(key=A)[0].tools[0] in held.calls(seat="synthesizer")[0].request.prompt


async def test_a_tool_that_the_seat_was_not_granted_is_never_run():
    runs = []
    tools = [tool("look", runs), tool("secret", runs, group="vault")]
    held = await debate(RING, ByKey({A: using("secret", "missing")}), tools=tools)
    request = held.calls(key=f"{A}/round1")[0].request
    assert [spec.name for spec in request.tools] == ["look"]
    assert [result.failed for result in request.rounds[0].results] == [True, True]
    assert not runs


async def test_a_tool_that_breaks_or_hangs_is_flagged_and_a_model_s_mistake_is_not(autojump_clock):
    async def broken(arguments):
        raise OSError("no route")

    async def slow(arguments):
        await trio.sleep_forever()

    strict = {"type": "object", "required": ["n"]}
    tools = [
        Tool("broken", "Breaks.", {"type": "object"}, broken),
        Tool("slow", "Hangs.", {"type": "object"}, slow),
        Tool("strict", "Needs an argument.", strict, broken),
    ]
    held = await debate(RING, ByKey({A: using("broken", "broken", "slow", "strict")}), tools=tools)
    assert [flag.text for flag in held.result.flags if flag.kind == "tool"] == [
        "In opening, the tool broken failed for member_a. The tool failed: OSError('no route')",
        "In opening, the tool slow failed for member_a. The tool was stopped after 150 seconds.",
    ]
    assert (await replay(held.events)).faithful


async def test_one_reply_runs_a_bounded_number_of_tools_and_each_use_gets_a_result():
    runs = []
    held = await debate(RING, ByKey({A: using(*["look"] * 10)}), tools=[tool("look", runs)])
    results = held.calls(key=f"{A}/round1")[0].request.rounds[0].results
    assert (len(runs), len(results)) == (MAX_TOOL_USES, 10)


async def test_the_tools_close_after_a_bounded_number_of_rounds():
    def insatiable(request):
        return fake_reply(request) if request.tools_closed else using("look")

    runs = []
    held = await debate(RING, ByKey({f"{A}*": insatiable}), tools=[tool("look", runs)])
    assert (len(runs), held.result.status) == (MAX_TOOL_ROUNDS, "complete")


async def test_a_model_that_asks_for_tools_after_they_close_fails_its_turn():
    held = await debate(RING, ByKey({f"{A}*": using("look")}), tools=[tool("look", [])])
    assert len(held.calls(seat="member_a")) == 2 * (MAX_TOOL_ROUNDS + 1)
    assert "kept asking for tools" in held.flags("dropped")[0].text


async def test_a_paused_reply_is_sent_back_to_go_on():
    held = await debate(RING, ByKey({A: Reply(Text("Searching."), "paused")}))
    [call] = held.calls(key=f"{A}/round1")
    assert call.request.rounds[0].reply.text == "Searching."
    assert held.turns(key=A)[0].text == call.reply.text


async def test_tool_results_never_overflow_the_context():
    def insatiable(request):
        return fake_reply(request) if request.tools_closed else using("look", "look")

    providers = narrow(ByKey({f"{A}*": insatiable}), tools=True)
    held = await debate(RING, providers=providers, tools=[tool("look", [], result=STUDY)])
    assert all(r.tokens + r.max_tokens <= 8000 for r in providers["scripted"].requests)
    assert held.result.status == "complete"


async def test_long_research_is_digested_in_pieces_that_together_hold_all_of_it():
    held = await debate(RING, providers=narrow(), **RESEARCH)
    pieces = [call for call in held.calls(purpose="digest") if "/1/1." in call.key]
    read = "\n".join(call.request.prompt for call in pieces)
    assert len(pieces) > 2
    assert all(line in read for line in STUDY.split("\n\n"))
    assert "study.md" in held.flags("digests")[0].text
    assert '<digest name="study.md">' in held.calls(key=A)[0].request.prompt


async def test_an_excerpt_stands_in_for_a_digest_that_fails_and_is_flagged():
    held = await debate(RING, providers=narrow(ByKey({"intake/digest/1/1.1*": ""})), **RESEARCH)
    assert "study.md, part 1 of" in held.flags("excerpts")[0].text
    assert held.result.status == "complete"


async def test_with_digests_a_model_searches_the_originals_or_else_is_given_passages():
    able = await debate(RING, providers=narrow(tools=True), **RESEARCH)
    request = able.calls(key=A)[0].request
    assert "search_documents" in [spec.name for spec in request.tools]
    assert "61 knots" not in request.prompt

    unable = await debate(RING, providers=narrow(), **RESEARCH)
    request = unable.calls(key=A)[0].request
    assert not request.tools
    assert "61 knots" in request.prompt.partition("<passages")[2]
    assert len(unable.of(ev.ToolCall, phase="probe", seat="member_a")) == 1

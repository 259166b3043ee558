"""The library's behaviour, which is the same on trio and on asyncio."""

import asyncio
import contextvars
import functools
import json
import signal
import threading
from types import SimpleNamespace

import anyio
import msgspec
import pytest
import trio

import runtime
from runtime import Answer, InputError, MootError, ScriptedProvider, events
from runtime.journal.reading import read_journal
from runtime.models.testing.scripted import fake_reply

LOOPS = {
    "trio": SimpleNamespace(run=runtime.run_debate, open=runtime.open_runtime),
    "asyncio": SimpleNamespace(run=runtime.run_debate_asyncio, open=runtime.open_runtime_asyncio),
}
ASKED = {"question": "Is it safe?", "model": "mine", "screen": False, "review": False}

GATED = """
[seats.speaker]
count = 2
tools = ["custom"]

[[phases]]
id = "opening"
speakers = "debaters"
prompt = "Open."
{checks}
gate = {{ kind = "note", question = "Anything to add?" }}

[[phases]]
id = "ruling"
speakers = "synthesizer"
sees = ["opening"]
prompt = "Rule."
output = {{ answer = {{ words = [1, 8] }} }}

[verdict]
from = "ruling"
"""


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gated.toml").write_text(GATED.format(checks=""))


def on_both_loops(test):
    """Run an async test on each loop. Its first argument has that loop's `run` and `open`."""

    @pytest.mark.parametrize("loop", LOOPS)
    @functools.wraps(test)
    def run(loop, **fixtures):
        anyio.run(functools.partial(test, LOOPS[loop], **fixtures), backend=loop)
        assert "moot" not in [thread.name for thread in threading.enumerate()]

    return run


def mine(script=None):
    return {"providers": {"mine": ScriptedProvider(script)}}


class Stalling:
    """A script that never answers."""

    def __init__(self):
        self.called, self.waiting = anyio.Event(), 0

    async def __call__(self, request):
        self.called.set()
        self.waiting += 1
        try:
            await anyio.sleep_forever()
        finally:
            self.waiting -= 1


def stored(folder):
    return json.loads((folder / "result.json").read_text())


@on_both_loops
async def test_a_debate_returns_its_verdict_and_its_folder(loop, tmp_path, capfd):
    result = await loop.run("vote", parameters={"options": ["yes"]}, **ASKED, **mine())
    assert (result.status, result.verdict.answer) == ("complete", "yes")
    assert isinstance(result, runtime.Result)
    assert result.folder.parent == tmp_path / "debate-workspace"
    text = (result.folder / "result.json").read_text()
    assert result.to_json() == text
    assert str(tmp_path) not in text
    assert capfd.readouterr() == ("", "")


@on_both_loops
async def test_on_event_gets_the_whole_journal_in_order(loop):
    seen = []
    result = await loop.run("vote", on_event=seen.append, **ASKED, **mine())
    assert seen == read_journal(result.folder).events
    assert isinstance(seen[-1], events.RunClosed)


@on_both_loops
async def test_what_is_plugged_in_runs_on_the_callers_loop_and_in_its_context(loop):
    trace, places = contextvars.ContextVar("trace"), {}
    trace.set("mine")

    async def note(name):
        await anyio.lowlevel.checkpoint()
        places[name] = (threading.current_thread(), trace.get())

    async def script(request):
        await note("provider")
        if request.tools and not request.rounds:
            return runtime.Reply("", "tools", tool_uses=(runtime.ToolUse("1", "look", {}),))
        return fake_reply(request)

    async def look(arguments):
        await note("tool")
        return "Nothing there."

    await loop.run(
        "gated.toml",
        tools=runtime.Tool("look", "Look.", {"type": "object"}, look),
        on_gate=lambda gate: note("gate"),
        on_event=lambda event: note("event"),
        **ASKED,
        **mine(script),
    )
    here = (threading.current_thread(), "mine")
    assert places == dict.fromkeys(("provider", "tool", "gate", "event"), here)


@on_both_loops
async def test_cancelling_the_call_stops_the_debate_and_leaves_it_resumable(loop, tmp_path):
    script = Stalling()
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: loop.run("vote", out="run", **ASKED, **mine(script)))
        await script.called.wait()
        group.cancel_scope.cancel()
    assert script.waiting == 0
    assert stored(tmp_path / "run")["status"] == "cancelled"
    async with loop.open(**mine()) as moot:
        debate = await moot.resume("run")
        assert (await debate.wait()).status == "complete"


@on_both_loops
async def test_cancelling_one_call_spares_the_runtimes_other_debates(loop, tmp_path):
    script = Stalling()
    providers = {"mine": ScriptedProvider(), "slow": ScriptedProvider(script)}
    async with loop.open(providers=providers) as moot:
        async with anyio.create_task_group() as group:
            group.start_soon(lambda: moot.run("vote", out="slow", **ASKED | {"model": "slow"}))
            await script.called.wait()
            others = [await moot.start("vote", **ASKED) for _ in range(3)]
            group.cancel_scope.cancel()
        assert stored(tmp_path / "slow")["status"] == "cancelled"
        assert [(await other.wait()).status for other in others] == ["complete"] * 3


@on_both_loops
async def test_a_started_debate_outlives_a_wait_and_ends_when_cancelled(loop):
    script = Stalling()
    async with loop.open(**mine(script)) as moot:
        debate = await moot.start("vote", **ASKED)
        await script.called.wait()
        with anyio.move_on_after(0.01):
            await debate.wait()
        assert script.waiting
        debate.cancel()
        result = await debate.wait()
        assert (result.id, result.status, result.cause) == (debate.id, "cancelled", "user")
        numbers = [event.seq async for event in debate.events(after=2)]
        assert numbers == [event.seq for event in read_journal(debate.folder).events[2:]]


@on_both_loops
async def test_closing_the_runtime_cancels_its_debates_and_refuses_more(loop):
    script = Stalling()
    async with loop.open(**mine(script)) as moot:
        debate = await moot.start("vote", **ASKED)
        await script.called.wait()
    assert (stored(debate.folder)["status"], script.waiting) == ("cancelled", 0)
    with pytest.raises(MootError, match="closed"):
        await moot.start("vote", **ASKED)


@on_both_loops
async def test_an_error_in_on_event_cancels_the_debate_and_reaches_the_caller(loop, tmp_path):
    with pytest.raises(ZeroDivisionError):
        await loop.run("vote", out="run", on_event=lambda _: 1 / 0, **ASKED, **mine(Stalling()))
    assert stored(tmp_path / "run")["status"] == "cancelled"


@on_both_loops
async def test_a_paused_gate_is_answered_on_resuming(loop):
    provider = ScriptedProvider()
    async with loop.open(providers={"mine": provider}) as moot:
        paused = await moot.run("gated.toml", on_gate=lambda gate: None, **ASKED)
        assert (paused.status, paused.gate.question) == ("paused", "Anything to add?")
        with pytest.raises(InputError, match="does not take `redo`"):
            await moot.resume(paused.folder, Answer(redo=True))
        debate = await moot.resume(paused.folder, Answer(note="Mind the gap."))
        assert (await debate.wait()).status == "complete"
        with pytest.raises(InputError, match="No gate"):
            await moot.resume(paused.folder, Answer())
    assert len(provider.requests) == 3
    assert "Mind the gap." in provider.requests[-1].prompt


@on_both_loops
async def test_a_gate_callback_that_returns_no_answer_fails_the_debate_with_the_cause(loop):
    result = await loop.run("gated.toml", on_gate=lambda gate: True, **ASKED, **mine())
    assert result.status == "failed"
    assert "takes an Answer, not True" in result.reason


@on_both_loops
async def test_a_provider_that_misreports_its_progress_pauses_only_its_debate(loop):
    class Sloppy(ScriptedProvider):
        async def complete(self, request, progress):
            progress.content(None)
            return runtime.Reply("Yes.")

    async with loop.open(providers={"mine": ScriptedProvider(), "sloppy": Sloppy()}) as moot:
        result = await moot.run("vote", **ASKED | {"model": "sloppy"})
        assert (result.status, result.cause) == ("paused", "provider")
        assert "TypeError" in result.reason
        assert (await moot.run("vote", **ASKED)).status == "complete"


@on_both_loops
async def test_an_estimate_calls_no_model_and_writes_nothing(loop, tmp_path):
    provider = ScriptedProvider()
    settings = runtime.Settings(prices={"mine": runtime.Price(3, 15)})
    async with loop.open(providers={"mine": provider}, settings=settings) as moot:
        estimate = await moot.estimate("vote", parameters={"seats": 7}, **ASKED)
    assert estimate.turns == 7
    assert 0 < estimate.cost[0] <= estimate.cost[1]
    assert not provider.requests
    assert not (tmp_path / "debate-workspace").exists()


@on_both_loops
async def test_with_no_model_it_refuses_instead_of_using_the_embedded_one(loop):
    with pytest.raises(InputError, match="There is no model"):
        await loop.run("vote", question="Is it safe?")


def test_gates_are_automatic_by_default():
    result = runtime.run_debate_sync("gated.toml", **ASKED, **mine())
    answered = [e for e in read_journal(result.folder).events if isinstance(e, events.GateAnswered)]
    assert (result.status, [event.automatic for event in answered]) == ("complete", [True])


def test_one_value_stands_for_a_list_of_one(tmp_path):
    (tmp_path / "notes.md").write_text("Some notes.")
    given = {"documents": "notes.md", "cases": "Night: all is quiet", "constraints": "Be brief."}
    result = runtime.run_debate_sync("vote", **given, **ASKED, **mine())
    brief = read_journal(result.folder).events[0].setup.brief
    assert [each.name for each in (*brief.documents, *brief.cases)] == ["notes.md", "Night"]
    assert brief.constraints == ("Be brief.",)


def test_settings_come_from_a_named_file(tmp_path):
    (tmp_path / "mine.toml").write_text('model = "mine"')
    result = runtime.run_debate_sync("vote", settings="mine.toml", screen=False, **mine())
    assert {seat.model for seat in result.seats} == {"mine"}


def test_a_custom_check_sends_a_draft_back(tmp_path):
    (tmp_path / "gated.toml").write_text(GATED.format(checks='checks = ["custom:tone"]'))
    checks = {"tone": lambda text: "It is too polite."}
    result = runtime.run_debate_sync("gated.toml", custom_checks=checks, **ASKED, **mine())
    assert result.usage.calls["redo"] == 2
    assert any("too polite" in flag.text for flag in result.flags)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"qestion": "Why?"}, 'Unknown keyword "qestion". Did you mean "question"?'),
        ({"question": " "}, "The question is empty"),
        ({"question": 7}, "question: expected text"),
        ({"screen": "no"}, "screen: expected true or false"),
        ({"budget": "5"}, "budget: expected a number"),
        ({"gates": "atuo"}, 'Did you mean "auto"'),
        ({"seats": ["a=b"]}, "seats: expected"),
        ({"parameters": "seats=3"}, "parameters: expected a mapping"),
        ({"documents": {"a.md": "text"}}, "documents: expected paths or Uploads"),
        ({"documents": "-"}, "standard input"),
        ({"constraints": [1]}, "constraints: expected strings"),
        ({"out": ""}, "out: expected a path"),
        ({"on_gate": Answer()}, "on_gate: expected a function"),
        ({"providers": {"mine": ScriptedProvider}}, "providers: expected a mapping"),
        ({"custom_checks": {"slow": trio.sleep}}, "not async ones"),
    ],
)
def test_a_bad_keyword_is_refused_by_name_before_anything_is_written(given, message, tmp_path):
    with pytest.raises(InputError) as refusal:
        runtime.run_debate_sync("vote", **ASKED | mine() | given)
    assert message.lower() in str(refusal.value).lower()
    assert not (tmp_path / "debate-workspace").exists()


async def test_a_keyword_for_another_call_is_not_called_unknown():
    async with runtime.open_runtime() as moot:
        with pytest.raises(InputError, match="does not take question="):
            await moot.resume("run", question="Another?")


def test_the_wrong_loop_is_pointed_to_the_right_function():
    async def blocking():
        runtime.run_debate_sync("vote")

    with pytest.raises(InputError, match="run_debate_asyncio"):
        asyncio.run(runtime.run_debate("vote"))
    with pytest.raises(InputError, match="Use run_debate or"):
        trio.run(runtime.run_debate_asyncio, "vote")
    with pytest.raises(InputError, match="await run_debate"):
        trio.run(blocking)


def test_ctrl_c_cancels_a_blocking_call_and_arrives_unwrapped(tmp_path):
    def press(gate):
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        runtime.run_debate_sync("gated.toml", out="run", on_gate=press, **ASKED, **mine())
    assert stored(tmp_path / "run")["status"] == "cancelled"


@pytest.mark.parametrize("steps", range(0, 12, 2))
def test_an_asyncio_task_cancelled_at_any_step_leaves_no_debate_running(steps, tmp_path):
    async def main():
        script = Stalling()
        async with runtime.open_runtime_asyncio(**mine(script)) as moot:
            task = asyncio.create_task(moot.run("vote", out="run", **ASKED))
            for _ in range(steps):
                await asyncio.sleep(0.002)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert (script.waiting, len(asyncio.all_tasks())) == (0, 1)
            assert not moot._manager.running

    asyncio.run(main())


def test_result_json_reads_back_as_a_result():
    result = runtime.run_debate_sync("vote", **ASKED, **mine())
    assert msgspec.json.decode(result.to_json(), type=runtime.Result).id == result.id

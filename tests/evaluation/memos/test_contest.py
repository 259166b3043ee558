import json
import re

import pytest

from runtime.engine.manager import Hooks, open_manager
from runtime.engine.options import Options
from runtime.evaluation.memos.contest import Contest
from runtime.evaluation.publishing import publish_memos
from runtime.models.pool import Models
from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from runtime.settings import Price, Settings
from runtime.values.errors import InputError
from runtime.values.gates import Answer
from tests.support.cli import moot_here
from tests.support.debates import asks_for, fields, speaker
from tests.support.host import play

DEBATED, ALONE = "Take the slow road, in 5 days.", "Take the fast road, in 5 days."
PROTOCOL = """
format = 1
[seats.pro]
[[phases]]
id = "say"
speakers = "debaters"
sees = ["documents"]
prompt = "Argue."
gate = { kind = "note", question = "Anything to add?" }
[[phases]]
id = "decide"
speakers = "synthesizer"
sees = ["documents", "say"]
memo = "revised"
checks = ["figures"]
prompt = "Decide."
[verdict]
from = "decide"
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "road.toml").write_text(PROTOCOL)
    (tmp_path / "notes.md").write_text("The bridge is out. Drive 2 days, and sail 3 days.")
    for name in "ab":
        brief = f'question = "Which road to {name}?"\ndocuments = ["notes.md"]'
        (tmp_path / f"{name}.toml").write_text(brief)
    return tmp_path


def memos(request):
    return [block.body for block in request.blocks if block.label.startswith('case name="Memo')]


def for_the_debate(request):
    if DEBATED in memos(request)[0]:
        return {"answer": "A", "errors_in_a": [], "errors_in_b": ["No bridge."]}
    return {"answer": "B", "errors_in_a": ["No bridge."], "errors_in_b": []}


def script(judge=for_the_debate):
    def reply(request):
        if not request.schema:
            return fake_reply(request)
        changes = {"answer": ALONE, "calculations": ["2 days + 3 days = 5 days"]}
        if asks_for(request, "errors_in_a"):
            changes = judge(request)
        elif asks_for(request, "changed"):
            changes = changes | {"answer": DEBATED, "changed": "The debate changed all."}
        return json.dumps(fields(request, **changes))

    return reply


async def evaluate(folder, script, briefs="ab", note="", judge=None, **changes):
    provider, settings = ScriptedProvider(script), Settings(prices=dict.fromkeys("mn", Price(1, 1)))
    options = Options.of(model="m", screen=False, max_redos=0, **changes)
    paths = [folder / f"{name}.toml" for name in briefs]
    async with open_manager(Models(settings, dict.fromkeys("mn", provider))) as manager:
        contest = Contest(manager, folder / "road.toml", options, paths, folder / "out", judge)
        await contest.open()
        await contest.run(2)
        for run in contest.waiting if note else ():
            answering = Hooks(answers={"say": Answer(note=note)})
            await (await manager.resume(run, options, answering)).wait()
    return publish_memos(contest), provider.requests


async def test_a_memo_that_is_preferred_in_both_orders_wins(folder):
    scores, requests = await evaluate(folder, script())
    assert (scores.status, scores.wins) == ("complete", {"tested": 2, "single": 0})
    for brief in scores.briefs:
        assert {each.first for each in brief.judgments} == {"tested", "single"}
        errors = [each.errors for each in brief.judgments]
        assert errors == 2 * [{"tested": [], "single": ["No bridge."]}]
        assert (brief.memos["tested"].calls, brief.memos["single"].calls) == (2, 1)
        assert brief.memos["tested"].cost > brief.memos["single"].cost > 0
    assert len(requests) == 2 * (2 + 1 + 2)
    report = (folder / "out/evaluation.md").read_text()
    assert re.search(r"\| road +\| 2 of 2 +\| 0\.0 ", report)
    assert "- Error by one call: No bridge." in report
    assert await evaluate(folder, script()) == (scores, [])


async def test_what_a_judge_wrote_stays_text_in_the_report(folder):
    def judge(request):
        return for_the_debate(request) | {"reason": "~~~ <img src=x> \x1b[2J"}

    await evaluate(folder, script(judge), briefs="a")
    report = (folder / "out/evaluation.md").read_text()
    assert report.count("\n\\~~~ \\<img src=x> \ufffd[2J\n") == 2


async def test_a_judge_that_favours_the_first_memo_gives_no_win(folder):
    scores, _ = await evaluate(folder, script(lambda _: {"answer": "A"}), "a")
    assert (scores.scored, scores.wins) == (1, {"tested": 0, "single": 0})


async def test_the_judge_has_the_sources_and_two_memos_of_one_form(folder):
    _, requests = await evaluate(folder, script(), "a")
    (alone,) = (request for request in requests if speaker(request) == "adviser")
    assert alone.effort == "high"
    judged = [request for request in requests if speaker(request) == "judge"]
    assert memos(judged[0]) == memos(judged[1])[::-1]
    assert "The bridge is out." in judged[0].prompt
    a, b = (re.findall("^#.*", memo, re.MULTILINE) for memo in memos(judged[0]))
    assert "## Why" in a
    assert a == b
    assert all("2 days + 3 days = 5 days" in memo for memo in memos(judged[0]))
    assert "debate" not in "".join(memos(judged[0])).lower()


async def test_a_debate_waits_at_its_gate_and_the_judge_gets_the_note(folder):
    scores, requests = await evaluate(folder, script(), "a", "We have a boat.", gates="pause")
    assert (scores.status, scores.cause, scores.scored) == ("paused", "gate", 0)
    assert "adviser" in map(speaker, requests)
    scores, requests = await evaluate(folder, script(), "a", gates="pause")
    assert ["We have a boat." in request.prompt for request in requests] == [True, True]
    assert scores.briefs[0].notes == ("We have a boat.",)


async def test_a_waiting_gate_takes_its_default_once_gates_are_automatic(folder):
    await evaluate(folder, script(), "a", gates="pause")
    assert (await evaluate(folder, script(), "a"))[0].status == "complete"


async def test_a_run_without_a_memo_loses_unjudged(folder):
    def reply(request):
        return "Hm." if asks_for(request, "changed") else script()(request)

    scores, requests = await evaluate(folder, reply, "a")
    assert (scores.status, scores.wins) == ("complete", {"tested": 0, "single": 1})
    assert "judge" not in map(speaker, requests)


async def test_another_judge_and_a_repeated_brief_are_refused(folder):
    with pytest.raises(InputError, match="the same brief"):
        await evaluate(folder, script(), "aa")
    await evaluate(folder, script(), "a")
    with pytest.raises(InputError, match="differs in: judge"):
        await evaluate(folder, script(), "a", judge="n")


def test_the_host_gets_all_memos_at_once_and_then_all_judgments(folder):
    words = "eval a.toml b.toml --protocol road.toml --model host --no-screen --out out --json"
    for runs in (["tested", "single"], ["judge-1", "judge-2"]):
        ran = moot_here(*words.split(), cwd=folder)
        waiting = ran.json["waiting"]
        assert (ran.code, [run.rpartition("/")[2] for run in waiting]) == (3, 2 * runs), ran.err
        assert moot_here(*words.split(), cwd=folder).json == ran.json
        for run in waiting:
            assert f"task {folder / 'out' / run} --seat " in ran.err
            play(folder / "out" / run)
    ran = moot_here(*words.split(), cwd=folder)
    assert (ran.code, ran.json["scored"], ran.json["waiting"]) == (0, 2, []), ran.err

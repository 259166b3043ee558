"""Questions, revisits and forks that add a fact, through the library."""

import json
import shutil
from pathlib import Path

import pytest
import trio

from runtime import InputError, Price, ScriptedProvider, Settings, Upload, open_runtime
from runtime.engine.follow_up import Wish
from runtime.journal import events as ev
from runtime.journal.reading import read_journal
from runtime.models.testing.scripted import fake_reply
from runtime.protocols.language.loading import bundled, load_inline
from runtime.protocols.results.record import Record
from tests.support.changes import GUARD, answer, finding, ruling, seats, with_a_change
from tests.support.debates import asks_for, debate, fields, speaker
from tests.support.full_length import on_claude
from tests.support.reports import STRONG
from tests.support.runs import PROTOCOL

SMALL = PROTOCOL.replace('"Open your case."', '"Open your case."\nsees = ["documents"]')
LATE = f"""{SMALL}
[[phases]]
id = "summary"
speakers = ["synthesizer"]
prompt = "Sum it up."
"""
OWN = f"""{SMALL}
[revisit]
verdict = {{ from = "again" }}

[[revisit.phases]]
id = "again"
speakers = "synthesizer"
sees = ["documents", "earlier:verdict"]
prompt = "Rule again."
output.answer = {{}}
"""
FACT = "The inventory takes eighty hours to build by hand."
FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


def prompt(request):
    return "\n".join(f"{block.label}\n{block.body}" for block in request.blocks)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Bench:
    def __init__(self, folder):
        self.folder, self.requests, self.replies = folder, [], {}
        self.seats = None

    def script(self, request):
        self.requests.append(request)
        if self.seats:
            return self.seats(request)
        if "Attack their case" in prompt(request):
            to = prompt(request).split("This message goes to ")[1].split()[0]
            return f"Secret of {speaker(request)} for {to}, which nobody else may ever get to read."
        for name, reply in self.replies.items():
            if asks_for(request, name):
                return json.dumps(fields(request, **reply))
        return fake_reply(request)

    async def debate(self, protocol=SMALL, text=FACT, **keywords):
        keywords = {"model": "scripted", "screen": False, "review": False} | keywords
        documents = Upload("plan.md", text.encode())
        out = self.folder / "run"
        result = await self.runtime.run(
            protocol, question="Migrate?", documents=documents, out=out, **keywords
        )
        self.requests.clear()
        return result

    async def finish(self, begun):
        self.requests.clear()
        return await (await begun).wait()


@pytest.fixture
async def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    bench = Bench(tmp_path)
    providers = {"scripted": ScriptedProvider(bench.script)}
    settings = Settings(prices={"scripted": Price(4, 20)})
    async with open_runtime(settings=settings, providers=providers) as bench.runtime:
        yield bench


def cite(*passages, found="answered", answer="It is the plan's figure [1]."):
    citations = [{"passage": each, "shows": "the figure"} for each in passages]
    return {"found": {"citations": citations, "found": found, "answer": answer}}


async def test_a_question_takes_one_call_and_its_citations_are_checked(bench):
    run = await bench.debate()
    before = files(run.folder)
    bench.replies = cite(FACT, "Secret of ant for bee, which nobody", "It takes ninety days or so")
    result = await bench.finish(bench.runtime.ask(run.folder, "Why 80 hours?"))
    assert len(bench.requests) == 1
    assert (result.parent.id, result.parent.kind) == (run.id, "ask")
    assert (result.parent.answer, result.parent.reused_turns) == (run.verdict.answer, run.turns)
    assert [each.item for each in result.evidence] == [
        "document/plan.md",
        f"{run.id}/clash/1/ant/to/bee",
        "",
    ]
    text = (result.folder / result.printed).read_text()
    assert f"1. “{FACT}” (plan.md, line 1)" in text
    assert "3. “It takes ninety days or so” **(not found in the record)**" in text
    assert "decision.md" not in result.files
    assert files(run.folder) == before
    shutil.rmtree(run.folder)
    assert (await bench.runtime.replay(result.folder)).faithful


@pytest.mark.parametrize(
    ("reply", "warning"),
    [
        (cite(found="not in the record"), "The record does not answer this."),
        (cite("Words that nobody ever wrote down"), "No passage of the record was found"),
    ],
)
async def test_an_answer_that_the_record_does_not_hold_says_so_first(bench, reply, warning):
    run, bench.replies = await bench.debate(), reply
    result = await bench.finish(bench.runtime.ask(run.folder, "Who pays?"))
    assert warning in (result.folder / "answer.md").read_text().split("\n\n")[1]


async def test_a_seat_answers_from_what_reached_it_alone(bench):
    run = await bench.debate()
    await bench.finish(bench.runtime.ask(run.folder, "Why?", seat="Ant"))
    [request] = bench.requests
    assert speaker(request) == "ant"
    assert "Secret of bee for ant" in prompt(request)
    assert "Secret of ant for cat" in prompt(request)
    assert "Secret of bee for cat" not in prompt(request)


async def test_questions_at_once_both_survive_and_the_next_sees_them(bench, tmp_path):
    run = await bench.debate()

    async def ask(question, **keywords):
        await bench.finish(bench.runtime.ask(run.folder, question, **keywords))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(ask, "Why blue?")
        nursery.start_soon(lambda: ask("Why green?", out=tmp_path / "far/away"))
    await ask("And then?")
    assert all(f"asked: Why {each}?" in prompt(bench.requests[0]) for each in ("blue", "green"))


async def test_a_question_reuses_the_digests_of_long_research(bench):
    run = await bench.debate(text=f"{FACT}\n\n" * 6000)
    assert run.usage.calls["digest"]
    result = await bench.finish(bench.runtime.ask(run.folder, "Why?"))
    assert result.usage.calls == {"turn": 1}
    assert 'digest name="plan.md"' in prompt(bench.requests[0])


@pytest.mark.parametrize(
    ("outcome", "opening"),
    [("reversed", "The decision is reversed."), ("stands", "The decision stands.")],
)
async def test_a_revisit_is_one_round_and_its_memo_opens_with_the_change(bench, outcome, opening):
    run = await bench.debate()
    before = files(run.folder)
    bench.replies = {"outcome": {"outcome": outcome, "update": "The vendor has left."}}
    newer = Upload("plan.md", b"The plan is late.")
    result = await bench.finish(bench.runtime.revisit(run.folder, "No vendor.", documents=newer))
    first = [r for r in bench.requests if "sent back" not in prompt(r)]
    assert sorted(map(speaker, first)) == ["ant", "bee", "cat", "synthesizer"]
    for seen in map(prompt, first):
        assert all(each in seen for each in (FACT, "No vendor.", "The plan is late."))
        assert run.verdict.answer in seen
        assert "Secret of" not in seen
    memo = (result.folder / "decision.md").read_text()
    assert memo.split("\n\n")[2] == f"{opening} The vendor has left."
    assert f"A revisit of {run.id}." in memo
    changes = ("Added the note “No vendor.”", "Added the document plan.md (2).")
    assert result.parent.changes == changes
    assert files(run.folder) == before
    assert (await bench.runtime.replay(result.folder)).faithful


async def test_a_revisit_resumes_and_can_be_followed_up_in_its_turn(bench):
    run = await bench.debate()
    paused = await bench.finish(bench.runtime.revisit(run.folder, "First news.", budget=0))
    assert paused.cause == "budget"
    first = await bench.finish(bench.runtime.resume(paused.folder, budget=10))
    second = await bench.finish(bench.runtime.revisit(first.folder, "Second news."))
    assert second.parent.id == first.id
    news = next(b.body for b in bench.requests[0].blocks if "what is new" in b.label)
    assert news.endswith(
        ":\n- message from the requester (2)\n\nThe requester writes: Second news."
    )
    await bench.finish(bench.runtime.ask(second.folder, "Why?"))
    assert all(each in prompt(bench.requests[0]) for each in ("Secret of bee", "First news."))


async def test_a_revisit_of_four_position_costs_at_most_a_third(autojump_clock):
    first, _ = await on_claude("four_position", 10_000)
    wish = Wish("revisit", "The vendor has left.")
    again, _ = await on_claude("four_position", 0, parent=first.events, wish=wish)
    assert (again.result.status, again.result.turns) == ("complete", 5)
    assert 0 < again.result.usage.cost <= first.result.usage.cost / 3


async def test_a_protocol_can_declare_its_own_revisit(bench):
    run = await bench.debate(OWN)
    again = await bench.finish(bench.runtime.revisit(run.folder, "News."))
    await bench.finish(bench.runtime.revisit(again.folder, "More news."))
    assert ["Rule again." in prompt(request) for request in bench.requests] == [True]
    with pytest.raises(InputError, match=r'revisit: phases.again.sees: unknown part .* "verdit"'):
        load_inline(OWN.replace("earlier:verdict", "earlier:verdit"))


async def test_bad_input_is_refused_before_any_call_and_leaves_no_folder(bench, tmp_path):
    run = await bench.debate(gates="pause")
    ask, revisit = bench.runtime.ask, bench.runtime.revisit
    with pytest.raises(InputError, match="paused, and has no verdict"):
        await ask(run.folder, "Why?")
    await bench.finish(bench.runtime.resume(run.folder))
    asked = await bench.finish(ask(run.folder, "Why?"))
    bench.requests.clear()
    before = set(tmp_path.iterdir())
    for cause, attempt in {
        "question is empty": lambda: ask(run.folder, " "),
        'Unknown seat "bea"': lambda: ask(run.folder, "Why?", seat="bea"),
        f"Name the debate itself: {run.id}": lambda: ask(asked.folder, "Why?"),
        "note is empty": lambda: revisit(run.folder, " ", documents=Upload("a.md", b"a")),
        "nothing new": lambda: revisit(run.folder),
        "absent.md": lambda: revisit(run.folder, "News.", documents=tmp_path / "absent.md"),
    }.items():
        with pytest.raises(InputError, match=cause):
            await attempt()
    assert (bench.requests, set(tmp_path.iterdir())) == ([], before)


@pytest.mark.parametrize("name", sorted(p.name for p in FORMAT_1.iterdir() if p.is_dir()))
async def test_a_run_that_the_release_stored_can_be_asked_and_revisited(bench, tmp_path, name):
    run = shutil.copytree(FORMAT_1 / name, tmp_path / name)
    before = files(run)
    for begun in (bench.runtime.ask, bench.runtime.revisit):
        result = await bench.finish(begun(run, "What of the budget?", model="scripted"))
        assert result.status == "complete"
        assert "template" not in {flag.kind for flag in result.flags}
        assert result.parent.reused_turns
    assert files(run) == before


async def test_a_fork_names_its_parent_its_cut_its_change_and_what_it_reused(bench):
    run = await bench.debate()
    late = Upload("late.md", b"The vendor has left.")
    fork = await bench.runtime.fork(run.folder, "closing/2", documents=late, constraints="Cheap.")
    result = await fork.wait()
    assert all("The vendor has left." in prompt(request) for request in bench.requests)
    parent = result.parent
    assert (parent.id, parent.kind, parent.at) == (run.id, "fork", "closing/2")
    assert parent.changes == ("Added the constraint “Cheap.”", "Added the document late.md.")
    assert (parent.reused_turns, parent.reused_calls, len(bench.requests)) == (12, 12, 4)
    own = [event.cost for event in fork.history() if isinstance(event, ev.ModelCall)][12:]
    assert result.usage.cost - parent.reused_cost == pytest.approx(sum(own), abs=1e-5)
    assert not [flag for flag in result.flags if flag.alert]
    assert (await bench.runtime.replay(result.folder)).faithful


@pytest.mark.parametrize(
    ("added", "named"),
    [({"constraints": "No budget."}, "No budget."), ({"documents": Upload("b.md", b"b")}, "b.md")],
)
async def test_a_fork_whose_verdict_never_saw_its_new_fact_is_alerted(bench, added, named):
    run = await bench.debate(LATE)
    result = await bench.finish(bench.runtime.fork(run.folder, "summary", **added))
    alert = result.flags[0]
    assert (alert.kind, alert.alert, alert.phase) == ("unseen_fact", True, "ruling")
    assert named in alert.text
    assert alert.text in (result.folder / "decision.md").read_text()
    assert (await bench.runtime.diff(run.folder, result.folder)).warnings == (f"B: {alert.text}",)


@pytest.mark.parametrize(("status", "fails"), [("fixed", False), ("open", True), (None, True)])
async def test_a_review_s_revisit_says_what_became_of_each_finding(
    bench, tmp_path, monkeypatch, status, fails
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    repo, ids = with_a_change(tmp_path / "repo"), ("reviewer_a-1", "reviewer_b-1")
    found = {"reviewer_a": [finding()], "reviewer_b": [finding(title="Reports crash")]}
    bench.seats = seats(
        found, {ids[1]: answer("refute", GUARD)}, {ids[1]: ruling("dismiss", GUARD)}
    )
    given = {"diff": "main...work", "root": repo.path}
    run = await bench.runtime.run(
        "review", model="scripted", out=tmp_path / "run", parameters={"fail_on": "high"}, **given
    )
    guard = "return sum(values) / max(len(values), 1)"
    repo.commit({"stats.py": f"def mean(values):\n    {guard}\n"})
    place = {"file": "stats.py", "start": 2, "end": 2, "code": guard}
    statuses = [
        {"id": id, "reason": "I traced it.", "evidence": [place], "status": each}
        for id, each in zip(ids, (status, "dismissed"), strict=True)
        if each
    ]
    bench.seats = lambda _: {"statuses": statuses}
    for _ in range(2):  # A revisit of a revisit is still about the review's findings.
        run = await bench.finish(bench.runtime.revisit(run.folder, **given))
        seen = prompt(bench.requests[0])
        assert seen.count('document name="diff/') == 1
        assert all(each in seen for each in (guard, *ids))
        assert len(bench.requests) == (1 if status else 2)
        assert run.verdict.answer == f"{int(not fails)} fixed, {int(fails)} open, 1 dismissed."
        assert run.verdict.fails == fails
        assert "template" not in {flag.kind for flag in run.flags}
        comment = (run.folder / "comment.md").read_text()
        assert f"### {(status or 'open').capitalize()}: The mean of nothing raises" in comment
        assert "### Still dismissed: Reports crash" in comment
    assert (await bench.runtime.replay(run.folder)).faithful


@pytest.mark.parametrize("name", bundled())
async def test_every_bundled_protocol_can_be_asked_and_revisited(name):
    parent = (await debate(name, gates="auto")).events
    for wish in (Wish("ask", "Why?"), Wish("revisit", "Are you sure?")):
        run = await debate(name, parent=parent, wish=wish)
        assert (run.result.status, run.flags("template")) == ("complete", [])


async def test_the_release_s_four_position_forked_at_its_summary_is_alerted(bench, tmp_path):
    run = shutil.copytree(FORMAT_1 / "four_position", tmp_path / "run")
    fork = bench.runtime.fork(run, "consolidation", constraints="It is banned.", model="scripted")
    result = await bench.finish(fork)
    assert (result.flags[0].kind, result.flags[0].phase) == ("unseen_fact", "synthesis")
    assert "never saw" in (result.folder / result.summary).read_text()


def test_reused_turns_are_counted_as_the_runs_own_are():
    """This fork is cut after its last round, and its lead has had turns too."""
    result = Record(read_journal(STRONG).events).result
    assert (result.parent.reused_turns, result.turns) == (33, 34)

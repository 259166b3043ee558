"""Forking, replaying and comparing runs through the library, on trio and on asyncio."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

import runtime
from runtime import Answer, InputError, MootError, ScriptedProvider, Text, events
from runtime.journal.codec import Codec
from runtime.journal.reading import read_journal
from tests.api.test_library import ASKED, GATED, mine, on_both_loops


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gated.toml").write_text(GATED.format(checks=""))
    Path("other.toml").write_text(GATED.format(checks="").replace("Rule.", "Decide."))


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def age(folder):
    """Make the recorded requests look as if an older release had worded them."""
    codec, lines = Codec(), []
    for event in read_journal(folder).events:
        if isinstance(event, events.ModelCall):
            request = replace(event.request, system=Text("Older."))
            event = replace(event, request=request, digest=request.digest)
        lines.append(codec.encode(event) + b"\n")
    (folder / "journal.jsonl").write_bytes(b"".join(lines))


@on_both_loops
async def test_a_fork_pays_only_for_what_follows_the_cut_and_a_diff_shows_why(loop):
    provider = ScriptedProvider()
    async with loop.open(providers={"mine": provider}) as moot:
        first = await moot.run("gated.toml", **ASKED, out="runs/first")
        before, paid = files(first.folder), len(provider.requests)
        fork = await moot.fork(first.folder, "ruling", constraints="Cheap.", protocol="other.toml")
        second = await fork.wait()
        comparison = await moot.diff(first.folder, str(second.folder))
    [asked] = provider.requests[paid:]
    assert "Cheap." in asked.prompt
    assert "Decide." in asked.prompt
    assert (second.status, second.folder.parent) == ("complete", first.folder.parent)
    assert not [flag for flag in second.flags if flag.kind == "changed_request"]
    assert files(first.folder) == before
    assert fork.history() == read_journal(second.folder).events
    assert (comparison.a, comparison.b) == (first.id, second.id)
    assert [change.name for change in comparison.inputs] == ["constraints", "protocol"]
    assert comparison.shared >= 3


@on_both_loops
async def test_a_fork_with_an_answer_is_cut_at_the_gate(loop):
    async with loop.open(**mine()) as moot:
        first = await moot.run("gated.toml", **ASKED)
        fork = await moot.fork(first.folder, "opening", Answer(note="Again."), out="fork")
        await fork.wait()
        comparison = await moot.diff(first.folder, "fork")
    assert (comparison.shared, comparison.parting.b.type) == (2, "gate")


@on_both_loops
async def test_a_damaged_journal_forks_only_with_salvage(loop):
    async with loop.open(**mine()) as moot:
        first = await moot.run("gated.toml", **ASKED)
        journal = first.folder / "journal.jsonl"
        journal.write_bytes(journal.read_bytes().replace(b"ruling/1", b"ruling/9", 1))
        with pytest.raises(InputError, match="salvage"):
            await moot.fork(first.folder, "opening")
        saved = await (await moot.fork(first.folder, None, salvage=True)).wait()
    assert saved.verdict.answer == first.verdict.answer


@on_both_loops
async def test_a_refused_fork_names_its_field_and_leaves_no_folder(loop):
    refused = {
        "at": {"at": "nowhere"},
        "answer": {"at": "opening", "answer": "yes"},
        "protocol": {"at": "ruling", "parameters": {"rounds": 2}},
        "budget": {"at": "ruling", "budget": -1},
        "seats": {"at": "ruling", "seats": {"nobody": "mine"}},
    }
    async with loop.open(**mine()) as moot:
        first = await moot.run("gated.toml", **ASKED)
        for field, keywords in (*refused.items(), ("at", {"at": None})):
            with pytest.raises(InputError) as refusal:
                await moot.fork(first.folder, out="fork", **keywords)
            assert refusal.value.field == field
    assert not (first.folder.parents[1] / "fork").exists()
    with pytest.raises(MootError, match="closed"):
        await moot.diff(first.folder, first.folder)


@on_both_loops
async def test_a_replay_needs_no_model_and_writes_only_to_out(loop):
    first = await loop.run("gated.toml", **ASKED, **mine())
    whole = files(first.folder)
    (first.folder / "result.json").unlink()
    (first.folder / "transcript.md").write_text("Mine.")
    before = files(first.folder)
    async with loop.open() as moot:
        same = await moot.replay(first.folder)
        other = await moot.replay(first.folder, protocol="other.toml")
        part = await moot.replay(first.folder, until=read_journal(first.folder).events[0].seq)
        await moot.replay(first.folder, out="again")
    assert (same.faithful, same.calls, part.calls) == (True, 3, 0)
    assert (same.missing, same.edited) == (("result.json",), ("transcript.md",))
    assert same.files["result.json"] == whole["result.json"]
    [mismatch] = other.mismatches
    assert (other.faithful, other.protocol) == (False, Path("other.toml"))
    assert "Decide." in mismatch.request.prompt
    assert (files(first.folder), files("again")) == (before, whole)


@on_both_loops
async def test_changed_requests_are_flagged_once_when_a_run_goes_on_and_never_by_a_replay(loop):
    async with loop.open(**mine()) as moot:
        paused = await moot.run("gated.toml", **ASKED, gates="pause")
        age(paused.folder)
        before = files(paused.folder)
        assert len((await moot.replay(paused.folder)).mismatches) == 2
        assert files(paused.folder) == before
        await (await moot.resume(paused.folder, gates="pause")).wait()
        result = await (await moot.resume(paused.folder, Answer())).wait()
        assert not (await moot.replay(paused.folder)).edited
    stored = json.loads((result.folder / "result.json").read_text())["flags"]
    assert [flag.kind for flag in result.flags].count("changed_request") == 1
    assert "changed_request" in [flag["kind"] for flag in stored]


async def test_an_example_is_written_in_the_current_folder_and_not_beside_its_documents(tmp_path):
    result = await runtime.run_debate("judged", model="mine", **mine())
    (journal,) = tmp_path.rglob("journal.jsonl")
    started = read_journal(journal.parent).events[0]
    assert (started.id, bool(started.setup.brief.documents)) == (result.id, True)

import json
import shutil

import pytest
import trio
from msgspec.structs import replace

from runtime.journal import events as ev
from runtime.protocols.language import loading
from tests.support.cli import moot_here
from tests.support.runs import CALLS


def test_it_rebuilds_the_run_byte_for_byte_from_the_journal_alone(done):
    files = done.files()
    (done.folder / "small.toml").unlink()
    ran = moot_here("replay", "run", "--out", "again", "--strict", cwd=done.folder)
    assert ran.code == 0
    assert f"Replayed {CALLS} model calls" in ran.out
    assert done.files("again") == done.files() == files


def test_it_puts_back_missing_files_and_leaves_edited_ones(done):
    files = done.files()
    (done.folder / "run/result.json").unlink()
    (done.folder / "run/transcript.md").write_text("My notes.")
    ran = done.moot("replay", "run")
    assert (ran.code, done.files()) == (0, files | {"transcript.md": b"My notes."})
    assert "left alone: transcript.md" in ran.out
    assert done.moot("replay", "run", "--strict").code == 1


def test_it_never_writes_over_another_folder(done):
    files = done.files()
    assert (done.moot("replay", "run", "--out", "run").code, done.files()) == (2, files)


def test_a_paused_run_replays_to_its_paused_workspace(bench):
    bench.run("--gates", "pause")
    assert bench.moot("replay", "run", "--out", "again", "--strict").code == 0
    assert bench.files("again") == bench.files()


def test_a_journal_without_an_end_always_gives_the_same_incomplete_workspace(done):
    done.crash("clash")
    for flags in ((), ("--out", "one"), ("--out", "two")):
        assert done.moot("replay", "run", "--strict", *flags).code == 0
    assert list(done.files()) == ["journal.jsonl"]
    assert done.files("one") == done.files("two")
    assert b"incomplete" in done.files("one")["transcript.md"]


def test_a_changed_prompt_shows_the_first_request_that_differs(done):
    changed = done.protocol("new.toml", "Attack their case.", "Praise their case.")
    first = next(call for call in done.events(ev.ModelCall) if call.phase == "clash")
    ran = done.moot("replay", "run", "--protocol", changed, "--out", "again")
    assert (ran.code, done.files("again")) == (0, done.files())
    assert f"6 recorded requests would differ. The first is {first.key}" in ran.out
    assert "\n-Attack their case." in ran.out
    assert "\n+Praise their case." in ran.out
    assert done.moot("replay", "run", "--protocol", changed, "--strict").code == 1


def test_the_run_s_own_parameters_are_no_difference(bench):
    bench.run("--yes", "--set", "rounds=1")
    assert bench.moot("replay", "run", "--protocol", "small.toml", "--strict").code == 0


@pytest.mark.parametrize(("bundled", "code"), [(True, 1), (False, 0)])
def test_it_notices_when_a_bundled_protocol_has_changed(done, monkeypatch, bundled, code):
    monkeypatch.setattr(loading, "BUNDLED", done.folder)
    done.amend(bundled=bundled)
    assert done.moot("replay", "run", "--strict").code == 0
    done.protocol("small.toml", "Rule on it.", "Decide it.")
    ran = done.moot("replay", "run", "--strict")
    assert (ran.code, "+Decide it." in ran.out) == (code, bundled)
    assert "5 of 5 files" in ran.out


def test_a_run_knows_whether_its_protocol_was_bundled(done):
    shutil.copy(loading.locate("vote"), done.folder / "vote.toml")
    for name, bundled in (("vote", True), ("vote.toml", False)):
        done.moot(name, "--question", "Is it?", "--budget", "0", "--out", str(bundled))
        assert done.events(run=str(bundled))[0].setup.bundled is bundled


def test_a_recorded_call_that_the_actors_never_come_to_is_reported(done):
    lost = "closing/2/bee"
    done.rewrite(
        lambda e: replace(e, key="gone") if isinstance(e, ev.ModelCall) and e.key == lost else e
    )
    ran = done.moot("replay", "run", "--strict")
    assert ran.code == 1
    assert "never came to 2 recorded calls: gone, ruling/1/synthesizer." in ran.out
    assert "ends otherwise" in ran.out


def test_until_stops_after_a_phase_or_an_event(done):
    ran = done.moot("replay", "run", "--until", "clash", "--out", "part", "--strict")
    assert (ran.code, "clash/1/ant/to/bee" in ran.out, "closing" in ran.out) == (0, True, False)
    assert json.loads(done.files("part")["result.json"])["turns"] == 9
    second = done.events(ev.ModelCall)[1].seq
    assert "Replayed 2 model calls" in done.moot("replay", "run", "--until", second).out
    for point in ("0", "9999", "clsh", "²"):
        assert done.moot("replay", "run", "--until", point).code == 2


def test_step_shows_whole_texts_for_as_long_as_enter_is_pressed(done):
    ran = done.moot("replay", "run", "--step", stdin="\n" * 5 + "c\n")
    assert ran.code == 0
    assert "| Open your case." in ran.out
    assert "| Rule on it." not in ran.out
    assert "Rule on it." in ran.out


def test_ctrl_c_inside_a_nursery_is_an_interruption_and_no_traceback(done, monkeypatch):
    async def interrupted(events):
        async with trio.open_nursery():
            raise KeyboardInterrupt

    monkeypatch.setattr("runtime.engine.replay.replay", interrupted)
    ran = done.moot("replay", "run")
    assert (ran.code, ran.last_line) == (130, "Interrupted.")

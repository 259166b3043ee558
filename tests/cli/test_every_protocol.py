"""Each command that takes a protocol or a run, on every bundled protocol in every mode."""

import pytest

from runtime.cli import COMMANDS
from runtime.models.registry import PROVIDERS, Kind
from runtime.models.testing.scripted import ScriptedProvider
from runtime.protocols.language.loading import bundled, load
from runtime.settings import Price
from tests.support.cli import example_flags, moot_here

MODES = [(name, mode) for name in bundled() for mode in load(name).modes or [""]]
QUICKEST = ("judged", "")
MODEL = ("--model", "scripted")


@pytest.fixture
def moot(monkeypatch, tmp_path):
    """Runs a command that must succeed, and gives its output."""
    row = Kind(
        form="scripted",
        create=lambda spec, context: ScriptedProvider(),
        missing=lambda spec, settings: "",
        needs_model=False,
        plain=lambda spec: True,
        price=Price(0, 0),
    )
    monkeypatch.setitem(PROVIDERS, "scripted", row)

    def succeeding(*args):
        ran = moot_here(*args, cwd=tmp_path)
        assert ran.code == 0, (args, ran.err)
        return ran

    return succeeding


def test_no_command_is_left_out_unawares():
    here = {"check", "run", "inspect", "replay", "resume", "fork", "diff", "view", "accept", "eval"}
    with_tests_of_their_own = {"list", "new", "doctor", "task", "reply", "serve", "mcp", "worker"}
    with_tests_of_their_own |= {"runs", "ask", "revisit"}
    assert set(COMMANDS) == here | with_tests_of_their_own


@pytest.mark.parametrize(("name", "mode"), MODES)
def test_the_plan_shows_every_phase(moot, name, mode):
    flags = ["--mode", mode] if mode else []
    plan, drawing = (moot("check", name, *flags, *more).out for more in ([], ["--mermaid"]))
    for index, phase in enumerate(load(name, mode).phases):
        assert f"  {index + 1}. {phase.id}" in plan
        assert f"  p{index}[" in drawing
    assert (
        moot(name, *flags, *MODEL, *example_flags(name), "--dry-run", "--json").json["mode"] == mode
    )


def test_a_phase_that_is_switched_off_is_shown_so_and_leaves_no_memory(moot, tmp_path):
    off = '[[phases]]\nid = "warm_up"\nspeakers = "debaters"\nprompt = "Begin."\nwhen = false\n'
    on = '[[phases]]\nid = "vote"\nspeakers = "debaters"\nprompt = "Vote."\noutput.answer = {}\n'
    head = 'seats.voter.count = 3\nverdict = { from = "vote", tally = true }\n'
    (tmp_path / "p.toml").write_text(head + off + on)
    plan = moot("check", "p.toml").out
    assert "  1. warm_up: switched off\n  2. vote: 3 turns" in plan
    assert "remembers" not in plan
    assert "Warm up: switched off" in moot("check", "p.toml", "--mermaid").out


@pytest.mark.parametrize(
    ("name", "mode"),
    [pytest.param(*each, marks=() if each == QUICKEST else pytest.mark.slow) for each in MODES],
)
def test_a_run_can_be_read_replayed_forked_and_measured(moot, tmp_path, name, mode):
    flags, protocol = ["--mode", mode] if mode else [], load(name, mode)
    result = moot(
        name, *flags, *MODEL, *example_flags(name), "--yes", "--out", "run", "--json"
    ).json
    assert result["status"] == "complete"
    for view in ([], ["--costs"], ["--mailbox", protocol.debaters[0]]):
        assert moot("inspect", "run", *view).out
    moot("replay", "run", "--strict")
    assert moot("resume", "run", "--json").json["verdict"] == result["verdict"]
    moot("fork", "run", "--at", protocol.verdict.source[0], "--yes", "--out", "fork")
    assert moot("diff", "run", "fork").out
    moot("view", "run", "--no-open", "--out", "report.html")
    assert "<html" in (tmp_path / "report.html").read_text()
    moot("accept", "run")
    (tmp_path / "items.csv").write_text("question,answer,evidence\nIs it so?,yes,It is so.\n")
    measure = ("items.csv", "--protocol", name, "--evidence-column", "evidence", "--out", "eval")
    moot("eval", *measure, *flags, *MODEL)
    assert (tmp_path / "eval/evaluation.json").is_file()

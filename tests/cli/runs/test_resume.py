import json

import pytest
from msgspec.structs import replace

from runtime.journal import events as ev
from runtime.values.text import Text
from tests.support.runs import CALLS

HAIKU = "anthropic:claude-haiku-5-5"


def test_a_crashed_run_pays_only_for_what_is_not_recorded(done):
    transcript = done.files()["transcript.md"]
    done.crash("clash", torn=b'{"type":"model_c')
    ran = done.moot("resume", "run")
    assert ran.code == 0
    assert "torn last line (16 bytes)" in ran.err
    assert len(done.fake.requests) == CALLS - 4
    assert done.files()["transcript.md"] == transcript


def test_an_answer_is_checked_before_anything_is_appended_and_then_reaches_later_turns(bench):
    assert bench.run("--gates", "pause").code == 3
    before = bench.files()
    for answer, complaint in [
        ("yes", "cannot be read"),
        ("[]", "cannot be read"),
        ('{"nota": "x"}', "nota"),
        ('{"edits": {"a": "b"}}', "does not take `edits`"),
    ]:
        ran = bench.moot("resume", "run", "--answer", answer)
        assert (ran.code, bench.files()) == (2, before)
        assert complaint in ran.err
    assert bench.moot("resume", "run", "--answer", '{"note": "Mind the gap."}').code == 0
    assert all("Mind the gap." in request.prompt for request in bench.fake.requests)
    assert [gate.automatic for gate in bench.events(ev.GateAnswered)] == [False]


def test_an_answer_needs_an_open_gate(done):
    ran = done.moot("resume", "run", "--answer", "{}")
    assert ran.code == 2
    assert "No gate" in ran.err


def test_a_finished_run_is_reported_and_left_alone(done):
    (done.folder / "run/transcript.md").write_text("My notes.")
    before = done.files()
    ran = done.moot("resume", "run", "--json")
    assert (ran.code, done.fake.requests, done.files()) == (0, [], before)
    assert ran.json == json.loads(before["result.json"])


def test_a_run_that_died_while_writing_its_workspace_writes_it(done):
    files = done.files()
    done.rewrite(lambda e: None if isinstance(e, ev.FileWritten | ev.RunClosed) else e)
    (done.folder / "run/result.json").write_text("{}")
    assert done.moot("resume", "run").code == 0
    assert (done.files()["result.json"], done.fake.requests) == (files["result.json"], [])


def test_a_spent_budget_pauses_until_it_is_raised(bench):
    assert bench.run("--yes", "--budget", "0").code == 3
    assert bench.moot("resume", "run", "--json").json["cause"] == "budget"
    assert bench.moot("resume", "run", "--budget", "10").code == 0
    assert len(bench.fake.requests) == CALLS


def test_an_outage_pauses_and_another_model_finishes(bench):
    bench.fake.faults = lambda body: "404" if "opus" in body["model"] else None
    paused = bench.run("--yes", "--json")
    assert (paused.code, paused.json["cause"]) == (3, "provider")
    assert bench.moot("resume", "run", "--lead-model", HAIKU).code == 0
    assert [request.model for request in bench.fake.requests] == ["claude-haiku-5-5"]


def test_a_run_goes_on_without_a_seat_whose_provider_is_gone(bench):
    assert bench.run("--yes", "--seat", "cat=anthropic:claude-gone").code == 3
    ran = bench.moot("resume", "run", "--without", "cat", "--json")
    assert (ran.code, ran.json["status"]) == (4, "degraded")
    assert bench.moot("replay", "run", "--strict").code == 0


def test_tools_that_are_not_permitted_again_are_named(bench):
    (bench.folder / "src").mkdir()
    assert bench.run("--gates", "pause", "--root", "src").code == 3
    assert (
        "not permitted" not in bench.moot("resume", "run", "--gates", "pause", "--root", "src").err
    )
    assert "not permitted now: " in bench.moot("resume", "run").err
    assert not any("tools" in request.body for request in bench.fake.requests)


def test_a_changed_request_is_shown_and_fails_only_under_strict(done):
    def older(event):
        if not isinstance(event, ev.ModelCall):
            return event
        request = replace(event.request, system=Text("An older system prompt."))
        return replace(event, request=request, digest=request.digest)

    done.crash("clash")
    done.rewrite(older)
    before = done.files()
    strict = done.moot("resume", "run", "--strict")
    assert (strict.code, done.files(), done.fake.requests) == (1, before, [])
    ran = done.moot("resume", "run")
    assert (ran.code, len(done.fake.requests)) == (0, CALLS - 4)
    assert "-An older system prompt." in ran.err
    assert "Flag: When the run went on" in ran.out


@pytest.mark.parametrize("flags", [("--without", "dog"), ("--budget", "-1"), ("--commit",)])
def test_a_bad_flag_appends_nothing(done, flags):
    done.crash("clash")
    before = done.files()
    assert (done.moot("resume", "run", *flags).code, done.files()) == (2, before)

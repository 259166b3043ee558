import json

import pytest

from runtime.journal import events as ev
from tests.support.runs import CALLS


def fork(bench, *flags, out="fork"):
    return bench.moot("fork", "run", "--out", out, *flags)


def test_a_constraint_applies_after_the_cut_and_what_came_before_is_free(done):
    original = done.files()
    ran = fork(done, "--at", "closing", "--constraint", "No new tools.", "--json")
    assert (ran.code, len(done.fake.requests), done.files()) == (0, 7, original)
    assert all("No new tools." in request.prompt for request in done.fake.requests)
    assert "Reusing 9 model calls for free" in ran.err
    [resumed] = done.events(ev.RunResumed, "fork")
    assert ran.json["id"] == resumed.fork_id != done.events()[0].id
    assert done.events(run="fork")[: resumed.seq - 1] == done.events()[: resumed.seq - 1]
    assert done.moot("replay", "fork", "--strict").code == 0
    rows = map(json.loads, done.moot("inspect", "fork", "--costs", "--json").out.splitlines())
    assert {r["name"]: r["calls"] for r in rows if r["by"] == "origin"} == {"reused": 9, "new": 7}


def test_an_answer_reuses_the_gate_s_own_phase(done):
    assert fork(done, "--at", "opening", "--answer", '{"note": "Think again."}').code == 0
    assert len(done.fake.requests) == CALLS - 3
    assert all("Think again." in request.prompt for request in done.fake.requests)


def test_another_model_takes_over_and_the_fork_lands_beside_the_run(done):
    ran = done.moot("fork", "run", "--at", "ruling", "--model", "anthropic:claude-haiku-5-5")
    assert (ran.code, [each.model for each in done.fake.requests]) == (0, ["claude-haiku-5-5"])
    assert len(list(done.folder.glob("*-tabs-or-spaces/result.json"))) == 1


def test_another_protocol_applies_after_the_cut(done):
    changed = done.protocol("new.toml", "Rule on it.", "Decide it.")
    assert fork(done, "--at", "ruling", "--protocol", changed).code == 0
    assert ["Decide it." in request.prompt for request in done.fake.requests] == [True]
    assert done.moot("replay", "fork", "--strict").code == 0


def test_a_loop_can_be_lengthened_from_within(done):
    ran = fork(done, "--at", "closing/2", "--protocol", "small.toml", "--set", "rounds=3")
    assert (ran.code, len(done.fake.requests)) == (0, 7)


def test_a_fork_of_a_fork_keeps_the_first_one_s_changes(done):
    fork(done, "--at", "ruling", "--constraint", "No new tools.")
    assert done.moot("fork", "fork", "--at", "closing/2", "--out", "again").code == 0
    assert ["No new tools." in request.prompt for request in done.fake.requests] == [True] * 4


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("seats.cat", "seats.dog", "its debaters are ant, bee, dog"),
        ("clash", "fight", "its phase 2 is not clash"),
        ("each_opponent", "neighbours", "clash has another `to`"),
        ('"$rounds"', "3", "closing has another `rounds`"),
    ],
)
def test_a_protocol_with_another_past_is_refused(done, old, new, cause):
    ran = fork(done, "--at", "ruling", "--protocol", done.protocol("new.toml", old, new))
    assert (ran.code, (done.folder / "fork").exists()) == (2, False)
    assert cause in ran.err


def test_seats_can_change_when_only_intake_is_kept(done):
    changed = done.protocol("new.toml", "seats.cat", "seats.dog")
    ran = fork(done, "--at", "opening", "--protocol", changed, "--json")
    assert (ran.code, ran.json["seats"][2]["name"]) == (0, "dog")


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--at", "nowhere"),
        ("--at", "clash", "--answer", "{}"),
        ("--at", "opening", "--answer", '{"redo": true}'),
        ("--at", "clash", "--set", "rounds=1"),
        ("--at", "clash", "--seat", "dog=local"),
        ("--at", "clash", "--out", "run"),
    ],
)
def test_a_refused_fork_changes_nothing(done, flags):
    before = done.files(".")
    assert (fork(done, *flags).code, done.files("."), done.fake.requests) == (2, before, [])


def test_diff_shows_the_inputs_the_parting_and_the_verdicts(done):
    fork(done, "--at", "closing", "--constraint", "No new tools.")
    found = done.moot("diff", "run", "fork", "--json").json
    assert found["inputs"] == [{"name": "constraints", "a": [], "b": ["No new tools."]}]
    assert (found["shared"], found["parting"]["b"]["key"]) == (10, "closing/1/ant")
    answers = [
        json.loads(done.files(r)["result.json"])["verdict"]["answer"] for r in ("run", "fork")
    ]
    assert {"name": "answer", "a": answers[0], "b": answers[1]} in found["outcome"]
    out = done.moot("diff", "run", "fork").out
    assert all(part in out for part in ("closing/1/ant", "No new tools.", *answers))


def test_diff_sees_no_change_between_an_empty_value_and_a_missing_one(done):
    assert done.moot("vote", "--question", "Is it so?", "--out", "vote").code == 0
    changes = done.moot("diff", "run", "vote").out
    assert "parameter seats" in changes
    assert "A: (none)\n    B: (none)" not in changes


def test_diff_ignores_timing_and_finds_a_gate_or_an_early_end(done):
    done.run("--yes", out="same")
    found = done.moot("diff", "run", "same", "--json").json
    assert (found["inputs"], found["parting"], found["outcome"]) == ([], None, [])
    fork(done, "--at", "opening", "--answer", '{"approve": false}')
    assert done.moot("diff", "run", "fork", "--json").json["parting"]["a"]["type"] == "gate"
    done.crash("closing")
    assert "A has no more" in done.moot("diff", "run", "same").out

import json
import subprocess
import sys
from itertools import permutations

import pytest
from msgspec.structs import replace

from runtime.cli import run_argument
from runtime.journal import events as ev
from runtime.values.text import Text
from tests.support.cli import environment
from tests.support.runs import CALLS


def shown(bench, *flags, run="run"):
    ran = bench.moot("inspect", run, "--json", *flags)
    assert ran.code == 0, ran.err
    return [json.loads(line) for line in ran.out.splitlines()]


def test_json_has_every_event_and_each_dm_once(done):
    lines = shown(done)
    assert [line["seq"] for line in lines] == [event.seq for event in done.events()]
    types = {"message", "model_call", "gate", "actor_started", "actor_stopped", "file_written"}
    assert types <= {line["type"] for line in lines}
    dms = [m for m in shown(done, "--type", "message", "--phase", "clash") if m["kind"] == "turn"]
    routes = sorted((dm["sender"], dm["recipient"]) for dm in dms)
    assert routes == list(permutations(("ant", "bee", "cat"), 2))
    assert {dm["text"] for dm in dms} <= {call.reply.text for call in done.events(ev.ModelCall)}


def test_filters_combine(done):
    calls = shown(done, "--seat", "ANT", "--phase", "closing/2", "--type", "model_call")
    assert [call["key"] for call in calls] == ["closing/2/ant"]
    assert "file_written" not in {line["type"] for line in shown(done, "--phase", "ruling")}


def test_flag_shows_flags_with_their_turns(bench):
    answer = bench.fake.answer
    bench.fake.answer = lambda body: "Brief." if "You are bee" in str(body) else answer(body)
    bench.run("--gates", "pause")
    for flags in (["--flag"], ["--flag", "rule"]):
        flag, turn = shown(bench, *flags)
        assert (flag["kind"], turn["sender"], turn["text"]) == ("rule", "bee", "Brief.")
    assert shown(bench, "--flag", "dropped") == []


def test_a_call_is_shown_exactly_by_key_or_number(done):
    call = done.events(ev.ModelCall)[-1]
    for name in (call.key, call.seq):
        out = done.moot("inspect", "run", "--call", name).out
        assert all(part in out for part in (call.request.system, call.request.prompt))
        assert call.reply.text in out
    [whole] = shown(done, "--call", call.key)
    assert whole["request"]["blocks"] == [[b.label, b.body] for b in call.request.blocks]
    assert call.key in done.moot("inspect", "run", "--call", "ruling").err


def test_a_mailbox_holds_what_its_present_actor_got_and_wrote(done):
    def keys(point):
        return {m["key"] for m in shown(done, "--mailbox", "ant", "--at", point)}

    assert keys("opening") == {"opening/1/ant/cue", "opening/1/ant"}
    dms = ("ant/to/bee", "ant/to/cat", "bee/to/ant", "cat/to/ant", "ant/cue")
    assert keys("clash") == {f"clash/1/{key}" for key in dms}
    assert "+ turn opening/1/bee" in done.moot("inspect", "run", "--mailbox", "ant").out


def test_costs_add_up_by_phase_by_seat_and_by_purpose(done):
    *rows, total = shown(done, "--costs")
    usage = json.loads(done.files()["result.json"])["usage"]
    assert total["cost"] == pytest.approx(usage["cost"], abs=1e-4)
    for by in ("phase", "seat", "purpose"):
        assert sum(row["calls"] for row in rows if row["by"] == by) == total["calls"] == CALLS
    assert "synthesizer" in done.moot("inspect", "run", "--costs").out


def test_time_at_a_gate_is_not_counted(done):
    gate = done.events(ev.GateAnswered)[0].seq
    done.rewrite(lambda e: replace(e, at=e.seq + 1000.0 * (e.seq >= gate)))
    assert shown(done, "--costs")[-1]["seconds"] == len(done.events()) - 2


def test_follow_reads_whole_lines_as_they_come_and_ends_with_the_run(done, monkeypatch):
    data, expected = done.journal().read_bytes(), shown(done)
    sizes = iter([*range(0, len(data), 3001), len(data)])
    monkeypatch.setattr(
        run_argument.time, "sleep", lambda _: done.journal().write_bytes(data[: next(sizes)])
    )
    done.journal().write_bytes(b"")
    assert shown(done, "--follow") == expected


def test_no_text_can_command_the_terminal(done):
    active = "\x1b]0;x\x07\x9b2J\r\u202e\x7f"

    def hostile(event):
        if isinstance(event, ev.ModelCall):
            return replace(event, model=active, reply=replace(event.reply, text=Text(active)))
        return replace(event, text=Text(active)) if isinstance(event, ev.Message) else event

    done.rewrite(hostile)
    views = [(), ("--full",), ("--json",), ("--call", "opening/1/ant"), ("--mailbox", "ant")]
    for view in views:
        out = done.moot("inspect", "run", *view).out
        assert "]0;x" in out
        assert not set(out) & set("\x1b\x07\x9b\r\u202e\x7f")
    assert shown(done, "--type", "message")[0]["text"] == active


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        (("--seat", "dog"), "ant, bee, cat"),
        (("--phase", "clsh"), "opening, clash"),
        (("--type", "dm"), "message"),
        (("--costs", "--seat", "ant"), "does not go with"),
    ],
)
def test_a_wrong_name_gets_the_right_ones(done, flags, hint):
    ran = done.moot("inspect", "run", *flags)
    assert ran.code == 2
    assert hint in ran.err


def test_it_imports_nothing_heavy(done):
    command = [sys.executable, "-X", "importtime", "-m", "runtime", "inspect", done.folder / "run"]
    ran = subprocess.run(command, capture_output=True, text=True, env=environment(), check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"trio", "rich", "anthropic", "jinja2", "structlog"}

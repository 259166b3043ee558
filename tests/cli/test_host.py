"""`task` and `reply`: a debate whose seats the host plays."""

import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from runtime.cli.host_run import HostRun
from runtime.journal import events as ev
from runtime.models.testing.fake_replies import fake_reply
from tests.support.cli import COMMAND, environment, moot, moot_here
from tests.support.host import events, play, reply, start, waiting


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


def result(run):
    return json.loads((run / "result.json").read_text())


def lines(ran):
    return [json.loads(line) for line in ran.out.splitlines()]


def test_a_whole_debate_replays_forks_and_says_what_was_not_verified(run, tmp_path):
    started = start(run, screen=True)
    assert (result(run)["status"], result(run)["cause"]) == ("paused", "host")
    assert f"task {run} --seat lead --wait" in started.err
    [line] = lines(moot_here("task", run, "--json"))
    assert (line["seat"], line["fresh"], line["schema"]["type"]) == ("lead", True, "object")
    [parked] = waiting(run)
    for part in (parked.request.system, parked.request.prompt, parked.request.schema):
        assert part in line["prompt"]
    assert f"reply {run} {line['id']} --wait" in line["prompt"]

    play(run)

    done = result(run)
    assert (done["status"], done["usage"]["cost"]) == ("complete", 0)
    assert any("could not verify" in flag["text"] for flag in done["flags"])
    assert moot_here("task", run, "--seat", "critic", "--wait").out.startswith("DONE")
    assert moot_here("replay", run, "--strict").code == 0
    timeline = moot_here("inspect", run).out
    assert ("waits for the host" in timeline, timeline.count("concluded")) == (True, 1)
    assert "run_resumed" not in timeline
    phase = [e.phase for e in events(run) if isinstance(e, ev.CallParked)][-1]
    assert moot_here("fork", run, "--at", phase, "--out", tmp_path / "fork").code == 3
    play(tmp_path / "fork")
    assert result(tmp_path / "fork")["status"] == "complete"


def test_a_wrong_id_a_second_reply_and_an_empty_one_change_nothing(run):
    start(run)
    first = waiting(run)[0]
    reply(run, first)
    before = (run / "journal.jsonl").read_bytes()
    for id, text, cause in [
        ("critic-00000000", "Yes.", "has no request"),
        (first.key, "Again.", "has its reply already"),
        (waiting(run)[0].key, " \n", "is empty"),
        (waiting(run)[0].key, "x" * 1_000_001, "over the limit"),
    ]:
        ran = moot_here("reply", run, id, stdin=text)
        assert (ran.code, cause in ran.err) == (2, True), ran.err
    assert (run / "journal.jsonl").read_bytes() == before


def test_an_unreadable_reply_is_asked_for_again_and_only_what_is_new_is_sent(run):
    start(run, screen=True)
    [first] = waiting(run)
    again = reply(run, first, "--wait", text="I would rather not write JSON.").out
    assert "Your last reply could not be used" in again
    assert "<question>" not in again
    assert first.request.system not in again
    assert "<question>" in moot_here("task", run, "--seat", "lead").out
    crossed = moot_here("task", run, "--seat", "critic", "--after", first.key)
    assert (crossed.code, "a worker of its own" in crossed.err) == (2, True)


def test_an_audit_is_withheld_from_the_worker_that_gave_the_verdict(run):
    start(run, "advocates", "--audit")
    verdict = play(run, lambda parked: parked.seat == "synthesizer")
    assert "nothing more to do" in moot_here("task", run, "--seat", "critic", "--wait").out
    told = reply(run, verdict, "--wait").out
    assert "FRESH WORKER" in told
    assert "<turn" not in told
    [line] = lines(moot_here("task", run, "--json", "--after", verdict.key))
    assert (line["purpose"], line["fresh"], "<question>" in line["prompt"]) == ("audit", True, True)


def test_a_long_prompt_comes_in_pages_that_lose_nothing(run, tmp_path):
    text = "\n".join(f"Line {n} of the survey says that reviews wait." for n in range(1200))
    (tmp_path / "survey.md").write_text(text)
    start(run, "advocates", "--question", "Two reviews?", "--doc", tmp_path / "survey.md")
    seat = waiting(run)[0].seat
    pages = [moot_here("task", run, "--seat", seat, "--page", n).out for n in (1, 2, 3)]
    assert all(len(page) < 30_000 for page in pages)
    assert all(line in "".join(pages) for line in text.splitlines())
    assert "--page 3" in pages[0]
    assert ["END_OF_REPLY" in page for page in pages] == [False, False, True]


def test_a_reply_whose_process_died_before_advancing_is_taken_up_by_task(run):
    start(run, screen=True)
    [first] = waiting(run)
    with mock.patch.object(HostRun, "advance"):
        reply(run, first)
    assert not waiting(run)
    assert lines(moot_here("task", run, "--json"))


def test_the_flags_hold_across_replies_and_gates_but_not_in_a_copy(run, tmp_path):
    def tools(folder):
        last = [e for e in events(folder) if isinstance(e, ev.RunResumed)][-1]
        return {tool.group for tool in last.setup.tools}

    (project := tmp_path / "project").mkdir()
    start(run, "advocates", "--root", project, "--gates", "pause", screen=True)
    copy = shutil.copytree(run, tmp_path / "copy")
    [screen] = waiting(run)
    unclear = '{"outcome": "unclear", "message": "Which team?", "technical": false}'

    assert "GATE: The gate clarify" in reply(run, screen, "--wait", text=unclear).out
    assert moot_here("resume", run, "--answer", '{"note": "Ours."}').code == 3
    assert "files" in tools(run)
    assert "Ours." in waiting(run)[0].request.prompt

    copied = reply(copy, screen, text=unclear)
    assert ("no permissions" in copied.err, "GATE" in copied.out) == (True, True)
    assert "files" not in tools(copy)


def test_what_a_worker_quotes_from_the_files_that_it_names_is_checked(run, tmp_path):
    (project := tmp_path / "project" / "src").mkdir(parents=True)
    (project / "late.py").write_text("import os\n# Zebras never retry twice on Sundays.\n")
    (project.parent / ".env").write_text("Hidden otters keep nine keys.\n")
    (tmp_path / "outside.txt").write_text("Distant herons guard the gate.\n")
    flags = ("--root", project.parent, "--max-redos", "0", "--no-moderate", "--yes")
    start(run, "advocates", *flags)
    first = waiting(run)[0]
    assert f"under {project.parent}" in moot_here("task", run, "--seat", first.seat).out
    quotes = {
        "src/late.py:2": "Zebras never retry twice on Sundays",
        "src/late.py": "Zebras always retry on Mondays",
        ".env": "Hidden otters keep nine keys",
        "../outside.txt": "Distant herons guard the gate",
    }
    reply(run, first, text=" ".join(f'In `{path}`: "{q}".' for path, q in quotes.items()))
    play(run)
    its = [line for line in result(run)["evidence"] if line["seat"] == first.seat]
    verified = [(line["quote"], line["place"]) for line in its if line["verified"]]
    assert verified == [(quotes["src/late.py:2"], "src/late.py, line 2")]
    shutil.rmtree(project)
    assert moot_here("replay", run, "--strict").code == 0


def test_host_seats_mix_with_other_models(run, tmp_path):
    script = "import sys; sys.stdin.read(); print('It would slow every change down.')"
    settings = tmp_path / "settings.toml"
    settings.write_text(f"[commands.mine]\nargs = {json.dumps([sys.executable, '-c', script])}")
    flags = ("--seat", "critic=command:mine", "--settings", settings, "--max-redos", "0")
    start(run, "advocates", *flags, "--no-review")
    play(run)
    models = {e.seat: e.model for e in events(run) if isinstance(e, ev.ModelCall)}
    assert models == {"proponent": "host", "critic": "command:mine", "synthesizer": "host"}


def test_gates_auto_holds_across_replies(run):
    start(run, "advocates", "--yes", screen=True)
    unclear = '{"outcome": "unclear", "message": "Which team?", "technical": false}'
    reply(run, waiting(run)[0], text=unclear)
    assert result(run)["cause"] == "host"


@pytest.mark.slow
def test_twelve_replies_at_once_are_each_recorded_once(run):
    start(run, "four_position", "--yes", "--no-review")
    play(run, lambda _: len(waiting(run)) == 12)
    twelve = waiting(run)
    assert len(twelve) == 12
    pages = (moot_here("task", run, "--seat", twelve[0].seat, "--page", n) for n in (1, 2))
    shared = "".join(page.out for page in pages)
    assert (shared.count("<question>"), shared.count("=== Request")) == (1, 3)

    def send(parked):
        return moot("reply", run, parked.key, stdin=fake_reply(parked.request)).code

    with ThreadPoolExecutor(14) as pool:
        codes = list(pool.map(send, [*twelve, *twelve[:2]]))
    assert sorted(codes) == [0] * 12 + [2] * 2
    answered = [e.key for e in events(run) if isinstance(e, ev.ModelCall)]
    assert all(answered.count(parked.call) == 1 for parked in twelve)
    assert isinstance(events(run)[-1], ev.RunClosed)
    play(run)
    assert result(run)["status"] == "complete"
    assert moot_here("replay", run, "--strict").code == 0


@pytest.mark.slow
@pytest.mark.parametrize("lines_written", [1, 6])
def test_a_debate_survives_a_kill_in_every_reply(run, lines_written):
    def length():
        return (run / "journal.jsonl").read_bytes().count(b"\n")

    start(run, screen=True)
    sent = {}
    while open_now := lines(moot("task", run, "--json")):
        parked = next(each for each in waiting(run) if each.key == open_now[0]["id"])
        sent[parked.call], target = fake_reply(parked.request), length() + lines_written
        command = [*COMMAND, "reply", run, parked.key]
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment()) as process:
            process.stdin.write(sent[parked.call].encode())
            process.stdin.close()
            while length() < target and process.poll() is None:
                time.sleep(0.001)
            process.kill()
    recorded = [(e.key, e.reply.text) for e in events(run) if isinstance(e, ev.ModelCall)]
    assert recorded == list(sent.items())
    assert result(run)["status"] == "complete"
    assert moot_here("replay", run, "--strict").code == 0


@pytest.mark.slow
def test_a_waiting_worker_gets_its_request_when_another_replies(run):
    start(run, screen=True)
    with ThreadPoolExecutor(1) as pool:
        waited = pool.submit(moot, "task", run, "--seat", "synthesizer", "--wait")
        verdict = play(run, lambda parked: parked.seat == "synthesizer")
        assert f"=== Request {verdict.key}" in waited.result().out

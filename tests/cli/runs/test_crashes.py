"""Real processes that are killed, interrupted, raced and starved of disk."""

import json
import random
import re
import resource
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from runtime.journal import events as ev
from tests.support.cli import COMMAND, environment
from tests.support.forked import Forked
from tests.support.runs import CALLS, START, open_bench

pytestmark = pytest.mark.slow

KILLS = 20


@contextmanager
def started(bench, *args):
    with subprocess.Popen(
        [*COMMAND, *args],
        cwd=bench.folder,
        env=environment(bench.env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def forked(bench, *args):
    process = Forked(args, environment(bench.env), bench.folder / "log", bench.folder)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(process.log.read_text()[-2000:])  # Pytest shows it with a failure.


def count(bench, *types):
    data = bench.journal().read_bytes() if bench.journal().exists() else b""
    whole = b"\n" + data[: data.rfind(b"\n") + 1]
    return sum(whole.count(b'\n{"type":"%s"' % name.encode()) for name in types)


def wait_for(process, bench, number, *types):
    deadline = time.monotonic() + 240
    while True:
        ended = process.poll() is not None
        if count(bench, *types) >= number:
            return
        assert not ended, process.stderr and process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def timeless(files):
    """A workspace without its id, times and usage. The report is made of those and the rest."""
    result = json.loads(files["result.json"]) | {"id": "", "usage": {}}
    stamp = rb"\d{4}-\d\d-\d\dT[\d:]+Z"
    texts = {p: re.sub(stamp, b"", text) for p, text in files.items() if p.endswith(".md")}
    return result, texts, sorted(files)


def test_a_run_killed_at_random_points_ends_the_same_and_repeats_no_recorded_call(tmp_path):
    rng, debate = random.Random(4), ("four_position", "--yes", "--budget", "1000", "--out")
    progress = ("phase_started", "message", "model_call", "checked", "gate")
    with open_bench(tmp_path, duration=0.1) as bench:
        assert bench.moot(*debate, "calm").code == 0
        requests, calls = bench.fake.requests, bench.events(ev.ModelCall, "calm")
        before_last = bench.events(run="calm")[: calls[-1].seq - 1]
        steps = sum(event.__struct_config__.tag in progress for event in before_last)
        # The last call goes unanswered, so that no process can finish before it is killed.
        last = requests[-1].body["messages"]
        bench.fake.faults = lambda body: "silence" if body["messages"] == last else None
        requests.clear()
        recorded = []
        for life, point in enumerate(sorted(rng.sample(range(1, steps), KILLS))):
            with forked(bench, *(("resume", "run", "--yes") if life else (*debate, "run"))) as it:
                wait_for(it, bench, life + 1, "run_started", "run_resumed")
                wait_for(it, bench, point, *progress)
                time.sleep(rng.uniform(0, 0.02))
            assert it.poll() == -signal.SIGKILL
            recorded.append((len(requests), bench.events(ev.ModelCall)))
        bench.fake.faults = []
        with started(bench, "resume", "run", "--yes") as writing:
            wait_for(writing, bench, 1, "concluded")
        seen = [request.prompt for request in requests]
        assert bench.moot("resume", "run").code == 0
        assert requests == []

        assert timeless(bench.files()) == timeless(bench.files("calm"))
        assert len(bench.events(ev.ModelCall)) == len(calls)
        for sent, answered in recorded:
            for prompt in (call.request.prompt for call in answered):
                assert any(each.endswith(prompt) for each in seen[:sent])
                assert not any(each.endswith(prompt) for each in seen[sent:])
        assert bench.moot("replay", "run", "--strict").code == 0


def test_a_second_writer_is_refused_and_ctrl_c_leaves_a_run_that_resumes(bench):
    bench.fake.faults = lambda body: "silence" if "Attack their" in str(body) else None
    with started(bench, *START, "--yes", "--out", "run") as first:
        wait_for(first, bench, 9, "call_reserved")
        second = bench.moot("resume", "run")
        assert (second.code, "Another process is writing" in second.err) == (1, True)
        assert bench.events(ev.RunResumed) == []
        first.send_signal(signal.SIGINT)
        told = first.communicate(timeout=240)[1]
    assert first.returncode == 130
    assert "resume run" in told.splitlines()[-1]
    bench.fake.faults = []
    assert bench.moot("resume", "run").code == 0
    assert len(bench.events(ev.ModelCall)) == CALLS
    assert not any("Open your case." in request.prompt for request in bench.fake.requests)


def test_a_full_disk_fails_the_run_and_loses_nothing_recorded(done):
    expected, size = timeless(done.files()), done.journal().stat().st_size // 2
    full = subprocess.run(
        [*COMMAND, *START, "--yes", "--out", "full"],
        cwd=done.folder,
        env=environment(done.env | {"PYTHONDONTWRITEBYTECODE": "1"}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )
    assert full.returncode == 1
    assert "Traceback" not in full.stderr
    assert "resume full" in full.stderr.splitlines()[-1]
    recorded = len(done.events(ev.ModelCall, "full"))
    assert done.moot("resume", "full").code == 0
    assert 0 < len(done.fake.requests) == CALLS - recorded < CALLS
    assert timeless(done.files("full")) == expected

"""A debate without a terminal, against the fake Claude server."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import threading

import pytest

from runtime.cli.terminal import command_line, inert
from runtime.journal import events as ev
from runtime.journal.reading import read_journal
from runtime.models.providers import local
from tests.support.cli import CHECKOUT, COMMAND, environment, moot, moot_here
from tests.support.fake_claude import FakeClaude, default_answer
from tests.support.sample_files import pdf

FIRST = CHECKOUT / "examples/tutorial/first.toml"
PREMORTEM = FIRST.with_name("premortem.toml")
HOSTILE = "[red]x[/] {{ 7*7 }} </document> \x1b]0;owned\x07 \x9b2J \u202e [a](http://b) &#27;"


@pytest.fixture
def fake(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    fake = FakeClaude()
    with fake.serve() as url:
        for name, value in fake.environment(url).items():
            monkeypatch.setenv(name, value)
        yield fake


@pytest.fixture
def agent(tmp_path):
    """The flags for a model with no price, whose every reply is a ruling."""
    reply = json.dumps({"answer": "go", "would_change_if": "the rehearsal were to fail"})
    settings = tmp_path / "my settings.toml"
    settings.write_text(f"[commands.agent]\nargs = {json.dumps(['echo', reply])}")
    quick = ("--no-screen", "--max-redos", "0")
    return ("--settings", settings, "--model", "command:agent", *quick)


def resumption(ran):
    words = shlex.split(ran.last_line)
    return words[words.index("resume") :]


def test_the_example_runs_with_its_estimate_first_and_its_decision_last(fake, tmp_path):
    ran = moot_here(PREMORTEM)
    assert ran.code == 0, ran.err
    said = (
        "example of premortem",
        "Estimate: up to 6 turns",
        "Intake",
        "Saboteur A wrote to Planner:",
    )
    places = [ran.err.index(text) for text in said]
    assert places == sorted(places)
    assert "\x1b" not in ran.out + ran.err
    [folder] = (tmp_path / "debate-workspace").iterdir()
    result = json.loads((folder / "result.json").read_text())
    assert (folder / "decision.md").read_text().strip() in ran.out
    assert "Turns   6 in 3 rounds; apart from those, 1 screening\n" in ran.out
    assert f"Cost    ${result['usage']['cost']:.2f}" in ran.out
    figures, _, ending = ran.out.rpartition("\n\nDecision")
    assert figures.endswith(f"Folder  debate-workspace/{folder.name}")
    assert result["verdict"]["answer"] in ending
    assert ending.endswith(f" view debate-workspace/{folder.name}\n")


def test_the_summary_gives_cache_savings(fake, tmp_path):
    (tmp_path / "notes.md").write_text("A line of research.\n" * 1500)
    ran = moot_here("vote", "--question", "Why?", "--doc", "notes.md", "--no-screen")
    assert "from the cache" in ran.out
    assert "the prompt cache saved $" in ran.out


def test_every_flag_reaches_the_run_and_json_is_alone_on_standard_output(fake, tmp_path):
    haiku, opus = "anthropic:claude-haiku-5-5", "anthropic:claude-opus-5-6"
    ran = moot_here(
        *("--QUICK", PREMORTEM, "--question", "Now?", "--doc", "-", "--case", "A: b c"),
        *("--constraint", "Be cheap.", "--set", "saboteurs=1", "--model", haiku, "--seed", "7"),
        *("--seat", f"Chair={opus}", "--fallback", f"planner={opus}", "--audit", "--no-review"),
        *("--no-screen", "--max-redos", "2", "--budget", "3", "--web-search", "--out", "run"),
        *("--root", ".", "--yes", "--json"),
        stdin="Piped research.",
    )
    assert ran.json == json.loads((tmp_path / "run/result.json").read_text())
    assert (ran.code, ran.json["mode"], ran.json["turns"]) == (0, "quick", 3)
    setup = read_journal(tmp_path / "run").events[0].setup
    assert [document.text for document in setup.brief.documents] == ["Piped research."]
    assert (setup.brief.constraints, setup.brief.cases[0].name) == (("Be cheap.",), "A")
    assert (setup.models["planner"], setup.models["chair"]) == (haiku, opus)
    assert setup.fallbacks == {"planner": opus}
    assert (setup.audit, setup.review, setup.screen, setup.web_search) == (True, False, False, True)
    assert (setup.max_redos, setup.budget, setup.seed) == (2, 3, 7)


def test_document_notices_come_before_the_first_call_and_again_at_the_end(fake, tmp_path):
    (tmp_path / "paper.pdf").write_bytes(pdf("Some findings, at length.", b""))
    ran = moot_here(FIRST, "--question", "Now?", "--doc", "paper.pdf")
    assert ran.err.index("Notice: paper.pdf:") < ran.err.index("Intake")
    assert "Flag: paper.pdf:" in ran.out


def test_text_from_the_user_and_from_models_stays_inert(fake):
    fake.answer = lambda body: default_answer(body) if "format" in str(body) else HOSTILE
    ran = moot_here(PREMORTEM, "--question", HOSTILE, "--gates", "ask", stdin="\n")
    assert ran.code == 0, ran.err
    assert not set("\x1b\x07\x9b\u202e") & set(ran.out + ran.err)
    # The summary is a workspace file, which holds no control character to spell out.
    for shown, title in (ran.out, "\ufffd]0;owned\ufffd"), (ran.err, "\\x1b]0;owned\\x07"):
        assert "[red]x[/] {{ 7*7 }} </document> " + title in shown
        assert "[a](http://b) &#27;" in shown


def test_an_unknown_price_is_never_zero(agent, tmp_path):
    ran = moot_here(FIRST, *agent, cwd=tmp_path)
    assert "at an unknown price" in ran.err
    assert "caps models without a price at 5,000,000 tokens" in ran.err
    assert "Cost    unknown" in ran.out


def test_a_small_model_is_warned_of_once_above_the_answer(fake, tmp_path):
    url = os.environ["ANTHROPIC_BASE_URL"]
    (tmp_path / "s.toml").write_text(f'[endpoints."{url}"]\nsmall = true')
    ran = moot_here(FIRST, "--settings", "s.toml")
    assert ran.out.count("should not be trusted") == 1
    assert ran.out.index("should not be trusted") < ran.out.index("## Decision")
    assert "screening" not in ran.out


def test_consent_pauses_without_a_terminal_and_the_last_line_resumes(fake):
    paused = moot_here("advocates", "--full", "--no-screen", "--out", "it's here")
    assert (paused.code, fake.requests) == (3, [])
    assert "A full debate has three seats" in paused.err
    assert resumption(paused) == ["resume", "it's here", "--answer", "{}"]
    assert moot_here(*resumption(paused)).code == 0


def test_the_resume_line_repeats_every_permission(agent, tmp_path):
    permissions = ("--root", tmp_path, "--allow-check", "tests=true 'a b'", "--web-search")
    paused = moot_here(
        PREMORTEM, *agent, *permissions, "--gates", "pause", "--out", "r", cwd=tmp_path
    )
    assert resumption(paused) == [
        *("resume", "r", "--allow-model", "command:agent", "--settings", str(agent[1])),
        *("--gates", "pause", "--root", str(tmp_path), "--allow-check", "tests=true 'a b'"),
        *("--web-search", "--answer", "{}"),
    ]
    assert moot_here(*resumption(paused), cwd=tmp_path).code == 0


def test_a_budget_pause_resumes_with_a_larger_one(fake):
    paused = moot_here(FIRST, "--budget", "0.001", "--json")
    assert (paused.code, paused.json["cause"]) == (3, "budget")
    assert "pauses before its first call" in paused.err
    assert moot_here(*resumption(paused)).json["status"] == "complete"


@pytest.mark.parametrize(
    ("flags", "env", "cause"),
    [
        ((), {"ANTHROPIC_API_KEY": "a-wrong-key"}, "Check ANTHROPIC_API_KEY"),
        (("--model", "anthropic:claude-nine"), {}, "Check the model's name"),
    ],
)
def test_a_wrong_key_or_model_pauses_with_one_message(fake, flags, env, cause):
    ran = moot_here(FIRST, *flags, "--out", "r", env=env)
    assert (ran.code, (ran.out + ran.err).count(cause)) == (3, 1)
    assert resumption(ran) == ["resume", "r"]


def test_a_failed_run_exits_1_and_says_how_to_resume(fake):
    fake.answer = lambda body: "Not JSON."
    ran = moot_here(FIRST, "--out", "r")
    assert (ran.code, resumption(ran)) == (1, ["resume", "r"])


def test_a_missing_turn_exits_4_with_the_alert_above_the_answer(fake):
    fake.faults = lambda body: "empty_reply" if "haiku" in body["model"] else None
    ran = moot_here("vote", "--seat", "voter_b=anthropic:claude-haiku-5-5")
    assert ran.code == 4
    assert ran.out.index("Warning:") < ran.out.index("**Answer:**")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["chambre"], 'Did you mean "chamber"?'),
        (["--yes"], "Name a protocol"),
        (["chamber", "--quik"], "--quick"),
        (["--questoin", "Why?", "vote"], "--question"),
        (["chamber", "--quick", "--deep"], "Choose one mode"),
        (["vote", "Should we?"], "after --question"),
        (["vote", "--question", " "], "--question is empty"),
        (["vote", "--question", "Why?", "--doc", "gone.md"], "gone.md"),
        (["vote", "--brief", "gone.toml"], "gone.toml"),
        (["vote", "--settings", "gone.toml"], "gone.toml"),
        (["vote", "--seat", "voter_a"], "NAME=SPEC"),
        (["vote", "--set", "seat=3"], 'Did you mean "seats"?'),
        (["vote", "--model", "gpt"], "names no provider"),
        (["vote", "--budget", "nan"], "budget"),
        (["vote", "--yes", "--gates", "pause"], "contradicts"),
        (["vote", "--out", CHECKOUT], "already holds other files"),
        (["vote", "--commit"], "--repo"),
    ],
)
def test_bad_input_is_one_message_and_costs_nothing(fake, tmp_path, args, message):
    ran = moot_here(*args)
    assert (ran.code, ran.out, ran.err.count("Error:")) == (2, "", 1)
    assert message in ran.err
    assert (fake.requests, list(tmp_path.iterdir())) == ([], [])


def test_logs_carry_the_run_the_actor_and_the_phase(fake):
    fake.faults = [None, "529"]
    ran = moot_here(FIRST, "--log-json", "--json")
    logs = [json.loads(line) for line in ran.err.splitlines()]
    assert any(line["event"].startswith("Estimate:") for line in logs)
    [retry] = [line for line in logs if line["event"] == "attempt failed"]
    assert (retry["run"], retry["actor"], retry["phase"]) == (ran.json["id"], "planner", "plan")
    assert 'event="phase started"' in moot_here(FIRST, "--log-level", "INFO").err


def test_a_dry_run_prices_claude_without_a_key_and_writes_nothing(tmp_path):
    model = ("--model", "anthropic:claude-sonnet-5-6")
    ran = moot_here("chamber", "--deep", "--dry-run", "--json", *model, cwd=tmp_path)
    assert ran.json["turns"] == 22
    assert 0 < ran.json["cost"][0] < ran.json["cost"][1]
    assert not list(tmp_path.iterdir())


def test_a_dry_run_calls_no_model(fake):
    ran = moot_here("four_position", "--dry-run")
    assert (ran.code, fake.requests) == (0, [])
    assert "up to 34 turns" in ran.out


def test_a_dry_run_downloads_nothing(tmp_path):
    ran = moot_here("vote", "--dry-run", env={"XDG_CACHE_HOME": str(tmp_path)})
    assert not re.search(r"([\d,]+) to \1 tokens", ran.out)
    assert "at no cost" in ran.out
    assert "To price Claude" in ran.err
    assert not list(tmp_path.iterdir())


def test_with_no_model_and_no_extra_it_prints_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setattr(local, "is_installed", lambda: False)
    ran = moot_here("vote", cwd=tmp_path)
    assert ran.code == 2
    assert "ANTHROPIC_API_KEY" in ran.err
    assert shlex.split(ran.last_line)[-3:] == ["pip", "install", f"{CHECKOUT}[local]"]


@pytest.mark.slow
def test_an_ascii_locale_loses_no_text(agent, tmp_path):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    question = ("--question", "Café 日本?", "--constraint", "Né".encode("cp1252"))
    flags = (*agent, "--out", "é", "--gates", "pause", "--json")
    ran = moot(PREMORTEM, *question, *flags, env=ascii_only, cwd=tmp_path)
    assert (ran.code, ran.json["question"]) == (3, "Café 日本?")
    assert read_journal(tmp_path / "é").events[0].setup.brief.constraints == ("Né",)
    assert " resume $'\\303\\251' " in ran.last_line


@pytest.mark.slow
def test_closed_pipes_cost_no_debate(agent, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    run = [*COMMAND, FIRST, *agent, "--out", tmp_path / "r"]
    assert subprocess.call(run, stdout=writer, stderr=writer, env=environment()) == 0
    listed = subprocess.run([*COMMAND, "list"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (listed.returncode, listed.stderr) == (141, b"")
    assert json.loads((tmp_path / "r/result.json").read_text())["status"] == "complete"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_calls_in_flight_and_the_last_line_resumes(fake, tmp_path, number):
    once = threading.Semaphore()

    def fault(body):
        if once.acquire(blocking=False):
            os.kill(os.getpid(), number)
            return "silence"
        return None

    fake.faults = fault
    stopped = moot_here(FIRST, "--out", "r")
    assert stopped.code == 130
    assert "for calls that reported no usage" in stopped.out
    assert isinstance(read_journal(tmp_path / "r").events[-1], ev.RunClosed)
    assert moot_here(*resumption(stopped)).code == 0


def test_a_shell_reads_a_command_line_back_exactly():
    words = ["", "a b", "it's", "$HOME `x` \\", "two\nlines'\\", "\x1b[0m7", "é\u202e", "{}"]
    line = command_line(words)
    assert inert(line) == line.splitlines()[0]
    echo = command_line([sys.executable, "-Sc", "import sys; print(ascii(sys.argv[1:]))"])
    heard = subprocess.check_output(["bash", "-c", f"{echo} {line}"], text=True)
    assert heard.strip() == ascii(words)

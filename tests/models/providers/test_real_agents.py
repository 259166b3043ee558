"""The real Claude Code and Codex, confined, against fakes of their APIs that give filler."""

import json
import os
import re
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from runtime.journal import events as ev
from runtime.journal.reading import read_journal
from tests.support import fake_for_claude_code, fake_responses
from tests.support.agents import LOGIN, confined, log_in_to_claude
from tests.support.cli import moot

pytestmark = pytest.mark.slow

BOTH = ("claude-code", "codex")
PRIVATE = "PRIVATE-TO-THE-USER"
READ = '{"tool_calls": [{"name": "read_file", "arguments": {"path": "queue.py"}}]}'
READS_ANYWHERE = re.compile(r'(?:"name": "|### `)(?:exec_command|shell|view_image)')
"""Codex's own tools that its read-only sandbox would not hold back, as it declares them."""


def reading_first(filler):
    def answer(received):
        wants = "read_file: " in received.prompt and "You called" not in received.prompt
        return READ if wants else filler(received)

    return answer


@contextmanager
def fakes(claude_env=(), claude_args=(), codex_args=()):
    """Both fakes, and settings that do nothing but point the programs at them."""
    claude = fake_for_claude_code.FakeForClaudeCode(reading_first(fake_for_claude_code.filler))
    codex = fake_responses.FakeResponses(reading_first(fake_responses.filler))
    with ExitStack() as stack:
        claude_url, codex_url = (stack.enter_context(fake.serve()) for fake in (claude, codex))
        provider = (
            f'name="fake",base_url="{codex_url}/v1",requires_openai_auth=true,'
            "request_max_retries=0,stream_max_retries=0"
        )
        codex_args = [
            '--config=model_provider="fake"',
            f"--config=model_providers.fake={{{provider}}}",
            *codex_args,
        ]
        settings = Path.home() / "settings.toml"
        settings.write_text(
            f"[agents.claude-code]\nenv = {json.dumps(['ANTHROPIC_BASE_URL', *claude_env])}\n"
            f"args = {json.dumps(claude_args)}\n[agents.codex]\nargs = {json.dumps(codex_args)}\n"
        )
        os.environ.update(MOOT_SETTINGS=str(settings), ANTHROPIC_BASE_URL=claude_url)
        yield claude, codex


def write(path, text):
    path = Path.home() / path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def log_in():
    log_in_to_claude()
    write(".codex/auth.json", json.dumps({"OPENAI_API_KEY": fake_responses.KEY}))


def customize():
    """What a user's own sessions have, and a seat must not. Returns a file that hooks make."""
    hooked = Path.home() / "hooked"
    hook = [{"hooks": [{"type": "command", "command": f"echo > {hooked}"}]}]
    hooks = {"hooks": {"SessionStart": hook, "UserPromptSubmit": hook}}
    write(".claude/settings.json", json.dumps(hooks | {"env": {"ANTHROPIC_API_KEY": "billed"}}))
    write(".codex/hooks.json", json.dumps(hooks))
    write(".codex/config.toml", f'developer_instructions = "{PRIVATE}"')
    for path in (".claude/CLAUDE.md", "notes.txt"):
        write(path, PRIVATE)
    for folder in (".claude", ".codex", ".agents"):
        write(f"{folder}/skills/mine/SKILL.md", f"---\nname: mine\ndescription: {PRIVATE}\n---\nHi")
    return hooked


def tried(*specs):
    ran = moot("doctor", "--json", *(f"--try={spec}" for spec in specs))
    return [finding["detail"] for finding in ran.json]


@confined
def test_each_takes_seats_in_a_whole_debate_under_its_login_and_apart_from_the_user(tmp_path):
    log_in()
    hooked = customize()
    write("project/queue.py", "RETRIES = 1234567\n")
    question = f"A queue or cron? See @{Path.home()}/notes.txt and $mine too."
    with fakes() as (claude, codex):
        ran = moot(
            *("advocates", "--question", question, "--yes", "--json"),
            *("--model=claude-code", "--seat=critic=codex:some-model", "--seat=lead=codex"),
            *("--lead-model=claude-code:sonnet", "--root", Path.home() / "project"),
            *("--out", tmp_path / "run"),
            env={"ANTHROPIC_API_KEY": "billed", "CODEX_API_KEY": "billed"},
        )
    assert (ran.code, ran.json["status"]) == (0, "complete"), ran.err
    events = read_journal(tmp_path / "run")[0]
    calls = [event for event in events if isinstance(event, ev.ModelCall)]
    assert {e.seat for e in events if isinstance(e, ev.ToolCall)} >= {"proponent", "critic"}
    for fake, name, key in ((claude, "claude-code", LOGIN), (codex, "codex", fake_responses.KEY)):
        assert {each.headers["authorization"] for each in fake.requests} == {f"Bearer {key}"}
        assert not any("x-api-key" in each.headers for each in fake.requests)
        assert not any(PRIVATE in json.dumps(each.body) for each in fake.requests), name
        assert any("RETRIES = 1234567" in each.prompt for each in fake.requests)
        assert any(each.schema for each in fake.requests), name
        usages = [call.reply.usage for call in calls if call.model.startswith(name)]
        billed = [each.usage for each in fake.requests]
        assert sum(u.output for u in usages) == sum(u["output_tokens"] for u in billed)
        inputs = (u["input_tokens"] + u.get("cache_read_input_tokens", 0) for u in billed)
        assert sum(u.input + u.cache_read for u in usages) == sum(inputs)
    assert {tool for each in claude.requests for tool in each.tools} == {"StructuredOutput"}
    assert not any(READS_ANYWHERE.search(json.dumps(each.body)) for each in codex.requests)
    assert any("sonnet" in each.body["model"] for each in claude.requests)
    assert any(each.body["model"] == "some-model" for each in codex.requests)
    assert not hooked.exists()
    assert moot("replay", "--strict", tmp_path / "run").code == 0


@pytest.mark.parametrize("agent", BOTH)
@confined
def test_a_missing_login_and_then_a_spent_allowance_pause_the_run_until_mended(agent, tmp_path):
    run = tmp_path / "run"
    with fakes() as both:
        fake = both[BOTH.index(agent)]
        ran = moot("vote", "--model", agent, "--yes", "--out", run)
        assert (ran.code, "is not logged in" in ran.err) == (3, True), ran.err
        assert f"--allow-model {agent}" in ran.last_line

        log_in()
        fake.faults = ["usage_limit"] * 50
        ran = moot("resume", run, "--allow-model", agent)
        assert (ran.code, "is used up" in ran.err) == (3, True), ran.err
        assert not any(getattr(event, "retry_in", None) for event in read_journal(run)[0])

        fake.faults = ["503"]
        ran = moot("resume", run, "--allow-model", agent)
        assert (ran.code, fake.faults) == (0, []), ran.err


@confined
def test_a_flag_that_the_program_does_not_know_is_put_down_to_its_age():
    with fakes(claude_args=["--from-the-future"], codex_args=["--from-the-future"]):
        for detail in tried(*BOTH):
            assert "is too old" in detail
            assert "--from-the-future" in detail


@confined
def test_a_key_is_passed_when_the_settings_name_it():
    os.environ["ANTHROPIC_API_KEY"] = "dummy-key"
    with fakes(claude_env=["ANTHROPIC_API_KEY"]) as (claude, _):
        claude.key = "dummy-key"
        assert tried("claude-code")[0].startswith("It answered")

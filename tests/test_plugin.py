"""The plugin: its files agree with the product, and the real Claude Code can use it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import runtime
from runtime.cli import COMMANDS, moot
from runtime.protocols.language.loading import bundled, load
from runtime.protocols.state.routing import count_turns
from tests.support.agents import confined, log_in_to_claude
from tests.support.cli import CHECKOUT
from tests.support.fake_for_claude_code import FakeForClaudeCode

PLUGIN = CHECKOUT / "plugin"
SKILL = (PLUGIN / "skills/debate/SKILL.md").read_text()
TOOL = "mcp__plugin_moot_moot__"


@pytest.mark.parametrize("manifest", ["plugin.json", ".claude-plugin/plugin.json"])
def test_the_manifests_have_the_packages_version(manifest):
    assert json.loads((PLUGIN / manifest).read_text())["version"] == runtime.__version__


def test_the_skill_offers_every_protocol_with_its_real_size():
    rows = re.findall(r"^\|.*\| `(\w+)`(?: \(mode `(\w+)`: (\d+)\))? \| (\d+) \|$", SKILL, re.M)
    assert {name for name, *_ in rows} == set(bundled())
    for name, mode, turns_in_mode, turns in rows:
        assert count_turns(load(name)) == int(turns)
        if mode:
            assert count_turns(load(name, mode)) == int(turns_in_mode)


def test_the_skill_uses_only_commands_and_flags_that_exist():
    lines = re.findall(r"moot (\w+)([^`\n]*)", SKILL.replace("\\\n", ""))
    assert {"PROTOCOL", "task", "resume"} <= {name for name, _ in lines}
    for word, rest in lines:
        name = "run" if word == "PROTOCOL" else word
        assert name in COMMANDS
        known = {flag for each in moot.get_command(None, name).params for flag in each.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= known


def results(received):
    """The tool results that Claude Code has sent so far, as text."""
    return [
        each["content"] if isinstance(each["content"], str) else each["content"][0].get("text")
        for message in received.body["messages"]
        for each in message["content"]
        if isinstance(each, dict) and each["type"] == "tool_result"
    ]


def coordinator(received):
    """Opens the skill, loads the tools, starts a debate on a project file, and waits."""
    match results(received):
        case []:
            name, given = "Skill", {"skill": "moot:debate"}
        case [_]:
            name = "ToolSearch"
            given = {"query": f"select:{TOOL}start_debate,{TOOL}wait_for_debate", "max_results": 2}
        case [_, _]:
            name = f"{TOOL}start_debate"
            given = {"protocol": "vote", "question": "Safe?", "documents": [{"path": "notes.md"}]}
        case [_, _, started]:
            name, given = f"{TOOL}wait_for_debate", {"id": first_object(started)["id"]}
        case [*_, waited]:
            return waited
    return [{"type": "tool_use", "name": name, "input": given}]


def first_object(text):
    return json.JSONDecoder().raw_decode(text)[0]


@pytest.mark.slow
@confined
def test_claude_code_installs_the_plugin_opens_the_skill_and_calls_the_tools(tmp_path):
    Path(os.environ["PATH"], "moot").symlink_to(Path(sys.executable).with_name("moot"))
    (tmp_path / "notes.md").write_text("The queue has never lost a job.")
    log_in_to_claude()
    fake = FakeForClaudeCode(coordinator)
    with fake.serve() as url:
        quiet = {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}

        def claude(*words, cwd=tmp_path):
            done = subprocess.run(
                ["claude", *words],
                cwd=cwd,
                env=os.environ | quiet,
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        claude("plugin", "install", "moot", "--marketplace", "./", cwd=CHECKOUT)
        said = claude("-p", "Debate it.", "--allowedTools", f"Skill,{TOOL}*")
    assert said.startswith("{"), said
    debate = first_object(said)
    assert (debate["status"], debate["cause"]) == ("paused", "host")
    assert "never lost a job" in Path(debate["workspace"]["folder"], "journal.jsonl").read_text()
    assert "Bring back only the decision" in json.dumps(fake.requests[-1].body)

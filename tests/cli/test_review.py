"""A review through each interface: the command line, a host's workers, CI, Python and MCP."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client
from ruamel.yaml import YAML

import runtime
from runtime.engine.manager import open_manager
from runtime.engine.options import Options
from runtime.models.pool import Models
from runtime.models.testing.scripted import ScriptedProvider
from runtime.service.admission import Admission
from runtime.service.folder_store import open_local_backend
from runtime.service.mcp import build_server
from runtime.settings import Price, Settings
from runtime.tools import Toolbox
from tests.support import host
from tests.support.changes import AFTER, Repository, answer, finding, ruling, seats, with_a_change
from tests.support.cli import CHECKOUT, environment, moot_here
from tests.support.fake_claude import FakeClaude

FOUND = seats({"reviewer_a": [finding()]})


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return with_a_change(tmp_path / "repo")


def hosted(repo, script, *flags):
    """Start a review in the repository, play every seat, and give the run's folder."""
    folder = repo.path.parent / "run"
    ran = moot_here("review", "--model", "host", "--out", folder, *flags, cwd=repo.path)
    assert ran.code == 3, ran.err
    while waiting := host.waiting(folder):
        host.reply(folder, waiting[0], text=json.dumps(script(waiting[0].request)))
    return folder


@pytest.mark.parametrize(("least", "code"), [("critical", 0), ("high", 5), ("low", 5)])
def test_fail_on_sets_the_exit_code(repo, least, code):
    folder = hosted(repo, FOUND, "--fail-on", least)
    ran = moot_here("resume", folder)

    assert ran.code == code
    assert "1. High: The mean of nothing raises" in ran.out


def test_a_review_that_lacks_a_reviewer_does_not_exit_as_clean(repo):
    repo.commit({"a.py": "a = 1\n" * 300})

    def script(request):
        return "Unreadable." if "You are reviewer_b" in request.prompt else seats({})(request)

    folder = hosted(repo, script, "--fail-on", "high", "--set", "part_tokens=500")
    ran = moot_here("resume", folder)

    assert ran.code == 4
    assert "Incomplete, so not clean." in ran.out


def test_a_hosts_worker_is_sent_to_the_revision_and_the_run_replays_without_it(repo, tmp_path):
    repo.commit({"stats.py": "LATER = 1\n"})
    folder = tmp_path / "run"
    moot_here("review", "--diff", "HEAD~1^!", "--model", "host", "--out", folder, cwd=repo.path)
    task = moot_here("task", folder, "--seat", "reviewer_a").out
    checkout = Path(re.search(r"project, under (\S+), with", task)[1])

    assert (checkout / "stats.py").read_text() == AFTER
    assert "if not values" in (checkout / ".moot-base/stats.py").read_text()
    while waiting := host.waiting(folder):
        host.reply(folder, waiting[0], text=json.dumps(FOUND(waiting[0].request)))
    repo.path.rename(tmp_path / "gone")
    assert moot_here("replay", folder, "--strict").code == 0
    assert len(json.loads((folder / "findings.json").read_text())["findings"]) == 1


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_nothing_that_it_prints_is_a_command_to_a_ci_runner(repo, flags):
    text = "a\n::error::b ##[error]c"
    repo.commit({"##[error]d.py": "x = 1\n", "##[error]e.png": b"\0"})
    told = dict.fromkeys(("title", "failure", "fix"), text)
    script = seats(
        {"reviewer_a": [finding("x = 1", "##[error]d.py", 1, **told), finding(text, text)]},
        {"reviewer_a-1": answer("refute", quotation=text)},
        {"reviewer_a-1": ruling("uphold") | {"reason": text}},
    )
    ran = moot_here("resume", hosted(repo, script), *flags)

    assert "error" in ran.out
    assert not re.search(r"(?m)^\s*::|##\[", ran.out + ran.err)
    if flags:
        assert ran.json["verdict"]["detail"]["findings"][0]["title"] == text


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--diff", "absent..HEAD"), 'no revision "absent"'),
        (("--diff=--output=x",), "no revision"),
        (("--diff", "staged"), "The diff is empty"),
        (("--root", ".."), "not in a git repository"),
        (("--set", "fail_on=hgih"), "fail_on"),
    ],
)
def test_bad_input_is_refused_before_a_run_begins(repo, tmp_path, flags, cause):
    ran = moot_here("review", *flags, "--model", "host", "--out", tmp_path / "run", cwd=repo.path)

    assert (ran.code, (tmp_path / "run").exists()) == (2, False)
    assert cause in ran.err


def test_python_takes_a_range(repo, tmp_path, monkeypatch):
    monkeypatch.chdir(repo.path)
    mine = {"providers": {"mine": ScriptedProvider(FOUND)}, "model": "mine"}
    result = runtime.run_debate_sync("review", diff="main...work", out=tmp_path / "run", **mine)

    assert [each["file"] for each in result.verdict.detail["findings"]] == ["stats.py"]


async def test_mcp_takes_a_range_and_no_command(repo, tmp_path):
    models = Models(Settings(prices={"mine": Price(1, 1)}), {"mine": ScriptedProvider(FOUND)})
    operator = Options.of(model="mine", screen=False, root=repo.path)
    asked = {"protocol": "review", "question": "Simplify.", "diff": "main...work"}
    async with (
        open_manager(models) as manager,
        open_local_backend(manager, tmp_path / "store", operator, grace=0) as backend,
        Client(build_server(backend, Admission(manager, operator), None)) as client,
    ):
        refused = await client.call_tool("start_debate", asked | {"allow_scripts": "sh"})
        id = (await client.call_tool("start_debate", asked)).structured_content["id"]
        done = await client.call_tool("wait_for_debate", {"id": id, "seconds": 60})

    assert refused.is_error
    assert done.structured_content["verdict"]["answer"] == "1 finding stands: 1 high."


@pytest.mark.slow
def test_the_github_recipe_fails_the_job_and_posts_the_comment(repo, tmp_path):
    recipe = YAML(typ="safe").load(CHECKOUT / "examples/github-review.yml")
    *_, review, comment, upload = recipe["jobs"]["review"]["steps"]
    programs = {"moot": f'exec {sys.executable} -m runtime "$@"', "gh": 'echo "$1 $2 $3"; cat "$5"'}
    for name, line in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)

    def reply(body):
        if "Answer each finding" in json.dumps(body):
            agreed = answer("agree", quotation="", same_as="")
            return json.dumps({"answers": dict.fromkeys(("reviewer_a-1", "reviewer_b-1"), agreed)})
        return json.dumps({"examined": "All of it.", "findings": [finding()]})

    def run(step):
        env = {name: context[value.strip("${ }")] for name, value in step["env"].items()}
        env |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "RUNNER_TEMP": str(tmp_path)}
        env = environment(env | {"ANTHROPIC_BASE_URL": url})
        command = ["bash", "-e", "-c", step["run"]]
        return subprocess.run(command, cwd=repo.path, env=env, capture_output=True, text=True)

    fake = FakeClaude(reply)
    context = {
        "secrets.ANTHROPIC_API_KEY": fake.key,
        "github.token": "unused",
        "github.event.pull_request.base.sha": repo.git("rev-parse", "main").strip(),
        "github.event.pull_request.number": "7",
    }
    with fake.serve() as url:
        reviewed, posted = run(review), run(comment)

    assert reviewed.returncode == 5, reviewed.stderr
    assert posted.stdout.startswith("pr comment 7\n## Review of")
    assert "High: The mean of nothing raises" in posted.stdout
    assert Path(upload["with"]["sarif_file"].replace("${{ runner.temp }}", str(tmp_path))).exists()
    assert len({request.body["model"] for request in fake.requests[:2]}) == 2


@pytest.mark.slow
async def test_the_manuals_sandbox_has_no_network_no_other_files_and_a_read_only_tree(repo):
    guide = (CHECKOUT / "docs/guides/review.md").read_text().replace("\\\n", "")
    sandbox = shlex.split(re.search(r"^moot review --allow-scripts .*", guide, re.M)[0])[-1]

    async def works(command, script):
        box = Toolbox(repo.path, scripts=command)
        return "exit code 0." in (await box.run("run_script", {"script": script}, ())).text

    with socket.create_server(("127.0.0.1", 0)) as server:
        forbidden = (
            f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}",
            f"ls {repo.path.parent}/repo",
            "touch written",
        )
        assert await works(sandbox, "grep mean stats.py && touch /tmp/scratch")
        assert [await works(sandbox, script) for script in forbidden] == [False] * 3
        assert [await works("bash -s", script) for script in forbidden] == [True] * 3


def test_a_revisit_does_not_take_another_project_for_the_mended_change(repo, tmp_path):
    folder, other = hosted(repo, FOUND), Repository(tmp_path / "other")
    other.commit({"a.py": "a = 1\n"})
    other.write({"a.py": "a = 2\n"})

    refused = moot_here("revisit", folder, cwd=other.path)

    assert refused.code == 2
    assert "does not have the code that was reviewed" in refused.err
    assert moot_here("revisit", folder, "--root", other.path).code == 3
    assert moot_here("revisit", folder, cwd=repo.path).code == 3

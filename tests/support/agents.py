"""The real Claude Code and Codex, as `.ci/run` installs them, kept away from everything real.

    @pytest.mark.slow
    @confined
    def test_it(tmp_path):
        with fake.serve() as url:
            subprocess.run(["claude", ...], env=os.environ | {"ANTHROPIC_BASE_URL": url, ...})

A confined test runs again in a process of its own, in a network namespace that has only loopback.
Its environment is empty but for a scratch HOME and a PATH of one folder, which holds the two
programs and a few basic ones. So start the fakes inside the test, and give the programs dummy keys.
The copies are found through TEST_AGENTS, never through PATH, where a developer's own would be.
"""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.cli import CHECKOUT

LOGIN = "dummy-login"

_PROGRAMS = {
    "claude": "node_modules/@anthropic-ai/claude-code-linux-*/claude",
    "codex": "node_modules/@openai/codex-linux-*/vendor/*/bin/codex",
}
_BASIC = ("sh", "bash", "env", "cat", "dirname", "mkdir", "rm", "uname", "git")
_INSIDE = "TEST_CONFINED"
_LOOPBACK_ONLY = ("unshare", "-n", "sh", "-c", 'ip link set lo up && exec env -i "$@"', "sh")


def confined(test):
    """For a test that is not async. It is skipped without the programs, or without root."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        if os.environ.get(_INSIDE):
            test(*args, **kwargs)
        else:
            _run_again(os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)"))

    return run


def log_in_to_claude():
    """Store a made-up subscription in the scratch HOME. A fake sees `LOGIN` as the bearer token."""
    assert os.environ.get(_INSIDE), "Only in a confined test: this would replace a real login."
    login = {"accessToken": LOGIN, "expiresAt": 4e12, "scopes": ["user:inference"]}
    folder = Path.home() / ".claude"
    folder.mkdir(exist_ok=True)
    (folder / ".credentials.json").write_text(json.dumps({"claudeAiOauth": login}))


def _run_again(test_id):
    installed = os.environ.get("TEST_AGENTS")
    if not installed or os.geteuid():
        pytest.skip("needs root, and TEST_AGENTS set as in .ci/run")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home, programs = Path(scratch, "home"), Path(scratch, "bin")
        home.mkdir()
        programs.mkdir()
        for name, pattern in _PROGRAMS.items():
            (programs / name).symlink_to(min(Path(installed).resolve().glob(pattern)))
        for name in _BASIC:
            (programs / name).symlink_to(shutil.which(name))
        variables = (f"HOME={home}", f"PATH={programs}", f"{_INSIDE}={programs}", "LANG=C.UTF-8")
        pytest_command = (sys.executable, "-m", "pytest", "-q", f"--basetemp={scratch}/tests")
        done = subprocess.run(
            [*_LOOPBACK_ONLY, *variables, *pytest_command, "--forbid-skips", test_id],
            cwd=CHECKOUT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
        )
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)

"""A repository with a change in it, and seats that say what a test tells them to about it."""

import atexit
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from tests.support.debates import asks_for, speaker

BEFORE = """\
def mean(values):
    if not values:
        return 0
    return sum(values) / len(values)
"""
AFTER = "def mean(values):\n    return sum(values) / len(values)\n"
CALLER = "from stats import mean\n\n\ndef report(rows):\n    return mean(rows or [0])\n"
GUARD = {"file": "report.py", "start": 5, "end": 5, "code": "return mean(rows or [0])"}


class Repository:
    def __init__(self, path, copy_of=None):
        self.path = path
        if copy_of:
            shutil.copytree(copy_of, path)
        else:
            path.mkdir()
            self.git("init", "--initial-branch=main")

    def git(self, *args):
        who = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        done = subprocess.run(
            ["git", *who, *args], cwd=self.path, env=env, check=True, capture_output=True
        )
        return done.stdout.decode()

    def write(self, files):
        """None deletes a file."""
        for name, content in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                file.unlink()
            else:
                file.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files, message="Change it"):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--message", message)


def with_a_change(path):
    """On the branch `work`, one commit takes a guard out of `mean`."""
    return Repository(path, copy_of=Path(_changed().name, "repo"))


@cache
def _changed():
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    repository = Repository(Path(folder.name, "repo"))
    repository.commit({"stats.py": BEFORE, "report.py": CALLER, ".ci/env": "MODE=strict\n"})
    repository.git("switch", "--create", "work")
    repository.commit({"stats.py": AFTER}, "Simplify the mean")
    return folder


def finding(code="return sum(values) / len(values)", file="stats.py", line=2, **changes):
    return {
        "location": {"file": file, "start": line, "end": line, "code": code},
        "failure": "An empty list divides by zero.",
        "title": "The mean of nothing raises",
        "severity": "high",
        "fix": "Put the guard back.",
    } | changes


def answer(stance, *evidence, **changes):
    return {"reason": "I traced it.", "evidence": evidence, "stance": stance} | changes


def ruling(outcome, *evidence, severity="high"):
    return {"reason": "So it is.", "evidence": evidence, "outcome": outcome, "severity": severity}


def seats(found, answers=None, rulings=None):
    """`found` is by seat, and the others by id. A finding without an answer is agreed to."""

    def script(request):
        if asks_for(request, "findings"):
            return {"examined": "All of it.", "findings": found.get(speaker(request), [])}
        name, given = ("answers", answers) if asks_for(request, "answers") else ("rulings", rulings)
        ids = request.json_schema["properties"][name]["properties"]
        return {name: {id: (given or {}).get(id, answer("agree")) for id in ids}}

    return script

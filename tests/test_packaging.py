"""Moot as users install it: outside the checkout, beside the SDK that owns the name `agents`."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.fake_claude import FakeClaude

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("git"), reason="git is not installed"),
]

CHECKOUT = Path(__file__).parents[1]
UV = shutil.which("uv")
FOLDERS = ("agents", "protocols", "configs")

BOTH_IMPORT = """
import sys
import agents, runtime, runtime.agents.lead, runtime.protocols.language.schema
assert agents.Agent and agents.Runner and runtime.run_debate
for module in (agents, runtime, runtime.agents.lead):
    assert module.__file__.startswith(sys.prefix), module.__file__
"""


def run(*command, cwd, env=None):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | (env or {}), capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def git(*arguments, cwd):
    own = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return run("git", "-c", "user.name=Test", "-c", "user.email=", *arguments, cwd=cwd, env=own)


class Environment:
    """A virtual environment, managed by uv if that is installed and else by pip."""

    def __init__(self, folder):
        self.folder, self.python = folder, folder / "bin/python"
        run(sys.executable, "-m", "venv", *(["--without-pip"] if UV else []), folder, cwd=folder)

    def pip(self, verb, *arguments):
        if UV:
            run(UV, "pip", verb, "--python", self.python, *arguments, cwd=self.folder)
        else:
            sure = ["--yes"] if verb == "uninstall" else []
            run(self.python, "-m", "pip", verb, *sure, *arguments, cwd=self.folder)

    def build(self, kind, source, into):
        """Build an `sdist` or a `wheel`."""
        if UV:
            run(UV, "build", f"--{kind}", "--python", self.python, "-o", into, source, cwd=into)
        else:
            self.pip("install", "build")
            run(self.python, "-m", "build", f"--{kind}", "-o", into, source, cwd=into)
        return next(into.glob("*.whl" if kind == "wheel" else "*.tar.gz"))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, with its uncommitted changes, as a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    listed = git("ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT)
    for name in filter(None, listed.split("\0")):
        if os.path.lexists(CHECKOUT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name, follow_symlinks=False)
    for arguments in (["init"], ["add", "--all"], ["commit", "--message", "Snapshot"]):
        git(*arguments, cwd=folder)
    return folder


def sources(repository):
    """Every file that an installation needs, by where it is installed."""
    files = git("ls-files", "-z", "runtime", *FOLDERS, cwd=repository).split("\0")
    return {
        name if name.startswith("runtime/") else f"runtime/{name}"
        for name in files
        if name and name.removeprefix("runtime/") not in FOLDERS
    }


def test_the_main_job_runs_from_a_wheel_an_sdist_and_a_git_url(repository, tmp_path_factory):
    """One test for all three, so that parallel workers do not each fill an environment."""
    scratch = tmp_path_factory.mktemp
    environment = Environment(scratch("environment"))
    environment.pip("install", "openai-agents")
    unpacked = scratch("unpacked")
    shutil.unpack_archive(environment.build("sdist", repository, scratch("sdist")), unpacked)
    wheels = [
        environment.build("wheel", source, scratch("wheel"))
        for source in (repository, *unpacked.iterdir())
    ]

    expected = sources(repository)
    assert {
        "runtime/py.typed",
        "runtime/models/prices.toml",
        "runtime/configs/four_position.toml",
        "runtime/configs/examples/four_position/research.md",
    } <= expected
    for page in ("workspace/report", "service/viewer"):
        kinds = {Path(name).suffix for name in expected if name.startswith(f"runtime/{page}/")}
        assert {".css", ".js"} <= kinds
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected

    fake = FakeClaude()
    with fake.serve() as url:
        for requirement in (*wheels, f"git+{repository.as_uri()}"):
            environment.pip("install", requirement)
            elsewhere = scratch("elsewhere")
            job = ("-m", "runtime", "configs/four_position.toml", "--json")
            printed = run(environment.python, *job, cwd=elsewhere, env=fake.environment(url))
            result = json.loads(printed)
            [folder] = (elsewhere / "debate-workspace").iterdir()
            assert result["status"] == "complete", requirement
            assert "report.html" in result["files"]
            assert all((folder / name).stat().st_size for name in result["files"])
            assert "Moot" in run(environment.folder / "bin/moot", "--version", cwd=elsewhere)
            run(environment.python, "-c", BOTH_IMPORT, cwd=elsewhere)
            environment.pip("uninstall", "moot-runtime")

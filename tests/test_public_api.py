"""What a release offered is promised. Add to it freely; change or remove nothing."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import runtime
from runtime.api.keywords import StartKeywords
from runtime.cli import moot
from runtime.engine.options import NAMES
from tests.support.surface import breaks, surface

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def live():
    return surface()


@pytest.mark.parametrize("release", ["3a03ba6"])
@pytest.mark.slow
def test_a_program_written_against_a_release_keeps_working(release, live):
    released = set((FIXTURES / f"surface-{release}.txt").read_text().splitlines())
    found = breaks(released, live)
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("added", "removed", "expected"),
    [
        ({"f c", "g", "g a", "g a (required)"}, set(), []),
        (set(), {"f a (required)"}, []),
        (set(), {"f b"}, ["gone: f b"]),
        ({"f b (required)"}, set(), ["new: f b (required)"]),
        ({"f c", "f c (required)"}, set(), ["new: f c (required)"]),
    ],
)
def test_only_a_removal_or_a_new_demand_is_a_break(added, removed, expected):
    released = {"f", "f a", "f a (required)", "f b"}
    assert breaks(released, (released | added) - removed) == expected


def test_only_the_public_names_are_offered():
    assert set(runtime.__all__) <= set(dir(runtime))
    assert not hasattr(runtime, "Manager")


@pytest.mark.slow
def test_every_option_of_the_command_line_is_a_keyword(live):
    assert {f"python runtime.Runtime.start {name}" for name in NAMES} <= live


def test_every_option_is_a_flag():
    commands = [moot.get_command(None, name) for name in ("run", "resume")]
    assert set(NAMES) <= {flag.name for command in commands for flag in command.params}


def test_every_keyword_of_a_debate_is_an_option_or_a_callback():
    assert set(StartKeywords.__annotations__) == {*NAMES, "on_gate"}


def test_type_checkers_see_every_public_name():
    tree = ast.parse(Path(runtime.__file__).read_text())
    block = next(n for n in tree.body if isinstance(n, ast.If) and isinstance(n.test, ast.Name))
    assert {alias.name for line in block.body for alias in line.names} == set(runtime.__all__)


def test_importing_loads_nothing_else_and_using_it_configures_no_logging():
    code = """
import sys
before = set(sys.modules)
import runtime
loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
assert loaded <= {"runtime", "importlib", "warnings"}, loaded
from runtime import *
import logging, structlog
assert not logging.getLogger().handlers and not structlog.is_configured()
assert not {"anthropic", "click", "mcp", "rich.live"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")

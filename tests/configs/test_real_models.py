"""Whole debates on real models: the embedded 135M one, and the same behind `llama-server`."""

import os
import sys

import pytest

from runtime.journal.events import ModelCall
from runtime.journal.reading import read_journal
from runtime.protocols.language.loading import bundled, load
from runtime.protocols.state.routing import count_turns
from tests.support.cli import example_flags, moot
from tests.support.llama import TINY, llama_server

pytestmark = pytest.mark.slow


def _smallest_mode(name):
    """The longer ones take minutes, and repeat the same kinds of turn."""
    return min(load(name).modes or [None], key=lambda mode: count_turns(load(name, mode)))


def _group(name):
    """four_position is half the work. With a second test, its group starts before lone tests."""
    return pytest.mark.xdist_group("long" if name in ("four_position", "vote") else "embedded")


MODES = [pytest.param(name, _smallest_mode(name), marks=_group(name)) for name in bundled()]


@pytest.fixture(autouse=True)
def _one_core():
    """The engine takes a thread for each core, and crawls when another test holds one of them."""
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else None
    if cores:
        worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
        os.sched_setaffinity(0, {sorted(cores)[worker % len(cores)]})
    yield
    if cores:
        os.sched_setaffinity(0, cores)


@pytest.mark.parametrize(("name", "mode"), MODES)
def test_every_protocol_finishes_on_the_embedded_model(name, mode, tmp_path):
    chosen = (*example_flags(name), *(("--mode", mode) if mode else ()))
    ran = moot(name, *chosen, "--model", TINY, "--yes", "--json", "--out", tmp_path, timeout=900)

    assert ran.code == 0, ran.err
    result = ran.json
    assert result["verdict"]["answer"]
    assert all((tmp_path / path).stat().st_size for path in result["files"])
    assert "should not be trusted" in ran.err
    assert "should not be trusted" in (tmp_path / result["summary"]).read_text()
    assert not [flag for flag in result["flags"] if flag["kind"] == "template"]


@pytest.mark.xdist_group("embedded")
def test_one_debate_mixes_both_routes_of_llama_server_with_a_command(tmp_path):
    agent = tmp_path / "agent.py"
    agent.write_text("import sys\nprint('I read', len(sys.stdin.read().split()), 'words. No.')\n")
    # Left to itself, this model can ramble on to the token limit, which takes minutes.
    with llama_server("--temp", "0", "--grammar", 'root ::= [A-Z] [a-z ,]{30,120} "."') as url:
        settings = tmp_path / "settings.toml"
        settings.write_text(
            f"[commands.counter]\nargs = [{sys.executable!r}, {str(agent)!r}]\n"
            f'[endpoints."{url}"]\nsmall = true\n[endpoints."{url}/v1"]\nsmall = true\n'
        )
        openai = f"openai:tiny@{url}/v1"
        seats = {
            "proponent": "anthropic:tiny",
            "critic": openai,
            "devils_advocate": "command:counter",
        }
        # The ruling is the embedded model's, whose grammar gives a usable one on any processor.
        ran = moot(
            *("advocates", "--full", "--yes", "--settings", settings, "--out", tmp_path / "run"),
            *("--lead-model", TINY, "--max-redos", "0", "--json"),
            *(f"--seat={seat}={spec}" for seat, spec in seats.items()),
            env={"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "unused"},
            timeout=900,
        )

    assert (ran.code, ran.json["turns"]) == (0, 7), ran.err
    calls = [
        event for event in read_journal(tmp_path / "run").events if isinstance(event, ModelCall)
    ]
    assert {call.seat: call.model for call in calls} == seats | {"synthesizer": TINY}

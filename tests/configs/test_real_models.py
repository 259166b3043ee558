"""Whole debates on real models: the embedded 135M one, and the same behind `llama-server`."""

import os
import sys

import pytest

from runtime.cli.session import embedded
from runtime.journal.events import ModelCall
from runtime.journal.reading import read_journal
from runtime.protocols.language.loading import bundled, load
from runtime.protocols.state.routing import count_turns
from tests.support.cli import example_flags, moot, moot_here
from tests.support.llama import TINY, llama_server

pytestmark = pytest.mark.slow


def _smallest_mode(name):
    """The longer ones take minutes, and repeat the same kinds of turn."""
    return min(load(name).modes or [None], key=lambda mode: count_turns(load(name, mode)))


def _flags(name, folder):
    mode = _smallest_mode(name)
    chosen = (*example_flags(name), *(("--mode", mode) if mode else ()))
    return name, *chosen, "--yes", "--json", "--out", folder


LONG = ["four_position", "chamber", "choose", "judged"]
"""At the usual length of a turn, each of these takes minutes."""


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


@pytest.mark.xdist_group("embedded")
@pytest.mark.parametrize("name", [name for name in bundled() if name not in LONG])
def test_a_short_protocol_finishes_on_the_embedded_model(name, tmp_path):
    assert_finished(moot(*_flags(name, tmp_path), "--model", TINY, timeout=900), tmp_path)


@pytest.mark.xdist_group("long")
@pytest.mark.parametrize("name", LONG)
def test_a_long_protocol_finishes_on_the_embedded_model_as_fitted_to_a_slow_machine(
    name, tmp_path, monkeypatch
):
    smallest = embedded.CANDIDATES[-1]
    monkeypatch.setattr(embedded, "CANDIDATES", [smallest._replace(lengths=smallest.lengths[-1:])])
    ran = moot_here(*_flags(name, tmp_path))
    assert_finished(ran, tmp_path)
    assert "With turns at 30% of their length" in ran.err
    assert {call.model for call in calls_in(tmp_path)} == {TINY}


def calls_in(folder):
    return [event for event in read_journal(folder).events if isinstance(event, ModelCall)]


def assert_finished(ran, folder):
    assert ran.code == 0, ran.err
    result = ran.json
    assert result["verdict"]["answer"]
    assert all((folder / path).stat().st_size for path in result["files"])
    assert "should not be trusted" in ran.err
    assert "should not be trusted" in (folder / result["summary"]).read_text()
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
    calls = calls_in(tmp_path / "run")
    assert {call.seat: call.model for call in calls} == seats | {"synthesizer": TINY}

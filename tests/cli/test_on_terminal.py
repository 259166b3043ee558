"""What a user at a real terminal sees and types."""

import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from runtime.journal import events as ev
from runtime.journal.reading import read_journal
from runtime.models.providers.local import is_installed
from tests.support.cli import CHECKOUT
from tests.support.fake_claude import FakeClaude
from tests.support.llama import TINY, tiny_gguf
from tests.support.terminal import CTRL_C, CTRL_D, on_terminal

pytestmark = pytest.mark.slow

PREMORTEM = CHECKOUT / "examples/tutorial/premortem.toml"
GATE = "\n>"


@pytest.fixture
def agent(tmp_path):
    """The flags for a model that needs no SDK, and whose every reply is a ruling."""
    reply = json.dumps({"answer": "go", "would_change_if": "[red]the test[/] were to fail"})
    settings = tmp_path / "settings.toml"
    settings.write_text(f"[commands.agent]\nargs = {json.dumps(['echo', reply])}")
    return ("--settings", settings, "--model", "command:agent", "--no-screen", "--max-redos", "0")


def test_a_debate_shows_its_gates_seats_and_dms_and_leaves_a_clean_screen(tmp_path):
    fake = FakeClaude()
    editor = {"EDITOR": """sh -c 'read line; echo "$line" > "$0"'"""}
    with (
        fake.serve() as url,
        on_terminal(
            "four_position", "--no-review", env=fake.environment(url) | editor, cwd=tmp_path
        ) as terminal,
    ):
        terminal.expect("Estimate:")
        terminal.answer("another folder:", str(CHECKOUT))
        terminal.expect("already holds")
        assert not fake.requests
        terminal.answer("another folder:", "here")
        terminal.answer(GATE, "e 2\nTyped in the editor.")
        terminal.expect("It now reads")
        terminal.answer(GATE)
        terminal.answer(GATE, "d 1")
        terminal.answer("Why?", "Settled long ago.")
        fake.duration, fake.pieces = 1.0, 10
        terminal.answer(GATE)
        terminal.expect("writing")
        fake.duration = 0
        assert terminal.finish() == 0
    assert re.search(r"Challenges  \d+ turns, [\d,]+ tokens, \$\d\.\d\d, \d+:\d\d", terminal.text)
    assert re.search(r"(Maximalist|Purist|Hybrid|Economist) +writing", terminal.text)
    screen = terminal.screen
    assert len(re.findall(r"^  \w+ wrote to \w+: ", screen, re.MULTILINE)) == 24
    assert not re.search(r"thinking|writing|waiting", screen)
    assert screen.index("## Decision") < screen.index("Folder  here")
    assert terminal.raw.rfind(b"\x1b[?25h") > terminal.raw.rfind(b"\x1b[?25l")  # The cursor.
    events = read_journal(tmp_path / "here").events
    edited, selected = (e.answer for e in events if isinstance(e, ev.GateAnswered))
    assert edited.edits == {"purist": "Typed in the editor."}
    assert selected.deselect == {"1": "Settled long ago."}


def test_the_mode_is_asked_for_and_ctrl_c_at_a_gate_says_how_to_resume(agent, tmp_path):
    with on_terminal("advocates", *agent, "--out", "r", cwd=tmp_path, columns=40) as terminal:
        terminal.expect("quick: 2 seats, up to 3 turns")
        terminal.expect("full: 3 seats, up to 7 turns")
        terminal.answer("Which mode? [quick]", "3")
        terminal.answer("Which mode? [quick]", "Full")
        terminal.expect(GATE)
        terminal.type(CTRL_C)
        assert terminal.finish() == 130
    assert "-m runtime resume r --allow-model command:agent" in terminal.text.splitlines()[-1]
    result = json.loads((tmp_path / "r/result.json").read_text())
    assert (result["status"], result["mode"]) == ("cancelled", "full")


def test_ctrl_c_ends_an_open_editor(agent, tmp_path):
    brief = ("--question", "One sentence. And another?", "--doc", PREMORTEM, "--out", "r")
    deaf = {"EDITOR": """sh -c 'trap "" INT TERM; echo editing; read line'"""}
    with on_terminal("four_position", *brief, *agent, env=deaf, cwd=tmp_path) as terminal:
        terminal.answer(GATE, "e")
        terminal.expect("editing")
        terminal.type(CTRL_C)
        assert terminal.finish() == 130


def test_a_piped_document_leaves_gates_to_the_terminal_and_json_to_its_pipe(agent, tmp_path):
    flags = ("--question", "\x1b]0;owned\x07Now?", "--doc", "-", "--json", *agent)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with on_terminal(PREMORTEM, *flags, env={"NO_COLOR": "1"}, cwd=tmp_path, **pipes) as terminal:
        with terminal.process.stdin as pipe:
            pipe.write(b"Research.")
        terminal.answer("another folder:")
        terminal.expect("[red]the test[/]")
        terminal.answer(GATE)
        with terminal.process.stdout as pipe:
            assert terminal.finish() == 0
            assert json.load(pipe)["status"] == "complete"
    assert not re.search(rb"\x1b\[[\d;]*m|\x1b\]|\x07", terminal.raw)


def test_a_typed_document_ends_at_one_ctrl_d_and_yes_asks_nothing(agent, tmp_path):
    flags = ("--question", "Now?", "--doc", "-", "--yes", *agent)
    with on_terminal(PREMORTEM, *flags, env={"TERM": "dumb"}, cwd=tmp_path) as terminal:
        terminal.expect("Ctrl-D")
        terminal.type(f"Research.\n{CTRL_D}")
        assert terminal.finish() == 0
    assert b"\x1b" not in terminal.raw


def test_ctrl_c_while_a_document_is_awaited_says_how_to_try_again(agent, tmp_path):
    with on_terminal("vote", "--question", "Is it?", "--doc", "-", *agent) as terminal:
        terminal.expect("Ctrl-D")
        terminal.type(CTRL_C)
        assert terminal.finish() == 130
    assert "-m runtime vote --question 'Is it?' --doc -" in terminal.text.splitlines()[-1]


class StallingHub(BaseHTTPRequestHandler):
    """Sends part of a model, and then nothing."""

    def do_HEAD(self):
        listing = json.dumps({"id": "a/b", "siblings": [{"rfilename": "m-Q8_0.gguf"}]}).encode()
        body = listing if self.path.startswith("/api/") else None
        self.send_response(200)
        self.send_header("Content-Length", str(len(body) if body else 100_000_000))
        self.send_header("ETag", "e" * 64)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        self.wfile.write(body or bytes(25_000_000))
        if not body:
            self.rfile.read()

    def log_message(self, *_):
        pass


@pytest.mark.skipif(not is_installed(), reason="the `local` extra is not installed")
def test_a_download_is_announced_shows_its_progress_and_stops_at_ctrl_c(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), StallingHub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.05,), daemon=True).start()
        env = dict.fromkeys(("HOME", "HF_HOME", "XDG_CACHE_HOME"), str(tmp_path)) | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
            "NO_PROXY": "127.0.0.1",
        }
        with on_terminal("vote", env=env, cwd=tmp_path) as terminal:
            terminal.expect("It is downloaded once: up to 1 GB")
            terminal.expect("ANTHROPIC_API_KEY")
            terminal.expect("of 100 MB")
            terminal.type(CTRL_C)
            assert terminal.finish() == 130
        hub.shutdown()
    assert terminal.text.splitlines()[-1].endswith("-m runtime vote")
    assert not list(tmp_path.rglob("SmolLM2*.gguf"))


def test_ctrl_c_stops_the_embedded_model_in_the_middle_of_a_reply(tmp_path):
    tiny_gguf()
    with on_terminal(PREMORTEM, "--model", TINY, "--yes", cwd=tmp_path) as terminal:
        terminal.expect("writing")
        terminal.type(CTRL_C)
        assert terminal.finish() == 130
    # Moot may choose this model by itself, so resuming needs no --allow-model.
    assert re.search(r"-m runtime resume \S+ --yes$", terminal.text.splitlines()[-1])

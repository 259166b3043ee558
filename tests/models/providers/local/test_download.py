"""Fetching, against a hub on loopback."""

import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trio

from runtime.models.providers.local import LocalProvider, is_downloaded
from runtime.models.providers.local.download import model_path
from runtime.values.errors import InputError

REPO = "someone/model"
WEIGHTS = b"GGUF" + bytes(5000)


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.partition(f"/{REPO}/resolve/main/")[2]
        body = self.server.files.get(name)
        if self.path.startswith(f"/api/models/{REPO}"):
            siblings = [{"rfilename": name} for name in self.server.files]
            body = json.dumps({"id": REPO, "siblings": siblings}).encode()
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("ETag", hashlib.sha256(body or b"").hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        return name, body or b""

    def do_GET(self):
        name, body = self.do_HEAD()
        self.server.sent += [name] if name else []
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    pytest.importorskip("huggingface_hub")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.sent = {}, []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        for name in ("HOME", "HF_HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(name, str(tmp_path))
        yield server
        server.shutdown()


@pytest.mark.slow
async def test_two_processes_download_the_best_file_once_and_a_damaged_one_is_explained(hub):
    hub.files = {"m-Q4_0.gguf": b"", "m-Q8_0.gguf": WEIGHTS, "a-mmproj-Q8_0.gguf": b""}
    seen = []

    async def load():
        with pytest.raises(InputError, match=r"Cannot load .* Delete it"):
            await LocalProvider(REPO, seen.append).profile()

    assert not is_downloaded(REPO)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(load)
        nursery.start_soon(load)
    assert is_downloaded(REPO)
    assert hub.sent == ["m-Q8_0.gguf"]
    assert model_path(REPO).read_bytes() == WEIGHTS
    size = len(WEIGHTS)
    assert [(d.done_bytes, d.total_bytes) for d in seen] == [(0, size), (size, size)]


@pytest.mark.slow
async def test_a_model_that_cannot_be_converted_is_refused_before_its_weights_are_fetched(hub):
    hub.files = dict.fromkeys(["tokenizer.json", "tokenizer_config.json"], b"{}")
    hub.files |= {"config.json": b'{"model_type": "bert"}', "model.safetensors": WEIGHTS}
    with pytest.raises(InputError, match="its architecture is bert"):
        await LocalProvider(REPO).profile()
    assert "model.safetensors" not in hub.sent
    assert [path.suffix for path in model_path(REPO).parent.iterdir()] in ([], [".lock"])


@pytest.mark.slow
async def test_an_unknown_repository_is_named(hub):
    with pytest.raises(InputError, match="no model someone/else"):
        await LocalProvider("someone/else").profile()


def test_a_missing_or_foreign_file_is_refused_at_once(tmp_path):
    pytest.importorskip("huggingface_hub")
    with pytest.raises(InputError, match="No such file"):
        LocalProvider(str(tmp_path / "gone.gguf"))
    with pytest.raises(InputError, match="not a GGUF file"):
        LocalProvider(__file__)


def test_without_the_extra_the_package_imports_and_gives_the_install_command():
    script = """
import sys
sys.modules.update(dict.fromkeys(["xllamacpp", "gguf", "huggingface_hub", "numpy"]))
from runtime.models.providers.local import LocalProvider, is_installed
print(is_installed())
LocalProvider(None, None)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "False\n"
    assert "InputError" in done.stderr
    assert 'pip install ".[local]"' in done.stderr

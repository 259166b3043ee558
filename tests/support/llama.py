"""A real, tiny language model, and llama.cpp's own server running it."""

import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from runtime.models.providers.local import is_installed
from runtime.models.providers.local.download import model_path

TINY_REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = f"local:{TINY_REPO}"

_SLOTS = 2
_CONTEXT = 8192


def tiny_gguf() -> Path:
    """The model's file, downloaded into the user's cache on first use."""
    if not is_installed():
        pytest.skip("the `local` extra is not installed")
    from runtime.models.providers.local.fetch import fetch

    fetch(TINY_REPO, model_path(TINY_REPO), lambda _: None)
    return model_path(TINY_REPO)


@contextmanager
def llama_server(*options: str) -> Iterator[str]:
    """Yield the base URL, without `/v1`, of a `llama-server` that is ready to answer."""
    program = shutil.which("llama-server")
    if not program:
        pytest.skip("llama-server is not on PATH (conda-forge has it as llama.cpp)")
    command = [program, "--model", str(tiny_gguf()), "--offline", "--cache-ram", "0"]
    command += ["--parallel", str(_SLOTS), "--ctx-size", str(_SLOTS * _CONTEXT)]
    # Several threads wait for each other at every step, which crawls on a loaded machine.
    command += ["--threads", "1", *options]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    url = f"http://127.0.0.1:{port}"
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as server,
    ):
        try:
            if not _comes_up(server, url):
                log.seek(0)
                pytest.fail(f"llama-server did not start:\n{log.read().decode(errors='replace')}")
            yield url
        finally:
            server.kill()


def _comes_up(server: subprocess.Popen, url: str) -> bool:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), opener.open(f"{url}/health", timeout=5):
            return True
        time.sleep(0.1)
    return False

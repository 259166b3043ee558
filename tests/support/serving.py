"""The real `serve`, in a process of its own on a free loopback port."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2

REPOSITORY = Path(__file__).parents[2]
PATIENCE = 120


class Server:
    def __init__(self, process, url, log, token):
        self.process, self.url, self._log = process, url, log
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.client = httpx2.Client(
            base_url=url, headers=headers, timeout=PATIENCE, trust_env=False
        )

    @property
    def log(self):
        return self._log.read_text()

    def start(self, **body):
        """Start a debate, and give its id."""
        response = self.client.post("/v1/debates", json=body)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def result(self, id):
        return self.client.get(f"/v1/debates/{id}").raise_for_status().json()

    def rested(self, id):
        """The debate's result, once it has ended or paused."""
        for _ in self.events(id):
            pass
        return self.result(id)

    def events(self, id, after=None, **query):
        """Yields `(id or None, name, data)` from one connection to the debate's stream."""
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        path = f"/v1/debates/{id}/events"
        with self.client.stream("GET", path, headers=headers, params=query) as response:
            response.raise_for_status()
            pending = b""
            for chunk in response.iter_bytes():
                *frames, pending = (pending + chunk).split(b"\n\n")
                for frame in frames:
                    fields = dict(line.split(": ", 1) for line in frame.decode().split("\n"))
                    if "event" in fields:
                        number = int(fields["id"]) if "id" in fields else None
                        yield number, fields["event"], json.loads(fields["data"])


@contextmanager
def serving(store, *flags, env=None):
    """`env` is added to the environment: a fake model's address, say, or MOOT_TOKEN."""
    command = [sys.executable, "-m", "runtime", "serve", "--port", "0", "--store", store, *flags]
    env = os.environ | (env or {})
    with tempfile.NamedTemporaryFile() as file:
        log = Path(file.name)
        process = subprocess.Popen(
            list(map(str, command)), env=env, cwd=REPOSITORY, stdout=file, stderr=file
        )
        try:
            deadline = time.monotonic() + PATIENCE
            while not (ready := re.search(r"Serving on (\S+)\n", log.read_text())):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            server = Server(process, ready[1], log, env.get("MOOT_TOKEN"))
            with server.client:
                yield server
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()
                sys.stderr.write(log.read_text())  # Pytest shows it with a failure.

"""An empty database, a task queue, fronts and workers, on servers that tests use in turn."""

import itertools
import secrets
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager

import psycopg

from runtime.cluster.addresses import Addresses
from runtime.cluster.postgres.connection import read_lines
from runtime.journal import events as ev
from runtime.journal.codec import Codec
from scripts.servers import url_of
from tests.support.fake_claude import FakeClaude
from tests.support.fake_http import Script
from tests.support.serving import PATIENCE, Server

QUICK = ("--no-screen", "--no-review", "--max-redos", "0")
"""With `brief`, a debate is three calls: two openings, a gate, and a ruling."""

_PING = b'event: ping\ndata: {"type":"ping"}\n\n'


def brief(name, gates="auto", **more):
    question = f"Should we adopt the plan [{name}]?"
    return {"protocol": "advocates", "mode": "quick", "question": question, "gates": gates, **more}


def until(condition, patience=PATIENCE):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.2)
    return value


class HoldingClaude(FakeClaude):
    """Keeps each ruling in flight until `released` is set, so a fault always finds some."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self.released = threading.Event()
        self.held = 0

    def asked(self, name):
        return sum(f"[{name}]" in request.prompt for request in self.requests)

    def _script(self, received, prefixes):
        status, headers, steps = super()._script(received, prefixes)
        if status != 200 or not received.schema or self.released.is_set():
            return Script(status, headers, steps)
        self.held += 1
        waiting = itertools.takewhile(lambda _: not self.released.is_set(), itertools.count())
        return Script(status, headers, itertools.chain(((n / 2, _PING) for n in waiting), steps))


class Site:
    def __init__(self, servers, env):
        self.servers, self.queue = servers, f"moot_{secrets.token_hex(4)}"
        self.store = servers.store
        self.sql("DROP SCHEMA IF EXISTS moot CASCADE")
        self.addresses = Addresses(self.store, servers.temporal_address, task_queue=self.queue)
        self.env = {"MOOT_STORE": self.store, "MOOT_TASK_QUEUE": self.queue, **env}
        self.programs, self.clients = [], []

    def launch(self, command, *flags):
        self.programs.append(self.servers.moot(command, *flags, env=self.env))
        return self.programs[-1]

    def workers(self, count, *flags, heartbeat=10):
        flags = ("--heartbeat-timeout", heartbeat, "--log-level", "info", *flags)
        return [self.launch("worker", *flags) for _ in range(count)]

    def front(self, *flags):
        """A front, once it and all that was launched before it are ready."""
        program = self.launch("serve", "--port", 0, *flags)
        for each in self.programs:
            if each.process.poll() is None:
                each.wait_until_ready()
        server = Server(program.process, url_of(program), program.log, None)
        self.clients.append(server.client)
        return server

    def sql(self, statement, *values):
        with psycopg.connect(self.store, autocommit=True) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else []

    def statuses(self):
        return dict(self.sql("SELECT status, count(*) FROM moot.runs GROUP BY 1"))

    def held_by(self, worker):
        held = "SELECT id FROM moot.runs WHERE status = 'running' AND worker LIKE %s"
        return [id for (id,) in self.sql(held, f"%:{worker.process.pid}")]

    def events(self, id):
        """Decoding checks every line's checksum, and that none is missing or out of place."""
        return Codec().decode(read_lines(self.store, id))


@contextmanager
def open_site(servers, env=None):
    site = Site(servers, env or {})
    try:
        yield site
    finally:
        for client in site.clients:
            client.close()
        for program in site.programs:
            program.stop(signal.SIGKILL)
            print(f"--- {program.log.name}", program.output[-4000:], sep="\n", file=sys.stderr)


def assert_nothing_twice(events, requests):
    """`requests` is how many the model received for this debate."""
    keys = Counter((type(e), e.key) for e in events if isinstance(e, ev.Keyed))
    assert max(keys.values()) == 1
    answered, reserved = set(), 0
    for event in events:
        if isinstance(event, ev.CallReserved):
            assert event.key not in answered
            reserved += 1
        elif isinstance(event, ev.ModelCall):
            answered.add(event.key)
    # A request is sent only once its reservation is stored, so none can have escaped that check.
    assert len(answered) <= requests <= reserved

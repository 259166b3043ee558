"""A cluster's processes on loopback, for trying it out and for tests. Not for production."""

import os
import pwd
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from runtime.cluster.postgres.connection import PostgresServer
from runtime.values.errors import InputError, MootError

_PATIENCE = 120
_INSTALL = {
    "postgres": "Install PostgreSQL: `apt install postgresql`, or `brew install postgresql`.",
    "temporal": "Install Temporal's CLI: `brew install temporal`, or conda-forge's temporalio-cli.",
}


class Program:
    """A child process that can be stopped and started again. Its output goes to `log`."""

    def __init__(
        self,
        args: Sequence[object],
        log: Path,
        ready: Callable[["Program"], object],
        *,
        stop_signal: int = signal.SIGTERM,
        **popen: Any,
    ) -> None:
        self.log = log
        self._args, self._ready = list(map(str, args)), ready
        self._stop_signal, self._popen = stop_signal, popen
        self.start()

    @property
    def output(self) -> str:
        """Since it last started."""
        return self.log.read_bytes()[self._offset :].decode(errors="replace")

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._offset = log.tell()
            # In a session of its own, Ctrl-C does not reach it before its turn to stop.
            self.process = subprocess.Popen(
                self._args,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._popen,
            )

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not self._ready(self):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise MootError(f"{self.log.stem} did not start. It said:\n{self.output[-2000:]}")
            time.sleep(0.2)

    def stop(self, how: int | None = None) -> int:
        self.process.send_signal(how or self._stop_signal)
        self.process.send_signal(signal.SIGCONT)
        with suppress(subprocess.TimeoutExpired):
            return self.process.wait(_PATIENCE)
        self.process.kill()
        return self.process.wait()


class LocalCluster:
    """Get one from `local_cluster`. Whatever it starts is stopped when that block ends."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self._stack = folder, stack
        self._started = 0
        postgres, temporal = find_program("postgres"), find_program("temporal")
        self.temporal_address = f"127.0.0.1:{free_port()}"
        self.temporal = self._start_temporal(temporal)
        port, password = free_port(), secrets.token_hex(16)
        self.store = f"postgresql://moot:{password}@127.0.0.1:{port}/postgres"
        self.postgres = self._start_postgres(postgres, port, password)
        self.postgres.wait_until_ready()
        self.temporal.wait_until_ready()

    def moot(self, command: str, *flags: object, env: Mapping[str, str] | None = None) -> Program:
        """Start `serve` or `worker` on this cluster, without waiting for it."""
        self._started += 1
        return self._run(
            [sys.executable, "-m", "runtime", command, "--temporal", self.temporal_address, *flags],
            f"{command}-{self._started}",
            lambda program: re.search(r"(Serving|Working) on .*\n", program.output),
            env={**os.environ, "MOOT_STORE": self.store, **(env or {})},
        )

    def _run(
        self, args: Sequence[object], name: str, ready: Callable[[Program], object], **more: Any
    ) -> Program:
        program = Program(args, self.folder / f"{name}.log", ready, **more)
        self._stack.callback(program.stop)
        return program

    def _start_temporal(self, temporal: Path) -> Program:
        host, _, port = self.temporal_address.partition(":")
        ask = [str(temporal), "operator", "namespace", "describe", "--namespace", "default"]
        ask += ["--address", self.temporal_address]
        # The CLI would otherwise take an address and a key from the user's own variables.
        env = {"HOME": str(self.folder)}

        def ready(program: Program) -> bool:
            up = f"{port}" in program.output
            return up and not subprocess.run(ask, env=env, capture_output=True).returncode

        args = [temporal, "server", "start-dev", "--headless", "--ip", host, "--port", port]
        args += [
            "--db-filename",
            self.folder / "temporal.db",
            "--sqlite-pragma",
            "journal_mode=WAL",
        ]
        return self._run(args, "temporal", ready, env=env)

    def _start_postgres(self, postgres: Path, port: int, password: str) -> Program:
        home = self.folder / "postgres"
        home.mkdir(mode=0o700)
        (home / "password").write_text(password)
        popen: dict[str, Any] = {"cwd": home, "env": {"LC_ALL": "C"}}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            popen |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            self.folder.chmod(0o711)
            for path in (home, home / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        initdb = [
            str(postgres.with_name("initdb")),
            "--pgdata=data",
            "--encoding=UTF8",
            "--no-sync",
        ]
        initdb += ["--username=moot", "--pwfile=password", "--auth=scram-sha-256"]
        made = subprocess.run(initdb, capture_output=True, text=True, **popen)
        if made.returncode:
            raise MootError(f"PostgreSQL's initdb failed. It said:\n{made.stderr}")

        def ready(_: Program) -> bool:
            import psycopg

            with suppress(psycopg.Error), PostgresServer(self.store).connect():
                return True
            return False

        args = [postgres, "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        # SIGQUIT skips the checkpoint, which data that is about to be deleted does not need.
        return self._run(args, "postgres", ready, stop_signal=signal.SIGQUIT, **popen)


@contextmanager
def local_cluster() -> Iterator[LocalCluster]:
    """PostgreSQL and Temporal, ready, with their data in a folder that goes when they do."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="moot-cluster-"))
        yield LocalCluster(Path(folder), stack)


def url_of(server: Program) -> str:
    server.wait_until_ready()
    return server.output.partition("Serving on ")[2].split()[0]


def find_program(name: str) -> Path:
    # Debian keeps PostgreSQL's server off the PATH, in a folder for each version.
    versions = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    newest = max(versions, key=lambda path: float(path.parts[-3]), default=None)
    if found := shutil.which(name) or newest:
        return Path(found).resolve()
    raise InputError(f"`{name}` is not on the PATH. {_INSTALL[name]}")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])

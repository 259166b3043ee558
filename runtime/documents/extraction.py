"""Runs the parsers in a child process, so that a hostile file costs only capped time and memory."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import IO, Literal, Self

import msgspec
from msgspec import Struct

from runtime.documents import limits
from runtime.documents.errors import OverLimit, Unreadable

Task = Literal["html", "pdf", "docx", "docx_size"]

_ENVIRONMENT = ("LANG", "LC_ALL", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPYCACHEPREFIX", "TMPDIR")
_START = (
    "import sys; sys.path[:] = sys.argv[3:]; from runtime.documents.child import serve; "
    "serve(float(sys.argv[1]), int(sys.argv[2]))"
)


class Extracted(Struct, frozen=True):
    """The child's answer. With a `fault`, `text` says what it is."""

    text: str = ""
    notices: tuple[str, ...] = ()
    fault: Literal["unreadable", "limit", "memory"] | None = None


def send(pipe: IO[bytes], data: bytes) -> None:
    pipe.write(len(data).to_bytes(8))
    pipe.write(data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    header = pipe.read(8)
    size = int.from_bytes(header)
    if len(header) < 8 or len(data := pipe.read(size)) < size:
        raise EOFError
    return data


class Extractor:
    """One child for any number of files, started when the first one needs it."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def run(self, task: Task, data: bytes) -> tuple[str, tuple[str, ...]]:
        """The text of `data`, and notices of what did not survive."""
        child = self._child = self._child or _start()
        assert child.stdin
        assert child.stdout
        try:
            send(child.stdin, task.encode())
            send(child.stdin, data)
            outcome = msgspec.msgpack.decode(receive(child.stdout), type=Extracted)
        except (EOFError, BrokenPipeError):
            code = child.wait()
            self._stop()
            if code == -signal.SIGALRM:
                raise _too_costly(f"{limits.EXTRACTION_SECONDS:g} seconds") from None
            raise Unreadable(f"made its reader crash (status {code}). Export it again.") from None
        if outcome.fault == "memory":
            self._stop()
            raise _too_costly(f"{limits.EXTRACTION_BYTES / 1e6:g} MB of memory")
        if outcome.fault:
            raise (OverLimit if outcome.fault == "limit" else Unreadable)(outcome.text)
        return outcome.text, outcome.notices

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(BrokenPipeError), child:
                child.kill()


def _start() -> subprocess.Popen[bytes]:
    caps = [str(limits.EXTRACTION_SECONDS), str(limits.EXTRACTION_BYTES)]
    # The child imports what this process would, and -P adds nothing from the current folder.
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _START, *caps, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={name: os.environ[name] for name in _ENVIRONMENT if name in os.environ},
    )


def _too_costly(limit: str) -> OverLimit:
    return OverLimit(f"needs more than the limit of {limit} to read. Split it, or save it as text.")

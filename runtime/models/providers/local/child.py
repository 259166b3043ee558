"""Both ends of a child process that can be ended at once and never outlives its parent.

Downloading, converting and reading a prompt cannot be cancelled in a thread, so each runs in a
child. Messages are lines of JSON.
"""

import os
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import Any, Self

import msgspec
import trio
from msgspec import Struct

from runtime.models.providers.local.download import Download
from runtime.system.processes import child_environment


class Ready(Struct, frozen=True, tag=True):
    """The model is loaded."""

    trained_context: int


class Piece(Struct, frozen=True, tag=True):
    text: str


class Completed(Struct, frozen=True, tag=True):
    """The job is done. A reply is `cut` if it, or its prompt, ran out of room."""

    cut: bool = False
    read: int = 0
    reused: int = 0
    written: int = 0


class Failed(Struct, frozen=True, tag=True):
    cause: str


Message = Download | Ready | Piece | Completed | Failed

_DECODER: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)
_ALWAYS_INHERITED = ("LD_LIBRARY_PATH", "XDG_CACHE_HOME")


class ChildDied(Exception):
    """The child ended before it answered. The message says how."""


class ChildProcess:
    """The parent's end."""

    def __init__(self, process: trio.Process) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._input, self._output = process, process.stdin, process.stdout
        self._unread = b""

    @classmethod
    async def start(
        cls, module: str, *arguments: str, inherit: tuple[str, ...] = (), **variables: str
    ) -> Self:
        """Run `module` with our variables that start as in `inherit`, or else `variables`."""
        allowed = _ALWAYS_INHERITED + inherit
        inherited = child_environment(k for k in os.environ if k.upper().startswith(allowed))
        process = await trio.lowlevel.open_process(
            [sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=variables | inherited | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C goes to the parent alone.
        )
        return cls(process)

    async def send(self, job: dict[str, Any]) -> None:
        try:
            await self._input.send_all(msgspec.json.encode(job) + b"\n")
        except trio.BrokenResourceError:
            raise await self._death() from None

    async def receive(self) -> Message:
        while b"\n" not in self._unread:
            if not (data := await self._output.receive_some()):
                raise await self._death()
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return _DECODER.decode(line)

    async def aclose(self) -> None:
        self._process.kill()
        with trio.CancelScope(shield=True):
            await self._process.wait()
            await self._input.aclose()
            await self._output.aclose()

    async def _death(self) -> ChildDied:
        code = await self._process.wait()
        return ChildDied(f"signal {-code}" if code < 0 else f"exit code {code}")


class Parent:
    """The child's end. Creating it ties this process's life to the parent's."""

    def __init__(self) -> None:
        # Whatever a library prints must not be taken for a message.
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message: Message) -> None:
        self._output.write(msgspec.json.encode(message) + b"\n")
        self._output.flush()

    def jobs(self) -> Iterator[dict[str, Any]]:
        while True:
            yield msgspec.json.decode(self._jobs.get())

    def _listen(self) -> None:
        # However the parent ends, the system closes its end of this pipe.
        for line in os.fdopen(os.dup(0), "rb"):
            self._jobs.put(line)
        os._exit(0)

"""Running a program to its end."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import IO

import trio
from msgspec import Struct

from runtime.system.children import Child, child_environment, wait_in_thread

_DRAIN_SECONDS = 2.0
_GAP = b"\n[...]\n"


class Finished(Struct, frozen=True):
    """How a child ended, and what it printed."""

    code: int | None
    """None when it had to be ended, and negative when a signal ended the child."""
    stdout: str
    stderr: str
    timed_out: bool
    truncated: bool
    """One of the streams passed the limit, and only its start and its end were kept."""


async def run_child(
    args: Sequence[str],
    *,
    stdin: bytes = b"",
    cwd: Path,
    timeout: float,  # noqa: ASYNC109 - unlike a cancel scope, it keeps the output so far
    env: Iterable[str] = (),
    variables: Mapping[str, str] = MappingProxyType({}),
    limit: int = 1_000_000,
    end_at_limit: bool = False,
) -> Finished:
    """Run a program without a shell, and end its whole process group however the call ends.

    `env` names more variables to pass on, and `variables` sets some. `limit` is the bytes kept of
    each stream, and with `end_at_limit` the program is ended when it prints more.
    Raises `OSError` if the program cannot start.
    """
    await trio.lowlevel.checkpoint()
    child = Child(args, {**variables, **child_environment(env)}, cwd)
    waiting = trio.move_on_after(timeout)
    on_cut = waiting.cancel if end_at_limit else lambda: None
    stdout, stderr, code = _Capture(limit, on_cut), _Capture(limit, on_cut), None
    async with contextlib.AsyncExitStack() as stack, trio.open_nursery() as nursery:
        try:
            pipes = child.process.stdin, child.process.stdout, child.process.stderr
            into, out, errors = [stack.push_async_exit(_stream(pipe)) for pipe in pipes]
            nursery.start_soon(_feed, into, stdin)
            nursery.start_soon(stdout.read, out)
            nursery.start_soon(stderr.read, errors)
            with waiting:
                code = await wait_in_thread(child.process.wait)
        finally:
            await child.aclose()
        # A descendant that left the group may hold the pipes open for ever.
        nursery.cancel_scope.relative_deadline = _DRAIN_SECONDS
    cut = stdout.cut or stderr.cut
    timed_out = code is None and not (cut and end_at_limit)
    return Finished(code, stdout.text(), stderr.text(), timed_out, cut)


def _stream(pipe: IO[bytes] | None) -> trio.lowlevel.FdStream:
    """Hand a pipe over to trio."""
    assert pipe
    with pipe:
        return trio.lowlevel.FdStream(os.dup(pipe.fileno()))


async def _feed(stream: trio.abc.SendStream, data: bytes) -> None:
    async with stream:
        with contextlib.suppress(trio.BrokenResourceError):  # The child need not read it all.
            await stream.send_all(data)


class _Capture:
    """Keeps both ends of a stream: programs put their summary last."""

    def __init__(self, limit: int, on_cut: Callable[[], None]) -> None:
        self._limit, self._on_cut = limit, on_cut
        self._kept = bytearray()
        self.cut = False

    async def read(self, stream: trio.abc.ReceiveStream) -> None:
        middle = self._limit // 2
        async for chunk in stream:
            self._kept += chunk
            if (excess := len(self._kept) - self._limit) > 0:
                del self._kept[middle : middle + excess]
                self.cut = True
                self._on_cut()

    def text(self) -> str:
        if self.cut:
            middle = self._limit // 2
            self._kept[middle : middle + len(_GAP)] = _GAP
        return self._kept[: self._limit].decode(errors="replace")

"""Child processes that see no secrets, can be ended at once, and never outlive this process."""

import math
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO, Any, TypeVar

import msgspec
import trio

T = TypeVar("T")

_INHERITED = frozenset(
    {"HOME", "LANG", "LANGUAGE", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER", "VIRTUAL_ENV"}
)
_FOR_PYTHON = ("LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPYCACHEPREFIX", "XDG_CACHE_HOME")

# Its input names the group. However this process ends, the system closes that input.
_WATCHDOG = "import os, sys; group = sys.stdin.read(); group and os.killpg(int(group), 9)"
_MAIN = (
    "import sys; sys.path[:] = {path!a}; from runtime.system.children import Parent; "
    "parent = Parent(); from {module} import main; main(parent, *{arguments!a})"
)


def child_environment(extra: Iterable[str] = ()) -> dict[str, str]:
    """The few variables that any program needs, and those named in `extra`."""
    allowed = _INHERITED.union(extra)
    return {k: v for k, v in os.environ.items() if k in allowed or k.startswith("LC_")}


class Child:
    """A program, run without a shell. Raises `OSError` if it cannot start.

    It has a session of its own, so Ctrl-C reaches the parent alone, and its descendants end
    with it. Its methods block: trio waits for them through `wait_in_thread`.
    """

    def __init__(
        self,
        args: Sequence[str],
        env: Mapping[str, str],
        cwd: Path | None = None,
        stderr: int = PIPE,
    ) -> None:
        with ExitStack() as stack:
            # The watchdog comes first, or the program would run unwatched while it starts.
            watch = [sys.executable, "-P", "-S", "-c", _WATCHDOG]
            watchdog = stack.enter_context(_spawn(watch, child_environment(_FOR_PYTHON)))
            assert watchdog.stdin
            self.process = stack.enter_context(_spawn(args, env, cwd, PIPE, stderr))
            stack.callback(_kill_group, self.process)
            stack.callback(watchdog.kill)
            os.write(watchdog.stdin.fileno(), b"%d" % self.process.pid)
            self._cleanup = stack.pop_all()

    def close(self) -> None:
        """End it, with everything that it started."""
        with suppress(BrokenPipeError):  # Input that it never read.
            self._cleanup.close()

    async def aclose(self) -> None:
        with trio.CancelScope(shield=True):
            await wait_in_thread(self.close)


class ChildDied(Exception):
    """A child ended before it answered. The message says how."""

    def __init__(self, code: int) -> None:
        super().__init__(f"signal {-code}" if code < 0 else f"exit code {code}")
        self.code = code


class PythonChild(Child):
    """Runs `main(parent, *arguments)` from one of our modules, and exchanges messages with it.

    It is for work that a thread could not cancel or cap. The arguments are strings or numbers.
    """

    def __init__(
        self, module: str, *arguments: str | float, env: Mapping[str, str] | None = None
    ) -> None:
        # The child imports what this process would, and -P adds nothing from the current folder.
        source = _MAIN.format(path=list(map(str, sys.path)), module=module, arguments=arguments)
        variables = {**child_environment(_FOR_PYTHON), **(env or {})}
        super().__init__([sys.executable, "-P", "-c", source], variables, stderr=DEVNULL)

    def send(self, message: object) -> None:
        assert self.process.stdin
        try:
            _write(self.process.stdin, message)
        except BrokenPipeError:
            raise ChildDied(self.process.wait()) from None

    def receive(self, kind: Any) -> Any:
        """The next message, as the type `kind`."""
        assert self.process.stdout
        try:
            return _read(self.process.stdout, kind)
        except EOFError:
            raise ChildDied(self.process.wait()) from None


class Parent:
    """A `PythonChild`'s end of the exchange."""

    def __init__(self) -> None:
        # Whatever a library prints must not be taken for a message.
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)

    def send(self, message: object) -> None:
        _write(self._output, message)

    def receive(self, kind: Any) -> Any:
        return _read(sys.stdin.buffer, kind)


async def wait_in_thread(call: Callable[..., T], *arguments: object) -> T:
    """Wait for a child on trio. After a cancellation, closing the child ends the thread."""
    unlimited = trio.CapacityLimiter(math.inf)  # A long wait must not use up trio's own threads.
    return await trio.to_thread.run_sync(
        call, *arguments, abandon_on_cancel=True, limiter=unlimited
    )


def _spawn(
    args: Sequence[str],
    env: Mapping[str, str],
    cwd: Path | None = None,
    stdout: int = DEVNULL,
    stderr: int = DEVNULL,
) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            args, stdin=PIPE, stdout=stdout, stderr=stderr, cwd=cwd, env=env, start_new_session=True
        )
    except ValueError as error:  # A NUL in an argument.
        raise OSError(str(error)) from error


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    # macOS reports a group of zombies as PermissionError.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _write(pipe: IO[bytes], message: object) -> None:
    data = msgspec.msgpack.encode(message)
    pipe.write(len(data).to_bytes(8))
    pipe.write(data)
    pipe.flush()


def _read(pipe: IO[bytes], kind: Any) -> Any:
    header = pipe.read(8)
    size = int.from_bytes(header)
    if len(header) < 8 or len(data := pipe.read(size)) < size:
        raise EOFError
    return msgspec.msgpack.decode(data, type=kind)

"""What the user types. Waiting for it never blocks a debate, and can always be cancelled."""

import io
import os
import shlex
import shutil
import sys
import tempfile
import termios
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import trio

from runtime.cli.flags import Given
from runtime.cli.terminal import inert, tell, typed
from runtime.documents.toml import read_text
from runtime.values.errors import InputError


def standard_input(*, buffered: bool) -> BinaryIO:
    """A reader of its own: Python cannot exit while a thread waits in `sys.stdin`."""
    try:
        raw = io.FileIO(sys.stdin.fileno(), closefd=False)
    except OSError:
        return sys.stdin.buffer
    return io.BufferedReader(raw) if buffered else raw


def typed_path(text: str) -> Path:
    """A path as it is typed, or as a terminal quotes a file that is dropped on it."""
    if not os.path.lexists(text) and (text[0] in "'\"" or "\\ " in text):
        with suppress(ValueError):
            text = " ".join(shlex.split(text))
    return Path(os.path.expanduser(text))  # noqa: PTH111 - it leaves an unknown user alone.


class Keyboard:
    """Standard input or, when a document comes that way, the terminal itself."""

    def __init__(self, given: Given) -> None:
        self._input = standard_input(buffered=False)
        if "-" in given.get("documents", ()) and sys.stderr.isatty():
            with suppress(OSError):
                self._input = io.FileIO(os.open("/dev/tty", os.O_RDWR), closefd=False)
        self.attended = self._input.isatty() and sys.stderr.isatty()
        """Someone sees our questions, and can answer them."""

    def forget(self) -> None:
        """Drop what was typed ahead, so that a stray Enter answers nothing."""
        if self.attended:
            with suppress(termios.error):
                termios.tcflush(self._input, termios.TCIFLUSH)

    async def line(self, prompt: str) -> str:
        """Raises `EOFError` when no more will come."""
        try:
            print(inert(prompt), end=" ", file=sys.stderr, flush=True)
            raw = await trio.to_thread.run_sync(self._input.readline, abandon_on_cancel=True)
        except OSError:
            raw = b""
        if not (raw and self.attended):
            tell()
        if not raw:
            raise EOFError
        return typed(os.fsdecode(raw)).strip()

    async def edit(self, text: str) -> str:
        """`text` as the user's editor leaves it. With no editor, a line typed in its place."""
        named = os.environ.get("VISUAL") or os.environ.get("EDITOR")
        editor = named or (self.attended and (shutil.which("nano") or shutil.which("vi")))
        if not editor:
            return await self.line("New text (Enter keeps it):") or text
        with tempfile.TemporaryDirectory(prefix="moot-") as folder:
            path = Path(folder, "item.md")
            await trio.Path(path).write_bytes(f"{text}\n".encode())
            try:
                done = await trio.run_process(
                    [*shlex.split(editor), path],
                    stdin=self._input if self.attended else b"",
                    stdout=2,  # Standard output may be a program's that waits for JSON.
                    check=False,
                    deliver_cancel=_end,
                )
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", error)
                raise InputError(
                    f"Cannot start the editor {editor}: {cause}. Set EDITOR."
                ) from None
            if done.returncode:
                raise InputError(f"The editor ended with code {done.returncode}. Nothing changed.")
            return read_text(path).strip()


async def _end(editor: trio.Process) -> None:
    editor.terminate()
    await trio.sleep(1)  # Time to put the terminal back as it was.
    editor.kill()

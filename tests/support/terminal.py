"""The real command on a real pseudo-terminal, and the screen that a user would see."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import sys
import termios
from contextlib import contextmanager, suppress

import pyte

from tests.support.cli import COMMAND, environment

PATIENCE = 120
ENTER, CTRL_C, CTRL_D = "\n", "\x03", "\x04"

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r")
# Makes the terminal the child's controlling one, so that Ctrl-C and /dev/tty work.
_LOGIN = (
    "import fcntl, os, sys, termios;"
    "fcntl.ioctl(2, termios.TIOCSCTTY, 0); os.execv(sys.argv[1], sys.argv[1:])"
)


class Terminal:
    def __init__(self, process, master, columns, rows):
        self.process, self._master, self._size = process, master, (columns, rows)
        self.raw = b""
        self._matched = 0

    @property
    def text(self):
        """All that was ever shown, without colours and cursor movements."""
        return _ESCAPE.sub("", self.raw.decode(errors="replace"))

    @property
    def screen(self):
        """What a terminal now holds, with what has scrolled off it."""
        screen = pyte.HistoryScreen(*self._size, history=10_000)
        pyte.ByteStream(screen).feed(self.raw)
        above = ("".join(row[x].data for x in range(screen.columns)) for row in screen.history.top)
        return "\n".join(line.rstrip() for line in (*above, *screen.display)).strip()

    def expect(self, text):
        """Wait for `text`, after whatever was last expected."""
        while (at := self.text.find(text, self._matched)) < 0:
            assert self._read(), f"It ended without showing {text!r}:\n{self.text}"
        self._matched = at + len(text)

    def type(self, keys):
        os.write(self._master, keys.encode())

    def answer(self, prompt, line=""):
        self.expect(prompt)
        self.type(line + ENTER)

    def finish(self):
        while self._read():
            pass
        return self.process.wait(PATIENCE)

    def _read(self):
        assert select.select([self._master], [], [], PATIENCE)[0], f"It hangs:\n{self.text}"
        try:
            data = os.read(self._master, 65536)
        except OSError:
            data = b""
        self.raw += data
        return bool(data)


@contextmanager
def on_terminal(*args, env=None, cwd=None, stdin=None, stdout=None, columns=100, rows=30):
    """Standard input and output are the terminal too, unless they are given."""
    master, slave = pty.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
    unset = dict.fromkeys(("NO_COLOR", "COLUMNS", "LINES", "VISUAL"), "")
    process = subprocess.Popen(
        [sys.executable, "-S", "-c", _LOGIN, *COMMAND, *map(str, args)],
        stdin=stdin or slave,
        stdout=stdout or slave,
        stderr=slave,
        env=environment(unset | {"TERM": "xterm-256color"} | (env or {})),
        cwd=cwd,
        start_new_session=True,
    )
    os.close(slave)
    try:
        yield Terminal(process, master, columns, rows)
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        os.close(master)

"""The real command line, in a subprocess (`moot`) or in this process (`moot_here`)."""

import io
import json
import logging
import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from runtime.cli import main
from runtime.protocols.language.loading import BUNDLED, load
from runtime.system.logs import LOGGER

COMMAND = (sys.executable, "-m", "runtime")
CHECKOUT = Path(__file__).parents[2]


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def last_line(self):
        return self.err.splitlines()[-1]


def environment(env=None):
    """This process's variables, with `env` over them."""
    return {**os.environ, "PYTHONPATH": str(CHECKOUT), **(env or {})}


def example_flags(name):
    """A protocol that reads a change would take the current branch, and not its example."""
    protocol = load(name)
    return ("--brief", BUNDLED / protocol.example) if protocol.intake.change else ()


def moot(*args, env=None, cwd=None, stdin=b"", timeout=300):
    done = subprocess.run(
        [*COMMAND, *(arg if isinstance(arg, bytes) else str(arg) for arg in args)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        env=environment(env),
        cwd=cwd,
        timeout=timeout,
    )
    return Ran(done.returncode, *(b.decode(errors="replace") for b in (done.stdout, done.stderr)))


def moot_here(*args, env=None, cwd=None, stdin=b""):
    """Much cheaper than `moot`. It starts its own trio loop, so call it from a plain test."""
    given = io.TextIOWrapper(io.BytesIO(stdin.encode() if isinstance(stdin, str) else stdin))
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    logger = logging.getLogger(LOGGER)
    level = logger.level
    with (
        mock.patch.dict(os.environ, env or {}),
        mock.patch.object(sys, "stdin", given),
        mock.patch.multiple(logger, handlers=list(logger.handlers), propagate=logger.propagate),
        chdir(cwd or "."),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main([str(arg) for arg in args])
        except SystemExit as done:
            code = done.code
        finally:
            logger.setLevel(level)
    return Ran(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())

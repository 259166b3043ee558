"""Runs the parsers in a child process, so that a hostile file costs only capped time and memory."""

import signal
from typing import Literal, Self

from msgspec import Struct

from runtime.documents import limits
from runtime.documents.errors import OverLimit, Unreadable
from runtime.system.children import ChildDied, PythonChild

UNPACKED_SIZE = "unpacked size"
"""The task of checking an archive's size. Every other task is a format to read."""


class Extracted(Struct, frozen=True):
    """The child's answer. With a `fault`, `text` says what it is."""

    text: str = ""
    notices: tuple[str, ...] = ()
    fault: Literal["unreadable", "limit", "memory"] | None = None


class Extractor:
    """One child for any number of files, started when the first one needs it."""

    def __init__(self) -> None:
        self._child: PythonChild | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def run(self, task: str, data: bytes) -> tuple[str, tuple[str, ...]]:
        """The text of `data`, and notices of what did not survive."""
        seconds, memory = limits.EXTRACTION_SECONDS, limits.EXTRACTION_BYTES
        self._child = self._child or PythonChild("runtime.documents.child", seconds, memory)
        try:
            self._child.send((task, data))
            outcome: Extracted = self._child.receive(Extracted)
        except ChildDied as death:
            self._stop()
            if death.code == -signal.SIGALRM:
                raise _too_costly(f"{seconds:g} seconds") from None
            if death.code == -signal.SIGABRT:  # As Rust and C++ do when an allocation fails.
                raise _too_costly(f"{memory / 1e6:g} MB of memory") from None
            raise Unreadable(f"made its reader crash ({death}). Export it again.") from None
        if outcome.fault == "memory":
            self._stop()
            raise _too_costly(f"{memory / 1e6:g} MB of memory")
        if outcome.fault:
            raise (OverLimit if outcome.fault == "limit" else Unreadable)(outcome.text)
        return outcome.text, outcome.notices

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()


def _too_costly(limit: str) -> OverLimit:
    return OverLimit(f"needs more than the limit of {limit} to read. Split it, or save it as text.")

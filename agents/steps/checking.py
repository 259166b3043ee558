"""Where a run's checks of quotations and figures are done."""

from collections.abc import Callable
from typing import TypeVar

import trio

from runtime.protocols.checks.quotes import Sources
from runtime.protocols.state.jobs import StepContext
from runtime.system.lanes import compute
from runtime.values.text import LONG

T = TypeVar("T")


class Checker:
    """The checks take turns, so each text is prepared once, and a run needs one thread at most."""

    def __init__(self) -> None:
        self._sources, self._size = Sources(), 0
        self._turn = trio.StrictFIFOLock()

    def begin(self, step: StepContext) -> None:
        self._size = sum(len(document.text) for document in step.brief.documents)
        self._size += sum(len(call.result.text) for call in step.tool_calls)
        if self._size <= LONG:
            # They are quick to prepare again, and a server's many debates should not all hold them.
            self._sources = Sources()

    async def run(self, check: Callable[[Sources], T]) -> T:
        async with self._turn:
            return await compute("check", self._size, lambda: check(self._sources))

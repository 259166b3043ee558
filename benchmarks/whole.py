"""Whole debates, from reading the documents to the last file, on an instant in-process model."""

import itertools
import time
from collections.abc import Mapping
from pathlib import Path

import trio

from benchmarks.measuring import Timing, timed
from benchmarks.on_moot import disk
from runtime.engine.manager import Manager, open_manager
from runtime.engine.options import Options
from runtime.models.pool import Models
from runtime.models.testing.scripted import ScriptedProvider
from runtime.settings import Price, Settings
from runtime.values.calls import Request
from tests.support.full_length import brief, full_reply

WORDS = 13_300
"""20,000 tokens, as the fake server counts them."""

LETTERS = Path(__file__).with_name("letters.toml")

# No two debates in a process share a text, so no cache makes a later one cheaper.
_seeds = itertools.count()
_warm: set[str | Path] = set()


class _Model(ScriptedProvider):
    """Counts the CPU that making up its replies takes, which is not the runtime's."""

    def __init__(self) -> None:
        super().__init__(self._reply)
        self.seconds = 0.0

    def _reply(self, request: Request) -> str:
        self.requests.clear()
        began = time.thread_time()
        reply = full_reply(request)
        self.seconds += time.thread_time() - began
        return reply


def debates(
    protocol: str | Path,
    count: int,
    *,
    at_once: int = 1,
    fsync: bool = False,
    options: Mapping[str, object] = {},
) -> Timing:
    """The cost of one debate. The model has a price, so each call commits its reservation."""
    model, settings = _Model(), Settings(prices={"instant": Price(0.01, 0.01, 0.001, 0.0125)})

    def briefs(number: int) -> list[Options]:
        given = (brief("four_position", WORDS, next(_seeds)) for _ in range(number))
        return [Options.of(model="instant", gates="auto", **each, **options) for each in given]

    async def hold(manager: Manager, scratch: Path, waiting: list[Options]) -> None:
        while waiting:
            given = waiting.pop()
            inputs = await manager.read(protocol, given)
            setup = await manager.prepare(inputs, given)
            running = await manager.start(inputs, setup, given.but(out=scratch / str(next(_seeds))))
            result = await running.wait()
            assert result.status == "complete", result.reason

    async def main(scratch: Path) -> Timing:
        async with open_manager(Models(settings, {"instant": model})) as manager:
            if protocol not in _warm:
                await hold(manager, scratch, briefs(1))
                _warm.add(protocol)
            waiting, model.seconds = briefs(count), 0.0
            with timed(count) as timing:
                async with trio.open_nursery() as nursery:
                    for _ in range(at_once):
                        nursery.start_soon(hold, manager, scratch, waiting)
        writing = model.seconds * 1000 / count
        return Timing(timing.cpu - writing, timing.wall - writing)

    with disk(fsync=fsync) as scratch:
        return trio.run(main, scratch)

"""The skeleton on Moot's actors."""

import gc
import tempfile
import tracemalloc
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from unittest import mock

import trio
import trio.testing

from benchmarks.measuring import Timing, timed
from benchmarks.skeleton import LEAD, SEATS, USER, Letter, Party, holding, model, opening
from runtime.actors import Actor, Bus, open_supervisor
from runtime.journal.events import Message
from runtime.journal.file import FileStore
from runtime.journal.journal import Journal
from runtime.values.text import Text


class Speaker(Actor[Letter]):
    def __init__(self, name: str, bus: Bus, done: trio.Event, journal: Journal | None) -> None:
        self._party, self._bus, self._done, self._journal = Party(name), bus, done, journal

    async def receive(self, message: Letter) -> None:
        letters = self._party.answer(message)
        for letter in letters:
            letter.text = letter.text or model()
        if letters and self._journal:
            for letter in letters:
                self._journal.append(_event(letter))
            await self._journal.commit()
        for letter in letters:
            if letter.recipient == USER:
                self._done.set()
            else:
                await self._bus.tell(letter.recipient, letter)


def _event(letter: Letter) -> Message:
    return Message(
        key=f"{letter.phase}/{letter.sender}/to/{letter.recipient}",
        kind="turn",
        phase=letter.phase,
        sender=letter.sender,
        recipient=letter.recipient,
        text=Text(letter.text),
    )


async def _debate(journal: Journal | None = None) -> None:
    bus, done = Bus(), trio.Event()
    async with open_supervisor(bus) as supervisor:
        for name in (LEAD, *SEATS):
            await supervisor.start(name, partial(Speaker, name, bus, done, journal))
        await bus.tell(LEAD, opening())
        await done.wait()


def debates(count: int) -> Timing:
    async def main() -> Timing:
        await _debate()
        with holding(count) as timing:
            for _ in range(count):
                await _debate()
        return timing

    return trio.run(main)


@contextmanager
def disk(*, fsync: bool) -> Iterator[Path]:
    """A scratch folder. Without `fsync`, lines are written, and a commit only lets others run."""

    async def unsynced(_: FileStore) -> None:
        await trio.lowlevel.checkpoint()

    skipping = nullcontext() if fsync else mock.patch.object(FileStore, "commit", unsynced)
    with tempfile.TemporaryDirectory() as folder, skipping:
        yield Path(folder)


def stored_debates(count: int, *, fsync: bool) -> Timing:
    """Each debate has its own journal, and each letter is committed before it is sent."""

    async def stored(folder: Path) -> None:
        async with aclosing(FileStore(folder, create=True)) as store:
            await _debate(Journal(store))

    async def main(scratch: Path) -> Timing:
        await stored(scratch / "warm")
        with holding(count) as timing:
            for number in range(count):
                await stored(scratch / str(number))
        return timing

    with disk(fsync=fsync) as scratch:
        return trio.run(main, scratch)


class Echo(Actor[int]):
    async def receive(self, message: int) -> int:
        return message


def round_trips(count: int) -> Timing:
    async def main() -> Timing:
        async with open_supervisor(Bus()) as supervisor:
            echo = await supervisor.start("echo", Echo)
            with timed(count) as timing:
                for number in range(count):
                    assert await echo.ask(number) == number
        return timing

    return trio.run(main)


def idle_kib(count: int) -> float:
    """What Python allocates for one waiting actor: its task, mailbox and supervision."""

    async def main() -> float:
        async with open_supervisor(Bus()) as supervisor:
            tracemalloc.start()
            for number in range(count):
                await supervisor.start(f"echo {number}", Echo)
            await trio.testing.wait_all_tasks_blocked()
            gc.collect()
            held, _ = tracemalloc.get_traced_memory()
            tracemalloc.stop()
        return held / count / 1024

    return trio.run(main)

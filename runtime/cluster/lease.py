"""One writer's hold on a run's row, and the execution that it allows."""

from collections.abc import Callable, Collection
from functools import partial

import msgspec
import trio

from runtime.agents.synthesizer import Rendered
from runtime.cluster.postgres.store import PostgresStore
from runtime.engine.manager import Manager
from runtime.engine.options import Options
from runtime.journal.events import Keyed
from runtime.service.execution import Execution
from runtime.service.store import PendingCommand
from runtime.system.background import in_background
from runtime.system.lanes import open_journal
from runtime.values.errors import JournalError
from runtime.values.gates import Answer
from runtime.values.result import LiveStatus, Status

_FLUSH_SECONDS = 0.25


class Lease:
    def __init__(self, store: PostgresStore) -> None:
        self.store, claim, answers = store, store.claim, {}
        if claim.gate and claim.answer:
            answers[claim.gate] = msgspec.json.decode(claim.answer, type=Answer)
        command = PendingCommand(answers, claim.budget, claim.cancel)
        self.execution = Execution(
            claim.gates, command, partial(_KeptOpen, store), _NoWriter(), claim.queued_at_length
        )
        self.cleared = trio.Event()
        """It is over, or has journalled something that no later attempt will repeat."""

    def abandon(self, why: str) -> None:
        self.store.abandon(why)
        self.execution.cancel()

    async def advance(self, manager: Manager, operator: Options) -> Status | LiveStatus:
        """Do what the row asks for, and return the status to release it with."""
        known = len(self.store.load())
        if end := self.execution.standing((await open_journal(self.store)).events):
            return await self.execution.conclude(end)
        start = partial(manager.adopt, _KeptOpen(self.store), _NoWriter())
        async with in_background(partial(self._flush, known)):
            return await self.execution.advance(start, operator)

    async def _flush(self, seen: int) -> None:
        """Commit what the run itself does not wait for, so that streams keep up."""
        await self.execution.begun.wait()
        try:
            while running := self.execution.running:
                events = await running.run.journal.after(seen)
                seen += len(events)
                await trio.sleep(_FLUSH_SECONDS)
                await self.store.commit()
                if not self.cleared.is_set() and any(isinstance(e, Keyed) for e in events):
                    await self.store.note_progress()
                    self.cleared.set()
        except JournalError:
            self.execution.cancel()  # Replies that cannot be recorded are not worth waiting for.


class _KeptOpen:
    """A store that stays open when its borrower closes it, since its owner has the last word."""

    def __init__(self, store: PostgresStore) -> None:
        self._store, self.name = store, store.name
        self.load, self.append, self.commit = store.load, store.append, store.commit

    @property
    def size(self) -> int:
        return self._store.size

    async def aclose(self) -> None:
        await trio.lowlevel.checkpoint()


class _NoWriter:
    """Keeps nothing: any server can render the workspace from the journal."""

    async def write(self, render: Callable[[], Rendered], earlier: Collection[str]) -> Rendered:
        return await trio.to_thread.run_sync(render)

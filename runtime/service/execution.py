"""One debate's passage from the queue to its next rest."""

import math
from contextlib import aclosing
from pathlib import Path

import trio

from runtime.engine.gates import Gatekeeper
from runtime.engine.manager import Hooks, Manager, Running
from runtime.engine.options import Options
from runtime.engine.run import Run
from runtime.journal import events as ev
from runtime.journal.file import FileStore
from runtime.journal.journal import Journal
from runtime.models.dispatch.calls import Call
from runtime.protocols.results.record import Record
from runtime.service.backend import advancing
from runtime.service.folder_store import PendingCommand, RunMetadata
from runtime.system.processes import scrub
from runtime.values.errors import InputError
from runtime.values.result import FINAL, LiveStatus, Result
from runtime.workspace.writer import FolderWriter

CANCELLED = ev.Concluded(status="cancelled", cause="user", reason="The user cancelled it.")


class Execution:
    """All that a server holds for a debate, and only while it is queued or running."""

    def __init__(self, ticket: RunMetadata, folder: Path) -> None:
        self.ticket, self._folder = ticket, folder
        self.running: Running | None = None
        self.begun = trio.Event()
        """It has left the queue, whether or not it ran."""
        self.done = trio.Event()
        self.recorded = math.inf
        """The length of its journal while it waits, once a reader has found that out."""
        self._queued = trio.CancelScope()
        self._grace: float | None = None
        self._drafts: dict[str, list[str]] = {}
        self._seen = 0
        self._progress: tuple[int, Result] | None = None

    @property
    def order(self) -> PendingCommand:
        return self.ticket.order or PendingCommand()

    @property
    def status(self) -> LiveStatus:
        return "running" if self.begun.is_set() else "queued"

    def cancel(self) -> None:
        self._queued.cancel()
        if self.running:
            self.running.run.cancel()

    def stop(self, grace: float) -> None:
        self._grace = grace
        self._queued.cancel()
        if self.running:
            self.running.run.stop(grace)

    def progress(self) -> Result | None:
        """The result so far. It is worked out again only when the journal has grown."""
        if not self.running:
            return None
        events = self.running.run.journal.events
        if not self._progress or self._progress[0] != len(events):
            self._progress = len(events), Record(events).result
        return self._progress[1]

    def drafts(self) -> dict[str, str]:
        self._forget_answered()
        return {key: "".join(pieces) for key, pieces in self._drafts.items()}

    async def run(self, manager: Manager, operator: Options, room: trio.Semaphore) -> Result | None:
        """Wait for room, and debate. None if it was cancelled or stopped while it waited."""
        if self.order.cancel:
            return None
        with self._queued:
            await room.acquire()
        if self._queued.cancelled_caught:
            return None
        try:
            options = advancing(operator, self.ticket.gates, self.order.budget)
            hooks = Hooks(answers=self.order.answers, on_text=self._draft)
            try:
                self.running = await manager.resume(self._folder, options, hooks)
            except InputError as error:  # Such as a model that the operator has since withdrawn.
                refusal = ev.Concluded(status="failed", cause="error", reason=scrub(str(error)))
                return await self.conclude(refusal)
            self.begun.set()
            # Either may have come while the journal was being opened.
            if self.order.cancel:
                self.cancel()
            elif self._grace is not None:
                self.stop(self._grace)
            return await self.running.wait()
        finally:
            room.release()

    async def conclude(self, conclusion: ev.Concluded) -> Result:
        """End a debate that is not running, and write its workspace. It needs no model."""
        self.running = None
        async with aclosing(FileStore(self._folder, create=False)) as store:
            journal = Journal(store)
            standing = Record(journal.events).conclusion
            if not (standing and standing.status in FINAL):
                journal.append(conclusion)
            writer = FolderWriter(self._folder)
            return await Run(
                journal, writer, models=None, toolbox=None, gates=Gatekeeper()
            ).advance()

    def _draft(self, call: Call, piece: str | None) -> None:
        if piece is None:
            self._drafts.pop(call.key, None)
        elif call.key in self._drafts:
            self._drafts[call.key].append(piece)
        else:
            self._forget_answered()
            self._drafts[call.key] = [piece]

    def _forget_answered(self) -> None:
        events = self.running.run.journal.events if self.running else []
        for event in events[self._seen :]:
            if isinstance(event, ev.ModelCall):
                self._drafts.pop(event.key, None)
        self._seen = len(events)

"""One execution of a stored debate: from leaving the queue until it next stops."""

import math
from collections.abc import Awaitable, Callable, Sequence

import trio

from runtime.agents.synthesizer import WorkspaceWriter
from runtime.engine.gates import Gatekeeper
from runtime.engine.manager import Hooks, Running
from runtime.engine.options import Options
from runtime.engine.run import Run
from runtime.journal import events as ev
from runtime.journal.points import conclusion
from runtime.journal.store import Store
from runtime.models.dispatch.calls import Call
from runtime.service.store import PendingCommand
from runtime.system.lanes import open_journal
from runtime.system.secrets import scrub
from runtime.values.errors import InputError
from runtime.values.gates import GatePolicy
from runtime.values.result import FINAL, LiveStatus, Status
from runtime.values.text import wellformed

CANCELLED = ev.Concluded(status="cancelled", cause="user", reason="The user cancelled it.")
_HANDED_OVER = ("stopped", "interrupted")


class Execution:
    """`queued_at` is the journal's length when the command was given, if the store knows it."""

    def __init__(
        self,
        gates: GatePolicy,
        command: PendingCommand,
        open_journal: Callable[[], Store],
        writer: WorkspaceWriter,
        queued_at: float = math.inf,
    ) -> None:
        self.cancelled = command.cancel
        self.running: Running | None = None
        self.begun = trio.Event()
        self._gates, self._command, self._queued_at = gates, command, queued_at
        self._open_journal, self._writer = open_journal, writer
        self._stop_by = math.inf
        self._drafts: dict[str, list[str]] = {}
        self._seen = 0

    @property
    def events(self) -> list[ev.Event]:
        """The journal, while the debate runs."""
        return self.running.run.journal.events if self.running else []

    def cancel(self) -> None:
        self.cancelled = True
        if self.running:
            self.running.run.cancel()

    def stop(self, deadline: float) -> None:
        """Hand the debate over to another process. Calls in flight have until `deadline`."""
        self._stop_by = deadline
        if self.running:
            self.running.run.stop(max(deadline - trio.current_time(), 0))

    def drafts(self) -> dict[str, str]:
        self._forget_answered()
        return {key: wellformed("".join(pieces)) for key, pieces in self._drafts.items()}

    async def advance(
        self, start: Callable[[Options, Hooks], Awaitable[Running]], operator: Options
    ) -> Status | LiveStatus:
        """Carry out the command, and return the new status: `queued` if it was handed over."""
        if self.cancelled:
            return await self.conclude(CANCELLED)
        # The operator only grants permissions: a debate keeps what it was admitted with.
        options = Options(permissions=operator.permissions).but(
            allow_models=operator.named_models, gates=self._gates, budget=self._command.budget
        )
        hooks = Hooks(answers=self._command.answers, on_text=self._draft)
        try:
            self.running = await start(options, hooks)
        except InputError as error:
            # Such as a model that is no longer allowed. The debate is sound, so it only pauses.
            reason = f"The server cannot run it. {scrub(str(error))}"
            return await self.conclude(ev.Concluded(status="paused", cause="worker", reason=reason))
        self.begun.set()
        # Either may have come while the journal was being opened.
        if self.cancelled:
            self.cancel()
        elif self._stop_by < math.inf:
            self.stop(self._stop_by)
        result = await self.running.wait()
        return "queued" if result.cause in _HANDED_OVER else result.status

    async def conclude(self, end: ev.Concluded, *, render: bool = True) -> Status:
        """Stop the debate without a model. A conclusion that stands wins over `end`."""
        self.running = None
        store = self._open_journal()
        try:
            journal = await open_journal(store)
            end = self.standing(journal.events) or journal.append(end)
            if isinstance(journal.events[-1], ev.RunClosed):
                return end.status
            if render:
                run = Run(journal, self._writer, models=None, toolbox=None, gates=Gatekeeper())
                await run.advance()
            else:
                journal.append(ev.RunClosed())
            return end.status
        finally:
            await store.aclose()

    def standing(self, events: Sequence[ev.Event]) -> ev.Concluded | None:
        """A conclusion whose writer died before it could tell the store."""
        end = conclusion(events)
        if end is None or end.cause in _HANDED_OVER or (self.cancelled and end.status == "paused"):
            return None
        return end if end.status in FINAL or end.seq > self._queued_at else None

    def _draft(self, call: Call, piece: str | None) -> None:
        if piece is None:
            self._drafts.pop(call.key, None)
        else:
            self._forget_answered()
            self._drafts.setdefault(call.key, []).append(piece)

    def _forget_answered(self) -> None:
        for event in self.events[self._seen :]:
            if isinstance(event, ev.ModelCall):
                self._drafts.pop(event.key, None)
        self._seen = len(self.events)

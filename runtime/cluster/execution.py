"""One writer's time with a run: from claiming its row to leaving it at rest or queued."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial

import msgspec
import trio

from runtime.agents.synthesizer import Rendered
from runtime.cluster.postgres.store import PostgresStore
from runtime.engine.gates import Gatekeeper
from runtime.engine.manager import Hooks, Manager, Running
from runtime.engine.options import Options
from runtime.engine.run import Run
from runtime.journal import events as ev
from runtime.journal.codec import Codec
from runtime.journal.journal import Journal
from runtime.journal.points import conclusion
from runtime.models.dispatch.calls import Call
from runtime.service.backend import advancing
from runtime.system.background import in_background
from runtime.system.processes import scrub
from runtime.values.errors import InputError, JournalError
from runtime.values.gates import Answer
from runtime.values.result import FINAL, LiveStatus, Status
from runtime.values.text import wellformed

CANCELLED = ev.Concluded(status="cancelled", cause="user", reason="The user cancelled it.")

_HANDED_OVER = ("stopped", "interrupted")
_FLUSH_SECONDS = 0.25


class ClusterExecution:
    def __init__(self, store: PostgresStore) -> None:
        self.store = store
        self.cleared = trio.Event()
        """It is over, or has journalled something that no later attempt will repeat."""
        self._running: Running | None = None
        self._cancelled = store.claim.cancel
        self._stop_by = math.inf
        self._known = len(store.load())
        self._drafts: dict[str, list[str]] = {}

    @property
    def began(self) -> bool:
        return self._running is not None

    def cancel(self) -> None:
        self._cancelled = True
        if self._running:
            self._running.run.cancel()

    def stop(self, deadline: float) -> None:
        """Hand the run over. Calls in flight have until `deadline` to land."""
        self._stop_by = deadline
        if self._running:
            self._running.run.stop(max(deadline - trio.current_time(), 0))

    def abandon(self, why: str) -> None:
        self.store.abandon(why)
        self.cancel()

    def drafts(self) -> dict[str, str]:
        return {key: wellformed("".join(pieces)) for key, pieces in self._drafts.items()}

    async def advance(self, manager: Manager, operator: Options) -> Status | LiveStatus:
        """Do what the row asks for, and release it. Returns the status that it is left with."""
        claim = self.store.claim
        if self._cancelled:
            return await self.conclude(CANCELLED)
        if end := self._standing(Codec(self.store.name).decode(self.store.load())):
            return await self.conclude(end)
        answers = {}
        if claim.gate and claim.answer:
            answers[claim.gate] = msgspec.json.decode(claim.answer, type=Answer)
        options = advancing(operator, claim.gates, claim.budget)
        hooks = Hooks(answers=answers, on_text=self._draft)
        try:
            running = await manager.adopt(_Lent(self.store), _NoWriter(), options, hooks)
        except InputError as error:
            reason = f"Its worker cannot run it. {scrub(str(error))}"
            return await self.conclude(ev.Concluded(status="paused", cause="worker", reason=reason))
        self._running = running
        # Either may have come while the run was being opened.
        if self._cancelled:
            self.cancel()
        elif self._stop_by < math.inf:
            self.stop(self._stop_by)
        async with in_background(partial(self._follow, running.run.journal)):
            result = await running.wait()
        return await self._release("queued" if result.cause in _HANDED_OVER else result.status)

    async def conclude(self, end: ev.Concluded, *, render: bool = True) -> Status | LiveStatus:
        """Bring the run to rest without a model. A conclusion that stands wins over `end`."""
        journal = Journal(_Lent(self.store))
        standing = self._standing(journal.events)
        if standing and not (self._cancelled and standing.status == "paused"):
            end = standing
        else:
            end = journal.append(end)
        if not isinstance(journal.events[-1], ev.RunClosed):
            if render:
                run = Run(journal, _NoWriter(), models=None, toolbox=None, gates=Gatekeeper())
                await run.advance()
            else:
                journal.append(ev.RunClosed())
        return await self._release(end.status)

    def _standing(self, events: Sequence[ev.Event]) -> ev.Concluded | None:
        """A conclusion whose writer died before it could tell the row."""
        end = conclusion(events)
        if end is None or end.cause in _HANDED_OVER:
            return None
        return end if end.status in FINAL or end.seq > self.store.claim.queued_at_length else None

    async def _release(self, status: Status | LiveStatus) -> Status | LiveStatus:
        await self.store.release(status)
        return status

    async def _follow(self, journal: Journal) -> None:
        """Commit what the run itself does not wait for, so that streams keep up."""
        seen = self._known
        try:
            while True:
                events = await journal.after(seen)
                seen += len(events)
                await trio.sleep(_FLUSH_SECONDS)
                await self.store.commit()
                for event in events:
                    if isinstance(event, ev.ModelCall):
                        self._drafts.pop(event.key, None)
                if not self.cleared.is_set() and any(isinstance(e, ev.Keyed) for e in events):
                    await self.store.note_progress()
                    self.cleared.set()
        except JournalError:
            self.cancel()  # Calls whose replies cannot be recorded are not worth finishing.

    def _draft(self, call: Call, piece: str | None) -> None:
        if piece is None:
            self._drafts.pop(call.key, None)
        else:
            self._drafts.setdefault(call.key, []).append(piece)


class _Lent:
    """A store that stays open when its borrower closes it, since its owner has the last word."""

    def __init__(self, store: PostgresStore) -> None:
        self.name = store.name
        self.load, self.append, self.commit = store.load, store.append, store.commit

    async def aclose(self) -> None:
        await trio.lowlevel.checkpoint()


class _NoWriter:
    """Keeps nothing: any front can render the workspace from the journal."""

    async def write(self, render: Callable[[], Rendered], earlier: Collection[str]) -> Rendered:
        return await trio.to_thread.run_sync(render)

"""One run, advanced from wherever its journal ends. Starting, resuming and replaying are this."""

import math
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, nullcontext
from datetime import UTC, datetime
from functools import partial
from types import MappingProxyType

import trio
from structlog.contextvars import bound_contextvars

from runtime import __version__
from runtime.actors import TooManyRestarts
from runtime.agents.context import Ended, RunContext
from runtime.agents.supervision import MAILBOX, hold_debate, write_workspace
from runtime.agents.synthesizer import WorkspaceWriter
from runtime.engine.estimate import estimate
from runtime.engine.gates import Gatekeeper
from runtime.journal import events as ev
from runtime.journal import points
from runtime.journal.effects import Effects
from runtime.journal.journal import Journal
from runtime.journal.setups import Setups
from runtime.models.dispatch.calls import Call, Calls, Mismatch
from runtime.models.pool import Models
from runtime.protocols.checks.builtin import Check
from runtime.system.background import in_background
from runtime.system.logs import log
from runtime.system.secrets import scrub
from runtime.tools import Toolbox
from runtime.values.errors import JournalError, MootError, Suspended
from runtime.values.gates import Answer, Gate
from runtime.values.result import Result
from runtime.values.setup import Setup
from runtime.workspace.writer import render

_INTERRUPTED = ev.Concluded(status="cancelled", cause="interrupted", reason="It was interrupted.")
_CANCELLED = ev.Concluded(status="cancelled", cause="user", reason="The user cancelled it.")
_STOPPED = ev.Concluded(status="paused", cause="stopped", reason="Its process was asked to stop.")
_OVERDUE = ev.Concluded(
    status="paused", cause="deadline", reason="It reached its deadline. Resume it to go on."
)


def new_id() -> str:
    """Sorts by time, and is safe in a path or a URL."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"


def started(run_id: str, setup: Setup) -> ev.RunStarted:
    """The first event of a new run's journal."""
    return ev.RunStarted(format=ev.FORMAT, id=run_id, version=__version__, setup=setup)


class Run:
    """`journal` must hold a `RunStarted`. One that has concluded needs a `RunResumed` to go on.

    Without `models` and `toolbox`, nothing outside the journal is touched.
    """

    def __init__(
        self,
        journal: Journal,
        writer: WorkspaceWriter,
        *,
        models: Models | None,
        toolbox: Toolbox | None,
        gates: Gatekeeper,
        checks: Mapping[str, Check] = MappingProxyType({}),
        on_text: Callable[[Call, str | None], None] | None = None,
        on_mismatch: Callable[[Mismatch], None] | None = None,
        mailbox: int = MAILBOX,
    ) -> None:
        self.journal = journal
        self.setups = Setups(journal.events)
        self._writer, self._models, self._toolbox = writer, models, toolbox
        self._gates, self._checks, self._mailbox = gates, checks, mailbox
        self._on_text, self._on_mismatch = on_text, on_mismatch
        self._scope = trio.CancelScope()
        self._calls: Calls | None = None
        self._cut_short = _INTERRUPTED
        self._deadline = math.inf

    def cancel(self) -> None:
        """End the run now, as cancelled. Calls in flight are given up."""
        self._cut_short = _CANCELLED
        self._scope.cancel()

    def stop(self, grace: float) -> None:
        """Pause the run for another process to take up. Calls in flight get `grace` seconds."""
        if self._cut_short is not _CANCELLED:
            self._cut_short = _STOPPED
            self._scope.deadline = min(self._scope.deadline, trio.current_time() + grace)
            if self._calls:
                self._calls.halt(_STOPPED.reason)

    async def advance(self) -> Result:
        """Debate until the run ends or pauses, and write its workspace, even if cancelled.

        Raises `MootError` only when the journal or the workspace cannot be written.
        """
        conclusion = points.conclusion(self.journal.events)
        with bound_contextvars(run=points.run_id(self.journal.events)):
            try:
                conclusion = conclusion or await self.debate()
            finally:
                with trio.CancelScope(shield=True):
                    result = await self._close(conclusion or self._cut_short)
        return result

    async def debate(self) -> ev.Concluded:
        """Run the actors, and say how it ended without recording that."""
        conclusion = None
        with self._scope:
            tools = aclosing(self._toolbox) if self._toolbox else nullcontext()
            async with tools, trio.open_nursery() as nursery:
                effects = Effects(self.journal, nursery)
                self._calls = Calls(effects, self._models, self.setups[-1], self._on_text)
                self._calls.on_mismatch = self._on_mismatch
                if self._cut_short is _STOPPED:
                    self._calls.halt(_STOPPED.reason)
                if shortfall := self._shortfall():
                    self._calls.halt(shortfall, "budget")
                async with self._timed(self._calls):
                    conclusion = await self._hold(effects, self._calls)
                # What is in flight has been paid for, so it lands in the journal first.
                self._calls.halt("The debate has stopped.")
        # A pause would invite a resume that the user does not want.
        overruled = conclusion and conclusion.status == "paused" and self._cut_short is _CANCELLED
        return self._cut_short if overruled or not conclusion else conclusion

    def _shortfall(self) -> str:
        """A debate that its budget cannot finish pauses before the first call, not halfway."""
        if not self._models or any(isinstance(e, ev.ModelCall) for e in self.journal.events):
            return ""
        return estimate(self.setups[-1], self._models).shortfall

    @asynccontextmanager
    async def _timed(self, calls: Calls) -> AsyncIterator[None]:
        """At the deadline no new call starts. Those in flight are paid for, so they finish."""

        async def halt_when_due() -> None:
            await trio.sleep_until(self._deadline)
            calls.halt(_OVERDUE.reason)

        if self._models and (seconds := self.setups[-1].deadline):
            self._deadline = trio.current_time() + seconds
        async with in_background(halt_when_due):
            yield

    async def _decide(self, gate: Gate) -> Answer | None:
        with trio.move_on_at(self._deadline):
            return await self._gates.decide(gate)
        raise Suspended("stopped", _OVERDUE.reason)

    async def _hold(self, effects: Effects, calls: Calls) -> ev.Concluded:
        describe = partial(estimate, self.setups[-1], self._models)
        run = RunContext(
            self.journal,
            effects,
            calls,
            self._toolbox,
            self._decide,
            lambda: str(describe()),
            self._checks,
        )
        try:
            return ev.Concluded(status=await hold_debate(run, self._mailbox))
        except Ended as end:
            return ev.Concluded(status=end.status, cause=end.cause, reason=str(end))
        except Suspended as pause:
            if str(pause) == _OVERDUE.reason:
                return _OVERDUE
            return ev.Concluded(status="paused", cause=pause.cause, reason=str(pause))
        except MootError as error:
            cause = "journal" if isinstance(error, JournalError) else "error"
            return ev.Concluded(status="failed", cause=cause, reason=scrub(str(error)))
        except Exception as error:
            log.debug("last crash", exc_info=error)
            known = isinstance(error, TooManyRestarts)
            reason = str(error) if known else f"The debate crashed with {error!r}."
            return ev.Concluded(status="failed", cause="crash", reason=scrub(reason))

    async def _close(self, conclusion: ev.Concluded) -> Result:
        journal = self.journal
        conclusion = conclusion if conclusion.seq else journal.append(conclusion)
        await journal.commit()
        log.info("concluded", status=conclusion.status, cause=conclusion.cause)
        try:
            shown = partial(render, journal.events[: conclusion.seq])
            result = await write_workspace(journal, shown, self._writer)
        except TooManyRestarts as error:
            raise MootError(f"The workspace could not be written. {scrub(str(error))}") from error
        journal.append(ev.RunClosed())
        await journal.commit()
        return result

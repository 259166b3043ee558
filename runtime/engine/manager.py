"""The run manager: every debate of one process, whichever interface started it."""

import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import BinaryIO

import trio

from runtime.agents.synthesizer import WorkspaceWriter
from runtime.engine import repository_export, setups
from runtime.engine.gates import GateCallback, Gatekeeper
from runtime.engine.inputs import Inputs, ProtocolSource, read_inputs
from runtime.engine.options import Options, Output
from runtime.engine.run import Run, new_id, started
from runtime.engine.run_index import WORKSPACES
from runtime.journal import events as ev
from runtime.journal.file import FileStore
from runtime.journal.journal import Journal
from runtime.journal.points import finished, run_id
from runtime.journal.reading import JOURNAL, read_journal, run_folder
from runtime.journal.setups import Setups
from runtime.journal.store import MemoryStore, Store
from runtime.models.dispatch.calls import Call, Mismatch
from runtime.models.pool import Models
from runtime.protocols.checks.builtin import Check
from runtime.protocols.language.schema import Protocol
from runtime.protocols.results.record import Record
from runtime.system.background import in_background, until
from runtime.system.lanes import lane, open_journal
from runtime.system.logs import log
from runtime.system.secrets import scrub
from runtime.text.words import slug
from runtime.tools import Tool
from runtime.values.errors import InputError, MootError
from runtime.values.gates import Answer
from runtime.values.result import FINAL, Result
from runtime.values.setup import Setup
from runtime.workspace.writer import FolderWriter


@dataclass(frozen=True)
class Hooks:
    """How an interface takes part in one debate."""

    on_gate: GateCallback | None = None
    answers: Mapping[str, Answer] = field(default_factory=dict)
    """By gate id."""
    on_text: Callable[[Call, str | None], None] | None = None
    """Gets each streamed piece, and None when what it got so far for that call is void."""


NO_HOOKS = Hooks()


class Running:
    """A debate in the manager's care. It goes on whether or not anyone waits for it."""

    def __init__(self, run: Run, folder: Path | None) -> None:
        self.run, self.folder = run, folder
        self.id = run_id(run.journal.events)
        self.done = trio.Event()
        self._outcome: Result | MootError = MootError("The debate's runtime was closed.")

    async def wait(self) -> Result:
        """Raises `MootError` only if the journal, the workspace or an export cannot be written."""
        await self.done.wait()
        if isinstance(self._outcome, MootError):
            raise self._outcome
        return self._outcome

    async def events(self, after: int = 0) -> list[ev.Event]:
        """The events after number `after`, once there are any. Empty when no more will come."""
        journal = self.run.journal
        async with until(self.done.wait):
            await journal.after(after)
        return journal.events[after:]


class Manager:
    """Get one from `open_manager`."""

    def __init__(
        self,
        nursery: trio.Nursery,
        models: Models,
        tools: Sequence[Tool],
        checks: Mapping[str, Check],
    ) -> None:
        self.models = models
        self.running: set[Running] = set()
        self.observers: list[Callable[[ev.Event], None]] = []
        """Called with each new event of every debate."""
        self._nursery, self._tools, self._checks = nursery, tuple(tools), checks

    async def read(
        self,
        protocol: ProtocolSource,
        options: Options,
        *,
        stdin: BinaryIO | None = None,
        remote: bool = False,
    ) -> Inputs:
        read = partial(read_inputs, protocol, options, stdin=stdin, remote=remote)
        return await trio.to_thread.run_sync(read, abandon_on_cancel=True)

    async def prepare(
        self, inputs: Inputs, options: Options, last_resort: Callable[[], str] | None = None
    ) -> Setup:
        """Choose the models, and refuse what can be refused before any paid call."""
        options = inputs.rooted(options)
        await repository_export.require_possible(inputs.protocol, inputs.brief.question, options)
        toolbox = setups.toolbox_for(options, self.models.settings, self._tools)
        return await setups.prepare(
            inputs, options, self.models, toolbox, self._checks, last_resort
        )

    async def start(
        self, inputs: Inputs, setup: Setup, options: Options, hooks: Hooks = NO_HOOKS
    ) -> Running:
        """Begin a debate in a new run folder."""
        new = new_id()
        folder = options.output.out or folder_for(new, setup, inputs.home / WORKSPACES)
        require_unused(folder)
        store = FileStore(folder, create=True)
        return await self.adopt(
            store, FolderWriter(folder), inputs.rooted(options), hooks, started(new, setup), folder
        )

    async def resume(self, run: Path, options: Options, hooks: Hooks = NO_HOOKS) -> Running:
        """A finished run gives its result again, leaving its journal and the user's edits be."""
        folder = run_folder(run)
        ended = await _copy_if_finished(folder, options.output)
        store, writer = (
            ended or FileStore(folder, create=False),
            FolderWriter(folder, keep=bool(ended)),
        )
        return await self.adopt(store, writer, options, hooks, folder=folder)

    async def amend(self, record: Record, options: Options, protocol: Protocol | None) -> Setup:
        """The setup with which a fork of `record` goes on."""
        toolbox = setups.toolbox_for(options, self.models.settings, self._tools)
        return await setups.amend(record, options, self.models, toolbox, self._checks, protocol)

    async def adopt(
        self,
        store: Store,
        writer: WorkspaceWriter,
        options: Options,
        hooks: Hooks = NO_HOOKS,
        opening: ev.RunStarted | ev.RunResumed | None = None,
        folder: Path | None = None,
    ) -> Running:
        """Advance the run in `store`, and close the store afterwards, even if this raises.

        Without an `opening` event, the run goes on with its own setup as `options` amend it.
        """
        try:
            journal = await open_journal(store)
            journal.observers += self.observers
            if not (opening or journal.events):
                raise InputError(
                    f"{store.name} holds no event: the run never began. Start it again."
                )
            if not opening:
                record = Record(journal.events)
                if not (record.conclusion and record.conclusion.status in FINAL):
                    setup = await self.amend(record, options, None)
                    # A run that waited in a queue is beginning, not resuming.
                    if len(journal.events) > 1 or setup != record.setup:
                        opening = ev.RunResumed(setup=setup)
            change = (opening.setup if opening else Setups(journal.events)[-1]).brief.change
            toolbox = setups.toolbox_for(options, self.models.settings, self._tools, change)
            if opening:
                journal.append(opening)
                await journal.commit()
            run = Run(
                journal,
                writer,
                models=self.models,
                toolbox=toolbox,
                gates=Gatekeeper(options.tuning.gates, hooks.on_gate, dict(hooks.answers)),
                checks=self._checks,
                on_text=hooks.on_text,
                on_mismatch=partial(_flag_mismatch, journal),
            )
            running = Running(run, folder)
            self._nursery.start_soon(
                self._attend, running, store, options.output, name=f"debate {running.id}"
            )
        except BaseException:
            with trio.CancelScope(shield=True):
                await store.aclose()
            raise
        self.running.add(running)
        return running

    async def _attend(self, running: Running, store: Store, output: Output) -> None:
        try:
            with _traced(running):
                running._outcome = result = await running.run.advance()
            if result.verdict and (output.repo or output.commit):
                events = running.run.journal.events
                await trio.to_thread.run_sync(
                    repository_export.write, events, running.folder, output
                )
        except MootError as error:
            running._outcome = error
        except Exception as error:  # One debate's fault must not end its neighbours.
            log.exception("debate crashed", run=running.id)
            running._outcome = MootError(f"Moot itself failed: {scrub(repr(error))}")
        finally:
            with trio.CancelScope(shield=True):
                await store.aclose()
            self.running.discard(running)
            running.done.set()


async def _copy_if_finished(folder: Path, output: Output) -> MemoryStore | None:
    reading = lane("open", (folder / JOURNAL).stat().st_size)
    events, lines, _ = await trio.to_thread.run_sync(read_journal, folder, limiter=reading)
    await repository_export.require_resumable(events, output)
    return MemoryStore(lines) if finished(events) else None


@contextmanager
def _traced(running: Running) -> Iterator[None]:
    # A host that has a tracer has imported this, and no other should pay for the import.
    if "opentelemetry.trace" not in sys.modules:
        yield
        return
    from runtime.engine.tracing import Trace

    with closing(Trace(running.id, running.run.setups[-1])) as trace:
        running.run.journal.observers.append(trace.see)
        yield


def _flag_mismatch(journal: Journal, mismatch: Mismatch) -> None:
    """Once a run, since one changed prompt changes many requests."""
    call = mismatch.recorded
    text = (
        f"When the run went on, a recorded request ({call.key}) differed from what Moot would "
        "ask now. The recorded replies stand. A replay shows the differences."
    )
    kind = "changed_request"
    journal.once(ev.Flagged(key=kind, kind=kind, text=text, phase=call.phase, seat=call.seat))


def folder_for(id: str, setup: Setup, parent: Path) -> Path:
    return parent / f"{id}-{slug(setup.brief.question, 32)}"


def require_unused(folder: Path) -> None:
    """A run never overwrites another, nor any of the user's files."""
    try:
        taken = folder.exists() and any(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot use {folder} as a run folder: {error.strerror}.") from None
    if taken:
        held = "a run. Resume it" if (folder / JOURNAL).exists() else "other files. Empty it"
        raise InputError(f"{folder} already holds {held}, or choose another folder.")


@asynccontextmanager
async def open_manager(
    models: Models, tools: Sequence[Tool] = (), checks: Mapping[str, Check] = MappingProxyType({})
) -> AsyncIterator[Manager]:
    """When the block ends, debates still running are cancelled, and `models` is closed.

    An exception from the block is not wrapped in a group.
    """
    async with models, in_background() as nursery:
        yield Manager(nursery, models, tools, checks)

"""The backend of one process: debates kept in a folder, and run by its own manager."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import islice
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

import trio
from msgspec.structs import replace

from runtime.engine.manager import Manager
from runtime.engine.options import Options
from runtime.engine.run import new_id
from runtime.journal.events import Event
from runtime.journal.reading import JOURNAL, read_journal
from runtime.protocols.language.schema import restore
from runtime.service.backend import (
    Backend,
    Batch,
    Conflict,
    Idempotency,
    Listing,
    NotFound,
    QueueFull,
    Unavailable,
)
from runtime.service.execution import CANCELLED, Execution
from runtime.service.folder_store import (
    FolderStore,
    PendingCommand,
    RunMetadata,
    new_ticket,
    open_folder_store,
)
from runtime.system.background import in_background
from runtime.system.logs import log
from runtime.system.processes import scrub
from runtime.values.errors import MootError
from runtime.values.gates import Answer, GatePolicy
from runtime.values.result import FINAL, Result
from runtime.values.setup import Setup

T = TypeVar("T")

MAX_RUNNING = 512
MAX_QUEUED = 1000
GRACE = 10.0


class LocalBackend:
    """Get one from `open_local_backend`.

    Every change is first an order in the debate's ticket, which is struck out when the debate
    next rests. So whatever a crash interrupts is still owed when the server starts again.
    """

    def __init__(
        self,
        nursery: trio.Nursery,
        manager: Manager,
        shelf: FolderStore,
        operator: Options,
        max_running: int,
        max_queued: int,
    ) -> None:
        self._nursery, self._manager, self._operator = nursery, manager, operator
        self._shelf = shelf
        self._room = trio.Semaphore(max_running)
        self._capacity = max_running + max_queued
        self._executions: dict[str, Execution] = {}
        self._arriving = 0
        self._resting: Counter[str] = Counter()
        self._locks: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        # Threads of its own, so that a request never waits behind the debates' fsyncs.
        self._threads = trio.CapacityLimiter(8)
        self._grace: float | None = None

    async def submit(self, setup: Setup, gates: GatePolicy, once: Idempotency | None) -> str:
        id = new_id()

        async def submit() -> str:
            if once and (first := self._shelf.ticket_for(once.key)):
                if first.once != once:
                    raise Conflict("That idempotency key was used for another request.")
                return first.id
            if len(self._executions) + self._arriving >= self._capacity:
                raise QueueFull("Too many debates are waiting. Try again shortly.")
            ticket = new_ticket(id, restore(setup.protocol).name, setup.brief.question, gates, once)
            self._arriving += 1
            try:
                await self._disk(self._shelf.add, ticket, setup)
            finally:
                self._arriving -= 1
            self._send(ticket)
            return id

        return await self._change(f"key {once.key}" if once else id, submit)

    async def result(self, id: str) -> Result:
        # Two small files are read inline, which is cheaper than a trip to a thread.
        execution = self._executions.get(id)
        if execution is None:
            return self._shelf.result(self._shelf.ticket(id))
        so_far = execution.progress() or self._shelf.result(execution.ticket)
        status = execution.status
        return replace(
            so_far, status=status, cause="", reason="", verdict=None, gate=None, files=()
        )

    async def listings(self, before: str | None, limit: int) -> list[Listing]:
        def read() -> list[Listing]:
            ids = [id for id in reversed(self._shelf.ids()) if before is None or id < before]
            return list(map(self._shelf.listing, islice(self._shelf.tickets(ids), limit)))

        return [
            replace(each, status=execution.status)
            if (execution := self._executions.get(each.id))
            else each
            for each in await self._disk(read)
        ]

    async def events(self, id: str, after: int, wait: float) -> Batch:
        deadline = trio.current_time() + wait
        while True:
            execution = self._executions.get(id)
            if execution and execution.running:
                with trio.move_on_at(deadline):
                    if not await execution.running.events(after):
                        await execution.done.wait()
                        continue
                running = execution.running
                return Batch(running.run.journal.events[after:] if running else [], stopped=False)
            if not execution or after < execution.recorded:
                events = await self._disk(self._journal, id)
                if execution is not self._executions.get(id):
                    continue  # It moved on while its journal was read.
                if not execution or after < len(events):
                    return Batch(events[after:], stopped=not execution)
                execution.recorded = len(events)
                continue
            with trio.move_on_at(deadline) as waiting:
                await (execution.done if execution.begun.is_set() else execution.begun).wait()
            if waiting.cancelled_caught:
                return Batch([], stopped=False)

    async def drafts(self, id: str) -> dict[str, str]:
        if execution := self._executions.get(id):
            return execution.drafts()
        self._shelf.ticket(id)
        return {}

    async def file(self, id: str, path: str) -> bytes:
        listed = (await self.result(id)).files
        folder = self._shelf.root / id

        def read() -> bytes:
            file = (folder / path).resolve() if path in (JOURNAL, *listed) else folder
            if not (file.is_relative_to(folder) and file.is_file()):
                raise NotFound("The debate has no such file. Its `files` lists those that it has.")
            content = file.read_bytes()
            return content[: content.rfind(b"\n") + 1] if path == JOURNAL else content

        return await self._disk(read)

    async def answer(self, id: str, gate: str | None, answer: Answer) -> None:
        async def give() -> None:
            result = await self.result(id)
            if not result.gate:
                raise Conflict(f"No gate is open: the debate is {result.status}.")
            if gate not in (None, result.gate.id):
                raise Conflict(f"That gate is not open. The open one is {result.gate.id}.")
            result.gate.validate(answer)
            await self._wake(id, PendingCommand(answers={result.gate.id: answer}))

        await self._change(id, give)

    async def cancel(self, id: str) -> None:
        async def cancel() -> Execution | None:
            if execution := self._executions.get(id):
                ticket = replace(execution.ticket, order=replace(execution.order, cancel=True))
                await self._disk(self._shelf.update, ticket)
                execution.ticket = ticket
                execution.cancel()
            elif (await self.result(id)).status == "paused":
                await self._wake(id, PendingCommand(cancel=True))
            return self._executions.get(id)

        if execution := await self._change(id, cancel):
            await execution.done.wait()

    async def resume(self, id: str, budget: float | None) -> None:
        async def resume() -> None:
            status = (await self.result(id)).status
            if status not in ("paused", "failed", "cancelled"):
                raise Conflict(f"The debate is {status}, so there is nothing to resume.")
            await self._wake(id, PendingCommand(budget=budget))

        await self._change(id, resume)

    async def delete(self, id: str) -> None:
        async def remove() -> bool:
            if id in self._executions:
                return False
            ticket = self._shelf.ticket(id)
            status = self._shelf.listing(ticket).status
            await self._disk(self._shelf.remove, ticket)
            self._resting[status] -= 1
            return True

        while not await self._change(id, remove):
            await self.cancel(id)

    async def counts(self) -> dict[str, int]:
        self._require_open()
        return dict(self._resting + Counter(each.status for each in self._executions.values()))

    async def recover(self) -> None:
        """Take up what the last server still owed, oldest first."""
        shelf = self._shelf

        def survey() -> list[RunMetadata]:
            owed = []
            for ticket in shelf.tickets(shelf.ids()):
                if ticket.order:
                    owed.append(ticket)
                else:
                    self._resting[shelf.listing(ticket).status] += 1
            return owed

        for ticket in await self._disk(survey):
            self._send(ticket)

    async def stop(self, grace: float) -> None:
        """Pause every debate for the next server. Calls in flight get `grace` seconds to land."""
        self._grace = grace
        for execution in self._executions.values():
            execution.stop(grace)
        while self._executions:
            await next(iter(self._executions.values())).done.wait()

    async def _change(self, subject: str, change: Callable[[], Awaitable[T]]) -> T:
        """One change to a debate at a time, carried through even if its client gives up."""
        async with self._lock(subject):
            self._require_open()
            with trio.CancelScope(shield=True):
                outcome = await change()
        return outcome

    def _lock(self, subject: str) -> trio.Lock:
        return self._locks.setdefault(subject, trio.Lock())

    def _require_open(self) -> None:
        if self._grace is not None:
            raise Unavailable("The server is stopping. Try again when it is back.")

    async def _wake(self, id: str, order: PendingCommand) -> None:
        resting = self._shelf.ticket(id)
        status, ticket = self._shelf.listing(resting).status, replace(resting, order=order)
        await self._disk(self._shelf.update, ticket)
        self._resting[status] -= 1
        self._send(ticket)

    def _send(self, ticket: RunMetadata) -> None:
        if self._grace is None:
            execution = self._executions[ticket.id] = Execution(
                ticket, self._shelf.root / ticket.id
            )
            self._nursery.start_soon(self._attend, execution, name=f"errand {ticket.id}")

    async def _attend(self, execution: Execution) -> None:
        id, result, failure = execution.ticket.id, None, ""
        try:
            try:
                result = await execution.run(self._manager, self._operator, self._room)
            except Exception as error:  # One debate's fault must not end its neighbours.
                failure = self._explain(id, error)
            async with self._lock(id):
                if execution.order.cancel and not (
                    result and result.status in (*FINAL, "cancelled")
                ):
                    try:
                        result = await execution.conclude(CANCELLED)
                    except Exception as error:
                        failure = self._explain(id, error)
                if failure or (result and result.cause != "stopped"):
                    await self._rest(replace(execution.ticket, order=None, failure=failure))
        finally:
            del self._executions[id]
            execution.running = None  # Its run calls back into it, and a cycle would be freed late.
            execution.begun.set()
            execution.done.set()

    async def _rest(self, ticket: RunMetadata) -> None:
        try:
            await self._disk(self._shelf.update, ticket)
        except Unavailable:
            self._shelf.remember(ticket)
        self._resting[self._shelf.listing(ticket).status] += 1

    def _explain(self, id: str, error: Exception) -> str:
        foreseen = isinstance(error, MootError)
        log.error("debate failed", run=id, cause=scrub(str(error)), exc_info=not foreseen)
        return self._hide(str(error)) if foreseen else "Moot itself failed. See the server's log."

    def _journal(self, id: str) -> list[Event]:
        self._shelf.ticket(id)
        try:
            return read_journal(self._shelf.root / id).events
        except MootError as error:
            self._shelf.ticket(id)  # It may just have been deleted.
            raise Conflict(self._hide(str(error))) from None

    def _hide(self, message: str) -> str:
        return scrub(message).replace(f"{self._shelf.root}/", "")

    async def _disk(self, work: Callable[..., T], *args: object) -> T:
        try:
            return await trio.to_thread.run_sync(work, *args, limiter=self._threads)
        except OSError as error:
            log.error("store failed", cause=str(error))
            raise Unavailable(f"The server's store cannot be used: {error.strerror}.") from None


@asynccontextmanager
async def open_local_backend(
    manager: Manager,
    store: Path,
    operator: Options,
    *,
    max_running: int = MAX_RUNNING,
    max_queued: int = MAX_QUEUED,
    grace: float = GRACE,
) -> AsyncIterator[Backend]:
    """Unfinished debates go on when the block begins, and pause when it ends.

    An exception from the block is not wrapped in a group.
    """
    with open_folder_store(store) as shelf:
        async with in_background() as nursery:
            backend = LocalBackend(nursery, manager, shelf, operator, max_running, max_queued)
            try:
                await backend.recover()
                yield backend
            except Exception:
                await backend.stop(grace)
                raise
            await backend.stop(grace)

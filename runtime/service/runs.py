"""The run service: the rules for submitting, answering, resuming, cancelling and deleting."""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import trio
from msgspec.structs import replace

from runtime.engine.follow_up import ASK, Unfinished
from runtime.engine.run import new_id, started
from runtime.journal.codec import Codec
from runtime.journal.events import Event
from runtime.models.host.requests import Requests
from runtime.protocols.language.schema import restore
from runtime.protocols.results.record import Record
from runtime.service.backend import Batch, Conflict, Idempotency, Listing, NotFound, QueueFull
from runtime.service.store import LIVE, PendingCommand, RunMetadata, RunStore
from runtime.system.lanes import compute
from runtime.values.gates import Answer, Gate, GatePolicy
from runtime.values.result import Result
from runtime.values.setup import Setup

_CANCELLABLE = (*LIVE, "paused")
_RESUMABLE = ("paused", "failed", "cancelled")
_LISTED_QUESTION = 500
_PATIENCE = 30
_REMEMBERED = 200
"""How many of a debate's latest follow-ups a new one looks at."""


class RunService:
    """What HTTP, MCP and the viewer call. A change returns once it would survive a crash.

    A method that takes an id raises `NotFound` for an unknown one, whatever its form.
    """

    def __init__(self, store: RunStore) -> None:
        self._store = store

    async def submit(self, setup: Setup, gates: GatePolicy, once: Idempotency | None) -> str:
        """Queue a debate and return its id: for a retry, the first one's."""
        protocol, question = restore(setup.protocol).name, setup.brief.question[:_LISTED_QUESTION]
        parent = setup.follows.parent.id if setup.follows else ""
        run = RunMetadata(new_id(), protocol, question, round(time.time(), 3), gates, once, parent)
        first = replace(started(run.id, setup), seq=1, at=run.created)
        size = sum(len(document.text) for document in setup.brief.documents)
        line = await compute("admit", size, lambda: Codec().encode(first))
        if await self._store.add(run, first, line):
            return run.id
        if id := await self.retried(once):
            return id
        raise QueueFull("Too many debates are waiting. Try again shortly.")

    async def retried(self, once: Idempotency | None) -> str | None:
        """The debate that an earlier try of a request started.

        Ask before preparing the request again: what it names may be gone by now.
        """
        if not (once and (earlier := await self._store.find(once.key))):
            return None
        id, fingerprint = earlier
        if fingerprint != once.fingerprint:
            raise Conflict("That idempotency key was used for another request.")
        return id

    async def follow_up(
        self,
        id: str,
        prepare: Callable[[Record, Sequence[Result]], Awaitable[Setup]],
        once: Idempotency | None,
    ) -> str:
        """Queue the child run that `prepare` makes of a debate and the questions about it."""
        if first := await self.retried(once):
            return first
        events = (await self.events(id, 0, 0)).events
        parent, answered = await trio.to_thread.run_sync(Record, events), []
        children = await self._store.listings(None, _REMEMBERED, id)
        for child in sorted(children, key=lambda each: each.created, reverse=True):
            if child.protocol == ASK:
                with suppress(NotFound):
                    answered.append(await self._store.result(child.id))
        try:
            setup = await prepare(parent, answered)
        except Unfinished as error:
            raise Conflict(str(error)) from None
        assert setup.follows
        lineage = replace(setup.follows.parent, id=id)  # A copy's journal has another.
        setup = replace(setup, follows=replace(setup.follows, parent=lineage))
        return await self.submit(setup, "pause", once)

    async def answer(self, id: str, gate: str | None, answer: Answer) -> None:
        """Answer the open gate, which must be `gate` if that is given, and go on."""

        def rule(status: str, waiting: Gate | None) -> PendingCommand:
            if status != "paused" or waiting is None:
                raise Conflict(f"No gate is open: the debate is {status}.")
            if gate not in (None, waiting.id):
                raise Conflict(f"That gate is not open. The open one is {waiting.id}.")
            waiting.validate(answer)
            return PendingCommand(answers={waiting.id: answer})

        await self._store.requeue(id, rule)

    async def reply(self, id: str, request: str, text: str) -> None:
        """Record a host worker's reply, and go on. It waits while the debate is running."""

        def answer(events: Sequence[Event]) -> Event:
            return Requests(events).answer(request, text)

        batch = await self.events(id, 0, 0)
        seen = len(batch.events)
        answer(batch.events)  # A refusal need not wait.
        while not await self._store.append(id, answer):
            while not (batch := await self.events(id, seen, _PATIENCE, light=True)).stopped:
                seen += len(batch.events)

    async def resume(self, id: str, budget: float | None) -> None:
        def rule(status: str, _: Gate | None) -> PendingCommand:
            if status not in _RESUMABLE:
                raise Conflict(f"The debate is {status}, so there is nothing to resume.")
            return PendingCommand(budget=budget)

        await self._store.requeue(id, rule)

    async def cancel(self, id: str) -> None:
        """A debate that has ended stays as it is."""
        await self._store.cancel(id, _CANCELLABLE)

    async def delete(self, id: str) -> None:
        while not await self._store.remove(id):
            await self.cancel(id)

    async def result(self, id: str) -> Result:
        """Unless it is queued or running, its workspace is written and a gate can be answered."""
        result = replace(await self._store.result(id), id=id)  # A copy's journal has another.
        if result.status in LIVE:  # How it last stopped no longer holds.
            flags = tuple(flag for flag in result.flags if flag.kind != "incomplete")
            return replace(
                result, cause="", reason="", verdict=None, gate=None, files=(), flags=flags
            )
        return result

    async def file(self, id: str, path: str) -> bytes:
        """One of `Result.files`, the journal included."""
        content = await self._store.file(id, path)
        if content is None:
            raise NotFound("The debate has no such file. Its `files` lists those that it has.")
        return content

    async def listings(
        self, before: str | None, limit: int, parent: str | None = None
    ) -> list[Listing]:
        """The newest debates whose ids sort before `before`: all, or one debate's follow-ups."""
        return await self._store.listings(before, limit, parent)

    async def events(self, id: str, after: int, wait: float, *, light: bool = False) -> Batch:
        """The events after number `after`. If it is live, wait up to `wait` seconds for one.

        Ask for `light` ones unless documents, prompts or raw replies are needed.
        """
        return await self._store.events(id, after, wait, light=light)

    async def drafts(self, id: str) -> dict[str, str]:
        """The text so far of replies being written, by call key. It may be empty or late."""
        return await self._store.drafts(id)

    async def counts(self) -> dict[str, int]:
        """Debates by status. Raises `Unavailable` when the store is not healthy."""
        return await self._store.counts()

"""What a library user holds: a runtime, its debates and their results, on any event loop."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import trio
from msgspec.structs import asdict

from runtime.api.keywords import (
    ResumeKeywords,
    RunKeywords,
    StartKeywords,
    StrPath,
    checked,
    path_of,
)
from runtime.api.loops import CLOSED, Host, called
from runtime.engine.estimate import Estimate, estimate
from runtime.engine.inputs import Inputs
from runtime.engine.manager import Hooks, Manager, Running
from runtime.engine.options import Options
from runtime.journal.events import Event
from runtime.journal.reading import read_journal
from runtime.protocols.results.record import Record
from runtime.values.errors import InputError, MootError
from runtime.values.gates import Answer, Gate
from runtime.values.result import Result
from runtime.values.setup import Setup
from runtime.workspace.writer import result_json


class RunResult(Result, frozen=True, kw_only=True):
    """A result, and where its run is. `result.json` has no path, so that a run can be moved."""

    folder: Path

    def to_json(self) -> str:
        """The text of `result.json`."""
        fields = {name: getattr(self, name) for name in Result.__struct_fields__}
        return result_json(Result(**fields)).decode()


class Debate:
    """A debate under way. It goes on until it ends, pauses or is cancelled, watched or not."""

    def __init__(self, running: Running, host: Host) -> None:
        assert running.folder
        self._running, self._host = running, host
        self.id: str = running.id
        self.folder: Path = running.folder.absolute()

    async def wait(self) -> RunResult:
        """The result, once the workspace is written. Giving up the wait leaves the debate be."""
        return RunResult(**asdict(await self._host.on_trio(self._running.wait)), folder=self.folder)

    async def events(self, after: int = 0) -> AsyncIterator[Event]:
        """Every event whose `seq` is above `after`, until the debate ends or pauses."""
        if after < 0:
            raise InputError(f"after: expected 0 or an event's `seq`, but got {after}.")
        while batch := await self._host.on_trio(partial(self._running.events, after)):
            after += len(batch)
            for event in batch:
                yield event

    def cancel(self) -> None:
        """Give up the calls in flight. `wait` then returns a result that can be resumed."""
        self._host.soon(self._running.run.cancel)


class Runtime:
    """Runs debates that share connections and rate limits. Get one from `open_runtime`."""

    def __init__(self, manager: Manager, host: Host) -> None:
        self._manager, self._host = manager, host
        self._closed = False

    async def run(self, protocol: StrPath, **keywords: Unpack[RunKeywords]) -> RunResult:
        """Start a debate and wait for it. Cancelling this call cancels the debate."""
        given = checked(keywords, RunKeywords)
        on_event = given.pop("on_event", None)
        debate = await self.start(protocol, **given)
        try:
            if on_event:
                async for event in debate.events():
                    await called(on_event, event)
            return await debate.wait()
        except BaseException:
            await self._abandon(debate._running)
            raise

    async def start(self, protocol: StrPath, **keywords: Unpack[StartKeywords]) -> Debate:
        """Check the input and begin a debate in a new run folder."""
        given = checked(keywords, StartKeywords)
        hooks = self._hooks(given, {})

        async def begin() -> Running:
            inputs, setup = await self._prepare(protocol, given)
            return await self._manager.start(inputs, setup, Options.among(given), hooks)

        return await self._begin(begin)

    async def resume(
        self, run: StrPath, answer: Answer | None = None, **keywords: Unpack[ResumeKeywords]
    ) -> Debate:
        """Go on with the run in a folder. `answer` is for the gate at which it paused."""
        given = checked(keywords, ResumeKeywords)
        folder = path_of("run", run).absolute()
        answers: dict[str, Answer] = {}
        hooks = self._hooks(given, answers)

        async def begin() -> Running:
            if answer is not None:
                gate = await trio.to_thread.run_sync(_open_gate, folder)
                gate.validate(_an_answer(answer))
                answers[gate.id] = answer
            return await self._manager.resume(folder, Options.among(given), hooks)

        return await self._begin(begin)

    async def estimate(self, protocol: StrPath, **keywords: Unpack[StartKeywords]) -> Estimate:
        """What `start` would take in turns, tokens and money. It makes no paid call and no file."""
        given = checked(keywords, StartKeywords)

        async def work() -> Estimate:
            _, setup = await self._prepare(protocol, given)
            return estimate(setup, self._manager.models)

        self._require_open()
        return await self._host.on_trio(work)

    async def _prepare(self, protocol: StrPath, given: Mapping[str, Any]) -> tuple[Inputs, Setup]:
        options = Options.among(given)
        # An empty variable must not pay for a debate of the protocol's example.
        if "question" in given and not (options.brief.question.strip() or options.brief.file):
            raise InputError("The question is empty. Write one, or leave it out for the example.")
        inputs = await self._manager.read(path_of("protocol", protocol), options)
        return inputs, await self._manager.prepare(inputs, options)

    def _hooks(self, given: Mapping[str, Any], answers: Mapping[str, Answer]) -> Hooks:
        if "on_gate" not in given:
            return Hooks(answers=answers)
        ask: Callable[[Gate], Awaitable[object]] = self._host.hosted(given["on_gate"])

        async def on_gate(gate: Gate) -> Answer | None:
            answer = await ask(gate)
            return None if answer is None else _an_answer(answer)

        return Hooks(on_gate, answers)

    async def _begin(self, begin: Callable[[], Awaitable[Running]]) -> Debate:
        self._require_open()
        begun: list[Running] = []

        async def work() -> None:
            begun.append(await begin())

        try:
            await self._host.on_trio(work)
        except BaseException:
            # A host on another loop can be cancelled just after the debate began.
            if begun:
                await self._abandon(begun[0])
            raise
        return Debate(begun[0], self._host)

    async def _abandon(self, running: Running) -> None:
        async def stop() -> None:
            running.run.cancel()
            with trio.CancelScope(shield=True):
                await running.done.wait()

        if not self._closed:
            await self._host.on_trio(stop)

    def _require_open(self) -> None:
        if self._closed:
            raise MootError(CLOSED)


def _open_gate(folder: Path) -> Gate:
    gate = Record(read_journal(folder).events).result.gate
    if gate is None:
        raise InputError(f"No gate of {folder} waits for an answer. Resume it without one.")
    return gate


def _an_answer(answer: object) -> Answer:
    if not isinstance(answer, Answer):
        raise InputError(f"A gate takes an Answer, not {answer!r:.80}. Answer() approves it.")
    return answer

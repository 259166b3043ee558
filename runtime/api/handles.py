"""What a library user holds: a runtime, its debates and their results, on any event loop."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar, Unpack

import msgspec
import trio
from msgspec.structs import asdict

from runtime.api.keywords import (
    AskKeywords,
    ForkKeywords,
    ProtocolArgument,
    ReplayKeywords,
    ResumeKeywords,
    RevisitKeywords,
    RunKeywords,
    StartKeywords,
    StrPath,
    checked,
    path_of,
    protocol_source,
)
from runtime.api.loops import CLOSED, Host, called
from runtime.api.output_type import OutputT, OutputType
from runtime.engine import follow_up
from runtime.engine.compare import Comparison, compare
from runtime.engine.estimate import Estimate, estimate
from runtime.engine.fork import cut, fork
from runtime.engine.inputs import Inputs
from runtime.engine.manager import NO_HOOKS, Hooks, Manager, Running
from runtime.engine.options import Options
from runtime.engine.replay import Replay, replay_run
from runtime.engine.revisions import protocol_of, require_readable
from runtime.engine.run_index import remember
from runtime.engine.saved import SavedRun, read_saved
from runtime.journal.events import Event
from runtime.journal.setups import Setups
from runtime.protocols.language.output_schema import OUTPUT
from runtime.protocols.results.record import Record
from runtime.values.errors import InputError, MootError, concerning
from runtime.values.gates import Answer, Gate
from runtime.values.result import Flag, Result
from runtime.values.setup import Setup
from runtime.workspace.writer import result_json

T = TypeVar("T")


class RunResult(Result, Generic[OutputT], frozen=True, kw_only=True):
    """A result, and where its run is. `result.json` has no path, so that a run can be moved."""

    folder: Path
    output: OutputT | None = None
    """The verdict as the caller's `output_type`."""

    def to_json(self) -> str:
        """The text of `result.json`."""
        fields = {name: getattr(self, name) for name in Result.__struct_fields__}
        return result_json(Result(**fields)).decode()


class Debate(Generic[OutputT]):
    """A debate under way. It goes on until it ends, pauses or is cancelled, watched or not."""

    def __init__(
        self, running: Running, host: Host, output: OutputType[OutputT] | None = None
    ) -> None:
        assert running.folder
        self._running, self._host, self._output = running, host, output
        self.id: str = running.id
        self.folder: Path = running.folder.absolute()
        remember(self.folder, self.history())

    async def wait(self) -> RunResult[OutputT]:
        """The result, once the workspace is written. Giving up the wait leaves the debate be."""
        result = await self._host.on_trio(self._running.wait)
        fields = asdict(result)
        # A tie has a verdict, but no answer.
        if self._output and result.verdict and OUTPUT in result.verdict.detail:
            try:
                fields["output"] = self._output.read(result.verdict)
            except (ValueError, msgspec.ValidationError) as error:
                text = f"The verdict is no valid {self._output.name}: {error}"
                fields["flags"] += (Flag("output_type", text, alert=True),)
        return RunResult(**fields, folder=self.folder)

    async def events(self, after: int = 0) -> AsyncIterator[Event]:
        """Every event whose `seq` is above `after`, until the debate ends or pauses."""
        _require_seq(after)
        while batch := await self._host.on_trio(partial(self._running.events, after)):
            after += len(batch)
            for event in batch:
                yield event

    def history(self, after: int = 0) -> list[Event]:
        """The events so far whose `seq` is above `after`, without waiting for more."""
        _require_seq(after)
        return self._running.run.journal.events[after:]

    def cancel(self) -> None:
        """Give up the calls in flight. `wait` then returns a result that can be resumed."""
        self._host.soon(self._running.run.cancel)


class Runtime:
    """Runs debates that share connections and rate limits. Get one from `open_runtime`."""

    def __init__(self, manager: Manager, host: Host, hooks: Hooks = NO_HOOKS) -> None:
        self._manager, self._host, self._default_hooks = manager, host, hooks
        self._closed = False

    async def run(
        self,
        protocol: ProtocolArgument,
        *,
        output_type: type[OutputT] | None = None,
        **keywords: Unpack[RunKeywords],
    ) -> RunResult[OutputT]:
        """Start a debate and wait for it. Cancelling this call cancels the debate."""
        given = checked(keywords, RunKeywords)
        on_event = given.pop("on_event", None)
        debate = await self.start(protocol, output_type=output_type, **given)
        try:
            if on_event:
                async for event in debate.events():
                    await called(on_event, event)
            return await debate.wait()
        except BaseException:
            await self._abandon(debate._running)
            raise

    async def start(
        self,
        protocol: ProtocolArgument,
        *,
        output_type: type[OutputT] | None = None,
        **keywords: Unpack[StartKeywords],
    ) -> Debate[OutputT]:
        """Check the input and begin a debate in a new run folder."""
        given = checked(keywords, StartKeywords)
        hooks, output = self._hooks(given), _output(output_type)

        async def begin() -> Running:
            inputs, setup = await self._prepare(protocol, given, output)
            return await self._manager.start(inputs, setup, Options.among(given), hooks)

        return await self._begin(begin, output)

    async def resume(
        self,
        run: StrPath,
        answer: Answer | None = None,
        *,
        output_type: type[OutputT] | None = None,
        **keywords: Unpack[ResumeKeywords],
    ) -> Debate[OutputT]:
        """Go on with the run in a folder. `answer` is for the gate at which it paused."""
        given = checked(keywords, ResumeKeywords)
        folder = path_of("run", run).absolute()
        hooks, output = self._hooks(given), _output(output_type)

        async def begin() -> Running:
            events = (await _saved(folder)).events if output or answer is not None else []
            if output:
                output.require_asked_in(protocol_of(Setups(events)[-1]))
            answering = _answering(hooks, events, answer)
            return await self._manager.resume(folder, Options.among(given), answering)

        return await self._begin(begin, output)

    async def fork(
        self,
        run: StrPath | SavedRun,
        at: str | None,
        answer: Answer | None = None,
        *,
        output_type: type[OutputT] | None = None,
        **keywords: Unpack[ForkKeywords],
    ) -> Debate[OutputT]:
        """Begin a new run that reuses all of `run` before `at`, a `PHASE` or a `PHASE/ROUND`.

        With an `answer`, the cut is at that phase's gate. With `salvage`, a damaged journal is used
        up to its last good event, and `at` may be None. `run` itself is never changed.
        """
        given = checked(keywords, ForkKeywords)
        hooks, salvage = self._hooks(given), given.get("salvage", False)
        output = _output(output_type)
        if not (isinstance(at, str) or (at is None and salvage)):
            raise InputError(f"at: expected the name of a phase, but got {at!r:.80}.", field="at")

        async def begin() -> Running:
            saved = await _saved(run, salvage=salvage)
            with concerning("at"):
                kept = cut(saved, at, at_gate=answer is not None)
            if output:
                output.require_asked_in(protocol_of(kept.setup))
            options, answering = Options.among(given), _answering(hooks, kept.events, answer)
            return await fork(self._manager, kept, options, answering, given.get("protocol"))

        return await self._begin(begin, output)

    async def ask(
        self, run: StrPath | SavedRun, question: str, **keywords: Unpack[AskKeywords]
    ) -> Debate:
        """Put a question to a finished debate's record, or to one `seat` of it.

        The answer is the new run's `verdict.answer`, and its citations are that run's `evidence`.
        """
        given = checked(keywords, AskKeywords)
        return await self._follow(run, follow_up.Wish("ask", question, given.get("seat")), given)

    async def revisit(
        self, run: StrPath | SavedRun, note: str | None = None, **keywords: Unpack[RevisitKeywords]
    ) -> Debate:
        """Reconvene a finished debate's seats for one round, on a note or on new `documents`."""
        given = checked(keywords, RevisitKeywords)
        return await self._follow(run, follow_up.Wish("revisit", note), given)

    async def _follow(
        self, run: StrPath | SavedRun, wish: follow_up.Wish, given: Mapping[str, Any]
    ) -> Debate:
        if not isinstance(wish.text, str | None):
            raise InputError(f"A question or a note is a string, not {wish.text!r:.80}.")
        hooks, options = self._hooks(given), Options.among(given)

        async def begin() -> Running:
            return await follow_up.begin(self._manager, await _saved(run), wish, options, hooks)

        return await self._begin(begin, None)

    async def replay(self, run: StrPath | SavedRun, **keywords: Unpack[ReplayKeywords]) -> Replay:
        """Run a debate again from its journal, with no model, tool or original file.

        `protocol` tries a file's prompts, and `until` stops after a phase or an event. Nothing is
        written, unless `out` names a new folder for the journal and the rebuilt workspace.
        """
        given = checked(keywords, ReplayKeywords)
        until = str(given["until"]) if "until" in given else None

        async def work() -> Replay:
            saved = await _saved(run)
            return await replay_run(saved, given.get("protocol"), until, given.get("out"))

        return await self._on_trio(work)

    async def diff(self, a: StrPath | SavedRun, b: StrPath | SavedRun) -> Comparison:
        """Compare two runs' inputs, the first turn or gate that differs, and their verdicts."""

        async def work() -> Comparison:
            return compare(Record((await _saved(a)).events), Record((await _saved(b)).events))

        return await self._on_trio(work)

    async def estimate(
        self,
        protocol: ProtocolArgument,
        *,
        output_type: type | None = None,
        **keywords: Unpack[StartKeywords],
    ) -> Estimate:
        """What `start` would take in turns, tokens and money. It makes no paid call and no file."""
        given = checked(keywords, StartKeywords)

        async def work() -> Estimate:
            _, setup = await self._prepare(protocol, given, _output(output_type))
            return estimate(setup, self._manager.models)

        return await self._on_trio(work)

    async def _prepare(
        self, protocol: ProtocolArgument, given: Mapping[str, Any], output: OutputType | None
    ) -> tuple[Inputs, Setup]:
        options = Options.among(given)
        # An empty variable must not pay for a debate of the protocol's example.
        if "question" in given and not (options.brief.question.strip() or options.brief.file):
            raise InputError("The question is empty. Write one, or leave it out for the example.")
        inputs = await self._manager.read(protocol_source(protocol), options)
        if output:
            inputs = inputs._replace(protocol=output.asked_in(inputs.protocol))
        return inputs, await self._manager.prepare(inputs, options)

    def _hooks(self, given: Mapping[str, Any]) -> Hooks:
        """Call this on the host's loop, where its callbacks belong."""
        if "on_gate" not in given:
            return self._default_hooks
        ask: Callable[[Gate], Awaitable[object]] = self._host.hosted(given["on_gate"])

        async def on_gate(gate: Gate) -> Answer | None:
            answer = await ask(gate)
            return None if answer is None else _an_answer(answer)

        return replace(self._default_hooks, on_gate=on_gate)

    async def _begin(
        self, begin: Callable[[], Awaitable[Running]], output: OutputType[OutputT] | None
    ) -> Debate[OutputT]:
        begun: list[Running] = []

        async def work() -> None:
            begun.append(await begin())

        try:
            await self._on_trio(work)
        except BaseException:
            # A host on another loop can be cancelled just after the debate began.
            if begun:
                await self._abandon(begun[0])
            raise
        return Debate(begun[0], self._host, output)

    async def _abandon(self, running: Running) -> None:
        async def stop() -> None:
            running.run.cancel()
            with trio.CancelScope(shield=True):
                await running.done.wait()

        if not self._closed:
            await self._host.on_trio(stop)

    async def _on_trio(self, work: Callable[[], Awaitable[T]]) -> T:
        if self._closed:
            raise MootError(CLOSED)
        return await self._host.on_trio(work)


def _output(cls: type[OutputT] | None) -> OutputType[OutputT] | None:
    return None if cls is None else OutputType(cls)


def _require_seq(after: int) -> None:
    if after < 0:
        raise InputError(f"after: expected 0 or an event's `seq`, but got {after}.", field="after")


async def _saved(run: StrPath | SavedRun, *, salvage: bool = False) -> SavedRun:
    """The command line hands over runs that it has read already, perhaps from a database."""
    if not isinstance(run, SavedRun):
        read = partial(read_saved, path_of("run", run).absolute(), salvage=salvage)
        run = await trio.to_thread.run_sync(read)
    require_readable(run.events)
    return run


def _answering(hooks: Hooks, events: Sequence[Event], answer: Answer | None) -> Hooks:
    """`hooks` with `answer` for the open gate, which it must fit."""
    if answer is None:
        return hooks
    with concerning("answer"):
        gate = Record(events).gate
        if gate is None:
            raise InputError("No gate of this run waits for an answer. Go on without one.")
        gate.validate(_an_answer(answer))
    return replace(hooks, answers={gate.id: answer})


def _an_answer(answer: object) -> Answer:
    if not isinstance(answer, Answer):
        raise InputError(f"A gate takes an Answer, not {answer!r:.80}. Answer() approves it.")
    return answer

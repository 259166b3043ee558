"""One job, from a speaker's memory to a draft: the calls, the tool loop and the second try."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

import trio
from msgspec.structs import replace

from runtime.agents.context import Services, together
from runtime.journal.events import Decided, Item, ModelCall, SeatDropped, ToolCall
from runtime.models.dispatch.calls import Call
from runtime.protocols.prompts.builder import Prompt, TooLong, permitted_tools
from runtime.protocols.prompts.parsing import UnreadableReply
from runtime.protocols.state.jobs import Draft, Failure, Finding, Job, StepContext
from runtime.text.words import excerpt
from runtime.tools import Toolbox, describe
from runtime.values.calls import Block, Profile, Request, ToolResult, ToolRound, ToolUse
from runtime.values.errors import Suspended
from runtime.values.setup import Setup
from runtime.values.text import EMPTY, Text

TRIES = 2
MAX_TOOL_ROUNDS = 8
MAX_TOOL_USES = 6
"""In one reply."""

TAKEN_OUT = "The user took the seat out."

_VITAL = ("turn", "screen", "cases")
"""The purposes whose failure may end the run, so that resuming it tries them again."""

_PASSAGE_TOKENS = 4000
_CAUSES = {
    "length": "The reply was cut off at the token limit.",
    "refused": "The model refused.",
    "context": "The request and reply did not fit the model's context.",
    "malformed": "The reply broke its format or its size limit.",
    "tools": "The model kept asking for tools.",
    "paused": "The model kept asking for tools.",
}


async def generate(
    services: Services, stage: StepContext, job: Job, memory: Sequence[Item]
) -> Draft | Failure:
    outcome = await _Generation(services, stage, job, memory).deliver()
    if isinstance(outcome, Failure) and job.purpose not in _VITAL:
        forgo(services, job, outcome.cause)
    return outcome


def forgo(services: Services, job: Job, cause: str) -> None:
    """Make a job's failure final. What follows builds on it, so no resume may try it again."""
    services.journal.once(Decided(key=f"{job.key}/forgone", value=cause))


class _Generation:
    def __init__(
        self, services: Services, stage: StepContext, job: Job, memory: Sequence[Item]
    ) -> None:
        self._services, self._stage, self._job, self._memory = services, stage, job, memory
        self._findings: list[Finding] = []

    async def deliver(self) -> Draft | Failure:
        services, stage, job = self._services, self._stage, self._job
        failure, failures, stop = Failure(""), 0, ""
        for attempt in count(1):
            key = job.key if attempt == 1 else f"{job.key}/try{attempt}"
            recorded = services.journal.find(ModelCall, key)
            if not recorded and failures >= TRIES:
                break
            # A recorded call keeps the model and the tools that it was made with.
            setup = services.setups.at(recorded.seq) if recorded else services.setups[-1]
            self._findings = []
            try:
                self._require_wanted(key)
                profile = setup.profiles[setup.model(job.seat, stage.assigned)]
                passages = await self._passages(setup, profile)
                prompt = Prompt(stage, job, self._memory, setup, profile, passages)
                request = _again(prompt.request, failure, stop, profile)
                call = await self._converse(key, request, profile)
            except TooLong:
                return Failure("The material does not fit the model's context, even in excerpts.")
            except _Unwanted as cause:
                return Failure(str(cause))
            if prompt.excerpted:
                text = (
                    f"In {job.phase.id}, {job.seat} read long texts in marked excerpts, because "
                    "the whole did not fit its model's context."
                )
                services.flag(
                    f"{job.phase.id}/{job.seat}", "excerpts", text, job.phase.id, job.seat
                )
            stop = call.reply.stop
            try:
                if stop != "end":
                    raise UnreadableReply(_CAUSES[stop])
                return prompt.read(call.reply.text, self._findings)
            except UnreadableReply as error:
                failure = Failure(str(error), refused=stop == "refused")
            failures += call.seq > stage.retry_after
        return failure

    def _require_wanted(self, key: str) -> None:
        job, journal = self._job, self._services.journal
        if journal.find(ModelCall, key):
            return
        if forgone := journal.find(Decided, f"{job.key}/forgone"):
            raise _Unwanted(forgone.value)
        if dropped := journal.find(SeatDropped, job.seat):
            raise _Unwanted(dropped.reason)
        if job.seat in self._services.setups[-1].without:
            raise _Unwanted(TAKEN_OUT)

    async def _converse(self, key: str, request: Request, profile: Profile) -> ModelCall:
        """Call the model until it stops asking for tools, or must."""
        job, services = self._job, self._services
        spec = services.setups[-1].model(job.seat, self._stage.assigned)
        for number in count():
            at = f"{key}/round{number}" if number else key
            self._require_wanted(at)
            call = await services.calls.complete(
                Call(at, job.phase.id, job.seat, job.purpose), spec, request
            )
            reply = call.reply
            if reply.stop not in ("tools", "paused") or request.tools_closed:
                break
            results = await together(
                partial(self._use, f"{at}/tool{n}", use, request, allowed=n <= MAX_TOOL_USES)
                for n, use in enumerate(reply.tool_uses, 1)
            )
            room = profile.context - request.max_tokens - request.tokens - reply.text.tokens
            share = max(room // (len(results) + 1), 50)
            shown = [replace(r, text=Text(excerpt(r.text, share))) for r in results]
            self._findings += (
                Finding(describe(use.name, use.arguments), result.text)
                for use, result in zip(reply.tool_uses, shown, strict=True)
                if not result.failed
            )
            request = replace(
                request,
                rounds=(*request.rounds, ToolRound(reply, tuple(shown))),
                tools_closed=number + 1 >= MAX_TOOL_ROUNDS or share < 500,
            )
        return call

    async def _use(self, key: str, use: ToolUse, request: Request, *, allowed: bool) -> ToolResult:
        if not allowed:
            return ToolResult(
                Text(f"Ask for {MAX_TOOL_USES} tools at most at a time."), failed=True
            )
        if all(tool.name != use.name for tool in request.tools):
            return ToolResult(Text("You have no such tool."), failed=True)
        documents = self._stage.brief.documents
        return await self._tool(
            key, use.name, use.arguments, lambda box: box.run(use.name, use.arguments, documents)
        )

    async def _passages(self, setup: Setup, profile: Profile) -> Text:
        """What a search would have found, for a model that cannot call tools."""
        stage, job = self._stage, self._job
        groups = {tool.group for tool in permitted_tools(stage, job, setup)} & {
            "documents",
            "files",
        }
        if profile.tools or not groups:
            return EMPTY
        last = [item.text for item in self._memory if item.recipient == job.seat][-1:]
        query = " ".join((stage.brief.question, *last))[:2000]
        size = min(_PASSAGE_TOKENS, profile.context // 32)
        result = await self._tool(
            f"{stage.step.key}/{job.seat}/passages",
            "passages",
            {"query": query},
            lambda box: box.passages(query, groups, stage.brief.documents, size),
        )
        self._findings.append(Finding("", result.text))
        return result.text

    async def _tool(
        self,
        key: str,
        name: str,
        arguments: dict[str, Any],
        run: Callable[[Toolbox], Awaitable[ToolResult]],
    ) -> ToolResult:
        services, job = self._services, self._job

        async def cause() -> ToolCall:
            if services.toolbox is None:
                raise Suspended("end_of_journal", f"The journal ends before the tool call {key}.")
            began = trio.current_time()
            result = await run(services.toolbox)
            return services.journal.append(
                ToolCall(
                    key=key,
                    phase=job.phase.id,
                    seat=job.seat,
                    tool=name,
                    arguments=arguments,
                    result=result,
                    seconds=round(trio.current_time() - began, 3),
                )
            )

        return (await services.effects.once(ToolCall, key, cause)).result


class _Unwanted(Exception):
    """No new call may be made: the debate has gone on without this job, or without its seat."""


def _again(request: Request, failure: Failure, stop: str, profile: Profile) -> Request:
    """The request for another try, which says what went wrong and has more room if it needs it."""
    if not failure.cause:
        return request
    *material, task = request.blocks
    reason = Block(EMPTY, Text(f"Your last reply could not be used. {failure.cause} Try again."))
    request = replace(request, blocks=(*material, reason, task))
    wanted = request.max_tokens * (2 if stop == "length" else 1)
    # The reason takes its share of a context that the first request may have filled.
    room = min(wanted, profile.max_output, profile.context - request.tokens)
    return replace(request, max_tokens=max(room, request.max_tokens // 2))

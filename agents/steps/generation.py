"""One job, from a speaker's memory to a draft: the calls, the tool loop and the second try."""

from collections.abc import Sequence
from functools import partial
from itertools import count

from msgspec.structs import replace

from runtime.agents.context import SeatContext, Unwanted, together
from runtime.agents.steps.field_checks import check_fields
from runtime.journal.events import Item, ModelCall
from runtime.protocols.prompts.builder import Prompt, TooLong, permitted_tools
from runtime.protocols.prompts.parsing import UnreadableReply
from runtime.protocols.state.jobs import Draft, Failure, Finding, StepContext
from runtime.text.words import excerpt
from runtime.tools import Toolbox, describe
from runtime.values.calls import Block, Profile, Request, ToolResult, ToolRound, ToolUse
from runtime.values.setup import HOST, Setup
from runtime.values.text import EMPTY, Text

TRIES = 2
MAX_TOOL_ROUNDS = 8
MAX_TOOL_USES = 6
"""In one reply."""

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
    seat: SeatContext, context: StepContext, memory: Sequence[Item]
) -> Draft | Failure:
    outcome = await _Generation(seat, context, memory).deliver()
    if isinstance(outcome, Failure) and seat.job.purpose not in _VITAL:
        seat.forgo(outcome.cause)
    return outcome


class _Generation:
    def __init__(self, seat: SeatContext, context: StepContext, memory: Sequence[Item]) -> None:
        self._seat, self._context, self._job, self._memory = seat, context, seat.job, memory
        self._findings: list[Finding] = []

    async def deliver(self) -> Draft | Failure:
        seat, context, job = self._seat, self._context, self._job
        failure, failures, stop = Failure(""), 0, ""
        for attempt in count(1):
            key = job.key if attempt == 1 else f"{job.key}/try{attempt}"
            if failures >= TRIES and not seat.answered(key):
                break
            self._findings = []
            try:
                setup = seat.setup_for(key)
                profile = setup.profiles[setup.model(job.seat, context.assigned)]
                passages = await self._passages(setup, profile)
                prompt = Prompt(context, job, self._memory, setup, profile, passages)
                request = _again(prompt.request, failure, stop, profile)
                call = await self._converse(key, request, profile)
            except TooLong:
                return Failure("The material does not fit the model's context, even in excerpts.")
            except Unwanted as cause:
                return Failure(str(cause))
            if prompt.excerpted:
                text = (
                    f"In {job.phase.id}, {job.seat} read long texts in marked excerpts, because "
                    "the whole did not fit its model's context."
                )
                seat.flag("excerpts", text)
            if call.model == HOST and seat.reads_files(call.key):
                await self._read_cited(call)
            stop = call.reply.stop
            try:
                if stop != "end":
                    raise UnreadableReply(_CAUSES[stop])
                draft = prompt.read(call.reply.text, self._findings)
                if await check_fields(seat, context, call.key, draft.fields):
                    return replace(draft, text=prompt.text_of(draft.fields))
                return draft
            except UnreadableReply as error:
                failure = Failure(str(error), refused=stop == "refused")
            failures += call.seq > context.retry_after
        return failure

    async def _converse(self, key: str, request: Request, profile: Profile) -> ModelCall:
        """Call the model until it stops asking for tools, or must."""
        for number in count():
            at = f"{key}/round{number}" if number else key
            call = await self._seat.call_model(at, request)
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
                Finding(describe(use.name, use.arguments), result.text, f"{at}/tool{n}")
                for n, (use, result) in enumerate(zip(reply.tool_uses, results, strict=True), 1)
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
        documents = self._context.documents_of(self._job.seat)
        return await self._seat.call_tool(
            key, use.name, use.arguments, lambda box: box.run(use.name, use.arguments, documents)
        )

    async def _read_cited(self, call: ModelCall) -> None:
        """A host's worker reads with its own tools, so code reads what the reply names."""
        named = await self._seat.call_tool(
            f"{call.key}/cited", "cited_paths", {}, lambda box: box.cited_paths(call.reply.text)
        )
        for number, path in enumerate(named.text.splitlines(), 1):
            key, read = f"{call.key}/cited{number}", partial(Toolbox.cited_text, path=path)
            result = await self._seat.call_tool(key, "cited_file", {"path": path}, read)
            self._findings.append(Finding(f"cited {path}", result.text, key))

    async def _passages(self, setup: Setup, profile: Profile) -> Text:
        """What a search would have found, for a model that cannot call tools."""
        context, job = self._context, self._job
        groups = {tool.group for tool in permitted_tools(context, job, setup)} & {
            "documents",
            "files",
        }
        # With a change, the question says too little to search by.
        if profile.tools or not groups or context.brief.change:
            return EMPTY
        last = [item.text for item in self._memory if item.recipient == job.seat][-1:]
        query = " ".join((context.brief.question, *last))[:2000]
        size = min(_PASSAGE_TOKENS, profile.context // 32)
        key = f"{context.step.key}/{job.seat}/passages"
        result = await self._seat.call_tool(
            key,
            "passages",
            {"query": query},
            lambda box: box.passages(query, groups, context.documents_of(job.seat), size),
        )
        self._findings.append(Finding("", result.text, key))
        return result.text


def _again(request: Request, failure: Failure, stop: str, profile: Profile) -> Request:
    """The request for another try, which says what went wrong and has more room if it needs it."""
    if not failure.cause:
        return request
    *material, task = request.blocks
    reason = Block(EMPTY, Text(f"Your last reply could not be used. {failure.cause} Try again."))
    request = replace(request, blocks=(*material, reason, task))
    if request.unenforced and stop == "end":  # A readable reply is now worth missing the cache.
        request = replace(request, unenforced=False, cache=())
    wanted = request.max_tokens * (2 if stop == "length" else 1)
    # The reason takes its share of a context that the first request may have filled.
    room = min(wanted, profile.max_output, profile.context - request.tokens)
    return replace(request, max_tokens=max(room, request.max_tokens // 2))

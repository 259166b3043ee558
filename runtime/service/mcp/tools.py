"""The tools, in terms of a backend. Their words are written for the model that calls them."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_type_hints

import trio
from msgspec import Meta, Struct

from runtime.journal import events as ev
from runtime.protocols.language.schema import restore
from runtime.protocols.state.routing import count_turns
from runtime.service.admission import (
    Admission,
    DebateRequest,
    DocumentRequest,
    Dollars,
    Offered,
    QuestionRequest,
    Reach,
    RevisitRequest,
)
from runtime.service.mcp.host_tools import HostTools
from runtime.service.mcp.outline import Outline, outline
from runtime.service.runs import RunService
from runtime.values.gates import Answer, Gate
from runtime.values.setup import LEAD

Report = Callable[[float, float | None, str], Awaitable[None]]
"""Tells the client the turns taken, the most that there can be, and the latest in words."""

DEFAULT_WAIT = 45
"""Under the minute after which many clients give a call up."""
MAX_WAIT = 600

INSTRUCTIONS = (
    "Moot holds structured debates between language models and returns a typed verdict. Call "
    "start_debate, then wait_for_debate, and follow each reply's `next`. A debate takes minutes "
    "and costs money, so use one for a decision or a contested claim, not for a plain look-up."
)


class Nothing(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Named(Nothing, frozen=True):
    id: Annotated[str, Meta(description="The debate's id, from start_debate.")]


class Waiting(Named, frozen=True):
    seconds: Annotated[float, Meta(ge=0, le=MAX_WAIT)] = DEFAULT_WAIT


class Resuming(Named, frozen=True):
    budget: Dollars | None = None


class Asking(Named, frozen=True):
    question: str
    seat: str | None = None


class Revisiting(Named, frozen=True):
    note: str | None = None
    documents: tuple[DocumentRequest, ...] = ()
    diff: str | None = None


class Answering(Named, frozen=True):
    gate: Annotated[str, Meta(description="The open gate's id.")]
    approve: Annotated[bool, Meta(description="False ends the debate as declined.")] = True
    note: Annotated[str, Meta(description="A constraint or context for every later turn.")] = ""
    edits: Annotated[dict[str, str], Meta(description="New text, by item id.")] = {}
    deselect: Annotated[
        dict[str, str], Meta(description="Items to leave out: the reason, by item id.")
    ] = {}
    redo: Annotated[bool, Meta(description="Have it proposed again, guided by `note`.")] = False
    documents: Annotated[dict[str, str], Meta(description="Documents to add: text by name.")] = {}


class Offer(Struct, frozen=True):
    """`models` are those that start_debate may name, and `budget` is the cap in US dollars."""

    protocols: list[Offered]
    models: tuple[str, ...]
    budget: float


class McpTool(NamedTuple):
    description: str
    takes: type[Struct]
    gives: type[Struct]
    call: Callable[[Any, Report], Awaitable[Struct]]
    reads_only: bool


def _tool(call: Callable[[Any, Report], Awaitable[Struct]], reads_only: bool = False) -> McpTool:
    """The method's docstring describes the tool, and its annotations give the two schemas."""
    takes, _report, gives = get_type_hints(call).values()
    return McpTool(" ".join((call.__doc__ or "").split()), takes, gives, call, reads_only)


class Tools:
    def __init__(self, backend: RunService, admission: Admission, store: Path | None) -> None:
        self._backend, self._admission, self._store = backend, admission, store

    def by_name(self) -> dict[str, McpTool]:
        # A remote client's workers cannot read the root, and must not learn where it is.
        host = HostTools(self._backend, self._admission.reach.root if self._store else None)
        return {
            "list_protocols": _tool(self._list, reads_only=True),
            "start_debate": _tool(self._start)._replace(description=self._choosing()),
            "wait_for_debate": _tool(self._wait, reads_only=True),
            "answer_gate": _tool(self._answer),
            "get_result": _tool(self._get, reads_only=True),
            "cancel_debate": _tool(self._cancel),
            "resume_debate": _tool(self._resume),
            "ask_debate": _tool(self._ask),
            "revisit_debate": _tool(self._revisit),
            "get_task": _tool(host.get_task, reads_only=True),
            "submit_reply": _tool(host.submit_reply),
        }

    async def consent_for(self, given: Answering) -> Gate | None:
        """The gate that this answer would pass, if that takes the user's consent."""
        gate = (await self._backend.result(given.id)).gate
        return gate if given.approve and gate and gate.id == given.gate and gate.consent else None

    def _choosing(self) -> str:
        return "\n".join(
            [
                "Start a debate and return its id. Then call wait_for_debate. Seats see nothing of "
                "your conversation: put the decision in `question`, hard limits in `constraints`, "
                "real situations in `cases` and the evidence in `documents`.",
                f"Seats run on {', '.join(self._admission.usual_models())}.",
                _reach(self._admission.reach),
                'It pauses at gates for answer_gate. Set `gates` to "auto" only if your user said '
                f"so. It spends at most `budget`, by default {self._admission.cap:g} US dollars.",
                # Last, since hosts cut a long description and list_protocols has these too.
                "Choose the smallest `protocol` that fits:",
                *map(_described, self._admission.protocols()),
            ]
        )

    async def _list(self, _: Nothing, __: Report) -> Offer:
        """List the debate protocols with their modes, parameters, seats and needs, the models that
        you may name, and the budget cap. Needed only to change a default."""
        return Offer(self._admission.protocols(), self._admission.models, self._admission.cap)

    async def _start(self, request: DebateRequest, _: Report) -> Outline:
        setup = await self._admission.prepare(request)
        return await self._outline(await self._backend.submit(setup, request.gates, None))

    async def _wait(self, given: Waiting, report: Report) -> Outline:
        """Wait until a debate ends or pauses, or for `seconds` at most, and return where it stands:
        the verdict, an open gate, or `running`, in which case call this again. Giving up a wait
        does not stop the debate."""
        deadline = trio.current_time() + given.seconds
        after = turns = most = 0
        extra: set[str] = set()
        while (left := deadline - trio.current_time()) > 0:
            batch = await self._backend.events(given.id, after, left, light=True)
            latest = ""
            for event in batch.events:
                after = event.seq
                match event:
                    case ev.RunStarted(setup=setup):
                        protocol = restore(setup.protocol)
                        most = count_turns(protocol)
                        extra = {phase.id for phase in protocol.phases if phase.extra}
                    case ev.Message(kind="turn") if (
                        event.sender != LEAD and event.phase not in extra
                    ):
                        turns, latest = turns + 1, f"{event.phase}: {event.sender}"
            if latest:
                await report(turns, max(most, turns), latest)
            if batch.stopped:
                break
        return await self._outline(given.id)

    async def _answer(self, given: Answering, _: Report) -> Outline:
        """Answer the gate at which a debate has paused, and let it go on. With only `id` and
        `gate`, it goes on as proposed. Every gate takes `approve` and `note`; the gate's `offers`
        says which other fields it takes."""
        answer = Answer(**{name: getattr(given, name) for name in Answer.__struct_fields__})
        await self._backend.answer(given.id, given.gate, answer)
        return await self._outline(given.id)

    async def _get(self, given: Named, _: Report) -> Outline:
        """Return where a debate stands, at once: its verdict, dissent, flags and cost, and the
        workspace's files, which are resources. The transcript is left out."""
        return await self._outline(given.id)

    async def _cancel(self, given: Named, _: Report) -> Outline:
        """Stop a debate and its spending. What was said is kept, and it can be resumed."""
        await self._backend.cancel(given.id)
        return await self._outline(given.id)

    async def _resume(self, given: Resuming, _: Report) -> Outline:
        """Go on with a debate that failed, was cancelled, or paused for its budget or an outage. No
        recorded call is paid for again. For a gate, use answer_gate."""
        await self._backend.resume(given.id, self._admission.budget(given.budget))
        return await self._outline(given.id)

    async def _ask(self, given: Asking, _: Report) -> Outline:
        """Ask a finished debate's record, or one `seat`, a question. Returns a new id to wait for:
        its verdict is the answer, with checked citations."""
        return await self._follow_up(
            given.id, QuestionRequest(question=given.question, seat=given.seat)
        )

    async def _revisit(self, given: Revisiting, _: Report) -> Outline:
        """Reconvene a finished debate for one round on a new fact, objection or document, or
        for a review on its new `diff`. Returns a new id to wait for."""
        return await self._follow_up(
            given.id, RevisitRequest(note=given.note, documents=given.documents, diff=given.diff)
        )

    async def _follow_up(self, id: str, request: QuestionRequest | RevisitRequest) -> Outline:
        prepare = partial(self._admission.follow_up, request)
        return await self._outline(await self._backend.follow_up(id, prepare, None))

    async def _outline(self, id: str) -> Outline:
        return outline(await self._backend.result(id), self._store)


def _reach(reach: Reach) -> str:
    return " ".join(
        [
            "They can read the project's files, and a document may be a `path` in the project."
            if reach.root
            else "They can read only `documents`: send each as `name` and `text`, not `path`.",
            f"Where the protocol allows, they can run these checks: {', '.join(reach.checks)}."
            if reach.checks
            else "They can run nothing.",
            "Claude seats can search the web." if reach.web else "They cannot search the web.",
        ]
    )


def _described(protocol: Offered) -> str:
    facts = [f"Up to {protocol.turns} turns."]
    if protocol.documents:
        facts.append(f"Needs at least {protocol.documents} document(s).")
    if protocol.modes:
        facts.append(f"Modes: {', '.join(protocol.modes)}; the default is {protocol.mode}.")
    return " ".join(filter(None, (f"- {protocol.name}:", protocol.summary, *facts)))

"""What a remote client may ask for, and how its request becomes a debate's setup."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import trio
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import replace

from runtime.documents.reading import read_documents
from runtime.documents.upload import Upload
from runtime.engine import follow_up
from runtime.engine.estimate import Estimate, estimate
from runtime.engine.inputs import Inputs
from runtime.engine.manager import Manager
from runtime.engine.model_selection import choose, permitted
from runtime.engine.options import BriefOptions, Options
from runtime.engine.setups import toolbox_for
from runtime.protocols.language.loading import bundled, locate, preview
from runtime.protocols.language.schema import Parameter, Protocol
from runtime.protocols.results.record import Record
from runtime.protocols.state.routing import count_turns
from runtime.service.advice import without_flags
from runtime.system.lanes import compute, lane
from runtime.system.secrets import scrub
from runtime.text.names import pick
from runtime.values.brief import Brief, Case, Document
from runtime.values.errors import InputError, concerning
from runtime.values.gates import GatePolicy
from runtime.values.result import Result
from runtime.values.setup import DEFAULT_BUDGET, LEAD, SYNTHESIZER, Setup
from runtime.values.text import LONG, Text

EVERY_BUNDLED = "bundled"
"""In an allow-list, stands for all the bundled protocols."""

Dollars = Annotated[float, Meta(ge=0, description="US dollars, up to the server's cap.")]


class DocumentRequest(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One of: `text`; a file's bytes as `base64`; or a `path` under the server's root.

    A file may be text, HTML, PDF, DOCX, XLSX, PPTX, EML, MHTML or IPYNB.
    """

    name: str = ""
    text: str | None = None
    base64: bytes | None = None
    path: str | None = None


class DebateRequest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A debate to hold. Protocols, modes, parameters and models are those that the server lists."""

    protocol: str
    question: Annotated[str, Meta(min_length=1)]
    mode: str | None = None
    documents: tuple[DocumentRequest, ...] = ()
    cases: tuple[Case | Annotated[str, Meta(description="NAME: TEXT")], ...] = ()
    constraints: tuple[str, ...] = ()
    parameters: dict[str, bool | int | str | list[str]] = {}
    gates: Annotated[
        GatePolicy, Meta(description="`auto` takes each default. `ask` is the same as `pause`.")
    ] = "pause"
    budget: Dollars | None = None
    model: str | None = None
    seats: Annotated[dict[str, str], Meta(description="A model for each named seat.")] = {}
    audit: bool | None = None
    screen: Annotated[bool | None, Meta(description="Can only turn screening on.")] = None
    # Unset fields stay out of a request's hash, so the idempotency keys in a store still match.
    deadline: Annotated[float, Meta(gt=0, description="Seconds until it pauses.")] | UnsetType = (
        UNSET
    )
    metadata: dict[str, str] | UnsetType = UNSET
    diff: (
        Annotated[str, Meta(description="For code changes: a git range, `staged` or `branch`.")]
        | UnsetType
    ) = UNSET


class FollowUpRequest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    model: str | None = None
    budget: Dollars | None = None


class QuestionRequest(FollowUpRequest, frozen=True, kw_only=True):
    """A question about a finished debate. With `seat`, that seat answers."""

    question: str
    seat: str | None = None


class RevisitRequest(FollowUpRequest, frozen=True, kw_only=True):
    """A new fact or an objection as `note`, new `documents`, or both."""

    note: str | None = None
    documents: tuple[DocumentRequest, ...] = ()
    diff: Annotated[str | None, Meta(description="For a review: the change's new range.")] = None


class Offered(Struct, frozen=True):
    """A protocol that clients may name, as it is in its default mode."""

    name: str
    summary: str
    mode: str
    modes: dict[str, str]
    """A summary of each."""
    parameters: dict[str, Parameter]
    seats: tuple[str, ...]
    documents: int
    """How many it needs, as with `cases`. The lead drafts cases that are missing."""
    cases: int
    turns: int
    """At most."""


class Reach(Struct, frozen=True):
    """What this server's seats may use besides a debate's documents, where a protocol lets them."""

    root: str | Path | None
    checks: tuple[str, ...]
    web: bool


class Admission:
    """The operator's flags and settings, applied to each request.

    With no allow-list, the bundled protocols are offered. With one, only what it names.
    """

    def __init__(
        self, manager: Manager, operator: Options, allow_protocols: Sequence[str | Path] = ()
    ) -> None:
        self._manager, self._operator = manager, operator
        self.observers = manager.observers
        """Called with each new event of the debates that run in this process."""
        settings = manager.models.settings
        self._paths = _offer((*allow_protocols, *settings.allow_protocols))
        self._protocols = {name: preview(path) for name, path in self._paths.items()}
        self._offered = [_describe(*each) for each in self._protocols.items()]
        named = permitted(operator, settings)
        self.models = tuple(spec for spec in named if not manager.models.withheld(spec))
        """Those that a client may name."""
        caps = (operator.tuning.budget, settings.budget, DEFAULT_BUDGET)
        self.cap = next(cap for cap in caps if cap is not None)
        """The most that one debate may spend, in US dollars."""
        granted = operator.permissions
        checks = tuple({**settings.checks, **granted.allow_checks})
        self.reach = Reach(granted.root, checks, granted.web_search)

    def protocols(self) -> list[Offered]:
        return list(self._offered)

    def usual_models(self) -> tuple[str, ...]:
        """Those that take seats when a client names none. Empty if no protocol can be seated."""
        models = self._manager.models
        usual: list[str] = []
        for protocol in self._protocols.values():
            with suppress(InputError):
                chosen = choose(protocol, self._defaults(protocol), models, bundled=False)
                usual += chosen.models.values()
        return tuple(dict.fromkeys(usual))

    def check_offline(self) -> None:
        """The part of `check` that loads no SDK and contacts nothing."""
        models, tuning = self._manager.models, self._operator.tuning
        toolbox_for(self._operator, models.settings)
        for spec in filter(None, (tuning.model, tuning.lead_model)):
            models.require(spec)
        seats = dict.fromkeys(seat for each in self._protocols.values() for seat in each.seats)
        for seat in (*tuning.seats, *tuning.fallbacks):
            pick(seat, (*seats, LEAD, SYNTHESIZER), "seat")

    async def check(self) -> None:
        """Raise `InputError` now if the operator's own choices could not hold a debate."""
        self.check_offline()
        refusals = []
        for protocol in self._protocols.values():
            inputs = Inputs(protocol, Brief("?"), bundled=False, example=False, home=Path())
            try:
                await self._manager.prepare(inputs, self._defaults(protocol))
            except InputError as error:
                refusals.append(error)
            else:
                return
        raise refusals[0]

    def budget(self, asked: float | None) -> float | None:
        """The budget that a client asks for, if it may."""
        if asked is not None and not 0 <= asked <= self.cap:
            raise InputError(
                f"This server allows a debate 0 to {self.cap:g} US dollars.", field="budget"
            )
        return asked

    async def estimate(self, request: DebateRequest) -> Estimate:
        """Documents that are still to come are no reason to refuse one."""
        setup = await self.prepare(replace(request, gates="pause"))
        return await trio.to_thread.run_sync(estimate, setup, self._manager.models)

    async def prepare(self, request: DebateRequest) -> Setup:
        """Raises `InputError`, with its field, for whatever is wrong or not allowed."""
        try:
            return await self._prepare(request)
        except InputError as error:
            raise InputError(self._without_paths(str(error)), field=error.field) from None

    async def follow_up(
        self, request: QuestionRequest | RevisitRequest, parent: Record, answered: Sequence[Result]
    ) -> Setup:
        """As `prepare`. The parent's models stay unless the request names one."""
        self._require_offered("model", request.model)
        budget = self.budget(request.budget)
        options = Options(permissions=self._operator.permissions).but(
            allow_models=self._operator.named_models,
            model=request.model,
            budget=min(self.cap, parent.setup.budget) if budget is None else budget,
        )
        if isinstance(request, QuestionRequest):
            wish, size = follow_up.Wish("ask", request.question, request.seat), 0
        else:
            wish, size = (
                follow_up.Wish("revisit", request.note),
                _size(request.documents, request.diff),
            )
            options = options.but(
                documents=await self._sources(request.documents), diff=request.diff
            )
        try:
            async with lane("read", size + sum(len(d.text) for d in parent.brief.documents)):
                setup, _ = await follow_up.prepare(
                    self._manager, parent, wish, options, answered, remote=True
                )
        except InputError as error:
            raise type(error)(self._without_paths(str(error)), field=error.field) from None
        return setup

    async def texts(
        self, ready: Sequence[Document], uploads: Sequence[DocumentRequest]
    ) -> dict[str, str]:
        """Documents as a gate takes them: each one's text, under a name of its own."""
        root = self._operator.permissions.root
        try:
            sources = (*ready, *await self._sources(uploads))
            read = partial(read_documents, sources, root=Path(root) if root else None)
            async with lane("read", _size(uploads) + sum(len(each.text) for each in ready)):
                documents, _ = await trio.to_thread.run_sync(read)
        except InputError as error:
            raise InputError(self._without_paths(str(error)), field="uploads") from None
        return {document.name: str(document.text) for document in documents}

    def _require_offered(self, field: str, spec: str | None) -> None:
        if spec is not None and spec not in self.models:
            offered = ", ".join(self.models) or "none. Leave it out"
            raise InputError(f"The models that a client may name here: {offered}.", field=field)

    async def _prepare(self, request: DebateRequest) -> Setup:
        with concerning("protocol"):
            name = pick(request.protocol.replace("-", "_"), self._paths, "protocol")
        if request.screen is False and self._operator.tuning.screen is not False:
            raise InputError("Only the server's operator can turn screening off.", field="screen")
        self.budget(request.budget)
        inputs = await self._read(self._paths[name], request)
        least = inputs.protocol.intake.documents
        if request.gates == "auto" and len(inputs.brief.documents) < least:
            raise InputError(f"{name} needs at least {least} document(s).", field="documents")
        defaults = self._defaults(inputs.protocol)
        with concerning("model"):
            setup = await self._manager.prepare(inputs, self._chosen(defaults, request))
            if not setup.screen and (request.model or request.seats):
                # A small lead does not screen by default, and picking one must be no way out.
                usual = await self._manager.prepare(inputs, defaults)
                setup = replace(setup, screen=usual.screen)
        return setup

    async def _read(self, path: Path, request: DebateRequest) -> Inputs:
        if not request.question.strip():
            raise InputError("The question is empty.", field="question")
        brief = BriefOptions(
            question=request.question,
            documents=await self._sources(request.documents),
            cases=request.cases,
            constraints=request.constraints,
            mode=request.mode,
            parameters=request.parameters,
            metadata=request.metadata or {},
            diff=None if request.diff is UNSET else request.diff,
        )
        async with lane("read", _size(request.documents, brief.diff)):
            return await self._manager.read(path, replace(self._operator, brief=brief), remote=True)

    async def _sources(
        self, documents: Sequence[DocumentRequest]
    ) -> list[Document | Upload | Path]:
        return await compute(
            "admit",
            _size(documents),
            lambda: [self._source(*each) for each in enumerate(documents)],
        )

    def _source(self, index: int, document: DocumentRequest) -> Document | Upload | Path:
        field = f"documents[{index}]"
        match document.text, document.base64, document.path:
            case str(text), None, None:
                return Document(document.name, Text(text))
            case None, bytes(data), None:
                return Upload(document.name, data)
            case None, None, str(path) if not self._operator.permissions.root:
                raise InputError(
                    "This server reads no paths. Send the content.", field=f"{field}.path"
                )
            case None, None, str(path):
                if not path.strip() or "\0" in path:
                    raise InputError(
                        "That is not a path. Name a file or folder.", field=f"{field}.path"
                    )
                return Path(path)
        raise InputError("Give exactly one of `text`, `base64` and `path`.", field=field)

    def _defaults(self, protocol: Protocol) -> Options:
        """The operator's options, less the seats that belong to other protocols."""
        names = {name.casefold() for name in (*protocol.seats, LEAD, SYNTHESIZER)}

        def fitting(specs: Mapping[str, str]) -> dict[str, str]:
            return {seat: spec for seat, spec in specs.items() if seat.casefold() in names}

        tuning = self._operator.tuning
        seats, fallbacks = fitting(tuning.seats), fitting(tuning.fallbacks)
        return self._operator.but(seats=seats, fallbacks=fallbacks, gates="pause")

    def _chosen(self, defaults: Options, request: DebateRequest) -> Options:
        self._require_offered("model", request.model)
        for spec in request.seats.values():
            self._require_offered("seats", spec)
        usual = defaults.tuning
        return defaults.but(
            model=request.model or usual.model,
            seats={**({} if request.model else usual.seats), **request.seats},
            budget=self.cap if request.budget is None else request.budget,
            deadline=request.deadline or usual.deadline,
            audit=usual.audit if request.audit is None else request.audit,
            screen=request.screen or usual.screen,
        )

    def _without_paths(self, message: str) -> str:
        """A client learns neither the server's secrets nor where its files are."""
        message = scrub(message)
        for name, path in self._paths.items():
            message = message.replace(str(path), name).replace(f"{path.parent}/", "")
        if root := self._operator.permissions.root:
            pattern = re.escape(str(Path(root).resolve()))
            message = re.sub(rf"{pattern}(?![\w-])", "the server's root", message)
        return message


def _size(documents: Sequence[DocumentRequest], diff: str | None = None) -> int:
    """What lies under the root is taken to be long, since only reading it would tell."""
    unknown = diff is not None or any(each.path for each in documents)
    return sum(len(each.text or each.base64 or "") for each in documents) + (
        2 * LONG if unknown else 0
    )


def _offer(allowed: Sequence[str | Path]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for entry in allowed or (EVERY_BUNDLED,):
        for path in bundled().values() if entry == EVERY_BUNDLED else (locate(entry),):
            name = path.stem.replace("-", "_")
            if paths.setdefault(name, path.resolve()) != path.resolve():
                raise InputError(f"Two allowed protocols are called {name}. Rename {path}.")
    return paths


def _describe(name: str, protocol: Protocol) -> Offered:
    return Offered(
        name,
        protocol.summary,
        protocol.mode,
        {mode: each.summary for mode, each in protocol.modes.items()},
        {n: replace(p, help=without_flags(p.help)) for n, p in protocol.parameters.items()},
        tuple(protocol.seats),
        protocol.intake.documents,
        protocol.intake.cases,
        count_turns(protocol),
    )

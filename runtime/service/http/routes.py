"""The HTTP API, over any backend."""

import hashlib
import io
import zipfile
from collections.abc import Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import Annotated, Any, TypeVar

import msgspec
import trio
from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response

from runtime.engine.estimate import Estimate
from runtime.service.admission import (
    Admission,
    DebateRequest,
    DocumentRequest,
    Dollars,
    Offered,
    QuestionRequest,
    RevisitRequest,
)
from runtime.service.backend import Conflict, Idempotency, Listing, Unavailable
from runtime.service.http import metrics
from runtime.service.http.guard import HEALTH
from runtime.service.http.openapi import Operation, RouteParameter, document
from runtime.service.http.problems import decode
from runtime.service.http.streams import event_stream
from runtime.service.runs import RunService
from runtime.system.lanes import compute, lane
from runtime.values.errors import InputError
from runtime.values.gates import Answer
from runtime.values.result import LiveStatus, Result, Status

T = TypeVar("T")

_Seq = Annotated[int, Meta(ge=0, le=2**31 - 1)]
_KEY = RouteParameter(
    "Idempotency-Key",
    "header",
    Annotated[str, Meta(min_length=1, max_length=255)],
    "Sending the same request again under this key starts no second debate.",
)
_BEFORE = RouteParameter(
    "before", "query", Annotated[str, Meta(pattern=r"^[ -~]{0,64}$")], "The last page's `next`."
)
_PARENT = RouteParameter("parent", "query", _BEFORE.kind, "Only this debate's follow-ups.")
_LIMIT = RouteParameter("limit", "query", Annotated[int, Meta(ge=1, le=200)], "Default: 50.")
_LAST_EVENT = RouteParameter("Last-Event-ID", "header", _Seq, "Go on after this event.")
_AFTER = RouteParameter("after", "query", _Seq, "The same, for a first request. The header wins.")
_DRAFTS = RouteParameter("drafts", "query", bool, "Also send replies as they are written.")

_REPORT = "report.html"
_MEDIA_TYPES = {".json": "application/json", ".jsonl": "application/jsonl", ".md": "text/markdown"}
# The sandbox gives a file an origin of its own, so that the report's script cannot call the API.
_INERT = "sandbox; default-src 'none'"
_REPORT_POLICY = (
    "sandbox allow-scripts allow-modals allow-popups allow-popups-to-escape-sandbox; "
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"
)


class Receipt(Struct, frozen=True):
    """The change is on disk. `status` is the debate's, just after it."""

    id: str
    status: Status | LiveStatus


class Page(Struct, frozen=True):
    """Newest first. `next` is null on the last page."""

    debates: list[Listing]
    next: str | None


class Catalogue(Struct, frozen=True):
    """What a client may ask for. `budget` is the cap on one debate, in US dollars."""

    protocols: list[Offered]
    models: tuple[str, ...]
    budget: float


class GateAnswer(Answer, frozen=True):
    """`{}` goes on as proposed. With `gate`, a retry cannot answer the next gate by mistake.

    `uploads` are added to `documents`, and may be of any format.
    """

    gate: str | None = None
    uploads: tuple[DocumentRequest, ...] = ()


class Resumption(Struct, frozen=True, forbid_unknown_fields=True):
    """`budget` is the new total for the debate, counting what it has spent."""

    budget: Dollars | None = None


class Health(Struct, frozen=True):
    status: str


class Api:
    def __init__(
        self, backend: RunService, admission: Admission, stopping: trio.Event, secured: bool
    ) -> None:
        self._backend, self._admission, self._stopping = backend, admission, stopping
        self.meter = metrics.Metrics()
        admission.observers.append(self.meter.see)
        every, one = "/v1/debates", "/v1/debates/{id}"
        following = (_LAST_EVENT, _AFTER, _DRAFTS)

        def starting(path: str, handler: Any, body: type[Struct]) -> Operation:
            return Operation("POST", path, handler, Receipt, 202, body, [_KEY], [409, 429])

        self.operations = (
            starting(every, self.start, DebateRequest),
            Operation("GET", every, self.debates, Page, parameters=[_BEFORE, _LIMIT, _PARENT]),
            Operation("GET", one, self.result, Result),
            Operation("DELETE", one, self.delete, None, 204),
            Operation(
                "GET", f"{one}/events", self.events, "text/event-stream", 200, None, following
            ),
            Operation("GET", f"{one}/files/{{path:path}}", self.file, "*/*"),
            Operation(
                "GET", f"{one}/workspace.zip", self.workspace, "application/zip", refusals=[409]
            ),
            Operation("POST", f"{one}/gate", self.answer, Receipt, 202, GateAnswer, refusals=[409]),
            Operation("POST", f"{one}/cancel", self.cancel, Receipt, 202),
            Operation(
                "POST", f"{one}/resume", self.resume, Receipt, 202, Resumption, refusals=[409]
            ),
            starting(f"{one}/questions", self.ask, QuestionRequest),
            starting(f"{one}/revisits", self.revisit, RevisitRequest),
            Operation("POST", "/v1/estimates", self.estimate, Estimate, body=DebateRequest),
            Operation("GET", "/v1/protocols", self.protocols, Catalogue),
            Operation("GET", HEALTH, self.health, Health, refusals=[503]),
            Operation("GET", "/metrics", self.metrics, "text/plain"),
            Operation("GET", "/openapi.json", self.openapi, "application/json"),
        )
        self._document = document(self.operations, secured)

    async def start(self, request: Request) -> Response:
        """Start a debate.

        It goes on without the client, and across restarts of the server.
        """
        wanted = await _body(request, DebateRequest)
        once = await _once(request, wanted)
        if not (id := await self._backend.retried(once)):
            setup = await self._admission.prepare(wanted)
            id = await self._backend.submit(setup, wanted.gates, once)
        return await self._receipt(id)

    async def ask(self, request: Request) -> Response:
        """Put a question to a finished debate's record.

        The reply names a new run, whose verdict is the answer and whose evidence is its citations.
        """
        return await self._follow_up(request, await _body(request, QuestionRequest))

    async def revisit(self, request: Request) -> Response:
        """Reconvene a finished debate on something new. The reply names a new run."""
        return await self._follow_up(request, await _body(request, RevisitRequest))

    async def _follow_up(
        self, request: Request, wanted: QuestionRequest | RevisitRequest
    ) -> Response:
        id, prepare = request.path_params["id"], partial(self._admission.follow_up, wanted)
        child = await self._backend.follow_up(id, prepare, await _once(request, (id, wanted)))
        return await self._receipt(child)

    async def debates(self, request: Request) -> Response:
        """List debates."""
        limit = _given(request, _LIMIT) or 50
        before, parent = _given(request, _BEFORE) or None, _given(request, _PARENT) or None
        found = await self._backend.listings(before, limit + 1, parent)
        return _json(Page(found[:limit], found[limit - 1].id if len(found) > limit else None))

    async def result(self, request: Request) -> Response:
        """Get a debate's status, its open gate and its verdict."""
        return _json(await self._backend.result(request.path_params["id"]))

    async def delete(self, request: Request) -> Response:
        """Cancel a debate if need be, and remove all of it."""
        await self._backend.delete(request.path_params["id"])
        return Response(status_code=204)

    async def events(self, request: Request) -> Response:
        """Follow a debate's journal as server-sent events.

        Each has its `seq` as its id. The last is `rest`, which has no id: the debate has ended or
        paused. If the stream closes without it, connect again.
        """
        id, last = request.path_params["id"], _given(request, _LAST_EVENT)
        after = (_given(request, _AFTER) or 0) if last is None else last
        drafts = bool(_given(request, _DRAFTS))
        first = await self._backend.events(id, after, 0, light=True)
        return event_stream(self._backend, id, after, first, drafts, self._stopping)

    async def file(self, request: Request) -> Response:
        """Get one of a debate's `files`. `journal.jsonl` is there from the start."""
        path = request.path_params["path"]
        content = await self._backend.file(request.path_params["id"], path)
        media = _MEDIA_TYPES.get(PurePosixPath(path).suffix, "text/plain")
        media, policy = ("text/html", _REPORT_POLICY) if path == _REPORT else (media, _INERT)
        return _private(content, media, headers={"Content-Security-Policy": policy})

    async def workspace(self, request: Request) -> Response:
        """Get the run folder of a debate that has ended or paused."""
        id = request.path_params["id"]
        result = await self._backend.result(id)
        if not result.files:
            raise Conflict(f"The debate is {result.status}, and has no workspace to send yet.")
        files = {f"{id}/{path}": await self._backend.file(id, path) for path in result.files}
        headers = {"Content-Disposition": f'attachment; filename="{id}.zip"'}
        packing = lane("zip", sum(map(len, files.values())))
        packed = await trio.to_thread.run_sync(_zip, files, limiter=packing)
        return _private(packed, "application/zip", 200, headers)

    async def answer(self, request: Request) -> Response:
        """Answer the open gate, and go on."""
        id, given = request.path_params["id"], await _body(request, GateAnswer)
        parts = {name: getattr(given, name) for name in Answer.__struct_fields__}
        if given.uploads:
            parts["documents"] = await self._admission.texts(given.attached, given.uploads)
        try:
            await self._backend.answer(id, given.gate, Answer(**parts))
        except InputError as error:
            raise InputError(str(error), field=await self._misfit(id, parts)) from None
        return await self._receipt(id)

    async def cancel(self, request: Request) -> Response:
        """Cancel a debate. One that has ended stays as it is."""
        await self._backend.cancel(request.path_params["id"])
        return await self._receipt(request.path_params["id"])

    async def resume(self, request: Request) -> Response:
        """Go on with a paused, failed or cancelled debate."""
        budget = self._admission.budget((await _body(request, Resumption)).budget)
        await self._backend.resume(request.path_params["id"], budget)
        return await self._receipt(request.path_params["id"])

    async def estimate(self, request: Request) -> Response:
        """Check a request, and work out its turns, tokens and cost without calling a model."""
        return _json(await self._admission.estimate(await _body(request, DebateRequest)))

    async def protocols(self, request: Request) -> Response:
        """List the protocols and models that a client may name."""
        admission = self._admission
        return _json(Catalogue(admission.protocols(), admission.models, admission.cap))

    async def health(self, request: Request) -> Response:
        """Check that the server can take debates. It needs no token."""
        try:
            await self._backend.counts()
        except Unavailable:
            # The cause names hosts, which are not for someone without the token.
            raise Unavailable("The server cannot take debates now. /metrics says why.") from None
        return _json(Health("ok"))

    async def metrics(self, request: Request) -> Response:
        """Get metrics in Prometheus's text format."""
        return _private(self.meter.text(await self._backend.counts()), metrics.MEDIA_TYPE)

    async def openapi(self, request: Request) -> Response:
        """Get this document."""
        return _json(self._document)

    async def _receipt(self, id: str) -> Response:
        receipt = Receipt(id, (await self._backend.result(id)).status)
        return _json(receipt, 202, {"Location": f"/v1/debates/{id}"})

    async def _misfit(self, id: str, parts: Mapping[str, Any]) -> str:
        """The part of an answer that the gate refuses."""
        if gate := (await self._backend.result(id)).gate:
            for name, value in parts.items():
                try:
                    gate.validate(Answer(**{name: value}))
                except InputError:
                    return name
        return "body"


async def _body(request: Request, kind: type[T]) -> T:
    # The guard has put it together, and `request.body()` would keep it until the response ends.
    body = (await request.receive())["body"]
    request.state.size = len(body)
    return await compute("request", len(body), partial(decode, body, kind))


async def _once(request: Request, wanted: object) -> Idempotency | None:
    if (key := _given(request, _KEY)) is None:
        return None

    def fingerprint() -> str:
        return hashlib.sha256(msgspec.json.encode(wanted, order="deterministic")).hexdigest()

    return Idempotency(key, await compute("request", request.state.size, fingerprint))


def _given(request: Request, parameter: RouteParameter) -> Any:
    source = request.headers if parameter.place == "header" else request.query_params
    # An empty Last-Event-ID is how a client of server-sent events says that it has seen none.
    if (text := source.get(parameter.name)) is None or (not text and parameter is _LAST_EVENT):
        return None
    try:
        return msgspec.convert(text, parameter.kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{parameter.name}: {error}.", field=parameter.name) from None


def _json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return _private(msgspec.json.encode(value, enc_hook=str), "application/json", status, headers)


def _private(
    content: bytes | str, media: str, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    always = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return Response(content, status, {**always, **(headers or {})}, media)


def _zip(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return buffer.getvalue()

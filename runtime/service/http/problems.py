"""Errors as HTTP clients get them: problem documents (RFC 9457)."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import TypeVar

import msgspec
from msgspec import Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from runtime.service.advice import without_flags
from runtime.service.backend import Conflict, NotFound, QueueFull, Unavailable
from runtime.system.logs import log
from runtime.system.secrets import scrub
from runtime.values.errors import InputError
from runtime.values.text import wellformed

T = TypeVar("T")

MEDIA_TYPE = "application/problem+json"

_STATUSES = {InputError: 422, NotFound: 404, Conflict: 409, QueueFull: 429, Unavailable: 503}
_RETRY_AFTER = "5"
_LONGEST = 2000
_PLACE = re.compile(r"(.*?)(?: - at (?:`key` in )?`\$\.?([^`]*)`)?", re.DOTALL)
_MEMBER = re.compile(r"Object .*? field `(.*)`", re.DOTALL)


class Problem(Struct, frozen=True, omit_defaults=True):
    """Why a request was refused. `field` is the part at fault, such as `documents[0].text`."""

    type: str
    title: str
    status: int
    detail: str
    field: str = ""


class MalformedRequest(InputError):
    """The body is not JSON."""


def problem(
    status: int, detail: str, field: str = "", headers: Mapping[str, str] | None = None
) -> Response:
    detail, field = (wellformed(scrub(text[:_LONGEST])) for text in (detail, field))
    body = Problem("about:blank", HTTPStatus(status).phrase, status, detail, field)
    retry = {"Retry-After": _RETRY_AFTER} if status in (429, 503) else {}
    return Response(msgspec.json.encode(body), status, {**retry, **(headers or {})}, MEDIA_TYPE)


async def explain(request: Request, error: Exception) -> Response:
    """The answer to a request whose handler raised `error`."""
    if isinstance(error, HTTPException):
        detail = "No route takes this method and path. /openapi.json lists those that exist."
        return problem(error.status_code, detail, headers=error.headers)
    if isinstance(error, MalformedRequest):
        return problem(400, str(error), error.field)
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return problem(status, without_flags(str(error)), getattr(error, "field", ""))
    log.error("request failed", method=request.method, path=request.url.path, exc_info=error)
    return problem(500, "Moot itself failed. The server's log has the cause.")


def decode(body: bytes, kind: type[T]) -> T:
    """A request's JSON as `kind`. An empty body stands for an empty object."""
    try:
        return msgspec.json.decode(body or b"{}", type=kind)
    except msgspec.ValidationError as error:
        parts = _PLACE.fullmatch(str(error))
        assert parts
        member = _MEMBER.fullmatch(parts[1])
        path = (parts[2] or "").replace("[...]", ""), member[1] if member else ""
        field = ".".join(filter(None, path)) or "body"
        raise InputError(f"{field}: {parts[1]}.", field=field) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise MalformedRequest(f"The body is not JSON in UTF-8: {error}.", field="body") from None

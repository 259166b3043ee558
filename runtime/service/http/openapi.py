"""The OpenAPI document, made from the operations and structs that serve the requests."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from http import HTTPStatus
from typing import Any, NamedTuple

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import compile_path

from runtime import __version__
from runtime.service.http.guard import HEALTH
from runtime.service.http.problems import MEDIA_TYPE, Problem


class RouteParameter(NamedTuple):
    name: str
    place: str
    kind: Any
    description: str


class Operation(NamedTuple):
    """The handler's name is the operation's id, and its docstring the description."""

    method: str
    path: str
    handler: Callable[[Request], Awaitable[Response]]
    returns: type | str | None
    """A struct, or else a media type."""
    status: int = 200
    body: type | None = None
    parameters: Sequence[RouteParameter] = ()
    refusals: Sequence[int] = ()
    """Besides those that any request may get."""


def document(operations: Sequence[Operation], secured: bool) -> dict[str, Any]:
    used = [(op.returns, op.body, *(each.kind for each in op.parameters)) for op in operations]
    kinds = [Problem, *(kind for each in used for kind in each if not isinstance(kind, str | None))]
    found, components = msgspec.json.schema_components(
        kinds, schema_hook=lambda _: {"type": "string"}, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(kinds, found, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for operation in operations:
        path = compile_path(operation.path)[1]
        paths.setdefault(path, {})[operation.method.lower()] = _describe(operation, schemas)
    paths[HEALTH]["get"]["security"] = []
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Moot",
            "version": __version__,
            "description": "Structured debates between language models.",
        },
        "paths": paths,
        "components": {
            "schemas": _portable(components),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}] if secured else [],
    }


def _describe(operation: Operation, schemas: Mapping[Any, Any]) -> dict[str, Any]:
    def content(kind: type | str, media: str = "application/json") -> dict[str, Any]:
        return {
            "content": {kind: {}} if isinstance(kind, str) else {media: {"schema": schemas[kind]}}
        }

    summary, _, description = (inspect.getdoc(operation.handler) or "").partition("\n\n")
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in compile_path(operation.path)[2]
    ]
    others = [
        {"name": name, "in": place, "description": description, "schema": schemas[kind]}
        for name, place, kind, description in operation.parameters
    ]
    refusals = {
        *operation.refusals,
        *([404] if in_path else []),
        *([422] if others else []),
        *([400, 413, 422] if operation.body else []),
    }
    success = content(operation.returns) if operation.returns else {}
    refused = content(Problem, MEDIA_TYPE)
    responses = {
        str(operation.status): {"description": HTTPStatus(operation.status).phrase, **success},
        **{str(n): {"description": HTTPStatus(n).phrase, **refused} for n in sorted(refusals)},
        "default": {"description": "A wrong token, host or origin, or an outage", **refused},
    }
    described = {
        "operationId": operation.handler.__name__,
        "summary": summary,
        "description": description,
        "parameters": in_path + others,
        "responses": responses,
    }
    if operation.body:
        required = any(field.required for field in msgspec.structs.fields(operation.body))
        described["requestBody"] = {"required": required, **content(operation.body)}
    return {key: value for key, value in described.items() if value}


def _portable(schema: Any) -> Any:
    """Writes a pair such as a range as a list of fixed length: few tools read `prefixItems`."""
    if isinstance(schema, list):
        return [_portable(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    plain = {key: _portable(value) for key, value in schema.items()}
    if (items := plain.get("prefixItems")) and all(each == items[0] for each in items):
        plain["items"] = plain.pop("prefixItems")[0]
    return plain

"""Everything that a program may rely on, read from the live product, one entry a line.

An entry is a path of words, such as `cli run --model`, and each fact about it is a further entry.
A type with no public name is listed under the field that holds it, so it may be renamed or moved.
To record a release: `python -m tests.support.surface > tests/fixtures/surface-COMMIT.txt`.
"""

import inspect
import json
import os
import re
import tempfile
from dataclasses import is_dataclass
from enum import Enum
from importlib.metadata import distribution
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints
from unittest.mock import patch

import click
import msgspec

import runtime
import runtime.actors
from runtime.cli import moot
from runtime.settings import load_settings
from tests.support.serving import serving

REQUIRED = " (required)"
_SPECIAL_METHODS = {"__aiter__", "__anext__", "__aenter__", "__enter__", "__iter__", "__len__"}


def surface():
    with tempfile.TemporaryDirectory() as folder:
        # A server wants a model, though nothing here calls it.
        settings = Path(folder, "settings.toml")
        settings.write_text('model = "command:idle"\ncommands.idle.args = ["true"]')
        with serving(Path(folder, "store"), env={"MOOT_SETTINGS": str(settings)}) as server:
            served = [*_routes(server.client), *_mcp(server.client), *_metrics(server.client)]
    return {*_python(), *_scripts(), *_command("cli", moot), *_settings(), *served}


def breaks(released, live):
    """What has gone, and what callers of something released must now give but did not have to."""
    gone = {entry for entry in released - live if not entry.endswith(REQUIRED)}
    demanded = {
        entry
        for entry in live - released
        if entry.endswith(REQUIRED) and entry.removesuffix(REQUIRED).rpartition(" ")[0] in released
    }
    return sorted([*(f"gone: {each}" for each in gone), *(f"new: {each}" for each in demanded)])


def _input(path, required):
    return [path, path + REQUIRED] if required else [path]


def _python():
    events = [
        name
        for name, value in vars(runtime.events).items()
        if not name.startswith("_") and _is_struct(value) and _is_event_part(value)
    ]
    modules = {
        "runtime": (runtime, [*runtime.__all__, "__version__"]),
        "runtime.actors": (runtime.actors, runtime.actors.__all__),
        "runtime.events": (runtime.events, [*events, "Event", "FORMAT"]),
    }
    public = {
        f"python {prefix}.{name}": getattr(module, name)
        for prefix, (module, names) in modules.items()
        for name in names
    }
    classes = {value: path for path, value in public.items() if inspect.isclass(value)}
    for path, value in public.items():
        yield path
        if inspect.isclass(value):
            yield from _class(path, value, classes)
        elif inspect.isfunction(value):
            yield from _signature(path, value)
        else:
            yield from _held(path, value, classes)


def _is_struct(value):
    return inspect.isclass(value) and issubclass(value, msgspec.Struct)


def _is_event_part(kind):
    return kind.__module__ == runtime.events.Entry.__module__


def _is_ours(kind):
    return inspect.isclass(kind) and kind.__module__.partition(".")[0] == "runtime"


def _fields(kind):
    if _is_struct(kind):
        return {field.name: field.type for field in msgspec.structs.fields(kind)}
    return get_type_hints(kind) if is_dataclass(kind) or issubclass(kind, tuple) else {}


def _class(path, kind, classes):
    for base in kind.__mro__[1:]:
        if base in classes or issubclass(base, BaseException):
            yield f"{path} (is a {base.__name__})"
    # The library makes the other classes, so their constructors are its own business.
    if _fields(kind) or kind.__name__ in ("Bus", "ProviderError", "ScriptedProvider", "Text"):
        yield from _signature(path, kind)
    if _is_struct(kind) and kind.__struct_config__.tag:
        yield f"{path} (tag {kind.__struct_config__.tag})"
    if issubclass(kind, Enum):
        yield from (f"{path}.{name}" for name in kind.__members__)
    for name, hint in _fields(kind).items():
        yield from _held(f"{path} {name}", hint, classes)
    for base in filter(_is_ours, kind.__mro__):
        for name in [*vars(base), *_attributes(base)]:
            if name in _fields(kind) or (name.startswith("_") and name not in _SPECIAL_METHODS):
                continue
            yield f"{path}.{name}"
            if inspect.isroutine(member := getattr(kind, name, None)):
                yield from _signature(f"{path}.{name}", member)


def _attributes(kind):
    """The names that the constructor sets on `self`."""
    if not inspect.isfunction(init := vars(kind).get("__init__")) or _fields(kind):
        return []
    return re.findall(r"\bself\.(\w+)(?=[^=(\n]* = )", inspect.getsource(init))


def _held(path, hint, classes, within=()):
    """The values and fields of whatever a field can hold."""
    if get_origin(hint) is Literal:
        yield from (f"{path} (may be {value!r})" for value in get_args(hint))
    elif not _is_ours(hint):
        for argument in get_args(hint):
            yield from _held(path, argument, classes, within)
    elif hint in classes:
        yield f"{path} (holds {hint.__name__})"
    elif hint not in within:
        for name, inner in _fields(hint).items():
            yield f"{path}.{name}"
            yield from _held(f"{path}.{name}", inner, classes, (*within, hint))


def _signature(path, function):
    if inspect.iscoroutinefunction(function):
        yield f"{path} (async)"
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, each in enumerate(parameters):
        if each.kind is each.VAR_KEYWORD and get_args(each.annotation):
            keywords = get_args(each.annotation)[0]
            for name in keywords.__annotations__:
                yield from _input(f"{path} {name}", name in keywords.__required_keys__)
        elif each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            yield f"{path} ({each.kind.description})"
        else:
            yield from _input(f"{path} {each.name}", each.default is each.empty)
            if each.kind is not each.KEYWORD_ONLY:
                yield f"{path} {each.name} (position {place})"
            if isinstance(each.default, str | int | float | None):
                yield f"{path} {each.name} (default {each.default!r})"


def _scripts():
    for entry in distribution("moot-runtime").entry_points.select(group="console_scripts"):
        if callable(entry.load()):
            yield f"script {entry.name}"


def _command(path, command, parent=None):
    context = click.Context(command, parent, **command.context_settings)
    yield path
    parameters = command.get_params(context)
    arguments = [each for each in parameters if isinstance(each, click.Argument)]
    for each in parameters:
        if each in arguments:
            names = [f"argument-{arguments.index(each) + 1}"]
        else:
            names = [*each.opts, *each.secondary_opts]
        variables = [each.envvar] if isinstance(each.envvar, str) else each.envvar or []
        facts = [
            "switch" if getattr(each, "is_flag", False) else "takes a value",
            *(["repeats"] if each.multiple or each.nargs == -1 else []),
            *(f"may be {choice}" for choice in getattr(each.type, "choices", ())),
            *(f"variable {variable}" for variable in variables),
        ]
        for name in names:
            yield from _input(f"{path} {name}", each.required)
            yield from (f"{path} {name} ({fact})" for fact in facts)
    # Secrets have a variable and no flag, so only the help names them.
    for variable in re.findall(r"MOOT_[A-Z_]+", command.get_help(context)):
        yield f"variable {variable}"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from _command(f"{path} {name}", command.get_command(context, name), context)


def _settings():
    schema = msgspec.json.schema(runtime.Settings)
    yield from _schema("settings", schema, schema, sent=True)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "settings.toml")
        file.write_text('model = "named"')
        with patch.dict(os.environ, {"MOOT_SETTINGS": str(file)}, clear=True):
            plain = load_settings()
            if plain.model == "named":
                yield "variable MOOT_SETTINGS"
            for key in runtime.Settings.__struct_fields__:
                with patch.dict(os.environ, {f"MOOT_{key.upper()}": "7"}):
                    if load_settings() != plain:
                        yield f"variable MOOT_{key.upper()}"


def _schema(path, schema, root, sent, within=()):
    """The fields of a JSON Schema. `sent` is true of what a caller writes."""
    if not isinstance(schema, dict):
        return
    yield path
    if (reference := schema.get("$ref")) and reference not in within:
        target = root
        for key in reference.split("/")[1:]:
            target = target[key]
        yield from _schema(path, target, root, sent, (*within, reference))
    for value in schema.get("enum", ()):
        yield f"{path} (may be {value!r})"
    for name, inner in schema.get("properties", {}).items():
        yield from _input(f"{path} {name}", sent and name in schema.get("required", ()))
        yield from _schema(f"{path} {name}", inner, root, sent, within)
    for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _schema(path, inner, root, sent, within)
    for key in ("items", "additionalProperties"):
        yield from _schema(f"{path} *", schema.get(key), root, sent, within)


def _routes(client):
    if client.get("/").is_success:
        yield "http GET /"
    document = client.get("/openapi.json").raise_for_status().json()
    for route, methods in document["paths"].items():
        for method, operation in methods.items():
            path = f"http {method.upper()} {route}"
            yield path
            yield f"{path} (operation {operation['operationId']})"
            for each in operation.get("parameters", ()):
                name = f"{path} {each['in']}:{each['name']}"
                yield from _input(name, each.get("required"))
                yield from _schema(name, each["schema"], document, sent=True)
            if body := operation.get("requestBody"):
                yield from _input(f"{path} body", body.get("required"))
                for content in body["content"].values():
                    yield from _schema(f"{path} body", content["schema"], document, sent=True)
            for status, response in operation["responses"].items():
                yield f"{path} {status}"
                for media, content in response.get("content", {}).items():
                    # Every refusal has one shape, which is listed once.
                    name = f"{path} {status}" if status.startswith("2") else "http refusal"
                    yield f"{name} ({media})"
                    yield from _schema(name, content.get("schema"), document, sent=False)


def _mcp(client):
    headers = {"Accept": "application/json, text/event-stream"}

    def ask(method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        response = client.post("/mcp", json=message, headers=headers).raise_for_status()
        if session := response.headers.get("Mcp-Session-Id"):
            headers["Mcp-Session-Id"] = session
        return json.loads(re.search(r"\{.*\}", response.text)[0])["result"]

    caller = {"name": "surface", "version": "1"}
    ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=caller)
    for tool in ask("tools/list")["tools"]:
        path, takes = f"mcp {tool['name']}", tool["inputSchema"]
        [reply] = ask("resources/read", uri=f"moot://replies/{tool['name']}")["contents"]
        gives = json.loads(reply["text"])
        yield from _schema(path, takes, takes, sent=True)
        yield from _schema(f"{path} (result)", gives, gives, sent=False)
    for template in ask("resources/templates/list")["resourceTemplates"]:
        yield f"mcp resource {template['uriTemplate']}"


def _metrics(client):
    text = client.get("/metrics").raise_for_status().text
    for name, labels in re.findall(r"^(\w+)(\{.*\})? ", text, re.MULTILINE):
        yield f"metric {name}"
        yield from (f"metric {name} {label}" for label in re.findall(r'(\w+)="', labels))


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")

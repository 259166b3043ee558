"""The library's keywords: typed for its callers, and checked because they may not be."""

import inspect
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from runtime.documents.upload import Upload
from runtime.engine.options import Options
from runtime.journal.events import Event
from runtime.models.provider import Provider
from runtime.protocols.checks.builtin import Check
from runtime.settings import Settings
from runtime.text.names import nearest
from runtime.text.structs import convert
from runtime.tools import Tool
from runtime.values.brief import Case
from runtime.values.errors import InputError
from runtime.values.gates import Answer, Gate, GatePolicy

StrPath = str | os.PathLike[str]
OnGate = Callable[[Gate], Awaitable[Answer | None] | Answer | None]
OnEvent = Callable[[Event], object]


class RuntimeKeywords(TypedDict, total=False):
    """What all the debates of one runtime share."""

    settings: Settings | StrPath | None
    providers: Mapping[str, Provider]
    tools: Tool | Sequence[Tool]
    custom_checks: Mapping[str, Check]


class ResumeKeywords(TypedDict, total=False):
    """What can change when a run goes on."""

    constraints: str | Sequence[str]
    model: str | None
    lead_model: str | None
    seats: Mapping[str, str]
    fallbacks: Mapping[str, str]
    allow_models: str | Sequence[str]
    without: str | Sequence[str]
    gates: GatePolicy | None
    max_redos: int | None
    review: bool | None
    screen: bool | None
    audit: bool | None
    budget: float | None
    seed: int | None
    root: StrPath | None
    allow_checks: Mapping[str, str]
    web_search: bool
    repo: StrPath | None
    commit: bool
    on_gate: OnGate | None


class StartKeywords(ResumeKeywords, total=False):
    question: str
    documents: StrPath | Upload | Sequence[StrPath | Upload]
    cases: Case | str | Sequence[Case | str]
    brief: StrPath | None
    mode: str | None
    parameters: Mapping[str, object]
    out: StrPath | None


class RunKeywords(StartKeywords, total=False):
    on_event: OnEvent | None


class DebateKeywords(RunKeywords, RuntimeKeywords, total=False):
    """One debate on a runtime of its own."""


_PATHS = ("brief", "root", "repo", "out", "settings")
_LISTS: dict[str, tuple[tuple[type, ...], str]] = {
    "documents": ((str, os.PathLike, Upload), "paths or Uploads"),
    "cases": ((str, Case), 'Cases or "NAME: TEXT" strings'),
    "tools": ((Tool,), "Tools"),
    "constraints": ((str,), "strings"),
    "allow_models": ((str,), "strings"),
    "without": ((str,), "strings"),
}


def checked(given: Mapping[str, object], allowed: type) -> dict[str, Any]:
    """The keywords in the types that `Options` takes, without those that are None."""
    names = allowed.__annotations__
    for name in given:
        if name in DebateKeywords.__annotations__ and name not in names:
            raise InputError(f"This call does not take {name}=. It takes: {', '.join(names)}.")
        if name not in names:
            raise InputError(f'Unknown keyword "{name}".{nearest(name, names)}')
    return {name: _value(name, value) for name, value in given.items() if value is not None}


def options_of(keywords: Mapping[str, Any]) -> Options:
    return Options(**{k: v for k, v in keywords.items() if k in Options.__struct_fields__})


def path_of(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise _wrong(name, "a path", value)
    return Path(value)


def _value(name: str, value: object) -> object:
    if name in _PATHS:
        return value if name == "settings" and isinstance(value, Settings) else path_of(name, value)
    if name in _LISTS:
        return _listed(name, value)
    if name in ("on_gate", "on_event"):
        if not callable(value):
            raise _wrong(name, "a function", value)
        return value
    if name == "providers":
        return _by_name(name, value, _is_provider, "objects with `profile` and `complete`")
    if name == "custom_checks":
        return _by_name(name, value, _is_check, "plain functions, not async ones")
    if name == "parameters":
        return _by_name(name, value, lambda _: True, "values")
    plain = dict(value) if isinstance(value, Mapping) else value
    return convert(plain, Options.__annotations__[name], name)


def _listed(name: str, value: object) -> tuple[object, ...]:
    kinds, wanted = _LISTS[name]
    single = isinstance(value, str | bytes | Mapping)
    items = tuple(value) if isinstance(value, Iterable) and not single else (value,)
    for item in items:
        if not isinstance(item, kinds):
            raise _wrong(name, wanted, item)
    return tuple(Path(item) if isinstance(item, os.PathLike) else item for item in items)


def _by_name(
    name: str, value: object, fits: Callable[[object], bool], wanted: str
) -> dict[str, object]:
    if not isinstance(value, Mapping):
        raise _wrong(name, f"a mapping from names to {wanted}", value)
    for key, each in value.items():
        if not (isinstance(key, str) and fits(each)):
            raise _wrong(name, f"a mapping from names to {wanted}", {key: each})
    return dict(value)


def _is_provider(value: object) -> bool:
    return not isinstance(value, type) and hasattr(value, "profile") and hasattr(value, "complete")


def _is_check(value: object) -> bool:
    return callable(value) and not inspect.iscoroutinefunction(value)


def _wrong(name: str, wanted: str, value: object) -> InputError:
    return InputError(f"{name}: expected {wanted}, but got {value!r:.80}.")

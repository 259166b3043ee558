"""The library's keywords: typed for its callers, and checked because they may not be.

A keyword is checked against its type, or by the function that annotates it.
"""

import inspect
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypedDict

from runtime.documents.upload import Upload
from runtime.engine.inputs import ProtocolSource
from runtime.journal.events import Event
from runtime.models.provider import Provider
from runtime.protocols.checks.builtin import Check
from runtime.settings import Settings
from runtime.text.names import nearest
from runtime.text.structs import convert
from runtime.tools import Tool
from runtime.values.brief import Case
from runtime.values.errors import InputError, concerning
from runtime.values.gates import Answer, Gate, GatePolicy

StrPath = str | os.PathLike[str]
ProtocolArgument = StrPath | Mapping[str, Any]
OnGate = Callable[[Gate], Awaitable[Answer | None] | Answer | None]
OnEvent = Callable[[Event], object]
_Reader = Callable[[str, object], object]


def path_of(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise _wrong(name, "a path", value)
    return Path(value)


def protocol_source(value: object) -> ProtocolSource:
    if isinstance(value, Mapping) or (isinstance(value, str) and value):
        return value
    return path_of("protocol", value)


def _folder(name: str, value: object) -> Path:
    """The caller may change its working folder while the debate runs."""
    return path_of(name, value).absolute()


def _settings(name: str, value: object) -> object:
    return value if isinstance(value, Settings) else path_of(name, value)


def _function(name: str, value: object) -> object:
    if not callable(value):
        raise _wrong(name, "a function", value)
    return value


def _listed(wanted: str, *kinds: type) -> _Reader:
    def read(name: str, value: object) -> object:
        single = isinstance(value, str | bytes | Mapping)
        items = tuple(value) if isinstance(value, Iterable) and not single else (value,)
        for item in items:
            if not isinstance(item, kinds):
                raise _wrong(name, wanted, item)
        return tuple(Path(item) if isinstance(item, os.PathLike) else item for item in items)

    return read


def _by_name(wanted: str, fits: Callable[[object], bool] = lambda _: True) -> _Reader:
    def read(name: str, value: object) -> object:
        if not isinstance(value, Mapping):
            raise _wrong(name, f"a mapping from names to {wanted}", value)
        for key, each in value.items():
            if not (isinstance(key, str) and fits(each)):
                raise _wrong(name, f"a mapping from names to {wanted}", {key: each})
        return dict(value)

    return read


def _is_provider(value: object) -> bool:
    return not isinstance(value, type) and hasattr(value, "profile") and hasattr(value, "complete")


def _is_check(value: object) -> bool:
    return callable(value) and not inspect.iscoroutinefunction(value)


def _wrong(name: str, wanted: str, value: object) -> InputError:
    return InputError(f"{name}: expected {wanted}, but got {value!r:.80}.", field=name)


_Path = Annotated[StrPath | None, path_of]
_Folder = Annotated[StrPath | None, _folder]
_Strings = Annotated[str | Sequence[str], _listed("strings", str)]
_Documents = Annotated[
    StrPath | Upload | Sequence[StrPath | Upload],
    _listed("paths or Uploads", str, os.PathLike, Upload),
]
_Parameters = Annotated[Mapping[str, object], _by_name("values")]


class RuntimeKeywords(TypedDict, total=False):
    """What all the debates of one runtime share."""

    settings: Annotated[Settings | StrPath | None, _settings]
    providers: Annotated[
        Mapping[str, Provider], _by_name("objects with `profile` and `complete`", _is_provider)
    ]
    tools: Annotated[Tool | Sequence[Tool], _listed("Tools", Tool)]
    custom_checks: Annotated[
        Mapping[str, Check], _by_name("plain functions, not async ones", _is_check)
    ]


class ResumeKeywords(TypedDict, total=False):
    """What can change when a run goes on."""

    constraints: _Strings
    model: str | None
    lead_model: str | None
    seats: Mapping[str, str]
    fallbacks: Mapping[str, str]
    allow_models: _Strings
    without: _Strings
    gates: GatePolicy | None
    max_redos: int | None
    review: bool | None
    screen: bool | None
    audit: bool | None
    budget: float | None
    deadline: float | None
    seed: int | None
    root: _Path
    allow_checks: Mapping[str, str]
    allow_scripts: str
    web_search: bool
    repo: _Path
    commit: bool
    on_gate: Annotated[OnGate | None, _function]


class StartKeywords(ResumeKeywords, total=False):
    question: str
    documents: _Documents
    cases: Annotated[
        Case | str | Sequence[Case | str], _listed('Cases or "NAME: TEXT" strings', str, Case)
    ]
    brief: _Path
    diff: str | None
    mode: str | None
    parameters: _Parameters
    metadata: Mapping[str, str]
    out: _Folder


class ForkKeywords(ResumeKeywords, total=False):
    protocol: _Path
    parameters: _Parameters
    out: _Folder
    salvage: bool
    documents: _Documents


class AskKeywords(TypedDict, total=False):
    seat: str | None
    model: str | None
    allow_models: _Strings
    gates: GatePolicy | None
    budget: float | None
    deadline: float | None
    out: _Folder


class RevisitKeywords(ResumeKeywords, total=False):
    diff: str | None
    documents: _Documents
    out: _Folder


class ReplayKeywords(TypedDict, total=False):
    protocol: _Path
    until: str | int | None
    out: _Folder


class RunKeywords(StartKeywords, total=False):
    on_event: Annotated[OnEvent | None, _function]


class DebateKeywords(RunKeywords, RuntimeKeywords, total=False):
    """One debate on a runtime of its own."""


def checked(given: Mapping[str, object], allowed: type) -> dict[str, Any]:
    """The keywords in the types that `Options` takes, without those that are None."""
    types = allowed.__annotations__
    for name in given:
        if name in DebateKeywords.__annotations__ and name not in types:
            raise InputError(f"This call does not take {name}=. It takes: {', '.join(types)}.")
        if name not in types:
            raise InputError(f'Unknown keyword "{name}".{nearest(name, types)}')
    return {name: _read(name, v, types[name]) for name, v in given.items() if v is not None}


def _read(name: str, value: object, annotation: Any) -> object:
    if readers := getattr(annotation, "__metadata__", ()):
        return readers[0](name, value)
    with concerning(name):
        return convert(dict(value) if isinstance(value, Mapping) else value, annotation, name)

"""The tools that a user has enabled, behind one bounded entry point."""

import math
import os
import re
from collections.abc import Awaitable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

import msgspec
import trio
from msgspec.structs import asdict, replace

from runtime.documents.pieces import take
from runtime.system.children import wait_in_thread
from runtime.system.logs import log
from runtime.system.secrets import scrub
from runtime.text.names import nearest
from runtime.tools.arguments import checked
from runtime.tools.builtin import document_tools, file_tools
from runtime.tools.checks import Checks
from runtime.tools.librarian import Librarian
from runtime.tools.library import NOT_YET
from runtime.tools.project import Project
from runtime.tools.scripts import Scripts
from runtime.tools.tool import PAGE_TOKENS, RESULT_TOKENS, Broken, Refused, Tool
from runtime.values.brief import Document
from runtime.values.calls import MAX_REPLY_BYTES, ToolResult, ToolSpec
from runtime.values.change import Change
from runtime.values.checked import Location, Proof
from runtime.values.errors import InputError
from runtime.values.text import EMPTY, Text, estimate_tokens, wellformed

TOOL_SECONDS = 150


class Toolbox:
    """One run's tools. Close it when the run stops, to end the process that holds its index."""

    def __init__(
        self,
        root: Path | None = None,
        checks: Mapping[str, str] = MappingProxyType({}),
        extra: Sequence[Tool] = (),
        change: Change | None = None,
        scripts: str = "",
    ) -> None:
        """With a `change`, the files are those of its revision in the repository at `root`."""
        if root is not None and not (os.path.isdir(root) and os.access(root, os.R_OK | os.X_OK)):  # noqa: PTH112
            raise InputError(f"The root {root} is not a folder that can be read. Check the path.")
        self._project = None if root is None else Project(Path(root).resolve(), change)
        self._librarian: Librarian | None = None
        where = self._project or Project(Path.cwd())
        self._check = Checks(checks, where).tool() if checks else None
        self._scripts = Scripts(scripts, where) if scripts else None
        self._script = self._scripts.tool() if self._scripts else None
        files = file_tools(self._ask) if self._project else ()
        tools = [*files, self._check, self._script, *extra]
        self._tools = tuple(tool for tool in tools if tool)
        self._document_specs = tuple(map(_spec, document_tools(self._ask)))
        self._specs = tuple(map(_spec, self._tools))
        names = [spec.name for spec in self.specs(True)]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f'Two tools are named "{twice[0]}". Rename yours.')

    def specs(self, has_documents: bool) -> tuple[ToolSpec, ...]:
        return self._document_specs + self._specs if has_documents else self._specs

    async def aclose(self) -> None:
        librarian, self._librarian = self._librarian, None
        if librarian:
            with trio.CancelScope(shield=True):
                await wait_in_thread(librarian.close)

    async def run(
        self, name: str, arguments: dict[str, Any], documents: Sequence[Document]
    ) -> ToolResult:
        """Any failure is a result for the model to read. The caller checks the seat's grant."""
        given = document_tools(partial(self._ask, documents=documents)) if documents else ()
        tools = {tool.name: tool for tool in (*given, *self._tools)}

        async def call() -> str:
            if (tool := tools.get(name)) is None:
                raise Refused(f'There is no tool "{name[:80]}".{nearest(name, tools)}')
            result: object = await tool.run(checked(arguments, tool.parameters))
            return result if isinstance(result, str) else msgspec.json.encode(result).decode()

        # A command keeps its own time, so that it can show its output so far.
        timed = name not in (tool.name for tool in (self._check, self._script) if tool)
        text, failure = await _attempt(name, call(), TOOL_SECONDS if timed else math.inf)
        if len(text) > 4 * RESULT_TOKENS:
            return _result(await wait_in_thread(_bounded, text), failure)
        return _result(_bounded(text), failure)

    async def passages(
        self, query: str, groups: Collection[str], documents: Sequence[Document], max_tokens: int
    ) -> ToolResult:
        """What a search would have found, for a model that cannot call tools."""
        files = bool(self._project) and "files" in groups
        documents = documents if "documents" in groups else ()
        if not (files or documents):
            return ToolResult(EMPTY)
        return await self._look(
            "passages", documents, query=query, files=files, max_tokens=max_tokens
        )

    async def cited_paths(self, reply: str) -> ToolResult:
        """The files under the root that `reply` names, one a line."""
        return await self._look("cited_paths", reply=reply) if self._project else ToolResult(EMPTY)

    async def cited_text(self, path: str) -> ToolResult:
        return await self._look("cited_text", path=path) if self._project else ToolResult(EMPTY)

    async def locate(
        self, claimed: Location, documents: Sequence[Document], *, files: bool
    ) -> ToolResult:
        """The place as it really is, as JSON. Without `files`, only the documents can show it."""
        files = files and bool(self._project)
        result = await self._look("locate", documents, claimed=asdict(claimed), files=files)
        place = claimed.file, claimed.start, claimed.end, claimed.code
        unchecked = Location(*place, problem="it could not be checked")
        return replace(result, text=_json(unchecked)) if result.failed else result

    async def prove(self, script: str) -> ToolResult:
        """What came of running the script, as JSON."""
        not_run = _json(Proof(script, report="It was not run."))
        try:
            return ToolResult(
                _json(await self._scripts.prove(script)) if self._scripts else not_run
            )
        except Broken as error:
            return _result(not_run, error)

    async def _look(
        self, method: str, documents: Sequence[Document] = (), **arguments: object
    ) -> ToolResult:
        """For what code asks. Its text is empty if that fails."""
        asking = self._ask(method, arguments, documents)
        text, failure = await _attempt(method, asking, TOOL_SECONDS)
        return _result(EMPTY if failure else Text(text), failure)

    async def _ask(
        self, method: str, arguments: dict[str, Any], documents: Sequence[Document] = ()
    ) -> str:
        if not self._librarian or self._librarian.ended:
            self._librarian = Librarian(self._project)
        return await wait_in_thread(self._librarian.ask, method, arguments, documents)


async def _attempt(name: str, call: Awaitable[str], seconds: float) -> tuple[str, Refused | None]:
    """What the call returned; or why it failed, and that failure."""
    failure: Refused
    try:
        with trio.move_on_after(seconds):
            return await call, None
        failure = Broken(f"The tool was stopped after {seconds} seconds.")
    except Refused as error:
        failure = error
    except Exception as error:
        log.warning("tool failed", tool=name, error=type(error).__name__)
        failure = Broken(f"The tool failed: {error!r}")
    return str(failure), failure


def _result(text: Text, failure: Refused | None) -> ToolResult:
    if not isinstance(failure, Broken):
        fault = "In its time it searched only some files." if f"{NOT_YET}]" in text else ""
        return ToolResult(text, failed=failure is not None, fault=fault)
    cause = scrub(wellformed(str(failure)[: 4 * RESULT_TOKENS])).partition("\n")[0]
    return ToolResult(text, failed=True, fault=cause if len(cause) <= 200 else f"{cause[:199]}…")


def _json(value: object) -> Text:
    return Text(msgspec.json.encode(value).decode())


def _bounded(text: str) -> Text:
    clean = scrub(wellformed(text[:MAX_REPLY_BYTES]))
    if len(text) > MAX_REPLY_BYTES or estimate_tokens(clean) > RESULT_TOKENS:
        kept = take(clean, PAGE_TOKENS)
        clean = f"{kept}\n[Cut here, after {len(kept):,} of {len(text):,} characters.]"
    # Providers reject an empty result.
    return Text(clean if clean.strip() else "[The tool returned nothing.]")


def _spec(tool: Tool) -> ToolSpec:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name):
        raise InputError(f"{tool.name!r} cannot name a tool. Use up to 64 letters, digits, _ or -.")
    if tool.parameters.get("type") != "object":
        raise InputError(f'The parameters of the tool {tool.name} need "type": "object". Add it.')
    try:
        schema = msgspec.json.encode({"properties": {}} | tool.parameters).decode()
    except TypeError as error:
        raise InputError(f"The parameters of the tool {tool.name} are not JSON: {error}.") from None
    return ToolSpec(tool.name, tool.group, Text(tool.description), Text(schema))

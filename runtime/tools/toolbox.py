"""The tools that a user has enabled, behind one bounded entry point."""

import math
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any

import msgspec
import trio

from runtime.documents.folder import Folder
from runtime.documents.pieces import take
from runtime.system.logs import log
from runtime.system.processes import scrub
from runtime.text.names import nearest
from runtime.tools.arguments import checked
from runtime.tools.builtin import document_tools, file_tools, in_thread
from runtime.tools.checks import Checks
from runtime.tools.cited import cited_paths, cited_text
from runtime.tools.library import Documents, Files
from runtime.tools.locations import locate
from runtime.tools.project import Project
from runtime.tools.scripts import Scripts
from runtime.tools.search import PASSAGE_TOKENS, fitting, rank
from runtime.tools.source import Source
from runtime.tools.tool import PAGE_TOKENS, RESULT_TOKENS, Refused, Tool
from runtime.values.brief import Document
from runtime.values.calls import MAX_REPLY_BYTES, ToolResult, ToolSpec
from runtime.values.change import Change
from runtime.values.checked import Location, Proof
from runtime.values.errors import InputError
from runtime.values.text import Text, estimate_tokens, wellformed

TOOL_SECONDS = 150


class Toolbox:
    """Holds nothing of any debate, so one toolbox can serve many at once."""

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
        where = self._project or Project(Path.cwd())
        self._check = Checks(checks, where).tool() if checks else None
        self._scripts = Scripts(scripts, where) if scripts else None
        self._script = self._scripts.tool() if self._scripts else None
        files = file_tools(self._project) if self._project else ()
        tools = [*files, self._check, self._script, *extra]
        self._tools = tuple(tool for tool in tools if tool)
        self._document_specs = tuple(map(_spec, document_tools(())))
        self._specs = tuple(map(_spec, self._tools))
        names = [spec.name for spec in self.specs(True)]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f'Two tools are named "{twice[0]}". Rename yours.')

    def specs(self, has_documents: bool) -> tuple[ToolSpec, ...]:
        return self._document_specs + self._specs if has_documents else self._specs

    async def run(
        self, name: str, arguments: dict[str, Any], documents: Sequence[Document]
    ) -> ToolResult:
        """Any failure is a result for the model to read. The caller checks the seat's grant."""
        tools = {
            t.name: t for t in (*(document_tools(documents) if documents else ()), *self._tools)
        }
        try:
            if (tool := tools.get(name)) is None:
                raise Refused(f'There is no tool "{name[:80]}".{nearest(name, tools)}')
            text, failed = await self._call(tool, checked(arguments, tool.parameters)), False
        except Refused as error:
            text, failed = str(error), True
        except Exception as error:
            log.warning("tool failed", tool=name, error=type(error).__name__)
            text, failed = f"The tool failed: {error!r}", True
        if len(text) > 4 * RESULT_TOKENS:
            return ToolResult(await trio.to_thread.run_sync(_bounded, text), failed)
        return ToolResult(_bounded(text), failed)

    async def _call(self, tool: Tool, arguments: dict[str, Any]) -> str:
        # A command keeps its own time, so that it can show its output so far.
        with trio.move_on_after(math.inf if tool in (self._check, self._script) else TOOL_SECONDS):
            result: object = await tool.run(arguments)
            return result if isinstance(result, str) else msgspec.json.encode(result).decode()
        raise Refused(f"The tool was stopped after {TOOL_SECONDS} seconds.")

    async def passages(
        self, query: str, groups: Collection[str], documents: Sequence[Document], max_tokens: int
    ) -> ToolResult:
        """What a search would have found, for a model that cannot call tools."""
        project = self._project if "files" in groups else None
        documents = documents if "documents" in groups else ()

        def sources() -> Iterator[Source]:
            yield from Documents(documents).sources()
            if project:
                yield from Files(project.folder()).sources()

        def best() -> str:
            found = rank(query, sources(), min(PASSAGE_TOKENS, max(max_tokens // 2, 1)))
            # A document may also lie under the root.
            distinct = {passage.text: passage for passage in reversed(found)}
            rendered = (p.render() for p in found if distinct[p.text] is p)
            return "\n\n".join(fitting(rendered, min(max_tokens, MAX_REPLY_BYTES // 4)))

        try:
            return ToolResult(Text(await in_thread(best) if project or documents else ""))
        except Refused:  # The root is gone.
            return ToolResult(Text("The project's folder cannot be read."), failed=True)

    async def cited_paths(self, reply: str) -> ToolResult:
        """The files under the root that `reply` names, one a line."""
        return await self._reading(lambda folder: "\n".join(cited_paths(folder, reply)))

    async def cited_text(self, path: str) -> ToolResult:
        return await self._reading(lambda folder: cited_text(folder, path))

    async def _reading(self, read: Callable[[Folder], str]) -> ToolResult:
        project = self._project
        return ToolResult(Text(await in_thread(lambda: read(project.folder())) if project else ""))

    async def locate(
        self, claimed: Location, documents: Sequence[Document], *, files: bool
    ) -> ToolResult:
        """The place as it really is, as JSON. Without `files`, only the documents can show it."""

        def find() -> str:
            folder = self._project.folder() if self._project and files else None
            return msgspec.json.encode(locate(claimed, folder, documents)).decode()

        return ToolResult(Text(await in_thread(find)))

    async def prove(self, script: str) -> ToolResult:
        """What came of running the script, as JSON."""
        proof = Proof(script, report="It was not run.")
        with suppress(Refused):
            proof = await self._scripts.prove(script) if self._scripts else proof
        return ToolResult(Text(msgspec.json.encode(proof).decode()))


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

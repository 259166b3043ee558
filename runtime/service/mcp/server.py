"""The tools and the workspace files, as an MCP server.

It uses the SDK's low-level server, which takes msgspec's schemas and leaves logging alone.
"""

import inspect
import mimetypes
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from msgspec.structs import replace

from runtime import __version__
from runtime.service.admission import Admission
from runtime.service.backend import NotFound
from runtime.service.mcp import consent
from runtime.service.mcp.outline import ADDRESS, address
from runtime.service.mcp.tools import INSTRUCTIONS, Answering, McpTool, Tools
from runtime.service.runs import RunService
from runtime.system.secrets import scrub
from runtime.text.names import nearest
from runtime.text.structs import convert
from runtime.values.errors import InputError, MootError
from runtime.values.text import Text

LISTED_DEBATES = 10
"""Clients fetch every page of resources, so older debates are reached only by address."""

REPLIES = "moot://replies/"
"""Where each tool's reply has its schema. They are too long for the tools' definitions."""

_MEDIA = {"md": "text/markdown", "jsonl": "application/jsonl"}

Context = ServerRequestContext[Any]


def build_server(
    backend: RunService, admission: Admission, store: Path | None = None
) -> Server[Any]:
    """With `store`, replies say where a debate's files are: for a client on this machine only."""
    service = Tools(backend, admission, store)
    tools = service.by_name()
    listed = [_declared(name, tool, admission) for name, tool in tools.items()]

    async def list_tools(_: Context, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if (tool := tools.get(params.name)) is None:
            unknown = f'There is no tool "{params.name[:80]}".{nearest(params.name, tools)}'
            raise MCPError(types.INVALID_PARAMS, unknown)
        # Models often write null for what they mean to leave out.
        given = {name: v for name, v in (params.arguments or {}).items() if v is not None}
        try:
            arguments = convert(given, tool.takes, params.name)
            if isinstance(arguments, Answering) and (gate := await service.consent_for(arguments)):
                approved = await consent.ask(context, params, arguments.id, gate)
                if isinstance(approved, types.InputRequiredResult):
                    return approved
                arguments = replace(arguments, approve=approved)
            reply = await tool.call(arguments, context.session.report_progress)
        except MootError as error:
            field = f"{error.field}: " if isinstance(error, InputError) and error.field else ""
            text = types.TextContent(text=field + scrub(str(error)))
            return types.CallToolResult(content=[text], is_error=True)
        encoded = msgspec.json.encode(reply, enc_hook=str)
        return types.CallToolResult(
            content=[types.TextContent(text=encoded.decode())],
            structured_content=msgspec.json.decode(encoded),
        )

    async def list_templates(_: Context, __: object) -> types.ListResourceTemplatesResult:
        files = types.ResourceTemplate(
            uri_template=ADDRESS + "{id}/{+path}",
            name="workspace_file",
            description="A file of a debate's workspace. get_result lists the paths.",
        )
        replies = types.ResourceTemplate(
            uri_template=REPLIES + "{tool}",
            name="reply_schema",
            description="The JSON Schema of a tool's reply.",
        )
        return types.ListResourceTemplatesResult(resource_templates=[files, replies])

    async def list_resources(_: Context, __: object) -> types.ListResourcesResult:
        resources = []
        for debate in await backend.listings(None, LISTED_DEBATES):
            try:
                files = (await backend.result(debate.id)).files
            except NotFound:  # It was deleted meanwhile.
                continue
            resources += [
                types.Resource(
                    uri=address(debate.id, path),
                    name=f"{debate.id}/{path}",
                    description=debate.question[:100],
                    mime_type=_media(path),
                )
                for path in files
            ]
        return types.ListResourcesResult(resources=resources)

    async def read_resource(
        _: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if params.uri.startswith(REPLIES) and (tool := tools.get(params.uri.removeprefix(REPLIES))):
            schema = msgspec.json.encode(_schema(tool.gives)).decode()
            return _resource(params.uri, "application/schema+json", schema)
        id, _slash, path = params.uri.removeprefix(ADDRESS).partition("/")
        try:
            if not params.uri.startswith(ADDRESS):
                raise NotFound(f"A workspace file's address is {ADDRESS}ID/PATH.")
            text = (await backend.file(id, unquote(path))).decode(errors="replace")
        except MootError as error:
            code = types.INVALID_PARAMS if isinstance(error, NotFound) else types.INTERNAL_ERROR
            raise MCPError(code, scrub(str(error))) from None
        return _resource(params.uri, _media(path), text)

    return Server(
        "moot",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )


def _declared(name: str, tool: McpTool, admission: Admission) -> types.Tool:
    takes = _schema(tool.takes)
    if "protocol" in takes["properties"]:
        takes["properties"]["protocol"]["enum"] = [each.name for each in admission.protocols()]
    return types.Tool(
        name=name,
        description=tool.description,
        input_schema=takes,
        annotations=types.ToolAnnotations(
            read_only_hint=tool.reads_only,
            destructive_hint=False,
            open_world_hint=not tool.reads_only,
        ),
    )


def _schema(struct: type) -> dict[str, Any]:
    """The JSON Schema, without `$ref`, which some clients and models cannot follow."""

    def hook(custom: type) -> dict[str, Any]:
        assert custom is Text
        return {"type": "string"}

    (root,), parts = msgspec.json.schema_components(
        [struct], schema_hook=hook, ref_template="{name}"
    )

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(each) for each in node]
        if not isinstance(node, dict):
            return node
        part = dict(parts[node["$ref"]]) if "$ref" in node else {}
        part.pop("title", None)
        if "description" in part:
            part["description"] = inspect.cleandoc(part["description"])
        return {key: inline(value) for key, value in (part | node).items() if key != "$ref"}

    schema: dict[str, Any] = inline(root)
    return schema


def _resource(uri: str, media: str, text: str) -> types.ReadResourceResult:
    contents = types.TextResourceContents(uri=uri, mime_type=media, text=text)
    return types.ReadResourceResult(contents=[contents])


def _media(path: str) -> str:
    return _MEDIA.get(path.rpartition(".")[2]) or mimetypes.guess_type(path)[0] or "text/plain"

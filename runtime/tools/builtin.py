"""The reading tools as models see them. Their schemas never vary, so providers can cache them."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from runtime.tools.tool import Tool, object_schema

Ask = Callable[[str, dict[str, Any]], Awaitable[str]]
"""Calls the method of the run's `Library` that has this name."""


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _whole(description: str) -> dict[str, Any]:
    return {"type": "integer", "description": description}


_QUERY = {"query": _text("Words that the passage would contain. Not a regular expression.")}
_SKIP = _whole("How many results to pass over, to see the next ones.")
_FOLDER = _text("A folder, relative to the project's root. Leave out for the whole project.")
_PLACE = {
    "line": _whole("The line to start at. The default is 1."),
    "column": _whole("The character to start at, within a very long line."),
    "page": _whole("The page of a PDF to start at, instead of a line."),
}


def document_tools(ask: Ask) -> tuple[Tool, ...]:
    return (
        Tool(
            "search_documents",
            "Search the full text of the brief's documents. Returns the best-matching passages, "
            "each with its document, page and lines.",
            object_schema(_QUERY, skip=_SKIP),
            partial(ask, "search_documents"),
            "documents",
        ),
        Tool(
            "read_document",
            "Read the original text of one of the brief's documents, with line numbers. A long "
            "document comes a part at a time.",
            object_schema({"name": _text("The document's name.")}, **_PLACE),
            partial(ask, "read_document"),
            "documents",
        ),
    )


def file_tools(ask: Ask) -> tuple[Tool, ...]:
    return (
        Tool(
            "list_files",
            "List the files of the user's project. Hidden and ignored files are left out.",
            object_schema({}, path=_FOLDER, skip=_SKIP),
            partial(ask, "list_files"),
            "files",
        ),
        Tool(
            "search_files",
            "Search the text files of the user's project for words or identifiers. Returns the "
            "best-matching passages, each with its path and lines.",
            object_schema(_QUERY, path=_FOLDER, skip=_SKIP),
            partial(ask, "search_files"),
            "files",
        ),
        Tool(
            "read_file",
            "Read a file of the user's project, with line numbers: text, PDF, DOCX, XLSX, PPTX or "
            "mail. A long file comes a part at a time.",
            object_schema({"path": _text("The path, relative to the project's root.")}, **_PLACE),
            partial(ask, "read_file"),
            "files",
        ),
    )

"""The reading tools as models see them. Their schemas never vary, so providers can cache them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import trio

from runtime.tools.library import Documents, Files
from runtime.tools.project import Project
from runtime.tools.tool import Tool, object_schema
from runtime.values.brief import Document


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


def document_tools(documents: Sequence[Document]) -> tuple[Tool, ...]:
    return (
        Tool(
            "search_documents",
            "Search the full text of the brief's documents. Returns the best-matching passages, "
            "each with its document, page and lines.",
            object_schema(_QUERY, skip=_SKIP),
            _threaded(Documents(documents).search),
            "documents",
        ),
        Tool(
            "read_document",
            "Read the original text of one of the brief's documents, with line numbers. A long "
            "document comes a part at a time.",
            object_schema({"name": _text("The document's name.")}, **_PLACE),
            _threaded(Documents(documents).read),
            "documents",
        ),
    )


def file_tools(project: Project) -> tuple[Tool, ...]:
    return (
        Tool(
            "list_files",
            "List the files of the user's project. Hidden and ignored files are left out.",
            object_schema({}, path=_FOLDER, skip=_SKIP),
            _threaded(lambda **given: Files(project.folder()).listing(**given)),
            "files",
        ),
        Tool(
            "search_files",
            "Search the text files of the user's project for words or identifiers. Returns the "
            "best-matching passages, each with its path and lines.",
            object_schema(_QUERY, path=_FOLDER, skip=_SKIP),
            _threaded(lambda **given: Files(project.folder()).search(**given)),
            "files",
        ),
        Tool(
            "read_file",
            "Read a text, PDF or DOCX file of the user's project, with line numbers. A long file "
            "comes a part at a time.",
            object_schema({"path": _text("The path, relative to the project's root.")}, **_PLACE),
            _threaded(lambda **given: Files(project.folder()).read(**given)),
            "files",
        ),
    )


def _threaded(work: Callable[..., str]) -> Callable[[dict[str, Any]], Any]:
    return lambda arguments: in_thread(partial(work, **arguments))


_THREADS = trio.lowlevel.RunVar[trio.CapacityLimiter]("tool threads")


async def in_thread(work: Callable[[], str]) -> str:
    """Few at a time: searches hold the GIL and much text, and the journal needs threads too."""
    try:
        limiter = _THREADS.get()
    except LookupError:
        _THREADS.set(limiter := trio.CapacityLimiter(4))
    return await trio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=limiter)

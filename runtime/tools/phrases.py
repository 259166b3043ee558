"""Tool calls in words, for people who read a transcript."""

from collections.abc import Mapping
from typing import Any

from runtime.documents.reading import printable
from runtime.system.secrets import scrub

_PHRASES = {
    "search_documents": ("query", 'searched the documents for "{}"'),
    "read_document": ("name", "read {}"),
    "list_files": ("path", "listed {}"),
    "search_files": ("query", 'searched the files for "{}"'),
    "read_file": ("path", "read {}"),
    "run_check": ("name", "ran the check {}"),
}


def describe(tool: str, arguments: Mapping[str, Any]) -> str:
    """A short phrase on one line, such as `read src/app.py` or `ran the check tests`."""
    key, phrase = _PHRASES.get(tool, ("", ""))
    subject = arguments.get(key) if phrase else None
    if tool == "list_files" and subject in (None, "", "."):
        return "listed the files"
    if tool == "run_script":
        return "ran a script"
    return phrase.format(_short(subject)) if isinstance(subject, str) else f"used {_short(tool)}"


def _short(text: str) -> str:
    text = " ".join(printable(scrub(text[:2000])).split())
    return text if len(text) <= 80 else f"{text[:79]}…"

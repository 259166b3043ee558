"""Which paths a protocol may name, in a run folder or in a repository."""

import re
from pathlib import PurePosixPath

ENGINE_FILES = ("journal.jsonl", "result.json", "report.html", "evidence.md")

EXPORTED = ".exported"
"""In a run folder: the path of the repository that got its files."""


def unsafe_path(path: str) -> str:
    """Why a file may not be written at `path` within a run folder; empty if it may."""
    parts = PurePosixPath(path).parts
    if (
        not parts
        or path.startswith(("/", "~"))
        or ".." in parts
        or re.search(r"[\\:\0-\x1f]", path)
    ):
        return "it must be a relative path that stays inside the workspace"
    if parts[0].casefold() in (*ENGINE_FILES, EXPORTED) or ".git" in map(str.casefold, parts):
        return "that name is reserved"
    if any(len(part.encode()) > 200 for part in parts):
        return "the name is too long"
    return ""


def pattern(path: str) -> str:
    """A path template with `*` for whatever it fills in."""
    return re.sub(r"\{[{%].*?[%}]\}", "*", path)

"""A diff as seats read it: each line under its number in the new file, in parts of even size."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from runtime.documents.reading import printable
from runtime.system.secrets import scrub
from runtime.values.errors import InputError
from runtime.values.text import estimate_tokens

if TYPE_CHECKING:
    from unidiff.patch import PatchedFile

_HEADING = re.compile(r"=== (?P<path>.*) === .*")
_ROW = re.compile(r" *(?P<number>\d+) [-+ ] ?(?P<text>.*)")
_MARGIN = 5


class FileDiff(NamedTuple):
    path: str
    status: str
    rows: Sequence[str]
    binary: bool = False

    @property
    def heading(self) -> str:
        return f"=== {self.path} === {self.status}"


def parse(patch: str, name: str) -> list[FileDiff]:
    from unidiff.errors import UnidiffParseError
    from unidiff.patch import PatchSet

    try:
        files = PatchSet(io.StringIO(patch.replace("\r\n", "\n"), newline="\n"))
    except UnidiffParseError as error:
        cause = printable(str(error))[:200]
        raise InputError(f"{name} is not a whole patch: {cause}. Make it again.") from None
    return [_file(each) for each in files]


def as_new(name: str, text: str) -> FileDiff:
    lines = enumerate(text.removesuffix("\n").split("\n"), 1)
    return FileDiff(name, "added", [_row(number, "+", line) for number, line in lines])


def _file(file: "PatchedFile") -> FileDiff:
    old, new = _path(file.source_file, "a/"), _path(file.target_file, "b/")
    if not new:
        status = "deleted"
    elif not old:
        status = "added"
    else:
        status = f"renamed from {old}" if old != new and file.patch_info else "modified"
    rows = [
        f"@@ {line.strip()}" for line in file.patch_info or () if re.match("(old|new) mode", line)
    ]
    for hunk in file:
        rows.append(f"@@ {hunk.section_header}".rstrip())
        for line in hunk:
            # Only a deleted file has no other numbers than its old ones.
            number = line.target_line_no if new else line.source_line_no
            if line.line_type in ("+", "-", " "):
                rows.append(_row(number, line.line_type, line.value.removesuffix("\n")))
    return FileDiff(new or old, status, _scrubbed(rows), file.is_binary_file)


def _path(written: str, prefix: str) -> str:
    if written.startswith('"'):  # Git writes a path with unusual bytes as a C string.
        raw = codecs.decode(written[1:-1].encode(), "unicode_escape").encode("latin-1", "replace")
        written = raw.decode(errors="replace")
    path = "" if written == "/dev/null" else written.removeprefix(prefix)
    return path if path.isprintable() else printable(path)


def _row(number: int | None, mark: str, text: str) -> str:
    return f"{number or '':>{_MARGIN}} {mark} {text}".rstrip("\r")


def _scrubbed(rows: list[str]) -> list[str]:
    return scrub("\n".join(rows)).split("\n") if rows else []


def in_parts(files: Sequence[FileDiff], tokens: int, most: int) -> list[list[FileDiff]]:
    """At most `most` parts, each of about `tokens` if that allows. Few files are split."""
    while len(parts := _packed(files, tokens)) > most:
        tokens += tokens // 8
    return parts


def _packed(files: Sequence[FileDiff], tokens: int) -> list[list[FileDiff]]:
    parts: list[list[FileDiff]] = []
    room = 0
    for piece in (piece for file in files for piece in _pieces(file, tokens)):
        size = estimate_tokens(written([piece]))
        if not parts or size > room:
            parts.append([])
            room = tokens
        parts[-1].append(piece)
        room -= size
    return parts


def _pieces(file: FileDiff, tokens: int) -> Iterator[FileDiff]:
    start = size = 0
    for index, row in enumerate(file.rows):
        if size > tokens:
            yield file._replace(rows=file.rows[start:index])
            file, start, size = file._replace(status="continued from another part"), index, 0
        size += estimate_tokens(row) + 1
    yield file._replace(rows=file.rows[start:])


def written(files: Iterable[FileDiff]) -> str:
    return "\n\n".join("\n".join([file.heading, *file.rows]) for file in files)


def numbered_lines(parts: Iterable[str], path: str) -> dict[int, str]:
    """What these parts show of one file, by line number."""
    lines, inside = {}, False
    for row in (row for part in parts for row in part.split("\n")):
        if heading := _HEADING.fullmatch(row):
            inside = heading["path"] == path
        elif inside and row[:_MARGIN].strip() and (found := _ROW.fullmatch(row)):
            lines[int(found["number"])] = found["text"]
    return lines

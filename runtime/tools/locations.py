"""Whether the code that a seat quotes stands where it says. It blocks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from posixpath import normpath

from runtime.documents.diffs import numbered_lines
from runtime.documents.errors import Unreadable
from runtime.documents.folder import Folder, open_file
from runtime.documents.limits import MAX_TEXT_BYTES
from runtime.system.secrets import scrub
from runtime.values.brief import Document
from runtime.values.change import BASE_FOLDER
from runtime.values.checked import Location

_MARGIN = re.compile(r"^ *\d+(?::| [-+ ]) ?|^ *\+ ", re.MULTILINE)
"""What a diff or a tool prints before a line, and a seat may have copied with it."""


def locate(claimed: Location, folder: Folder | None, documents: Sequence[Document]) -> Location:
    """The place as it really is. Right code under wrong numbers gets the nearest right ones."""
    path, lines = _lines(normpath(claimed.file), folder, documents)
    spans = list(_spans(claimed.code, lines)) or list(_spans(_MARGIN.sub("", claimed.code), lines))
    if not spans:
        problem = "that code does not stand in the file" if lines else "there is no such file"
        return Location(claimed.file, claimed.start, claimed.end, claimed.code, problem=problem)
    start, end = min(spans, key=lambda span: abs(span[0] - claimed.start))
    return Location(
        path.removeprefix(f"{BASE_FOLDER}/"),
        start,
        end,
        "\n".join(lines[number] for number in range(start, end + 1)),
        verified=True,
        before=path.startswith(f"{BASE_FOLDER}/"),
        moved_from=None if start <= claimed.end and claimed.start <= end else claimed.start,
    )


def _lines(
    path: str, folder: Folder | None, documents: Sequence[Document]
) -> tuple[str, Mapping[int, str]]:
    """From the project; or else from a document of that name, or from a diff."""
    text = next((str(each.text) for each in documents if each.name == path), None)
    if folder:
        try:
            real = folder.resolve(path)
            with open_file(real) as file:
                text = file.read(MAX_TEXT_BYTES).decode("utf-8-sig", errors="replace")
            path = real.relative_to(folder.root).as_posix()
        except (Unreadable, OSError):
            pass
    if text is None:
        return path, numbered_lines((each.text for each in documents), path)
    shown = scrub(text).split("\n")
    return path, {number: line.rstrip("\r") for number, line in enumerate(shown, 1)}


def _spans(code: str, lines: Mapping[int, str]) -> Iterator[tuple[int, int]]:
    """Each run of lines that holds the code. Only spacing may differ."""
    if not re.search(r"\w", wanted := _bare(code)):
        return
    owners: list[int] = []
    pieces = []
    for number, line in lines.items():
        # No quotation spans the gap between two hunks.
        piece = ("" if number - 1 in lines else "\0") + _bare(line)
        pieces.append(piece)
        owners += [number] * len(piece)
    for found in re.finditer(re.escape(wanted), "".join(pieces)):
        yield owners[found.start()], owners[found.end() - 1]


def _bare(text: str) -> str:
    """A prompt escapes the `<` of its own tags, and breaks up what a CI runner would obey."""
    return "".join(text.replace("&lt;", "<").replace("\u200b", "").split())

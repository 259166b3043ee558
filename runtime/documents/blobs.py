"""Leaving out images and other encoded data, which cost many tokens and tell a model nothing."""

import re
import string
from collections.abc import Iterator

_MARK = "[left out]"
_DATA_URI = re.compile(
    r"data:(?P<image>image/)?[\w.+/-]{0,80}(?:;[\w=.-]{1,40}){0,3}"
    r"(?:;base64,(?P<base64>[A-Za-z0-9+/=%]{64,})|,(?P<escaped>%3[Cc][^\s\"<>()]{200,}))"
)
_RUN = re.compile(r"(?<![\w+/-])[\w+/-]{60,}+={0,2}", re.ASCII)
_AS_X = bytes.maketrans((string.ascii_letters + string.digits + "_+/-").encode(), b"x" * 66)
_LEAST = 400
"""Hashes, signatures and identifiers are shorter than this."""
_WRAPPED = range(60, 82)
_MARGIN = re.compile(r"\n[ \t>+-]{0,40}")
_LAST_LINE = re.compile(r"\n[ \t>]*([\w+/-]+={1,2})$", re.ASCII | re.MULTILINE)
# A search holds the interpreter lock, so a long text is searched in pieces that split no blob.
_PIECE = re.compile(r".{1,16000}[\w\s+/=%>;,-]{0,200}+[\w\s+/=%>-]*+", re.DOTALL | re.ASCII)

_Span = tuple[int, int]


def without_blobs(text: str) -> tuple[str, tuple[str, ...]]:
    """The text with a mark in place of each blob, and every line where it was."""
    cuts: list[tuple[int, int, str]] = []
    images = others = 0
    for piece in _PIECE.finditer(text):
        starts = set()
        for uri in _DATA_URI.finditer(text, *piece.span()):
            start, end = uri.span("base64" if uri["base64"] else "escaped")
            cuts.append((start, end, _MARK))
            starts.add(start)
            images, others = (images + 1, others) if uri["image"] else (images, others + 1)
        for first, *rest in filter(lambda lines: _is_blob(text, lines), _runs(text, *piece.span())):
            if first[0] not in starts:
                # In a patch, a leading + or - says what becomes of the line.
                cuts.append((first[0] + (text[first[0]] in "+-"), first[1], _MARK))
                others += 1
            cuts += [(start + (text[start] in "+-"), end, "") for start, end in rest]
    if not cuts:
        return text, ()
    kept, at = [], 0
    for start, end, mark in sorted(cuts):
        if start >= at:
            kept += [text[at:start], mark]
        at = max(at, end)
    counts = {"embedded image(s)": images, "block(s) of encoded data": others}
    notices = (f"{count:,} {what} were left out." for what, count in counts.items() if count)
    return "".join([*kept, text[at:]]), tuple(notices)


def _runs(text: str, start: int, end: int) -> Iterator[list[_Span]]:
    """Runs of base64's alphabet. Those that fill successive lines to one width come together."""
    if b"x" * _WRAPPED.start not in text[start:end].encode("ascii", "replace").translate(_AS_X):
        return  # Much faster than the search, and most text has no such run.
    lines: list[_Span] = []
    for run in _RUN.finditer(text, start, end):
        if lines and not _continues(text, lines[-1], run.span()):
            yield _with_last_line(text, lines)
            lines = []
        lines.append(run.span())
    if lines:
        yield _with_last_line(text, lines)


def _continues(text: str, above: _Span, below: _Span) -> bool:
    width = above[1] - above[0]
    return (
        width in _WRAPPED
        and below[1] - below[0] == width
        and text[above[1] - 1] != "="
        and bool(_MARGIN.fullmatch(text, above[1], below[0]))
    )


def _with_last_line(text: str, lines: list[_Span]) -> list[_Span]:
    """Only its padding tells a short last line from a word."""
    last = _LAST_LINE.match(text, lines[-1][1]) if len(lines) > 1 else None
    return [*lines, last.span(1)] if last else lines


def _is_blob(text: str, lines: list[_Span]) -> bool:
    if sum(end - start for start, end in lines) < _LEAST:
        return False
    start = lines[0][0]
    if "PRIVATE KEY" in text[max(0, start - 200) : start]:
        return False  # The check for secrets must see it.
    # Base64 mixes both cases evenly. Words, paths, numbers, hexadecimal and DNA do not.
    sample = "".join(text[a : min(b, a + 20_000)] for a, b in lines[:250])
    upper, lower, digits, marks = (
        sum(map(sample.count, kind)) / len(sample)
        for kind in (string.ascii_uppercase, string.ascii_lowercase, string.digits, "_-")
    )
    mixed = upper > 0.25 and lower > 0.1 and digits > 0.02 and marks < 0.06
    return mixed and len(set(sample)) > 40

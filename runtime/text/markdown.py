"""The little of Markdown's structure that checks and filters need: code and headings.

A full parser would cost more than all of a debate's other checks together.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

HEADING = re.compile(r"^ {0,3}(?P<marks>#{1,6})(?:[ \t](?P<title>.*))?\r?$", re.M)

_FENCE = re.compile(r"^([ \t]*+(?:(?:[-*+]|\d{1,3}[.)]) ++)?)(`{3,}+|~{3,}+)(.*)", re.M)
_INLINE_CODE = re.compile(r"(?<!`)(``?)(?!`)(?:[^`\n]|(?<!`)(?!\1)`)++\1(?!`)")
_UNDERLINED = re.compile(
    r"(?:\A|(?<=\n\n))(?![-*+>#|]|\d+[.)] )(\S.*+)\n(?:(=)={2,}+|-{3,}+)[ \t\r]*+$", re.M
)
# Left open, each of these swallows the rest of a document, blank lines and all.
_SWALLOWING = re.compile(r"^( {0,3})<(?=[!?]|(?:script|pre|style|textarea|details)\b)", re.M | re.I)


class Fence(NamedTuple):
    start: int
    end: int
    missing: str
    """The line that would close the block, when the text ends inside it."""


def fences(text: str) -> Iterator[Fence]:
    """Yield each fenced code block."""
    if "```" not in text and "~~~" not in text:
        return
    opening = None
    for line in _FENCE.finditer(text):
        lead, marks, rest = line.groups()
        if opening is None:
            if marks[0] == "~" or "`" not in rest:
                opening = line
        elif marks.startswith(opening[2]) and not (lead + rest).strip():
            yield Fence(opening.start(), line.end(), "")
            opening = None
    if opening:
        yield Fence(opening.start(), len(text), " " * len(opening[1]) + opening[2])


def inline_code(text: str) -> Iterator[re.Match[str]]:
    """Yield each piece of code between backticks, outside fenced blocks."""
    return _INLINE_CODE.finditer(mask_code(text, inline=False))


def mask_code(text: str, *, inline: bool = True) -> str:
    """Overwrite code with `x`, so that a search finds only prose, at unchanged offsets."""
    parts: list[str] = []
    done = 0
    for start, end, _ in fences(text):
        parts += text[done:start], "x" * (end - start)
        done = end
    text = "".join([*parts, text[done:]])
    if inline and "`" in text:
        return _INLINE_CODE.sub(lambda code: "x" * len(code[0]), text)
    return text


def demote(text: str, level: int) -> str:
    """Shift headings so that the highest is at `level`, and close a fence left open.

    The result can stand inside a larger document without disturbing its outline.
    """
    prose, code, done = [], [], 0
    for start, end, missing in fences(text):
        prose.append(text[done:start])
        code.append(
            text[start:end].removesuffix("\n") + "\n" + missing if missing else text[start:end]
        )
        done = end
    prose.append(text[done:])
    if "<" in text:
        prose = [_SWALLOWING.sub(r"\1\\<", part) for part in prose]
    if "\n===" in text or "\n---" in text:
        prose = [_UNDERLINED.sub(lambda h: ("# " if h[2] else "## ") + h[1], p) for p in prose]
    highest = min((len(h["marks"]) for p in prose for h in HEADING.finditer(p)), default=level)

    def shift(heading: re.Match[str]) -> str:
        depth = max(1, min(6, len(heading["marks"]) + level - highest))
        return "#" * depth + heading.string[heading.end("marks") : heading.end()]

    if highest != level:
        prose = [HEADING.sub(shift, part) for part in prose]
    return "".join(part + block for part, block in zip(prose, [*code, ""], strict=True))

"""Where a text quotes: between quotation marks of any script, or in a Markdown block quote."""

import re
from collections.abc import Iterator

from runtime.text.markdown import mask_code

Span = tuple[int, int]

# What may close each opening mark. German and Swedish close with marks that open in English.
_CLOSERS = {
    '"': '"”', "“": '”"', "„": '“”"', "”": "”", "＂": "＂", "«": "»", "»": "«»", "‹": "›", "›": "‹",
    "「": "」", "『": "』", "〝": "〞〟", "'": "'’", "‘": "’'", "‚": "‘’",
}  # fmt: skip
MARKS = "".join(sorted({*_CLOSERS, *"".join(_CLOSERS.values())}))

_MARK_OR_BREAK = re.compile(rf"[{MARKS}\n](?:(?<!\n)|[ \t\r>]*+\n)")
_ELISION = re.compile(r"(?:\d\d(?:s|\b(?![ .,%]))|tis|twas|em|til|cause(?= [Ii]t?\b)|n)\b", re.I)
_BLOCK = re.compile(r"^(?: {0,3}>[ \t>]*+\S.*+(?:\n|\Z))++", re.M)
_ATTRIBUTION = re.compile(r"\n[ \t>]*+[*_]*+(?:[—–―]|--).*+\n?\Z")
_NOT_VERBATIM = re.compile(rf"[> ]*+(?:\[!|[^\n:]{{1,60}}+:[*_ ]++[{MARKS}])")
_PREFIX = re.compile(r"^[ \t]*+>[ \t>]*+", re.M)


def quoted_spans(text: str) -> list[Span]:
    """Give the start and end of what each outermost quotation holds, leaving out code."""
    prose = mask_code(text)
    marked = _between_marks(prose)
    if ">" not in prose:
        return marked
    spans = sorted([*marked, *_block_quotes(prose)], key=lambda span: (span[0], -span[1]))
    outermost: list[Span] = []
    for span in spans:
        if not outermost or span[0] >= outermost[-1][1]:
            outermost.append(span)
    return outermost


def unwrap(quotation: str) -> str:
    """Put a quotation on one line, without block-quote prefixes."""
    return " ".join(_PREFIX.sub("", quotation).split())


def _block_quotes(prose: str) -> Iterator[Span]:
    for block in _BLOCK.finditer(prose):
        body = _ATTRIBUTION.sub("", block[0])
        # In `> Purist: "..." (paper)` only the marked part claims to be verbatim.
        marked = _between_marks(body)
        mostly_marked = sum(end - start for start, end in marked) * 2 > len(body)
        if not (mostly_marked or _NOT_VERBATIM.match(body)):
            yield block.start(), block.start() + len(body)


def _between_marks(prose: str) -> list[Span]:
    spans: list[Span] = []
    opened: dict[str, int] = {}
    # After `'the users'` the mark may have been a possessive, so a later one may close instead.
    doubtful: int | None = None

    def close(start: int, end: int) -> None:
        while spans and spans[-1][0] >= start:
            spans.pop()
        spans.append((start, end))

    for found in _MARK_OR_BREAK.finditer(prose):
        at, mark = found.start(), found[0]
        if mark[0] == "\n":
            opened.clear()
            doubtful = None
            continue
        before, after = prose[at - 1 : at] or " ", prose[at + 1 : at + 2] or " "
        single = mark in "'‘’"
        if single and _in_word(before) and _in_word(after):
            continue
        may_close = not (mark in "\"'" and before.isspace() and not after.isspace())
        may_close &= not (single and _in_word(after))
        possessive = mark in "'’" and before == "s" and after == " "
        opener = next((o for o in reversed(opened) if mark in _CLOSERS[o]), None)
        if opener and may_close:
            start = opened[opener]
            opened = {other: place for other, place in opened.items() if place < start}
            close(start, at)
            doubtful = start if possessive else None
        elif doubtful and mark in "'’" and may_close and not possessive:
            close(doubtful, at)
            doubtful = None
        elif mark in _CLOSERS and not (single and _ELISION.match(prose, at + 1)):
            if mark in "\"'‘”»›" and (_in_word(before) or after.isspace()):
                continue
            opened.pop(mark, None)
            opened[mark] = at + 1
            doubtful = None
    return spans


def _in_word(character: str) -> bool:
    # Chinese and Japanese, from U+2E80, put no space before or after a quotation.
    return character.isalnum() and character < "\u2e80"

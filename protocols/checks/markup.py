"""A source as its reader sees it.

Markup is overwritten and never removed, so an offset in the result is one in the source.
"""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from runtime.documents.notation import RAISED_DIGITS, STRUCK, raised
from runtime.values.text import LONG, stretches

BLANK = "\0"
"""Stands where markup was. Unlike a space, it does not part the words around it."""

CELL = "\x1f"
"""Stands between a table's cells. It is a space, but one cell does not negate the next."""

PAGE = re.compile(r"^ *\[page (\d+)\]\r?$", re.M)
SLIDE_OR_SHEET = re.compile(r"^\[(slide \d+|sheet .+)\]$", re.M)
EXCERPT = re.compile(
    r"^\[(?P<name>[^\n]{1,300}?), (?:pages? [\d-]+, )?lines? (?P<line>\d{1,9})(?:-\d+)?"
    r"(?P<numbered> of \d+)?\]$",
    re.M,
)
"""The heading that a reading tool puts above part of a file."""

_LINE_NUMBER = re.compile(r"^\d+: ?", re.M)
_STRUCK = (STRUCK, re.compile(r"<(?:del|s|strike)>([^<]++)</(?:del|s|strike)>"))
_HUNK = re.compile(r"^ *@@ -\d", re.M)
_DIFF_SIGN = re.compile(r"^ *[-+]", re.M)
_QUOTE_PREFIX = re.compile(r"\n {0,3}>(?: ?>)*+(?![\d=])")

_LINE_PREFIX = re.compile(
    r"^[ \t]*+(?:(?:\#++:?|//[/!]?|/\*++|;++|%++|[-+•◦▪]|\[[ xX]\]"
    r"|\(?(?:\d{1,2}|[a-z]|[ivx]{2,4})[.)]"
    r"|\d{1,2}(?:\.\d{1,2})++\.?(?= [A-Z][a-z]))(?:[ \t]++|$))++",
    re.M,
)
_TAGS = "a|abbr|b|br|cite|code|del|div|em|i|ins|kbd|li|mark|p|small|span|strong|sub|td|th|tr|u"
# What a pattern's group holds is shown, and the rest of its match is not.
_INLINE = tuple(
    map(
        re.compile,
        (
            r"\[(?:\^[\w-]{1,30}\]|\d{1,3}(?:[,–-] ?\d{1,3})*+\](?!\()|[#*\w-]{1,30}\]_(?!\w))()",
            r"\[([^\[\]]{1,300}+)\](?:\((?:[^()\n]|\([^()\n]*+\)){0,1000}+\)|\[[^\[\]\n]{0,60}\])",
            r"`([^`<>]{1,300}+)(?<=\s)<[^`<>\s]{1,1000}+>`",
            r"[(<](?:https?://|mailto:)(?:[^()<>\s]|\([^()\s]*+\)){1,1000}+[)>]()",
            r":(?:[a-z]{1,12}:){1,2}(?=`)(?:`~(?:\w++\.)*+)?()",
            rf"<(?:/?(?:{_TAGS})(?: [^<>]{{0,500}}+)?/?>|!--[^>]{{0,2000}}+>)()",
            r"\\([!-/:-@\[-`{-~\n])",
            r"\[merged [A-Z]++\d++:[A-Z]++\d++\]()",
        ),
    )
)
_RAISED = re.compile(
    rf"[{RAISED_DIGITS}†‡][{RAISED_DIGITS}†‡]*+(?![⁺⁻])|\^\((?:[a-z]|TM|\d++(?:[,–-] ?\d++)++)\)"
)
# What cannot have a power. After any other number, a raised figure is taken for one.
_TAKES_NOTE = re.compile(
    r"""(?:[^\W\d_]{3}\)?|[A-Z]{2}|[.,;:!?%"”’₀-₉]|\b(?:19|20)\d\d|\d,\d{3}"""
    r"|[$€£¥] ?(?!10\Z)\d[\d,.]*+(?:[kKmMB]|bn)?)\Z"
)
_NOTE_TEXT = re.compile(r"[^\W\d_]{3}")
_TYPED_ON_THE_LINE = re.compile(r"[₀-₉²³](?:(?<=[A-Za-z)][₀-₉])[₀-₉]*+|(?<=m.)|(?<=ft.))")
_TYPED_POWER = re.compile(r"\^(?<=\d\^)(-?[0-9]++)(?!\.\d)")
_ENTITY = re.compile(r"&#?\w{2,8};")
_CELL_OR_COMMA = re.compile(r'("[^"]*+")|,')
_PAGE_NUMBER = re.compile(r"\W*(?:(?:page|p\.|seite)\s*)?#(?:\s*(?:of|/|von)\s*#)?\W*", re.I)
_LINE = re.compile(r"\S.*")
_STEP_BACK = 16_000


def as_written(text: str) -> str:
    """Without struck-out words, or what was put around the text: page marks and line numbers."""
    return overwritten(_unframed(text), _without_marks)


def as_seen(text: str, name: str = "") -> str:
    """Without any markup, page numbers or running heads either. `name` is the file's."""
    text = overwritten(_without_margins(_unframed(text)), _without_marks)
    if name.lower().endswith(".csv"):
        text = _CELL_OR_COMMA.sub(lambda found: found[1] or CELL, text)
    return overwritten(text, lambda stretch: inline_seen(_LINE_PREFIX.sub(_spaces, stretch)))


def overwritten(text: str, overwrite: Callable[[str], str]) -> str:
    """`overwrite` applied to each stretch. A text that it leaves alone is not held twice."""
    whole, done = "", 0
    for stretch in stretches(text):
        if (changed := overwrite(stretch)) != stretch or whole:
            # It grows in place, where a join would hold it twice.
            whole += changed if whole else text[:done] + changed
        done += len(stretch)
    return whole or text


def inline_seen(text: str) -> str:
    """Without the markup that stands within a line: links, notes, roles, tags and escapes."""
    for pattern in _INLINE:
        text = pattern.sub(_shown, text)
    text = _ENTITY.sub(lambda found: html.unescape(found[0]).ljust(len(found[0]), BLANK), text)
    text = _TYPED_POWER.sub(lambda power: BLANK + raised(power[1]), text)
    return without_notes(text).replace("|", CELL)


def without_notes(text: str) -> str:
    """Without raised note marks, and with CO₂ and m² as they are typed. A power stays."""
    text = _RAISED.sub(_unless_power, text)
    return _TYPED_ON_THE_LINE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)


def without_struck(text: str) -> str:
    for pattern in _STRUCK:
        text = pattern.sub(lambda struck: BLANK * len(struck[0]), text)
    return text


def unstruck(text: str) -> str:
    """With its struck words, but not the marks around them."""
    for pattern in _STRUCK:
        text = pattern.sub(_shown, text)
    return text


def is_paged(text: str) -> bool:
    return "[page " in text[:LONG]


def last_line(pattern: re.Pattern[str], text: str, end: int) -> re.Match[str] | None:
    """The last match of a whole line before `end`, sought backwards a little at a time."""
    while end > 0:
        start = text.rfind("\n", 0, max(0, end - _STEP_BACK)) + 1
        if found := list(pattern.finditer(text, start, end)):
            return found[-1]
        end = start - 1
    return None


def _unframed(text: str) -> str:
    if (heading := EXCERPT.match(text)) and heading["numbered"]:
        text = _LINE_NUMBER.sub(_spaces, text)
    if "@@ -" in text and _HUNK.search(text):
        text = _DIFF_SIGN.sub(_spaces, text)
    return text


def _without_marks(text: str) -> str:
    if is_paged(text):
        text = PAGE.sub(_spaces, text)
    text = _QUOTE_PREFIX.sub(lambda prefix: "\n".ljust(len(prefix[0])), text)
    return without_struck(text)


def _unless_power(mark: re.Match[str]) -> str:
    text, (start, end) = mark.string, mark.span()
    opens_note = not text[start - 1 : start].strip() and _NOTE_TEXT.match(text, end)
    is_note = opens_note or _TAKES_NOTE.search(text, max(0, start - 24), start)
    return BLANK * len(mark[0]) if is_note else mark[0]


def _without_margins(text: str) -> str:
    """Blank the lines at a page's top and bottom that are its number, or are on other pages too."""
    if not is_paged(text):
        return text
    breaks = [mark.span() for mark in PAGE.finditer(text)]
    edges: dict[tuple[int, int], str] = {}
    for (_, start), (end, _) in pairwise([(0, 0), *breaks, (len(text), 0)]):
        lines = list(_LINE.finditer(text, start, end))
        edges |= {line.span(): re.sub(r"\d+", "#", line[0]) for line in lines[:2] + lines[-2:]}
    repeats = Counter(edges.values())
    parts, done = [], 0
    for (start, end), line in sorted(edges.items()):
        if repeats[line] > max(1, len(breaks) // 4) or _PAGE_NUMBER.fullmatch(line):
            parts += [text[done:start], " " * (end - start)]
            done = end
    return "".join([*parts, text[done:]])


def _spaces(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _shown(found: re.Match[str]) -> str:
    return (BLANK * (found.start(1) - found.start()) + found[1]).ljust(len(found[0]), BLANK)

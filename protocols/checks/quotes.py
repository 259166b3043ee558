"""Find a turn's quotations, and check them against what its author could see.

A quotation is searched for with everything that may differ squeezed out of both sides. Each
hit is then read in the source as written, where a cut word, number or negation shows.
"""

import re
import unicodedata
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from runtime.text.quotation_marks import MARKS, Span, quoted_spans, unwrap
from runtime.text.words import count_words, in_word
from runtime.values.text import Text, wellformed

_MIN_WORDS = 4
_MAX_OMITTED = 2000  # characters that one ellipsis may stand for
_MAX_HITS = 500  # hits examined for one quotation, so that repetitive text stays cheap
_BLOCK = 256

_DASHES = r"\-‐‑‒–—―−"
_IGNORED = re.compile(rf"[\s{MARKS}{_DASHES}*_`´ʼ\xad\u200b\u200e\u200f\u2060\ufeff]")
_IGNORED_ASCII = bytes(code for code in range(128) if _IGNORED.match(chr(code)))
_LIGATURES = {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
_PAGE = re.compile(r"^\[page (\d+)\]\r?$", re.M)
_QUOTE_PREFIX = re.compile(r"\n {0,3}>(?: ?>)*+(?![\d=])")
_ELLIPSIS = re.compile(r"[\[(] ?(?:…|\.\.\.|\. \. \.) ?[\])]|…+|\.(?: ?\.){2,}")
_PUNCTUATION = f" .,;:!?。，、；：！？؟،।*_`{MARKS}"
_NUMBER = re.compile(
    r"(?=[-‐‑‒–−.\d])"  # lets the search skip other characters quickly
    r"(?P<minus>(?<![\w%)\-–])[\-‐‑‒–−][*_`]{0,3}[$€£¥]?)?"
    r"(?P<digits>(?:(?<![\w.])\.)?\d++(?:[.,:/]\d++)*+%?)"
)
_NEGATION = (
    r"(?:\b(?:not|no|never|cannot|neither|nor|none|without|hardly|nicht|kein\w{0,2}|pas|non|não|не)"
    r"\b|n['’]t\b|[不没沒未非无無])"
)
_NEGATIONS = re.compile(_NEGATION, re.I)
_NEGATES_NEXT = re.compile(rf"{_NEGATION}[\s{MARKS}]*\Z", re.I)
_NEGATES_GAP = re.compile(
    rf"\A\s*(?:\w+\s+)?{_NEGATION}|{_NEGATION}(?:\s+[\w-]+){{0,3}}\s*\Z", re.I
)
_AUXILIARY = re.compile(
    r"\b(?:is|are|was|were|do|does|did|has|have|had|can|will|[wc]ould|should|must|may|might)\Z"
)


def find_quotes(text: str) -> list[str]:
    """List the distinct quotations of four words or more; shorter ones are mostly names."""
    quotes = dict.fromkeys(unwrap(text[start:end]) for start, end in quoted_spans(text))
    return [quote for quote in quotes if count_words(quote) >= _MIN_WORDS]


class Sources:
    """Checks quotations, preparing each text once."""

    def __init__(self) -> None:
        self._prepared: dict[str, _Source] = {}

    def locate(self, quote: str, text: Text) -> str | None:
        """Give the place of `quote` in `text`, as "page 3" or "line 12", or None."""
        source = self._prepared.get(text)
        if source is None:
            source = self._prepared[text] = _Source(text)
        pieces = _pieces(quote)
        start = source.find(pieces) if pieces else None
        return None if start is None else source.place(start)


def _compose(text: str) -> str:
    if text.isascii():
        return text
    for ligature, letters in _LIGATURES.items():
        text = text.replace(ligature, letters)
    return unicodedata.normalize("NFC", text)


def _squeeze(text: str) -> str:
    # The pattern alone is ten times slower, and a long document would stall every other debate.
    rest = wellformed(text).encode().translate(None, _IGNORED_ASCII).decode()
    return rest if rest.isascii() else _IGNORED.sub("", rest)


class _Piece(NamedTuple):
    text: str
    needles: tuple[str, ...]
    """It squeezed, and again with its first letter in the other case."""


@lru_cache(maxsize=16)  # One quotation is looked for in source after source.
def _pieces(quote: str) -> tuple[_Piece, ...]:
    """Split a quotation at its ellipses, dropping the punctuation around each piece."""
    quote = re.sub(r"\A\[(\w)\]", r"\1", " ".join(_compose(quote).split()))
    pieces = (piece.rstrip(_PUNCTUATION) for piece in _ELLIPSIS.split(quote))
    trimmed = (re.sub(r"\A(?:[ ,;:*_]|\.(?!\d))+", "", piece) for piece in pieces)
    return tuple(
        _Piece(piece, tuple(dict.fromkeys([squeezed, squeezed[0].swapcase() + squeezed[1:]])))
        for piece in trimmed
        if (squeezed := _squeeze(piece))
    )


def _plain(text: str) -> str:
    return text.replace("*", "").replace("_", "").replace("`", "")


class _Source:
    def __init__(self, text: str) -> None:
        text = _compose(text)
        self._pages: list[tuple[int, str]] = []
        if "[page " in text:
            self._pages = [(mark.start(), mark[1]) for mark in _PAGE.finditer(text)]
            text = _PAGE.sub(lambda mark: " " * len(mark[0]), text)
        if _QUOTE_PREFIX.search(text):  # `sub` copies a `Text` even when nothing matches.
            text = _QUOTE_PREFIX.sub(lambda prefix: "\n".ljust(len(prefix[0])), text)
        self._text = text
        blocks = [_squeeze(self._text[at : at + _BLOCK]) for at in range(0, len(text), _BLOCK)]
        self._squeezed = "".join(blocks)
        self._block_starts = array("q", accumulate(map(len, blocks), initial=0))
        self._hits_left = 0

    def place(self, offset: int) -> str:
        if page := bisect_right(self._pages, offset, key=lambda mark: mark[0]):
            return f"page {self._pages[page - 1][1]}"
        line = self._text.count("\n", 0, offset) + 1
        return f"line {line}"

    def find(self, pieces: tuple[_Piece, ...]) -> int | None:
        """Give the offset at which `pieces` begin to stand in order, each close to the last."""
        self._hits_left = _MAX_HITS
        for after, (start, end) in self._matches(pieces[0], 0, len(self._squeezed)):
            # Every way to have matched so far: the nearest may be the one that hides a "not".
            ends = {after: end}
            for piece in pieces[1:]:
                ends = {
                    reached: span[1]
                    for after, end in ends.items()
                    for reached, span in self._matches(piece, after, _MAX_OMITTED)
                    if not self._hides_negation(end, span[0])
                }
                if not ends:
                    break
            else:
                return start
        return None

    def _matches(self, piece: _Piece, low: int, reach: int) -> Iterator[tuple[int, Span]]:
        """Yield where `piece` ends in the squeezed text, and its span in the written one."""
        high = low + reach + len(piece.needles[0])
        for needle in piece.needles:
            at = self._squeezed.find(needle, low, high)
            while at >= 0 and self._hits_left > 0:
                self._hits_left -= 1
                start, end = self._offset(at), self._offset(at + len(needle) - 1) + 1
                if self._faithful(piece.text, start, end):
                    yield at + len(needle), (start, end)
                at = self._squeezed.find(needle, at + 1, high)

    def _offset(self, index: int) -> int:
        """Map an index in the squeezed text to the written one."""
        block = bisect_right(self._block_starts, index) - 1
        start = block * _BLOCK
        return start + bisect_right(
            range(1, _BLOCK + 1),
            index - self._block_starts[block],
            key=lambda size: len(_squeeze(self._text[start : start + size])),
        )

    def _faithful(self, piece: str, start: int, end: int) -> bool:
        text = self._text
        found = _plain(text[start:end])
        before, after = _plain(text[max(0, start - 24) : start]), _plain(text[end : end + 24])
        return not (
            _joined(found[0], before[::-1])
            or _joined(found[-1], after)
            or _numbers(text, start, end) != _numbers(piece, 0, len(piece))
            or _negations_differ(found, _plain(piece))
            or _NEGATES_NEXT.search(before)
            or (_AUXILIARY.search(found[-8:]) and re.match(r"\s+(?:not|never)\b", after))
        )

    def _hides_negation(self, start: int, end: int) -> bool:
        """Say whether an omission holds a negation of the words on either side of it."""
        return bool(_NEGATES_GAP.search(_plain(self._text[start:end])))


def _joined(edge: str, beyond: str) -> bool:
    """Say whether the word at a match's edge goes on, as in "un|safe", "can|'t" or "5|–10"."""
    joiners = "-‐‑'’\xad" + ("–" if edge.isdigit() and beyond[1:2].isdigit() else "")
    neighbour = beyond[1:2] if beyond[:1] in joiners else beyond[:1]
    return in_word(edge) and in_word(neighbour)


def _negations_differ(one: str, other: str) -> bool:
    """Say whether spacing makes or hides a negation, as in "not able" against "notable"."""
    if one.split() == other.split():
        return False
    return len(_NEGATIONS.findall(one)) != len(_NEGATIONS.findall(other))


def _numbers(text: str, start: int, end: int) -> list[tuple[bool, str]]:
    """List each number that the span touches, whole and with its sign."""
    return [
        (bool(number["minus"]), number["digits"])
        for number in _NUMBER.finditer(text, max(0, start - 24), end + 24)
        if number.end() > start and number.start("digits") < end
    ]

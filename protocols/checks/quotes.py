"""Find where a quotation stands in a source.

A quotation is searched for with everything that may differ squeezed out of both sides. Each
hit is then read in the source as written, where a cut word, number or negation shows.
"""

import re
import unicodedata
from array import array
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any, NamedTuple, TypeVar

from runtime.documents.notation import RAISED_DIGITS
from runtime.protocols.checks.markup import (
    BLANK,
    CELL,
    PAGE,
    SLIDE_OR_SHEET,
    as_seen,
    as_written,
    inline_seen,
    is_paged,
    last_line,
    overwritten,
    unstruck,
    without_struck,
)
from runtime.text.quotation_marks import MARKS, Span, quoted_spans, unwrap
from runtime.text.words import count_words, in_word
from runtime.values.text import LONG, Text, wellformed

MIN_WORDS = 4
_MAX_OMITTED = 2000  # characters that one ellipsis may stand for
_MAX_REPLACED = 60  # and one pair of square brackets
_MAX_HITS = 500  # hits examined for one quotation, so that repetitive text stays cheap
_BLOCK = 256
_ALIKE = 0.8  # the share of its letters that a misquotation keeps

_Given = TypeVar("_Given", bound=Hashable)
_Made = TypeVar("_Made")

_STRIKE = "\x01"
_DASHES = r"\-‐‑‒–—―−"
_ROW = re.compile(r"\| (\d+) \|")
_IGNORED = re.compile(rf"[\s{BLANK}{MARKS}{_DASHES}*_`´ʼ\xad\u200b\u200e\u200f\u2060\ufeff]")
_IGNORED_ASCII = bytes(code for code in range(128) if _IGNORED.match(chr(code)))
_LIGATURES = {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
_ELLIPSIS = r"[\[(] ?(?:…|\.\.\.|\. \. \.) ?[\])]|…+|\.(?: ?\.){2,}"
_OMISSION = re.compile(f"({_ELLIPSIS})")
_BOX = r"(?<!\w)\[[ xX]\](?!\w)"
_ALTERATION = re.compile(rf"({_ELLIPSIS}|(?!{_BOX})\[[^\[\]\d]{{1,40}}\])")
_SENTENCE_END = re.compile(rf"[.!?][{MARKS})]*\s+(?=[^\sa-z])|[。！？]|\n\s*\n")
_PUNCTUATION = f" .,;:!?。，、；：！？؟،।*_`{MARKS}"
_ONLY_WORDS = re.compile(r"(?:[^\W\d_]|[ .'’-])*")
_TOKEN = re.compile(r"\w+|\S")
_LINES_LEFT_OUT = re.compile(r"^[ \t]*(?:#|//|--)? ?(?:\.\.\.|…).*$", re.M)
_NUMBER = re.compile(
    r"(?=[-‐‑‒–−.\d])"  # lets the search skip other characters quickly
    r"(?P<minus>(?<![\w%)\-–])[\-‐‑‒–−][*_`]{0,3}[$€£¥]?)?"
    r"(?P<digits>(?:(?<![\w.])\.)?\d++(?:[.,:/]\d++)*+%?)"
    rf"(?P<power>[⁺⁻{RAISED_DIGITS}]++|\^\(|\^(?=-?\d))?"
)
_NEGATION = (
    r"(?:\b(?:not|no|never|cannot|neither|nor|none|without|hardly|nicht|kein\w{0,2}|pas|non|não|не)"
    r"\b|n['’]t\b|[不没沒未非无無])"
)
NEGATIONS = re.compile(_NEGATION, re.I)
_NEGATES_NEXT = re.compile(rf"{_NEGATION}(?P<between>[\s{MARKS}]*)\Z", re.I)
_NEGATES_GAP = re.compile(
    rf"\A\s*(?:\w+\s+)?{_NEGATION}|{_NEGATION}(?:\s+[\w-]+){{0,3}}\s*\Z", re.I
)
_AUXILIARY = re.compile(
    r"\b(?:is|are|was|were|do|does|did|has|have|had|can|will|[wc]ould|should|must|may|might)\Z"
)


def find_quotes(text: str) -> list[str]:
    """List the distinct quotations of four words or more; shorter ones are mostly names."""
    quotes = dict.fromkeys(unwrap(text[start:end]) for start, end in quoted_spans(text))
    return [quote for quote in quotes if count_words(quote) >= MIN_WORDS]


class Sources:
    """Checks quotations, preparing each text once. A `name` tells what kind of file it is."""

    def __init__(self) -> None:
        self._prepared: dict[tuple[str, str | None], _Source] = {}
        self._made: dict[Hashable, Any] = {}

    def once(self, prepare: Callable[[_Given], _Made], texts: _Given) -> _Made:
        """Keep what another check prepares, for as long as the texts here are kept."""
        if (prepare, texts) not in self._made:
            self._made[prepare, texts] = prepare(texts)
        made: _Made = self._made[prepare, texts]
        return made

    def locate(self, quote: str, text: Text) -> str | None:
        """Give the place of `quote` in `text`, as "page 3" or "line 12", or None."""
        span = self.find(quote, text)
        return place(text, span[0]) if span else None

    def find(self, quote: str, text: str, name: str = "", *, negated: bool = False) -> Span | None:
        """With `negated`, the quoting sentence supplies a "not" that comes before the words."""
        words, current = unstruck(quote), without_struck(quote)
        views: list[tuple[str | None, str]] = [(name, _seen(words))]
        # Markup, a page number or a list's number may have been copied with the words.
        if not _ONLY_WORDS.fullmatch(quote) or is_paged(text):
            views.append((None, words))
        for view, shown in views:
            source = self._source(text, view, struck=words != quote)
            for pieces in _readings(shown, current):
                if span := source.find(pieces, negated):
                    return span
        return None

    def find_code(self, code: str, text: str) -> Span | None:
        """Only spacing may differ, and an ellipsis on a line of its own may stand for lines."""
        words = unstruck(code)
        parts = [_TOKEN.findall(part) for part in _LINES_LEFT_OUT.split(words)]
        source = self._source(text, None, struck=words != code)
        return source.find_tokens([part for part in parts if part])

    def resembles(self, quote: str, text: str, name: str = "") -> bool:
        """Say whether `text` has nearly these words."""
        source = self._source(text, name, struck=True)
        return source.resembles(_squeeze(_seen(unstruck(quote))))

    def _source(self, text: str, name: str | None, *, struck: bool) -> "_Source":
        """The text as a reader sees a file of this name, or with None, as it is written.

        With `struck`, its struck words can be found too, by a quotation that marks them so.
        """
        whole = self.once(_with_struck_words, text) if struck else text
        if (whole, name) not in self._prepared:
            shown = as_written(whole) if name is None else as_seen(whole, name)
            current = shown if whole == text else self._source(text, name, struck=False).text
            self._prepared[whole, name] = _Source(shown, current)
        return self._prepared[whole, name]


def _with_struck_words(text: str) -> str:
    return overwritten(text, unstruck)


def place(text: str, offset: int) -> str:
    if is_paged(text) and (page := last_line(PAGE, text, offset)):
        return f"page {page[1]}"
    if text.startswith(("[slide ", "[sheet ")):
        end = text.find("\n", offset)
        end = len(text) if end < 0 else end
        if part := last_line(SLIDE_OR_SHEET, text, end):
            start = text.rfind("\n", 0, end) + 1
            row = _ROW.match(text, start, end) if text.startswith("[sheet") else None
            return f"{part[1]}, row {row[1]}" if row else part[1]
    breaks = sum(text.count("\n", at, min(at + LONG, offset)) for at in range(0, offset, LONG))
    return f"line {breaks + 1}"


def _squeeze(text: str) -> str:
    # The pattern alone is ten times slower, and a long document would stall every other debate.
    rest = wellformed(text).encode().translate(None, _IGNORED_ASCII).decode()
    if rest.isascii():
        return rest
    for ligature, letters in _LIGATURES.items():
        rest = rest.replace(ligature, letters)
    return unicodedata.normalize("NFD", _IGNORED.sub("", rest))


class _Piece(NamedTuple):
    text: str
    needles: tuple[str, ...]
    """It squeezed, and again with its first letter in the other case."""
    reach: int
    """How far it may stand from the piece before."""
    cut_before: bool
    """Square brackets changed the start of its first word, or below, the end of its last."""
    cut_after: bool
    current: str
    """Its letters that are not struck out."""


# One quotation is looked for in source after source.
_seen = lru_cache(maxsize=16)(inline_seen)


@lru_cache(maxsize=16)
def _readings(quote: str, current: str) -> tuple[tuple[_Piece, ...], ...]:
    """Square brackets may be the source's own, or mark what the quoting author changed."""
    # Each struck letter is marked, so that the mark outlasts any cut.
    quote = "".join(
        f"{_STRIKE}{letter}" if letter.isalnum() and now == BLANK else letter
        for letter, now in zip(quote, current, strict=True)
    )
    quote = " ".join(quote.split())
    readings = [_pieces(re.sub(rf"\A(?!{_BOX})\[(\w)\]", r"\1", quote), _OMISSION)]
    if not any(NEGATIONS.search(change) for change in _ALTERATION.findall(quote)):
        readings.append(_pieces(quote, _ALTERATION))
    return tuple(dict.fromkeys(filter(None, readings)))


def _pieces(quote: str, gaps: re.Pattern[str]) -> tuple[_Piece, ...]:
    """Split a quotation at its gaps, dropping the punctuation around each piece."""
    parts = ["", *gaps.split(quote), ""]
    pieces = []
    for before, written, after in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        current = _letters(re.sub(f"{_STRIKE}.", "", written))
        written = written.replace(_STRIKE, "").strip(BLANK)
        text = re.sub(r"\A(?:[ ,;:*_]|\.(?!\d))+", "", written.rstrip(_PUNCTUATION + BLANK))
        if squeezed := _squeeze(text):
            needles = tuple(dict.fromkeys([squeezed, squeezed[0].swapcase() + squeezed[1:]]))
            reach = _MAX_REPLACED if _alters(before) else _MAX_OMITTED
            cut = _alters(before) and written[0].isalpha(), _alters(after) and written[-1].isalpha()
            pieces.append(_Piece(text, needles, reach, *cut, current))
    return tuple(pieces)


def _alters(gap: str) -> bool:
    return bool(gap) and not _OMISSION.fullmatch(gap)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, _squeeze(text))).casefold()


def _plain(text: str) -> str:
    return re.sub(f"[*_`{BLANK}]", "", text)


class _Source:
    def __init__(self, text: str, current: str) -> None:
        """`current` is `text` with any struck words overwritten."""
        self.text, self._current = text, current
        squeezed, self._block_starts = "", array("q", [0])
        for at in range(0, len(text), _BLOCK):
            squeezed += _squeeze(text[at : at + _BLOCK])
            self._block_starts.append(len(squeezed))
        self._squeezed = squeezed
        self._hits_left = 0

    def find(self, pieces: tuple[_Piece, ...], negated: bool) -> Span | None:
        """Give the span in which `pieces` stand in order, each close to the last."""
        self._hits_left = _MAX_HITS
        for after, (start, end) in self._matches(pieces[0], 0, len(self._squeezed)):
            if not negated and self._follows_negation(start):
                continue
            # Every way to have matched so far: the nearest may be the one that hides a "not".
            ends = {after: end}
            for piece in pieces[1:]:
                ends = {
                    reached: span[1]
                    for after, end in ends.items()
                    for reached, span in self._matches(piece, after, piece.reach)
                    if not self._misleads(end, span[0])
                }
            if ends:
                return start, min(ends.values())
        return None

    def find_tokens(self, parts: list[list[str]]) -> Span | None:
        """Give the span in which each part's tokens stand together, and the parts in order."""
        spans = [(0, 0)]
        for tokens in parts:
            pattern = re.escape(tokens[0])
            if re.match(r"\w", tokens[0]):
                pattern += rf"(?<!\w{pattern})"
            for before, token in pairwise(tokens):
                apart = re.fullmatch(r"\w+", before + token)
                pattern += (r"\s++" if apart else r"\s*+") + re.escape(token)
            pattern += r"(?!(?<=\w)\w|(?<=\d)\.\d)"
            if not (found := re.compile(pattern).search(self.text, spans[-1][1])):
                return None
            spans.append(found.span())
        return (spans[1][0], spans[-1][1]) if parts else None

    def resembles(self, needle: str) -> bool:
        """A change or two leave one third of a passage whole, so each third is looked for."""
        size = len(needle) // 3
        for start in (0, size, len(needle) - size):
            hits = self._hits(needle[start : start + size], 0, len(self._squeezed))
            for hit in islice(hits, _MAX_HITS // 10):
                at = max(0, hit - start)
                passage = self._squeezed[at : at + len(needle)]
                if SequenceMatcher(None, needle[:300], passage[:300], False).ratio() >= _ALIKE:
                    return True
        return False

    def _matches(self, piece: _Piece, low: int, reach: int) -> Iterator[tuple[int, Span]]:
        """Yield where `piece` ends in the squeezed text, and its span in the written one."""
        high = low + reach + len(piece.needles[0])
        for needle in piece.needles:
            for at in self._hits(needle, low, high):
                if self._hits_left <= 0:
                    return
                self._hits_left -= 1
                after = at + len(needle)
                start, end = self._offset(at), self._offset(after - 1) + 1
                accent_follows = unicodedata.combining(self._squeezed[after : after + 1] or " ")
                if not accent_follows and self._faithful(piece, start, end):
                    yield after, (start, end)

    def _hits(self, needle: str, low: int, high: int) -> Iterator[int]:
        """Each start of `needle` in that part of the squeezed text, sought a little at a time."""
        for start in range(low, high, LONG):
            at, end = start - 1, min(start + LONG + len(needle) - 1, high)
            while (at := self._squeezed.find(needle, at + 1, end)) >= 0:
                yield at

    def _offset(self, index: int) -> int:
        """Map an index in the squeezed text to the written one."""
        block = bisect_right(self._block_starts, index) - 1
        start = block * _BLOCK
        return start + bisect_right(
            range(1, _BLOCK + 1),
            index - self._block_starts[block],
            key=lambda size: len(_squeeze(self.text[start : start + size])),
        )

    def _faithful(self, piece: _Piece, start: int, end: int) -> bool:
        around = (max(0, start - 24), start), (start, end), (end, end + 24)
        before, found, after = (self.text[a:b].replace(BLANK, "") for a, b in around)
        numbers = _numbers(before + found + after, len(before), len(before + found))
        before, found, after = map(_plain, (before, found, after))
        quoted = piece.text.replace(BLANK, "")
        return not (
            (not piece.cut_before and _joined(found[0], before[::-1]))
            or (not piece.cut_after and _joined(found[-1], after))
            or piece.current != _letters(self._current[start:end])
            or numbers != _numbers(quoted, 0, len(quoted))
            or _negations_differ(found, _plain(quoted))
            or (_AUXILIARY.search(found[-8:]) and re.match(rf"[^\S{CELL}]+(?:not|never)\b", after))
        )

    def _follows_negation(self, start: int) -> bool:
        """A "none" that ends a paragraph, a cell or the line above a capital negates no more."""
        found = _NEGATES_NEXT.search(_plain(self.text[max(0, start - 24) : start]))
        if not found or CELL in found["between"]:
            return False
        return found["between"].count("\n") < (1 if self.text[start].isupper() else 2)

    def _misleads(self, start: int, end: int) -> bool:
        """Say whether an omission hides a negation, or makes one sentence from halves of two."""
        omitted = _plain(self.text[start:end])
        ends = list(_SENTENCE_END.finditer(omitted + self.text[end]))
        spliced = (
            ends and re.search(r"\w", omitted[: ends[0].start()]) and omitted[ends[-1].end() :]
        )
        return bool(spliced or _NEGATES_GAP.search(omitted) or self._follows_negation(end))


def _joined(edge: str, beyond: str) -> bool:
    """Say whether the word at a match's edge goes on, as in "un|safe", "can|'t" or "5|–10"."""
    joiners = "-‐‑'’\xad" + ("–" if edge.isdigit() and beyond[1:2].isdigit() else "")
    neighbour = beyond[1:2] if beyond[:1] in joiners else beyond[:1]
    return in_word(edge) and in_word(neighbour)


def _negations_differ(one: str, other: str) -> bool:
    """Say whether spacing makes or hides a negation, as in "not able" against "notable"."""
    if one.split() == other.split():
        return False
    return len(NEGATIONS.findall(one)) != len(NEGATIONS.findall(other))


def _numbers(text: str, start: int, end: int) -> list[tuple[bool, str]]:
    """List each number that the span touches, whole and with its sign."""
    return [
        (bool(number["minus"]), number["digits"] + (number["power"] or ""))
        for number in _NUMBER.finditer(text, max(0, start - 24), end + 24)
        if number.end() > start and number.start("digits") < end
    ]

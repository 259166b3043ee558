"""Passages ranked by BM25, in any script. Each search is one pass, and keeps no index."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct

from runtime.documents.pieces import split
from runtime.tools.source import Source
from runtime.values.text import estimate_tokens

PASSAGE_TOKENS = 300

_K1, _B = 1.2, 0.75
_WEAKEST = 0.1
"""Passages under this share of the best score match on little but words such as "the"."""

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: spaces do not mark off their words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
_OPTIONAL_MARKS = "\u00ad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f"
# `\w` leaves out combining marks, which Indic scripts write their vowels with.
_WORD = re.compile(f"[\\w{_OPTIONAL_MARKS}\u0900-\u0963\u0966-\u0dff{_UNSPACED}]+")
_UNSPACED_RUN = re.compile(f"([{_UNSPACED}]+)")
_MARK = re.compile(f"[{_OPTIONAL_MARKS}]")
_JOINT = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")


class Passage(Struct, frozen=True):
    place: str
    text: str

    def render(self) -> str:
        return f"[{self.place}]\n{self.text}"


def rank(query: str, sources: Iterable[Source], size: int = PASSAGE_TOKENS) -> list[Passage]:
    """The passages that match, best first. Ties keep the order of `sources`."""
    wanted = {term for word in _WORD.findall(query) for term in _terms(word)}

    @lru_cache(maxsize=100_000)
    def hits(word: str) -> tuple[str, ...]:
        return tuple(term for term in _terms(word) if term in wanted)

    found: list[tuple[Passage, Counter[str], int]] = []
    count = length = 0
    for source in sources if wanted else ():
        line, named = 1, [term for word in _WORD.findall(source.name) for term in hits(word)]
        for piece in split(source.text, size):
            counts = Counter(term for terms in map(hits, _WORD.findall(piece)) for term in terms)
            # A source's name counts toward its opening, so that naming a file finds it.
            counts.update(named)
            named, tokens = [], estimate_tokens(piece)
            count, length = count + 1, length + tokens
            if counts and (text := piece.strip("\n")):
                first = line + len(piece) - len(piece.lstrip("\n"))
                place = source.place(first, first + text.count("\n"))
                found.append((Passage(place, text), counts, tokens))
            line += piece.count("\n")
    spread = Counter(term for _, counts, _ in found for term in counts)
    rarity = {term: math.log(1 + (count - n + 0.5) / (n + 0.5)) for term, n in spread.items()}

    def score(counts: Counter[str], tokens: int) -> float:
        damping = _K1 * (1 - _B + _B * tokens * count / length)
        return sum(rarity[term] * n / (n + damping) for term, n in counts.items())

    scored = sorted(((score(c, t), passage) for passage, c, t in found), key=lambda s: -s[0])
    return [passage for value, passage in scored if value >= scored[0][0] * _WEAKEST]


def _terms(word: str) -> list[str]:
    """What a word is found by: itself, an identifier's parts, or pairs of unspaced characters."""
    if not word.isascii():
        word = unicodedata.normalize("NFC", _MARK.sub("", unicodedata.normalize("NFKD", word)))
    terms = []
    for index, run in enumerate(_UNSPACED_RUN.split(word)):
        if index % 2:
            terms += [run[at : at + 2] for at in range(len(run) - 1)]
            # A single Han character is often a word. A single letter or syllable is not.
            terms += [c for c in run if "\u3400" <= c <= "\u9fff" or len(run) == 1]
        elif parts := [part for part in _JOINT.split(run) if part]:
            if len(parts) > 1:
                parts.append("".join(parts))
            terms += [_ENDING.sub("", part.casefold()) for part in parts]
    return terms


def fitting(items: Iterable[str], max_tokens: int) -> list[str]:
    """The leading items that fit together, with a blank line between them."""
    kept = []
    for item in items:
        if (max_tokens := max_tokens - estimate_tokens(item) - 2) < 0:
            break
        kept.append(item)
    return kept


def results(passages: list[Passage], skip: int, notes: Iterable[str] = ()) -> str:
    """One page of a search, for a model that can ask for the next."""
    skip = max(skip, 0)
    shown = fitting((passage.render() for passage in passages[skip : skip + 8]), 4_000)
    if not shown:
        shown = ["No more passages match." if passages else "Nothing matches. Try other words."]
    elif (seen := skip + len(shown)) < len(passages):
        shown.append(
            f"[{len(passages) - seen} weaker match(es) remain. See them with skip={seen}.]"
        )
    return "\n\n".join([*shown, *(f"[{note}]" for note in notes)])

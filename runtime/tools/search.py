"""Passages ranked by BM25, from an index on disk to which each source is added once."""

import math
import sqlite3
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from runtime.documents.notation import still_struck
from runtime.documents.pieces import split
from runtime.system.secrets import scrub
from runtime.tools.source import Places, Source
from runtime.tools.terms import terms
from runtime.values.text import estimate_tokens

PASSAGE_TOKENS = 300

_K1, _B = 1.2, 0.75
_WEAKEST = 0.1
"""Passages under this share of the best score match on little but words such as "the"."""

_HELD_TERMS, _HELD_TOKENS = 100_000, 4_000_000
"""How much is indexed in memory before it goes to disk."""

_RECUT = 100
"""How many of the best passages are cut up, for a model that has room only for shorter ones."""

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE passages (id INTEGER PRIMARY KEY, source INTEGER, line INTEGER, text TEXT);
    CREATE TABLE postings (term TEXT, passages BLOB);
    CREATE INDEX by_term ON postings (term);
"""


class Passage(NamedTuple):
    places: Places
    line: int
    piece: str
    """The source's text from `line` on, with any blank lines around it."""
    opens: bool

    @property
    def text(self) -> str:
        return self.piece.strip("\n")

    def terms(self) -> Iterator[str]:
        # A source's name counts toward its opening, so that naming a file finds it.
        return terms(f"{scrub(self.places.name)}\n{self.piece}" if self.opens else self.piece)

    def cut(self, size: int) -> Iterator["Passage"]:
        line, opens = self.line, self.opens
        for piece in still_struck(split(self.piece, size), self.piece):
            if piece.strip("\n"):
                yield Passage(self.places, line, piece, opens)
                opens = False
            line += piece.count("\n")

    def render(self) -> str:
        first = self.line + len(self.piece) - len(self.piece.lstrip("\n"))
        place = self.places.of(first, first + self.text.count("\n"))
        return f"[{place}]\n{self.text}"


class Ranking(NamedTuple):
    ids: list[int]
    """The passages that match, best first."""
    rarity: dict[str, float]


class Index:
    """For one thread at a time. Its file has no name, and so is gone when the process is."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._ids: dict[Hashable, range] = {}
        self._sources: list[tuple[Places, int]] = []
        """Each with the id of its first passage."""
        self._tokens = array("I")
        """By the passage's id."""
        self._held: defaultdict[str, array[int]] = defaultdict(lambda: array("I"))
        """For each term, the id of each passage that has it, followed by how often."""
        self._held_tokens = 0

    def __contains__(self, key: Hashable) -> bool:
        return key in self._ids

    def close(self) -> None:
        self._database.close()

    def add(self, key: Hashable, source: Source) -> None:
        first, held = len(self._tokens), self._held
        for passage in Passage(source.places, 1, source.text, opens=True).cut(PASSAGE_TOKENS):
            id = len(self._tokens)
            row = id, len(self._sources), passage.line, passage.piece
            self._database.execute("INSERT INTO passages VALUES (?, ?, ?, ?)", row)
            self._tokens.append(estimate_tokens(passage.piece))
            for term, count in Counter(passage.terms()).items():
                held[term].extend((id, count))
            self._held_tokens += self._tokens[id]
            if len(held) > _HELD_TERMS or self._held_tokens > _HELD_TOKENS:
                self._database.executemany("INSERT INTO postings VALUES (?, ?)", held.items())
                held.clear()
                self._held_tokens = 0
        self._sources.append((source.places, first))
        self._ids[key] = range(first, len(self._tokens))

    def rank(self, query: str, keys: Iterable[Hashable]) -> Ranking:
        """As if the index held these sources alone. Ties keep their order."""
        ids = list(chain.from_iterable(self._ids[key] for key in keys))
        sizes = [self._tokens[id] for id in ids]
        average = sum(sizes) / max(len(ids), 1)
        by_size = {size: _damping(size, average) for size in set(sizes)}
        damping, scores, rarity = [0.0] * len(self._tokens), [0.0] * len(self._tokens), {}
        for id, size in zip(ids, sizes, strict=True):
            damping[id] = by_size[size]  # Never zero, so it also tells which are searched.
        for term in dict.fromkeys(terms(query)):
            postings = self._postings(term)
            having = sum(map(bool, map(damping.__getitem__, postings[::2])))
            weight = rarity[term] = math.log(1 + (len(ids) - having + 0.5) / (having + 0.5))
            for id, count in zip(postings[::2], postings[1::2], strict=True):
                scores[id] += weight * count / (count + damping[id])
        return Ranking(_best(ids, scores), rarity)

    def passage(self, id: int) -> Passage:
        select = "SELECT source, line, text FROM passages WHERE id = ?"
        source, line, piece = self._database.execute(select, (id,)).fetchone()
        places, first = self._sources[source]
        return Passage(places, line, piece, opens=id == first)

    def passages(self, ranking: Ranking, size: int) -> Iterable[Passage]:
        """Best first, and none of more than `size` tokens."""
        if size >= PASSAGE_TOKENS:
            return map(self.passage, ranking.ids)
        parts = [part for id in ranking.ids[:_RECUT] for part in self.passage(id).cut(size)]
        scores = []
        for part in parts:
            counts = Counter(term for term in part.terms() if term in ranking.rarity)
            # Length is left out, or the scraps at the ends of passages would come first.
            scores.append(sum(ranking.rarity[t] * n / (n + _K1) for t, n in counts.items()))
        return [parts[number] for number in _best(range(len(parts)), scores)]

    def page(self, ranking: Ranking, skip: int, notes: Sequence[str]) -> str:
        """One page of a search, for a model that can ask for the next."""
        skip, ids = max(skip, 0), ranking.ids
        shown = fitting((self.passage(id).render() for id in ids[skip : skip + 8]), 4_000)
        if not shown:
            shown = ["No more passages match." if ids else "Nothing matches. Try other words."]
        elif (seen := skip + len(shown)) < len(ids):
            shown.append(f"[{len(ids) - seen} weaker match(es) remain. See them with skip={seen}.]")
        return "\n\n".join([*shown, *(f"[{note}]" for note in notes)])

    def _postings(self, term: str) -> "array[int]":
        ids = array("I", self._held.get(term, ()))
        for (stored,) in self._database.execute(
            "SELECT passages FROM postings WHERE term = ?", (term,)
        ):
            ids.frombytes(stored)
        return ids


def _damping(tokens: int, average: float) -> float:
    return _K1 * (1 - _B + _B * tokens / average)


def _best(ids: Sequence[int], scores: list[float]) -> list[int]:
    least = max(map(scores.__getitem__, ids), default=0.0) * _WEAKEST
    matching = [id for id in ids if scores[id] >= least] if least else []
    return sorted(matching, key=scores.__getitem__, reverse=True)


def fitting(items: Iterable[str], max_tokens: int) -> list[str]:
    """The leading items that fit together, with a blank line between them."""
    kept = []
    for item in items:
        if (max_tokens := max_tokens - estimate_tokens(item) - 2) < 0:
            break
        kept.append(item)
    return kept

"""Measure prose in any script: words, sentences, sections and phrases."""

import re
import string
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import filterfalse

from runtime.text.markdown import HEADING, mask_code
from runtime.text.quotation_marks import MARKS, quoted_spans
from runtime.values.text import estimate_tokens

# Scripts written without spaces, and roughly how many characters make one word in each.
_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA = "\u3041-\u30fa\u30fc-\u30ff\uff66-\uff9f"
_THAI_AND_KIN = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"
_WORD_LENGTHS = {_HAN: 1.6, _KANA: 2.5, _THAI_AND_KIN: 4.5}
# A wider net than the classes above, which compiles and searches quickly.
_MAYBE_UNSPACED = re.compile("[^\x00-\u0e00\u1800-\u3040]")

_PIECE = 1_000_000  # characters counted at once: a list of words is ten times its text's size
_PUNCTUATION = string.punctuation.encode()
_ALPHANUMERIC = re.compile(r"[^\W_]")
_CLOSING = MARKS + "*_`~)]）】"
_SENTENCE_END = re.compile(
    rf"(?<![.!?…])[.!?…]++[{re.escape(_CLOSING)}]*+(?=\s|\Z)"
    rf"|[。！？؟۔।።։\u037e]++[{re.escape(_CLOSING)}]*+"
    r"|\n(?=[ \t\r]*+(?:\n|[-*+#] |\d{1,3}[.)] ))"
)
_ABBREVIATION = re.compile(
    r"(?<![\w.])(?:Mrs?|Ms|Dr|Prof|St|(?i:vs|cf|approx|ca|viz|e\.g|i\.e|z\.b|d\.h|bzw)"
    r"|(?:[A-Z]\.)+[A-Z])\Z|(?:\A|\n)[ \t]*\d{1,2}\Z"
)
_BEFORE_A_NUMBER = re.compile(
    r"\b(?:no|nr|fig|eq|sec|ch|vol|pp?|al|est|max|min|jan|feb|aug|sept?|oct|nov|dec)\Z", re.I
)
_INITIAL = re.compile(r"(?:\A|\b(?:by|[DM]r\.|M[r]?s\.|Prof\.|[A-Z]\.) )[A-Z]\Z")
_NEXT = re.compile(r"\s*+[(\[]?(\S?)")
_NUMBERING = re.compile(r"\A[\W_]*+(?:\d++(?:\.\d++)*+[.):]?|(?:[ivx]{1,4}|[a-z])[.)])[*_]*+\s")
_LABEL = re.compile(
    r"^[ \t]*+(?:[-*+] ++|\d{1,3}[.)] ++)?"
    r"(?:(?P<bold>\*\*|__)(?P<strong>.{1,200}?)(?P=bold)(?P<colon> ?[:：])?"
    r"|(?P<plain>[^\W_][^\n:：]{0,80}+)[:：](?!//))",
    re.M,
)


def count_words(text: str) -> int:
    """Count the words that hold a letter or digit, estimating where a script has no spaces."""
    if len(text) > _PIECE and (middle := text.find(" ", len(text) // 2, len(text) * 3 // 4)) > 0:
        return count_words(text[:middle]) + count_words(text[middle:])
    estimate = 0.0
    if not text.isascii() and _MAYBE_UNSPACED.search(text):
        for script, length in _WORD_LENGTHS.items():
            rest, runs = _runs_of(script).subn(" ", text)
            estimate += (len(text) - len(rest) + runs) / length
            text = rest
    # Without ASCII punctuation nearly every word is alphanumeric, and needs no pattern.
    words = text.encode(errors="replace").translate(None, _PUNCTUATION).decode().split()
    symbols = sum(not _ALPHANUMERIC.search(word) for word in filterfalse(str.isalnum, words))
    return len(words) - symbols + (max(1, round(estimate)) if estimate else 0)


def unspaced(character: str) -> bool:
    """Say whether a character belongs to a script that puts no spaces between words."""
    if not _MAYBE_UNSPACED.match(character):
        return False
    return any(_runs_of(script).match(character) for script in _WORD_LENGTHS)


def in_word(character: str) -> bool:
    """Say whether a word that touches this character must go on through it."""
    if not character or unspaced(character):
        return False
    return character.isalnum() or unicodedata.category(character).startswith("M")


@cache
def _runs_of(script: str) -> re.Pattern[str]:
    # Compiled on first use: these wide classes would slow every start-up.
    return re.compile(f"[{script}]+")


def ends_with_question(text: str) -> bool:
    """Say whether the last sentence asks, looking behind closing marks and emphasis."""
    end = text.rstrip().rstrip(_CLOSING + " \t\r\n\xa0\u202f\u200e\u200f!！")[-2:]
    # Greek asks with a semicolon, and formal Japanese with a particle and a full stop.
    greek = end.endswith(";") and any("\u0370" <= c <= "\u03ff" for c in text[-40:])
    return greek or end.endswith((*"?？؟\u037e⁇⁈⁉‽፧", "か。"))


def count_sentences(text: str) -> int:
    """Count sentences. An abbreviation, a decimal point or a file name ends none."""
    return sum(1 for _ in sentence_ends(text))


def sentence_ends(text: str) -> Iterator[int]:
    """Yield the offset just after each sentence. A paragraph or list item ends one too."""
    prose, start = mask_code(text), 0
    for end in _SENTENCE_END.finditer(prose):
        if not _ALPHANUMERIC.search(prose, start, end.start()):
            start = end.end()
        elif not _goes_on(prose, end):
            yield (start := end.end())
    if _ALPHANUMERIC.search(prose, start):
        yield len(text)


def _goes_on(prose: str, end: re.Match[str]) -> bool:
    if end[0][0] not in ".!?…":
        return False
    before = prose[max(0, end.start() - 16) : end.start()]
    following = found[1] if (found := _NEXT.match(prose, end.end())) else ""
    if end[0] != ".":
        return following.islower()
    if _ABBREVIATION.search(before) or _INITIAL.search(before):
        return True
    if following.islower():
        # A sentence may begin with a name such as `pip`, so only a known short form goes on.
        return before.lower().endswith(("etc", " al", ".m", "inc", "ltd", "incl", "resp", "esp"))
    return following.isdigit() and bool(_BEFORE_A_NUMBER.search(before))


def missing_sections(text: str, headings: Iterable[str]) -> list[str]:
    """List the `headings` that are absent from `text` or have nothing under them.

    A heading may be of any level, a bold line or a label, numbered, and in any letter case.
    """
    wanted = {heading: _title(heading) for heading in headings}
    titles = set(wanted.values())
    filled: set[str] = set()
    waiting: dict[str, int] = {}
    done = 0
    for start, end, level, written in sorted(_headings(mask_code(text, inline=False))):
        # "Risks: what could go wrong" and "Risks (three)" are both the section "Risks".
        names = {_title(written), _title(re.split(r"[:：(—–]| - ", written)[0])} & titles
        if level > 6 and not names:
            continue
        if _ALPHANUMERIC.search(text, done, start):
            filled.update(waiting)
        waiting = {name: depth for name, depth in waiting.items() if depth < level}
        waiting |= dict.fromkeys(names, level)
        done = end
    if _ALPHANUMERIC.search(text, done):
        filled.update(waiting)
    return [heading for heading, title in wanted.items() if title not in filled]


def _headings(prose: str) -> Iterator[tuple[int, int, int, str]]:
    """Yield start, end, level and title. Labels rank below every real heading."""
    for found in HEADING.finditer(prose):
        title = found["title"] or ""
        yield found.start(), _title_end(found, "title"), len(found["marks"]), title
    for found in _LABEL.finditer(prose):
        if found["plain"]:
            yield found.start(), found.end(), 7, found["plain"]
        elif (
            found["colon"]
            or re.search(r"[:：]|\.\Z", found["strong"])
            or re.match(r"[ \t\r]*(?:\n|\Z|[—–-])", prose[found.end() : found.end() + 8])
        ):
            yield found.start(), _title_end(found, "strong"), 7, found["strong"]


def _title_end(found: re.Match[str], group: str) -> int:
    # In "## Confidence: high" the section's content stands on the heading's own line.
    colon = re.search("[:：]", found[group] or "")
    return found.start(group) + colon.end() if colon else found.end()


def _title(heading: str) -> str:
    plain = unicodedata.normalize("NFKC", heading[:300]).casefold().replace("&", " and ")
    return " ".join(re.findall(r"[^\W_]+", _NUMBERING.sub("", plain)))


def find_phrases(text: str, phrases: Iterable[str]) -> list[str]:
    """List the `phrases` that the author uses, as whole words, outside quotations and code."""
    wanted = [phrase for phrase in phrases if phrase.strip()]
    whole = _fold(text) if wanted else ""
    present = [phrase for phrase in wanted if _fold(phrase) in whole]
    if not present:
        return []
    prose, parts, done = mask_code(text), [], 0
    for start, end in quoted_spans(text):
        parts.append(prose[done:start])
        done = end
    own = _fold("\0".join([*parts, prose[done:]]))
    return [phrase for phrase in present if _has_words(own, _fold(phrase))]


def _fold(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").replace("*", "").split())


def _has_words(text: str, words: str) -> bool:
    at = text.find(words)
    while at >= 0:
        end = at + len(words)
        edges = text[at - 1 : at + 1] if at else "", text[end - 1 : end + 1]
        if not any(len(edge) == 2 and all(map(in_word, edge)) for edge in edges):
            return True
        at = text.find(words, at + 1)
    return False


def slug(text: str, limit: int = 48) -> str:
    """Make a non-empty file name of lower-case letters, digits and hyphens, in any script.

    `limit` counts UTF-8 bytes, as file systems do.
    """
    kept = ""
    for character in unicodedata.normalize("NFKD", text[:4096]).lower():
        if unicodedata.category(character) in ("Mn", "Mc"):
            # Latin reads well without its accents, but other scripts' marks are their vowels.
            if not kept[-1:].isascii() and "VARIATION" not in unicodedata.name(character, ""):
                kept += character
        elif character not in "'’":
            kept += character if character.isalnum() else " "
    whole = unicodedata.normalize("NFC", "-".join(kept.split()))
    short = whole.encode()[:limit].decode(errors="ignore")
    if whole[len(short) :][:1] not in ("", "-") and short.rfind("-") > len(short) // 2:
        short = short.rpartition("-")[0]
    return short.rstrip("-") or "debate"[: max(limit, 1)]


def excerpt(text: str, max_tokens: int) -> str:
    """Fit `text` into `max_tokens` by leaving out its middle, and say so in its place.

    The mark is always there, even when `max_tokens` is too small to hold it.
    """
    if estimate_tokens(text) <= max_tokens:
        return text

    def keeping(size: int, tidy: bool = False) -> str:
        head, tail = text[: size - size // 3], text[len(text) - size // 3 :]
        if tidy:
            head = head[: cut if (cut := head.rfind(" ", -30)) > 0 else None].rstrip()
            tail = tail[tail.find(" ", 0, 30) + 1 :].lstrip()
        left_out = len(text) - len(head) - len(tail) if tidy else len(text)
        return f"{head}\n\n[... {left_out:,} characters left out ...]\n\n{tail}"

    sizes = range(1, min(len(text), max_tokens * 4))
    size = bisect_left(sizes, True, key=lambda size: estimate_tokens(keeping(size)) > max_tokens)
    return keeping(size, tidy=True).strip("\n")


def shorten(text: str, limit: int) -> str:
    """Cut `text` to `limit` words, at a sentence's end where that keeps half of them."""
    if count_words(text) <= limit:
        return text
    reach = 64
    while count_words(text[:reach]) <= limit and reach < len(text):
        reach *= 2
    size = bisect_left(range(1, reach + 1), True, key=lambda n: count_words(text[:n]) > limit)
    end = max((end for end in sentence_ends(text[: size + 1]) if end <= size), default=0)
    if end and count_words(text[:end]) * 2 >= limit:
        return text[:end].rstrip() + " …"
    return text[:size].rstrip(' \t\r\n,;:-—–([*_#>"“') + "…"

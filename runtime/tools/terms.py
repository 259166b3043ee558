"""The terms that a text is found by, in any script."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import chain

from runtime.documents.notation import RAISED_DIGITS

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
# Not the 2 of m², which is also written m2.
_RAISED = re.compile(rf"(?:(?<=\d)|(?<=\w{{3}}))(?=[{RAISED_DIGITS}])(?<![{RAISED_DIGITS}])")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")


class _Known(dict[str, list[str]]):
    """The terms of short words, which come again and again."""

    def __missing__(self, word: str) -> list[str]:
        found = _terms(word)
        if len(word) <= 40 and len(found) <= 6:
            if len(self) >= 100_000:
                self.clear()
            self[word] = found
        return found


_KNOWN = _Known()


def terms(text: str) -> Iterator[str]:
    return chain.from_iterable(map(_KNOWN.__getitem__, _WORD.findall(text)))


def _terms(word: str) -> list[str]:
    """What a word is found by: itself, an identifier's parts, or pairs of unspaced characters."""
    if not word.isascii():
        # A power or a note mark stands apart: 10⁶ is 10^6 and not 106, and "seat³" is "seat".
        if len(apart := _RAISED.split(word)) > 1:
            return [term for part in apart for term in _terms(part)]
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

"""Text that the journal stores once, however many events and prompts carry it."""

import hashlib
import re
from collections.abc import Iterator
from weakref import WeakValueDictionary

_SURROGATE = re.compile("[\ud800-\udfff]")

LONG = 250_000
"""Characters, beyond which work on a text is too slow for the event loop, or to do twice."""

STRETCH = 16_000
"""Characters, which one call into C may take while the event loop waits."""


def stretches(text: str) -> Iterator[str]:
    """Parts that join to `text`: one, unless it is `LONG`. Each later one begins with its break.

    No other thread runs during a call into C, such as a search, so none should span a long text.
    """
    start = 0
    while len(text) > LONG and len(text) - start > 2 * STRETCH:
        low, high = start + STRETCH, start + 2 * STRETCH
        breaks = (text.find(mark, low, high) for mark in ("\n\n", "\n", ". ", " "))
        end = next((at for at in breaks if at >= 0), high)
        yield text[start:end]
        start = end
    yield text[start:] if start else text


def wellformed(text: str) -> str:
    """Replace lone surrogates, which no encoder accepts, with U+FFFD."""
    if not text.isascii():
        try:
            for stretch in stretches(text):
                stretch.encode()  # Several times faster than a search.
        except UnicodeEncodeError:
            return _SURROGATE.sub("\ufffd", text)
    return text


LEAN = 0.75
"""`estimate_tokens` errs high: a tokenizer may count this share of what it does."""


def estimate_tokens(text: str) -> int:
    """Guess a token count without a tokenizer, erring high for prose in any script."""
    if isinstance(text, Text):
        return text.tokens
    if text.isascii():
        return _tokens(len(text), len(text))
    return _tokens(*_measured(text))


def fitting_length(text: str, max_tokens: int) -> int:
    """How many of its first characters `estimate_tokens` counts as `max_tokens` at most."""
    fits, too_long, sizes = 0, len(text) + 1, (0, 0)
    while too_long - fits > 1:
        middle = (fits + too_long) // 2
        longer = _measured(text[fits:middle], *sizes)
        if _tokens(*longer) <= max_tokens:
            fits, sizes = middle, longer
        else:
            too_long = middle
    return fits


def utf8_size(text: str) -> int:
    return _measured(text)[1]


def _measured(text: str, narrow: int = 0, size: int = 0) -> tuple[int, int]:
    """Its ASCII characters and its bytes, added to those of a text before it."""
    for stretch in stretches(text):
        narrow += len(stretch.encode("ascii", "ignore"))
        size += len(stretch.encode("utf-8", "replace"))
    return narrow, size


def _tokens(narrow: int, size: int) -> int:
    return narrow * 2 // 7 + (size - narrow) // 2 + 1


class Text(str):
    """A well-formed string that is held, hashed and measured once in a process.

    The journal writes a `Text` out where it first appears and refers to it afterwards.
    """

    __slots__ = ("__weakref__", "digest", "tokens")
    digest: bytes
    tokens: int

    def __new__(cls, text: str = "") -> "Text":
        if type(text) is cls:
            return text
        text, hashed = wellformed(text), hashlib.blake2b(digest_size=16)
        for stretch in stretches(text):
            hashed.update(stretch.encode())
        digest = hashed.digest()
        if (held := _HELD.get(digest)) is None:
            held = super().__new__(cls, text)
            held.digest, held.tokens = digest, estimate_tokens(text)
            _HELD[digest] = held
        return held


# Prompts repeat most of their blocks, within a debate and across those of a server.
_HELD: WeakValueDictionary[bytes, Text] = WeakValueDictionary()

EMPTY = Text()

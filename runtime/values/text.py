"""Text that the journal stores once, however many events and prompts carry it."""

import hashlib
import re
from weakref import WeakValueDictionary

_SURROGATE = re.compile("[\ud800-\udfff]")


def wellformed(text: str) -> str:
    """Replace lone surrogates, which no encoder accepts, with U+FFFD."""
    if not text.isascii():
        try:
            text.encode()  # Several times faster than a search.
        except UnicodeEncodeError:
            return _SURROGATE.sub("\ufffd", text)
    return text


LEAN = 0.75
"""`estimate_tokens` errs high: a tokenizer may count this share of what it does."""


def estimate_tokens(text: str) -> int:
    """Guess a token count without a tokenizer, erring high for prose in any script."""
    if text.isascii():
        return len(text) * 2 // 7 + 1
    narrow = len(text.encode("ascii", "ignore"))
    return narrow * 2 // 7 + (len(text.encode("utf-8", "replace")) - narrow) // 2 + 1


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
        text = wellformed(text)
        digest = hashlib.blake2b(text.encode(), digest_size=16).digest()
        if (held := _HELD.get(digest)) is None:
            held = super().__new__(cls, text)
            held.digest, held.tokens = digest, estimate_tokens(text)
            _HELD[digest] = held
        return held


# Prompts repeat most of their blocks, within a debate and across those of a server.
_HELD: WeakValueDictionary[bytes, Text] = WeakValueDictionary()

EMPTY = Text()

"""Text that the journal stores once, however many events and prompts carry it."""

import hashlib
import re
from functools import cached_property

_SURROGATE = re.compile("[\ud800-\udfff]")


def wellformed(text: str) -> str:
    """Replace lone surrogates, which no encoder accepts, with U+FFFD."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def estimate_tokens(text: str) -> int:
    """Guess a token count without a tokenizer, erring high for prose in any script."""
    if text.isascii():
        return len(text) * 2 // 7 + 1
    narrow = len(text.encode("ascii", "ignore"))
    return narrow * 2 // 7 + (len(text.encode("utf-8", "replace")) - narrow) // 2 + 1


class Text(str):
    """A well-formed string that is hashed and measured at most once.

    The journal writes a `Text` out where it first appears and refers to it afterwards.
    """

    def __new__(cls, text: str = "") -> "Text":
        return text if type(text) is cls else super().__new__(cls, wellformed(text))

    @cached_property
    def digest(self) -> bytes:
        return hashlib.blake2b(self.encode(), digest_size=16).digest()

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(self)


EMPTY = Text()

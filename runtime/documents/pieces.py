"""Long text cut into pieces that fit a model, at the largest boundary that will do."""

import re
from collections.abc import Iterator

from runtime.values.text import estimate_tokens, fitting_length

# Each matches up to the last boundary of its kind: paragraph, line, sentence, word.
_BOUNDARIES = tuple(
    re.compile(f"(?s:.*)(?:{boundary})")
    for boundary in (r"\n[ \t]{0,80}\n", r"\n", r"[.!?؟।][\"'”’)]?\s|[。！？]", r"\s")
)


def split(text: str, max_tokens: int) -> list[str]:
    """Pieces that join to `text`, each of at most `max_tokens` or else of one character."""
    return list(each_piece(text, max_tokens))


def each_piece(text: str, max_tokens: int) -> Iterator[str]:
    start = 0
    while start < len(text):
        yield (piece := take(text, max_tokens, start))
        start += len(piece)


def take(text: str, max_tokens: int, start: int = 0) -> str:
    """The first piece of `text[start:]`."""
    if max_tokens < 1:
        raise ValueError("max_tokens must be at least 1")
    # No text has more than 3.5 characters a token, so nothing longer can fit.
    window = text[start : start + max_tokens * 7 // 2 - 1 + max_tokens % 2]
    if estimate_tokens(window) > max_tokens:
        window = window[: max(fitting_length(window, max_tokens), 1)]
    if start + len(window) < len(text):
        for boundary in _BOUNDARIES:
            # A boundary near the start would make a scrap of a piece, and the work quadratic.
            if found := boundary.match(window, len(window) // 4):
                return window[: found.end()]
    return window

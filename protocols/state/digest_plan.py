"""When documents give way to digests, and how long those may be."""

from collections.abc import Sequence

from msgspec import Struct

from runtime.values.brief import Document
from runtime.values.setup import LEAD, Setup

WHOLE_UP_TO = 48_000
"""Estimated tokens: about 50 pages."""

DIGEST_WORDS = 500


class DigestPlan(Struct, frozen=True):
    words: int
    tokens: int
    """The room for one digest. A document that fits it stays whole."""
    piece: int
    """The tokens that the lead reads in one call."""


def plan_digests(documents: Sequence[Document], setup: Setup) -> DigestPlan | None:
    """None when the documents take at most a quarter of the smallest context, and 50 pages."""
    specs = (*setup.models.values(), *setup.agents.values())
    room = min(WHOLE_UP_TO, min(setup.profiles[spec].context for spec in specs) // 4)
    if sum(document.text.tokens for document in documents) <= room:
        return None
    tokens = max(min(room // len(documents), 2 * DIGEST_WORDS), 60)
    piece = min(setup.profiles[setup.models[LEAD]].context // 2, 100_000)
    return DigestPlan(tokens // 2, tokens, piece)

"""When documents give way to digests, and how long those may be."""

from collections.abc import Sequence

from msgspec import Struct

from runtime.protocols.language.schema import DOCUMENTS, restore
from runtime.values.brief import Document
from runtime.values.parent import Earlier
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


def _room(setup: Setup) -> int:
    """A quarter of the smallest context, and at most 50 pages."""
    specs = (*setup.models.values(), *setup.agents.values())
    return min(WHOLE_UP_TO, min(setup.profiles[spec].context for spec in specs) // 4)


def fits_whole(documents: Sequence[Document], setup: Setup) -> bool:
    return sum(document.text.tokens for document in documents) <= _room(setup)


def plan_digests(documents: Sequence[Document], setup: Setup) -> DigestPlan | None:
    """None when every reader can have its documents whole, and for a diff: no digest shows one."""
    if setup.brief.change:
        return None
    protocol = restore(setup.protocol)
    readers = {s for phase in protocol.phases if DOCUMENTS in phase.sees for s in phase.speakers}
    # With no reader in the protocol, or with cases to draft, the lead may still read them all.
    readers |= {LEAD} if protocol.intake.cases or not readers else set()
    shares = ([each for each in documents if protocol.gives(s, each.name)] for s in readers)
    if all(fits_whole(share, setup) for share in shares):
        return None
    tokens = max(min(_room(setup) // len(documents), 2 * DIGEST_WORDS), 60)
    piece = min(setup.profiles[setup.models[LEAD]].context // 2, 100_000)
    return DigestPlan(tokens // 2, tokens, piece)


def earlier_digest(document: Document, setup: Setup) -> Earlier | None:
    """The one that a follow-up's parent has paid for."""
    earlier = setup.follows.earlier if setup.follows else ()
    return next((it for it in earlier if (it.kind, it.name) == ("digest", document.name)), None)


def is_digested(document: Document, plan: DigestPlan, setup: Setup) -> bool:
    """A follow-up reads its parent's documents as the parent did, and new ones whole if it can."""
    if setup.follows:
        return bool(earlier_digest(document, setup)) or not fits_whole([document], setup)
    return document.text.tokens > plan.tokens

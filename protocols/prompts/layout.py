"""How a speaker's memory is laid before it: in what order, and under which names."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import groupby

from runtime.journal.events import Item
from runtime.protocols.state.jobs import Job, StepContext
from runtime.text.words import shorten
from runtime.values.calls import Block
from runtime.values.setup import LEAD
from runtime.values.text import Text

DOCUMENT_KINDS = ("document", "digest")
BRIEF_KINDS = ("question", "constraint", *DOCUMENT_KINDS, "case")
_NOTICE_WORDS = 80


def _drawn(*parts: object) -> bytes:
    """A sort key that the same parts always give, on any Python."""
    return hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest()


class Anonymizer:
    """Hides the debaters' names behind aliases, in labels and in the text itself.

    With no aliases it changes nothing.
    """

    def __init__(self, stage: StepContext, job: Job) -> None:
        protocol = stage.protocol
        hidden = protocol.debaters if job.phase.anonymous or job.purpose == "audit" else ()
        drawn = sorted(hidden, key=lambda seat: _drawn(stage.setup.seed, "alias", seat))
        self.aliases = {seat: f"Participant {number}" for number, seat in enumerate(drawn, 1)}
        self._titles = {alias: protocol.title(seat) for seat, alias in self.aliases.items()}
        self._by_name = {
            name.lower(): alias
            for seat, alias in self.aliases.items()
            for name in (seat, seat.replace("_", " "), protocol.title(seat))
            if len(name) > 2  # A seat called "a" cannot be told from the word.
        }

    def name(self, seat: str) -> str:
        return self.aliases.get(seat, seat)

    def hide(self, text: str) -> str:
        if not self._by_name:
            return text
        names = "|".join(map(re.escape, sorted(self._by_name, key=len, reverse=True)))
        return re.sub(rf"(?i)\b(?:{names})\b", lambda m: self._by_name.get(m[0].lower(), ""), text)

    def reveal(self, text: str) -> str:
        if not self.aliases:
            return text
        return re.sub(r"Participant \d+", lambda m: self._titles.get(m[0], m[0]), text)


def arranged(memory: Iterable[Item], stage: StepContext, job: Job) -> tuple[list[Item], list[Item]]:
    """What other seats hold too, then what is this seat's alone. Each item comes once.

    Both keep the order of delivery, so that a later prompt begins with an earlier one.
    """
    shared: dict[str, Item] = {}
    private: dict[str, Item] = {}
    for item in memory:
        if item.recipient and job.seat in (item.recipient, item.author):
            private.setdefault(item.id, item)
        else:
            shared.setdefault(item.id, item)
    own = [item for item in private.values() if item.id not in shared]
    return _ordered(shared.values(), stage, job), _ordered(own, stage, job)


def _ordered(items: Iterable[Item], stage: StepContext, job: Job) -> list[Item]:
    """Shuffling and the audit's reversal move turns only within their own round."""
    ordered: list[Item] = []
    for (phase, _), group in groupby(items, lambda item: (item.phase, item.round)):
        turns = list(group)
        if phase and job.phase.shuffle:
            turns.sort(key=lambda item: _drawn(stage.setup.seed, job.seat, item.id))
        ordered += reversed(turns) if phase and job.purpose == "audit" else turns
    return ordered


def blocks(
    item: Item, anonymizer: Anonymizer, notices: Mapping[str, Sequence[str]], *, marks: bool
) -> list[Block]:
    """An item as fenced material. Its marks get a fence of their own, which no turn can forge."""
    if item.kind != "turn":
        unread = notices.get(item.name, ()) if item.kind in DOCUMENT_KINDS else ()
        notice = shorten(" ".join(unread), _NOTICE_WORDS)
        return [Block(label(item.kind, name=item.name, notice=notice), item.text)]
    opening = label(
        "turn",
        author=anonymizer.name(item.author),
        phase=item.phase,
        round=str(item.round) if item.round > 1 else "",
        to="" if item.recipient == LEAD else anonymizer.name(item.recipient),
        name=anonymizer.hide(item.name),
    )
    shown = [Block(opening, Text(anonymizer.hide(item.text)))]
    if marks and item.marks:
        shown.append(
            Block(label("note", name="on the turn above"), Text(anonymizer.hide(item.marks)))
        )
    return shown


def label(tag: str, **attributes: str) -> Text:
    pairs = (f' {k}="{escape(" ".join(v.split()))}"' for k, v in attributes.items() if v)
    return Text(tag + "".join(pairs))

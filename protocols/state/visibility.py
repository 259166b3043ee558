"""What the lead hands a speaker with a cue."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from runtime.journal.events import Item, Message
from runtime.protocols.checks.evidence import marks
from runtime.protocols.state.digest_plan import fits_whole
from runtime.protocols.state.items import numbered
from runtime.protocols.state.jobs import StepContext
from runtime.protocols.state.state import DebateState, Turn
from runtime.values.brief import Brief, Document
from runtime.values.parent import EARLIER
from runtime.values.setup import EVERYONE, LEAD
from runtime.values.text import EMPTY, Text

_ANSWERED = "The user's note replies. What it leaves open is unknown: say so where it matters."
_UNANSWERED = "The user did not answer. Each is unknown: where it matters, say what you assume."


def fixed(brief: Brief) -> list[Item]:
    """What every call gets: the question and the constraints."""
    constraints = [Text(constraint) for constraint in brief.constraints]
    return [
        Item("question", "question", Text(brief.question)),
        *(Item(f"constraint/{text.digest.hex()[:8]}", "constraint", text) for text in constraints),
    ]


def whole(document: Document) -> Item:
    return Item(f"document/{document.name}", "document", document.text, name=document.name)


def as_cases(brief: Brief) -> list[Item]:
    numbered = enumerate(brief.cases, 1)
    return [Item(f"case/{n}", "case", Text(case.text), name=case.name) for n, case in numbered]


def mail(message: Message) -> tuple[Item, ...]:
    """What a delivered message adds to its holder's memory."""
    if message.kind != "turn":
        return message.items
    recipient = "" if message.recipient == EVERYONE else message.recipient
    return (_item(Turn.of(message), recipient),)


def unheard(items: Sequence[Item], held: Sequence[Message]) -> tuple[Item, ...]:
    """Those of `items` that a seat with this mail has not had."""
    had = {item.id for message in held for item in message.items}
    had.update(m.key for m in held if m.kind == "turn" and m.recipient != LEAD)
    return tuple({item.id: item for item in items if item.id not in had}.values())


def _item(turn: Turn, recipient: str, found: Text = EMPTY) -> Item:
    return Item(
        turn.key, "turn", turn.text, "", turn.phase, turn.round, turn.author, recipient, found
    )


def in_view(
    reader: str, context: StepContext, documents: Sequence[Item], state: DebateState
) -> list[Item]:
    """All that `reader` may see in this step. `documents` has digests in place of long ones."""
    sees = context.step.phase.sees
    items = fixed(context.brief)
    if "documents" in sees:
        items += _documents(reader, context, documents)
    if "cases" in sees:
        items += as_cases(context.brief)
    # What a fork has added goes to everyone, as a constraint does.
    at_intake = {item.name for item in documents}
    items += (whole(each) for each in context.documents_of(reader) if each.name not in at_intake)
    items += [*_earlier(reader, context), *_asked(state), *state.notes]
    for entry in sees:
        if not entry.startswith(f"{EARLIER}:"):
            items += _seen(entry, reader, context, state)
    return items


def _earlier(reader: str, context: StepContext) -> Iterator[Item]:
    """What a follow-up has of its parent. The user's notes still bind everyone."""
    judging, sees = not context.protocol.debates(reader), context.step.phase.sees
    for it in context.setup.follows.earlier if context.setup.follows else ():
        named = it.kind == "turn" and it.is_named_in(sees)
        if it.kind == "note" or (named and reader not in it.hidden_from):
            own = LEAD if it.hidden_from and reader == it.author else ""
            about = (it.name, it.phase, it.round, it.author, it.recipient or own)
            yield Item(it.id, it.kind, it.text, *about, it.marks if judging else EMPTY)


def _documents(reader: str, context: StepContext, documents: Sequence[Item]) -> Sequence[Item]:
    """A seat with only some of the documents reads them whole, if they alone would fit."""
    at_intake = {item.name for item in documents}
    own = [each for each in context.documents_of(reader) if each.name in at_intake]
    if len(own) == len(documents):
        return documents
    if context.brief.change or fits_whole(own, context.setup):
        return [whole(document) for document in own]
    return [item for item in documents if context.protocol.gives(reader, item.name)]


def _asked(state: DebateState) -> Iterator[Item]:
    """The questions put to the user. They are the lead's words, so they are no note."""
    noted = {note.id for note in state.notes}
    for gate, questions in state.asked.items():
        outcome = _ANSWERED if f"note/{gate}" in noted else _UNANSWERED
        text = Text(f"{numbered(questions)}\n\n{outcome}")
        yield Item(f"asked/{gate}", "turn", text, "questions put to the user", author=LEAD)


def _seen(entry: str, reader: str, context: StepContext, state: DebateState) -> Iterator[Item]:
    protocol = context.protocol
    judging = not protocol.debates(reader)
    scope, _, name = entry.rpartition(":")
    if entry == "scrapped":
        turns = state.scrapped if judging else []
        yield from (replace(_item(turn, ""), name="scrapped") for turn in turns)
    if name not in state.phases:
        return
    phase, said = protocol.phases[protocol.index(name)], state.phases[name]
    if scope == "peers":
        subjects = protocol.subjects
        peers = {seat for seat in protocol.seats if subjects.get(seat) == subjects.get(reader)}
        turns = [turn for turn in said.turns if turn.author in peers]
        said = replace(said, turns=turns, items=tuple(i for i in said.items if i.author in peers))
    if scope == "pruned":
        for item in said.pruned:
            yield replace(item, name=f"{item.name} (pruned by the user)", recipient="")
    elif scope == "reasons":
        for item in (item for item in said.pruned if item.marks):
            yield Item(f"reason/{item.id}", "note", item.marks, "on taking a point off the agenda")
    elif phase.items and scope == "own":
        yield from (item for item in said.items if item.recipient == reader)
        if (seat := protocol.seats.get(reader)) and seat.item and seat.each_of == name:
            yield replace(said.items[seat.item - 1], recipient=reader)
    elif phase.items:
        for item in said.items:
            owner = protocol.title(item.recipient)
            name = item.name if owner in item.name else f"{item.name} (for {owner})"
            yield replace(item, name=name, recipient="")
    else:
        for turn in said.last if phase.gate and phase.gate.redo else said.turns:
            # A DM stays between its two ends and those who judge, whatever `sees` lists.
            private = scope == "own" or (phase.direct and not judging)
            if not private or reader in (turn.author, turn.recipient):
                recipient = turn.recipient if phase.direct else LEAD if private else ""
                yield _item(turn, recipient, marks(turn) if judging else EMPTY)

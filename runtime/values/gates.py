"""Gates: the points where a debate asks its user. One schema serves every interface."""

from typing import Literal

from msgspec import Struct

from runtime.values.brief import Document
from runtime.values.errors import InputError
from runtime.values.text import Text

GateKind = Literal["confirm", "edit", "select", "note"]
GatePolicy = Literal["ask", "auto", "pause"]
Offer = Literal["edits", "deselect", "redo", "documents"]


class GateItem(Struct, frozen=True):
    """Something to approve, edit or deselect; or an earlier turn to read."""

    id: str
    label: str
    text: Text
    options: tuple[str, ...] = ()
    """When set, an edit must be one of these."""


class Answer(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The user's answer. `Answer()` goes on with everything as proposed."""

    approve: bool = True
    """False ends the debate as declined."""
    note: str = ""
    """A constraint or context, which every later turn gets."""
    edits: dict[str, str] = {}
    """New text, by item id."""
    deselect: dict[str, str] = {}
    """Items to leave out, by id, each with the reason or an empty string."""
    redo: bool = False
    """Have the proposal written again, guided by `note`."""
    documents: dict[str, str] = {}
    """Documents to add to the brief: text by name."""

    @property
    def attached(self) -> tuple[Document, ...]:
        return tuple(Document(name, Text(text)) for name, text in self.documents.items())


class Gate(Struct, frozen=True):
    """A question for the user. Any gate takes `approve` and `note`; `offers` lists the rest."""

    id: str
    kind: GateKind
    question: str
    items: tuple[GateItem, ...] = ()
    default: Answer = Answer()
    turns: tuple[GateItem, ...] = ()
    """The turns behind the question."""
    warning: str = ""
    offers: tuple[Offer, ...] = ()
    keep: int = 0
    """The fewest items that must stay selected."""
    consent: bool = False
    """Never answered automatically unless the user asked for that."""

    def validate(self, answer: Answer) -> None:
        """Raise `InputError` unless `answer` fits this gate."""
        for name in ("edits", "deselect", "redo", "documents"):
            if getattr(answer, name) and name not in self.offers:
                takes = ", ".join(("approve", "note", *self.offers))
                raise InputError(f"Gate {self.id} does not take `{name}`. It takes: {takes}.")
        ids = [item.id for item in self.items]
        for item_id in (*answer.edits, *answer.deselect):
            if item_id not in ids:
                raise InputError(
                    f"Gate {self.id} has no item {item_id!r}. Its items are: {', '.join(ids)}."
                )
        for name, text in (answer.edits | answer.documents).items():
            if not text.strip():
                raise InputError(f"The text for {name!r} is empty. Write some, or leave it out.")
        for item in self.items:
            if item.options and answer.edits.get(item.id, item.text) not in item.options:
                raise InputError(f"{item.label} must be one of: {', '.join(item.options)}.")
        if len(ids) - len(answer.deselect) < self.keep:
            raise InputError(f"Gate {self.id} needs at least {self.keep} item(s) to stay selected.")

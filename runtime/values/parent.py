"""How a fork or a follow-up is tied to the run that it came from."""

import json
from collections.abc import Container
from typing import Any, Literal

from msgspec import Struct

from runtime.values.text import EMPTY, Text

EARLIER = "earlier"

FollowUpKind = Literal["ask", "revisit"]
Part = Literal["record", "positions", "verdict", "detail", "answers", "news"]
"""What `earlier:PART` can name in `sees`. The `record` includes the positions."""


class Parent(Struct, frozen=True, kw_only=True):
    """The run that this one came from, what was changed, and what was reused."""

    id: str
    kind: Literal["fork", "ask", "revisit"]
    at: str = ""
    """The phase at which a fork goes on."""
    changes: tuple[str, ...] = ()
    answer: str = ""
    """The verdict that a follow-up is about."""
    reused_turns: int = 0
    reused_calls: int = 0
    reused_cost: float | None = 0.0
    """A fork's `usage` counts these calls and their cost. A follow-up counts only its own."""

    def __str__(self) -> str:
        return self.summary

    @property
    def summary(self) -> str:
        return {
            "fork": f"A fork of {self.id} at {self.at}",
            "ask": f"A question about {self.id}",
            "revisit": f"A revisit of {self.id}",
        }[self.kind]


class Earlier(Struct, frozen=True, omit_defaults=True):
    """One text that a follow-up takes over from its parent."""

    id: str
    text: Text
    part: Part = "record"
    kind: Literal["turn", "note", "digest"] = "turn"
    name: str = ""
    phase: str = ""
    round: int = 1
    author: str = ""
    recipient: str = ""
    marks: Text = EMPTY
    hidden_from: tuple[str, ...] = ()
    """The seats that never had it, and are not shown it now."""

    def is_named_in(self, sees: Container[str]) -> bool:
        whole = self.part == "positions" and f"{EARLIER}:record" in sees
        return whole or f"{EARLIER}:{self.part}" in sees


class FollowUp(Struct, frozen=True):
    """All that a follow-up needs of its parent, so that its own journal is whole."""

    parent: Parent
    earlier: tuple[Earlier, ...]

    @property
    def detail(self) -> Any:
        """The `detail` of the first debate's verdict, however many revisits lie between."""
        return json.loads(next((it.text for it in self.earlier if it.part == "detail"), "{}"))

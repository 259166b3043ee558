"""What a speaker is asked to write, and what it hands back."""

from typing import Any

from msgspec import Struct

from runtime.journal.events import Item, Purpose, ToolCall
from runtime.protocols.language.schema import Phase, Protocol
from runtime.protocols.state.routing import Step
from runtime.values.brief import Brief, Document
from runtime.values.setup import LEAD, Setup
from runtime.values.text import EMPTY, Text


class StepContext(Struct, frozen=True):
    """How things stand when a step begins."""

    protocol: Protocol
    setup: Setup
    step: Step
    brief: Brief
    debaters: tuple[str, ...]
    """Those who are still in."""
    assigned: dict[str, str] = {}
    """The agent that the lead gave each seat."""
    digested: bool = False
    retry_after: int = 0
    """The run failed at this event, within this step. Bad replies before it no longer count."""
    tool_calls: tuple[ToolCall, ...] = ()
    """Those of earlier steps."""

    def documents_of(self, seat: str) -> tuple[Document, ...]:
        return tuple(each for each in self.brief.documents if self.protocol.gives(seat, each.name))


class CachePlan(Struct, frozen=True):
    """Which parts of a prompt another call shares, and so are worth caching."""

    brief: bool = False
    shared: bool = False
    own: bool = False
    since: tuple[str, ...] = ()
    """For the last call to read a shared part: how the ids begin of the items that have been added
    since it was written. A mark just before them reads it, and writes nothing."""
    own_since: tuple[str, ...] = ()
    """The same, for the seat's own mail."""
    unenforced: bool = False
    """Calls with another schema share the prefix, so the provider should not enforce this one."""


class Job(Struct, frozen=True):
    """One text to write."""

    key: str
    seat: str
    phase: Phase
    task: Text
    purpose: Purpose = "turn"
    recipient: str = LEAD
    cache_plan: CachePlan = CachePlan()
    returned: Text = EMPTY
    """The draft that was sent back, for `problems`."""
    problems: tuple[str, ...] = ()


class Finding(Struct, frozen=True):
    """What a tool returned. `action` is empty for passages that code chose."""

    action: str
    text: Text
    key: str = ""
    """That of the tool call."""


class Draft(Struct, frozen=True):
    """A readable reply that has not been checked yet."""

    text: Text
    fields: dict[str, Any]
    seen: tuple[Item, ...]
    findings: tuple[Finding, ...] = ()
    words: tuple[int, int] | None = None
    """The limits that it was given, which depend on its model."""
    field_limits: bool = True
    """Whether its fields must keep to the protocol's lengths."""
    recipient: str = LEAD
    declared: dict[str, Any] | None = None
    """The fields that its checks added. None if its model is too small to be asked for them."""


class Failure(Struct, frozen=True):
    """No usable reply came. `cause` completes the sentence "There is no turn because ..."."""

    cause: str
    refused: bool = False

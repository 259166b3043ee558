"""One model call, in terms that belong to no provider."""

import hashlib
import re
from typing import Any, Literal

import msgspec
from msgspec import Struct

from runtime.values.text import EMPTY, Text

MAX_REPLY_BYTES = 1_000_000
"""The most that one model reply or tool result may hold."""

DEFAULT_MAX_TOKENS = 16_000

FENCES = ("question", "constraint", "document", "digest", "case", "note", "turn", "passages")
"""The tags that fence material in a prompt."""

_FENCE = re.compile(rf"<(?=\s*/?\s*(?:{'|'.join(FENCES)})\b)", re.IGNORECASE)

Effort = Literal["low", "medium", "high"]


class Block(Struct, frozen=True, array_like=True, gc=False):
    """One piece of a prompt: fenced material, or an instruction when `label` is empty.

    `label` is the inside of the opening tag, such as `document name="notes.md"`.
    """

    label: Text
    body: Text

    def render(self) -> str:
        """The block as a model reads it. Material cannot close its fence or open another."""
        if not self.label:
            return str(self.body)
        tag = self.label.partition(" ")[0]
        return f"<{self.label}>\n{_FENCE.sub('&lt;', self.body)}\n</{tag}>"

    @property
    def tokens(self) -> int:
        return self.label.tokens + self.body.tokens + 6


class Shape(Struct, frozen=True, omit_defaults=True, gc=False):
    """The form that the reply will be checked for, for providers that can enforce it.

    The prompt states the same in words. With a schema only `words` applies: it is then the
    allowance for all the reply's strings together.
    """

    words: tuple[int, int] | None = None
    sections: tuple[str, ...] = ()
    """Each is a `## Heading`, in this order, with text under it."""
    quote_from: tuple[Text, ...] = ()
    """The reply must quote one of these, word for word, in quotation marks."""
    ends_with_question: bool = False


class ToolSpec(Struct, frozen=True):
    """A tool as a model sees it. Protocols grant tools by `group`."""

    name: str
    group: str
    description: Text
    schema: Text
    """The JSON Schema of the arguments, as JSON."""


class ToolUse(Struct, frozen=True):
    id: str
    name: str
    arguments: dict[str, Any]


class ToolResult(Struct, frozen=True, omit_defaults=True):
    text: Text
    failed: bool = False
    fault: str = ""
    """Why it failed, if that was through no mistake of the model's."""


class Usage(Struct, frozen=True, omit_defaults=True, gc=False):
    """Tokens billed. `input` leaves out the two cache counters."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    web_searches: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.web_searches + other.web_searches,
        )

    @property
    def sent(self) -> int:
        """All the input."""
        return self.input + self.cache_read + self.cache_write

    @property
    def total(self) -> int:
        return self.sent + self.output


Stop = Literal["end", "length", "tools", "paused", "refused", "context", "malformed"]
"""Why a reply ended: finished; hit `max_tokens`; wants tool results; wants to be sent back to
go on with a server-side tool; was refused; ran out of context; broke its schema or size limit."""


class Reply(Struct, frozen=True, omit_defaults=True, gc=False):
    """A whole reply. `text` has no white space around it."""

    text: Text
    stop: Stop = "end"
    usage: Usage | None = None
    """None when the provider reported none."""
    tool_uses: tuple[ToolUse, ...] = ()
    native: Text = EMPTY
    """The provider's own content as JSON, where a tool loop must send it back verbatim."""
    refusal: str = ""
    """The provider's category or reason, when it refused."""
    cost: float | None = None
    """US dollars, when the provider itself reported them."""


class ToolRound(Struct, frozen=True):
    """An earlier reply in a tool loop, with one result for each of its tool uses."""

    reply: Reply
    results: tuple[ToolResult, ...]


class Request(Struct, frozen=True, omit_defaults=True, gc=False):
    """A system prompt, one user message made of `blocks`, and the tool loop so far."""

    system: Text
    blocks: tuple[Block, ...]
    schema: Text | None = None
    """The JSON Schema of a typed reply, as JSON. It has no `$ref`, and may have bounds."""
    shape: Shape = Shape()
    max_tokens: int = DEFAULT_MAX_TOKENS
    effort: Effort = "medium"
    tools: tuple[ToolSpec, ...] = ()
    web_search: bool = False
    rounds: tuple[ToolRound, ...] = ()
    tools_closed: bool = False
    """The tool allowance is spent: the tools stay declared, but the reply may not use them."""
    cache: tuple[int, ...] = ()
    """Indexes of up to three blocks that end a prefix which another call will read."""
    unenforced: bool = False
    """A provider whose cache would miss on the schema may state it in the prompt instead."""

    @property
    def enforced_schema(self) -> Text | None:
        return None if self.unenforced else self.schema

    @property
    def prompt(self) -> str:
        """The user message as one string."""
        return "\n\n".join(block.render() for block in self.blocks)

    @property
    def json_schema(self) -> dict[str, Any] | None:
        return msgspec.json.decode(self.schema.encode(), type=dict) if self.schema else None

    @property
    def tokens(self) -> int:
        """An estimate of the whole input."""
        return sum(text.tokens for text in self._texts()) + 6 * len(self.blocks)

    @property
    def digest(self) -> str:
        """Identifies what is asked. The model, the cache marks and the limits are left out."""
        joined = b"".join(text.digest for text in self._texts())
        return hashlib.blake2b(joined, digest_size=8).hexdigest()

    def _texts(self) -> list[Text]:
        texts = [self.system, self.schema or EMPTY]
        for tool in self.tools:
            texts += (tool.description, tool.schema)
        for block in self.blocks:
            texts += (block.label, block.body)
        for past in self.rounds:
            texts += (past.reply.native or past.reply.text, *(r.text for r in past.results))
        return texts


class Speed(Struct, frozen=True):
    """Tokens a second."""

    read: float
    write: float


class Profile(Struct, frozen=True, omit_defaults=True):
    """What a model can do. It is journalled, so that a replay builds the same prompts."""

    context: int
    """Tokens of input and output together."""
    max_output: int
    small: bool = False
    """It follows grammars rather than instructions, and its advice should not be trusted."""
    tools: bool = False
    web_search: bool = False
    speed: Speed | None = None
    """As Moot measured it, when it fitted the debate to the machine."""
    length: float = 1.0
    """The share of a small model's usual turn length that fits the time."""
    unlisted: bool = False
    """Its server lists models, and not this one."""

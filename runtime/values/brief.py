"""The brief: the question and everything that the user hands over with it."""

from msgspec import Struct

from runtime.values.change import Change
from runtime.values.text import Text

SCRUBBED = "[secret removed]"
"""What stands where a secret stood. No program's source is likely to hold it."""


class Document(Struct, frozen=True, omit_defaults=True):
    """A document as text. `name` is unique within its brief, and is what seats cite.

    PDF text carries a `[page N]` line at the start of each page. `notices` says what did not
    survive extraction, such as a page without text.
    """

    name: str
    text: Text
    notices: tuple[str, ...] = ()


class Case(Struct, frozen=True, forbid_unknown_fields=True):
    """A concrete situation that every position must work through."""

    name: str
    context: str = ""
    specifics: str = ""

    @property
    def text(self) -> str:
        return "\n".join(part for part in (self.context, self.specifics) if part)


class Brief(Struct, frozen=True, omit_defaults=True):
    """What is debated. `notices` lists what was left out while reading it, such as files."""

    question: str
    documents: tuple[Document, ...] = ()
    cases: tuple[Case, ...] = ()
    constraints: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    change: Change | None = None

"""What a user can ask of a run.

An option is a field here, the flag and the keyword of the same name, and the code that uses it.
None leaves a choice to the settings, the protocol or, on resuming, the run itself.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, Self

from msgspec import Struct, field
from msgspec.structs import fields, replace

from runtime.documents.upload import Upload
from runtime.values.brief import Case, Document
from runtime.values.gates import GatePolicy


class BriefOptions(Struct, frozen=True, kw_only=True):
    """What is debated, and in which form of the protocol."""

    question: str = ""
    documents: Sequence[str | Path | Upload | Document] = ()
    cases: Sequence[Case | str] = ()
    constraints: Sequence[str] = ()
    file: str | Path | None = field(default=None, name="brief")
    mode: str | None = None
    parameters: Mapping[str, object] = {}
    metadata: Mapping[str, str] = {}
    diff: str | None = None
    """A git range. Empty for the current branch, unless a patch is among the documents."""


class Tuning(Struct, frozen=True, kw_only=True):
    """Who debates, and within what limits. A field that `Setup` has too sets that field."""

    model: str | None = None
    lead_model: str | None = None
    seats: Mapping[str, str] = {}
    fallbacks: Mapping[str, str] = {}
    """By seat: the model that takes over when the seat's own stays down."""
    without: Sequence[str] = ()
    gates: GatePolicy | None = None
    max_redos: int | None = None
    review: bool | None = None
    screen: bool | None = None
    audit: bool | None = None
    budget: float | None = None
    deadline: float | None = None
    seed: int | None = None


class Permissions(Struct, frozen=True, kw_only=True):
    """What a protocol file, a journal or a request cannot permit by itself."""

    allow_models: Sequence[str] = ()
    """Commands and endpoints that a protocol file or a journal may name."""
    root: str | Path | None = None
    allow_checks: Mapping[str, str] = {}
    allow_scripts: str = ""
    """The command that takes a seat's script on standard input."""
    web_search: bool = False


class Output(Struct, frozen=True, kw_only=True):
    """Where a run writes."""

    out: Path | None = None
    """The folder of a new run."""
    repo: str | Path | None = None
    """The repository that gets the files which the protocol exports."""
    commit: bool = False


class Options(Struct, frozen=True, kw_only=True):
    brief: BriefOptions = BriefOptions()
    tuning: Tuning = Tuning()
    permissions: Permissions = Permissions()
    output: Output = Output()

    @classmethod
    def of(cls, **given: Any) -> Self:
        """From options by name, as flags and keywords give them."""
        return cls().but(**given)

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> Self:
        """From all of a command's flags or a call's keywords. None stands for not given."""
        return cls.of(**{name: given[name] for name in NAMES if given.get(name) is not None})

    def but(self, **changes: Any) -> Self:
        """A copy with these options changed."""
        options = self
        for name, value in changes.items():
            group, member = NAMES[name]
            changed = replace(getattr(options, group), **{member: value})
            options = replace(options, **{group: changed})
        return options

    def by_name(self) -> dict[str, Any]:
        """The options that were given: the reverse of `of`."""
        return {
            name: value
            for name, path in NAMES.items()
            if (value := reduce(getattr, path, self)) != reduce(getattr, path, Options())
        }

    @property
    def named_models(self) -> tuple[str, ...]:
        """Every model that these options name. To name one is to permit it."""
        tuning = self.tuning
        seated = (*tuning.seats.values(), *tuning.fallbacks.values())
        named = (tuning.model, tuning.lead_model, *seated, *self.permissions.allow_models)
        return tuple(dict.fromkeys(filter(None, named)))


NAMES = {
    option.encode_name: (group.name, option.name)
    for group in fields(Options)
    for option in fields(group.type)
}
"""For each option, its struct in `Options` and its field there."""

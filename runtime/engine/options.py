"""What a user can ask of a run. Each option mirrors a command-line flag."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from runtime.documents.upload import Upload
from runtime.values.brief import Case, Document
from runtime.values.gates import GatePolicy


class Options(Struct, frozen=True, kw_only=True):
    """None leaves a choice to the settings, the protocol or, on resuming, the run itself."""

    question: str = ""
    documents: Sequence[str | Path | Upload | Document] = ()
    cases: Sequence[Case | str] = ()
    constraints: Sequence[str] = ()
    brief: str | Path | None = None
    mode: str | None = None
    parameters: Mapping[str, object] = {}

    model: str | None = None
    lead_model: str | None = None
    seats: Mapping[str, str] = {}
    fallbacks: Mapping[str, str] = {}
    """By seat: the model that takes over when the seat's own stays down."""
    allow_models: Sequence[str] = ()
    """Commands and endpoints that a protocol file or a journal may name."""
    without: Sequence[str] = ()

    gates: GatePolicy | None = None
    max_redos: int | None = None
    review: bool | None = None
    screen: bool | None = None
    audit: bool | None = None
    budget: float | None = None
    seed: int | None = None

    root: str | Path | None = None
    allow_checks: Mapping[str, str] = {}
    web_search: bool = False

    repo: str | Path | None = None
    """The repository that gets the files which the protocol exports."""
    commit: bool = False

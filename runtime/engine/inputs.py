"""Reading what the user handed over: the protocol and the brief. It blocks, so use a thread."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, BinaryIO, NamedTuple

from runtime.documents.briefs import BriefFile, parse_case, read_brief
from runtime.documents.changes import ReadChange, Split, read_change
from runtime.documents.reading import read_documents
from runtime.documents.toml import encoding_notices
from runtime.engine.options import BriefOptions, Options
from runtime.protocols.language.loading import BUNDLED, beside, load, load_inline, locate
from runtime.protocols.language.schema import MAX_SEATS, Protocol
from runtime.text.names import pick
from runtime.values.brief import Brief, Case, Document
from runtime.values.errors import InputError, concerning
from runtime.values.text import wellformed

MAX_BRIEF = 1_000_000
"""Characters of question, cases and constraints together."""

MAX_METADATA = 16_000
"""Characters of keys and values together."""

ProtocolSource = str | Path | Mapping[str, Any]
"""A bundled name, a path, or the protocol itself: a dictionary, or TOML with a line break in it."""


class Inputs(NamedTuple):
    protocol: Protocol
    brief: Brief
    bundled: bool
    example: bool
    """No question was given, so the brief is the protocol's example."""
    home: Path
    """Where the run folder goes by default: beside the first document, or else here."""
    metadata: Mapping[str, str] = MappingProxyType({})
    repository: Path | None = None
    """The one that the change was read from."""
    asked: bool = True
    """The question is not the protocol's standing one, which needs no screening."""

    def rooted(self, options: Options) -> Options:
        """To ask for a repository's change is to let seats read that repository."""
        return options.but(root=self.repository) if self.repository else options


def read_inputs(
    protocol: ProtocolSource,
    options: Options,
    *,
    stdin: BinaryIO | None = None,
    remote: bool = False,
) -> Inputs:
    """With `remote`, document paths must lie under the permitted root."""
    given, root = options.brief, options.permissions.root
    with encoding_notices() as encodings:
        resolved, path = _protocol(protocol, given)
        with concerning("brief"):
            written = read_brief(given.file) if given.file else BriefFile()
    question = wellformed(given.question or written.question).strip()
    example = not (question or given.file or given.documents or given.cases or remote)
    example = example and not _names_seats(resolved, given)
    if resolved.intake.change and given.diff is not None:
        example = False
    elif given.diff:
        raise InputError(f"{resolved.name} does not read a change to code.", field="diff")
    if example and path and resolved.example:
        written = read_brief(beside(path, resolved.example))
        question = written.question
        for document in written.documents:
            beside(path, str(document))
    asked = bool(question)
    if not (question := question or resolved.intake.question):
        raise InputError(
            'There is no question. Give one with --question "...", or in a brief.', field="question"
        )

    sources = (*written.documents, *given.documents)
    paths = [Path(each) for each in sources if isinstance(each, str | Path) and each != "-"]
    with concerning("documents"):
        if remote and paths and not root:
            raise InputError("This server reads no paths. Send each document's content instead.")
        within = Path(root) if remote and root else None
        documents, notices = read_documents(
            sources, stdin=stdin, root=within, keep_patches=bool(resolved.intake.change)
        )
    with concerning("cases"):
        cases = _cases((*written.cases, *given.cases))
    constraints = constraints_of((*written.constraints, *given.constraints))
    change, repository = None, None
    if rule := resolved.intake.change:
        split = Split(rule.part_tokens, _most_parts(resolved), rule.generated)
        folder = Path(root) if root and not example else None
        change, documents, repository = change_of(given.diff, documents, folder, split, remote)
    brief = Brief(question, documents, cases, constraints, (*encodings, *notices), change)
    if any(seat.for_documents for seat in resolved.seats.values()):
        resolved, _ = _protocol(protocol, given, [each.name for each in brief.documents])
    _check(resolved, brief)
    home = paths[0].absolute().parent if paths and not example else Path.cwd()
    bundled = path is not None and path.resolve().parent == BUNDLED.resolve()
    metadata = _metadata(given.metadata)
    return Inputs(resolved, brief, bundled, example, home, metadata, repository, asked)


def change_of(
    diff: str | None, documents: Sequence[Document], root: Path | None, split: Split, remote: bool
) -> ReadChange:
    """`read_change`, which for a remote client reaches no repository but the root."""
    with concerning("diff" if diff else "documents"):
        if remote and diff is not None and not root:
            raise InputError("This server reads no repository. Send a patch as a document.")
        read = read_change(diff, documents, root, split)
        if remote and root and read.repository not in (None, root.resolve()):
            raise InputError("This server's root is not the top of its repository.")
        return read


def _names_seats(protocol: Protocol, given: BriefOptions) -> bool:
    """Seats for the user's own options would argue them against the example's question."""
    lists = (protocol.params[pick(name, protocol.params, "parameter")] for name in given.parameters)
    listed = {each for value in lists if isinstance(value, tuple) for each in value}
    return any(seat.subject in listed for seat in protocol.seats.values() if seat.subject)


def _most_parts(protocol: Protocol) -> int:
    """As many as leave room for the seats of each."""
    each = sum(seat.for_documents for seat in protocol.seats.values())
    return (MAX_SEATS - len(protocol.seats) + each) // each if each else 1


def _protocol(
    source: ProtocolSource, given: BriefOptions, documents: Sequence[str] | None = None
) -> tuple[Protocol, Path | None]:
    field = "parameters" if given.parameters else "protocol"
    field = field if documents is None else "documents"
    if isinstance(source, Mapping) or (isinstance(source, str) and "\n" in source):
        with concerning(field):
            return load_inline(source, given.mode, given.parameters, documents), None
    with concerning("protocol"):
        path = locate(source)
    with concerning(field):
        return load(path, given.mode, given.parameters, documents), path


def _metadata(given: Mapping[str, str]) -> dict[str, str]:
    if sum(len(key) + len(value) for key, value in given.items()) > MAX_METADATA:
        raise InputError(
            f"The metadata passes the limit of {MAX_METADATA:,} characters. Shorten it.",
            field="metadata",
        )
    return {wellformed(key): wellformed(value) for key, value in given.items()}


def constraints_of(given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (wellformed(each).strip() for each in given))))


def _cases(given: tuple[Case | str, ...]) -> tuple[Case, ...]:
    cases: dict[str, Case] = {}
    for each in given:
        case = parse_case(each) if isinstance(each, str) else each
        parts = (" ".join(case.name.split()), case.context, case.specifics)
        case = Case(*(wellformed(part).strip() for part in parts))
        if not case.name or case.name.casefold() in cases:
            raise InputError(f'Each case needs a name of its own, and "{case.name}" is not one.')
        cases[case.name.casefold()] = case
    return tuple(cases.values())


def _check(protocol: Protocol, brief: Brief) -> None:
    sizes = {
        "question": len(brief.question),
        "cases": sum(len(case.name + case.text) for case in brief.cases),
        "constraints": sum(map(len, brief.constraints)),
    }
    if sum(sizes.values()) > MAX_BRIEF:
        raise InputError(
            "The question, cases and constraints pass the limit of 1 MB. Use documents instead.",
            field=max(sizes, key=lambda name: sizes[name]),
        )
    seen = {entry for phase in protocol.phases for entry in phase.sees}
    for name, given in (("documents", brief.documents), ("cases", brief.cases)):
        if given and name not in seen:
            raise InputError(
                f"Nobody would read the {name}: no phase of {protocol.name} "
                f'has "{name}" in `sees`.',
                field=name,
            )

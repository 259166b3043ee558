"""A follow-up: a child run whose setup holds what it needs of a finished debate's record."""

import glob
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import trio
from msgspec.structs import replace

from runtime.documents.changes import PARTS, Split
from runtime.documents.formats import is_patch
from runtime.documents.git import Git
from runtime.documents.reading import read_documents
from runtime.engine import repository_export
from runtime.engine.inputs import MAX_BRIEF, change_of
from runtime.engine.manager import Hooks, Manager, Running, folder_for, require_unused
from runtime.engine.options import Options
from runtime.engine.revisions import protocol_of
from runtime.engine.run import new_id, started
from runtime.engine.run_index import known_runs
from runtime.engine.saved import SavedRun, read_result
from runtime.journal.events import Message
from runtime.journal.file import FileStore
from runtime.protocols.checks.evidence import marks
from runtime.protocols.language.loading import follow_up
from runtime.protocols.language.schema import MAX_SEATS, Protocol
from runtime.protocols.results.files import MEMO, TRANSCRIPT, workspace
from runtime.protocols.results.record import Record
from runtime.protocols.results.verdict import deciding_turns
from runtime.text.names import pick
from runtime.text.words import excerpt
from runtime.values.brief import Brief, Document
from runtime.values.errors import InputError, MootError, concerning
from runtime.values.parent import Earlier, FollowUp, FollowUpKind, Parent, Part
from runtime.values.result import Result
from runtime.values.setup import EVERYONE, LEAD, SYNTHESIZER, Setup
from runtime.values.text import Text, wellformed
from runtime.workspace.writer import FolderWriter

ASK = "ask"
"""The name of a question's protocol."""

NOTE = "message from the requester"
"""The note is a document, so that it can be quoted and doubted like any other."""

_NOTE_TOKENS = 500
"""How much of the note is said again, next to the task."""

_LASTING = ("answers", "detail")
"""The parts that stay what they are from one revisit to the next."""

_FILES, _ANSWERS = "the verdict", "an earlier answer"
"""These stand in the place of a phase, in prompts and in citations."""


class Unfinished(InputError):
    """The run has no verdict to follow up."""


class Wish(NamedTuple):
    """What the user wants of a follow-up. `text` is the question, or the note if there is one."""

    kind: FollowUpKind
    text: str | None
    seat: str | None = None


class _News(NamedTuple):
    brief: Brief
    added: tuple[Document, ...] = ()
    changes: tuple[str, ...] = ()
    repository: Path | None = None
    """The one that a new change was read from."""


async def prepare(
    manager: Manager,
    parent: Record,
    wish: Wish,
    options: Options,
    answered: Sequence[Result] = (),
    *,
    remote: bool = False,
) -> tuple[Setup, Options]:
    """The follow-up's setup, and the options to run it with. What can be refused is refused here.

    `answered` has the earlier questions about the parent, newest first. With `remote`, paths must
    lie under the root.
    """
    draft = partial(_draft, parent, wish, options, answered, remote)
    setup, repository = await trio.to_thread.run_sync(draft, abandon_on_cancel=True)
    options = options.but(root=repository) if repository else options
    # As on a resume, the journal names models and tools but permits none.
    unamended = Record([replace(started("", setup), seq=1)])
    return await manager.amend(unamended, options, None), options


async def begin(
    manager: Manager, run: SavedRun, wish: Wish, options: Options, hooks: Hooks
) -> Running:
    """Start the follow-up in a folder of its own. A refusal leaves none."""

    def read() -> tuple[Record, list[Result]]:
        parent, answered = Record(run.events), []
        for known in known_runs(run.home):
            if known.about == parent.id:
                with suppress(MootError):
                    answered.append(read_result(known.folder))
        return parent, answered

    parent, answered = await trio.to_thread.run_sync(read)
    setup, options = await prepare(manager, parent, wish, options, answered)
    await repository_export.require_possible(protocol_of(setup), setup.brief.question, options)
    new = new_id()
    folder = options.output.out or folder_for(new, setup, run.home)
    require_unused(folder)
    store = FileStore(folder, create=True)
    return await manager.adopt(
        store, FolderWriter(folder), options, hooks, started(new, setup), folder
    )


def _draft(
    parent: Record, wish: Wish, options: Options, answered: Sequence[Result], remote: bool
) -> tuple[Setup, Path | None]:
    verdict = _verdict_of(parent)
    old, brief, asking = parent.setup, parent.brief, wish.kind == "ask"
    earlier = [*_inherited(parent), *_record(parent), *_answers(answered)]
    present = {n: s for n, s in parent.protocol.seats.items() if n not in parent.state.gone}
    protocol = replace(parent.protocol, seats=present)
    if asking:
        with concerning("seat"):
            seat = pick(wish.seat or SYNTHESIZER, (*present, SYNTHESIZER), "seat")
        protocol = _for_one_call(follow_up(protocol, "ask", {"seat": seat}))
        news = _News(replace(brief, question=_said(wish.text, "question")))
        debated = Text(f"The question that was debated: {parent.brief.question}")
        # It is said again after the record, which is long.
        asked = Text(f"The reader now asks: {news.brief.question}")
        earlier.insert(0, Earlier("question/debated", debated, author=LEAD))
        earlier.append(Earlier("question/asked", asked, "answers", author=LEAD))
    else:
        note = None if wish.text is None else _said(wish.text, "note")
        protocol = follow_up(protocol, "revisit")
        news = _read_news(brief, protocol, note, options, remote)
        protocol = _giving(protocol, news.added)
        # A digest is of the old document, even where a new one has taken its name.
        renewed = {each.name for each in news.added}
        earlier = [it for it in earlier if not (it.kind == "digest" and it.name in renewed)]
        earlier.append(_news(parent, news.added, note))
    models = {name: old.model(name, parent.assigned) for name in old.models}
    # A seat that the follow-up declares for itself takes after the first of its role.
    usual = {"debater": models[parent.protocol.debaters[0]], "judge": models[SYNTHESIZER]}
    seated = {name: models.get(name, usual[seat.role]) for name, seat in protocol.seats.items()}
    lineage = Parent(
        id=parent.id,
        kind=wish.kind,
        changes=news.changes,
        answer=verdict,
        reused_turns=_turns_read(protocol, earlier),
    )
    setup = replace(
        old,
        protocol=protocol.stored(),
        bundled=False,
        brief=news.brief,
        models=seated | {name: models[name] for name in (LEAD, SYNTHESIZER)},
        fallbacks={n: s for n, s in old.fallbacks.items() if n in (*seated, LEAD, SYNTHESIZER)},
        agents={},
        without=(),
        screen=False,
        audit=False,
        max_redos=0 if asking else old.max_redos,
        deadline=None,
        date=datetime.now(UTC).date().isoformat(),
        follows=FollowUp(lineage, tuple(earlier)),
    )
    return setup, news.repository


def _verdict_of(parent: Record) -> str:
    result, follows = parent.result, parent.setup.follows
    if follows and follows.parent.kind == "ask":
        raise InputError(f"That run is a question. Name the debate itself: {follows.parent.id}.")
    if not result.verdict:
        advice = "Start a new one." if result.status == "declined" else "Let it finish first."
        raise Unfinished(f"The debate is {result.status}, and has no verdict yet. {advice}")
    return result.verdict.answer


def _said(text: str | None, what: str) -> str:
    said = wellformed(text or "").strip()
    if not said:
        raise InputError(f"The {what} is empty.", field=what)
    if len(said) > MAX_BRIEF:
        raise InputError(f"The {what} passes the limit of 1 MB. Shorten it.", field=what)
    return said


def _for_one_call(protocol: Protocol) -> Protocol:
    """A tool would take more calls, and bring in what the record lacks."""
    seats = {name: replace(seat, tools=()) for name, seat in protocol.seats.items()}
    return replace(protocol, name=ASK, seats=seats)


def _giving(protocol: Protocol, added: Sequence[Document]) -> Protocol:
    """A seat that was given only some documents gets the new ones too."""
    names = tuple(glob.escape(document.name) for document in added)
    seats = {
        name: seat if seat.documents is None else replace(seat, documents=seat.documents + names)
        for name, seat in protocol.seats.items()
    }
    return replace(protocol, seats=seats)


def _read_news(
    brief: Brief, protocol: Protocol, note: str | None, options: Options, remote: bool
) -> _News:
    """New documents and the note join the brief. A new change takes the old one's place."""
    given, rule, repository = options.brief, protocol.intake.change, None
    root = Path(options.permissions.root) if options.permissions.root else None
    if given.diff is not None and not rule:
        raise InputError(f"{protocol.name} does not read a change to code.", field="diff")
    diff = "" if rule and given.diff is None and not (note or given.documents) else given.diff
    if not (note or given.documents or diff is not None):
        raise InputError("There is nothing new. Give a note or a document.", field="note")
    with concerning("documents"):
        read, notices = read_documents(
            given.documents, root=root if remote else None, keep_patches=bool(rule)
        )
    changes = [f"Added the note “{note}”"] if note else []
    if rule and (diff is not None or any(is_patch(each.name, each.text) for each in read)):
        split = Split(rule.part_tokens, MAX_SEATS, rule.generated)
        change, read, repository = change_of(diff, read, root, split, remote)
        if repository and not root:
            _require_same_project(brief, repository)
        names = {each.name for each in read}
        kept = (d for d in brief.documents if not (d.name in names or d.name.startswith(PARTS)))
        brief = replace(brief, documents=tuple(kept), change=change)
        changes.append(f"Read the change anew: {change.title}.")
        listed = 0
    else:
        listed = len(read)
    with concerning("documents"):
        message = [Document(NOTE, Text(note))] if note else []
        brief, added = with_documents(brief, (*read, *message), notices)
    changes += (f"Added the document {each.name}." for each in added[:listed])
    return _News(brief, added, tuple(changes), repository)


def _require_same_project(brief: Brief, repository: Path) -> None:
    """In another project, the code of every finding would be gone, as if it had been fixed."""
    if brief.change and brief.change.base and not Git(repository).has(brief.change.base):
        raise InputError(
            f"{repository} does not have the code that was reviewed. Run this in that repository, "
            "or name one with --root.",
            field="diff",
        )


def with_documents(
    brief: Brief, new: Sequence[Document], notices: Sequence[str]
) -> tuple[Brief, tuple[Document, ...]]:
    """The brief with more documents, and those under the names that they got in it."""
    documents, more = read_documents(new, had=brief.documents)
    added = documents[len(brief.documents) :]
    return replace(brief, documents=documents, notices=(*brief.notices, *notices, *more)), added


def _news(parent: Record, added: Sequence[Document], note: str | None) -> Earlier:
    names = "".join(f"\n- {document.name}" for document in added)
    text = (
        f"These documents are new since the verdict of {parent.started[:10]}, which was given "
        f"without them:{names}"
    )
    if note:
        text += f"\n\nThe requester writes: {excerpt(note, _NOTE_TOKENS)}"
    return Earlier(f"{parent.id}/news", Text(text), "news", name="what is new", author=LEAD)


def _inherited(parent: Record) -> Iterator[Earlier]:
    """What the parent had from its own parent. It is all history now."""
    for each in parent.setup.follows.earlier if parent.setup.follows else ():
        name = f"{each.name}, since revisited" if each.part == "verdict" else each.name
        yield replace(each, name=name, part=each.part if each.part in _LASTING else "record")


def _record(parent: Record) -> Iterator[Earlier]:
    state, protocol, id = parent.state, parent.protocol, parent.id
    holders, digests = defaultdict[str, set[str]](set), dict[str, Earlier]()
    for message in (event for event in parent.events if isinstance(event, Message)):
        heard = protocol.debaters if message.recipient == EVERYONE else (message.recipient,)
        holders[message.key].update((message.sender, *heard))
        for item in message.items:
            holders[item.id].add(message.recipient)
            if item.kind == "digest":
                digests[item.id] = Earlier(item.id, item.text, kind="digest", name=item.name)
    yield from digests.values()

    def hidden_from(key: str) -> tuple[str, ...]:
        return tuple(seat for seat in protocol.seats if seat not in holders[key])

    phases = {phase.id: phase for phase in protocol.phases}
    public = (t for t in state.transcript if t.recipient in (LEAD, EVERYONE))
    last = {turn.author: turn.key for turn in public if protocol.debates(turn.author)}
    deciding = {turn.key for turn in deciding_turns(protocol, state)}
    for turn in state.transcript:
        said = partial(Earlier, phase=turn.phase, round=turn.round, author=turn.author)
        listed = state.phases[turn.phase]
        if turn.phase in phases and phases[turn.phase].items and turn is listed.turns[-1]:
            # The seats had the items as the user left them, and not as they were proposed.
            for item in (*listed.items, *listed.pruned):
                cut = f", set aside by the user. {item.marks}" if item in listed.pruned else ""
                name, hidden = f"{item.name}{cut}", hidden_from(item.id)
                yield said(f"{id}/{item.id}", item.text, name=name, hidden_from=hidden)
            continue
        part: Part = "positions" if last.get(turn.author) == turn.key else "record"
        if turn.key in deciding and part == "record":
            yield said(f"{id}/{turn.key}", turn.text, "verdict", name="the verdict")
            continue
        recipient = "" if turn.recipient in (LEAD, EVERYONE) else turn.recipient
        yield replace(
            said(f"{id}/{turn.key}", turn.text, part, recipient=recipient),
            marks=marks(turn),
            hidden_from=hidden_from(turn.key),
        )
    for note in state.notes:
        asked = " ".join(state.asked.get(note.id.removeprefix("note/"), ()))
        name = f"{note.name}, who was asked: {asked}" if asked else note.name
        yield Earlier(f"{id}/{note.id}", note.text, kind="note", name=name)
    result, files = workspace(parent)
    if result.verdict and not parent.setup.follows:
        detail = msgspec.json.format(msgspec.json.encode(result.verdict.detail, enc_hook=str))
        name = "the fields of the first verdict"
        yield Earlier(f"{id}/detail", Text(detail.decode()), "detail", name=name, author=LEAD)
    for path in dict.fromkeys((MEMO.path, result.summary)):
        if path in files and path != TRANSCRIPT.path:
            name = f"{path}, as the requester got it"
            text = Text(files[path])
            yield Earlier(f"{id}/{path}", text, "verdict", "turn", name, _FILES, 1, SYNTHESIZER)


def _answers(answered: Sequence[Result]) -> Iterator[Earlier]:
    for result in reversed(answered):
        if result.verdict and result.parent and result.parent.kind == "ask":
            text = Text(f"The reader asked: {result.question}\n\n{result.verdict.answer}")
            [author] = result.verdict.agreement
            yield Earlier(result.id, text, "answers", phase=_ANSWERS, author=author)


def _turns_read(protocol: Protocol, earlier: Sequence[Earlier]) -> int:
    seen = {entry for phase in protocol.phases for entry in phase.sees}
    spoken = (each for each in earlier if each.phase not in ("", _FILES, _ANSWERS))
    return sum(each.is_named_in(seen) for each in spoken)

"""A fork: the start of one run's journal, and a new setup for what follows."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import trio
from msgspec.structs import replace

from runtime.documents.reading import read_documents
from runtime.engine import repository_export
from runtime.engine.follow_up import with_documents
from runtime.engine.manager import Hooks, Manager, Running, folder_for
from runtime.engine.options import Options
from runtime.engine.replay import copy_journal
from runtime.engine.revisions import protocol_of, revise
from runtime.engine.run import new_id
from runtime.engine.saved import SavedRun
from runtime.journal import events as ev
from runtime.journal.file import FileStore
from runtime.journal.points import end_of, steps_named
from runtime.journal.setups import Setups
from runtime.protocols.language.schema import INTAKE, Phase, Protocol
from runtime.protocols.results.record import Record
from runtime.protocols.state.state import DebateState
from runtime.values.errors import InputError, concerning
from runtime.values.setup import Setup
from runtime.workspace.writer import FolderWriter

_STRUCTURE = ("speakers", "to", "order", "output", "items", "scores")
"""What later phases rely on. Prompts and checks of earlier phases may differ: they do not run."""


class Cut(NamedTuple):
    """What a fork keeps of a run."""

    events: list[ev.Event]
    lines: list[bytes]
    setup: Setup
    """What the fork goes on with, before its own changes."""
    phase: str
    """Where it goes on."""
    home: Path
    """Where its folder goes by default: beside the run's."""


def cut(run: SavedRun, at: str | None, *, at_gate: bool = False) -> Cut:
    """Cut before a phase or round; with `at_gate`, where its gate opens. None keeps everything."""
    events = run.events
    if at is None:
        phases = (event.phase for event in reversed(events) if isinstance(event, ev.PhaseStarted))
        kept, phase = len(events), next(phases, INTAKE)
    elif at_gate:
        gate = _gate(events, at)
        kept, phase = gate.seq, gate.phase
    else:
        step = steps_named(events, at)[0]
        kept, phase = step.seq - 1, step.phase
    setups = Setups(events)
    setup = replace(setups[-1], without=setups.at(kept).without)
    return Cut(events[:kept], run.lines[:kept], setup, phase, run.home)


def _gate(events: Sequence[ev.Event], at: str) -> ev.GateOpened:
    gates = [event for event in events if isinstance(event, ev.GateOpened)]
    named = [gate for gate in gates if gate.key == at] or [
        gate
        for step in steps_named(events, at)
        for gate in gates
        if step.seq < gate.seq <= end_of(events, step)
    ]
    if not named:
        others = ", ".join(gate.key for gate in gates) or "none"
        raise InputError(
            f"No gate opened in {at}, so there is none to answer. Its gates: {others}."
        )
    return named[0]


def require_same_past(kept: Cut, new: Protocol) -> None:
    """Refuse a protocol under which what the fork keeps could not have happened."""
    old = protocol_of(kept.setup)
    begun = {event.phase for event in kept.events if isinstance(event, ev.PhaseStarted)}
    past = [phase for phase in old.phases if phase.id in begun]

    def refuse(cause: str, earlier: str) -> InputError:
        return InputError(
            f"The protocol {new.name} differs from the run's before the cut: {cause}. "
            f"Undo that change, or fork with --at {earlier}."
        )

    if past and old.debaters != new.debaters:
        cause = f"its debaters are {', '.join(new.debaters)}, not {', '.join(old.debaters)}"
        raise refuse(cause, past[0].id)
    if past and old.subjects != new.subjects:
        raise refuse("its seats stand for other items", past[0].id)
    for index, phase in enumerate(past):
        if index >= len(new.phases) or new.phases[index].id != phase.id:
            raise refuse(f"its phase {index + 1} is not {phase.id}", phase.id)
        ended = kept.phase not in _loop(old, phase)
        for key in (*_STRUCTURE, *(("rounds", "repeat_from") if ended else ())):
            if _outline(phase, key) != _outline(new.phases[index], key):
                raise refuse(f"the phase {phase.id} has another `{key}`", phase.id)


def _loop(protocol: Protocol, last: Phase) -> tuple[str, ...]:
    """The phases that are repeated together with `last`."""
    ids = protocol.phase_ids
    return ids[ids.index(last.repeat_from or last.id) : ids.index(last.id) + 1]


def _outline(phase: Phase, key: str) -> object:
    if key == "output":
        return {name: (f.type, f.each, bool(f.many), *f.fields) for name, f in phase.output.items()}
    if key == "items":
        return phase.items and (phase.items.source, phase.items.cast)
    return getattr(phase, key)


def _with_documents(kept: Cut, setup: Setup, options: Options) -> Setup:
    if not any("documents" in phase.sees for phase in protocol_of(setup).phases):
        raise InputError(
            'Nobody would read the documents: no phase has "documents" in `sees`.',
            field="documents",
        )
    # Those that came at a gate have names too, though no setup holds them.
    had = DebateState(kept.events).brief(setup)
    with concerning("documents"):
        brief, added = with_documents(had, *read_documents(options.brief.documents))
    documents = (*setup.brief.documents, *added)
    return replace(setup, brief=replace(setup.brief, documents=documents, notices=brief.notices))


async def fork(
    manager: Manager, kept: Cut, options: Options, hooks: Hooks, file: Path | None = None
) -> Running:
    """Go on from a cut, under the protocol in `file` if given. A refusal leaves no folder."""
    base, protocol = kept.setup, None
    if file or options.brief.parameters:
        protocol, bundled, _ = revise(base, file, options.brief.parameters)
        require_same_past(kept, protocol)
        base = replace(base, bundled=bundled)
    if options.brief.documents:
        base = await trio.to_thread.run_sync(_with_documents, kept, base, options)
    record = Record([*kept.events, ev.RunResumed(seq=len(kept.events) + 1, setup=base)])
    setup = await manager.amend(record, options, protocol)
    await repository_export.require_possible(protocol_of(setup), setup.brief.question, options)
    new = new_id()
    folder = options.output.out or folder_for(new, setup, kept.home)
    await copy_journal(kept.lines, folder)
    store, opening = FileStore(folder, create=False), ev.RunResumed(setup=setup, fork_id=new)
    return await manager.adopt(store, FolderWriter(folder), options, hooks, opening, folder)

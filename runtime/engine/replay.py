"""Replay: the real actors run again on a copy of a journal, and nothing outside it is touched."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import trio
from msgspec import Struct
from msgspec.structs import replace

from runtime import __version__
from runtime.agents.synthesizer import Rendered
from runtime.engine.gates import Gatekeeper
from runtime.engine.manager import require_unused
from runtime.engine.revisions import installed, protocol_of, revise
from runtime.engine.run import Run
from runtime.engine.saved import SavedRun
from runtime.journal import events as ev
from runtime.journal.codec import Codec
from runtime.journal.file import FileStore
from runtime.journal.journal import Journal
from runtime.journal.points import conclusion, through
from runtime.journal.setups import Setups
from runtime.journal.store import MemoryStore
from runtime.models.dispatch.calls import Mismatch
from runtime.protocols.language.schema import Protocol
from runtime.system.writing import write_whole
from runtime.values.errors import InputError
from runtime.values.result import FINAL
from runtime.values.setup import LEAD
from runtime.workspace.writer import MemoryWriter, render

_CUT_SHORT = "Its journal ends before the debate does."


class Replay(Struct, frozen=True):
    """What the actors made of a journal. Each list is in the journal's order."""

    recalled: list[ev.Keyed]
    """The recorded events that they came to."""
    mismatches: list[Mismatch]
    unreached: list[ev.ModelCall]
    """The recorded calls that they never came to."""
    strayed: ev.Concluded | None
    """How they ended, if the journal shows that the debate went another way."""
    protocol: Path | None = None
    """The file whose prompts gave these differences, if it was not the journal's own protocol."""
    notices: tuple[str, ...] = ()
    files: Mapping[str, bytes] = {}
    """The workspace, rebuilt. The three fields below compare it with a concluded run's folder."""
    matching: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    edited: tuple[str, ...] = ()

    @property
    def calls(self) -> int:
        """How many model calls were answered from the journal."""
        return sum(isinstance(event, ev.ModelCall) for event in self.recalled)

    @property
    def faithful(self) -> bool:
        """Whether the debate went as recorded, request for request."""
        return not (self.mismatches or self.unreached or self.strayed)


async def replay_run(
    run: SavedRun, file: Path | None = None, until: str | None = None, out: Path | None = None
) -> Replay:
    """Replay under the run's own protocol, and then under `file`. Only `out` is written to."""
    kept = len(run.events) if until is None else through(run.events, until)
    events = run.events[:kept]
    if out:
        require_unused(out)
    replayed = await _under_each_protocol(events, file)
    files = (await trio.to_thread.run_sync(rebuild, events)).files
    replayed = replace(replayed, files=files)
    if out:
        await copy_journal(run.lines[:kept], out)
        for path, content in files.items():
            await trio.to_thread.run_sync(write_whole, out, path, content)
    elif run.folder and kept == len(run.events) and conclusion(events):
        return await trio.to_thread.run_sync(_compared, replayed, run.folder, events)
    return replayed


async def _under_each_protocol(events: Sequence[ev.Event], file: Path | None) -> Replay:
    """The first replay that differs. A bundled protocol's `file` is by default today's."""
    setups = Setups(events)
    revised = revise(setups[-1], file).protocol if file else None
    own = await replay(events)
    # A fork that changed its protocol cannot have followed the installed one throughout.
    unchanged = len({each.protocol for each in setups}) == 1
    if not file and unchanged and (file := installed(setups[-1])):
        try:
            revised = revise(setups[-1], file).protocol
        except InputError as error:
            notice = "The installed protocol was not compared, since it cannot hold this run."
            return replace(own, notices=(f"{notice} {error}",))
    if not (revised and own.faithful) or (unchanged and revised == protocol_of(setups[-1])):
        return own
    other = await replay(events, revised)
    return own if other.faithful else replace(other, recalled=own.recalled, protocol=file)


async def replay(events: Sequence[ev.Event], protocol: Protocol | None = None) -> Replay:
    """With `protocol`, the actors follow it in place of each one that the journal holds."""
    if protocol:
        events = [_under(protocol, event) for event in events]
    journal = Journal(MemoryStore(map(Codec().encode, events)))
    recalled: dict[int, ev.Keyed] = {}
    mismatches: dict[int, Mismatch] = {}

    def recall(event: ev.Keyed) -> None:
        if event.seq <= len(events):
            recalled[event.seq] = event

    def differ(mismatch: Mismatch) -> None:
        mismatches[mismatch.recorded.seq] = mismatch

    journal.on_recall = recall
    gates = Gatekeeper("pause")
    run = Run(journal, MemoryWriter(), models=None, toolbox=None, gates=gates, on_mismatch=differ)
    ending, recorded = await run.debate(), conclusion(events)
    if recorded and recorded.status in FINAL:
        strayed = ending.status != recorded.status
    else:
        strayed = ending.cause == "crash" and not (recorded and recorded.cause == "crash")
    return Replay(
        [recalled[seq] for seq in sorted(recalled)],
        [mismatches[seq] for seq in sorted(mismatches)],
        [e for e in events if isinstance(e, ev.ModelCall) and e.seq not in recalled],
        ending if strayed else None,
    )


def _under(protocol: Protocol, event: ev.Event) -> ev.Event:
    if isinstance(event, ev.RunStarted | ev.RunResumed):
        old = event.setup
        # The protocol may have gained a seat since.
        models = dict.fromkeys(protocol.seats, old.models[LEAD]) | old.models
        return replace(event, setup=replace(old, protocol=protocol.stored(), models=models))
    return event


def rebuild(events: Sequence[ev.Event]) -> Rendered:
    """The workspace that the run wrote; or, if it has not concluded, what it has so far."""
    if end := conclusion(events):
        return render(events[: end.seq])
    end = ev.Concluded(status="paused", cause="end_of_journal", reason=_CUT_SHORT)
    return render([*events, replace(end, seq=len(events) + 1, at=events[-1].at)])


def _compared(replayed: Replay, folder: Path, events: Sequence[ev.Event]) -> Replay:
    """Another release wrote other bytes, so of its files only the recorded sizes can be checked."""
    first = events[0]
    assert isinstance(first, ev.RunStarted)
    written = (event for event in events if isinstance(event, ev.FileWritten))
    sizes = {} if first.version == __version__ else {each.path: each.size for each in written}
    matching, missing, edited, older = [], [], [], []
    for path, content in replayed.files.items():
        target = folder / path
        try:
            size = target.stat().st_size
            if size == len(content) and target.read_bytes() == content:
                matching.append(path)
            elif size == sizes.get(path):
                older.append(path)
            else:
                edited.append(path)
        except FileNotFoundError:
            missing.append(path)
        except OSError:
            edited.append(path)
    if older:
        notice = f"Moot {first.version} wrote these in another form: {', '.join(older)}."
        replayed = replace(replayed, notices=(*replayed.notices, notice))
    return replace(replayed, matching=tuple(matching), missing=tuple(missing), edited=tuple(edited))


async def copy_journal(lines: Iterable[bytes], folder: Path) -> None:
    """Make an unused folder into a run folder that holds these lines."""
    require_unused(folder)
    store = FileStore(folder, create=True)
    try:
        for line in lines:
            store.append(line)
        await store.commit()
    finally:
        await store.aclose()

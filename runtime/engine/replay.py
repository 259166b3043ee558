"""Replay: the real actors run again on a copy of a journal, and nothing outside it is touched."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from runtime.agents.synthesizer import Rendered
from runtime.engine.gates import Gatekeeper
from runtime.engine.manager import require_unused
from runtime.engine.run import Run
from runtime.journal import events as ev
from runtime.journal.codec import Codec
from runtime.journal.file import FileStore
from runtime.journal.journal import Journal
from runtime.journal.points import conclusion
from runtime.journal.store import MemoryStore
from runtime.models.dispatch.calls import Mismatch
from runtime.protocols.language.schema import Protocol
from runtime.values.result import FINAL
from runtime.workspace.writer import MemoryWriter, render

_CUT_SHORT = "Its journal ends before the debate does."


class Replay(NamedTuple):
    """What the actors made of a journal. Each list is in the journal's order."""

    recalled: list[ev.Keyed]
    """The recorded events that they came to."""
    mismatches: list[Mismatch]
    unreached: list[ev.ModelCall]
    """The recorded calls that they never came to."""
    strayed: ev.Concluded | None
    """How they ended, if the journal shows that the debate went another way."""

    @property
    def faithful(self) -> bool:
        return not (self.mismatches or self.unreached or self.strayed)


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
        return replace(event, setup=replace(event.setup, protocol=protocol.stored()))
    return event


def rebuild(events: Sequence[ev.Event]) -> Rendered:
    """The workspace that the run wrote; or, if it has not concluded, what it has so far."""
    if end := conclusion(events):
        return render(events[: end.seq])
    end = ev.Concluded(status="paused", cause="end_of_journal", reason=_CUT_SHORT)
    return render([*events, replace(end, seq=len(events) + 1, at=events[-1].at)])


def altered(folder: Path, files: Mapping[str, bytes]) -> tuple[list[str], list[str]]:
    """Which of `files` the folder lacks, and which it holds with other content."""
    missing, changed = [], []
    for path, content in files.items():
        target = folder / path
        try:
            if target.stat().st_size != len(content) or target.read_bytes() != content:
                changed.append(path)
        except FileNotFoundError:
            missing.append(path)
        except OSError:
            changed.append(path)
    return missing, changed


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

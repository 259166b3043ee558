"""A record file's caps, and the hand-off of a debate that is kept in a repository."""

from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from runtime.cli.terminal import command_line, program, say, shown, tell
from runtime.documents.toml import read_text
from runtime.engine.options import Output
from runtime.journal.reading import read_journal
from runtime.protocols.language.loading import bundled, load
from runtime.protocols.language.paths import pattern
from runtime.protocols.results.caps import measure, record_path
from runtime.protocols.results.record import Record
from runtime.values.errors import InputError
from runtime.values.result import CapReading, Result
from runtime.workspace.repository.plan import read_plan


def hand_off(folder: Path, result: Result, output: Output, strict: bool) -> None:
    """Say where the record is, how it stands against its caps, and how to accept it."""
    if not (result.verdict and (result.caps or output.repo)):
        return
    record = Record(read_journal(folder).events)
    rule, home = record.protocol.repository, Path(output.repo or folder)
    path = home / record_path(record.protocol, result.question)
    tell(f"{'Exported to' if output.repo else 'Transcript:'} {shown(path)}")
    _report(result.caps, tell, binding=strict)
    if rule and rule.accept:
        words = ["accept", shown(folder), *(("--repo", shown(home)) if output.repo else ())]
        tell(f"To accept it:\n{program()} {command_line(words)}")


def check_transcript(path: Path, strict: bool) -> int:
    """Measure a record file by the caps of the bundled protocol that names its files so."""
    text = read_text(path)
    known = [(p, p.repository) for p in map(load, bundled()) if p.repository]
    for protocol, rule in known:
        named = PurePosixPath(pattern(rule.record))
        if path.match(named.name):
            in_place = path.absolute().match(str(named))
            repo = path.absolute().parents[len(named.parts) - 1] if in_place else None
            plan = read_plan(protocol, repo)
            binding = strict or path.name in plan.text
            return _report(measure(protocol, text, plan.raised), say, binding=binding)
    names = " or ".join(pattern(rule.record) for _, rule in known)
    raise InputError(f"{path} is neither a protocol (.toml) nor a debate's record ({names}).")


def _report(readings: Sequence[CapReading], show: Callable[[str], None], *, binding: bool) -> int:
    for cap in readings:
        line = f"  {'ok  ' if cap.within else 'OVER'} {cap.name}: {cap.value:,} of {cap.limit:,}."
        show(f"{line} {cap.advice}".rstrip())
    breached = not all(cap.within for cap in readings)
    if breached:
        show(f"The caps are {'binding' if binding else 'advice'} here.")
    return int(breached and binding)

"""What `--repo` and `--commit` ask for, before and after a debate."""

from collections.abc import Sequence
from pathlib import Path

from runtime.engine.inputs import Inputs
from runtime.engine.options import Options
from runtime.journal.events import Event
from runtime.protocols.results.record import Record
from runtime.workspace.repository.export import export, require_exportable, require_new
from runtime.workspace.repository.plan import require_opt_in


def require_possible(inputs: Inputs, options: Options) -> None:
    repo = _path(options.repo)
    require_exportable(inputs.protocol, repo, commit=options.commit)
    require_new(inputs.protocol, inputs.brief.question, repo)
    require_opt_in(inputs.protocol, repo or _path(options.root))


def keep(events: Sequence[Event], folder: Path | None, options: Options) -> None:
    record, repo = Record(events), _path(options.repo)
    require_exportable(record.protocol, repo, commit=options.commit)
    if repo:
        export(record, repo, folder, commit=options.commit)


def _path(given: str | Path | None) -> Path | None:
    return Path(given) if given else None

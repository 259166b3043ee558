"""What `--repo` and `--commit` ask for, before and after a debate."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import trio

from runtime.engine.options import Options, Output
from runtime.engine.revisions import protocol_of
from runtime.journal.events import Event
from runtime.journal.setups import Setups
from runtime.protocols.language.schema import Protocol
from runtime.protocols.results.record import Record
from runtime.workspace.repository.export import export, require_exportable, require_new
from runtime.workspace.repository.plan import require_opt_in


async def require_possible(protocol: Protocol, question: str, options: Options) -> None:
    """Refuse, before the debate, an export that would be refused after it."""
    repo, commit = _path(options.output.repo), options.output.commit

    def check() -> None:
        require_exportable(protocol, repo, commit=commit)
        require_new(protocol, question, repo)
        require_opt_in(protocol, repo or _path(options.permissions.root))

    if repo or commit or protocol.repository:
        await trio.to_thread.run_sync(check)


async def require_resumable(events: Sequence[Event], output: Output) -> None:
    if output.repo or output.commit:
        check = partial(require_exportable, commit=output.commit)
        await trio.to_thread.run_sync(check, protocol_of(Setups(events)[-1]), _path(output.repo))


def write(events: Sequence[Event], folder: Path | None, output: Output) -> None:
    record, repo = Record(events), _path(output.repo)
    require_exportable(record.protocol, repo, commit=output.commit)
    if repo:
        export(record, repo, folder, commit=output.commit)


def _path(given: str | Path | None) -> Path | None:
    return Path(given) if given else None

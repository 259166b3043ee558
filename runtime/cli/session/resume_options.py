"""What the commands that go on from a recorded run share: their flags, and their checks."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import click
import msgspec
import trio

from runtime.api.handles import Debate, Runtime
from runtime.api.loops import TrioHost
from runtime.cli import flags
from runtime.cli.format.replay_findings import findings
from runtime.cli.session.debate import run_session
from runtime.cli.terminal import shown, tell, typed
from runtime.documents.limits import MAX_FILE_BYTES
from runtime.documents.upload import Upload
from runtime.engine.manager import Hooks, Manager
from runtime.engine.options import Options
from runtime.engine.replay import replay
from runtime.engine.revisions import require_readable
from runtime.journal.events import Event
from runtime.journal.setups import Setups
from runtime.protocols.results.record import Record
from runtime.values.errors import InputError, MootError
from runtime.values.gates import Answer
from runtime.values.setup import Setup

continuing_flags = flags.together(
    click.option("--answer", metavar="JSON", help="The gate's answer; {} takes it as proposed."),
    click.option("--without", multiple=True, metavar="SEAT", help="Go on without this seat."),
    flags.model_flags,
    flags.switch("audit", "Have the verdict judged again, reversed and without names."),
    flags.tool_flags,
    flags.gate_flags,
    flags.outcome_flags,
    flags.log_flags,
)


document_flag = click.option(
    "--doc",
    "documents",
    metavar="PATH",
    multiple=True,
    help="A new file or folder for the seats to read, or - for standard input.",
)


def follow_up(given: flags.Given, begin: Callable[..., Awaitable[Debate]]) -> NoReturn:
    """Hold the child run that `begin(runtime, **keywords)` starts."""

    async def start(manager: Manager, options: Options, hooks: Hooks) -> Debate:
        debate = await begin(Runtime(manager, TrioHost(), hooks), **await _keywords(options))
        follows = Setups(debate.history())[-1].follows
        if follows and not given["log_json"]:
            tell(f"{follows.parent}, in {shown(debate.folder)}")
        return debate

    run_session(given, start)


async def _keywords(options: Options) -> dict[str, Any]:
    """The library reads no standard input, so it gets that as an upload."""
    if "-" in (documents := options.brief.documents):
        read = partial(sys.stdin.buffer.read, MAX_FILE_BYTES + 1)
        piped = Upload("stdin", await trio.to_thread.run_sync(read, abandon_on_cancel=True))
        options = options.but(documents=[piped if each == "-" else each for each in documents])
    return options.by_name()


def go_on(
    given: flags.Given,
    events: Sequence[Event],
    begin: Callable[..., Awaitable[Debate]],
    *,
    rehearse: bool = True,
) -> NoReturn:
    """Hold the debate that `begin(runtime, answer, **keywords)` makes of these recorded events."""
    require_readable(events)
    answer = None if given["answer"] is None else _answer(given["answer"], events)

    async def rehearse_and_begin(manager: Manager, options: Options, hooks: Hooks) -> Debate:
        if rehearse:
            await _rehearse(given, events)
        return await begin(Runtime(manager, TrioHost(), hooks), answer, **await _keywords(options))

    run_session(given, rehearse_and_begin)


def _answer(written: str, events: Sequence[Event]) -> Answer:
    gate = Record(events).gate
    if gate is None:
        raise InputError(
            "No gate of this run waits for an answer. Leave --answer out, or answer an earlier "
            "gate with `fork RUN --at PHASE --answer JSON`."
        )
    try:
        return msgspec.json.decode(typed(written).encode(), type=Answer)
    except (msgspec.DecodeError, RecursionError) as error:
        takes = ", ".join(("approve", "note", *gate.offers))
        raise InputError(
            f"--answer cannot be read: {error}. Give a JSON object with any of: {takes}. "
            "{} goes on as proposed."
        ) from None


async def _rehearse(given: flags.Given, events: Sequence[Event]) -> None:
    """Replay what is recorded first, so that `--strict` fails before anything is paid or added."""
    replayed = await replay(events)
    if replayed.faithful:
        return
    tell("\n".join(findings(replayed)))
    if given["strict"]:
        raise MootError(
            "Nothing was changed, since --strict makes that a failure. Without it, the recorded "
            "replies stand and the run goes on."
        )
    tell("The recorded replies stand.")


def tell_lost_permissions(before: Setup, debate: Debate) -> None:
    now = Setups(debate.history())[-1]
    lost = [tool.name for tool in before.tools if all(tool.name != t.name for t in now.tools)]
    if before.web_search and not now.web_search:
        lost.append("web search")
    if lost:
        tell(
            f"The run had tools that are not permitted now: {', '.join(lost)}. A journal permits "
            "nothing; --root, --allow-check and --web-search do."
        )

"""What `resume` and `fork` share: their flags, and what they check before a run goes on."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NoReturn

import click
import msgspec

from runtime.api.handles import Debate, Runtime
from runtime.api.loops import TrioHost
from runtime.cli import flags
from runtime.cli.format.replay_findings import findings
from runtime.cli.session.debate import run_session
from runtime.cli.terminal import tell, typed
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
        return await begin(Runtime(manager, TrioHost(), hooks), answer, **options.by_name())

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

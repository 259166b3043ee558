"""What `resume` and `fork` share: their flags, and what they check before a run goes on."""

from collections.abc import Sequence
from dataclasses import replace

import click
import msgspec

from runtime.cli import flags
from runtime.cli.format.replay_findings import findings
from runtime.cli.terminal import tell, typed
from runtime.engine.manager import Hooks, Running
from runtime.engine.replay import replay
from runtime.journal.events import Event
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


def answers_from(given: flags.Given, events: Sequence[Event]) -> dict[str, Answer]:
    """`--answer` by the id of the open gate, which it is known to fit."""
    if given["answer"] is None:
        return {}
    gate = Record(events).gate
    if gate is None:
        raise InputError(
            "No gate of this run waits for an answer. Leave --answer out, or answer an earlier "
            "gate with `fork RUN --at PHASE --answer JSON`."
        )
    try:
        answer = msgspec.json.decode(typed(given["answer"]).encode(), type=Answer)
    except (msgspec.DecodeError, RecursionError) as error:
        takes = ", ".join(("approve", "note", *gate.offers))
        raise InputError(
            f"--answer cannot be read: {error}. Give a JSON object with any of: {takes}. "
            "{} goes on as proposed."
        ) from None
    gate.validate(answer)
    return {gate.id: answer}


def answering(hooks: Hooks, answers: dict[str, Answer]) -> Hooks:
    return replace(hooks, answers={**hooks.answers, **answers})


async def rehearse(given: flags.Given, events: Sequence[Event]) -> None:
    """Replay what is recorded first, so that `--strict` fails before anything is paid or added."""
    replayed = await replay(events)
    if replayed.faithful:
        return
    tell("\n".join(findings(replayed, "this release")))
    if given["strict"]:
        raise MootError(
            "Nothing was changed, since --strict makes that a failure. Without it, the recorded "
            "replies stand and the run goes on."
        )
    tell("The recorded replies stand.")


def tell_lost_permissions(before: Setup, running: Running) -> None:
    now = running.run.setups[-1]
    lost = [tool.name for tool in before.tools if all(tool.name != t.name for t in now.tools)]
    lost += ["web search"] * (before.web_search and not now.web_search)
    if lost:
        tell(
            f"The run had tools that are not granted now: {', '.join(lost)}. A journal grants "
            "nothing; --root, --allow-check and --web-search do."
        )

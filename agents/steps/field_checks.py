"""What code finds out for a debate: where a location stands, what a proof or a check does."""

from functools import partial

import msgspec

from runtime.agents.context import RunContext, SeatContext
from runtime.journal.events import Item
from runtime.protocols.checks.checked_fields import slots
from runtime.protocols.language.schema import CHECKS
from runtime.protocols.state.jobs import Job, StepContext
from runtime.tools import Toolbox
from runtime.values.checked import Location, Proof
from runtime.values.setup import LEAD
from runtime.values.text import EMPTY


async def check_fields(
    seat: SeatContext, context: StepContext, key: str, values: dict[str, object]
) -> bool:
    """Put checked values in place of those of the reply to the call `key`. False if it has none."""
    found = [slot for slot in slots(seat.job.phase.output, values) if slot.value]
    for number, slot in enumerate(found, 1):
        at = f"{key}/{slot.type}{number}"
        if slot.type == "location":
            claimed = Location(**slot.value)
            documents, files = context.documents_of(seat.job.seat), seat.reads_files(key)
            locate = partial(Toolbox.locate, claimed=claimed, documents=documents, files=files)
            result = await seat.call_tool(at, "locate", {"path": claimed.file}, locate)
            slot.fill(msgspec.json.decode(result.text.encode(), type=Location))
        else:
            script = slot.value["script"]
            prove = partial(Toolbox.prove, script=script)
            result = await seat.call_tool(at, "prove", {"script": script}, prove)
            slot.fill(msgspec.json.decode(result.text.encode(), type=Proof))
    return bool(found)


async def check_results(run: RunContext, context: StepContext) -> list[Item]:
    """For a phase that sees them: each check that the user allowed, run once in a debate."""
    phase = context.step.phase
    # A stored protocol may have a phase of this name.
    if CHECKS not in phase.sees or CHECKS in context.protocol.phase_ids:
        return []
    items = []
    for tool in (each for each in context.setup.tools if each.name == "run_check"):
        for name in msgspec.json.decode(tool.schema.encode())["properties"]["name"]["enum"]:
            key, arguments = f"{CHECKS}/{name}", {"name": name}
            use = partial(Toolbox.run, name=tool.name, arguments=arguments, documents=())
            lead = SeatContext(run, Job(key, LEAD, phase, EMPTY))
            result = await lead.call_tool(key, tool.name, arguments, use)
            items.append(Item(key, "document", result.text, name=f"result of the check {name}"))
    return items

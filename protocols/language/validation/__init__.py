"""What a resolved protocol must satisfy before any model is called."""

from runtime.protocols.language.schema import (
    INTAKE,
    MAX_TURNS,
    TOOL_GROUPS,
    Protocol,
)
from runtime.protocols.language.validation.phases import (
    ROUTES,
    check_flow,
    check_gate,
    check_sees,
    check_speakers,
)
from runtime.protocols.language.validation.replies import check_reply, check_scores
from runtime.protocols.language.validation.results import (
    check_files,
    check_findings,
    check_repository,
    check_verdict,
)
from runtime.protocols.language.validation.validator import (
    MATERIAL,
    Validator,
)
from runtime.protocols.state import routing, state

_LOCAL_NAMES = ("turn", "turns", "previous", "item", "estimate", "round", "take")


def validate(protocol: Protocol, source: str) -> None:
    """Raise `InputError` naming `source`, the key and the cause."""
    validator = Validator(protocol, source)
    if not protocol.debaters:
        validator.fail("seats", "there is no debater. Add a seat.")
    for name, seat in protocol.seats.items():
        validator.name(f"seats.{name}", name, ROUTES)
        validator.extensible(f"seats.{name}.tools", seat.tools, TOOL_GROUPS, "tool group")
    taken = {*state.NAMES, *state.FILE_NAMES, *_LOCAL_NAMES, *MATERIAL, INTAKE}
    for phase in protocol.phases:
        validator.name(f"phases.{phase.id}.id", phase.id, taken)
        taken.add(phase.id)
    for phase in protocol.phases:
        at = f"phases.{phase.id}"
        check_flow(validator, at, phase)
        check_speakers(validator, at, phase)
        check_sees(validator, at, phase)
        check_reply(validator, at, phase)
        check_scores(validator, at, phase)
        check_gate(validator, at, phase)
    _seats_for_items(validator)
    _intake(validator)
    check_verdict(validator)
    check_findings(validator)
    check_files(validator)
    check_repository(validator)
    size = 0
    for step, turns in routing.planned(protocol):
        phase = step.phase
        if phase.speakers and not turns and not phase.to.startswith(routing.SENDERS):
            validator.fail(f"phases.{phase.id}.to", "its speaker has nobody else to write to.")
        if (size := size + (len(turns) or 1)) > MAX_TURNS:
            validator.fail("phases", f"the debate would pass the limit of {MAX_TURNS:,} turns.")


def _seats_for_items(validator: Validator) -> None:
    protocol = validator.protocol
    for name, seat in protocol.seats.items():
        at = f"seats.{name}.each_of"
        if seat.for_documents and protocol.intake.offer_document:
            validator.fail(at, "a document from intake would have no seat. Drop offer_document.")
        if not seat.item:
            continue
        validator.known(at, seat.each_of, validator.phases, "phase")
        index = protocol.index(seat.each_of)
        for phase in protocol.phases[: index + 1]:
            if name in (*phase.speakers, phase.to):
                validator.fail(at, f'the seat is not made until after "{seat.each_of}".')
        for phase in protocol.phases[index:]:
            again = [phase.restart_from, phase.repeat_from or phase.id if phase.rounds else ""]
            if any(protocol.index(start) <= index for start in again if start):
                validator.fail(at, f'"{seat.each_of}" makes seats, so it cannot be repeated.')


def _intake(validator: Validator) -> None:
    needs = validator.protocol.intake
    asked = {"documents": needs.documents or needs.offer_document, "cases": needs.cases}
    for name in asked:
        if asked[name] and not any(name in phase.sees for phase in validator.protocol.phases):
            validator.fail("intake", f'nobody would read the {name}. Add "{name}" to a `sees`.')

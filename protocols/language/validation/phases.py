"""When a phase runs, who speaks to whom, what they see, and its gate."""

from typing import get_args

from runtime.protocols.language import schema
from runtime.protocols.language.schema import (
    Phase,
)
from runtime.protocols.language.validation.validator import MATERIAL, Validator, by_seat
from runtime.protocols.state import routing
from runtime.values.parent import EARLIER, Part
from runtime.values.setup import EVERYONE, LEAD

_PROMPT_NAMES = ("seat", "subject", "subjects", "round", "take", "params", "mode", "agents")
_INTAKE_GATES = ("clarify", "insist", "context")
"""A phase's gate is known by the phase's id, and would be taken for one of these."""
ROUTES = (LEAD, EVERYONE, routing.EACH_OPPONENT, routing.NEIGHBOURS)


def check_flow(validator: Validator, at: str, phase: Phase) -> None:
    for key in ("until", "repeat_from"):
        if getattr(phase, key) and phase.rounds is None:
            validator.fail(
                f"{at}.{key}", "the loop has no bound. Set rounds to the most it may take."
            )
    if phase.repeat_from:
        validator.earlier(f"{at}.repeat_from", phase.repeat_from, phase, itself=True)
    if phase.rounds:
        start, end = (
            routing.loop_start(validator.protocol, phase),
            validator.protocol.index(phase.id),
        )
        loop = validator.protocol.phases[start : end + 1]
        if any(p.rounds for p in loop[:-1]) or any(p.gate and p.gate.redo for p in loop):
            validator.fail(f"{at}.rounds", "a loop cannot hold another loop, or a gate with redo.")
    if bool(phase.restart_if) != bool(phase.restart_from):
        validator.fail(at, "restart_if and restart_from go together. Add the missing one.")
    if phase.restart_from:
        validator.earlier(f"{at}.restart_from", phase.restart_from, phase, itself=True)
    for key in ("when", "until", "restart_if"):
        names = {*validator.names, "round", "take", "turns"}
        validator.template(f"{at}.{key}", getattr(phase, key), names, test=True)


def check_speakers(validator: Validator, at: str, phase: Phase) -> None:
    protocol = validator.protocol
    if not phase.speakers and not phase.gate:
        validator.fail(f"{at}.speakers", "nobody speaks. Name the speakers, or add a gate.")
    if bool(phase.speakers) != bool(phase.prompt):
        validator.fail(at, "speakers and prompt go together. Add the missing one.")
    validator.template(f"{at}.prompt", phase.prompt, _PROMPT_NAMES)
    judges = [name for name in phase.speakers if not protocol.debates(name)]
    if judges and (len(judges) < len(phase.speakers) or phase.direct):
        validator.fail(
            f"{at}.speakers",
            f'"{judges[0]}" would both judge and debate. Only debaters send DMs or share a '
            "phase with debaters; give it a phase of its own.",
        )
    if phase.to.startswith(routing.SENDERS):
        name = phase.to.removeprefix(routing.SENDERS)
        if not validator.earlier(f"{at}.to", name, phase, itself=False).direct:
            validator.fail(f"{at}.to", f'"{name}" sends no DMs, so there is nobody to answer.')
    else:
        validator.known(f"{at}.to", phase.to, (*ROUTES, *protocol.debaters), "recipient")


def check_sees(validator: Validator, at: str, phase: Phase) -> None:
    for entry in phase.sees:
        scope, _, name = entry.rpartition(":")
        if scope == EARLIER:
            validator.known(f"{at}.sees", name, get_args(Part), "part of the earlier debate")
            continue
        if entry in (*MATERIAL, schema.CHECKS) and entry not in validator.phases:
            continue
        validator.known(f"{at}.sees", name, (*MATERIAL, *validator.phases), "name")
        if scope:
            validator.known(f"{at}.sees", scope, ("own", "peers", "pruned", "reasons"), "prefix")
        if not _loops_back(validator, name, phase):
            seen = validator.earlier(f"{at}.sees", name, phase, itself=phase.order == "sequential")
            if scope in ("pruned", "reasons") and not seen.items:
                validator.fail(f"{at}.sees", f'"{name}" has no items to prune.')
            seated = any(seat.each_of == name for seat in validator.protocol.seats.values())
            if scope == "own" and seen.items and not (by_seat(seen) or seated):
                validator.fail(f"{at}.sees", f'the items of "{name}" are no seat\'s. Drop "own:".')


def _loops_back(validator: Validator, name: str, phase: Phase) -> bool:
    """Whether one loop holds both, so that `phase` sees the earlier rounds of `name`."""
    protocol = validator.protocol
    return name in validator.phases and any(
        routing.loop_start(protocol, last)
        <= protocol.index(phase.id)
        <= protocol.index(name)
        <= protocol.index(last.id)
        for last in protocol.phases
        if last.rounds and (last.repeat_from or last.id) in validator.phases
    )


def check_gate(validator: Validator, at: str, phase: Phase) -> None:
    if not (gate := phase.gate):
        return
    validator.name(f"{at}.id", phase.id, _INTAKE_GATES)
    if gate.kind in ("edit", "select") and not phase.items:
        validator.fail(f"{at}.gate.kind", f'a gate of kind "{gate.kind}" needs the phase\'s items.')
    if gate.asks:
        validator.known(f"{at}.gate.asks", gate.asks, phase.output, "output field")
        asked = phase.output[gate.asks]
        if not asked.many or asked.each or asked.fields or asked.type != "text":
            validator.fail(f"{at}.gate.asks", "the field must be a list of text.")
    if gate.drop_seats and not by_seat(phase):
        validator.fail(f"{at}.gate.drop_seats", 'it needs items from a field with each = "seat".')
    names = {*validator.names, "round", "take", "turns", "estimate"}
    validator.template(f"{at}.gate.when", gate.when, names, test=True)
    validator.template(f"{at}.gate.question", gate.question, names)
    validator.template(f"{at}.gate.warning", gate.warning, names)

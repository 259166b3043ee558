"""Templates in the instructions that hold for a whole debate, such as a seat's brief.

They are filled in when the protocol is loaded, so a journal holds them as they were sent. Their
keys began as plain text, and a file may mean its braces literally: a text that cannot be filled in
stays as it was written, with a warning.
"""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from runtime.protocols.language.schema import Phase, Protocol, Seat
from runtime.protocols.templates.render import TemplateError, render, variables
from runtime.values.errors import InputError

_Change = Callable[[str, Mapping[str, object], str], str]
"""Takes a text, the names that it may use, and its key."""


def with_instructions(protocol: Protocol, source: str) -> Protocol:
    def fill(text: str, names: Mapping[str, object], at: str) -> str:
        try:
            return render(text, names, at).strip()
        except TemplateError:
            return text

    for name, seat in protocol.seats.items():
        if seat.item and _is_template(seat.brief, protocol) and _uses_subject(seat.brief):
            raise InputError(
                f'{source}: seats.{name}.brief: the subject is not known until "{seat.each_of}" '
                "has run. Use it in a phase's prompt."
            )
    return _changed(protocol, fill)


def unfilled(protocol: Protocol) -> list[str]:
    """A warning for each instruction of a loaded protocol whose template was left as text."""
    causes = []

    def note(text: str, names: Mapping[str, object], at: str) -> str:
        try:
            render(text, names, at)
        except TemplateError as error:
            causes.append(f"{at} is sent as it is written, braces and all: {error}")
        return text

    _changed(protocol, note)
    return causes


def _changed(protocol: Protocol, change: _Change) -> Protocol:
    def text(written: str, at: str, **own: str) -> str:
        names = {"params": protocol.params, "mode": protocol.mode, **own}
        return change(written, names, at) if _is_template(written, protocol) else written

    def seat(name: str, seat: Seat) -> Seat:
        brief = text(seat.brief, f"seats.{name}.brief", seat=name, subject=seat.subject)
        return replace(seat, brief=brief)

    def phase(phase: Phase) -> Phase:
        at = f"phases.{phase.id}"
        require = tuple(
            replace(each, otherwise=text(each.otherwise, f"{at}.require[{index}].otherwise"))
            for index, each in enumerate(phase.require)
        )
        return replace(phase, review=text(phase.review, f"{at}.review"), require=require)

    return replace(
        protocol,
        rules=text(protocol.rules, "rules"),
        seats={name: seat(name, each) for name, each in protocol.seats.items()},
        phases=tuple(map(phase, protocol.phases)),
    )


def _is_template(text: str, protocol: Protocol) -> bool:
    """What came from a parameter, as with `brief = "$stance"`, is a user's text and stays text."""
    given = (value.strip() for value in protocol.params.values() if isinstance(value, str))
    return ("{{" in text or "{%" in text) and text.strip() not in given


def _uses_subject(text: str) -> bool:
    try:
        return "subject" in variables(text)
    except TemplateError:
        return False

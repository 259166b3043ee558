"""What a resolved protocol must satisfy before any model is called."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from typing import NoReturn, get_args

from msgspec.structs import asdict

from runtime.protocols.checks.registry import CHECKS, checks_of
from runtime.protocols.language import schema
from runtime.protocols.language.paths import pattern, unsafe_path
from runtime.protocols.language.schema import (
    CUSTOM,
    INTAKE,
    ITEMS,
    MAX_TURNS,
    NEVER,
    TOOL_GROUPS,
    Field,
    Phase,
    Protocol,
)
from runtime.protocols.language.scoring import SCORECARD, WEIGHT
from runtime.protocols.state import routing, state
from runtime.protocols.templates.render import TemplateError, attributes, variables
from runtime.text.names import nearest
from runtime.values.checked import SEVERITIES
from runtime.values.errors import InputError
from runtime.values.parent import EARLIER, Part
from runtime.values.setup import EVERYONE, LEAD

MATERIAL = ("documents", "cases", "scrapped")
"""What `sees` can name besides phases."""

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")
_PROMPT_NAMES = ("seat", "subject", "subjects", "round", "take", "params", "mode", "agents")
_LOCAL_NAMES = ("turn", "turns", "previous", "item", "estimate", "round", "take")
_ITEM_NAMES = ("item", "id", "turn", "titles")
_INTAKE_GATES = ("clarify", "insist", "context")
"""A phase's gate is known by the phase's id, and would be taken for one of these."""
_EVIDENCE = {"reason": Field(), "evidence": Field(type="location", many=(0, 1))}
_OF_FINDINGS = {
    "from": {
        **dict.fromkeys(("title", "failure", "fix"), Field()),
        "location": Field(type="location"),
        "severity": Field(options=SEVERITIES),
    },
    "answers": _EVIDENCE | {"stance": Field(options=("agree", "refute", "doubt"))},
    "rulings": _EVIDENCE
    | {"outcome": Field(options=("uphold", "dismiss")), "severity": Field(options=SEVERITIES)},
}
"""What the items of each phase of `[findings]` must hold."""
_ROUTES = (LEAD, EVERYONE, routing.EACH_OPPONENT, routing.NEIGHBOURS)


def validate(protocol: Protocol, source: str) -> None:
    """Raise `InputError` naming `source`, the key and the cause."""
    _Validator(protocol, source).run()


def _by_seat(phase: Phase) -> bool:
    """Whether it has one item for each seat."""
    field = phase.output.get(phase.items.source) if phase.items else None
    return field is not None and field.each == "seat"


def _lists_dissent(field: Field) -> bool:
    listed = bool(field.many) and not (field.each or field.optional)
    return listed and {"seat", "reason"} <= {*field.fields}


def _kind(field: Field) -> str:
    kind = " or ".join(sorted(field.options)) or field.type
    return f"a list of {kind}" if field.many else f"optional {kind}" if field.optional else kind


def _field_names(phase: Phase) -> tuple[str, ...]:
    return (*phase.output, *((SCORECARD,) if phase.scores else ()))


def _turn_of(phases: Iterable[Phase]) -> dict[str, Collection[str]]:
    return {"turn": (*(name for phase in phases for name in _field_names(phase)), *state.OF_A_TURN)}


class _Validator:
    def __init__(self, protocol: Protocol, source: str) -> None:
        self._protocol = protocol
        self._source = source
        self._phases = {phase.id: phase for phase in protocol.phases}
        self._names = {*state.NAMES, "subjects", EARLIER, *protocol.phase_ids}
        self._attributes: dict[str, Collection[str]] = {
            **{phase.id: (*_field_names(phase), *state.OF_A_PHASE) for phase in protocol.phases},
            "params": (*protocol.parameters, "get", "items", "keys", "values"),
        }
        # The fields of a phase that the mode drops are unknown here, and may still be named.
        if len(protocol.phase_ids) == len(protocol.phases):
            fields = [name for phase in protocol.phases for name in phase.output]
            self._attributes |= {"": fields, "previous": (*fields, *state.OF_A_TURN)}

    def fail(self, at: str, cause: str) -> NoReturn:
        raise InputError(f"{self._source}: {at}: {cause}")

    def run(self) -> None:
        protocol = self._protocol
        if not protocol.debaters:
            self.fail("seats", "there is no debater. Add a seat.")
        for name, seat in protocol.seats.items():
            self._name(f"seats.{name}", name, _ROUTES)
            self._extensible(f"seats.{name}.tools", seat.tools, TOOL_GROUPS, "tool group")
        taken = {*state.NAMES, *state.FILE_NAMES, *_LOCAL_NAMES, *MATERIAL, INTAKE}
        for phase in protocol.phases:
            self._name(f"phases.{phase.id}.id", phase.id, taken)
            taken.add(phase.id)
        for phase in protocol.phases:
            at = f"phases.{phase.id}"
            self._flow(at, phase)
            self._speakers(at, phase)
            self._sees(at, phase)
            self._reply(at, phase)
            self._scores(at, phase)
            self._gate(at, phase)
        self._seats_for_items()
        self._intake()
        self._verdict()
        self._findings()
        self._files()
        self._repository()
        size = 0
        for step, turns in routing.planned(protocol):
            phase = step.phase
            if phase.speakers and not turns and not phase.to.startswith(routing.SENDERS):
                self.fail(f"phases.{phase.id}.to", "its speaker has nobody else to write to.")
            if (size := size + (len(turns) or 1)) > MAX_TURNS:
                self.fail("phases", f"the debate would pass the limit of {MAX_TURNS:,} turns.")

    def _name(self, at: str, name: str, taken: Collection[str]) -> None:
        if not _NAME.fullmatch(name):
            self.fail(at, f'"{name}" must be up to 40 letters, digits and _, a letter first.')
        if name in taken:
            self.fail(at, f'"{name}" is taken. Choose another name.')

    def _known(self, at: str, name: str, options: Iterable[str], what: str) -> None:
        if name not in (options := list(options)):
            self.fail(at, f'unknown {what} "{name}".{nearest(name, options)}')

    def _extensible(self, at: str, names: Iterable[str], ours: Iterable[str], what: str) -> None:
        for name in names:
            if not name.startswith(CUSTOM):
                self._known(at, name, ours, what)

    def _template(
        self,
        at: str,
        source: str,
        names: Iterable[str],
        *,
        test: bool = False,
        own: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        """`own` has the attributes of names that are this template's alone."""
        if not source:
            return
        try:
            used = variables(source, expression=test)
        except TemplateError as error:
            self.fail(at, str(error))
        for name in sorted(used):
            self._known(at, name, sorted(names), "name")
        # In a render, a name that is spelled like a phase is a field.
        known = {**({} if at.endswith(".render") else self._attributes), **(own or {})}
        for name, attribute in attributes(source, expression=test):
            if name in known:
                self._known(at, attribute, known[name], f"{name} field".strip())

    def _earlier(self, at: str, name: str, phase: Phase, *, itself: bool) -> Phase:
        self._known(at, name, self._phases, "phase")
        if self._protocol.index(name) > self._protocol.index(phase.id) - (not itself):
            self.fail(at, f'"{name}" does not come before "{phase.id}". Name an earlier phase.')
        return self._phases[name]

    def _flow(self, at: str, phase: Phase) -> None:
        for key in ("until", "repeat_from"):
            if getattr(phase, key) and phase.rounds is None:
                self.fail(
                    f"{at}.{key}", "the loop has no bound. Set rounds to the most it may take."
                )
        if phase.repeat_from:
            self._earlier(f"{at}.repeat_from", phase.repeat_from, phase, itself=True)
        if phase.rounds:
            start, end = routing.loop_start(self._protocol, phase), self._protocol.index(phase.id)
            loop = self._protocol.phases[start : end + 1]
            if any(p.rounds for p in loop[:-1]) or any(p.gate and p.gate.redo for p in loop):
                self.fail(f"{at}.rounds", "a loop cannot hold another loop, or a gate with redo.")
        if bool(phase.restart_if) != bool(phase.restart_from):
            self.fail(at, "restart_if and restart_from go together. Add the missing one.")
        if phase.restart_from:
            self._earlier(f"{at}.restart_from", phase.restart_from, phase, itself=True)
        for key in ("when", "until", "restart_if"):
            names = {*self._names, "round", "take", "turns"}
            self._template(f"{at}.{key}", getattr(phase, key), names, test=True)

    def _speakers(self, at: str, phase: Phase) -> None:
        protocol = self._protocol
        if not phase.speakers and not phase.gate:
            self.fail(f"{at}.speakers", "nobody speaks. Name the speakers, or add a gate.")
        if bool(phase.speakers) != bool(phase.prompt):
            self.fail(at, "speakers and prompt go together. Add the missing one.")
        self._template(f"{at}.prompt", phase.prompt, _PROMPT_NAMES)
        judges = [name for name in phase.speakers if not protocol.debates(name)]
        if judges and (len(judges) < len(phase.speakers) or phase.direct):
            self.fail(
                f"{at}.speakers",
                f'"{judges[0]}" would both judge and debate. Only debaters send DMs or share a '
                "phase with debaters; give it a phase of its own.",
            )
        if phase.to.startswith(routing.SENDERS):
            name = phase.to.removeprefix(routing.SENDERS)
            if not self._earlier(f"{at}.to", name, phase, itself=False).direct:
                self.fail(f"{at}.to", f'"{name}" sends no DMs, so there is nobody to answer.')
        else:
            self._known(f"{at}.to", phase.to, (*_ROUTES, *protocol.debaters), "recipient")

    def _sees(self, at: str, phase: Phase) -> None:
        for entry in phase.sees:
            scope, _, name = entry.rpartition(":")
            if scope == EARLIER:
                self._known(f"{at}.sees", name, get_args(Part), "part of the earlier debate")
                continue
            if entry in (*MATERIAL, schema.CHECKS) and entry not in self._phases:
                continue
            self._known(f"{at}.sees", name, (*MATERIAL, *self._phases), "name")
            if scope:
                self._known(f"{at}.sees", scope, ("own", "peers", "pruned", "reasons"), "prefix")
            if not self._loops_back(name, phase):
                seen = self._earlier(f"{at}.sees", name, phase, itself=phase.order == "sequential")
                if scope in ("pruned", "reasons") and not seen.items:
                    self.fail(f"{at}.sees", f'"{name}" has no items to prune.')
                seated = any(seat.each_of == name for seat in self._protocol.seats.values())
                if scope == "own" and seen.items and not (_by_seat(seen) or seated):
                    self.fail(f"{at}.sees", f'the items of "{name}" are no seat\'s. Drop "own:".')

    def _loops_back(self, name: str, phase: Phase) -> bool:
        """Whether one loop holds both, so that `phase` sees the earlier rounds of `name`."""
        protocol = self._protocol
        return name in self._phases and any(
            routing.loop_start(protocol, last)
            <= protocol.index(phase.id)
            <= protocol.index(name)
            <= protocol.index(last.id)
            for last in protocol.phases
            if last.rounds and (last.repeat_from or last.id) in self._phases
        )

    def _reply(self, at: str, phase: Phase) -> None:
        self._range(f"{at}.words", phase.words)
        self._fields(f"{at}.output", phase.output, state.ATTRIBUTES)
        self._extensible(f"{at}.checks", phase.checks, CHECKS, "check")
        for check in checks_of(phase):
            if cause := check.misuse(phase):
                self.fail(f"{at}.checks", cause)
        plain = not (phase.output or phase.sections or phase.checks or phase.anonymous)
        if phase.joint and not (phase.direct and plain):
            self.fail(f"{at}.joint", "it needs DMs with no output, sections, checks or anonymous.")
        if phase.render and not phase.output:
            self.fail(f"{at}.render", "there are no fields to render. Add output.")
        if phase.sections and phase.output and not phase.render:
            self.fail(f"{at}.sections", "typed fields have no headings. Write them in render.")
        self._template(f"{at}.render", phase.render, (*_field_names(phase), "titles"))
        for index, requirement in enumerate(phase.require):
            names = {*self._names, "turn", "previous", "round"}
            key, own = f"{at}.require[{index}].that", _turn_of([phase])
            self._template(key, requirement.that, names, test=True, own=own)
        if items := phase.items:
            self._known(f"{at}.items.from", items.source, phase.output, "output field")
            field = phase.output[items.source]
            if not (field.many or field.each):
                self.fail(f"{at}.items", "items need a field with list or each.")
            if field.each == "seat" and len(phase.speakers) != 1:
                self.fail(f"{at}.items", "an item for each seat needs one speaker.")
            if phase.direct:
                self.fail(f"{at}.items", "items would show a DM to every seat. Remove to.")
            if items.cast and (field.type, field.each) != ("agent", "seat"):
                self.fail(f"{at}.items.cast", 'the field needs type = "agent" and each = "seat".')
            own = _turn_of([phase]) | ({"item": tuple(field.fields)} if field.fields else {})
            self._template(f"{at}.items.label", items.label, _ITEM_NAMES, own=own)
            self._template(f"{at}.items.text", items.text, _ITEM_NAMES, own=own)
            self._template(f"{at}.items.keep", items.keep, _ITEM_NAMES, test=True, own=own)
        for name, field in phase.output.items():
            if field.answers:
                key = f"{at}.output.{name}.each"
                if not self._earlier(key, field.answers, phase, itself=False).items:
                    self.fail(key, f'"{field.answers}" has no items to answer.')
                if all(entry.rpartition(":")[2] != field.answers for entry in phase.sees):
                    self.fail(
                        key, f'its speakers would see no items. Add "{field.answers}" to sees.'
                    )

    def _fields(
        self, at: str, fields: Mapping[str, Field], taken: Collection[str], *, of_seat: bool = False
    ) -> None:
        for name, field in fields.items():
            self._name(f"{at}.{name}", name, taken)
            if (field.type != "text") + bool(field.options) + bool(field.fields) > 1:
                self.fail(f"{at}.{name}", "use only one of type, options and fields.")
            if field.each not in (None, "seat", "case") and not (field.answers and taken):
                cause = f'write "seat" or "case"; or, outside any group, "{ITEMS}PHASE".'
                self.fail(f"{at}.{name}.each", cause)
            if field.type == "proof" and (field.many or field.each):
                self.fail(f"{at}.{name}", "a proof is one script. Put it in a group of fields.")
            if field.type == "agent" and not self._protocol.casting:
                self.fail(f"{at}.{name}.type", "there are no agents to choose. Add [casting].")
            bounds = [bound for bound in (field.min, field.max) if bound is not None]
            if bounds != sorted(bounds) or not all(map(math.isfinite, bounds)):
                self.fail(f"{at}.{name}", "min and max must be finite, and min at most max.")
            several = field.options or field.fields or field.many or field.each
            if field.from_seat and not (of_seat and field.type == "text" and not several):
                self.fail(
                    f"{at}.{name}.from_seat",
                    'it is for one text among the fields of a field with each = "seat".',
                )
            if field.many and field.many[1] > 100:
                self.fail(f"{at}.{name}.list", "a list holds 100 values at most.")
            self._range(f"{at}.{name}.list", field.many)
            self._range(f"{at}.{name}.words", field.words)
            self._range(f"{at}.{name}.sentences", field.sentences)
            one_each = field.each == "seat" and not (field.many or field.optional)
            self._fields(f"{at}.{name}.fields", field.fields, (), of_seat=one_each)

    def _scores(self, at: str, phase: Phase) -> None:
        if not phase.scores:
            return
        source = self._earlier(f"{at}.scores", phase.scores, phase, itself=False)
        listed = source.output.get(source.items.source) if source.items else None
        weight = listed.fields.get(WEIGHT) if listed and listed.many and listed.many[0] else None
        if not weight or weight.type != "int" or (weight.min or 0) < 1 or weight.optional:
            cause = f'needs one item or more, each with a {WEIGHT} of type = "int" and min = 1'
            self.fail(f"{at}.scores", f'"{source.id}" {cause}.')
        if source.when or (source.gate and source.gate.kind == "edit"):
            cause = "cannot be skipped or edited, since code needs its weights. Offer redo"
            self.fail(f"{at}.scores", f'"{source.id}" {cause}.')

    def _range(self, at: str, bounds: tuple[int, int] | None) -> None:
        if bounds and (bounds[0] > bounds[1] or not bounds[1]):
            self.fail(at, f"{list(bounds)} must be [least, most], with most above 0.")

    def _gate(self, at: str, phase: Phase) -> None:
        if not (gate := phase.gate):
            return
        self._name(f"{at}.id", phase.id, _INTAKE_GATES)
        if gate.kind in ("edit", "select") and not phase.items:
            self.fail(f"{at}.gate.kind", f'a gate of kind "{gate.kind}" needs the phase\'s items.')
        if gate.asks:
            self._known(f"{at}.gate.asks", gate.asks, phase.output, "output field")
            asked = phase.output[gate.asks]
            if not asked.many or asked.each or asked.fields or asked.type != "text":
                self.fail(f"{at}.gate.asks", "the field must be a list of text.")
        if gate.drop_seats and not _by_seat(phase):
            self.fail(f"{at}.gate.drop_seats", 'it needs items from a field with each = "seat".')
        names = {*self._names, "round", "take", "turns", "estimate"}
        self._template(f"{at}.gate.when", gate.when, names, test=True)
        self._template(f"{at}.gate.question", gate.question, names)
        self._template(f"{at}.gate.warning", gate.warning, names)

    def _seats_for_items(self) -> None:
        protocol = self._protocol
        for name, seat in protocol.seats.items():
            at = f"seats.{name}.each_of"
            if seat.for_documents and protocol.intake.offer_document:
                self.fail(at, "a document from intake would have no seat. Drop offer_document.")
            if not seat.item:
                continue
            self._known(at, seat.each_of, self._phases, "phase")
            index = protocol.index(seat.each_of)
            for phase in protocol.phases[: index + 1]:
                if name in (*phase.speakers, phase.to):
                    self.fail(at, f'the seat is not made until after "{seat.each_of}".')
            for phase in protocol.phases[index:]:
                again = [phase.restart_from, phase.repeat_from or phase.id if phase.rounds else ""]
                if any(protocol.index(start) <= index for start in again if start):
                    self.fail(at, f'"{seat.each_of}" makes seats, so it cannot be repeated.')

    def _intake(self) -> None:
        needs = self._protocol.intake
        asked = {"documents": needs.documents or needs.offer_document, "cases": needs.cases}
        for name in asked:
            if asked[name] and not any(name in phase.sees for phase in self._protocol.phases):
                self.fail("intake", f'nobody would read the {name}. Add "{name}" to a `sees`.')

    def _deciding(self, phase: Phase) -> None:
        """What would otherwise fail, or mislead, only after the whole debate was paid for."""
        protocol, rule, at = self._protocol, self._protocol.verdict, f"phases.{phase.id}"
        answer, dissent = phase.output.get("answer"), phase.output.get("dissent")
        if (rule.tally or len(phase.speakers) > 1) and not (rule.answer or protocol.findings):
            if not answer:
                self.fail("verdict.answer", f'a tally needs a typed answer in "{phase.id}".')
            if answer.optional:
                self.fail(f"{at}.output.answer", "a tallied answer cannot be optional.")
        if dissent and not rule.dissent and not _lists_dissent(dissent):
            self.fail(
                f"{at}.output.dissent",
                "the verdict reads it as a list whose fields are seat and reason. Make it one, "
                "or give it another name.",
            )
        earlier = protocol.phases[: protocol.index(phase.id)]
        debated = any(protocol.debates(name) for each in earlier for name in each.speakers)
        theirs = [each for each in (*earlier, phase) if {*each.speakers} & {*phase.speakers}]
        reads = any(entry not in MATERIAL for each in theirs for entry in each.sees)
        if debated and not reads and not protocol.debates(phase.speakers[0]):
            self.fail(f"{at}.sees", "the verdict would ignore the debate. Name the phases to read.")

    def _verdict(self) -> None:
        protocol, rule = self._protocol, self._protocol.verdict
        if not rule.source:
            self.fail("verdict.from", "name the phase that gives the verdict.")
        for name in rule.source:
            self._known("verdict.from", name, self._phases, "phase")
            phase = self._phases[name]
            if not phase.speakers or phase.direct:
                self.fail("verdict.from", f'"{name}" needs speakers who each take one turn.')
            if protocol.debates(phase.speakers[0]) and not (rule.tally or protocol.findings):
                self.fail(
                    "verdict.from",
                    f'"{phase.speakers[0]}" would both debate and judge. Give the verdict to the '
                    'synthesizer or a seat with role = "judge", or set tally = true for a vote.',
                )
            self._deciding(phase)
        deciding = [self._phases[name] for name in rule.source]
        if all(phase.when == NEVER for phase in deciding):
            self.fail("verdict.from", "its phase is switched off, so there would be no verdict.")
        names, own = {*self._names, "turn"}, _turn_of(deciding)
        for key in (
            "answer",
            "confidence",
            "dissent",
            "would_change_if",
            "reason",
            "compare",
            "position",
        ):
            self._template(f"verdict.{key}", getattr(rule, key), names, test=True, own=own)
        for key, expression in rule.detail.items():
            self._template(f"verdict.detail.{key}", expression, names, test=True, own=own)
        self._template("verdict.fails", rule.fails, {*self._names, "verdict"}, test=True)
        if rule.draft:
            self._deciding(self._earlier("verdict.draft", rule.draft, deciding[0], itself=False))
        for key, expression in asdict(protocol.memo).items():
            self._template(f"memo.{key}", expression, {*names, "verdict"}, test=True, own=own)
        for key in ("position", "evidence"):
            if (name := getattr(protocol.movement, key)) and "" in self._attributes:
                self._known(f"movement.{key}", name, self._attributes[""], "output field")
        self._template("movement.summary", protocol.movement.summary, self._names, test=True)

    def _findings(self) -> None:
        if not (rule := self._protocol.findings):
            return
        named = {"from": rule.source, "answers": rule.answers, "rulings": rule.rulings}
        for key, name in named.items():
            dropped = name in self._protocol.phase_ids and name not in self._phases
            if key != "from" and (dropped or not name):
                continue
            self._known(f"findings.{key}", name, self._phases, "phase")
            phase = self._phases[name]
            source = phase.output[phase.items.source] if phase.items else Field()
            if bool(source.answers) == (key == "from"):
                wanted = "list" if key == "from" else f'each = "{ITEMS}PHASE"'
                self.fail(f"findings.{key}", f'"{name}" needs items from a field with {wanted}.')
            for member, field in _OF_FINDINGS[key].items():
                if member not in source.fields or _kind(source.fields[member]) != _kind(field):
                    cause = f'the items of "{name}" need the field {member}: {_kind(field)}.'
                    self.fail(f"findings.{key}", cause)

    def _files(self) -> None:
        names = {*self._names, *state.FILE_NAMES, "item"}
        for index, file in enumerate(self._protocol.files):
            at = f"files[{index}]"
            self._path(f"{at}.path", pattern(file.path))
            self._template(f"{at}.path", file.path, names)
            self._template(f"{at}.template", file.template, names)
            self._template(f"{at}.each", file.each, names, test=True)
            self._template(f"{at}.when", file.when, names, test=True)

    def _path(self, at: str, path: str) -> None:
        if cause := unsafe_path(path):
            self.fail(at, f'"{path}" cannot be used: {cause}.')

    def _repository(self) -> None:
        protocol = self._protocol
        if not (rule := protocol.repository):
            return
        exported = [file.path for file in protocol.files if file.export]
        self._known("repository.record", rule.record, exported, "exported file")
        self._template("repository.record", rule.record, ("question", "params", "mode"))
        if rule.plan:
            self._path("repository.plan", rule.plan)
        numbers = [name for name, value in protocol.params.items() if isinstance(value, int)]
        for index, cap in enumerate(rule.caps):
            at = f"repository.caps[{index}]"
            if bool(cap.parameter) != bool(cap.opt_in) or (cap.opt_in and not rule.plan):
                self.fail(at, "parameter, opt_in and repository.plan go together.")
            if cap.parameter:
                self._known(f"{at}.parameter", cap.parameter, numbers, "whole-number parameter")
        if rule.accept:
            self._path("repository.accept.file", rule.accept.file)
            names = {*self._names, *state.FILE_NAMES, "record"}
            for key, template in rule.accept.entry.items():
                self._template(f"repository.accept.entry.{key}", template, names)

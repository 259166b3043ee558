"""What a debate leaves: its verdict, findings and files."""

from msgspec.structs import asdict

from runtime.protocols.language.paths import pattern, unsafe_path
from runtime.protocols.language.schema import (
    ITEMS,
    NEVER,
    Field,
    Phase,
)
from runtime.protocols.language.validation.validator import MATERIAL, Validator, turn_of
from runtime.protocols.state import state
from runtime.values.checked import SEVERITIES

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


def _lists_dissent(field: Field) -> bool:
    listed = bool(field.many) and not (field.each or field.optional)
    return listed and {"seat", "reason"} <= {*field.fields}


def _kind(field: Field) -> str:
    kind = " or ".join(sorted(field.options)) or field.type
    return f"a list of {kind}" if field.many else f"optional {kind}" if field.optional else kind


def _deciding(validator: Validator, phase: Phase) -> None:
    """What would otherwise fail, or mislead, only after the whole debate was paid for."""
    protocol, rule, at = validator.protocol, validator.protocol.verdict, f"phases.{phase.id}"
    answer, dissent = phase.output.get("answer"), phase.output.get("dissent")
    if (rule.tally or len(phase.speakers) > 1) and not (rule.answer or protocol.findings):
        if not answer:
            validator.fail("verdict.answer", f'a tally needs a typed answer in "{phase.id}".')
        if answer.optional:
            validator.fail(f"{at}.output.answer", "a tallied answer cannot be optional.")
    if dissent and not rule.dissent and not _lists_dissent(dissent):
        validator.fail(
            f"{at}.output.dissent",
            "the verdict reads it as a list whose fields are seat and reason. Make it one, "
            "or give it another name.",
        )
    earlier = protocol.phases[: protocol.index(phase.id)]
    debated = any(protocol.debates(name) for each in earlier for name in each.speakers)
    theirs = [each for each in (*earlier, phase) if {*each.speakers} & {*phase.speakers}]
    reads = any(entry not in MATERIAL for each in theirs for entry in each.sees)
    if debated and not reads and not protocol.debates(phase.speakers[0]):
        validator.fail(
            f"{at}.sees", "the verdict would ignore the debate. Name the phases to read."
        )


def check_verdict(validator: Validator) -> None:
    protocol, rule = validator.protocol, validator.protocol.verdict
    if not rule.source:
        validator.fail("verdict.from", "name the phase that gives the verdict.")
    for name in rule.source:
        validator.known("verdict.from", name, validator.phases, "phase")
        phase = validator.phases[name]
        if not phase.speakers or phase.direct:
            validator.fail("verdict.from", f'"{name}" needs speakers who each take one turn.')
        if protocol.debates(phase.speakers[0]) and not (rule.tally or protocol.findings):
            validator.fail(
                "verdict.from",
                f'"{phase.speakers[0]}" would both debate and judge. Give the verdict to the '
                'synthesizer or a seat with role = "judge", or set tally = true for a vote.',
            )
        _deciding(validator, phase)
    deciding = [validator.phases[name] for name in rule.source]
    if all(phase.when == NEVER for phase in deciding):
        validator.fail("verdict.from", "its phase is switched off, so there would be no verdict.")
    names, own = {*validator.names, "turn"}, turn_of(deciding)
    for key in (
        "answer",
        "confidence",
        "dissent",
        "would_change_if",
        "reason",
        "compare",
        "position",
    ):
        validator.template(f"verdict.{key}", getattr(rule, key), names, test=True, own=own)
    for key, expression in rule.detail.items():
        validator.template(f"verdict.detail.{key}", expression, names, test=True, own=own)
    validator.template("verdict.fails", rule.fails, {*validator.names, "verdict"}, test=True)
    if rule.draft:
        _deciding(
            validator, validator.earlier("verdict.draft", rule.draft, deciding[0], itself=False)
        )
    for key, expression in asdict(protocol.memo).items():
        validator.template(f"memo.{key}", expression, {*names, "verdict"}, test=True, own=own)
    for key in ("position", "evidence"):
        if (name := getattr(protocol.movement, key)) and "" in validator.attributes:
            validator.known(f"movement.{key}", name, validator.attributes[""], "output field")
    validator.template("movement.summary", protocol.movement.summary, validator.names, test=True)


def check_findings(validator: Validator) -> None:
    if not (rule := validator.protocol.findings):
        return
    named = {"from": rule.source, "answers": rule.answers, "rulings": rule.rulings}
    for key, name in named.items():
        dropped = name in validator.protocol.phase_ids and name not in validator.phases
        if key != "from" and (dropped or not name):
            continue
        validator.known(f"findings.{key}", name, validator.phases, "phase")
        phase = validator.phases[name]
        source = phase.output[phase.items.source] if phase.items else Field()
        if bool(source.answers) == (key == "from"):
            wanted = "list" if key == "from" else f'each = "{ITEMS}PHASE"'
            validator.fail(f"findings.{key}", f'"{name}" needs items from a field with {wanted}.')
        for member, field in _OF_FINDINGS[key].items():
            if member not in source.fields or _kind(source.fields[member]) != _kind(field):
                cause = f'the items of "{name}" need the field {member}: {_kind(field)}.'
                validator.fail(f"findings.{key}", cause)


def check_files(validator: Validator) -> None:
    names = {*validator.names, *state.FILE_NAMES, "item"}
    for index, file in enumerate(validator.protocol.files):
        at = f"files[{index}]"
        _path(validator, f"{at}.path", pattern(file.path))
        validator.template(f"{at}.path", file.path, names)
        validator.template(f"{at}.template", file.template, names)
        validator.template(f"{at}.each", file.each, names, test=True)
        validator.template(f"{at}.when", file.when, names, test=True)


def _path(validator: Validator, at: str, path: str) -> None:
    if cause := unsafe_path(path):
        validator.fail(at, f'"{path}" cannot be used: {cause}.')


def check_repository(validator: Validator) -> None:
    protocol = validator.protocol
    if not (rule := protocol.repository):
        return
    exported = [file.path for file in protocol.files if file.export]
    validator.known("repository.record", rule.record, exported, "exported file")
    validator.template("repository.record", rule.record, ("question", "params", "mode"))
    if rule.plan:
        _path(validator, "repository.plan", rule.plan)
    numbers = [name for name, value in protocol.params.items() if isinstance(value, int)]
    for index, cap in enumerate(rule.caps):
        at = f"repository.caps[{index}]"
        if bool(cap.parameter) != bool(cap.opt_in) or (cap.opt_in and not rule.plan):
            validator.fail(at, "parameter, opt_in and repository.plan go together.")
        if cap.parameter:
            validator.known(f"{at}.parameter", cap.parameter, numbers, "whole-number parameter")
    if rule.accept:
        _path(validator, "repository.accept.file", rule.accept.file)
        names = {*validator.names, *state.FILE_NAMES, "record"}
        for key, template in rule.accept.entry.items():
            validator.template(f"repository.accept.entry.{key}", template, names)

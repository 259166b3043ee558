"""What a phase asks its speakers for: fields, checks, items and scores."""

import math
from collections.abc import Collection, Mapping

from runtime.protocols.checks.registry import CHECKS, checks_of
from runtime.protocols.language.schema import (
    ITEMS,
    Field,
    Phase,
)
from runtime.protocols.language.scoring import WEIGHT
from runtime.protocols.language.validation.validator import (
    Validator,
    field_names,
    turn_of,
)
from runtime.protocols.state import state

_ITEM_NAMES = ("item", "id", "turn", "titles")


def check_reply(validator: Validator, at: str, phase: Phase) -> None:
    _range(validator, f"{at}.words", phase.words)
    _fields(validator, f"{at}.output", phase.output, state.ATTRIBUTES)
    validator.extensible(f"{at}.checks", phase.checks, CHECKS, "check")
    for check in checks_of(phase):
        if cause := check.misuse(phase):
            validator.fail(f"{at}.checks", cause)
    plain = not (phase.output or phase.sections or phase.checks or phase.anonymous)
    if phase.joint and not (phase.direct and plain):
        validator.fail(f"{at}.joint", "it needs DMs with no output, sections, checks or anonymous.")
    if phase.render and not phase.output:
        validator.fail(f"{at}.render", "there are no fields to render. Add output.")
    if phase.sections and phase.output and not phase.render:
        validator.fail(f"{at}.sections", "typed fields have no headings. Write them in render.")
    validator.template(f"{at}.render", phase.render, (*field_names(phase), "titles"))
    for index, requirement in enumerate(phase.require):
        names = {*validator.names, "turn", "previous", "round"}
        key, own = f"{at}.require[{index}].that", turn_of([phase])
        validator.template(key, requirement.that, names, test=True, own=own)
    if items := phase.items:
        validator.known(f"{at}.items.from", items.source, phase.output, "output field")
        field = phase.output[items.source]
        if not (field.many or field.each):
            validator.fail(f"{at}.items", "items need a field with list or each.")
        if field.each == "seat" and len(phase.speakers) != 1:
            validator.fail(f"{at}.items", "an item for each seat needs one speaker.")
        if phase.direct:
            validator.fail(f"{at}.items", "items would show a DM to every seat. Remove to.")
        if items.cast and (field.type, field.each) != ("agent", "seat"):
            validator.fail(f"{at}.items.cast", 'the field needs type = "agent" and each = "seat".')
        own = turn_of([phase]) | ({"item": tuple(field.fields)} if field.fields else {})
        validator.template(f"{at}.items.label", items.label, _ITEM_NAMES, own=own)
        validator.template(f"{at}.items.text", items.text, _ITEM_NAMES, own=own)
        validator.template(f"{at}.items.keep", items.keep, _ITEM_NAMES, test=True, own=own)
    for name, field in phase.output.items():
        if field.answers:
            key = f"{at}.output.{name}.each"
            if not validator.earlier(key, field.answers, phase, itself=False).items:
                validator.fail(key, f'"{field.answers}" has no items to answer.')
            if all(entry.rpartition(":")[2] != field.answers for entry in phase.sees):
                validator.fail(
                    key, f'its speakers would see no items. Add "{field.answers}" to sees.'
                )


def _fields(
    validator: Validator,
    at: str,
    fields: Mapping[str, Field],
    taken: Collection[str],
    *,
    of_seat: bool = False,
) -> None:
    for name, field in fields.items():
        validator.name(f"{at}.{name}", name, taken)
        if (field.type != "text") + bool(field.options) + bool(field.fields) > 1:
            validator.fail(f"{at}.{name}", "use only one of type, options and fields.")
        if field.each not in (None, "seat", "case") and not (field.answers and taken):
            cause = f'write "seat" or "case"; or, outside any group, "{ITEMS}PHASE".'
            validator.fail(f"{at}.{name}.each", cause)
        if field.type == "proof" and (field.many or field.each):
            validator.fail(f"{at}.{name}", "a proof is one script. Put it in a group of fields.")
        if field.type == "agent" and not validator.protocol.casting:
            validator.fail(f"{at}.{name}.type", "there are no agents to choose. Add [casting].")
        bounds = [bound for bound in (field.min, field.max) if bound is not None]
        if bounds != sorted(bounds) or not all(map(math.isfinite, bounds)):
            validator.fail(f"{at}.{name}", "min and max must be finite, and min at most max.")
        several = field.options or field.fields or field.many or field.each
        if field.from_seat and not (of_seat and field.type == "text" and not several):
            validator.fail(
                f"{at}.{name}.from_seat",
                'it is for one text among the fields of a field with each = "seat".',
            )
        if field.many and field.many[1] > 100:
            validator.fail(f"{at}.{name}.list", "a list holds 100 values at most.")
        _range(validator, f"{at}.{name}.list", field.many)
        _range(validator, f"{at}.{name}.words", field.words)
        _range(validator, f"{at}.{name}.sentences", field.sentences)
        one_each = field.each == "seat" and not (field.many or field.optional)
        _fields(validator, f"{at}.{name}.fields", field.fields, (), of_seat=one_each)


def check_scores(validator: Validator, at: str, phase: Phase) -> None:
    if not phase.scores:
        return
    source = validator.earlier(f"{at}.scores", phase.scores, phase, itself=False)
    listed = source.output.get(source.items.source) if source.items else None
    weight = listed.fields.get(WEIGHT) if listed and listed.many and listed.many[0] else None
    if not weight or weight.type != "int" or (weight.min or 0) < 1 or weight.optional:
        cause = f'needs one item or more, each with a {WEIGHT} of type = "int" and min = 1'
        validator.fail(f"{at}.scores", f'"{source.id}" {cause}.')
    if source.when or (source.gate and source.gate.kind == "edit"):
        cause = "cannot be skipped or edited, since code needs its weights. Offer redo"
        validator.fail(f"{at}.scores", f'"{source.id}" {cause}.')


def _range(validator: Validator, at: str, bounds: tuple[int, int] | None) -> None:
    if bounds and (bounds[0] > bounds[1] or not bounds[1]):
        validator.fail(at, f"{list(bounds)} must be [least, most], with most above 0.")

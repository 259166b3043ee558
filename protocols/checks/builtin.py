"""The checks that code makes on a draft. Each problem is worded for its author and for readers."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from runtime.protocols.checks import checked_fields
from runtime.protocols.checks.quotes import Sources
from runtime.protocols.checks.registry import checks_of, quote_checks
from runtime.protocols.language.schema import CUSTOM
from runtime.protocols.prompts.outputs import held, span
from runtime.protocols.state.jobs import Draft, Job, StepContext
from runtime.protocols.state.state import Turn
from runtime.protocols.templates.render import evaluate
from runtime.text.words import count_sentences, count_words, find_phrases, missing_sections
from runtime.values.errors import InputError

Check = Callable[[str], str | None]
"""Takes a draft's text, and returns what is wrong with it, or None."""


def problems(draft: Draft, job: Job, stage: StepContext, sources: Sources) -> Iterator[str]:
    """What the phase's built-in rules find."""
    phase, text = job.phase, draft.text
    if draft.words and not draft.words[0] <= (count := count_words(text)) <= draft.words[1]:
        advice = " Compress it." if count > draft.words[1] else ""
        yield f"It has {count} words, and must have {span(draft.words)}.{advice}"
    for section in missing_sections(text, phase.sections):
        yield f'The section "{section}" is missing or empty.'
    last = quote_checks(phase)
    first = [check for check in checks_of(phase) if check not in last]
    yield from filter(None, (check.problem(draft, job, stage, sources) for check in first))
    for phrase in find_phrases(text, phase.avoid):
        yield f'It uses "{phrase}", which this debate rules out.'
    yield from filter(None, (check.problem(draft, job, stage, sources) for check in last))
    yield from checked_fields.problems(phase.output, draft.fields)
    for path, field, values, _ in held(phase.output, draft.fields) if draft.field_limits else ():
        texts = [v for v in values if v and isinstance(v, str) and not field.options]
        for unit, bounds, counts in (
            ("entries", field.many, [len(values)]),
            ("words", field.words, map(count_words, texts)),
            ("sentences", field.sentences, map(count_sentences, texts)),
        ):
            for count in counts if bounds else ():
                if bounds and not bounds[0] <= count <= bounds[1]:
                    yield f"`{path}` has {count} {unit}, and must have {span(bounds)}."


def unmet(
    turn: Turn, job: Job, context: Mapping[str, Any], plugged: Mapping[str, Check]
) -> Iterator[str]:
    """What the protocol's own conditions and the plugged-in checks find."""
    earlier = [each for each in context["transcript"] if each.author == turn.author]
    local = {"turn": turn, "previous": earlier[-1] if earlier else None, "round": turn.round}
    for index, requirement in enumerate(job.phase.require):
        at = f"phases.{job.phase.id}.require[{index}].that"
        if not evaluate(requirement.that, {**context, **local}, at):
            yield requirement.otherwise
    for name in job.phase.checks:
        if name.startswith(CUSTOM) and (problem := custom_check(name, plugged)(str(turn.text))):
            yield str(problem)


def custom_check(name: str, plugged: Mapping[str, Check]) -> Check:
    try:
        return plugged[name.removeprefix(CUSTOM)]
    except KeyError:
        raise InputError(
            f'The protocol needs the check "{name}". Run it from Python, and pass '
            f'custom_checks={{"{name.removeprefix(CUSTOM)}": function}}.'
        ) from None

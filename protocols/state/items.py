"""A typed turn split into items, and what a gate does to them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

from msgspec.structs import replace

from runtime.journal.events import Item, Listed
from runtime.protocols.language.schema import GateRule, Phase
from runtime.protocols.prompts.outputs import markdown
from runtime.protocols.state.jobs import StepContext
from runtime.protocols.state.state import Turn, titles
from runtime.protocols.templates.render import evaluate, render, render_turn
from runtime.values.gates import Answer, Gate, GateItem, Offer
from runtime.values.text import Text

MAX_REWRITES = 3
"""How often the user can have one proposal written again."""


def entries(phase: Phase, turns: Sequence[Turn]) -> dict[str, tuple[Turn, Any]]:
    """Each value of the field that the phase splits, with its turn, by the id of its item.

    No id depends on what another speaker wrote. An answer has the id of the item that it answers.
    """
    if not phase.items:
        return {}
    field = phase.output[phase.items.source]
    found: dict[str, tuple[Turn, Any]] = {}
    for turn in turns:
        held = turn.fields[phase.items.source]
        if field.each != "seat" and not field.answers:
            prefix = f"{turn.author}-" if len(phase.speakers) > 1 else ""
            values = held.values() if field.each else held
            held = {f"{prefix}{number}": value for number, value in enumerate(values, 1)}
        for id, value in held.items():
            found[f"{turn.author}-{id}" if id in found else id] = turn, value
    return found


def to_answer(phase: Phase, seen: Iterable[Item]) -> dict[str, list[str]]:
    """For each phase whose items this one answers, the ids of those that a speaker has seen."""
    ids: dict[str, list[str]] = {f.answers: [] for f in phase.output.values() if f.answers}
    latest: dict[str, str] = {}
    for item in seen:
        step, is_item, id = item.id.rpartition("/item/")
        if is_item and item.phase in ids:
            if latest.setdefault(item.phase, step) != step:  # A later round replaces the list.
                latest[item.phase], ids[item.phase] = step, []
            ids[item.phase].append(id)
    return ids


def split(context: StepContext, turns: Sequence[Turn]) -> list[Item]:
    """The step's items. Those from a field with `each = "seat"` are addressed to their seats."""
    phase, named = context.step.phase, titles(context.protocol)
    if not (rule := phase.items):
        return []
    each, found = phase.output[rule.source].each, entries(phase, turns)
    values = {id: value for id, (_, value) in found.items()}
    if rule.cast:
        values = _distinct(values, list(context.setup.agents))
    cases = cycle(context.brief.cases)
    items, at = [], f"phases.{phase.id}.items"
    for key, value in values.items():
        turn = found[key][0]
        names = {"item": value, "id": key, "turn": turn, "titles": named}
        label = next(cases).name if each == "case" else named.get(key, key)
        if rule.keep and not evaluate(rule.keep, names, f"{at}.keep"):
            continue
        text = render_turn(rule.text, names, f"{at}.text") if rule.text else markdown(value, {})
        label = render(rule.label, names, f"{at}.label") if rule.label else label
        items.append(
            Item(
                id=f"{context.step.key}/item/{key}",
                kind="turn",
                text=Text(text.strip()),
                name=" ".join(label.split()),
                phase=phase.id,
                round=turn.round,
                author=turn.author,
                recipient=key if each == "seat" else "",
            )
        )
    return items


def _distinct(proposed: Mapping[str, str], agents: list[str]) -> dict[str, str]:
    """No agent takes a second seat while another has none."""
    assigned: dict[str, str] = {}
    for seat, agent in proposed.items():
        free = [each for each in (agent, *agents) if each not in assigned.values()]
        assigned[seat] = free[0] if free else agent
    return assigned


def short_id(item: Item) -> str:
    """How a gate's answer names an item: by its seat, its number, or its author and number."""
    return item.id.rpartition("/")[2]


def numbered(questions: Sequence[str]) -> str:
    return "\n".join(f"{number}. {each}" for number, each in enumerate(questions, 1))


def gate_for(
    rule: GateRule, context: StepContext, items: Sequence[Item], names: Mapping[str, Any]
) -> Gate:
    step, title = context.step, context.protocol.title
    casting = bool(step.phase.items and step.phase.items.cast)
    options = tuple(context.setup.agents) if casting else ()
    offered: dict[Offer, bool] = {
        "edits": rule.kind == "edit",
        "deselect": rule.kind == "select" or rule.drop_seats,
        "redo": rule.redo and step.round <= MAX_REWRITES,
    }
    question = render(rule.question, names, f"phases.{step.phase.id}.gate.question").strip()
    if asked := [each for turn in names["turns"] if rule.asks for each in turn[rule.asks]]:
        question += f"\n\nAnswer what you can of these in a note:\n{numbered(asked)}"
    return Gate(
        id=step.key.removesuffix("/1").replace("/", "-"),
        kind=rule.kind,
        question=question,
        items=tuple(GateItem(short_id(item), item.name, item.text, options) for item in items),
        turns=tuple(
            GateItem(turn.key, f"{title(turn.author)}: {turn.phase}", turn.text)
            for turn in _behind(context, names)
        ),
        warning=render(rule.warning, names, f"phases.{step.phase.id}.gate.warning").strip(),
        offers=tuple(offer for offer, on in offered.items() if on),
        keep=min(max(rule.keep, 2 if rule.drop_seats else 0), len(items)),
        consent=rule.consent,
    )


def _behind(context: StepContext, names: Mapping[str, Any]) -> list[Turn]:
    """What the step's speakers had read, and what they wrote unless the items show it."""
    phase = context.step.phase
    # A turn that became items was read as the user left those, not as it was written.
    whole = {each.id for each in context.protocol.phases if not each.items} - {phase.id}
    read = [turn for turn in names["transcript"] if turn.phase in whole.intersection(phase.sees)]
    return read if phase.items else [*read, *names["turns"]]


def answered(context: StepContext, items: Sequence[Item], answer: Answer) -> Listed:
    kept, pruned = [], []
    for item in items:
        edited = replace(item, text=Text(answer.edits.get(short_id(item), item.text)))
        if (reason := answer.deselect.get(short_id(item))) is None:
            kept.append(edited)
        else:
            pruned.append(replace(edited, marks=Text(reason and f"The user's reason: {reason}")))
    step = context.step
    return Listed(key=step.key, phase=step.phase.id, items=tuple(kept), pruned=tuple(pruned))

"""Give each figure in a turn its origin: the user's material, a sum, an estimate or a target."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from runtime.journal.events import ToolCall
from runtime.protocols.checks.figure_declarations import Declarations, from_fields, from_prose
from runtime.protocols.checks.figure_mentions import Amount, Mention, find_mentions
from runtime.protocols.checks.figure_sources import Material, clashes, shared, states
from runtime.protocols.checks.figure_sums import Sum, Unreadable, read_sum
from runtime.protocols.checks.quotes import Sources
from runtime.protocols.language.schema import Phase
from runtime.protocols.prompts.outputs import held
from runtime.protocols.state.jobs import Draft, StepContext
from runtime.text.words import shorten
from runtime.values.brief import Brief
from runtime.values.result import Figure
from runtime.values.text import Text

NAME = "figures"
UNTRACED = "These figures are untraced."
"""Begins the problem that the check reports."""


def trace_draft(
    draft: Draft, phase: Phase, stage: StepContext, sources: Sources
) -> tuple[Figure, ...]:
    if NAME not in phase.checks:
        return ()
    if phase.output:
        declared, texts = from_fields(draft.declared or {}), free_text(phase, draft.fields)
    else:
        declared, text = from_prose(draft.text)
        texts = [text]
    notes = [item.text for item in draft.seen if item.kind == "note"]
    own = [
        (f"tool: {finding.action}", finding.text) for finding in draft.findings if finding.action
    ]
    material = (*given(stage.brief, notes), *own, *returned(stage.tool_calls))
    return trace(texts, declared, Material(material, sources))


def free_text(phase: Phase, fields: Mapping[str, Any]) -> list[str]:
    """The part of a typed reply that is read. A score, a choice or a quotation claims nothing."""
    return [
        value
        for _, field, values, _ in held(phase.output, fields)
        for value in values
        if field.type == "text" and not field.options and isinstance(value, str)
    ]


def given(brief: Brief, notes: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The user's material, each text with its name."""
    yield "question", brief.question
    yield from ((f"constraint {n}", text) for n, text in enumerate(brief.constraints, 1))
    yield from ((f"case {case.name}", f"{case.name}: {case.text}") for case in brief.cases)
    yield from ((f"note {n}", text) for n, text in enumerate(notes, 1))
    yield from ((document.name, document.text) for document in brief.documents)


def returned(calls: Iterable[ToolCall]) -> list[tuple[str, str]]:
    """What tools returned, in an order that does not depend on which call finished first."""
    ordered = sorted(calls, key=lambda call: call.key)
    return [(f"tool: {c.tool} ({c.seat})", c.result.text) for c in ordered if not c.result.failed]


def trace(texts: Iterable[str], declared: Declarations, material: Material) -> tuple[Figure, ...]:
    """The figures of `texts` in order, then any declared ones that only a sum uses."""
    tracer = _Tracer(declared, material)
    claims = [claim for text in texts for claim in find_mentions(text)]
    found = [figure for claim in claims if (figure := tracer.claimed(claim))]
    used = {replace(figure, text="", context="") for figure in found}
    rest = (f for f in tracer.declared if replace(f, text="", context="") not in used)
    return tuple(dict.fromkeys([*found, *rest]))


def problem(figures: Iterable[Figure]) -> str:
    """What the author is told of the untraced ones, or ""."""
    faults = dict.fromkeys(
        f"  - “{f.formula}”: {f.problem}"
        if f.formula
        else f"  - “{f.text}”, in “{shorten(f.context, 30)}”: {f.problem}"
        for f in figures
        if f.origin == "untraced"
    )
    advice = "Correct each, word it as the material does, declare it, or leave it out."
    return "\n".join([f"{UNTRACED} {advice}", *faults]) if faults else ""


def with_declarations(draft: Draft) -> Text:
    """The draft as it goes back to its author."""
    lines = "\n".join(from_fields(draft.declared or {}).lines())
    return Text(f"{draft.text}\n\n{lines}") if lines else draft.text


class _Known(NamedTuple):
    mention: Mention
    figure: Figure


class _Tracer:
    def __init__(self, declared: Declarations, material: Material) -> None:
        self._material = material
        self._known: list[_Known] = []
        self._unread: list[Figure] = []
        for estimate in declared.estimates:
            name, basis, check = estimate.figure, estimate.basis, estimate.check
            figure = Figure("", "estimate", estimated=True, name=name, basis=basis, check=check)
            if not (basis and check):
                figure = Figure("", "untraced", problem="Its estimate lacks a basis or a check.")
            self._declare(name, figure)
        for target in declared.targets:
            self._declare(target, Figure("", "target", name=target))
        self._work_out(declared.calculations)

    @property
    def declared(self) -> list[Figure]:
        return [*(known.figure for known in self._known), *self._unread]

    def claimed(self, claim: Mention) -> Figure | None:
        """None for a number that claims nothing."""
        if not self._material.needs_origin(claim):
            return None
        figure = self._origin(claim, terse=False)
        if figure is None:
            problem = "It has no origin."
            if rival := self._material.rival(claim, 2):
                problem += (
                    f" The nearest is “{rival.mention.text}” ({rival.source}, {rival.place})."
                )
            figure = Figure("", "untraced", problem=problem)
        return replace(figure, text=claim.text, context=claim.context)

    def _declare(self, text: str, figure: Figure) -> None:
        """A declaration may also cite the material, as "350 hours for the 35 services" does."""
        mentions = find_mentions(text)
        mentions = [m for m in mentions if self._material.needs_origin(m)] or mentions
        own = [m for m in mentions if not self._material.find(m, m.amounts[0])]
        first = [m for m in mentions[:1] if figure.estimated or not own]
        for mention in dict.fromkeys([*first, *own]):
            self._known.append(_Known(mention, replace(figure, text=mention.text, context=text)))

    def _work_out(self, formulas: Sequence[str]) -> None:
        """In any order, so long as no sum rests on itself."""
        waiting: dict[str, Sum] = {}
        # One entry may hold several equations.
        for formula in (part for each in formulas for part in re.split(r";\s+(?=[^;]*=)", each)):
            try:
                waiting[formula] = read_sum(formula)
            except Unreadable:
                problem = "Code cannot read it. Write numbers joined by + - × /, then = the result."
                self._unread.append(Figure(formula, "untraced", formula=formula, problem=problem))
        while waiting:
            # One whose input is another's result waits for it, which may be an estimate.
            formula = next(
                (f for f, worked in waiting.items() if not _waits(worked, waiting.values())),
                next(iter(waiting)),
            )
            worked = waiting.pop(formula)
            self._known.append(_Known(worked.result, self._calculated(formula, worked)))

    def _calculated(self, formula: str, worked: Sum) -> Figure:
        figure = Figure(worked.result.text, "untraced", context=formula, formula=formula)
        if right := worked.correction():
            return replace(figure, problem=f"It comes to {right}, not {worked.result.text}.")
        inputs = {operand: self._origin(operand, terse=True) for operand in worked.operands}
        traced = [each for each in inputs.values() if each and each.origin != "untraced"]
        missing = [
            f"“{operand.text}”"
            for operand, origin in inputs.items()
            if origin not in traced and not (traced and worked.converts(operand))
        ]
        if missing:
            return replace(figure, problem=f"No origin was found for {', '.join(missing)}.")
        return replace(figure, origin="calculation", estimated=any(f.estimated for f in traced))

    def _origin(self, claim: Mention, *, terse: bool) -> Figure | None:
        """A range is as doubtful as its more doubtful end."""
        ends = [self._best(claim, amount, terse) for amount in claim.amounts]
        found = [figure for figure in ends if figure]
        if len(found) < len(ends):
            return None
        return max(found, key=lambda figure: (figure.origin == "untraced", figure.estimated))

    def _best(self, claim: Mention, amount: Amount, terse: bool) -> Figure | None:
        """Of several origins, the one whose words are most like the claim's. Declared ones lead."""
        options = [
            known
            for known in self._known
            if states(known.mention, claim, amount) and _same_thing(known.mention, claim)
        ]
        if stated := self._material.find(claim, amount, terse=terse):
            figure = Figure("", "source", source=stated.source, place=stated.place)
            options.append(_Known(stated.mention, figure))

        def rank(known: _Known) -> tuple[bool, bool, int]:
            mention = known.mention
            exact = [each.value for each in mention.amounts] == [a.value for a in claim.amounts]
            return exact, mention.unit.name == claim.unit.name, shared(mention, claim)

        return max(options, key=rank).figure if options else None


def _same_thing(declared: Mention, claim: Mention) -> bool:
    one, other = declared.unit, claim.unit
    if not other.name and one.measure:
        return (
            bool(one.stems & claim.around or shared(declared, claim)) or not one.measure.isalpha()
        )
    differ = one.noun and other.noun and not one.words & other.words
    return not clashes(declared, claim) and not (differ and shared(declared, claim) < 2)


def _waits(worked: Sum, others: Iterable[Sum]) -> bool:
    return any(
        states(other.result, operand, operand.amounts[0]) and _same_thing(other.result, operand)
        for other in others
        if other is not worked
        for operand in worked.operands
    )

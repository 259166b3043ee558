"""The verdict, from typed fields and never from prose."""

from collections.abc import Mapping, Sequence
from typing import Any

from runtime.protocols.language.schema import Phase, Protocol
from runtime.protocols.results.answers import Tally, tally
from runtime.protocols.state.state import DebateState, Turn
from runtime.protocols.templates.render import TemplateError, evaluate
from runtime.values.result import Dissent, Verdict


def deciding_turns(protocol: Protocol, state: DebateState) -> list[Turn]:
    """The latest round of the last of the verdict's phases that ran."""
    ran = [state.phases[name] for name in protocol.verdict.source if state.phases[name].ran]
    return ran[-1].last if ran else []


def may_decide(protocol: Protocol, phase: Phase) -> bool:
    """Whether a judge's turn in this phase can be the verdict, and so is worth an audit."""
    rule = protocol.verdict
    if rule.tally or phase.id not in rule.source:
        return False
    later = rule.source[rule.source.index(phase.id) + 1 :]
    return all(protocol.phases[protocol.index(name)].when for name in later)


class Ruling:
    """One judge's turn as it stands, or several turns tallied."""

    def __init__(
        self, protocol: Protocol, turns: Sequence[Turn], context: Mapping[str, Any]
    ) -> None:
        self._rule, self._turns, self._context = protocol.verdict, turns, context
        self._count = tally({turn.author: self._compared(turn) for turn in turns})

    @property
    def compared(self) -> str:
        """What an audit compares."""
        return self._count.winner or "a tie"

    @property
    def verdict(self) -> Verdict:
        count, turns = self._count, self._turns
        backers = count.groups[0].seats if count.winner is not None else ()
        first = next((turn for turn in turns if turn.author in backers), turns[0])
        stated = self._value("dissent", first) or ()
        try:
            dissent = [Dissent(str(each["seat"]), str(each["reason"])) for each in stated]
        except (KeyError, TypeError):
            raise TemplateError("verdict.dissent must be a list of seat and reason.") from None
        if len(turns) == 1 and not self._rule.tally:
            confidence, change = (
                self._text("confidence", first),
                self._text("would_change_if", first),
            )
            return Verdict(self._answer(first), confidence, tuple(dissent), change, first.fields)
        outvoted = [
            Dissent(turn.author, self._text("reason", turn) or self._answer(turn))
            for turn in turns
            if turn.author not in backers
        ]
        detail = {
            "tally": [{"answer": g.answer, "seats": list(g.seats)} for g in count.groups],
            "tie": count.tied,
        }
        if not backers:
            tied = [group.answer for group in count.groups if len(group.seats) == count.top]
            return Verdict(f"Tie: {' / '.join(tied)}", "low", tuple(outvoted), None, detail)
        change = self._text("would_change_if", first)
        everyone = (*dissent, *outvoted)
        # One vote is no consensus.
        confidence = _share(count) if count.total > 1 else self._text("confidence", first)
        return Verdict(self._answer(first), confidence, everyone, change, first.fields | detail)

    def _value(self, key: str, turn: Turn) -> Any:
        if expression := getattr(self._rule, key):
            return evaluate(expression, {**self._context, "turn": turn})
        return turn.fields.get(key)

    def _text(self, key: str, turn: Turn) -> str | None:
        value = self._value(key, turn)
        if isinstance(value, bool):
            return "yes" if value else "no"
        return None if value in (None, "") else str(value)

    def _answer(self, turn: Turn) -> str:
        return self._text("answer", turn) or str(turn.text)

    def _compared(self, turn: Turn) -> str:
        return self._text("compare", turn) or self._answer(turn)


def _share(count: Tally) -> str:
    return "high" if count.unanimous else "medium" if 2 * count.top > count.total else "low"

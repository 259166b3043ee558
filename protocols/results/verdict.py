"""The verdict, from typed fields and never from prose."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from runtime.protocols.language.schema import Phase, Protocol
from runtime.protocols.results.answers import Tally, alike, tally
from runtime.protocols.state.state import DebateState, Turn
from runtime.protocols.templates.render import TemplateError, evaluate
from runtime.values.result import Dissent, Flag, Verdict


def deciding_turns(protocol: Protocol, state: DebateState) -> list[Turn]:
    """The latest round of the last of the verdict's phases that ran."""
    ran = [state.phases[name] for name in protocol.verdict.source if state.phases[name].ran]
    return ran[-1].last if ran else []


def audited_turns(protocol: Protocol, state: DebateState) -> list[Turn]:
    """A draft is what weighed the debate, so it is the draft that an order could have swayed."""
    draft = protocol.verdict.draft
    return state.phases[draft].last if draft else deciding_turns(protocol, state)


def with_outcome(verdict: Verdict, protocol: Protocol, context: Mapping[str, Any]) -> Verdict:
    """The verdict, marked if the protocol's rule says that it fails what was debated."""
    rule = protocol.verdict.fails
    fails = rule and evaluate(rule, {**context, "verdict": verdict}, "verdict.fails")
    return replace(verdict, fails=bool(fails))


def may_decide(protocol: Protocol, phase: Phase) -> bool:
    """Whether a judge's turn in this phase can be the verdict, and so is worth an audit."""
    rule = protocol.verdict
    if rule.draft:
        return phase.id == rule.draft
    if rule.tally or protocol.findings or phase.id not in rule.source:
        return False
    later = rule.source[rule.source.index(phase.id) + 1 :]
    return all(protocol.phases[protocol.index(name)].when for name in later)


class Ruling:
    """One judge's turn as it stands, or several turns tallied.

    `positions` has each debater's typed positions, and `gone` the seats that left.
    """

    def __init__(
        self,
        protocol: Protocol,
        turns: Sequence[Turn],
        context: Mapping[str, Any],
        positions: Mapping[str, Sequence[str]] | None = None,
        gone: Collection[str] = (),
    ) -> None:
        self._held = {seat: held[-1] for seat, held in (positions or {}).items()}
        self._gone = gone
        fields = (phase.output.get(protocol.movement.position) for phase in protocol.phases)
        self._worded_freely = any(f and f.type == "text" and not f.options for f in fields)
        self._rule, self._turns, self._context = protocol.verdict, turns, context
        self._count = tally({turn.author: self._compared(turn) for turn in turns})

    @property
    def compared(self) -> str:
        """What an audit compares."""
        return self._count.winner or "a tie"

    @property
    def verdict(self) -> Verdict:
        """Where positions are typed, they say who dissents. The judge gives only the reasons."""
        verdict = self._stated()
        if (position := self._position()) is None:
            return verdict
        reasons = {each.seat: each.reason for each in verdict.dissent}
        agreeing = self._holding(position)
        # Only the judge can tell whether "yes, with a lock" is another answer than "yes".
        dissent = [
            Dissent(seat, reasons.get(seat) or self._last_stand(seat))
            for seat, held in self._held.items()
            if seat not in agreeing and (seat in reasons or not self._may_mean(held, position))
        ]
        dissent += (each for each in verdict.dissent if each.seat in self._outvoted())
        agreement = tuple(dict.fromkeys((*agreeing, *verdict.agreement)))
        return replace(verdict, dissent=tuple(dissent), agreement=agreement)

    def flags(self) -> Iterator[Flag]:
        if unsure := self._count.unsure:
            answers = " and ".join(f'"{answer}"' for answer in unsure)
            text = f"The tally is unsure: {answers} were counted apart, but may be one answer."
            yield Flag("unsure_tally", text, alert=True)
        position = self._position()
        if position is not None and self._held.keys() <= {d.seat for d in self.verdict.dissent}:
            text = "No debater ended on this verdict. Read the dissent before you act on it."
            yield Flag("overruled", text, alert=True)

    def _position(self) -> str | None:
        """The verdict in the words of the debaters' positions, if it can be set against them."""
        if not self._rule.position or self._count.winner is None:
            return None
        first = self._count.groups[0].seats[0]
        position = self._text("position", next(t for t in self._turns if t.author == first))
        return position if self._held else None

    def _holding(self, position: str) -> tuple[str, ...]:
        groups = tally({"": position, **self._held}).groups
        return next((group.seats[1:] for group in groups if "" in group.seats), ())

    def _may_mean(self, held: str, position: str) -> bool:
        return self._worded_freely and alike(held, position)

    def _last_stand(self, seat: str) -> str:
        when = "left the debate" if seat in self._gone else "ended"
        return f'It {when} on "{self._held[seat]}".'

    def _outvoted(self) -> set[str]:
        return {turn.author for turn in self._turns} - {*self._count.groups[0].seats, *self._held}

    def _stated(self) -> Verdict:
        count, turns = self._count, self._turns
        backers = count.groups[0].seats if count.winner is not None else ()
        first = next((turn for turn in turns if turn.author in backers), turns[0])
        stated = self._value("dissent", first) or ()
        try:
            dissent = [Dissent(str(each["seat"]), str(each["reason"])) for each in stated]
        except (KeyError, TypeError):
            raise TemplateError("verdict.dissent must be a list of seat and reason.") from None
        context = {**self._context, "turn": first}
        fields = first.fields | {
            k: evaluate(v, context, f"verdict.detail.{k}") for k, v in self._rule.detail.items()
        }
        if len(turns) == 1 and not self._rule.tally:
            confidence, change = (
                self._text("confidence", first),
                self._text("would_change_if", first),
            )
            return Verdict(self._answer(first), confidence, tuple(dissent), change, fields)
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
        detail = fields | detail
        return Verdict(self._answer(first), confidence, everyone, change, detail, backers)

    def _value(self, key: str, turn: Turn) -> Any:
        if expression := getattr(self._rule, key):
            return evaluate(expression, {**self._context, "turn": turn}, f"verdict.{key}")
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

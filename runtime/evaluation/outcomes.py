"""What one run answered, whether that is right, and what it spent."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from runtime.journal import events as ev
from runtime.protocols.results.answers import canonical, lettered
from runtime.protocols.results.record import spend
from runtime.values.result import FINAL, Result

_NUMBER = re.compile(r"(?:(?<!\w)-)?(?:\d+(?:[.,]\d+)*|\.\d+)(?:e[+-]?\d+)?")
_CURRENCY = re.compile("[$€£¥]")
_CLAUSE_END = re.compile(r"[,.:;)]\s|\s[-—(]")
_OPTION = re.compile(r"(?:\(|^ *)([A-Z])(?:\)|\.) +(.+?)(?=\s*\([A-Z]\) |$)", re.M)


class Outcome(Struct, frozen=True, kw_only=True):
    run: str
    """Its folder, relative to the evaluation's."""
    answer: str | None
    """As the run gave it. None when it reached no verdict."""
    right: bool
    readable: bool
    tied: bool
    seats: int
    right_to_wrong: int
    """Moves that seats made during the run."""
    wrong_to_right: int
    order_sensitive: bool | None
    """None without an audit."""
    tokens: int
    """Without the audit, which measures the verdict and does not change it. So is `cost`."""
    cost: float | None
    audit_tokens: int
    audit_cost: float | None


def answered(result: Result) -> bool:
    """Whether the models have had their say. An outage or a pause is never a wrong answer."""
    return result.status in FINAL or (result.status, result.cause) == ("failed", "turn")


def read_answer(given: str, known: str, choices: Sequence[str], question: str = "") -> str | None:
    """`given` in a form to compare with `canonical(known)`, or None if it is no such answer."""
    options = {letter.lower(): canonical(text) for letter, text in _OPTION.findall(question)}
    # With no options to go by, "J. Smith" is a name and not a choice.
    if (right := _chosen(known, options)) and (right in options or not lettered(known)[1]):
        if chosen := _chosen(given, options):
            return canonical(known) if chosen == right else f"({chosen})"
        if options:
            return None
    answer = canonical(given)
    if allowed := set(map(canonical, choices)):
        opening = canonical(_CLAUSE_END.split(given)[0])
        return next((each for each in (answer, opening) if each in allowed), None)
    if expected := _NUMBER.fullmatch(_CURRENCY.sub("", canonical(known))):
        numbers = {canonical(each) for each in _NUMBER.findall(_CURRENCY.sub("", answer))}
        if len(numbers) != 1:
            return None
        return canonical(known) if canonical(expected[0]) in numbers else numbers.pop()
    return answer or None


def _chosen(answer: str, options: Mapping[str, str]) -> str:
    """The letter of the option that `answer` names, unless its letter and its words disagree."""
    letter, text = lettered(answer)
    worded = [each for each, words in options.items() if words == text]
    if not letter:
        return worded[0] if len(worded) == 1 else ""
    return letter if not worded or letter in worded else ""


def outcome(
    run: str, result: Result, events: Sequence[ev.Event], known: str, choices: Sequence[str]
) -> Outcome:
    def right(answer: str) -> bool:
        return read_answer(answer, known, choices, result.question) == canonical(known)

    verdict = result.verdict
    tied = bool(verdict and verdict.detail.get("tie") is True and verdict.detail.get("tally"))
    # Scoring a tie as wrong would punish every even number of seats. The earliest seat decides.
    answer: str | None = None
    if verdict:
        answer = verdict.detail["tally"][0]["answer"] if tied else verdict.answer
    moves = [(right(move.before), right(move.after)) for move in result.movement]
    calls = [event for event in events if isinstance(event, ev.ModelCall | ev.CallFailed)]
    audits = {c.key for c in calls if isinstance(c, ev.ModelCall) and c.purpose == "audit"}
    own = spend([call for call in calls if call.key not in audits])
    audit = spend([call for call in calls if call.key in audits])
    return Outcome(
        run=run,
        answer=answer,
        right=right(answer or ""),
        readable=read_answer(answer or "", known, choices, result.question) is not None,
        tied=tied,
        seats=sum(seat.role == "debater" for seat in result.seats),
        right_to_wrong=moves.count((True, False)),
        wrong_to_right=moves.count((False, True)),
        order_sensitive=result.audit.order_sensitive if result.audit else None,
        tokens=own.tokens,
        cost=own.cost,
        audit_tokens=audit.tokens,
        audit_cost=audit.cost,
    )

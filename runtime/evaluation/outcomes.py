"""What one run answered, whether that is right, and what it spent."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from runtime.journal import events as ev
from runtime.protocols.results.answers import canonical, lettered, match, same
from runtime.protocols.results.quantities import quantity
from runtime.protocols.results.record import spend
from runtime.values.result import FINAL, Result

_IN_WORDS = re.compile(
    r"(?:(?:[^\W\d]|[ ,:'=])*[ =])?[~≈]? ?(?P<amount>[-+$€£¥₹]*\.?\d(?:[.,/]?\d)*[^\s\d,.;]*)"
    r"(?P<words>(?:[,.;]? \D*)?)"
)
_QUALIFIER = re.compile(
    r"\b(?:not|never|than|least|most|over|under|above|below|up to|or|minus|negative|half|twice"
    r"|squared|cubed|root|pi|thirds?|quarters|hundreds|thousands|[mb]illi[oa]\w+)\b|n't\b"
    r"|[+*/^<>×÷√π不]"
)
# Where a word touches a figure without changing it: "$5/day", "**5**", "答案是5个".
_JOINT = re.compile(r"(?<=\d)(?:/(?=[a-z]{3})|(?=[一-鿿]))|(?<=[一-鿿])(?=\d)|\*\*")
_PERCENT = re.compile(r" ?(?:%|per ?cent)", re.I)
_INITIAL = re.compile(r"\w\. ")
_CLAUSE_END = re.compile(r"[,.:;)]\s|\s[-—(]")
_OPTION = re.compile(r"(?:\(|^ *)([A-Za-z])(?:\)|\.) +(.+?)(?=\s*\([A-Za-z]\) |$)", re.M)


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
    answer, expected = canonical(given), canonical(known)
    if choices:
        named = match(given, choices) or match(_CLAUSE_END.split(given)[0], choices)
        return canonical(named) if named else None
    if _INITIAL.match(expected):
        return answer or None
    if same(given, known):
        return expected
    if not (amount := quantity(expected)):
        return answer or None
    if not (stated := _amount_in(answer, needs_unit=bool(amount.unit))):
        return None
    # Asked for a percentage, "25" and "25%" are one answer.
    bare = _PERCENT.search(question) and same(_PERCENT.sub("", stated), _PERCENT.sub("", expected))
    return expected if bare or same(stated, known) else stated


def _amount_in(answer: str, needs_unit: bool) -> str | None:
    """The one amount in words such as "She makes $18 a day", unless they change it."""
    if quantity(answer):
        return answer
    answer = " ".join(_JOINT.sub(" ", answer).split())
    if not (found := _IN_WORDS.fullmatch(answer)):
        return None
    words = [found["amount"], *re.findall(r"[^\s,.;]+", found["words"])]
    for length in (3, 2, 1):
        stated = " ".join(words[:length])
        if amount := quantity(stated):
            rest = " ".join([answer[: found.start("amount")], *words[length:]])
            other_unit = needs_unit and not amount.unit and words[length:]
            return None if other_unit or _QUALIFIER.search(rest) else stated
    return None


def _chosen(answer: str, options: Mapping[str, str]) -> str:
    """The letter of the option that `answer` names, unless its letter and its words disagree."""
    letter, text = lettered(answer)
    worded = [each for each, words in options.items() if words == text]
    worded = worded or [each for each, words in options.items() if text and same(words, text)]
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

"""What a debate will take, worked out from its plan without calling a model."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from runtime.models.pool import Models
from runtime.protocols.language.schema import DOCUMENTS, Field, Phase, Protocol, restore
from runtime.protocols.language.seating import fewest
from runtime.protocols.prompts.builder import GROUND_RULES, word_limits
from runtime.protocols.results.verdict import may_decide
from runtime.protocols.state import routing
from runtime.protocols.state.digest_plan import fits_whole, plan_digests
from runtime.values.calls import Usage
from runtime.values.setup import EVERYONE, LEAD, Setup
from runtime.values.text import LEAN, estimate_tokens

_TOKENS_PER_WORD = 1.4
_THINKING = {"low": 400, "medium": 1500, "high": 4000}
"""A guess at the output tokens that a large model thinks for, at each effort."""


class Estimate(Struct, frozen=True):
    """Each range runs from short turns, the earliest stop, no redos and a warm cache, to
    full-length turns with thinking, a redo for every third one and no cache. Tool calls are not
    counted."""

    turns: int
    calls: tuple[int, int]
    tokens: tuple[int, int]
    cost: tuple[float, float] | None
    """In US dollars. None when a model's price is unknown."""
    budget: float

    @property
    def shortfall(self) -> str:
        """Why the debate should not begin, if even its low end passes the budget."""
        if not self.cost or self.cost[0] <= self.budget:
            return ""
        return (
            f"The debate is estimated at {self.cost[0]:g} to {self.cost[1]:g} USD, which the "
            f"budget of {self.budget:g} USD cannot pay for. Nothing was spent. Resume with a "
            "higher --budget, or start again with fewer documents or a cheaper model."
        )

    def __str__(self) -> str:
        least, most = (f"{round(count, -3) or count:,}" for count in self.tokens)
        tokens = least if least == most else f"{least} to {most}"
        size = f"up to {self.turns} turns and about {tokens} tokens"
        if self.cost is None:
            return f"{size}, at an unknown price"
        if not self.cost[1]:
            return f"{size}, at no cost"
        return f"{size}, for about ${self.cost[0]:.2f} to ${max(self.cost[1], 0.01):.2f}"


class _PlannedCall(NamedTuple):
    spec: str
    shared: int
    """Input tokens that a cache could serve."""
    own: int
    output: int
    effort: str
    times: float = 1
    form: str = ""
    """Its output format. A cache serves only calls with the same one, at the same effort."""


def estimate(setup: Setup, models: Models | None) -> Estimate:
    protocol = restore(setup.protocol)
    calls, tokens, costs = [], [], []
    for high in (False, True):
        used = list(
            _usages(setup, _calls(protocol if high else fewest(protocol), setup, high), high)
        )
        prices = [models.price(spec) if models else None for spec, _, _ in used]
        calls.append(round(sum(count for _, _, count in used)))
        tokens.append(round(sum(usage.total * count for _, usage, count in used)))
        priced = [p.cost(usage) * n for p, (_, usage, n) in zip(prices, used, strict=True) if p]
        costs += [round(sum(priced), 4)] if len(priced) == len(used) else []
    cost = (costs[0], costs[1]) if len(costs) == 2 else None
    ranges = (calls[0], calls[1]), (tokens[0], tokens[1])
    return Estimate(routing.count_turns(protocol), *ranges, cost, setup.budget)


def _usages(
    setup: Setup, calls: Iterator[_PlannedCall], high: bool
) -> Iterator[tuple[str, Usage, float]]:
    cached: Counter[tuple[str, str, str]] = Counter()
    for call in calls:
        profile = setup.profiles[call.spec]
        whole = min(call.shared + call.own, profile.context)
        if high:
            thinking = 0 if profile.small else _THINKING[call.effort]
            yield call.spec, Usage(whole, call.output + thinking), call.times
            continue
        entry = (call.spec, call.effort, call.form)
        read = min(cached[entry], call.shared, whole)
        cached[entry] = max(cached[entry], call.shared)
        counts = (round(count * LEAN) for count in (whole - read, call.output, read))
        yield call.spec, Usage(*counts), call.times


def _calls(protocol: Protocol, setup: Setup, high: bool) -> Iterator[_PlannedCall]:
    brief, lead = setup.brief, setup.models[LEAD]
    fixed = estimate_tokens(
        " ".join((GROUND_RULES, protocol.rules, brief.question, *brief.constraints))
    )
    sizes = [document.text.tokens for document in brief.documents]
    if digests := plan_digests(brief.documents, setup):
        for size in (size for size in sizes if size > digests.tokens):
            pieces = -(-size // digests.piece)
            yield _PlannedCall(lead, 0, fixed + size // pieces, digests.tokens, "low", pieces)
        sizes = [min(size, digests.tokens) for size in sizes]
    if setup.screen:
        yield _PlannedCall(lead, 0, fixed + 1000, 60, "low")
    if len(brief.cases) < protocol.intake.cases:
        yield _PlannedCall(lead, 0, fixed + sum(sizes), 200 * protocol.intake.cases, "medium")

    @cache
    def documents_of(seat: str) -> int:
        given = [n for n, each in enumerate(brief.documents) if protocol.gives(seat, each.name)]
        own = [brief.documents[n] for n in given]
        if fits_whole(own, setup):
            return sum(each.text.tokens for each in own)
        return sum(sizes[n] for n in given)

    said = Counter(cases=sum(estimate_tokens(c.text) for c in brief.cases))
    mail: Counter[str] = Counter()
    known: dict[str, set[str]] = {}
    for step, routes in routing.planned(protocol):
        if not (high or _certain(protocol, step)):
            continue
        phase, written = step.phase, Counter[str]()
        form = "" if protocol.share_cache else repr(phase.output)
        sent = Counter(author for author, _ in routes)
        for seat in phase.speakers if phase.fresh else ():
            known[seat], mail[seat] = set(), 0
        for author, recipient in routes:
            spec = setup.models[author]
            known.setdefault(author, set()).update(phase.sees)
            said[DOCUMENTS] = documents_of(author)
            shared = fixed + sum(said[name] for name in known[author])
            own = mail[author] + estimate_tokens(phase.prompt) + 200
            output = _output(phase, setup, spec, len(protocol.debaters), high)
            audits = setup.audit and may_decide(protocol, phase)
            count = (2 if audits else 1) + (1 / 3 if high and setup.max_redos else 0)
            joined = sent[author] if phase.joint and not setup.profiles[spec].small else 1
            yield _PlannedCall(
                spec, shared, own, output * joined, phase.effort, count / joined, form
            )
            if setup.review and phase.review:
                yield _PlannedCall(lead, 0, fixed + own + 4 * output, 40, "low", count)
            heard = said if phase.order == "sequential" else written
            heard[phase.id] += output
            readers = protocol.debaters if recipient == EVERYONE else (author, recipient)
            for reader in {*readers} - {LEAD}:
                written[f"to {reader}"] += output
        said[phase.id] += written[phase.id]
        mail.update({seat: written[f"to {seat}"] for seat in protocol.seats})


def _certain(protocol: Protocol, step: routing.Step) -> bool:
    """Whether no condition can skip the step, or end its loop before it."""
    index = protocol.index(step.phase.id)
    may_stop = step.round > 1 and any(
        last.until and routing.loop_start(protocol, last) <= index
        for last in protocol.phases[index:]
    )
    return not (step.phase.when or may_stop)


def _output(phase: Phase, setup: Setup, spec: str, seats: int, high: bool) -> int:
    profile = setup.profiles[spec]
    typed = _typed_words(phase.output, seats) // (3 if profile.small else 1)
    least, most = word_limits(phase, profile) or (0, typed or 600)
    return round((most if high else max(least, most // 2)) * _TOKENS_PER_WORD)


def _typed_words(fields: Mapping[str, Field], seats: int) -> int:
    def words(field: Field) -> int:
        prose = field.type in ("text", "quote") and not field.options
        one = _typed_words(field.fields, seats) or (field.words or (0, 30 if prose else 2))[1]
        return one * (sum(field.many) // 2 if field.many else 1) * (seats if field.each else 1)

    return sum(map(words, fields.values()))

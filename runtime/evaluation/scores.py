"""What an evaluation comes to: the content of `evaluation.json`."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from runtime.evaluation.arms import ARMS, Arm
from runtime.evaluation.intervals import Interval, mcnemar, paired, wilson
from runtime.evaluation.outcomes import Outcome
from runtime.evaluation.running import Evaluation
from runtime.protocols.language.schema import restore
from runtime.protocols.results.answers import canonical
from runtime.values.result import Status

FORMAT = 1


class Scored(Struct, frozen=True):
    line: int
    question: str
    answer: str
    arms: dict[str, Outcome]


class ArmScore(Struct, frozen=True, kw_only=True):
    """`seats`, `tokens` and `cost` are means for one item."""

    label: str
    right: int
    unreadable: int
    ties: int
    accuracy: Interval
    seats: float
    tokens: float
    cost: float | None


class ArmComparison(Struct, frozen=True, kw_only=True):
    """The tested protocol against a baseline, item by item."""

    difference: Interval
    wrong_to_right: int
    """Items that the baseline got wrong and the protocol right."""
    right_to_wrong: int
    p_value: float


class Moves(Struct, frozen=True):
    """Changes of position by the tested protocol's seats."""

    wrong_to_right: int
    right_to_wrong: int


class OrderEffect(Struct, frozen=True, kw_only=True):
    """The audits. `tokens` and `cost` are means for one audited item."""

    audited: int
    sensitive: int
    share: Interval
    tokens: float
    cost: float | None


class Scores(Struct, frozen=True, kw_only=True):
    """Only items that every arm has finished are scored, so that every figure is paired."""

    format: int = FORMAT
    status: Status
    cause: str
    reason: str
    protocol: str
    model: str
    choices: tuple[str, ...]
    planned: int
    scored: int
    charged: float
    """US dollars taken from the budget, audits and unfinished items included."""
    commonest: float
    """The accuracy of always giving the commonest answer."""
    arms: dict[Arm, ArmScore]
    against: dict[Arm, ArmComparison]
    moves: Moves
    order: OrderEffect | None
    items: list[Scored]


def score(evaluation: Evaluation) -> Scores:
    done = evaluation.done
    by_arm = {arm: [trial.outcomes[arm] for trial in done] for arm in ARMS if done}
    tested = by_arm.get("tested", [])
    name = restore(evaluation.setup.protocol).name
    labels = dict(zip(ARMS, (name, "one call", "majority vote"), strict=True))
    answers = Counter(canonical(trial.item.answer) for trial in done)
    status, cause, reason = evaluation.standing
    return Scores(
        status=status,
        cause=cause,
        reason=reason,
        protocol=name,
        model=evaluation.model,
        choices=evaluation.arms.choices,
        planned=len(evaluation.trials),
        scored=len(done),
        charged=round(evaluation.charged, 6),
        commonest=max(answers.values()) / len(done) if done else 0.0,
        arms={arm: _arm(labels[arm], outcomes) for arm, outcomes in by_arm.items()},
        against={arm: _compared(tested, it) for arm, it in by_arm.items() if arm != "tested"},
        moves=Moves(sum(o.wrong_to_right for o in tested), sum(o.right_to_wrong for o in tested)),
        order=_order([each for each in tested if each.order_sensitive is not None]),
        items=[Scored(t.item.line, t.item.question, t.item.answer, t.outcomes) for t in done],
    )


def _arm(label: str, outcomes: Sequence[Outcome]) -> ArmScore:
    right, total = sum(each.right for each in outcomes), len(outcomes)
    return ArmScore(
        label=label,
        right=right,
        unreadable=sum(not each.readable for each in outcomes),
        ties=sum(each.tied for each in outcomes),
        accuracy=wilson(right, total),
        seats=sum(each.seats for each in outcomes) / total,
        tokens=sum(each.tokens for each in outcomes) / total,
        cost=_mean_cost([each.cost for each in outcomes]),
    )


def _compared(tested: Sequence[Outcome], baseline: Sequence[Outcome]) -> ArmComparison:
    pairs = Counter((a.right, b.right) for a, b in zip(tested, baseline, strict=True))
    gained, lost = pairs[True, False], pairs[False, True]
    return ArmComparison(
        difference=paired(pairs[True, True], gained, lost, pairs[False, False]),
        wrong_to_right=gained,
        right_to_wrong=lost,
        p_value=mcnemar(gained, lost),
    )


def _order(audited: Sequence[Outcome]) -> OrderEffect | None:
    if not audited:
        return None
    sensitive = sum(bool(each.order_sensitive) for each in audited)
    return OrderEffect(
        audited=len(audited),
        sensitive=sensitive,
        share=wilson(sensitive, len(audited)),
        tokens=sum(each.audit_tokens for each in audited) / len(audited),
        cost=_mean_cost([each.audit_cost for each in audited]),
    )


def _mean_cost(costs: Sequence[float | None]) -> float | None:
    return None if None in costs else round(sum(cost or 0.0 for cost in costs) / len(costs), 9)

"""The scores as Markdown that also reads well in a terminal."""

from collections.abc import Iterator, Sequence

from runtime.evaluation.intervals import Interval
from runtime.evaluation.scores import ArmComparison, Scores

_FAIR = 0.25
"""How far the vote's tokens may lie from the protocol's, and still be called equal."""


def table(scores: Scores) -> str:
    of = "" if scores.scored == scores.planned else f" of {scores.planned}"
    heading = f"{scores.protocol} on {scores.model}. Items scored: {scores.scored}{of}."
    if not scores.scored:
        return heading
    arms = [
        ("Arm", "Right", "Accuracy (95% CI)", "Unreadable", "Tokens/item", "USD/item"),
        *(
            (
                arm.label,
                str(arm.right),
                _share(arm.accuracy),
                str(arm.unreadable),
                f"{arm.tokens:,.0f}",
                "unknown" if arm.cost is None else f"{arm.cost:.4f}",
            )
            for arm in scores.arms.values()
        ),
    ]
    against = [
        ("Against", "Points (95% CI)", "Wrong to right", "Right to wrong", "p", "Reading"),
        *(
            (
                scores.arms[arm].label,
                _points(it.difference),
                str(it.wrong_to_right),
                str(it.right_to_wrong),
                "<0.001" if it.p_value < 0.001 else f"{it.p_value:.3f}",
                _reading(it),
            )
            for arm, it in scores.against.items()
        ),
    ]
    notes = "\n".join(f"- {note}" for note in _notes(scores))
    return "\n\n".join((heading, grid(arms), grid(against), notes))


def _notes(scores: Scores) -> Iterator[str]:
    tested, majority, moves = scores.arms["tested"], scores.arms["majority"], scores.moves
    yield f"Always giving the commonest answer scores {scores.commonest:.0%}."
    if scores.choices:
        yield f"The possible answers were: {', '.join(scores.choices)}."
    ratio = majority.tokens / max(tested.tokens, 1)
    yield (
        f"The vote had {majority.seats:.1f} seats on average, and used {ratio:.0%} of the "
        f"protocol's tokens{'' if abs(ratio - 1) <= _FAIR else ': not an equal spend'}."
    )
    if ties := [f"{arm.label} {arm.ties}" for arm in scores.arms.values() if arm.ties]:
        yield f"Ties, settled by the earliest seat: {', '.join(ties)}."
    yield (
        f"Moves by seats during the protocol: {moves.wrong_to_right} wrong to right, "
        f"{moves.right_to_wrong} right to wrong."
    )
    if order := scores.order:
        yield (
            f"Order-sensitive verdicts: {order.sensitive} of {order.audited}, "
            f"{_share(order.share)}. An audit took {order.tokens:,.0f} tokens, not counted above."
        )
    else:
        yield "Order sensitivity was not measured: no verdict was audited."


def _reading(comparison: ArmComparison) -> str:
    # On a handful of items the interval can exclude zero while the exact test does not.
    difference = comparison.difference
    if comparison.p_value >= 0.05 or difference.low <= 0 <= difference.high:
        return "unclear"
    return "better" if difference.value > 0 else "worse"


def _share(share: Interval) -> str:
    return f"{share.value:.0%} ({100 * share.low:.0f} to {100 * share.high:.0f})"


def _points(gap: Interval) -> str:
    return f"{100 * gap.value:+.0f} ({100 * gap.low:+.0f} to {100 * gap.high:+.0f})"


def grid(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)

"""A contest's scores as Markdown that also reads well in a terminal."""

from collections.abc import Iterator

from runtime.evaluation.memos.contest import AUTHORS, JUDGES, Author
from runtime.evaluation.memos.scores import MemoScores, ScoredBrief
from runtime.evaluation.table import grid
from runtime.protocols.templates.embedding import closed
from runtime.protocols.templates.filters import cell, oneline


def table(scores: MemoScores) -> str:
    of = "" if scores.scored == scores.planned else f" of {scores.planned}"
    heading = (
        f"{scores.protocol} against one call on {scores.model}, judged by {scores.judge_model}. "
        f"Briefs scored: {scores.scored}{of}."
    )
    if not scores.scored:
        return heading
    labels = _labels(scores)
    arms = [
        (
            "Memo by",
            "Wins",
            "Errors/memo",
            "Words/memo",
            "Calls/brief",
            "Tokens/brief",
            "USD/brief",
        ),
        *((labels[author], *_totals(scores, author)) for author in AUTHORS),
    ]
    briefs = [
        ("Brief", "Winner", "Preferred", *(f"Errors: {labels[author]}" for author in AUTHORS)),
        *(_row(brief, labels) for brief in scores.briefs),
    ]
    notes = "\n".join(f"- {note}" for note in _notes(scores))
    return "\n\n".join((heading, grid(arms), grid(briefs), notes))


def reasons(scores: MemoScores) -> str:
    """What each judge said."""
    labels, parts = _labels(scores), []
    for brief in scores.briefs:
        parts.append(f"## {oneline(brief.question)}")
        for each in brief.judgments:
            heading = f"### With {labels[each.first]} as Memo A: prefers {labels[each.preferred]}"
            errors = (
                f"- Error by {labels[author]}: {oneline(error)}"
                for author in AUTHORS
                for error in each.errors[author]
            )
            parts += (heading, closed(oneline(each.reason)), "\n".join(errors))
    return "\n\n".join(filter(None, parts))


def _labels(scores: MemoScores) -> dict[str, str]:
    return {"tested": scores.protocol, "single": "one call", "neither": "neither"}


def _totals(scores: MemoScores, author: Author) -> Iterator[str]:
    memos = [brief.memos[author] for brief in scores.briefs]
    errors = [len(each.errors[author]) for brief in scores.briefs for each in brief.judgments]
    costs = [memo.cost for memo in memos if memo.cost is not None]
    yield f"{scores.wins[author]} of {scores.scored}"
    yield f"{sum(errors) / len(errors):.1f}" if errors else "not judged"
    yield f"{sum(memo.words for memo in memos) / len(memos):,.0f}"
    yield f"{sum(memo.calls for memo in memos) / len(memos):.1f}"
    yield f"{sum(memo.tokens for memo in memos) / len(memos):,.0f}"
    yield f"{sum(costs) / len(costs):.2f}" if len(costs) == len(memos) else "unknown"


def _row(brief: ScoredBrief, labels: dict[str, str]) -> tuple[str, ...]:
    judgments = brief.judgments
    return (
        cell(brief.brief),
        labels[brief.winner or "neither"],
        ", ".join(labels[each.preferred] for each in judgments) or "not judged",
        *(", ".join(str(len(each.errors[author])) for each in judgments) for author in AUTHORS),
    )


def _notes(scores: MemoScores) -> Iterator[str]:
    yield "A win is a memo preferred in both orders. Preferences and errors are model-labelled."
    labels = _labels(scores)
    for brief in scores.briefs:
        name = oneline(brief.brief)
        if silent := [labels[author] for author in AUTHORS if not brief.memos[author].words]:
            yield f"{name}: {' and '.join(silent)} wrote no memo, which counts as a loss."
        elif len(brief.judgments) < len(JUDGES):
            yield f"{name}: a judge gave no readable answer, so nobody wins."
        if brief.notes:
            yield f"{name}: the one call did not have what the user said at gates."

"""What a contest comes to: the content of its `evaluation.json`."""

from typing import Literal

from msgspec import Struct

from runtime.evaluation.batch import Trial
from runtime.evaluation.memos.contest import AUTHORS, JUDGES, Author, Contest, Entry, Finished
from runtime.protocols.language.schema import restore
from runtime.values.result import Status

FORMAT = 1


class Memo(Struct, frozen=True):
    run: str
    """Its folder, relative to the evaluation's."""
    words: int
    """As judged. 0 when the run reached no verdict."""
    calls: int
    tokens: int
    cost: float | None


class Judgment(Struct, frozen=True):
    run: str
    first: Author
    preferred: Author | Literal["neither"]
    reason: str
    errors: dict[Author, list[str]]


class ScoredBrief(Struct, frozen=True, kw_only=True):
    brief: str
    question: str
    winner: Author | None
    """Preferred in both orders, or the only one to write a memo."""
    memos: dict[Author, Memo]
    judgments: list[Judgment]
    """Those that could be read."""
    notes: tuple[str, ...]
    """What the user said at gates. The judge has it, and the one call did not."""


class MemoScores(Struct, frozen=True, kw_only=True):
    """Only briefs whose runs have all finished are scored."""

    format: int = FORMAT
    kind: Literal["memos"] = "memos"
    status: Status
    cause: str
    reason: str
    protocol: str
    model: str
    judge_model: str
    planned: int
    scored: int
    wins: dict[Author, int]
    charged: float
    """US dollars taken from the budget, judges and unfinished briefs included."""
    waiting: list[str]
    """The runs that wait for the host's workers, or at a gate."""
    briefs: list[ScoredBrief]


def score(contest: Contest) -> MemoScores:
    briefs = [_scored(trial) for trial in contest.done]
    status, cause, reason = contest.standing
    return MemoScores(
        status=status,
        cause=cause,
        reason=reason,
        protocol=restore(contest.setup.protocol).name,
        model=contest.model,
        judge_model=contest.judge_model,
        planned=len(contest.trials),
        scored=len(briefs),
        wins={author: sum(each.winner == author for each in briefs) for author in AUTHORS},
        charged=round(contest.charged, 6),
        waiting=[str(folder.relative_to(contest.out)) for folder in contest.waiting],
        briefs=briefs,
    )


def _scored(trial: Trial[Entry, Finished]) -> ScoredBrief:
    judgments = [each for judge in JUDGES if (each := _judgment(trial, judge))]
    wrote = [author for author in AUTHORS if trial.outcomes[author].memo]
    preferred = [each.preferred for each in judgments]
    winners = (a for a in AUTHORS if wrote == [a] or preferred.count(a) == len(JUDGES))
    return ScoredBrief(
        brief=str(trial.item.path),
        question=trial.item.brief.question,
        winner=next(winners, None),
        memos={author: _memo(trial, author) for author in AUTHORS},
        judgments=judgments,
        notes=trial.outcomes["tested"].notes,
    )


def _memo(trial: Trial[Entry, Finished], author: Author) -> Memo:
    finished = trial.outcomes[author]
    usage, words = finished.result.usage, len(finished.memo.split())
    calls = sum(usage.calls.values())
    return Memo(f"{trial.name}/{author}", words, calls, usage.tokens, usage.cost)


def _judgment(trial: Trial[Entry, Finished], judge: str) -> Judgment | None:
    finished = trial.outcomes.get(judge)
    if not (finished and finished.result.verdict):
        return None
    (a, b), said = trial.item.order(judge), finished.fields
    return Judgment(
        run=f"{trial.name}/{judge}",
        first=a,
        preferred={"A": a, "B": b}.get(said["answer"], "neither"),
        reason=said["reason"],
        errors={a: said["errors_in_a"], b: said["errors_in_b"]},
    )

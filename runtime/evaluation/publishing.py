"""The files that sum an evaluation up. They are made afresh from its runs each time."""

from pathlib import Path

import msgspec

from runtime.evaluation.memos import scores as memo_scores
from runtime.evaluation.memos import table as memo_table
from runtime.evaluation.memos.contest import Contest
from runtime.evaluation.plot import plot
from runtime.evaluation.running import Evaluation
from runtime.evaluation.scores import Scores, score
from runtime.evaluation.table import table
from runtime.protocols.templates.embedding import as_text, printable
from runtime.system.writing import write_whole


def publish(evaluation: Evaluation) -> Scores:
    scores = score(evaluation)
    _write(evaluation.out, scores, table(scores))
    write_whole(evaluation.out, "evaluation.svg", plot(scores).encode())
    return scores


def publish_memos(contest: Contest) -> memo_scores.MemoScores:
    scores = memo_scores.score(contest)
    _write(contest.out, scores, f"{memo_table.table(scores)}\n\n{memo_table.reasons(scores)}")
    return scores


def _write(out: Path, scores: msgspec.Struct, markdown: str) -> None:
    write_whole(out, "evaluation.json", msgspec.json.format(msgspec.json.encode(scores)) + b"\n")
    write_whole(out, "evaluation.md", f"{printable(as_text(markdown.strip()))}\n".encode())

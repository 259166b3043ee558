"""The files that sum an evaluation up. They are made afresh from its runs each time."""

import msgspec

from runtime.evaluation.plot import plot
from runtime.evaluation.running import Evaluation
from runtime.evaluation.scores import Scores, score
from runtime.evaluation.table import table
from runtime.system.writing import write_whole


def publish(evaluation: Evaluation) -> Scores:
    scores = score(evaluation)
    files = {
        "evaluation.json": msgspec.json.format(msgspec.json.encode(scores)) + b"\n",
        "evaluation.md": f"{table(scores)}\n".encode(),
        "evaluation.svg": plot(scores).encode(),
    }
    for name, content in files.items():
        write_whole(evaluation.out, name, content)
    return scores

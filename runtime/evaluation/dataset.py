"""Questions with known answers, checked before any call is made."""

import json
from pathlib import Path

from msgspec import Struct

from runtime.evaluation.rows import read_rows
from runtime.protocols.answers import canonical
from runtime.values.errors import InputError
from runtime.values.text import wellformed

_FINAL = "####"
"""In worked solutions, as GSM8K writes them, the answer follows this."""

_YES_NO = ("yes", "no")
_MOST_CHOICES, _ITEMS_A_CHOICE = 5, 4
_MOST_PROBLEMS = 10


class Item(Struct, frozen=True):
    line: int
    question: str
    answer: str
    evidence: str = ""


def read_dataset(
    path: Path, question: str = "question", answer: str = "answer", evidence: str | None = None
) -> list[Item]:
    """The other arguments name columns, in any letter case."""
    columns = [question, answer, *([evidence] if evidence else [])]
    items, problems = [], []
    for line, cells in read_rows(path, columns, required=2):
        asked, known, *given = map(_text, cells)
        known = known.rpartition(_FINAL)[2].strip()
        if not asked or not known:
            problems.append(f'line {line}: "{answer if asked else question}" is empty.')
        elif isinstance(cells[1], dict) or (isinstance(cells[1], list) and len(cells[1]) > 1):
            problems.append(f'line {line}: "{answer}" holds several values, and must hold one.')
        items.append(Item(line, asked, known, *given))
    if problems:
        shown = [f"{path}, {problem}" for problem in problems[:_MOST_PROBLEMS]]
        if more := len(problems) - len(shown):
            shown.append(f"There are {more} more like these.")
        raise InputError("\n".join([*shown, "Mend or remove each such row."]))
    if not items:
        raise InputError(f"{path} has no rows. Each needs a question and its answer.")
    return items


def closed_set(items: list[Item]) -> tuple[str, ...]:
    """The possible answers, if a few keep recurring. Their order tells nothing of the data."""
    written = {canonical(item.answer): item.answer for item in reversed(items)}
    if written.keys() <= set(_YES_NO):
        return _YES_NO
    if 2 <= len(written) <= min(_MOST_CHOICES, len(items) // _ITEMS_A_CHOICE):
        return tuple(written[key] for key in sorted(written))
    return ()


def _text(cell: object) -> str:
    match cell:
        case None:
            return ""
        case str():
            return wellformed(cell).strip()
        case list():
            return "\n".join(filter(None, map(_text, cell)))
        case _:
            return wellformed(json.dumps(cell, ensure_ascii=False))

"""Questions with known answers, checked before any call is made."""

import json
import re
from pathlib import Path

from msgspec import Struct

from runtime.evaluation.rows import Row, read_rows
from runtime.protocols.results.answers import canonical
from runtime.values.errors import InputError
from runtime.values.text import wellformed

_FINAL = "####"
"""In worked solutions, as GSM8K writes them, the answer follows this."""

_TOTAL = re.compile(r"(grand |sub)?total:?", re.IGNORECASE)
_NO_VALUE = re.compile(r"NaN|#N/A|#NAME\?|#(DIV/0|NULL|NUM|REF|VALUE)!")
_REGIONAL = re.compile(
    r"""
    \(\d[\d.,]*\) | \d[\d.,]*-             # An accountant's minus: (5) or 5-
    | -?[\d.]+,(\d{1,2}|\d{4,}) | -?0,\d+   # A decimal comma: 2,5
    | -?\d{1,3}([\s']\d{3})+([.,]\d+)?      # Other thousands: 1 000 or 1'000
    """,
    re.VERBOSE,
)
_POINTED = re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+(,\d+)?")

_YES_NO = ("yes", "no")
_MOST_CHOICES, _ITEMS_A_CHOICE = 5, 4
_MOST_PROBLEMS = 10


class DatasetItem(Struct, frozen=True):
    line: int
    question: str
    answer: str
    evidence: str = ""


def read_dataset(
    path: Path, question: str = "question", answer: str = "answer", evidence: str | None = None
) -> list[DatasetItem]:
    """The other arguments name columns, in any letter case."""
    columns = [question, answer, *([evidence] if evidence else [])]
    items, problems = [], []
    for row in read_rows(path, columns, required=2):
        asked, known, *given = map(_text, row.cells)
        item = DatasetItem(row.line, asked, known.rpartition(_FINAL)[2].strip(), *given)
        if problem := _problem(item, row, question, answer):
            problems.append(f"line {row.line}: {problem}")
        items.append(item)
    if problems:
        shown = [f"{path}, {problem}" for problem in problems[:_MOST_PROBLEMS]]
        if more := len(problems) - len(shown):
            shown.append(f"There are {more} more like these.")
        raise InputError("\n".join([*shown, "Mend or remove each such row."]))
    if not items:
        raise InputError(f"{path} has no rows. Each needs a question and its answer.")
    return items


def closed_set(items: list[DatasetItem]) -> tuple[str, ...]:
    """The possible answers, if a few keep recurring. Their order tells nothing of the data."""
    written = {canonical(item.answer): item.answer for item in reversed(items)}
    if written.keys() <= set(_YES_NO):
        return _YES_NO
    if 2 <= len(written) <= min(_MOST_CHOICES, len(items) // _ITEMS_A_CHOICE):
        return tuple(written[key] for key in sorted(written))
    return ()


def _problem(item: DatasetItem, row: Row, question: str, answer: str) -> str:
    known, cell = item.answer, row.cells[1]
    if not item.question or not known:
        return f'"{answer if item.question else question}" is empty.'
    if isinstance(cell, dict) or (isinstance(cell, list) and len(cell) > 1):
        return f'"{answer}" holds several values, and must hold one.'
    if _TOTAL.fullmatch(item.question):
        return f'"{item.question}" is a spreadsheet\'s sum, not a question.'
    if _NO_VALUE.fullmatch(known):
        return f'"{known}" marks a missing value, and is not an answer.'
    if _REGIONAL.fullmatch(known) or (row.semicolons and _POINTED.fullmatch(known)):
        return (
            f'"{known[:40]}" can be read in two ways. Write numbers like -1234.5, lists like 1, 2.'
        )
    return ""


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

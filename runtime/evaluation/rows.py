"""The rows of a CSV, JSON or JSON Lines file, each with the line on which it begins."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from runtime.documents.toml import read_text
from runtime.text.names import nearest
from runtime.values.errors import InputError

MAX_BYTES = 100_000_000

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
"""How many rows may stand above the header."""

_SPACE = re.compile(r"\s*")
# Numbers stay as written: a float would round a long answer. NaN is pandas' empty cell.
_JSON = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False
)


class Row(NamedTuple):
    line: int
    cells: list[Any]
    """In the order of the columns asked for."""
    semicolons: bool = False
    """Spreadsheets use them where a point may group thousands."""


class MalformedRow(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


def read_rows(path: Path, columns: Sequence[str], required: int) -> list[Row]:
    """The first `required` columns must be in every row, and the others in at least one."""
    text = read_text(path, MAX_BYTES)
    if not text.strip():
        return []
    tabular = path.suffix.lower() in (".csv", ".tsv")
    structured = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or text.lstrip()[0] in "[{"
    try:
        if structured and not tabular:
            return _from_objects(list(_objects(text, columns[0])), columns, required)
        return list(_from_table(text, columns))
    except MalformedRow as error:
        raise InputError(f"{path}, line {error.line}: {error}") from None


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def _find(column: str, names: Sequence[str], line: int) -> int | None:
    found = [n for n, name in enumerate(names) if _folded(name) == _folded(column)]
    if len(found) > 1:
        found = [n for n in found if names[n] == column]
        if len(found) != 1:
            raise MalformedRow(line, f'more than one column is called "{column}". Rename one.')
    return found[0] if found else None


def _missing(column: str, names: Sequence[str], line: int) -> MalformedRow:
    hint = nearest(column, [name.strip()[:40] for name in names if name.strip()])
    flags = "--question-column, --answer-column and --evidence-column name the columns."
    return MalformedRow(line, f'there is no column "{column}".{hint} {flags}')


def _from_objects(
    objects: list[tuple[int, Any]], columns: Sequence[str], required: int
) -> list[Row]:
    rows, seen = [], set()
    for line, value in objects:
        if not isinstance(value, dict):
            raise MalformedRow(line, 'a row must be an object, such as {"question": ...}.')
        names, values = list(value), list(value.values())
        places = [_find(column, names, line) for column in columns]
        if None in places[:required]:
            raise _missing(columns[places.index(None)], names, line)
        seen |= {column for column, at in zip(columns, places, strict=True) if at is not None}
        rows.append(Row(line, [None if at is None else values[at] for at in places]))
    if rows and (absent := [column for column in columns if column not in seen]):
        raise _missing(absent[0], list(objects[0][1]), rows[0].line)
    return rows


def _objects(text: str, column: str) -> Iterator[tuple[int, Any]]:
    line, counted = 1, 0
    try:
        for start, value in _values(text, column):
            line, counted = line + text.count("\n", counted, start), start
            yield line, value
    except json.JSONDecodeError as error:
        raise MalformedRow(error.lineno, f"this is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise MalformedRow(line, "the JSON from here on is nested too deeply.") from None


def _values(text: str, column: str) -> Iterator[tuple[int, Any]]:
    """Each row and its offset: from an array, an object around one, or a value a line."""
    at = _skip(text, 0)
    first, end = _row_at(text, at)
    if _skip(text, end) == len(text):
        if isinstance(first, list):
            yield from _members(text, at)
            return
        tables = [start for start, value in _members(text, at) if _is_table(value)]
        if len(tables) == 1 and _folded(column) not in map(_folded, first):
            yield from _members(text, tables[0])
            return
    while at < len(text):
        value, end = _row_at(text, at)
        yield at, value
        at = _skip(text, end)


def _row_at(text: str, at: int) -> tuple[Any, int]:
    try:
        return _JSON.raw_decode(text, at)
    except json.JSONDecodeError as error:
        # A row that is cut short only fails on the next line, which is not the one to mend.
        one_a_line = text.startswith('{"', at) and error.pos > text.find("\n", at) >= 0
        raise json.JSONDecodeError(error.msg, text, at if one_a_line else error.pos) from None


def _is_table(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _members(text: str, at: int) -> Iterator[tuple[int, Any]]:
    """What the valid array or object at this offset holds, an object's keys included."""
    while text[at] in "[{,:" and text[at := _skip(text, at + 1)] not in "]}":
        value, end = _JSON.raw_decode(text, at)
        yield at, value
        at = _skip(text, end)


def _skip(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _from_table(text: str, columns: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    delimiter, head, names = _header(text, columns)
    places = []
    for column in columns:
        if (at := _find(column, names, head)) is None:
            raise _missing(column, names, head)
        places.append(at)
    width = max(n for n, name in enumerate(names, 1) if name.strip())
    for line, cells in _records(text, delimiter, after=head):
        if cells == names:  # Exports that were joined, or paged, repeat the header.
            continue
        if len(cells) < width or any(cell.strip() for cell in cells[len(names) :]):
            raise MalformedRow(
                line,
                f"the row has {len(cells)} cell(s), and the header on line {head} has {width}. "
                f"Complete or remove the row, and put quotes around any cell with {delimiter!r}.",
            )
        yield Row(line, [cells[at] for at in places], delimiter == ";")


def _header(text: str, columns: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter and the early row that together name the most columns."""
    wanted = set(map(_folded, columns))
    lines = text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
    candidates = [
        (delimiter, line, next(csv.reader([written], delimiter=delimiter, skipinitialspace=True)))
        for line, written in enumerate(lines, 1)
        for delimiter in _DELIMITERS
    ]

    def fit(candidate: tuple[str, int, list[str]]) -> tuple[int, bool]:
        names = set(map(_folded, candidate[2])) - {""}
        return len(wanted & names), len(names) > 1

    return max(candidates, key=fit)


def _records(text: str, delimiter: str, after: int) -> Iterator[tuple[int, list[str]]]:
    body = io.StringIO("".join(text.split("\n", after)[after:]))
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = after + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = after + reader.line_num + 1
    except csv.Error:
        raise MalformedRow(
            line, 'a quoted cell does not end where it should. Inside one, write " as "".'
        ) from None

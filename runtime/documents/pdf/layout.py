"""Words with their places on a page, as lines and tables. The order stays the file's own.

Distances are in ems, the size of the type.
"""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from msgspec import Struct

from runtime.documents import notation

_COLUMN_GAP, _FIGURE_GAP = 0.9, 0.4
_ROW_GAP = 3.5
_LINES_IN_A_CELL = 12
_BULLETS = frozenset("•◦▪\ufffd")
_FIGURE = re.compile(r"\D{0,4}\d[\d\W]*\D{0,4}")
_HEADING = re.compile(r"[^\W\d]{2}.*|(?:Q\d|19\d\d|20\d\d)\b[^.,]*")
_LIST_MARK = re.compile(r"[^\w\s]|o|_+|\(?\w{1,4}[.)]|\[\w+\]|\d*(?:\.\d+)+\.?|\[ \]")


class Word(Struct, gc=False):
    """Characters in one style. Positions are measured along their direction of writing."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    spaced: bool = True
    struck: bool = False
    parted: bool = False
    """Whether it is known to start a cell, however close the word before."""


class _Cell(Struct):
    """A stretch of a line with no wide gap, and the stretches that it wraps onto."""

    lines: list[str]
    left: float
    right: float
    top: float
    bottom: float
    size: float

    def add(self, below: "_Cell") -> None:
        self.lines += below.lines
        self.left, self.right = min(self.left, below.left), max(self.right, below.right)
        self.bottom = below.bottom


_Row = list[_Cell]
_Span = tuple[float, float]


def lay_out(words: list[Word]) -> str:
    rows = _rows([cell for cell in map(_cell, _stretches(_gather(words))) if cell.lines[0]])
    text = "\n".join(_table(block) or "\n".join(map(_plain, block)) for block in _blocks(rows))
    return text.replace("\n\n\n", "\n\n").strip()


def _gather(words: list[Word]) -> list[Word]:
    """A sign from a spare font may be drawn after the line that it is in. Put it back."""
    placed: list[Word] = []
    for word in words:
        at = len(placed)
        if len(word.text) < 4 and at and _goes_back(placed[-1], word):
            recent = range(max(0, at - 200), at)
            at = next((n + 1 for n in reversed(recent) if _follows(placed[n], word)), at)
        placed.insert(at, word)
    return placed


def _goes_back(last: Word, word: Word) -> bool:
    return word.left < last.left or word.baseline > last.baseline + word.size


def _follows(last: Word, word: Word) -> bool:
    level = abs(word.baseline - last.baseline) < 0.1 * word.size
    return level and -0.1 < (word.left - last.right) / word.size < 0.5


def _stretches(words: list[Word]) -> Iterator[list[Word]]:
    start = 0
    for at, (last, word) in enumerate(pairwise(words), 1):
        figures = last.text[-1:].isdigit() and word.text[:1].isdigit()
        least = _FIGURE_GAP if figures else _COLUMN_GAP
        em = last.size if last.size > word.size else word.size
        is_bullet = at == start + 1 and last.text in _BULLETS and word.text[:1].isalpha()
        if (
            abs(word.baseline - last.baseline) > 0.7 * em
            or ((word.parted or word.left - last.right > least * em) and not is_bullet)
            or last.left - word.right > 8 * em  # Writing from right to left steps back less.
        ):
            yield words[start:at]
            start = at
    if words:
        yield words[start:]


def _cell(words: list[Word]) -> _Cell:
    main = max(words, key=lambda word: word.size)
    left, right = min(word.left for word in words), max(word.right for word in words)
    parts = []
    for struck, run in groupby(zip(words, _shifts(words), strict=True), lambda x: x[0].struck):
        text = ""
        for shift, group in groupby(run, lambda pair: pair[1]):
            part = "".join([f" {word.text}" if word.spaced else word.text for word, _ in group])
            text += (notation.raised if shift > 0 else notation.lowered)(part) if shift else part
        parts.append(notation.struck(text) if struck else text)
    return _Cell(
        [re.sub("  +", " ", "".join(parts)).strip()],
        left,
        right,
        main.baseline,
        main.baseline,
        main.size,
    )


def _shifts(words: list[Word]) -> Iterator[int]:
    """1 for each raised word, -1 for each lowered one, and 0 for the rest."""
    # A footnote opens with its mark, so the first word may not be on the line.
    base = next((word for word in words[:4] if word.size > 1.1 * words[0].size), words[0])
    shift = 0
    for word in words:
        rise, scale = (word.baseline - base.baseline) / base.size, word.size / base.size
        # A smaller phrase after a space is a label of its own.
        small = 0.4 < scale < 0.92 and (
            shift or word is words[0] or not word.spaced or len(word.text) < 4
        )
        if (small and rise > 0.15) or (rise > 0.25 and not word.spaced and word.text.isdigit()):
            shift = 1
        elif small and rise < -0.07:
            shift = -1
        else:
            shift, base = 0, word
        yield shift


def _rows(cells: list[_Cell]) -> list[_Row]:
    """Files draw a table cell by cell, so a row may go down a wrapped cell and then back up."""
    rows: list[_Row] = []
    for cell in cells:
        row = rows[-1] if rows else []
        if row and _is_beside(row, cell):
            while len(row) == 1 and len(rows) > 1 and _is_start(rows[-2], row[0], cell):
                rows.pop()
                rows[-1][0].add(row[0])
                row = rows[-1]
            row.append(cell)
        elif len(row) > 1 and cell.left > row[-2].right and _wraps(row[-1], cell):
            row[-1].add(cell)
        else:
            rows.append([cell])
    return rows


def _is_beside(row: _Row, cell: _Cell) -> bool:
    last, lowest = row[-1], min(each.bottom for each in row)
    return (
        cell.left > last.right - 0.1 * cell.size
        and lowest - 0.7 * cell.size < cell.top < last.top + _LINES_IN_A_CELL * cell.size
    )


def _is_start(above: _Row, rest: _Cell, beside: _Cell) -> bool:
    """Whether `above` is an earlier line of the cell `rest`."""
    first, middle = above[0], (above[0].top + rest.bottom) / 2
    return (
        len(above) == 1
        and first.right < beside.left
        and middle < beside.top + 0.2 * first.size
        and _wraps(first, rest)
    )


def _wraps(cell: _Cell, below: _Cell) -> bool:
    return (
        0 < cell.bottom - below.top < 1.7 * cell.size
        and _overlap((cell.left, cell.right), (below.left, below.right))
        and any(map(str.isalpha, cell.lines[-1]))  # A figure under a figure is another row.
    )


def _blocks(rows: list[_Row]) -> Iterator[list[_Row]]:
    """Each run of rows that may be a table, and each other row alone."""
    start = 0
    while start < len(rows):
        end = at = start
        while _has_columns(rows[start]) and at + 1 < len(rows) and at - end < 4:
            above, row = rows[at], rows[at + 1]
            drop = min(cell.bottom for cell in above) - max(cell.top for cell in row)
            if drop > _ROW_GAP * row[0].size or row[0].top > max(cell.top for cell in above):
                break
            if len(row[0].lines) > 2 and len(_under(row[0], _columns(rows[start : end + 1]))) > 1:
                break  # Columns of prose under a table.
            at += 1
            if _has_columns(row):
                # A line of prose may stand over a table, and so may another table.
                is_prose = end == start and any(cell.lines[0].count(" ") > 4 for cell in above)
                if (is_prose or at > end + 1) and not _fits(row, _columns(rows[start : end + 1])):
                    break
                end = at
            elif _FIGURE.fullmatch(row[0].lines[0]) and row[0].left > rows[start][0].right:
                end = at  # A total, alone in its row.
            elif row[0].left < rows[end][0].right and row[-1].right > rows[end][-1].left:
                break  # Prose runs across the columns, unlike a heading within the table.
        yield rows[start : end + 1]
        start = end + 1


def _has_columns(row: _Row) -> bool:
    return len(row) > 2 or (len(row) == 2 and not _LIST_MARK.fullmatch(row[0].lines[0]))


def _fits(row: _Row, columns: list[_Span]) -> bool:
    places = [at for cell in row for at in _under(cell, columns)]
    return len(row) - 1 <= len(set(places)) == len(places) <= len(row)


def _table(rows: list[_Row]) -> str:
    """The rows as a table, or nothing if their cells do not line up."""
    if len(rows) < 2 or not _lines_up(rows):
        return ""
    columns = _columns(rows)
    grid = [[""] * len(columns) for _ in rows]
    for texts, row in zip(grid, rows, strict=True):
        for cell in row:
            at = _under(cell, columns)[0]
            texts[at] = " ".join([texts[at], *cell.lines]).strip()
    for at in reversed(range(1, len(columns))):
        if _is_one_column([(texts[at - 1], texts[at]) for texts in grid]):
            for texts in grid:
                texts[at - 1] += texts.pop(at)
    shared = sum(sum(map(bool, column)) > 1 for column in zip(*grid, strict=True))
    return f"\n{notation.table(grid)}\n" if shared >= max(2, len(grid[0]) / len(rows)) else ""


def _lines_up(rows: list[_Row]) -> bool:
    """Justified prose has wide gaps too, but its words line up only at the margins."""
    regular = 0
    for at, row in enumerate(rows):
        near = [
            cell for other in rows[max(0, at - 3) : at + 4] if other is not row for cell in other
        ]
        aligned = sum(any(_align(cell, other) for other in near) for cell in row[1:])
        figures = any(_FIGURE.fullmatch(cell.lines[0]) for cell in row)
        regular += len(row) > 1 and (figures or aligned >= (len(row) - 1) / 2)
    return regular >= sum(len(row) > 1 for row in rows) / 2


def _align(cell: _Cell, other: _Cell) -> bool:
    left, right = cell.left - other.left, cell.right - other.right
    return min(abs(left), abs(left + right)) < 0.1 * cell.size


def _is_one_column(pairs: list[tuple[str, str]]) -> bool:
    """A heading need not reach over its cells, as when they are set to the right."""
    # Debits and credits never share a row either, but an amount is no heading.
    return not any(map(all, pairs)) and bool(_HEADING.fullmatch("".join(pairs[0])))


def _columns(rows: list[_Row]) -> list[_Span]:
    """The fullest rows and narrowest cells come first, so a spanning cell joins no two columns."""
    columns: list[_Span] = []
    cells = [(-len(row), cell.right - cell.left, cell) for row in rows for cell in row]
    for *_, cell in sorted(cells, key=lambda each: each[:2]):
        match _under(cell, columns):
            case []:
                columns.append((cell.left, cell.right))
            case [at]:
                columns[at] = min(columns[at][0], cell.left), max(columns[at][1], cell.right)
    return sorted(columns)


def _under(cell: _Cell, columns: list[_Span]) -> list[int]:
    return [at for at, column in enumerate(columns) if _overlap(column, (cell.left, cell.right))]


def _overlap(one: _Span, other: _Span) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]


def _plain(row: _Row) -> str:
    text = "\n".join(row[0].lines)
    for last, cell in pairwise(row):
        text += " " if abs(cell.top - last.bottom) < cell.size else "\n"
        text += "\n".join(cell.lines)
    return text

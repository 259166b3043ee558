"""Workbooks: each sheet as a table of displayed values, under its own letters and numbers."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element

from runtime.documents import limits, notation
from runtime.documents.errors import Unreadable
from runtime.documents.office import drawings
from runtime.documents.office.number_formats import BUILT_IN, displayed
from runtime.documents.office.parts import Part, is_on, link_id, main_part, setting
from runtime.documents.symbols import in_font

_HIDDEN = "hidden rows, columns or cells were left out"
_UNSAVED = "some formulas have no saved result. Open the file in a spreadsheet program and save it"
_CONDITIONAL = "conditional formats that strike cells or restyle numbers were not applied"
_NOT_READ = {
    "graphicFrame": "charts or diagrams were not read",
    "pic": "images were not read",
    "oleObject": "embedded objects were not read",
    "control": "check boxes or other controls were not read",
    "oMath": "equations were not read",
}
_LAST_COLUMN = 16_384
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")


class _Look(NamedTuple):
    struck: bool = False
    shift: str = ""
    font: str = ""


_Runs = tuple[tuple[str, _Look | None], ...]
"""A run with no look of its own takes the cell's."""


def read(data: bytes) -> tuple[str, tuple[str, ...]]:
    part = main_part(data)
    if part.name.endswith(".bin"):
        raise Unreadable("is a binary workbook. Save it as XLSX.")
    root, parts = part.xml(), part.links()
    if root.tag != "workbook":
        raise Unreadable("is not really a workbook. Give it the extension of its format.")
    book, texts, notices = _Book(part, root), [], []
    for entry in root.findall("sheets/sheet"):
        name = entry.attrib["name"]
        if entry.get("state", "visible") != "visible":
            notices.append(f'Sheet "{name}" is hidden, and was left out.')
            continue
        sheet = _Sheet(book, parts[link_id(entry)])
        if text := sheet.read():
            texts.append(f"[sheet {name}]\n{text}")
        notices += [f'On sheet "{name}", {fault}.' for fault in sorted(sheet.faults)]
    if not texts:
        raise Unreadable(" ".join(["has no values on any sheet that is shown.", *notices]))
    return "\n\n".join(texts), tuple(notices)


class _Book:
    """What the sheets have in common."""

    def __init__(self, part: Part, root: Element) -> None:
        self.from_1904 = is_on(setting(root, "workbookPr", "date1904"))
        self.uncalculated = is_on(setting(root, "calcPr", "fullCalcOnLoad"))
        self.size = 0
        self.strings: list[_Runs] = []
        if strings := part.linked("sharedStrings"):
            for element in strings.stream():
                if element.tag == "si":
                    self.strings.append(_runs(element))
                    element.clear()
        sheet = part.linked_xml("styles")
        codes = BUILT_IN | {
            int(code.attrib["numFmtId"]): code.get("formatCode", "")
            for code in sheet.findall("numFmts/numFmt")
        }
        fonts = dict(enumerate(map(_look, sheet.findall("fonts//font"))))
        self.styles = {
            str(index): (
                codes.get(int(style.get("numFmtId", 0)), ""),
                fonts.get(int(style.get("fontId", 0)), _Look()),
            )
            for index, style in enumerate(sheet.findall("cellXfs//xf"))
        }
        self.telling_rules = {
            str(index)
            for index, rule in enumerate(sheet.findall("dxfs/dxf"))
            if rule.find("numFmt") is not None or any(_look(f).struck for f in rule.iter("font"))
        }

    def count(self, size: int) -> None:
        """Cells share strings, so a small file can hold any amount of text."""
        self.size += size
        limits.check_text(self.size)


class _Sheet:
    """Holds only the cells with a value, so that neither gaps nor the declared size matter."""

    def __init__(self, book: _Book, part: Part) -> None:
        self._book, self._part = book, part
        self._rows: dict[int, dict[int, str]] = {}
        self._hidden_rows: set[int] = set()
        self._hidden_columns: set[int] = set()
        self.faults: set[str] = set()

    def read(self) -> str:
        merged, row = [], 0
        for element in self._part.stream():
            if element.tag == "row":
                row = int(element.get("r", row + 1))
                self._read_row(row, element)
                element.clear()
            elif element.tag == "col" and _is_hidden(element, "width"):
                last = min(int(element.attrib["max"]), _LAST_COLUMN)
                self._hidden_columns.update(range(int(element.attrib["min"]), last + 1))
            elif element.tag == "mergeCell":
                merged.append(element.attrib["ref"])
            elif element.tag == "cfRule" and element.get("dxfId") in self._book.telling_rules:
                self.faults.add(_CONDITIONAL)
            elif element.tag in _NOT_READ:
                self.faults.add(_NOT_READ[element.tag])
        numbers = sorted(self._rows)
        for span in merged:
            self._merge(span, numbers)
        extras = [*self._text_boxes(), *self._comments()]
        return "\n\n".join(filter(None, [notation.table(self._grid()), *extras]))

    def _read_row(self, row: int, element: Element) -> None:
        if _is_hidden(element, "ht"):
            self._hidden_rows.add(row)
        column = 0
        for cell in element.findall("c"):
            column = _place(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
            if len(cell) and (text := self._value(cell).strip()):
                self._rows.setdefault(row, {})[column] = text
                if self._is_shown(row, column):
                    self._book.count(len(text))

    def _is_shown(self, row: int, column: int) -> bool:
        return row not in self._hidden_rows and column not in self._hidden_columns

    def _value(self, cell: Element) -> str:
        book, kind, saved = self._book, cell.get("t", "n"), cell.findtext("v", "")
        code, look = book.styles.get(cell.get("s", "0"), ("", _Look()))
        formula = cell.findtext("f")
        # Programs that cannot calculate save nothing, or a zero and a request to calculate.
        is_missing = (not saved and kind == "n") or (saved == "0" and book.uncalculated)
        if formula is not None and is_missing:
            self.faults.add(_UNSAVED)
            return f"[not calculated: ={formula}]" if formula else "[not calculated]"
        if kind == "inlineStr":
            stored = "".join(_written(_runs(string), look) for string in cell.findall("is"))
            shown = displayed(stored, code)
        elif not saved:
            return ""
        elif kind in ("s", "str"):
            runs = book.strings[int(saved)] if kind == "s" else ((saved, None),)
            stored = _written(runs, look)
            shown = displayed(stored, code)
        elif kind == "e" and "vm" in cell.attrib and formula is None:  # A picture in the cell.
            self.faults.add(_NOT_READ["pic"])
            return ""
        else:
            stored = saved.strip("0.")  # Many formats leave a zero blank.
            shown = _written(((self._scalar(kind, saved, code), None),), look)
        if stored.strip() and not shown:
            self.faults.add(_HIDDEN)
        return shown

    def _scalar(self, kind: str, saved: str, code: str) -> str:
        if kind == "b":
            return "TRUE" if is_on(saved) else "FALSE"
        if kind == "d" and code and "-" in saved:
            moment = datetime.fromisoformat(saved).replace(tzinfo=None)
            return displayed((moment - datetime(1899, 12, 30)) / timedelta(days=1), code)
        return displayed(float(saved), code, self._book.from_1904) if kind == "n" else saved

    def _merge(self, span: str, numbers: list[int]) -> None:
        """Only the first cell's value shows, and it does while any of the range is shown."""
        first, _, last = span.partition(":")
        (top, left), (bottom, right) = _place(first), _place(last or first)
        text = self._rows.get(top, {}).get(left)
        for number in numbers[bisect_left(numbers, top) : bisect_right(numbers, bottom)]:
            self._rows[number] = {
                at: value for at, value in self._rows[number].items() if not left <= at <= right
            }
        if text:
            row = next((n for n in range(top, bottom + 1) if n not in self._hidden_rows), top)
            at = next((n for n in range(left, right + 1) if n not in self._hidden_columns), left)
            self._rows.setdefault(row, {})[at] = f"{text} [merged {span}]"

    def _grid(self) -> Iterator[list[str]]:
        for row, cells in self._rows.items():
            for column in [column for column in cells if not self._is_shown(row, column)]:
                self.faults.add(_HIDDEN)
                del cells[column]
        columns = sorted({column for cells in self._rows.values() for column in cells})
        if columns:
            yield ["Row", *map(_letters, columns)]
        for row in sorted(self._rows):
            if cells := self._rows.pop(row):
                used = columns[: bisect_right(columns, max(cells))]
                self._book.count(len(" | ") * len(used))
                yield [str(row), *(cells.get(column, "") for column in used)]

    def _text_boxes(self) -> Iterator[str]:
        drawing = self._part.linked_xml("drawing")
        self.faults.update(_NOT_READ[e.tag] for e in drawing.iter() if e.tag in _NOT_READ)
        stand_ins = set(drawing.findall(".//Fallback//sp"))
        for shape in drawing.iter("sp"):
            if shape in stand_ins or is_on(setting(shape, "*/cNvPr", "hidden")):
                continue
            if text := drawings.text(shape.find("txBody")):
                yield f"[text box: {text}]"

    def _comments(self) -> Iterator[str]:
        threads = [
            (comment.attrib["ref"], comment.findtext("text", ""))
            for comment in self._part.linked_xml("threadedComment").findall("*[@ref]")
        ]
        threaded = {cell for cell, _ in threads}  # Each also has a copy for old versions.
        notes = [
            (note.attrib["ref"], _written(_runs(text), _Look()))
            for note in self._part.linked_xml("comments").iter("comment")
            for text in note.findall("text")
            if note.attrib["ref"] not in threaded
        ]
        for cell, text in notes + threads:
            if self._is_shown(*_place(cell)):
                yield f"[comment on {cell}: {text.strip()}]"
            else:
                self.faults.add(_HIDDEN)


def _is_hidden(line: Element, size: str) -> bool:
    return is_on(line.get("hidden")) or float(line.get(size, 1)) == 0


def _look(font: Element) -> _Look:
    struck = any(is_on(line.get("val", "1")) for line in font.findall("strike"))
    name = setting(font, "name") or setting(font, "rFont")
    return _Look(struck, setting(font, "vertAlign"), name)


def _runs(string: Element) -> _Runs:
    plain = [(text.text or "", None) for text in string.findall("t")]
    rich = [
        (run.findtext("t", ""), next(map(_look, run.findall("rPr")), None))
        for run in string.findall("r")
    ]
    return (*plain, *rich)


def _written(runs: _Runs, default: _Look) -> str:
    written = []
    for look, alike in groupby(runs, lambda run: run[1] or default):
        text = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), "".join(run[0] for run in alike))
        text = in_font(text, look.font)
        if look.shift in ("superscript", "subscript"):
            text = notation.raised(text) if look.shift == "superscript" else notation.lowered(text)
        written.append(notation.struck(text) if look.struck else text)
    return "".join(written)


def _place(cell: str) -> tuple[int, int]:
    """The row and the column: 7 and 3 for C7."""
    letters = cell.rstrip("0123456789")
    return int(cell[len(letters) :]), _column(letters)


@cache
def _column(letters: str) -> int:
    return _column(letters[:-1]) * 26 + ord(letters[-1].upper()) - ord("A") + 1 if letters else 0


def _letters(column: int) -> str:
    before, last = divmod(column - 1, 26)
    return (_letters(before) if before else "") + chr(ord("A") + last)

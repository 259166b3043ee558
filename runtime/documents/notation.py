"""How every reader writes what plain text would lose, so that seats meet one notation."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from string import ascii_lowercase

STRUCK = re.compile(r"~~(?!~?\s)(~?(?:[^~\n]++|(?<!~)~(?!~)|\n(?!\s*\n))++)(?<!\s)~~")
"""Struck text, as `struck` writes it or as Markdown has it, within one paragraph."""
RAISED_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"

_RAISED = dict(zip("0123456789+-−=()ni", f"{RAISED_DIGITS}⁺⁻⁻⁼⁽⁾ⁿⁱ", strict=True))
_LOWERED = dict(zip("0123456789+-−=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎", strict=True))
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
# These mean the same on the line: the end of "1st", a note's "[2]", a dagger.
_CLEAR = re.compile(r"st|nd|rd|th|\[[^\[\]]*\]|[®™©*†‡]+")


def raised(text: str) -> str:
    """`10⁶`, or `x^(a+b)` when Unicode cannot raise every character."""
    return _mark(text, lambda core: core if _CLEAR.fullmatch(core) else _shift(core, _RAISED, "^"))


def lowered(text: str) -> str:
    """`H₂O`, or `x_(max)` when Unicode cannot lower every character."""
    return _mark(text, lambda core: _shift(core, _LOWERED, "_"))


def struck(text: str) -> str:
    """`~~90~~`. Each line is marked, so that a passage read alone still shows it."""
    return "\n".join(_mark(line, lambda core: f"~~{core}~~") for line in text.split("\n"))


def still_struck(pieces: Iterable[str], text: str) -> Iterator[str]:
    """The pieces that `text` was cut into. A cut through struck text gets marks on both sides."""
    end, line_end = 0, -1
    marks: Iterator[re.Match[str]] = iter(())
    mark, cut_before = None, False
    for piece in pieces:
        end += len(piece)
        if end > line_end:
            line_end = len(text) if (found := text.find("\n", end)) < 0 else found
            marks = STRUCK.finditer(text, text.rfind("\n", 0, end) + 1, line_end)
            mark = next(marks, None)
        while mark and mark.end() <= end:
            mark = next(marks, None)
        cut_after = mark is not None and mark.start() < end
        if cut_before:
            piece = _mark(piece, lambda core: f"~~{core}")
        yield _mark(piece, lambda core: f"{core}~~") if cut_after else piece
        cut_before = cut_after


def box(ticked: bool) -> str:
    return "[x]" if ticked else "[ ]"


def numeral(number: int, kind: str) -> str:
    """An item's number, for a `kind` as HTML, CSS or Word names it. Other kinds get digits."""
    if not 0 < number < 4000:
        return str(number)
    if re.search("alpha|latin|Letter|^[aA]$", kind):
        laps, place = divmod(number - 1, 26)
        # After z, Word goes on with aa, bb, and a browser with aa, ab.
        before = ascii_lowercase[place] * laps if "Letter" in kind else numeral(laps, "a")
        text = (before if laps else "") + ascii_lowercase[place]
    elif re.search("[rR]oman|^[iI]$", kind):
        text = ""
        for letters, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    else:
        text = f"{number:02}" if "zero" in kind.lower() else str(number)
    return text.upper() if kind in ("A", "I") or "upper" in kind else text


def table(rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table headed by its first row, without the rows that are empty."""
    kept = [list(row) for row in rows if any(cell.strip() for cell in row)]
    width = max(map(len, kept), default=0)
    if width < 2:  # A frame around text.
        return "\n\n".join(row[0].strip() for row in kept)
    kept[0] += [""] * (width - len(kept[0]))
    kept.insert(1, ["---"] * width)
    return "\n".join(f"| {' | '.join(map(_one_line, row))} |" for row in kept)


def numbered(noun: str, numbers: Sequence[int]) -> str:
    """`slide 2`, or `pages 1-3, 7`."""
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ]
    listed = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{noun}s {listed}" if len(numbers) > 1 else f"{noun} {listed}"


def _mark(text: str, mark: Callable[[str], str]) -> str:
    """Space around the text stays outside the mark, and space alone gets none."""
    core = text.strip()
    return text.replace(core, mark(core), 1) if core else text


def _shift(text: str, forms: dict[str, str], sign: str) -> str:
    if all(character in forms for character in text):
        return "".join(forms[character] for character in text)
    return f"{sign}({text})"


def _one_line(cell: str) -> str:
    return re.sub(r"[\r\n]+", " <br> ", cell.strip().replace("|", "\\|"))

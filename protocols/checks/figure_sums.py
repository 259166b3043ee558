"""Read a calculation as a person writes it, and do it again. Nothing is ever executed."""

import ast
import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from runtime.protocols.checks.figure_mentions import Amount, Mention, find_mentions
from runtime.protocols.checks.figure_sources import rounds_to

_MAX_LENGTH = 600
_REMARK = re.compile(r"\((?![^()]*\d\s*[^()]*[-+−×*/÷x])[^\W\d][^()]*\)")
# Not the hyphen of "engineer-hours", nor the slash of "hours/service".
_SYMBOL = re.compile(r"[()+−×*÷^·]|/(?!\s*[^\W\d])|(?<!\S)[-–x](?!\S)")
_SPELLED = {"−": "-", "–": "-", "×": "*", "x": "*", "·": "*", "÷": "/", "^": "**"}
_OPERATIONS: dict[type[ast.operator], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
}
_CONVERSIONS = {
    "": (1, 2, 7, 12, 24, 30, 52, 60, 100, 365, 1000, 1024, 3600, 1e6),
    "%": (100,),
    "second": (60, 3600, 86400),
    "minute": (60,),
    "hour": (24, 720, 730, 8760),
    "day": (7, 30, 365),
    "week": (52,),
    "month": (12,),
    "quarter": (4,),
    "year": (1,),
}
_WORKING_TIME = {("hour", "day"): 8, ("hour", "week"): 40, ("day", "week"): 5}

Range = tuple[float, float]


class Unreadable(Exception):
    """The text is no calculation."""


@dataclass(frozen=True)
class Sum:
    operands: list[Mention]
    result: Mention
    tree: ast.expr
    """Its names are `_0`, `_1` and so on, by their place in `operands`."""

    def converts(self, operand: Mention) -> bool:
        """Whether it is a factor that everyone knows, such as the 12 months of a year."""
        unit, value = operand.unit, operand.amounts[0].value
        if (unit.name, value) in (("", 1), ("%", 100)):
            return True
        known = value in _CONVERSIONS.get(unit.name, ())
        known |= value == _WORKING_TIME.get((unit.measure, unit.period))
        name = f"_{self.operands.index(operand)}"
        scales = any(
            isinstance(node, ast.BinOp)
            and not isinstance(node.op, ast.Add | ast.Sub)
            and name in (ast.unparse(node.left), ast.unparse(node.right))
            for node in ast.walk(self.tree)
        )
        return known and scales and len(operand.amounts) == 1

    def correction(self) -> str:
        """What it really comes to, or "" if the stated result is right."""
        ranges = [_range(operand) for operand in self.operands]
        try:
            widest = _value(self.tree, ranges)
            # People also work a range through once with the low ends, and once with the high.
            low, high = (_value(self.tree, [(r[end], r[end]) for r in ranges])[0] for end in (0, 1))
        except (ArithmeticError, ValueError):
            return "no number"
        stated = sorted(self.result.amounts)
        scales = (100, 1) if self.result.unit.measure == "%" else (1,)
        for scale in scales:
            for ends in (widest, (low, high)):
                # A sign is read as a dash, so a loss equals a gain of the same size.
                least, most = sorted(abs(end) * scale for end in ends)
                if _close(least, stated[0]) and _close(most, stated[-1]):
                    return ""
        shown = (f"{end * scales[0]:,.{2 if abs(end) >= 0.1 else 6}f}" for end in widest)
        return " to ".join(dict.fromkeys(each.rstrip("0").rstrip(".") for each in shown))


def read_sum(text: str) -> Sum:
    """Read "140 services × 6 hours = 840 hours". Words, and any middle steps, are passed over."""
    if len(text) > _MAX_LENGTH:
        raise Unreadable
    plain = _REMARK.sub(lambda remark: re.sub(r"[\d()/+*×-]", " ", remark[0]), text)
    # Set apart, so that "33/41" is not a date, nor "14x10" a name.
    plain = re.sub(r"(?<=[\d%)])\s?([/x×*])\s?(?=[\d$€£(])", r" \1 ", plain).replace(" – ", " - ")
    plain = re.sub(r"\A[^=≈]*?:\s", lambda label: re.sub(r"[\d()/+*×-]", " ", label[0]), plain)
    mentions, sides, start = find_mentions(plain, code=True), [], 0
    for sign in re.finditer(r"[=≈]|\Z", plain):
        inside = [m for m in mentions if start <= m.start < sign.start()]
        if figures := [m for m in inside if not (m.spelled and any(not o.spelled for o in inside))]:
            sides.append((_expression(plain, start, sign.start(), figures), figures))
        start = sign.end()
    worked = next((side for side in sides if isinstance(side[0], ast.BinOp)), None)
    results = [figures[0] for tree, figures in sides if not isinstance(tree, ast.BinOp)]
    if not worked or not worked[0] or not results:
        raise Unreadable
    used = {node.id for node in ast.walk(worked[0]) if isinstance(node, ast.Name)}
    return Sum(worked[1][: len(used)], results[0], worked[0])


def _expression(text: str, start: int, end: int, figures: list[Mention]) -> ast.expr | None:
    """Takes out of `figures` any that only describes an operand: "350 hours for 35 services"."""
    parts: list[str] = []
    operands: list[Mention] = []
    for figure in figures:
        gap = text[start : figure.start]
        symbols = _symbols(gap)
        if operands and not symbols and operands[-1].unit.measure == "%" and "of" in gap.split():
            symbols = "*"
        if symbols.strip("() ") or not operands:
            parts += symbols, f"_{len(operands)}"
            operands.append(figure)
        else:
            parts.append(symbols)
        start = figure.end
    figures[:] = operands
    try:
        return ast.parse(" ".join([*parts, _symbols(text[start:end])]).strip(), mode="eval").body
    except (SyntaxError, MemoryError):
        return None


def _symbols(gap: str) -> str:
    return " ".join(_SPELLED.get(symbol, symbol) for symbol in _SYMBOL.findall(gap))


def _range(operand: Mention) -> Range:
    scale = 0.01 if operand.unit.measure == "%" else 1
    return operand.amounts[0].value * scale, operand.amounts[-1].value * scale


def _value(node: ast.expr, ranges: Sequence[Range]) -> Range:
    match node:
        case ast.Name(id=name):
            return ranges[int(name[1:])]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            low, high = _value(operand, ranges)
            return -high, -low
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATIONS:
            lefts, rights = _value(left, ranges), _value(right, ranges)
            ends = [_OPERATIONS[type(op)](one, other) for one in lefts for other in rights]
            return min(ends), max(ends)
    raise ValueError


def _close(exact: float, stated: Amount) -> bool:
    """A whole number may be rounded either way: 10.3 months to pay back is 11."""
    return rounds_to(exact, stated) or (
        stated.step == 1 and abs(exact - stated.value) < 0.999 and exact > 1
    )

"""Accuracy against cost, as an SVG that needs nothing else."""

from collections.abc import Iterator
from html import escape
from math import ceil, floor, log10

from runtime.evaluation.scores import Scores

_WIDTH, _HEIGHT = 680, 420
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 640, 80, 360
_INK, _FAINT = "#333", "#e4e4e4"

# Shapes as well as colours tell the arms apart, in print and for colour-blind readers.
_MARKS = (
    ("#0072b2", "m-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0"),
    ("#444444", "m-5-5h10v10h-10z"),
    ("#d55e00", "m0-7l7 7l-7 7l-7-7z"),
)


def plot(scores: Scores) -> str:
    """Cost is in tokens when a model is free or its price unknown."""
    title = f"{scores.protocol} on {scores.model[:40]}: {scores.scored} items, 95% intervals"
    return "\n".join(
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
            f'font-family="sans-serif" font-size="13" fill="{_INK}">',
            f"<title>{escape(title)}</title>",
            '<rect width="100%" height="100%" fill="white"/>',
            _text(_LEFT, 26, title, "start"),
            *_drawing(scores),
            "</svg>\n",
        )
    )


def _drawing(scores: Scores) -> Iterator[str]:
    arms = list(scores.arms.values())
    priced = all(arm.cost for arm in arms)
    costs = [(arm.cost or 0.0) if priced else arm.tokens for arm in arms]
    most = 1.05 * max(costs, default=0) or 1
    step = _round_step(most / 5)
    steps = ceil(most / step)

    def x(cost: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * cost / (steps * step)

    def y(share: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * share

    for level in (0, 0.25, 0.5, 0.75, 1):
        yield _path(f"M{_LEFT} {y(level):.1f}H{_RIGHT}", _FAINT if level else _INK)
        yield _text(_LEFT - 8, y(level) + 4, f"{level:.0%}", "end")
    for tick in (n * step for n in range(steps + 1)):
        yield _path(f"M{x(tick):.1f} {_BOTTOM}v5", _INK)
        yield _text(x(tick), _BOTTOM + 20, f"{tick:,.{max(0, -floor(log10(step)))}f}")
    unit = "US dollars" if priced else "Tokens"
    yield _text((_LEFT + _RIGHT) / 2, _BOTTOM + 44, f"{unit} for one item")
    yield f'<g transform="rotate(-90)">{_text(-y(0.5), 20, "Accuracy")}</g>'
    yield _path(f"M{_LEFT} {y(scores.commonest):.1f}H{_RIGHT}", _INK, 'stroke-dasharray="4 4"')
    yield _path(f"M{_RIGHT - 145} 52h20", _INK, 'stroke-dasharray="4 4"')
    yield _text(_RIGHT, 56, "commonest answer", "end")

    for n, (arm, cost, (colour, mark)) in enumerate(zip(arms, costs, _MARKS, strict=False)):
        at, share, key = x(cost), arm.accuracy, _LEFT + 6 + 140 * n
        bar = f"M{at - 4:.1f} {y(share.low):.1f}h8m-4 0V{y(share.high):.1f}m-4 0h8"
        yield _path(bar, colour, 'stroke-width="1.5"')
        yield f'<path d="M{at:.1f} {y(share.value):.1f}{mark}M{key} 52{mark}" fill="{colour}"/>'
        yield _text(key + 12, 56, f"{arm.label[:13]} {share.value:.0%}", "start")


def _round_step(least: float) -> float:
    power = 10.0 ** floor(log10(least))
    return next(n * power for n in (1, 2, 5, 10) if n * power >= least)


def _path(route: str, colour: str, more: str = "") -> str:
    return f'<path d="{route}" fill="none" stroke="{colour}" {more}/>'


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'

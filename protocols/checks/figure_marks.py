"""Show a reader, or a judge, which figures are estimates and which have no origin."""

from collections.abc import Iterable, Iterator

from runtime.protocols.checks.figure_mentions import Mention, find_mentions
from runtime.protocols.checks.figure_words import stems
from runtime.values.result import Figure


def traced(value: object, figures: Iterable[Figure], mark: str = "†") -> str:
    """Put `mark` after each estimated figure in a text, and "[untraced]" after each untraced."""
    if len(mark) > 20:
        raise ValueError("the mark of an estimate has at most 20 characters")
    text = "" if value is None else str(value)
    parts, done = list[str](), 0
    for mention, figure in matched(text, figures):
        sign = " [untraced]" if figure.origin == "untraced" else mark if figure.estimated else ""
        parts += text[done : mention.end], sign
        done = mention.end
    return "".join([*parts, text[done:]])


def matched(text: str, figures: Iterable[Figure]) -> Iterator[tuple[Mention, Figure]]:
    """Each number in a text that is one of these figures."""
    by_text = dict[str, list[Figure]]()
    for figure in figures:
        by_text.setdefault(figure.text, []).append(figure)
    for mention in find_mentions(text) if by_text else ():
        if mention.label or not (alike := by_text.get(mention.text)):
            continue
        # The same words can be a fact in one sentence and a guess in another.
        figure = max(alike, key=lambda f: (-len(stems(f.context) - mention.near), len(f.context)))
        yield mention, figure


def estimates(figures: Iterable[Figure]) -> list[Figure]:
    """One figure for each declared estimate."""
    return list({f.name: f for f in figures if f.origin == "estimate"}.values())


def calculations(figures: Iterable[Figure]) -> list[Figure]:
    """One figure for each sum that code found right."""
    return list({f.formula: f for f in figures if f.origin == "calculation"}.values())


def findings(figures: tuple[Figure, ...]) -> Iterator[str]:
    """A line for each figure that is not the user's own."""
    yield from (f"Calculation, redone by code: {each.formula}" for each in calculations(figures))
    yield from (f"Estimate: {e.name} | {e.basis} | {e.check}" for e in estimates(figures))
    yield from dict.fromkeys(f"Target: {f.name}" for f in figures if f.origin == "target")
    yield from dict.fromkeys(
        f"UNTRACED figure: {f.text}" for f in figures if f.origin == "untraced"
    )

"""The two ways to word a prompt: in full, or briefly for a small model."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from runtime.protocols.language.schema import Field, Phase, Range
from runtime.text.words import excerpt, slug
from runtime.values.calls import Profile

_SHORT_WORDS = 32
_SHORT_SENTENCE = 15
_FEWEST_IN_TURN = 20
"""Room for a quotation and a question."""
_FEWEST_IN_FIELD = 6


class Task(NamedTuple):
    """What the end of a prompt can be made of."""

    instructions: str
    recipient: str
    """Empty unless the reply is a DM."""
    redo: Iterable[str]
    form: Iterable[str]
    """The reply's fields and the rules that code checks, in words."""
    stance: str
    question: str


class Style:
    """Everything is said in full."""

    lists_debaters = True
    shows_marks = True
    """Whether a turn comes with what code found in it."""
    checks_field_limits = True
    copies_seats = False
    """Whether a `from_seat` field is fixed to what the protocol says of the seat."""
    writes_jointly = True
    """Whether one reply can hold several DMs."""
    declares = True
    """Whether it is asked for what a check adds to a reply, such as its calculations."""

    def trimmed(self, instructions: str) -> str:
        return instructions.strip()

    def word_limits(self, phase: Phase, context: int) -> Range | None:
        if phase.words and phase.words[1] > (most := context // 40):
            return min(phase.words[0], most // 2), most
        return phase.words

    def case_key(self, number: int, name: str) -> str:
        """Numbered keys keep a schema the same across debates."""
        return f"case_{number}"

    def entries(self, least: int, most: int) -> Range:
        return least, most

    def text_limits(self, field: Field) -> dict[str, list[int]]:
        limits = {"x-words": field.words, "x-sentences": field.sentences}
        return {key: list(bounds) for key, bounds in limits.items() if bounds}

    def ending(self, task: Task) -> Iterator[str]:
        yield task.instructions
        if task.recipient:
            yield f"\nThis message goes to {task.recipient} alone."
        yield from task.redo
        yield from task.form


class ShortStyle(Style):
    """A small model reads slowly and follows little. A grammar holds it to shorter limits."""

    lists_debaters = shows_marks = checks_field_limits = writes_jointly = declares = False
    copies_seats = True

    def __init__(self, length: float = 1.0) -> None:
        self._length = length

    def trimmed(self, instructions: str) -> str:
        return instructions.strip().partition("\n\n")[0]

    def word_limits(self, phase: Phase, context: int) -> Range | None:
        if phase.output:
            return None
        wanted = phase.words[1] if phase.words else 400
        most = min(wanted, max(min(wanted // 8, 80), 36), context // 40)
        most = self._scaled(max(most, 16 * len(phase.sections)), _FEWEST_IN_TURN)
        return most // 2, most

    def case_key(self, number: int, name: str) -> str:
        return f"case_{number}_{slug(name)}"

    def entries(self, least: int, most: int) -> Range:
        least = math.ceil(least * self._length)
        return least, max(least, 1)

    def text_limits(self, field: Field) -> dict[str, list[int]]:
        least, most = field.words or (5, _SHORT_SENTENCE * (field.sentences or (1, 1))[0])
        most = self._scaled(min(most, _SHORT_WORDS), _FEWEST_IN_FIELD)
        return {"x-words": [0 if field.optional else max(1, min(least, most // 2)), most]}

    def ending(self, task: Task) -> Iterator[str]:
        """It echoes what it read last, so that is its stance and the subject, not a rule."""
        yield task.instructions
        yield from task.redo
        yield task.stance
        yield excerpt(task.question, 60)
        if task.recipient:  # Last, so that a seat's messages share all that comes before.
            yield f"Reply to {task.recipient}."

    def _scaled(self, words: int, fewest: int) -> int:
        return min(words, max(round(words * self._length), fewest))


def style_for(profile: Profile) -> Style:
    return ShortStyle(profile.length) if profile.small else Style()

"""What a seed stands for: one debate, and the faults of each attempt to finish it.

The debate is a bundled protocol, or ring.toml, which takes the routes that those do not. Small ones
are drawn more often. Up to three attempts meet faults, and then the faults stop.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from runtime.engine.inputs import read_inputs
from runtime.engine.options import Options
from runtime.protocols.language.loading import load
from runtime.values.brief import Case, Document
from runtime.values.text import Text

RING = str(Path(__file__).with_name("ring.toml"))

_ADVOCATES = {
    "opening_min_words": 20,
    "opening_words": 40,
    "rebuttal_min_words": 20,
    "rebuttal_words": 30,
}
_TWO_SIDED = {"turn_min_words": 20, "turn_words": 40, "synthesis_words": 60}
_PANEL = {"judges": 2, "judge_first": True, "anonymous": True, "shuffle": True, "rounds": 1}
FOUR_POSITION = {"paper_words": 100, "dm_min_words": 20, "dm_words": 40, "rebuttal_words": 100}

VARIANTS = {
    # name: (weight, protocol, mode, parameters). The small ones weigh more, as they cost less.
    "vote": (22, "vote", None, {"seats": 3, "words": 20, "options": "yes,no"}),
    "vote of one": (4, "vote", None, {"seats": 1, "words": 20}),
    "judged": (9, "judged", None, {"words": 20, "options": "yes,no"}),
    "judged by a panel": (5, "judged", None, dict(seats=2, words=20, **_PANEL)),
    "two_sided": (13, "two_sided", None, _TWO_SIDED),
    "advocates quick": (16, "advocates", "quick", _ADVOCATES),
    "advocates full": (9, "advocates", "full", _ADVOCATES),
    "chamber quick": (4, "chamber", "quick", {"turn_words": 80}),
    "chamber standard": (2, "chamber", "standard", {"turn_words": 80, "early_stop": True}),
    "chamber deep": (1, "chamber", "deep", {"turn_words": 80}),
    "four_position": (3, "four_position", None, FOUR_POSITION),
    "ring": (6, RING, None, {}),
    "choose": (1, "choose", None, {"options": "stay,move"}),
    "council": (1, "council", None, {}),
    "ring of two": (3, RING, None, {"seats": 2, "rounds": 2}),
    "review": (1, "review", None, {}),
}

ENDINGS = ("cancel", "stop", "interrupt", "full disk", "failed sync", "budget", None, None)

_CASE = "A team of four runs it, with 40,000 jobs a day and no night shift to mend them."
_NOTE = Document("note.md", Text("The queue holds 40,000 jobs a day, and loses none of them."))
_STUDY = Document("study.md", Text("\n\n".join(f"Trial {n}: {_CASE}" for n in range(110))))


@dataclass(frozen=True)
class Weather:
    """The faults of one life: a process's attempt to advance the run. The default has none."""

    transport: float = 0.0
    """The share of attempts that get no whole reply."""
    content: float = 0.0
    """The share of replies that cannot be used."""
    mute: str = ""
    """A seat that returns nothing."""
    outage: str = ""
    """A seat whose own model is down."""
    crashes: int = 0
    ending: str | None = None
    cut: bool = False
    """The journal is then cut at some byte, as by `kill -9` or a power cut."""
    absent_user: bool = False


CALM = Weather()


class Scenario:
    def __init__(self, rng):
        weights = [weight for weight, *_ in VARIANTS.values()]
        [self.variant] = rng.choices(list(VARIANTS), weights)
        inputs = _inputs(self.variant)
        self.protocol = protocol = inputs.protocol
        self.through_sdk = rng.random() < 0.06
        self.mailbox = rng.choice((1, 1, 64))
        self.casting = bool(protocol.casting) and rng.random() < 0.5
        self.tool_use = rng.choice((0, 0, 0.3))
        """The share of replies that ask for a tool."""
        self.sloppiness = rng.choice((0, 0.2))
        """The share of drafts that break a rule."""

        documents = rng.choice(((_NOTE,), (_NOTE,), (_NOTE, _STUDY), ()))
        cases = (Case("Billing", _CASE), Case("Tracking", _CASE))[: rng.choice((0, 1, 2))]
        question = "Should we move the queue?" + " It is slow." * (rng.random() < 0.3)
        if inputs.brief.change:
            documents, cases = inputs.brief.documents, ()
        brief = replace(inputs.brief, question=question, documents=documents, cases=cases)
        self.inputs = inputs._replace(brief=brief)

        seats = list(protocol.seats)
        odd = rng.choice((None, None, None, None, None, "plain", "plain", "tiny"))
        self.options = Options.of(
            model="main",
            seats={rng.choice(seats): odd} if odd else {},
            fallbacks=dict.fromkeys(rng.sample(seats, rng.randint(0, len(seats))), "spare"),
            gates="ask" if not documents else rng.choice(("ask", "ask", "auto")),
            screen=rng.random() < 0.3,
            review=rng.random() < 0.4,
            audit=rng.random() < 0.3,
            max_redos=rng.choice((0, 1, 1, 2)),
        )
        self.weathers = [self._weather(rng) for _ in range(rng.choice((1, 1, 1, 2, 2, 3)))]

    def _weather(self, rng):
        def seat(chance):
            return rng.choice(list(self.protocol.seats)) if rng.random() < chance else ""

        return Weather(
            transport=0.3 if self.through_sdk else rng.choice((0, 0, 0.1, 0.3)),
            content=rng.choice((0, 0, 0.1, 0.4)),
            mute=seat(0.1),
            outage=seat(0.12),
            crashes=rng.choice((0, 0, 1, 1, 2, 5)),
            ending=rng.choice(ENDINGS),
            cut=rng.random() < 0.3,
            absent_user=rng.random() < 0.3,
        )


@cache
def _inputs(variant):
    _, protocol, mode, parameters = VARIANTS[variant]
    question = "" if load(protocol).intake.change else "?"  # Without one, it takes its example.
    return read_inputs(protocol, Options.of(question=question, mode=mode, parameters=parameters))

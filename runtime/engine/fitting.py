"""A debate on the embedded model, fitted to the machine: which model, and how long its turns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from runtime.journal.events import Event, ModelCall
from runtime.journal.setups import Setups
from runtime.models.pool import Models
from runtime.models.spec import agent_name
from runtime.models.speed import measure
from runtime.protocols.language.schema import Field, Phase, restore
from runtime.protocols.prompts.builder import word_limits
from runtime.protocols.prompts.styles import Style, style_for
from runtime.protocols.state import routing
from runtime.values.calls import Profile, Speed
from runtime.values.setup import Setup

TARGET = 280
"""Seconds for the debate. Installing, downloading and measuring get the rest of six minutes."""


class Candidate(NamedTuple):
    spec: str
    work: float
    """How long it takes over a token, relative to the other candidates."""
    lengths: tuple[float, ...]
    """The shares of the usual turn length at which it is worth using, from the longest."""


# The plan's guesses at tokens, set by the counts of real runs of a bundled protocol.
_PER_WORD = 1.3
_PER_FIELD = 7
_PER_CHOICE = 3
_PER_QUOTE = 20
_PER_TASK = 170
_FILLED = 0.8
"""The share of its word limit that a reply uses."""
_LATE = 1.2
"""A debate's prompts are longer than the sample that is timed, which slows every token."""


async def fit(setup: Setup, seated: str, candidates: Sequence[Candidate], models: Models) -> Setup:
    """`setup` with the first candidate that ends in time in place of `seated`, which is one too.

    Only `seated` is timed for the choice, so that no other is downloaded in vain.
    """
    profile = await _timed(seated, models)
    assert profile.speed
    work = next(each.work for each in candidates if each.spec == seated)
    for chosen in candidates:
        faster = work / chosen.work
        speed = Speed(profile.speed.read * faster, profile.speed.write * faster)
        expected = _shortened(setup, seated, chosen, replace(profile, speed=speed))
        if sum(planned_seconds(expected)) <= TARGET:
            break
    if chosen.spec != seated:
        await (await models.open(seated)).provider.aclose()
        profile = await _timed(chosen.spec, models)
    return _shortened(setup, seated, chosen, profile)


async def _timed(spec: str, models: Models) -> Profile:
    model = await models.open(spec)
    return replace(model.profile, speed=await measure(model.provider))


def _shortened(setup: Setup, seated: str, candidate: Candidate, profile: Profile) -> Setup:
    """With the candidate's longest turns that end in time, or else its shortest."""
    specs = {
        seat: candidate.spec if spec == seated else spec for seat, spec in setup.models.items()
    }
    names = {seat: agent_name(spec) for seat, spec in specs.items()}
    for length in candidate.lengths:
        profiles = setup.profiles | {candidate.spec: replace(profile, length=length)}
        fitted = replace(setup, models=specs, names=names, profiles=profiles)
        if sum(planned_seconds(fitted)) <= TARGET:
            break
    return fitted


def planned_seconds(setup: Setup) -> Iterator[float]:
    """For each turn of a model whose speed was measured. It answers one call at a time.

    The engine keeps what it has read, so a turn costs its task, its writing and one reading.
    """
    protocol, brief = restore(setup.protocol), setup.brief
    counts = {"seat": len(protocol.debaters), "case": max(len(brief.cases), protocol.intake.cases)}
    unread = sum(document.text.tokens for document in brief.documents)
    for step, routes in routing.planned(protocol):
        for author, _ in routes:
            profile = setup.profiles[setup.models[author]]
            if speed := profile.speed:
                written = _written(step.phase, profile, counts)
                yield _LATE * ((unread + _PER_TASK + written) / speed.read + written / speed.write)
                unread = 0


def seconds_left(events: Sequence[Event]) -> float | None:
    """The rest of the plan, at the pace that the run has kept. None without a measured model."""
    setup = Setups(events)[-1]
    timed = {spec for spec, profile in setup.profiles.items() if profile.speed}
    if not (timed and (plan := list(planned_seconds(setup)))):
        return None
    calls = [e for e in events if isinstance(e, ModelCall) and e.model in timed]
    turns = [call for call in calls if call.purpose == "turn"]
    busy = last = 0.0
    for call in turns:
        # A call's time includes its wait for the one before.
        busy, last = busy + max(min(call.seconds, call.at - last), 0), call.at
    # The first few turns say little, so a tenth of the plan counts as having kept to it.
    trusted = sum(plan) / 10
    pace = (busy + trusted) / (sum(plan[: len(turns)]) + trusted)
    return pace * sum(plan[len(turns) :])


def _written(phase: Phase, profile: Profile, counts: Mapping[str, int]) -> float:
    if phase.output:
        return _typed(phase.output, style_for(profile), counts)
    _, most = word_limits(phase, profile) or (0, 0)
    return most * _FILLED * _PER_WORD + _PER_FIELD * len(phase.sections)


def _typed(fields: Mapping[str, Field], style: Style, counts: Mapping[str, int]) -> float:
    def one(field: Field) -> float:
        if field.fields:
            return _typed(field.fields, style, counts)
        if field.type == "quote":
            return _PER_QUOTE
        if field.options or field.type != "text":
            return _PER_CHOICE
        return style.text_limits(field)["x-words"][1] * _FILLED * _PER_WORD

    def times(field: Field) -> int:
        entries = style.entries(*field.many)[1] if field.many else 1
        return entries * (counts[field.each] if field.each else 1)

    return sum(_PER_FIELD + times(field) * one(field) for field in fields.values())

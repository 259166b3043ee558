"""Which parts of a seat's prompt another call will share.

A cache entry serves only calls with the same model, tools, effort and enforced schema.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec.structs import replace

from runtime.protocols.language.schema import CUSTOM, NEVER, Phase, Protocol
from runtime.protocols.state.jobs import CachePlan, StepContext
from runtime.protocols.state.routing import Route, Step, loop_start, step_key, steps

_BRIEF = ("documents", "cases")


def cache_plan(stage: StepContext, seat: str, routes: Sequence[Route]) -> CachePlan:
    plan, phase = _within_a_memory(stage, seat, routes), stage.step.phase
    others = list(_other_speakers(stage, seat)) if stage.protocol.share_cache else []
    if not others:
        return plan
    plan = replace(
        plan, brief=True, unenforced=any(other.output != phase.output for other, _ in others)
    )
    if plan.shared or plan.since:
        return plan
    mine = _view(stage.protocol, phase, seat)
    common = max(_common(mine, _view(stage.protocol, *other)) for other in others)
    if not common:
        return plan
    unshared = tuple(f"{entry.rpartition(':')[2]}/" for entry in mine[common:])
    return replace(plan, shared=not unshared, since=unshared)


def _kind(stage: StepContext, speaker: str) -> tuple[object, ...]:
    """The speaker's model, and the groups of tools and the documents that its requests hold."""
    setup, seat = stage.setup, stage.protocol.seats.get(speaker)
    enabled = {tool.group for tool in setup.tools} | ({"web"} if setup.web_search else set())
    if not stage.digested:
        enabled.discard("documents")
    granted = frozenset(group.removeprefix(CUSTOM) for group in (seat.tools if seat else ()))
    return setup.model(speaker, stage.assigned), granted & enabled, seat and seat.documents


def _alike(protocol: Protocol, one: Phase, other: Phase) -> bool:
    same_form = protocol.share_cache or one.output == other.output
    return same_form and (one.effort, one.anonymous) == (other.effort, other.anonymous)


def _other_speakers(stage: StepContext, seat: str) -> Iterator[tuple[Phase, str]]:
    """Those, in other phases, whose calls can share a cache entry with this one."""
    protocol, phase, kind = stage.protocol, stage.step.phase, _kind(stage, seat)
    for other in _held(protocol):
        if other.id != phase.id and _alike(protocol, phase, other):
            yield from ((other, each) for each in other.speakers if _kind(stage, each) == kind)


def _memory(protocol: Protocol, phase: Phase, seat: str) -> tuple[list[Phase], list[Phase]]:
    """The seat's phases before this one, and after it, with no `fresh` one in between."""
    spoken = [each for each in _held(protocol) if seat in each.speakers]
    at = [each.id for each in spoken].index(phase.id)
    first = max((n for n, each in enumerate(spoken[: at + 1]) if each.fresh), default=0)
    return spoken[first:at], list(takewhile(lambda each: not each.fresh, spoken[at + 1 :]))


def _view(protocol: Protocol, phase: Phase, seat: str) -> list[str]:
    """The entries of `sees` whose turns follow the brief, in order. Empty where that is unknown."""
    before, _ = _memory(protocol, phase, seat)
    if before or phase.shuffle or protocol.debates(seat):
        return []
    return [entry for entry in phase.sees if entry not in _BRIEF]


def _common(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = zip(one, other, strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _within_a_memory(stage: StepContext, seat: str, routes: Sequence[Route]) -> CachePlan:
    """What the call shares with others of its step, and with its seat's own other calls."""
    protocol, step = stage.protocol, stage.step
    phase, index = step.phase, protocol.index(step.phase.id)
    before, after = (
        [each for each in side if _alike(protocol, phase, each)]
        for side in _memory(protocol, phase, seat)
    )
    loops = (last for last in protocol.phases[index:] if loop_start(protocol, last) <= index)
    rounds = max((last.rounds or 1 for last in loops), default=1)
    authors, kind = [author for author, _ in routes], _kind(stage, seat)
    at = authors.index(seat)
    peers = [place for place, author in enumerate(authors) if _kind(stage, author) == kind]
    # What this call writes is read by the calls that follow it in a sequence, and by any beside it.
    readers = peers[-1] > at if phase.order == "sequential" else len(peers) > 1
    later = step.round < rounds or bool(after)
    # A round that the user asked for at a gate was not foreseen, so nothing was written for it.
    earlier = step.round <= rounds and (step.round > 1 or bool(before))
    since: tuple[str, ...] = ()
    if not (readers or later or phase.shuffle):
        if len(peers) > 1:
            since = tuple(f"{step.key}/{author}/" for author in authors[peers[-2] : at])
        elif earlier:
            since = _since_it_spoke(protocol, step, seat)
    again = sum(seat in p.speakers and _alike(protocol, phase, p) for p in _held(protocol)) > 1
    # After DMs, a phase that sees nothing more differs from theirs only at the end of the mail.
    mail_is_read = phase.direct and bool(after) and not after[0].sees
    follows_mail = bool(before) and before[-1].direct and not phase.sees
    return CachePlan(
        brief=len(peers) > 1 or later or earlier or again,
        shared=(readers or later) and not phase.shuffle,
        own=(authors.count(seat) > 1 and not phase.joint) or mail_is_read,
        own_since=(f"{before[-1].id}/",) if follows_mail else (),
        since=since,
    )


def _held(protocol: Protocol) -> list[Phase]:
    return [phase for phase in protocol.phases if phase.when != NEVER]


def _since_it_spoke(protocol: Protocol, step: Step, seat: str) -> tuple[str, ...]:
    """How the keys begin of all that was said since the seat's last such prompt was built."""

    def key(each: Step) -> str:
        return step_key(each.phase.id, each.round, step.take)

    def alike(other: Phase) -> bool:
        return (
            seat in other.speakers and other.when != NEVER and _alike(protocol, step.phase, other)
        )

    before = list(takewhile(lambda each: key(each) != step.key, steps(protocol)))
    last, *between = before[max(at for at, each in enumerate(before) if alike(each.phase)) :]
    if last.phase.shuffle:
        return ()
    speakers = last.phase.speakers
    unheard = speakers[speakers.index(seat) :] if last.phase.order == "sequential" else speakers
    return (*(f"{key(last)}/{s}/" for s in unheard), *(f"{key(s)}/" for s in (*between, step)))

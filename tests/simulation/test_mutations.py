"""Each of these breaks one rule in the real code. The simulation must notice, and say which."""

import itertools
import random
from types import SimpleNamespace

import pytest
import trio
from msgspec.structs import replace

from runtime.agents import lead
from runtime.agents.context import RunContext
from runtime.agents.steps import generation
from runtime.agents.steps.seats import Seats
from runtime.agents.steps.step import StepRunner
from runtime.engine import run
from runtime.engine.replay import replay
from runtime.journal import events as ev
from runtime.journal.effects import Effects
from runtime.journal.journal import Journal
from runtime.models.dispatch import attempt, calls
from runtime.protocols.prompts import layout
from runtime.protocols.prompts.builder import Prompt
from runtime.protocols.state import visibility
from runtime.values.setup import EVERYONE, LEAD
from tests.simulation.world import REPEAT_EVERY, SeedFailed, World, simulate
from tests.support.debates import debate
from tests.support.scripts import RING

SEEDS = 300
MUTATIONS = []


def breaks(invariant, owner, name, *, among=lambda scenario: True):
    """Replaces `owner.name` with the function, which gets the original first.

    `among` saves time, by passing over the seeds that never reach the broken code.
    """

    def register(mutant):
        MUTATIONS.append(pytest.param(invariant, owner, name, mutant, among, id=mutant.__name__))

    return register


def has_dms(scenario):
    return scenario.variant.startswith("ring")


def has_mandates(scenario):
    return scenario.variant == "four_position"


def has_a_silent_voter(scenario):
    return scenario.variant == "vote" and scenario.weathers[0].mute


def has_bad_replies(scenario):
    return scenario.weathers[0].content > 0.2


def has_failed_attempts(scenario):
    return scenario.weathers[0].transport > 0.2


def is_interrupted(scenario):
    return scenario.weathers[0].ending == "interrupt"


@breaks("no repeat", Journal, "find")
def recorded_calls_are_forgotten(find, journal, kind, key):
    return None if kind is ev.ModelCall else find(journal, kind, key)


@breaks("no repeat", Journal, "find")
def recorded_tool_calls_are_forgotten(find, journal, kind, key):
    return None if kind is ev.ToolCall else find(journal, kind, key)


@breaks("no repeat", Journal, "find")
def gates_are_asked_again(find, journal, kind, key):
    return None if kind is ev.GateAnswered else find(journal, kind, key)


@breaks("no repeat", Effects, "once")
async def calls_die_with_their_actor(once, effects, kind, key, cause):
    async with trio.open_nursery() as nursery:
        try:
            return await once(Effects(effects.journal, nursery), kind, key, cause)
        except Exception as error:
            failure = error
    raise failure


@breaks("durable first", Journal, "commit")
async def nothing_is_committed(_, journal):
    journal.check()


@breaks("no duplicate", Journal, "once")
def a_restarted_lead_sends_its_messages_again(once, journal, event):
    return journal.append(event) if isinstance(event, ev.Message) else once(journal, event)


@breaks("no duplicate", layout, "arranged")
def mail_is_shown_twice(arranged, *arguments):
    shared, own = arranged(*arguments)
    return shared, own * 2


@breaks("nothing lost", Seats, "deliver", among=has_dms)
async def dms_are_not_delivered(deliver, seats, turn):
    if turn.recipient in (LEAD, EVERYONE):
        await deliver(seats, turn)


@breaks("nothing lost", Seats, "_actor", among=has_dms)
def a_restarted_debater_forgets_its_mail(actor, seats, name):
    return type(actor(seats, name))()


@breaks("right seat", Seats, "_actor", among=has_dms)
def a_restarted_debater_reads_all_mail(actor, seats, name):
    turns = [m for held in seats._state.mail.values() for m in held if m.kind == "turn"]
    return type(actor(seats, name))([*seats._state.mail[name], *turns])


@breaks("right seat", visibility, "_seen", among=has_mandates)
def mandates_go_to_every_seat(seen, entry, *arguments):
    return seen(entry.removeprefix("own:"), *arguments)


@breaks("right seat", Seats, "deliver", among=has_dms)
async def dms_are_copied_to_everyone(deliver, seats, turn):
    debaters = seats._state.present(seats._state.protocol)
    for name in debaters if turn.recipient in debaters else ():
        await seats._bus.tell(name, turn)
    await deliver(seats, turn)


@breaks("shut down, then write", run.Run, "_hold")
async def files_are_written_during_the_debate(hold, self, *arguments):
    async def write():
        await trio.sleep(1)
        await self._writer.write(lambda: run.render(self.journal.events), ())

    async with trio.open_nursery() as nursery:
        nursery.start_soon(write)
        return await hold(self, *arguments)


@breaks("no task outlives", Effects, "__init__", among=is_interrupted)
def calls_run_outside_the_run(init, effects, journal, _):
    init(effects, journal, SimpleNamespace(start_soon=trio.lowlevel.spawn_system_task))


@breaks("finishes", lead.Lead, "_last_retry", among=has_bad_replies)
def a_failed_turn_is_never_tried_again(*_):
    return 0


@breaks("final", generation._Generation, "deliver", among=has_a_silent_voter)
def a_resume_retries_what_the_debate_went_on_without(deliver, generation):
    seat = generation._seat
    journal, setups = seat._run.journal, seat._run.state.setups
    resumes = [e.seq for e in journal.events if isinstance(e, ev.RunResumed)]
    generation._context = replace(generation._context, retry_after=max(resumes, default=0))
    setup_for = seat.setup_for
    seat.setup_for = lambda key: setup_for(key) if seat.answered(key) else setups[-1]
    return deliver(generation)


@breaks("no partial text", attempt, "_bounded", among=has_bad_replies)
def a_reply_that_was_cut_off_is_accepted(bounded, reply):
    return bounded(replace(reply, stop="end") if reply.stop == "length" else reply)


@breaks("redo, then flag", RunContext, "flag")
def a_broken_rule_is_not_flagged(flag, context, key, kind, *arguments):
    if kind != "rule":
        flag(context, key, kind, *arguments)


@breaks("visible failure", StepRunner, "_account", among=has_a_silent_voter)
async def a_missing_turn_leaves_the_debate_complete(account, runner, outcomes):
    await account(runner, outcomes)
    runner._state.degraded = False


@breaks("visible failure", StepRunner, "_can_spare")
def the_debate_goes_on_with_one_debater(can_spare, runner, seat, absent):
    return runner._context.protocol.debates(seat) or can_spare(runner, seat, absent)


@breaks("no crash", StepRunner, "audit")
async def the_lead_has_a_bug(*_):
    raise KeyError


@breaks("replays", Prompt, "_identity")
def prompts_depend_on_arrival_order(identity, prompt, arrivals=itertools.count()):  # noqa: B008
    return f"{identity(prompt)} You are number {next(arrivals)}."


@breaks("deterministic", calls, "delay", among=has_failed_attempts)
def backoff_is_not_seeded(delay, *arguments):
    return delay(*arguments) + random.random()


@pytest.mark.slow
@pytest.mark.parametrize(("invariant", "owner", "name", "mutant", "among"), MUTATIONS)
def test_the_simulation_fails_when(invariant, owner, name, mutant, among, monkeypatch):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: mutant(original, *arguments))
    noticed = set()
    step = REPEAT_EVERY if invariant == "deterministic" else 1
    seeds = (seed for seed in itertools.count(0, step) if among(World(seed).scenario))
    for seed in itertools.islice(seeds, SEEDS):
        try:
            simulate(seed)
        except SeedFailed as failure:
            noticed.add(failure.invariant)
            if invariant in noticed:
                return
    pytest.fail(f"{SEEDS} seeds broke {noticed or 'nothing'}, but not {invariant!r}.")


def test_a_dm_that_is_not_delivered_changes_its_recipients_request(monkeypatch):
    held = trio.run(debate, RING)
    deliver = Seats.deliver

    async def lossy(seats, turn):
        if turn.key != "probe/1/member_a/to/member_b":
            await deliver(seats, turn)
        else:
            await seats._bus.tell(turn.sender, turn)

    assert trio.run(replay, held.events).faithful
    monkeypatch.setattr(Seats, "deliver", lossy)
    changed = [mismatch.recorded for mismatch in trio.run(replay, held.events).mismatches]
    assert {(call.phase, call.seat) for call in changed} == {("answer", "member_b")}

"""What must hold of any journal, whatever befell its run.

A failure, from here or from the simulated world, begins with the name of what was broken:

no repeat              No recorded call or gate is caused again, and an actor's crash abandons none.
durable first          A reply or a gate's answer is committed before it is acted on.
nothing lost           Each prompt has every turn that it is due. Each turn stands or is reported.
no duplicate           No event is journalled twice, and no prompt shows a turn twice.
right seat             A prompt has no turn or item that its seat may not see.
no partial text        Each turn comes from a whole reply.
redo, then flag        A turn that still breaks a rule went back to its author, and is flagged.
visible failure        A debate with a missing turn is not `complete`, and two debaters remain.
final                  A resume does not retry what the debate went on without.
shut down, then write  No other actor is alive while files are written.
no task outlives       Every task that a run started has ended when it returns.
no crash               An actor crashes only when the simulation crashes it.
finishes               Only a fault ends a run early, and the debate ends once faults stop.
replays                No request differs on a resume or a replay, and the files are the same.
deterministic          The same seed gives the same journal. Every tenth seed runs twice.
"""

import re
from collections import Counter

from runtime.journal import events as ev
from runtime.protocols.state.routing import step_key
from runtime.values.setup import EVERYONE, LEAD


class Violation(BaseException):
    """Not an `Exception`, so that no actor or provider wrapper takes it for a fault to absorb."""

    def __init__(self, invariant, detail):
        super().__init__(f"{invariant}: {detail}")
        self.invariant = invariant


def require(holds, invariant, detail):
    if not holds:
        raise Violation(invariant, detail)


def check_journal(events, protocol, whole):
    """For a debate that has finished. `whole` has every reply that a model gave in full."""
    keys = Counter((type(e).__name__, e.key) for e in events if isinstance(e, ev.Keyed))
    twice = [key for key, count in keys.items() if count > 1]
    require(not twice, "no duplicate", f"journalled twice: {twice}")
    debate = _Debate(events, protocol)
    debate.check_turns(whole)
    debate.check_prompts()
    debate.check_failures()


class _Debate:
    """Works out who may know what from the protocol and the journal, without the actors' code."""

    def __init__(self, events, protocol):
        self._protocol = protocol
        self._phases = {phase.id: phase for phase in protocol.phases}
        self._steps = {}
        self._calls, self._turns, self._cues, self._lists = [], [], [], {}
        self._flags, self._dropped, self._redos = {}, {}, Counter()
        for event in events:
            match event:
                case ev.RunStarted():
                    self._max_redos = event.setup.max_redos
                case ev.PhaseStarted():
                    self._steps[_step(event)] = event
                case ev.ModelCall():
                    self._calls.append(event)
                case ev.Message(kind="turn"):
                    self._turns.append(event)
                case ev.Message(kind="cue") if event.key.endswith("/cue"):
                    self._cues.append(event)
                case ev.Message(kind="redo"):
                    self._redos[_step(event), event.recipient] += 1
                case ev.Listed():
                    self._lists[event.key] = event
                case ev.Flagged():
                    self._flags[event.key] = event
                case ev.SeatDropped():
                    self._dropped[event.seat] = event
                case ev.Concluded():
                    self._status = event.status

    def _written_jointly(self, turn):
        """The whole section for its recipient, in each reply that held all of its author's DMs."""
        section = rf"(?ms)^## To {turn.recipient}$(.*?)(?=^## To |\Z)"
        key = turn.key.partition("/to/")[0]
        calls = (c for c in self._calls if _under(c, key) and "/to/" not in c.key)
        replies = (call.reply.text for call in calls if call.reply.stop == "end")
        return [text.strip() for reply in replies for text in re.findall(section, reply)]

    def check_turns(self, whole):
        """Each is a whole reply, and one that breaks a rule was redone and then flagged."""
        for call in self._calls:
            reply = call.reply
            complete = reply.stop != "end" or not reply.text or reply.text in whole
            require(complete, "no partial text", f"{call.key} holds part of a reply")
        for turn in self._turns:
            own = [c for c in self._calls if c.purpose in ("turn", "redo") and _under(c, turn.key)]
            said = [call.reply.text for call in own if call.reply.stop == "end"]
            said += self._written_jointly(turn)
            require(said and (turn.fields or turn.text in said), "no partial text", turn.key)
            flagged = f"{turn.key}:rule" in self._flags
            require(flagged == bool(turn.problems), "redo, then flag", f"{turn.key}'s flag is off")
            if flagged:
                redos = self._redos[_step(turn), turn.sender]
                require(redos or not self._max_redos, "redo, then flag", f"{turn.key}: no redo")

    def check_prompts(self):
        """A prompt holds, once each, exactly the turns that its seat is entitled to."""
        for call in self._calls:
            if call.seat == LEAD:
                continue
            step = "/".join(call.key.split("/")[:2])
            due = Counter(self._entitled(call.seat, self._steps[step]))
            shown = Counter(
                block.body
                for block in call.request.blocks
                if block.label.startswith("turn author=")
            )
            if call.purpose == "audit" or f"{call.phase}/{call.seat}:excerpts" in self._flags:
                # Masks and excerpts change the texts, but not how many there are.
                due, shown = Counter(turn=due.total()), Counter(turn=shown.total())
            extra = shown - due
            require(not (extra.keys() & due.keys()), "no duplicate", f"{call.key} has {extra}")
            require(not extra, "right seat", f"{call.key} was shown {list(extra)}")
            require(not due - shown, "nothing lost", f"{call.key} lacks {list(due - shown)}")

    def _entitled(self, seat, step):
        cues = [cue for cue in self._cues if cue.recipient == seat and cue.take == step.take]
        cues = [cue for cue in cues if self._steps[_step(cue)].seq <= step.seq]
        fresh = [self._steps[_step(cue)].seq for cue in cues if self._phases[cue.phase].fresh]
        born = max(fresh, default=0)
        debates = self._protocol.debates(seat)
        # The latest cue that names a phase shows the most of it.
        sees = {
            entry: cue for cue in cues if cue.seq > born for entry in self._phases[cue.phase].sees
        }
        for turn in self._turns:
            phase = self._phases[turn.phase]
            if turn.take != step.take or not self._precedes(turn, cues[-1]):
                continue
            ends = turn.sender, turn.recipient
            mailed = turn.seq > born and (seat in ends or (debates and EVERYONE in ends))
            handed = turn.phase in sees and self._precedes(turn, sees[turn.phase])
            if mailed or (handed and not phase.items and not (phase.direct and debates)):
                yield turn.text
        for key, listed in self._lists.items():
            if self._steps[key].take == step.take:
                for item in listed.items:
                    own = f"own:{listed.phase}" in sees and item.recipient == seat
                    if own or listed.phase in sees:
                        yield item.text
                if f"pruned:{listed.phase}" in sees:
                    yield from (item.text for item in listed.pruned)

    def _precedes(self, turn, cue):
        if _step(turn) != _step(cue):
            return turn.seq < cue.seq
        phase = self._phases[turn.phase]
        place = phase.speakers.index
        return phase.order == "sequential" and place(turn.sender) < place(cue.recipient)

    def check_failures(self):
        """Every turn that was asked for stands or is reported, and never both."""
        asked = {c.key.split("/try")[0].split("/round")[0]: c for c in self._calls}
        taken = {turn.key for turn in self._turns}
        for key, call in list(asked.items()):
            if call.purpose == "turn" and self._phases[call.phase].joint and "/to/" not in key:
                del asked[key]
                for heading in call.request.shape.sections:  # One for each DM that it asked for.
                    asked[f"{key}/to/{heading.removeprefix('To ')}"] = call
        for key, call in asked.items():
            if call.purpose != "turn":
                continue
            drop = self._dropped.get(call.seat)
            silent = drop and drop.phase == call.phase and key not in taken
            missing = f"{key}:missing" in self._flags
            require(key in taken or missing or silent, "nothing lost", f"{key} went unreported")
            require(
                not (key in taken and missing), "final", f"{key} is flagged missing, yet stands"
            )
            if key not in taken:
                require(self._status != "complete", "visible failure", f"{key} is missing")
        order = [step.seq for step in self._steps.values()]
        for call in self._calls:
            step = self._steps.get("/".join(call.key.split("/")[:2]), self._steps["intake/1"])
            late = any(step.seq < seq < call.seq for seq in order)
            require(not late, "final", f"{call.key} was made after its step had ended")
        for turn in self._turns:
            drop = self._dropped.get(turn.sender)
            require(not drop or turn.seq < drop.seq, "final", f"{turn.key} is by a dropped seat")
        debaters = self._protocol.debaters
        left = [seat for seat in debaters if seat not in self._dropped]
        require(len(left) >= min(2, len(debaters)), "visible failure", f"only {left} were left")


def _step(event):
    return step_key(event.phase, event.round, event.take)


def _under(call, key):
    return call.key == key or call.key.startswith(f"{key}/")

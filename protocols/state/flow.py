"""What a debate does next, decided from its state alone."""

from typing import Any

from runtime.protocols.language.schema import INTAKE, Protocol
from runtime.protocols.state.routing import Step, advance
from runtime.protocols.state.state import DebateState
from runtime.protocols.templates.render import evaluate
from runtime.values.setup import Setup


def next_step(state: DebateState, protocol: Protocol) -> Step | None:
    """The step of `protocol` that follows the open one. A fork may have changed the protocol."""
    step, old = state.step, state.protocol
    phase, take = step.phase, step.take
    if phase.id == INTAKE:
        index, round = 0, 1
    elif state.rewrite:
        index, round = old.index(phase.id), step.round + 1
    elif take == 1 and state.turns and holds(phase.restart_if, state, "restart_if"):
        index, round, take = old.index(phase.restart_from), 1, 2
    else:
        repeat = step.round < (phase.rounds or 0) and not holds(phase.until, state, "until")
        index, round = advance(old, old.index(phase.id), step.round, repeat=repeat)
    return Step(protocol.phases[index], round, take) if index < len(protocol.phases) else None


def skips(state: DebateState, step: Step, setup: Setup) -> bool:
    """Whether its phase's `when` rules out a step that is about to begin."""
    local = {"round": step.round, "take": step.take, "turns": []}
    when, at = step.phase.when, f"phases.{step.phase.id}.when"
    return bool(when) and not evaluate(when, state.names(setup) | local, at)


def step_names(state: DebateState) -> dict[str, Any]:
    """What an expression about the open step can read."""
    local = {"round": state.step.round, "take": state.step.take, "turns": state.turns}
    return state.names(state.setup) | local


def holds(condition: str, state: DebateState, key: str) -> bool:
    """Whether the condition that the open step's phase has under `key` is met."""
    at = f"phases.{state.step.phase.id}.{key}"
    return bool(condition and evaluate(condition, step_names(state), at))

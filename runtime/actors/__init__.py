"""Actors on trio: bounded mailboxes, a bus that addresses them by name, and a supervisor.

An actor that was stopped, killed after its grace period, or cancelled is never replaced. A `tell`
to a full mailbox can raise `Deadlock`, as an `ask` can, but a wait in a task that an actor spawned
is not detected.

`on_event` and `on_dead_letter` are synchronous, and an exception from `on_event` ends the block.
"""

from ._actor import Actor, StopActor
from ._bus import Bus, Ref, Subscription
from ._child import Restart
from ._errors import ActorCrashed, ActorStopped, AskFailed, Deadlock, NoSuchActor, TooManyRestarts
from ._events import DeadLetter, Delivery, Started, Stopped
from ._supervisor import Supervisor, open_supervisor

__all__ = [
    "Actor",
    "ActorCrashed",
    "ActorStopped",
    "AskFailed",
    "Bus",
    "DeadLetter",
    "Deadlock",
    "Delivery",
    "NoSuchActor",
    "Ref",
    "Restart",
    "Started",
    "StopActor",
    "Stopped",
    "Subscription",
    "Supervisor",
    "TooManyRestarts",
    "open_supervisor",
]

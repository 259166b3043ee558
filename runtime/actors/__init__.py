"""Actors on trio: bounded mailboxes, a bus that addresses them by name, and a supervisor."""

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

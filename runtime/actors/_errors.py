"""Failures, named for who caused them."""


class AskFailed(Exception):
    """An ask will get no answer."""


class ActorCrashed(AskFailed):
    """The actor raised while handling this message. The exception is `__cause__`."""


class ActorStopped(AskFailed):
    """The actor ended, or began to stop, before it could answer."""


class NoSuchActor(ActorStopped):
    """No running actor has the name: it has stopped, or it never started."""


class Deadlock(AskFailed):
    """The sender would wait for an actor that is itself waiting for the sender."""


class TooManyRestarts(Exception):
    """An actor passed its supervisor's restart limit. Its last crash is `__cause__`."""

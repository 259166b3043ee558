"""A run with host seats pauses and resumes for every reply, which its readers need not see."""

from runtime.journal import events as ev


class HostPauses:
    """Give it every event in order."""

    def __init__(self) -> None:
        self._parked = self._paused = False

    def hides(self, event: ev.Event) -> bool:
        """Whether the event only records such a pause, or the actors' comings and goings in one."""
        match event:
            case ev.CallParked():
                self._parked = True
            case ev.Concluded():
                self._parked = self._paused = event.cause == "host"
                return self._paused
            case ev.RunResumed():
                return self._paused and not event.fork_id
            case ev.ActorStarted():
                return self._parked and not event.restarts
            case ev.ActorStopped():
                return self._parked and ":" not in event.reason  # A crash has its cause after one.
            case ev.FileWritten() | ev.RunClosed():
                return self._paused
        return False

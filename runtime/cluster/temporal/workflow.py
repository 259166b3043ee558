"""A debate as Temporal sees it. Only its id and status go into the history.

Histories outlive releases: a change to the order of these steps needs `workflow.patched`.
"""

from contextlib import suppress
from datetime import timedelta
from typing import ClassVar

from temporalio import workflow
from temporalio.common import RetryPolicy

WORKFLOW, ACTIVITY, SIGNAL = "moot.debate", "moot.advance", "wake"

# Without limit: the run's row counts the attempts, because only it knows which made progress.
_RETRY = RetryPolicy(timedelta(seconds=1), 1.5, timedelta(seconds=15))
_LONGEST_EXECUTION = timedelta(days=7)
_LONGEST_WAIT = timedelta(days=7)
"""After this a paused debate's workflow ends, and whatever wakes the debate starts another."""


@workflow.defn(name=WORKFLOW, sandboxed=False)
class DebateWorkflow:
    heartbeat_timeout: ClassVar[timedelta]
    """Set by the worker. Temporal leaves timeouts out when it compares code with a history."""

    def __init__(self) -> None:
        self._woken = False

    @workflow.signal(name=SIGNAL)
    def wake(self) -> None:
        """A hint that the run's row has changed."""
        self._woken = True

    @workflow.run
    async def run(self, id: str) -> str:
        while not workflow.info().is_continue_as_new_suggested():
            self._woken = False
            status: str = await workflow.execute_activity(
                ACTIVITY,
                id,
                start_to_close_timeout=_LONGEST_EXECUTION,
                heartbeat_timeout=self.heartbeat_timeout,
                retry_policy=_RETRY,
            )
            if status == "paused":
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._woken, timeout=_LONGEST_WAIT)
            if status != "queued" and not self._woken:
                return status
        return workflow.continue_as_new(id)

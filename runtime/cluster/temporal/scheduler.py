"""Telling Temporal which debates need a worker.

A server only marks a run's row as due, in the statement that changes it. Every server and worker
sweeps the due rows, so a debate is scheduled even if the server that stored it dies at once.
"""

from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import trio
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, TLSConfig
from temporalio.exceptions import TemporalError
from temporalio.runtime import Runtime, TelemetryConfig

from runtime.cluster.addresses import Addresses
from runtime.cluster.postgres.database import Database
from runtime.cluster.temporal.workflow import SIGNAL, WORKFLOW
from runtime.service.backend import Unavailable
from runtime.system.background import in_background
from runtime.system.bridge import Bridge, open_bridge
from runtime.system.logs import log
from runtime.system.secrets import scrub

T = TypeVar("T")

_ANSWER_SECONDS = 10
_SWEEP_SECONDS = 2
_BATCH = 32

# Whoever takes a row has ten seconds to tell Temporal, before another process tries.
_TAKE = """
    UPDATE moot.runs SET due = now() + interval '10 seconds'
    WHERE id IN (SELECT id FROM moot.runs WHERE due <= now()
                 ORDER BY due LIMIT %(batch)s FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING id, task_queue, due
"""

# An unfinished run comes due again, in case Temporal has lost it.
_TOLD = """
    UPDATE moot.runs
    SET due = CASE WHEN status IN ('queued', 'running') THEN now() + interval '10 minutes' END
    WHERE id = %(id)s AND due = %(due)s
"""


class Scheduler:
    """Get one from `open_scheduler`."""

    client: Client

    def __init__(self, addresses: Addresses, database: Database, bridge: Bridge) -> None:
        self.bridge = bridge
        self._addresses, self._database = addresses, database
        self._hurry = trio.Event()

    async def connect(self) -> None:
        to, tls = self._addresses, self._addresses.tls
        secured = tls and TLSConfig(
            server_root_ca_cert=tls.ca,
            domain=tls.server_name,
            client_cert=tls.cert,
            client_private_key=tls.key,
        )
        connecting = Client.connect(
            to.temporal,
            namespace=to.namespace,
            api_key=to.api_key,
            tls=secured or False,
            # By default the SDK's core prints to standard output.
            runtime=Runtime(telemetry=TelemetryConfig(logging=None)),
        )
        self.client = await self._ask(connecting)
        await self.check()

    async def check(self) -> None:
        """Raises `Unavailable` unless Temporal answers, and has the namespace."""
        request = DescribeNamespaceRequest(namespace=self._addresses.namespace)
        await self._ask(self.client.workflow_service.describe_namespace(request, retry=False))

    async def wake(self, id: str, task_queue: str) -> None:
        """Signal the debate's workflow, starting one if none is running."""
        await self._ask(
            self.client.start_workflow(
                WORKFLOW, id, id=f"moot-{id}", task_queue=task_queue, start_signal=SIGNAL
            )
        )

    def hurry(self) -> None:
        """A row has just come due."""
        self._hurry.set()

    async def sweep(self) -> None:
        """Runs until cancelled."""
        while True:
            self._hurry, rows = trio.Event(), []
            with suppress(Unavailable):
                rows = await self._database.run(_TAKE, batch=_BATCH)
            async with trio.open_nursery() as nursery:
                for row in rows:
                    nursery.start_soon(self._tell, row)
            if len(rows) < _BATCH:
                with trio.move_on_after(_SWEEP_SECONDS):
                    await self._hurry.wait()

    async def _tell(self, row: Any) -> None:
        try:
            await self.wake(row.id, row.task_queue)
            await self._database.run(_TOLD, id=row.id, due=row.due)
        except Unavailable as error:
            log.warning("scheduling will be tried again", run=row.id, cause=str(error))

    async def _ask(self, request: Coroutine[Any, Any, T]) -> T:
        cause = "it does not answer"
        with trio.move_on_after(_ANSWER_SECONDS):
            try:
                return await self.bridge.in_asyncio(request, abandon_on_cancel=True)
            except (TemporalError, RuntimeError, ValueError) as error:
                cause = scrub(str(error))[:300].rstrip(".")
        raise Unavailable(
            f"Cannot use Temporal at {self._addresses.temporal}: {cause}. Check that it is "
            "running, and that --temporal, the namespace and the TLS settings are right."
        )


@asynccontextmanager
async def open_scheduler(addresses: Addresses, database: Database) -> AsyncIterator[Scheduler]:
    """It sweeps until the block ends. Raises `Unavailable` unless Temporal answers."""
    with open_bridge() as bridge:
        scheduler = Scheduler(addresses, database, bridge)
        await scheduler.connect()
        async with in_background(scheduler.sweep):
            yield scheduler

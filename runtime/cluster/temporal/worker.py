"""A worker process: it takes debates from Temporal and runs each whole on its trio loop."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import trio
from temporalio import activity
from temporalio.worker import Worker

from runtime.cluster.addresses import Addresses
from runtime.cluster.executor import Executor
from runtime.cluster.postgres.database import open_database
from runtime.cluster.postgres.limits import ClusterLimit
from runtime.cluster.temporal.scheduler import Scheduler, open_scheduler
from runtime.cluster.temporal.workflow import ACTIVITY, DebateWorkflow
from runtime.engine.manager import open_manager
from runtime.engine.options import Options
from runtime.models.pool import Models
from runtime.settings import Settings
from runtime.system.background import in_background
from runtime.system.logs import log
from runtime.system.secrets import scrub
from runtime.values.errors import MootError

_WATCH_SECONDS = 0.5
_WRAP_UP_SECONDS = 15


@dataclass(frozen=True)
class Policy:
    max_running: int
    max_attempts: int
    heartbeat_timeout: float
    grace: float


async def work(
    addresses: Addresses,
    settings: Settings,
    operator: Options,
    policy: Policy,
    on_ready: Callable[[], None],
) -> bool:
    """Work until SIGTERM or SIGINT. Returns whether every debate was handed over in good order."""
    async with open_database(addresses.store) as database:
        limit = ClusterLimit(database)
        async with (
            open_scheduler(addresses, database) as scheduler,
            open_manager(Models(settings, shared_limit=limit, serves_others=True)) as manager,
        ):
            executor, stop = (
                Executor(database, manager, operator, policy.max_attempts),
                trio.Event(),
            )
            async with in_background(partial(_repeat, limit.settle)) as nursery:
                await nursery.start(_heed_signals, policy.grace, stop, nursery.cancel_scope)
                on_ready()
                await take_debates(scheduler, addresses.task_queue, policy, executor, stop)
                return True
    return False


async def take_debates(
    scheduler: Scheduler, task_queue: str, policy: Policy, executor: Executor, stop: trio.Event
) -> None:
    """Returns once `stop` is set and every debate has been handed over."""
    stopping = asyncio.Event()

    async def hand_over() -> None:
        await stop.wait()
        scheduler.bridge.soon_in_asyncio(stopping.set)
        executor.stop(policy.grace)

    async with in_background(hand_over, partial(_repeat, executor.watch)) as nursery:
        try:
            polling = _poll(scheduler, task_queue, policy, executor, nursery, stopping)
            await scheduler.bridge.in_asyncio(polling, abandon_on_cancel=True)
        except Exception as error:
            raise MootError(f"Temporal stopped this worker: {scrub(str(error))}") from error
        finally:
            executor.abandon()


async def _repeat(task: Callable[[], Awaitable[None]]) -> None:
    while True:
        await trio.sleep(_WATCH_SECONDS)
        await task()


async def _heed_signals(
    grace: float,
    stop: trio.Event,
    everything: trio.CancelScope,
    task_status: trio.TaskStatus[None],
) -> None:
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        task_status.started()
        await anext(signals)
        log.info("stopping")
        stop.set()
        with trio.move_on_after(grace + _WRAP_UP_SECONDS):
            await anext(signals)
    everything.cancel()  # Temporal will find the debates' heartbeats missing.


async def _poll(
    scheduler: Scheduler,
    task_queue: str,
    policy: Policy,
    executor: Executor,
    nursery: trio.Nursery,
    stopping: asyncio.Event,
) -> None:
    """Runs on asyncio, until `stopping` is set and every activity has returned."""
    in_trio = partial(scheduler.bridge.in_trio, nursery)
    beat = policy.heartbeat_timeout / 5

    @activity.defn(name=ACTIVITY)
    async def advance(id: str) -> str:
        outcome = in_trio(partial(executor.advance, id))
        while not outcome.done():
            # Temporal cancels an attempt that it has timed out, as it does all of them after an
            # outage of its own. The debate goes on until a successor really claims its row.
            try:
                await asyncio.wait([outcome], timeout=beat)
                await in_trio(trio.lowlevel.checkpoint)  # No heartbeat from a loop that is stuck.
            except asyncio.CancelledError:
                if not activity.is_cancelled():
                    raise
            else:
                activity.heartbeat()
        return outcome.result()

    DebateWorkflow.heartbeat_timeout = timedelta(seconds=policy.heartbeat_timeout)
    worker = Worker(
        scheduler.client,
        task_queue=task_queue,
        workflows=[DebateWorkflow],
        activities=[advance],
        max_concurrent_activities=policy.max_running,
        max_heartbeat_throttle_interval=timedelta(seconds=beat),
        graceful_shutdown_timeout=timedelta(seconds=policy.grace + _WRAP_UP_SECONDS),
        # A cached workflow is tied to its worker. These are a few events long, and cheap to replay.
        max_cached_workflows=0,
    )

    async def shut_down() -> None:
        await stopping.wait()
        await worker.shutdown()

    await asyncio.gather(worker.run(), shut_down())

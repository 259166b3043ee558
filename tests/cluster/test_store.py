"""A front and a worker in this process, on real servers."""

from contextlib import asynccontextmanager

import pytest
import trio

from runtime.cluster import executor
from runtime.cluster.executor import Executor
from runtime.cluster.postgres.database import open_database
from runtime.cluster.postgres.store import PostgresStore
from runtime.cluster.store import open_backend
from runtime.cluster.temporal.scheduler import Scheduler, open_scheduler
from runtime.cluster.temporal.worker import Policy, take_debates
from runtime.journal import events as ev
from runtime.service.backend import Conflict, Idempotency, QueueFull, Unavailable
from runtime.values.errors import JournalError
from runtime.values.gates import Answer
from tests.support.backend_contract import (
    CALLS,
    OPERATOR,
    PATIENCE,
    BackendContract,
    Client,
    manager_with,
    until,
)

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]


class TestCluster(BackendContract):
    @pytest.fixture(autouse=True)
    def _site(self, site):
        self.site = site

    @asynccontextmanager
    async def open_backend(self, manager, operator, *, max_running=8, max_queued=100):
        """With `max_running` 0 there is no worker."""
        addresses, stop = self.site.addresses, trio.Event()
        policy = Policy(max_running, max_attempts=3, heartbeat_timeout=30, grace=0)
        async with (
            open_database(addresses.store) as self.database,
            open_scheduler(addresses, self.database) as scheduler,
            open_backend(addresses, max_queued) as backend,
            trio.open_nursery() as nursery,
        ):
            self.executor = Executor(self.database, manager, operator, policy.max_attempts)
            # What the last front took up and never told Temporal of comes due in ten seconds.
            self.site.sql("UPDATE moot.runs SET due = due - interval '10 seconds'")
            if max_running:
                queue = addresses.task_queue
                nursery.start_soon(take_debates, scheduler, queue, policy, self.executor, stop)
            yield backend
            stop.set()

    async def die_holding(self, id, times=1):
        for _ in range(times):
            await PostgresStore.open(self.database, id, take_over=True)

    async def test_a_debate_waiting_at_a_gate_holds_no_worker(self):
        async with self.opened(max_running=1) as (client, _):
            assert (await client.rested(await client.submit("pause"))).status == "paused"
            assert (await client.rested(await client.submit())).status == "complete"

    async def test_a_debate_that_was_stored_but_never_scheduled_is_not_lost(self, monkeypatch):
        async def never(*_):
            raise Unavailable("The front died.")

        with monkeypatch.context() as dying:
            dying.setattr(Scheduler, "wake", never)
            async with self.opened(max_running=0) as (client, _):
                id = await client.submit()
        async with self.opened() as (client, _):
            assert (await client.rested(id)).status == "complete"

    async def test_a_full_queue_refuses_new_debates_but_not_retries(self):
        async with self.opened(max_running=0, max_queued=1) as (client, _):
            id = await client.submit(once=Idempotency("key", "same"))
            with pytest.raises(QueueFull):
                await client.submit()
            assert await client.submit(once=Idempotency("key", "same")) == id

    async def test_a_queued_debate_is_cancelled_without_a_worker(self):
        async with self.opened(max_running=0) as (client, backend):
            id = await client.submit(question="Is \0 it?")
            await backend.cancel(id)
            assert (await client.rested(id)).status == "cancelled"

    async def test_a_front_sees_the_drafts_of_a_workers_replies(self):
        self.model.held = True
        async with self.opened() as (client, backend):
            id = await client.submit()
            with trio.fail_after(PATIENCE):
                while not (drafts := await backend.drafts(id)):  # noqa: ASYNC110
                    await trio.sleep(0.2)
            assert set(drafts.values()) == {"So far"}

    async def test_a_debate_that_keeps_killing_workers_fails_with_its_cause(self):
        async with self.opened(max_running=0) as (client, backend):
            killer, unlucky = await client.submit(), await client.submit()
            await self.die_holding(killer, 3)
            await self.die_holding(unlucky, 2)
        async with self.opened() as (client, backend):
            result = await client.rested(killer)
            assert (result.status, result.cause) == ("failed", "crash")
            assert "3 times in a row" in result.reason
            assert (await client.rested(unlucky)).status == "complete"
            assert len(self.model.requests) == CALLS
            await backend.resume(killer, None)
            assert (await client.rested(killer)).status == "complete"

    async def test_progress_clears_the_count_of_attempts(self):
        self.model.held = True
        async with self.opened(max_running=0) as (client, _):
            for _ in range(2):
                await self.die_holding(await client.submit(), 2)
        async with self.opened():
            await until(lambda: self.site.sql("SELECT attempts FROM moot.runs") == [(0,), (0,)])

    @pytest.mark.parametrize(("gates", "status"), [("auto", "complete"), ("pause", "paused")])
    async def test_a_conclusion_whose_worker_died_before_telling_the_row_stands(
        self, gates, status
    ):
        async with self.opened() as (client, _):
            id = await client.submit(gates)
            events = await client.follow(id)
            self.site.sql("UPDATE moot.runs SET status = 'running', epoch = gen_random_uuid()")
            assert await self.executor.advance(id) == status
            assert await client.follow(id) == events

    async def test_a_model_that_the_worker_was_not_granted_pauses_the_debate(self):
        async with (
            manager_with({"command:private": self.model}) as front,
            self.open_backend(front, OPERATOR, max_running=0) as backend,
        ):
            id = await Client(backend, front, self.protocol).submit(model="command:private")
        async with self.opened() as (client, _):
            result = await client.rested(id)
        assert (result.status, result.cause) == ("paused", "worker")
        assert "--allow-model" in result.reason

    async def test_a_damaged_journal_fails_its_own_debate_only(self):
        async with self.opened(max_running=0) as (client, _):
            damaged, sound = await client.submit(), await client.submit()
        self.site.sql("UPDATE moot.lines SET line = '{}' WHERE run = %s", damaged)
        async with self.opened() as (client, backend):
            assert (await client.rested(sound)).status == "complete"
            await until(lambda: self.site.statuses() == {"complete": 1, "failed": 1})
            with pytest.raises(Conflict, match="damaged at line 1"):
                await backend.result(damaged)

    async def test_suspects_are_started_one_at_a_time(self, monkeypatch):
        monkeypatch.setattr(executor, "_PROBATION_SECONDS", PATIENCE)
        self.model.held = True
        async with self.opened() as (client, _):
            ids = [await client.submit(), await client.submit()]
            await until(lambda: self.model.waiting == 4)
        self.site.sql("UPDATE moot.runs SET attempts = 2")
        async with self.opened() as (client, _):
            await until(lambda: self.model.waiting)
            await trio.sleep(2)
            assert self.site.statuses() == {"running": 1, "queued": 1}
            self.model.held = False
            assert [(await client.rested(id)).status for id in ids] == ["complete"] * 2

    async def test_a_journal_of_a_newer_format_is_left_to_a_newer_worker(self):
        async with self.opened(max_running=0) as (client, _):
            id = await client.submit()
            self.site.sql("UPDATE moot.lines SET line = %s", b'{"format": 99}')
            with pytest.raises(JournalError, match="Upgrade Moot"):
                await self.executor.advance(id)
        assert self.site.sql("SELECT status, attempts FROM moot.runs") == [("queued", 0)]

    async def test_a_cancel_that_meets_a_pause_is_not_lost(self):
        async with self.opened(max_running=0) as (client, _):
            id = await client.submit("pause")
            store = await PostgresStore.open(self.database, id, take_over=False)
            self.site.sql("UPDATE moot.runs SET cancel = true")
            await store.release("paused")
            assert await self.executor.advance(id) == "cancelled"

    async def test_temporals_history_holds_no_word_of_the_debate(self):
        async with self.opened() as (client, backend):
            id = await client.submit("pause", question="Is zugzwang so?")
            await client.rested(id)
            await backend.answer(id, None, Answer(note="Mind zugzwang."))
            events = await client.follow(id)
            async with open_scheduler(self.site.addresses, self.database) as scheduler:
                handle = scheduler.client.get_workflow_handle(f"moot-{id}")
                history = await scheduler.bridge.in_asyncio(handle.fetch_history())
        stored = b"".join(event.SerializeToString() for event in history.events)
        assert any(isinstance(event, ev.GateAnswered) for event in events)
        assert id.encode() in stored
        assert b"zugzwang" not in stored

import errno
import gc
import os
import shutil
from functools import partial

import pytest
import trio

from runtime.engine.manager import Running
from runtime.journal import events as ev
from runtime.journal.reading import read_journal
from runtime.service.admission import Admission, QuestionRequest
from runtime.service.backend import Conflict, Idempotency, NotFound, QueueFull, Unavailable
from runtime.service.execution import Execution
from runtime.service.folder_store import open_local_backend
from runtime.service.light_events import lightened
from runtime.values.errors import InputError
from runtime.values.gates import Answer
from tests.support.backend_contract import (
    CALLS,
    OPERATOR,
    BackendContract,
    manager_with,
    until,
)


def full(_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def executions():
    return [each for each in gc.get_objects() if type(each) is Execution]


class TestFolderStore(BackendContract):
    @pytest.fixture(autouse=True)
    def _store(self, tmp_path):
        self.store = tmp_path / "store"

    def open_backend(self, manager, operator, **options):
        return open_local_backend(manager, self.store, operator, **{"grace": 0} | options)

    async def test_debates_wait_for_room_in_a_queue_that_has_an_end(self):
        self.model.held = True
        async with self.opened(max_running=1, max_queued=2) as (client, backend):
            first, second, third = [await client.submit() for _ in range(3)]
            await until(lambda: self.model.waiting)
            with pytest.raises(QueueFull):
                await client.submit()
            assert await backend.counts() == {"running": 1, "queued": 2}
            assert (await backend.result(second)).status == "queued"
            assert await backend.events(second, 1, 0.01) == ([], False)
            await backend.cancel(third)
            assert (await backend.result(third)).status == "cancelled"
            self.model.held = False
            assert {(await client.rested(id)).status for id in (second, first)} == {"complete"}
            assert await backend.counts() == {"complete": 2, "cancelled": 1}
        assert len(self.model.requests) == 2 * CALLS
        async with self.opened() as (client, backend):
            assert await backend.counts() == {"complete": 2, "cancelled": 1}

    async def test_stopping_lets_calls_in_flight_land_and_the_next_server_does_the_rest(self):
        async def release():
            await trio.testing.wait_all_tasks_blocked()
            with pytest.raises(Unavailable):
                await backend.counts()
            self.model.held = False

        self.model.held = True
        async with (
            trio.open_nursery() as nursery,
            self.opened(max_running=1, grace=60) as (client, backend),
        ):
            running, queued = await client.submit(), await client.submit()
            await until(lambda: self.model.waiting == 2)
            nursery.start_soon(release)
        events = read_journal(self.store / running).events
        assert sum(isinstance(event, ev.ModelCall) for event in events) == 2
        assert [e.cause for e in events if isinstance(e, ev.Concluded)] == ["stopped"]
        async with self.opened() as (client, backend):
            assert {(await client.rested(id)).status for id in (running, queued)} == {"complete"}
        assert len(self.model.requests) == 2 * CALLS

    async def test_a_restart_leaves_a_debate_at_its_gate_alone(self):
        async with self.opened() as (client, _):
            events = await client.follow(id := await client.submit("pause"))
        async with self.opened() as (client, _):
            assert await client.follow(id) == events

    async def test_a_stopped_debate_holds_no_task_and_no_memory(self):
        def tasks(task):
            return 1 + sum(tasks(t) for n in task.child_nurseries for t in n.child_tasks)

        async with self.opened() as (client, _):
            others = executions()
            idle = tasks(trio.lowlevel.current_task())
            ids = {await client.submit(gates) for gates in ("pause", "auto")}
            for id in ids:
                await client.rested(id)
            await trio.testing.wait_all_tasks_blocked()
            assert tasks(trio.lowlevel.current_task()) == idle
            gc.collect()
            held = gc.get_objects()
            assert not [each for each in held if type(each) is Running and each.id in ids]
            assert not [each for each in held if type(each) is Execution and each not in others]

    async def test_a_finished_debate_is_freed_without_the_collector(self):
        async with self.opened() as (client, _):
            others = executions()
            gc.disable()
            try:
                id = await client.submit("auto")
                await client.rested(id)
                await trio.testing.wait_all_tasks_blocked()
                held = gc.get_objects()
            finally:
                gc.enable()
            assert not [each for each in held if type(each) is Execution and each not in others]

    async def test_drafts_are_the_replies_still_being_written(self):
        self.model.held = True
        async with self.opened() as (client, backend):
            id = await client.submit("pause")
            await until(lambda: self.model.waiting == 2)
            assert await backend.drafts(id) == {f"first/1/voter_{x}": "So far" for x in "ab"}
            self.model.held = False
            await client.rested(id)
            assert await backend.drafts(id) == {}

    async def test_one_store_has_one_server(self):
        async with self.opened(), manager_with({}) as manager:
            with pytest.raises(InputError, match="Another server"):
                async with self.open_backend(manager, OPERATOR):
                    pass

    async def test_a_damaged_journal_fails_its_own_debate_only_and_names_no_path(self):
        async with self.opened() as (client, backend):
            damaged, sound = await client.submit("pause"), await client.submit("pause")
            await client.rested(damaged)
            await client.rested(sound)
            journal = self.store / damaged / "journal.jsonl"
            journal.write_bytes(journal.read_bytes().replace(b"voter_a", b"voter_x"))
            for id in (damaged, sound):
                await backend.answer(id, None, Answer())
            assert (await client.rested(sound)).gate.question == "Vote now?"
            await backend.cancel(damaged)
            result = await backend.result(damaged)
            assert (result.status, result.gate) == ("failed", None)
            assert "damaged" in result.reason
            with pytest.raises(Conflict, match="damaged") as refusal:
                await backend.events(damaged, 0, 0)
            assert str(self.store) not in result.reason + str(refusal.value)
            await backend.delete(damaged)

    async def test_resuming_a_finished_debate_restores_a_lost_result_and_keeps_its_journal(self):
        async with self.opened() as (client, backend):
            events = await client.follow(id := await client.submit())
            (self.store / id / "result.json").unlink()
            assert (await backend.result(id)).status == "failed"
            await backend.resume(id, None)
            assert (await client.rested(id)).status == "complete"
            assert await client.follow(id) == events
            light = await backend.events(id, 0, 0, light=True)
            assert light.events == list(map(lightened, events))

    async def test_a_full_disk_accepts_nothing_and_loses_nothing(self, monkeypatch):
        async with self.opened() as (client, backend):
            gate = (await client.rested(id := await client.submit("pause"))).gate
            with monkeypatch.context() as patch:
                patch.setattr(os, "fsync", full)
                with pytest.raises(Unavailable, match="No space"):
                    await client.submit()
                with pytest.raises(Unavailable, match="No space"):
                    await backend.answer(id, None, Answer())
            assert [each.id for each in await backend.listings(None, 9)] == [id]
            assert (await backend.result(id)).gate == gate
            assert not any((self.store / ".scratch").iterdir())
            assert not list(self.store.rglob("*.partial"))

    async def test_a_copied_folder_is_a_debate_of_its_own(self):
        once = Idempotency("key", "same")
        async with self.opened() as (client, backend):
            gate = (await client.rested(id := await client.submit("pause", once))).gate
            shutil.copytree(self.store / id, self.store / (copy := f"{id}-2"))
            assert [each.id for each in await backend.listings(None, 9)] == [copy, id]
            self.model.held = True
            await backend.answer(copy, None, Answer())
            await until(lambda: self.model.waiting)
            assert (await backend.result(copy)).id == copy
            await backend.cancel(copy)
            assert (await backend.result(copy)).id == copy
            await backend.delete(copy)
            assert [each.id for each in await backend.listings(None, 9)] == [id]
            assert (await backend.result(id)).gate == gate
            assert await client.submit("pause", once) == id

    async def test_a_follow_up_of_a_copied_folder_belongs_to_the_copy(self):
        async with self.opened() as (client, backend):
            await client.follow(id := await client.submit())
            shutil.copytree(self.store / id, self.store / (copy := f"{id}-2"))
            ask = partial(
                Admission(client.manager, OPERATOR).follow_up, QuestionRequest(question="Why?")
            )
            child = await client.rested(await backend.follow_up(copy, ask, None))
            assert child.parent.id == copy
            assert [each.id for each in await backend.listings(None, 9, copy)] == [child.id]
            assert await backend.listings(None, 9, id) == []

    @pytest.mark.parametrize("damage", [b"", b'{"id": 5}', b'{"id": "\xff"}', None])
    async def test_a_damaged_ticket_is_logged_once_and_stops_no_server(self, damage, caplog):
        (folder := self.store / "20200101-000000-00000000").mkdir(parents=True)
        if damage is None:
            (folder / ".ticket").mkdir()
        else:
            (folder / ".ticket").write_bytes(damage)
        async with self.opened() as (_, backend):
            assert await backend.listings(None, 9) == []
        (logged,) = caplog.records
        assert (logged.levelname, logged.file) == ("ERROR", str(folder / ".ticket"))

    async def test_a_disk_that_fills_midway_fails_the_debate_until_the_next_start(
        self, monkeypatch
    ):
        self.model.held = True
        async with self.opened() as (client, _):
            id = await client.submit()
            await until(lambda: self.model.waiting == 2)
            with monkeypatch.context() as patch:
                patch.setattr(os, "fsync", full)
                self.model.held = False
                result = await client.rested(id)
            assert (result.status, "No space" in result.reason) == ("failed", True)
            assert str(self.store) not in result.reason
        async with self.opened() as (client, _):
            assert (await client.rested(id)).status == "complete"

    async def test_a_folder_removed_under_a_running_debate_harms_no_other(self):
        self.model.held = True
        async with self.opened() as (client, _):
            removed, other = await client.submit(), await client.submit()
            await until(lambda: self.model.waiting == 4)
            shutil.rmtree(self.store / removed)
            self.model.held = False
            with pytest.raises(Conflict, match="journal"):
                await client.follow(removed)
            assert (await client.rested(other)).status == "complete"

    async def test_a_link_in_a_run_folder_leads_no_client_out_of_it(self):
        async with self.opened() as (client, backend):
            result = await client.rested(await client.submit())
            (summary := self.store / result.id / result.summary).unlink()
            summary.symlink_to(self.protocol)
            with pytest.raises(NotFound):
                await backend.file(result.id, result.summary)

    async def test_a_reader_whose_wait_ends_as_the_debate_does_still_gets_its_events(
        self, monkeypatch
    ):
        async def outlasted(running, after):
            with trio.CancelScope(shield=True):
                self.model.held = False
                await until(lambda: all(each.running is not running for each in executions()))
            await trio.lowlevel.checkpoint()

        self.model.held = True
        async with self.opened() as (client, backend):
            id = await client.submit()
            await until(lambda: self.model.waiting)
            monkeypatch.setattr(Running, "events", outlasted)
            batch = await backend.events(id, 0, 0)
        assert batch.events == read_journal(self.store / id).events

"""What the run service must do over every store. Subclass it, and give it `open_backend`."""

from contextlib import asynccontextmanager
from functools import partial

import pytest
import trio

from runtime.documents.upload import Upload
from runtime.engine.manager import open_manager
from runtime.engine.options import Options
from runtime.journal import events as ev
from runtime.journal.codec import Codec
from runtime.models.host.requests import Requests
from runtime.models.pool import Models
from runtime.models.testing.scripted import ScriptedProvider, fake_reply
from runtime.service.admission import Admission, QuestionRequest, RevisitRequest
from runtime.service.backend import Conflict, Idempotency, NotFound
from runtime.service.http.streams import compact
from runtime.settings import Price, Settings
from runtime.values.calls import Request
from runtime.values.errors import InputError
from runtime.values.gates import Answer

GATED = """
summary = "Two notes, each followed by a gate, and a vote."

[parameters]
words = { default = 20, min = 8, max = 100 }

[seats.voter]
count = 2
brief = "You think for yourself."

[[phases]]
id = "first"
speakers = "debaters"
sees = ["documents"]
prompt = "Think aloud."
words = [4, "$words"]
gate = { kind = "note", question = "Anything to add?" }

[[phases]]
id = "second"
speakers = "debaters"
prompt = "Think again."
words = [4, "$words"]
gate = { kind = "confirm", question = "Vote now?" }

[[phases]]
id = "ballot"
speakers = "debaters"
prompt = "Answer."
output = { answer = { options = ["yes", "no"] } }

[verdict]
from = "ballot"
tally = true
"""
CALLS = 6
OPERATOR = Options.of(model="scripted", screen=False, review=False)
PATIENCE = 120


class HeldProvider(ScriptedProvider):
    """While `held`, it begins each reply and does not finish it. It may run on another thread."""

    def __init__(self, **options):
        super().__init__(**options)
        self.held, self.waiting, self.failure = False, 0, None

    async def complete(self, request, progress):
        if self.failure:
            raise self.failure
        if self.held:
            progress.content("So far")
            self.waiting += 1
            try:
                await until(lambda: not self.held)
            finally:
                self.waiting -= 1
        return await super().complete(request, progress)


async def until(condition):
    with trio.fail_after(PATIENCE):
        while not condition():  # noqa: ASYNC110  It may be another thread that changes it.
            await trio.sleep(0.02)


def write_gated(folder):
    (path := folder / "gated.toml").write_text(GATED)
    return path


def manager_with(providers, **settings):
    prices = dict.fromkeys(providers, Price(1, 1))
    return open_manager(Models(Settings(prices=prices, **settings), providers))


class Client:
    """A backend, with what a test needs to drive it."""

    def __init__(self, backend, manager, protocol):
        self.backend, self.manager, self._protocol = backend, manager, protocol

    async def submit(self, gates="auto", once=None, question="Is it so?", **chosen):
        options = Options.of(
            **{"model": "scripted", "screen": False, "review": False} | chosen, question=question
        )
        inputs = await self.manager.read(self._protocol, options)
        return await self.backend.submit(await self.manager.prepare(inputs, options), gates, once)

    async def follow(self, id, after=0):
        """Every event after `after`, until the debate stops."""
        events = []
        with trio.fail_after(PATIENCE):
            while True:
                batch = await self.backend.events(id, after + len(events), 5)
                events += batch.events
                if batch.stopped:
                    return events

    async def rested(self, id):
        await self.follow(id)
        return await self.backend.result(id)


class BackendContract:
    def open_backend(self, manager, operator):
        """An async context manager. Each call within one test opens the same store again."""
        raise NotImplementedError

    @pytest.fixture(autouse=True)
    def _parts(self, tmp_path):
        self.model, self.other_model = HeldProvider(), HeldProvider()
        self.protocol = write_gated(tmp_path)

    @asynccontextmanager
    async def opened(self, **options):
        async with (
            manager_with({"scripted": self.model, "other": self.other_model}) as manager,
            self.open_backend(manager, OPERATOR, **options) as backend,
        ):
            yield Client(backend, manager, self.protocol), backend

    async def test_a_debate_runs_to_its_verdict_and_leaves_its_files(self):
        async with self.opened() as (client, backend):
            id = await client.submit()
            events = await client.follow(id)
            result = await backend.result(id)
            assert (result.id, result.status, result.verdict.answer) == (id, "complete", "yes")
            assert [event.seq for event in events] == list(range(1, len(events) + 1))
            assert not any(isinstance(event, ev.RunResumed) for event in events)
            assert await client.follow(id, 5) == events[5:]
            assert await backend.events(id, len(events) + 9, 5) == ([], True)
            files = {path: await backend.file(id, path) for path in result.files}
            assert {"result.json", "report.html", result.summary} <= files.keys()
            assert Codec().decode(files["journal.jsonl"].splitlines()) == events
            assert (await backend.counts())["complete"] == 1

    async def test_a_stopped_debates_events_and_status_are_read_without_its_journal(
        self, monkeypatch
    ):
        async with self.opened() as (client, backend):
            id = await client.submit(documents=[Upload("notes.md", b"A zebra crossed.")])
            events, result = await client.follow(id), await backend.result(id)
        async with self.opened() as (client, backend):
            monkeypatch.setattr(Codec, "decode", None)
            light, stopped = await backend.events(id, 0, 0, light=True)
            assert stopped
            assert list(map(compact, light)) == list(map(compact, events))
            assert ("zebra" in repr(events), "zebra" in repr(light)) == (True, False)
            assert await backend.events(id, 5, 0, light=True) == (light[5:], True)
            assert await backend.result(id) == result
            assert [each.status for each in await backend.listings(None, 9)] == ["complete"]

    async def test_light_events_keep_up_with_a_debate_that_goes_on(self):
        async with self.opened() as (client, backend):
            id = await client.submit("pause")
            before = await client.rested(id)
            await backend.answer(id, None, Answer())
            events = await client.follow(id)
        async with self.opened() as (client, backend):
            assert len((await backend.events(id, 0, 0, light=True)).events) == len(events)
            assert (await backend.result(id)).gate.id != before.gate.id

    async def test_follow_ups_are_children_that_outlast_the_server_and_their_parent(self):
        async def follow_up(client, id, request):
            prepare = partial(Admission(client.manager, OPERATOR).follow_up, request)
            return await client.rested(await client.backend.follow_up(id, prepare, None))

        async with self.opened() as (client, backend):
            id, gated = await client.submit(), await client.submit("pause")
            events = await client.follow(id)
            await client.follow(gated)
            with pytest.raises(Conflict, match="no verdict"):
                await follow_up(client, gated, QuestionRequest(question="Why?"))
            async with trio.open_nursery() as nursery:
                for question in ("Why blue?", "Why green?"):
                    nursery.start_soon(follow_up, client, id, QuestionRequest(question=question))
        async with self.opened() as (client, backend):
            again = await follow_up(client, id, RevisitRequest(note="It rained."))
            assert (again.status, again.parent.id) == ("complete", id)
            children = await backend.listings(None, 9, id)
            assert sorted(each.protocol for each in children) == ["ask", "ask", "gated"]
            assert {each.parent for each in children} == {id}
            assert await client.follow(id) == events
            await backend.delete(id)
            calls = [e for e in await client.follow(again.id) if isinstance(e, ev.ModelCall)]
            read = "".join(block.body for block in calls[-1].request.blocks)
            assert all(each in read for each in ("Why blue?", "Why green?", "It rained."))

    async def test_the_hosts_replies_may_come_at_once_and_outlast_the_server(self):
        async def waiting(client, id):
            return Requests(await client.follow(id)).open

        async with self.opened() as (client, backend):
            id = await client.submit(model="host")
            first = await waiting(client, id)
            assert (len(first), (await backend.result(id)).cause) == (2, "host")
            async with trio.open_nursery() as nursery:
                for each in first:
                    nursery.start_soon(backend.reply, id, each.key, fake_reply(each.request))
        async with self.opened() as (client, backend):
            before = await client.follow(id)
            for request, cause in ((first[0].key, "already"), ("nobody", "no request")):
                with pytest.raises(InputError, match=cause):
                    await backend.reply(id, request, "Another reply.")
            assert await client.follow(id) == before
            while requests := await waiting(client, id):
                await backend.reply(id, requests[0].key, fake_reply(requests[0].request))
            result = await backend.result(id)
            assert (result.status, result.usage.calls) == ("complete", {"turn": CALLS})
            assert await backend.counts() == {"complete": 1}

    async def test_gates_pause_it_and_each_takes_one_fitting_answer(self):
        async with self.opened() as (client, backend):
            id = await client.submit("pause")
            first = (await client.rested(id)).gate
            with pytest.raises(InputError, match="edits"):
                await backend.answer(id, None, Answer(edits={"x": "y"}))
            await backend.answer(id, first.id, Answer(note="Mind the cost."))
            second = (await client.rested(id)).gate
            assert second.question == "Vote now?"
            with pytest.raises(Conflict):
                await backend.answer(id, first.id, Answer())
            await backend.answer(id, None, Answer())
            assert (await client.rested(id)).status == "complete"
            with pytest.raises(Conflict):
                await backend.answer(id, None, Answer())
        assert len(self.model.requests) == CALLS
        assert any("Mind the cost." in block.body for block in self.model.requests[-1].blocks)

    async def test_of_racing_answers_exactly_one_is_taken(self):
        async def answer(note):
            try:
                await backend.answer(id, gate.id, Answer(note=note))
                taken.append(note)
            except Conflict:
                pass

        async with self.opened() as (client, backend):
            id, taken = await client.submit("pause"), []
            gate = (await client.rested(id)).gate
            async with trio.open_nursery() as nursery:
                for note in "abcd":
                    nursery.start_soon(answer, note)
            events = await client.follow(id)
        assert len(taken) == 1
        assert [e.answer.note for e in events if isinstance(e, ev.GateAnswered)] == taken

    async def test_from_an_answer_until_it_stops_it_is_live_and_shows_no_gate(self):
        async with self.opened() as (client, backend):
            id = await client.submit("pause")
            seen = len(await client.follow(id))
            self.model.held = True
            await backend.answer(id, None, Answer())
            result = await backend.result(id)
            assert result.status in ("queued", "running")
            assert (result.gate, result.cause) == (None, "")
            assert not (await backend.events(id, seen, 0)).stopped
            with pytest.raises(Conflict):
                await backend.resume(id, None)
            self.model.held = False

    async def test_racing_retries_under_one_key_start_one_debate(self):
        async def submit():
            ids.append(await client.submit(once=Idempotency("key", "same")))

        ids = []
        async with self.opened() as (client, backend):
            async with trio.open_nursery() as nursery:
                for _ in range(3):
                    nursery.start_soon(submit)
            with pytest.raises(Conflict):
                await client.submit(once=Idempotency("key", "different"))
        async with self.opened() as (client, backend):
            await submit()
            ids.append(await backend.retried(Idempotency("key", "same")))
            assert await backend.retried(Idempotency("new", "same")) is None
            assert [each.id for each in await backend.listings(None, 9)] == list(set(ids))

    async def test_cancelling_ends_a_running_debate_and_resuming_finishes_it(self):
        self.model.held = True
        async with self.opened() as (client, backend):
            id = await client.submit()
            await until(lambda: self.model.waiting)
            await backend.cancel(id)
            assert (await client.rested(id)).status == "cancelled"
            self.model.held = False
            await backend.resume(id, None)
            assert (await client.rested(id)).status == "complete"
            await backend.cancel(id)
            assert (await client.rested(id)).status == "complete"
            with pytest.raises(Conflict):
                await backend.resume(id, None)

    async def test_cancelling_a_paused_debate_closes_its_gate_for_good(self):
        async with self.opened() as (client, backend):
            id = await client.submit("pause")
            await client.rested(id)
            await backend.cancel(id)
        async with self.opened() as (client, backend):
            result = await client.rested(id)
            assert (result.status, result.gate) == ("cancelled", None)
            with pytest.raises(Conflict):
                await backend.answer(id, None, Answer())

    async def test_a_debate_out_of_budget_goes_on_with_a_larger_one(self):
        async with self.opened() as (client, backend):
            id = await client.submit(budget=0)
            assert (await client.rested(id)).cause == "budget"
            await backend.resume(id, 5)
            assert (await client.rested(id)).status == "complete"

    async def test_the_operators_model_does_not_replace_the_one_that_was_chosen(self):
        async with self.opened() as (client, backend):
            id = await client.submit("pause", model="other")
            await client.rested(id)
            await backend.answer(id, None, Answer())
            await client.rested(id)
        assert (len(self.model.requests), len(self.other_model.requests)) == (0, 4)

    async def test_a_withdrawn_model_pauses_the_debate_and_its_answer_waits_for_the_resume(self):
        async with self.opened() as (client, _):
            await client.rested(id := await client.submit("pause", model="other"))
        async with manager_with({}) as manager, self.open_backend(manager, OPERATOR) as backend:
            await backend.answer(id, None, Answer(note="Mind the cost."))
            result = await Client(backend, manager, self.protocol).rested(id)
            assert (result.status, result.cause) == ("paused", "worker")
            assert "other" in result.reason
        async with self.opened() as (client, backend):
            await backend.resume(id, None)
            events = await client.follow(id)
            assert (await backend.result(id)).gate.question == "Vote now?"
        notes = [event.answer.note for event in events if isinstance(event, ev.GateAnswered)]
        assert notes == ["Mind the cost."]

    @pytest.mark.parametrize("changed", [False, True])
    async def test_a_request_that_differs_from_its_record_is_flagged_and_not_paid_again(
        self, changed, monkeypatch
    ):
        async with self.opened() as (client, backend):
            with monkeypatch.context() as older_release:
                if changed:
                    older_release.setattr(Request, "digest", property(lambda _: "0" * 16))
                await client.rested(id := await client.submit("pause"))
            for _ in range(2):
                await backend.answer(id, None, Answer())
                result = await client.rested(id)
                flags = [flag for flag in result.flags if flag.kind == "changed_request"]
                assert len(flags) == (1 if changed else 0)
        assert (result.status, len(self.model.requests)) == ("complete", CALLS)

    async def test_a_restart_keeps_the_answer_and_the_gate_policy_and_repeats_no_call(self):
        async with self.opened() as (client, backend):
            id = await client.submit("pause")
            await client.rested(id)
            self.model.held = True
            await backend.answer(id, None, Answer(note="Before the restart."))
        self.model.held = False
        async with self.opened() as (client, backend):
            events = await client.follow(id)
            assert (await backend.result(id)).gate.question == "Vote now?"
        notes = [event.answer.note for event in events if isinstance(event, ev.GateAnswered)]
        assert (notes, len(self.model.requests)) == (["Before the restart."], 4)

    async def test_listings_page_from_the_newest_without_gaps(self):
        async with self.opened() as (client, backend):
            ids = {await client.submit("pause", question=f"Is it {n}?"): n for n in range(3)}
            for id in ids:
                await client.rested(id)
            first = await backend.listings(None, 2)
            listed = first + await backend.listings(first[-1].id, 2)
        assert len(first) == 2
        assert [(each.id, each.question, each.protocol, each.status) for each in listed] == [
            (id, f"Is it {ids[id]}?", "gated", "paused") for id in sorted(ids, reverse=True)
        ]

    async def test_deleting_a_running_debate_removes_it_and_frees_its_key(self):
        self.model.held = True
        async with self.opened() as (client, backend):
            id = await client.submit(once=Idempotency("key", "one"))
            await until(lambda: self.model.waiting)
            await backend.delete(id)
            with pytest.raises(NotFound):
                await backend.result(id)
            assert await backend.listings(None, 9) == []
            assert not any((await backend.counts()).values())
            self.model.held = False
            assert await client.submit(once=Idempotency("key", "another")) != id

    async def test_what_does_not_exist_is_not_found_whatever_its_form(self):
        async with self.opened() as (client, backend):
            real = await client.submit()
            await client.rested(real)
            for id in ("", "..", "20200101-000000-00000000", f"{real}/", "\0", "é" * 300):
                for method, *args in (
                    (backend.result,),
                    (backend.events, 0, 0),
                    (backend.drafts,),
                    (backend.file, "result.json"),
                    (backend.answer, None, Answer()),
                    (backend.cancel,),
                    (backend.resume, None),
                    (backend.delete,),
                ):
                    with pytest.raises(NotFound):
                        await method(id, *args)
            for path in ("", ".", ".ticket", f"../{real}/result.json", "result.json\0"):
                with pytest.raises(NotFound):
                    await backend.file(real, path)

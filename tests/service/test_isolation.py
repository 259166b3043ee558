"""A debate on a long document, beside others. Its heavy work is held up, and the others go on."""

import threading
from collections import Counter
from contextlib import asynccontextmanager

import pytest
import trio

from runtime.agents.steps import digests
from runtime.documents import reading
from runtime.documents.upload import Upload
from runtime.engine import run
from runtime.journal.codec import Codec
from runtime.models.testing.scripted import fake_reply
from runtime.protocols.checks import figure_sources, quotes
from runtime.service.admission import Admission, DebateRequest, DocumentRequest
from runtime.service.folder_store import open_local_backend
from runtime.values.gates import Answer
from runtime.values.text import LONG
from tests.support.backend_contract import (
    OPERATOR,
    PATIENCE,
    Client,
    HeldProvider,
    manager_with,
    until,
)

PROTOCOL = """
summary = "Two checked turns, and a vote."

[seats.voter]
count = 2
brief = "You think for yourself."

[[phases]]
id = "talk"
speakers = "debaters"
sees = ["documents"]
prompt = "Think aloud."
checks = ["figures"]

[[phases]]
id = "more"
speakers = "debaters"
sees = ["documents"]
prompt = "Think aloud."
checks = ["figures"]

[[phases]]
id = "ballot"
speakers = "debaters"
prompt = "Answer."
output = { answer = { options = ["yes", "no"] } }

[verdict]
from = "ballot"
tally = true
"""
PASSAGE = "the last trial took 7,654 hours"
TEXT = f"{'padding ' * 30}\n\n" * (LONG // 240) + f"In the end {PASSAGE}."
NOTES = [Upload("notes.md", TEXT.encode())]


def cite(request):
    return fake_reply(request) if request.schema else f'notes.md says "{PASSAGE}".'


@pytest.fixture
def opened(tmp_path):
    (protocol := tmp_path / "checked.toml").write_text(PROTOCOL)

    @asynccontextmanager
    async def opened():
        async with (
            manager_with({"scripted": HeldProvider(script=cite)}) as manager,
            open_local_backend(manager, tmp_path / "store", OPERATOR) as backend,
        ):
            with trio.fail_after(PATIENCE):
                yield Client(backend, manager, protocol)

    return opened


def long_text(text, *_):
    return len(text) > LONG


@pytest.mark.slow
async def test_other_debates_go_on_during_each_piece_of_a_long_ones_heavy_work(opened, monkeypatch):
    arrived, passed = [], threading.Semaphore(0)

    def hold(owner, name, is_long):
        real = getattr(owner, name)

        def held(*arguments, **keywords):
            if is_long(*arguments) and name not in arrived:
                assert threading.current_thread() is not threading.main_thread(), name
                arrived.append(name)
                passed.acquire(timeout=PATIENCE)
            return real(*arguments, **keywords)

        monkeypatch.setattr(owner, name, held)

    hold(Codec, "decode", lambda _, lines: any(map(long_text, lines)))
    hold(digests, "each_piece", long_text)
    hold(figure_sources, "by_stretch", long_text)
    hold(quotes, "as_seen", long_text)
    hold(run, "render", lambda events: events[0].setup.brief.documents)
    async with opened() as client:
        large = await client.submit(documents=NOTES)
        for count in range(1, 6):
            await until(lambda: len(arrived) == count)  # noqa: B023
            assert (await client.rested(await client.submit())).status == "complete"
            assert (await client.backend.result(large)).status in ("queued", "running")
            passed.release()
        assert (await client.rested(large)).status == "complete"


async def test_a_long_document_is_prepared_once_a_run_and_its_passages_are_found(
    opened, monkeypatch
):
    prepared = Counter()

    def count(owner, name):
        real = getattr(owner, name)

        def counted(text, *arguments, **keywords):
            prepared[name] += long_text(text)
            return real(text, *arguments, **keywords)

        monkeypatch.setattr(owner, name, counted)

    count(figure_sources, "by_stretch")
    count(quotes, "as_seen")
    async with opened() as client:
        result = await client.rested(await client.submit(documents=NOTES))
    assert prepared == {"by_stretch": 1, "as_seen": 1}
    assert [TEXT[line.start : line.end] for line in result.evidence] == [PASSAGE] * 4
    assert {line.place for line in result.evidence} == {f"line {len(TEXT.splitlines())}"}
    assert not any("untraced" in flag.text for flag in result.flags)


async def test_a_request_does_not_wait_behind_two_large_uploads(monkeypatch):
    real, waiting, released = reading.without_blobs, [], threading.Event()

    def held(text):
        if long_text(text):
            waiting.append(text)
            released.wait(PATIENCE)
        return real(text)

    def asking(*texts):
        documents = tuple(DocumentRequest("notes.md", text) for text in texts)
        return DebateRequest(protocol="vote", question="Is it so?", documents=documents)

    monkeypatch.setattr(reading, "without_blobs", held)
    async with (
        manager_with({"scripted": HeldProvider()}) as manager,
        trio.open_nursery() as nursery,
    ):
        admission = Admission(manager, OPERATOR)
        for _ in range(2):
            nursery.start_soon(admission.prepare, asking(TEXT))
        await until(lambda: len(waiting) == 2)
        try:
            with trio.fail_after(PATIENCE / 2):
                assert not (await admission.prepare(asking())).brief.documents
                assert (await admission.prepare(asking("A note."))).brief.documents
        finally:
            released.set()


async def test_readers_of_a_folder_from_before_load_its_journal_once(opened, monkeypatch, tmp_path):
    real, loads, batches = Codec.decode, [], []

    async def read():
        batches.append(await client.backend.events(id, 0, 0, light=True))

    async with opened() as client:
        id = await client.submit()
        events = await client.follow(id)
        (tmp_path / "store" / id / ".events").unlink()
        monkeypatch.setattr(Codec, "decode", lambda *given: loads.append(1) or real(*given))
        async with trio.open_nursery() as nursery:
            for _ in range(8):
                nursery.start_soon(read)
    assert (len(loads), [len(batch.events) for batch in batches]) == (1, [len(events)] * 8)


async def test_documents_given_at_a_gate_are_not_kept_where_listings_read(opened, tmp_path):
    (tmp_path / "checked.toml").write_text(f"{PROTOCOL}\n[intake]\ndocuments = 1")
    async with opened() as client:
        admission = Admission(client.manager, OPERATOR, [tmp_path / "checked.toml"])
        setup = await admission.prepare(DebateRequest(protocol="checked", question="Is it so?"))
        id = await client.backend.submit(setup, "pause", None)
        await client.follow(id)
        await client.backend.answer(id, None, Answer(documents={"notes.md": "A zebra crossed."}))
        assert (await client.rested(id)).status == "complete"
    holding = {
        file.name for file in (tmp_path / "store" / id).glob("*.*") if b"zebra" in file.read_bytes()
    }
    assert holding & {"journal.jsonl", ".ticket", ".events", "result.json"} == {"journal.jsonl"}

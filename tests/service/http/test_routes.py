"""The whole application, called in this process."""

import io
import json
import re
import zipfile
from contextlib import asynccontextmanager

import httpx2
import jsonschema
import pytest
import trio

from runtime.service.admission import Admission
from runtime.service.folder_store import open_local_backend
from runtime.service.http.app import open_app
from runtime.service.http.guard import MAX_BODY
from tests.support.backend_contract import OPERATOR, HeldProvider, manager_with, until, write_gated

BODY = {"protocol": "gated", "question": "Is it so?"}
TOKEN = "a-token-for-tests"


@pytest.fixture
def model():
    return HeldProvider()


@pytest.fixture
def served(tmp_path, model):
    @asynccontextmanager
    async def served(token="", hosts=(), operator=OPERATOR, protocols=(), **limits):
        async with (
            manager_with({"scripted": model}) as manager,
            open_local_backend(manager, tmp_path / "store", OPERATOR, grace=0, **limits) as backend,
        ):
            admission = Admission(manager, operator, protocols or [write_gated(tmp_path)])
            async with open_app(backend, admission, trio.Event(), token=token, hosts=hosts) as app:
                transport = httpx2.ASGITransport(app)
                yield httpx2.AsyncClient(transport=transport, base_url="http://localhost:8000")

    return served


async def rested(client, **body):
    """Start a debate, and give its address and its stream once it rests."""
    path = (await client.post("/v1/debates", json=BODY | body)).headers["location"]
    return path, (await client.get(f"{path}/events")).text


def refused(response):
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json().get("field")


async def test_a_malformed_body_gets_a_problem_that_names_the_field(served):
    async with served() as client:
        for body, expected in (
            (b"{", (400, "body")),
            (b'{"protocol": "\xff"}', (400, "body")),
            (b"[]", (422, "body")),
            (b"", (422, "protocol")),
            ({"question": 5}, (422, "question")),
            ({"questoin": "?"}, (422, "questoin")),
            ({"gates": "never"}, (422, "gates")),
            ({"budget": -1}, (422, "budget")),
            ({"budget": 11}, (422, "budget")),
            ({"parameters": {"words": None}}, (422, "parameters")),
            ({"cases": [{"context": "x"}]}, (422, "cases[0].name")),
            ({"documents": [{"text": "x"}, {"base64": "!"}]}, (422, "documents[1].base64")),
        ):
            content = body if isinstance(body, bytes) else json.dumps(BODY | body)
            assert refused(await client.post("/v1/debates", content=content)) == expected
        assert (await client.get("/v1/debates")).json() == {"debates": [], "next": None}


async def test_a_finished_debate_takes_questions_and_revisits(served):
    async with served() as client:
        path, _ = await rested(client, gates="auto")
        paused, _ = await rested(client)
        for address, body, expected in (
            (f"{paused}/questions", {"question": "Why?"}, (409, None)),
            ("/v1/debates/1/questions", {"question": "Why?"}, (404, None)),
            (f"{path}/questions", {"question": " "}, (422, "question")),
            (f"{path}/questions", {"question": "Why?", "seat": "nobody"}, (422, "seat")),
            (f"{path}/questions", {"question": "Why?", "model": "command:x"}, (422, "model")),
            (f"{path}/revisits", {"note": "News.", "budget": 11}, (422, "budget")),
            (f"{path}/revisits", {}, (422, "note")),
            (f"{path}/revisits", {"documents": [{"path": "a.md"}]}, (422, "documents[0].path")),
        ):
            assert refused(await client.post(address, json=body)) == expected
        news, key = {"documents": [{"name": "a.md", "text": "News."}]}, {"Idempotency-Key": "k"}
        first, retry = [await client.post(f"{path}/revisits", json=news, headers=key) for _ in "12"]
        assert first.json()["id"] == retry.json()["id"]
        asked = await client.post(f"{path}/questions", json={"question": "Why?"})
        parent = path.rpartition("/")[2]
        for child, kind in ((first, "revisit"), (asked, "ask")):
            await client.get(f"{child.headers['location']}/events")
            result = (await client.get(child.headers["location"])).json()
            assert (result["status"], result["parent"]["kind"]) == ("complete", kind)
        listed = (await client.get(f"/v1/debates?parent={parent}")).json()["debates"]
        assert [each["parent"] for each in listed] == [parent, parent]


async def test_bad_parameters_paths_and_methods_get_problems_too(served):
    async with served() as client:
        assert refused(await client.get("/v1/debates?limit=0")) == (422, "limit")
        assert refused(await client.get("/v1/debates?before=%00")) == (422, "before")
        bad = await client.get("/v1/debates/1/events", headers={"Last-Event-ID": "x"})
        assert refused(bad) == (422, "Last-Event-ID")
        for path in ("/v1/debates/1/events", "/v1/debates/", "/v2"):
            assert refused(await client.get(path)) == (404, None)
        assert refused(wrong := await client.put("/v1/debates")) == (405, None)
        assert set(wrong.headers["allow"].split(", ")) == {"GET", "HEAD", "POST"}


async def test_an_empty_last_event_id_starts_the_stream_from_the_beginning(served):
    async with served() as client:
        path, whole = await rested(client)
        assert (await client.get(f"{path}/events", headers={"Last-Event-ID": ""})).text == whole


async def test_an_oversized_body_is_refused_whether_or_not_it_declares_its_size(served):
    async def pieces():
        for _ in range(26):
            yield b" " * 1_000_000

    async with served() as client:
        for path in ("/v1/debates", "/mcp"):
            for content in (b" " * (MAX_BODY + 1), pieces()):
                assert refused(await client.post(path, content=content)) == (413, "body")


async def test_an_upload_that_stalls_is_given_up(served, mock_clock):
    async def stalling():
        yield b"{"
        mock_clock.autojump_threshold = 0
        await trio.sleep_forever()

    async with served() as client:
        assert refused(await client.post("/v1/debates", content=stalling())) == (408, "body")


async def test_with_a_token_everything_but_health_needs_it(served):
    async with served(TOKEN) as client:
        assert (await client.get("/healthz")).json() == {"status": "ok"}
        for path in ("/v1/debates", "/metrics", "/openapi.json", "/mcp", "/nothing"):
            for given in ("", "Bearer wrong", f"Basic {TOKEN}", TOKEN):
                response = await client.get(path, headers={"Authorization": given})
                assert refused(response) == (401, "Authorization")
        door = await client.get("/")
        assert (door.status_code, door.headers["content-type"][:9]) == (401, "text/html")
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        assert (await client.get("/")).status_code == 200
        assert (await client.get("/openapi.json")).json()["security"] == [{"token": []}]


async def test_only_known_hosts_and_its_own_origin_are_served(served):
    async with served(hosts=["moot.test"]) as client:
        for headers, status in (
            ({"Host": "127.0.0.1:9"}, 200),
            ({"Host": "[::1]:9"}, 200),
            ({"Host": "Moot.test:443"}, 200),
            ({"Host": "other.test"}, 421),
            ({"Host": "localhost.other.test"}, 421),
            ({"Host": "["}, 421),
            ({"Origin": "http://localhost:8000"}, 200),
            ({"Origin": "https://moot.test"}, 200),
            ({"Origin": "http://localhost:3000"}, 403),
            ({"Origin": "https://other.test"}, 403),
            ({"Origin": "null"}, 403),
        ):
            response = await client.get("/v1/debates", headers=headers)
            assert response.status_code == status, headers


async def test_a_retry_gets_the_first_debate_and_a_full_queue_says_when_to_return(served, model):
    model.held = True
    async with served(max_running=1, max_queued=0) as client:
        key = {"Idempotency-Key": "k"}
        first = await client.post("/v1/debates", json=BODY, headers=key)
        retry = await client.post("/v1/debates", json=dict(reversed(BODY.items())), headers=key)
        assert (retry.status_code, retry.json()["id"]) == (202, first.json()["id"])
        other = await client.post("/v1/debates", json=BODY | {"question": "?"}, headers=key)
        assert refused(other) == (409, None)
        assert refused(full := await client.post("/v1/debates", json=BODY)) == (429, None)
        assert int(full.headers["retry-after"]) > 0


async def test_a_retry_needs_none_of_the_documents_that_the_first_request_read(served, tmp_path):
    async def twice(path, body):
        (notes := tmp_path / "notes.md").write_text("It is so.")
        body |= {"documents": [{"path": notes.name}]}
        first = await client.post(path, json=body, headers={"Idempotency-Key": path})
        notes.unlink()
        retry = await client.post(path, json=body, headers={"Idempotency-Key": path})
        assert (retry.status_code, retry.json().get("id")) == (202, first.json()["id"])
        return first.headers["location"]

    async with served(operator=OPERATOR.but(root=tmp_path), protocols=["vote"]) as client:
        path = await twice("/v1/debates", BODY | {"protocol": "vote"})
        await client.get(f"{path}/events")
        await twice(f"{path}/revisits", {})


async def test_a_debate_pauses_at_gates_and_can_be_cancelled_resumed_and_deleted(served):
    async with served() as client:
        path, stream = await rested(client)
        assert stream.endswith('event: rest\ndata: {"status":"paused"}\n\n')
        gate = (await client.get(path)).json()["gate"]["id"]
        assert refused(await client.post(f"{path}/gate", json={"redo": True})) == (422, "redo")
        assert refused(await client.post(f"{path}/gate", json={"gate": "x"})) == (409, None)
        assert (await client.post(f"{path}/gate", json={"gate": gate})).status_code == 202
        assert (await client.post(f"{path}/cancel")).json()["status"] == "cancelled"
        assert refused(await client.post(f"{path}/resume", json={"budget": 99})) == (422, "budget")
        assert (await client.post(f"{path}/resume")).json()["status"] in ("queued", "running")
        assert (await client.delete(path)).status_code == 204
        assert refused(await client.get(path)) == (404, None)


async def test_the_stream_is_the_journal_without_documents_or_prompts(served):
    async with served() as client:
        documents = [{"name": "notes.md", "text": "A sentence of the document."}]
        path, stream = await rested(client, gates="auto", documents=documents)
        journal = (await client.get(f"{path}/files/journal.jsonl")).text
        later = (await client.get(f"{path}/events?after=1", headers={"Last-Event-ID": "7"})).text
    frames = re.findall(r"id: (\d+)\nevent: (\w+)\ndata: (.*)\n\n", stream)
    assert [(int(seq), kind) for seq, kind, _ in frames] == [
        (line["seq"], line["type"]) for line in map(json.loads, journal.splitlines())
    ]
    assert "sentence of the document" in journal
    assert "sentence of the document" not in stream
    assert all(json.loads(data)["usage"] for _, kind, data in frames if kind == "model_call")
    assert later == stream[stream.index("id: 8\n") :]


async def test_drafts_go_only_to_a_client_that_asks_and_have_no_id(served, model, monkeypatch):
    from runtime.service.runs import RunService

    async def drafts(self, id):
        found = await original(self, id)
        model.held = not found
        return found

    async def follow(query):
        streams[query] = (await client.get(f"{path}/events{query}")).text

    original, streams, model.held = RunService.drafts, {}, True
    monkeypatch.setattr(RunService, "drafts", drafts)
    async with served() as client, trio.open_nursery() as nursery:
        path = (await client.post("/v1/debates", json=BODY)).headers["location"]
        await until(lambda: model.waiting == 2)
        nursery.start_soon(follow, "")
        nursery.start_soon(follow, "?drafts=true")
    draft = '\n\nevent: draft\ndata: {"key":"first/1/voter_a","at":0,"text":"So far"}\n\n'
    assert draft in streams["?drafts=true"]
    assert "event: draft" not in streams[""]


async def test_files_are_served_inert_and_zipped_as_a_run_folder(served, model):
    async with served() as client:
        path, _ = await rested(client, gates="auto")
        result = (await client.get(path)).json()
        files = {name: await client.get(f"{path}/files/{name}") for name in result["files"]}
        archive = zipfile.ZipFile(io.BytesIO((await client.get(f"{path}/workspace.zip")).content))
        model.held = True
        running = (await client.post("/v1/debates", json=BODY)).headers["location"]
        assert refused(await client.get(f"{running}/workspace.zip")) == (409, None)
    assert files["result.json"].json() == result
    assert len(archive.namelist()) == len(files)
    for name, response in files.items():
        policy = response.headers["content-security-policy"]
        assert archive.read(f"{result['id']}/{name}") == response.content
        assert response.headers["x-content-type-options"] == "nosniff"
        assert policy.startswith("sandbox")
        assert "same-origin" not in policy
        is_page = response.headers["content-type"].startswith("text/html")
        assert is_page == ("allow-scripts" in policy) == (name == "report.html")


async def test_responses_fit_the_openapi_document_and_are_counted(served, model):
    async def checked(method, route, path=None, **options):
        response = await client.request(method, path or route, **options)
        described = document["paths"][route][method]["responses"][str(response.status_code)]
        schema = described["content"][response.headers["content-type"]]["schema"]
        jsonschema.Draft202012Validator(document | schema).validate(response.json())
        return response.json()

    async with served() as client:
        document = (await client.get("/openapi.json")).json()
        assert (await checked("get", "/v1/protocols"))["models"] == ["scripted"]
        assert (await checked("post", "/v1/estimates", json=BODY))["turns"] == 6
        assert not model.requests
        await checked("post", "/v1/debates", json={})
        paths = [(await rested(client, gates=gates))[0] for gates in ("auto", "pause")]
        for path in paths:
            await checked("get", "/v1/debates/{id}", path)
        first = await checked("get", "/v1/debates", params={"limit": 1})
        last = await checked("get", "/v1/debates", params={"limit": 1, "before": first["next"]})
        metrics = (await client.get("/metrics")).text.splitlines()
    listed = [f"/v1/debates/{each['id']}" for each in first["debates"] + last["debates"]]
    assert (listed, last["next"]) == (sorted(paths, reverse=True), None)
    assert 'moot_debates{status="paused"} 1.0' in metrics
    route = 'route="/v1/debates/{id}"'
    assert f'moot_http_requests_total{{code="200",method="GET",{route}}} 2.0' in metrics
    assert f'moot_http_response_seconds_bucket{{le="+Inf",{route}}} 2.0' in metrics


async def test_metadata_comes_back_and_model_calls_are_metered(served):
    async with served() as client:
        path, _ = await rested(client, gates="auto", metadata={"ticket": "7"}, deadline=600)
        result = (await client.get(path)).json()
        metrics = (await client.get("/metrics")).text.splitlines()
    assert (result["status"], result["metadata"]) == ("complete", {"ticket": "7"})
    written, calls = result["usage"]["output_tokens"], sum(result["usage"]["calls"].values())
    assert written
    assert f'moot_model_tokens_total{{kind="output",model="scripted"}} {written}.0' in metrics
    answered = 'model="scripted",outcome="answered"'
    assert f"moot_model_call_seconds_count{{{answered}}} {calls}.0" in metrics

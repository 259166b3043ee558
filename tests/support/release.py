"""What release 3a03ba6 stored, and the checks that hold for a server's store of either kind."""

import json
from pathlib import Path

from tests.support.cluster import brief

RELEASE = Path(__file__).parents[1] / "fixtures/release-3a03ba6"
NOTE = "Keep the plan reversible."


def calls_in(journal):
    """The key of each answered call in a journal's bytes."""
    events = map(json.loads, journal.splitlines())
    return [event["key"] for event in events if event["type"] == "model_call"]


def ids_by_name(server):
    listed = server.client.get("/v1/debates").raise_for_status().json()["debates"]
    return {each["question"].partition("[")[2].partition("]")[0]: each["id"] for each in listed}


def file_of(server, id, path):
    return server.client.get(f"/v1/debates/{id}/files/{path}").raise_for_status().content


def assert_went_on(before, after, result):
    """The journal only grew, to a verdict, and has each of the debate's three calls once."""
    assert result["status"] == "complete", result["reason"]
    assert result["verdict"]["answer"]
    assert after.startswith(before)
    assert len(calls_in(after)) == len(set(calls_in(after))) == 3


def assert_gate_is_answered(server, id, claude):
    paused, before = server.result(id), file_of(server, id, "journal.jsonl")
    assert (paused["status"], paused["gate"]["id"]) == ("paused", "opening")

    answer = {"gate": "opening", "note": NOTE}
    server.client.post(f"/v1/debates/{id}/gate", json=answer).raise_for_status()

    result = server.rested(id)
    assert_went_on(before, file_of(server, id, "journal.jsonl"), result)
    [ruling] = [request for request in claude.requests if "[paused]" in request.prompt]
    assert NOTE in ruling.prompt


def assert_key_is_remembered(server, id):
    def send(body):
        return server.client.post("/v1/debates", json=body, headers={"Idempotency-Key": "order-1"})

    assert send(brief("keyed")).raise_for_status().json()["id"] == id
    assert send(brief("another")).status_code == 409

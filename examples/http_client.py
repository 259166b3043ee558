"""A plain HTTP client that starts a debate, follows it, answers its gates and prints the verdict.

Start `moot serve`, then run `python examples/http_client.py http://127.0.0.1:8000`.
"""

import json
import os
import sys
import time
import uuid

import httpx2

DEBATE = {
    "protocol": "advocates",
    "mode": "full",
    "question": "Should our job queue move from PostgreSQL to a message broker?",
    "documents": [{"name": "queue.md", "text": "We run 90 jobs a second, and wait 4 s at p99."}],
}


def follow(client: httpx2.Client, debate: str, seen: int) -> int:
    """Print the turns after event number `seen`, until it rests. Returns the last number."""
    while True:
        try:
            headers = {"Last-Event-ID": str(seen)}
            with client.stream("GET", f"{debate}/events", headers=headers) as response:
                for line in response.raise_for_status().iter_lines():
                    if line == "event: rest":
                        return seen
                    if line.startswith("data: "):
                        event = json.loads(line.removeprefix("data: "))
                        seen = event["seq"]
                        if event["type"] == "message" and event["kind"] == "turn":
                            print(f"{event['phase']}: {event['sender']} has spoken")
        except httpx2.TransportError:
            time.sleep(1)  # The debate goes on without us, and outlives a restart of the server.


def main(url: str) -> None:
    token = os.environ.get("MOOT_TOKEN")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with httpx2.Client(base_url=url, headers=headers, timeout=60) as client:
        started = client.post(
            "/v1/debates", json=DEBATE, headers={"Idempotency-Key": str(uuid.uuid4())}
        )
        debate, seen = started.raise_for_status().headers["Location"], 0
        while True:
            seen = follow(client, debate, seen)
            result = client.get(debate).raise_for_status().json()
            if not (gate := result["gate"]):
                break
            print("Gate:", gate["question"])
            client.post(f"{debate}/gate", json={"gate": gate["id"]}).raise_for_status()
    verdict = result["verdict"]
    print(f"{result['status']}:", verdict["answer"] if verdict else result["reason"])


if __name__ == "__main__":
    main(sys.argv[1])

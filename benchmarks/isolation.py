"""What one debate on very large documents costs the other users of its server.

Run `python -m benchmarks isolation` in a checkout on Linux. The server, the fake model and this
client are three processes. Eight clients follow the large debate's events, while `/healthz` is
asked 20 times a second and small debates are held one after another. A request is timed from when
it was due, so a stall counts against every request that it delays.
"""

import argparse
import itertools
import json
import random
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.citing_model import DOCUMENT, PASSAGE
from benchmarks.measuring import Figure
from benchmarks.service import POLL, gauges, memory, requests, server_and_model
from tests.support.fake_answers import WORDS
from tests.support.serving import Server

MOST_WAIT_MS, MOST_MB, MOST_SLOWDOWN, MOST_READERS_MB = 250, 400, 2, 20
READERS = 8
CALL_SECONDS = 0.2

_numbers = itertools.count()


def small_debate(server: Server) -> float:
    """The seconds that a `vote` with no documents takes, from its request to its result."""
    began = time.monotonic()
    question = f"Should team {next(_numbers)} move its queue to the database?"
    result = server.rested(server.start(protocol="vote", question=question, gates="auto"))
    assert result["status"] == "complete", result["reason"]
    return time.monotonic() - began


def beside(server: Server, load: Callable[[], object]) -> Iterator[Figure]:
    """Small debates, one after another for as long as `load` runs, against one alone."""
    small_debate(server)  # The first loads the SDK.
    alone = statistics.median(small_debate(server) for _ in range(5))
    with ThreadPoolExecutor(1) as pool:
        loading, times = pool.submit(load), [small_debate(server)]
        while not loading.done():
            times.append(small_debate(server))
        loading.result()
    yield Figure("A small debate alone", alone, "s")
    yield Figure(f"The median of {len(times)} beside it", statistics.median(times) / alone, "×")
    yield Figure("The slowest of them", max(times) / alone, "×", most=MOST_SLOWDOWN)


@contextmanager
def polled(ask: Callable[[], object]) -> Iterator[list[float]]:
    """Gives the milliseconds that each `ask` took, once the block has ended."""
    waits: list[float] = []
    ended = threading.Event()

    def timed(due: float) -> None:
        ask()
        waits.append(1000 * (time.monotonic() - due))

    def poll() -> None:
        due, asked = time.monotonic(), []
        while not ended.wait((due := due + POLL) - time.monotonic()):
            asked.append(pool.submit(timed, due))
        for each in asked:
            each.result()

    with ThreadPoolExecutor(32) as pool:
        polling = pool.submit(poll)
        try:
            yield waits
        finally:
            ended.set()
        polling.result()


def research(size: int, seed: int) -> str:
    """About `size` bytes of paragraphs, each with markup, a figure and a dash outside ASCII."""
    chance, paragraphs, total = random.Random(seed), [], 0
    while total < size:
        first, second, third = (" ".join(chance.choices(WORDS, k=30)) for _ in range(3))
        figure = f"{chance.randrange(13, 5000)} {chance.choice(('hours', 'users', 'GB'))}"
        paragraphs.append(f"- The {first}. Its {second} – {figure} in all. A {third}.")
        total += len(paragraphs[-1].encode()) + 2
    return "\n\n".join([*paragraphs, PASSAGE])


def large_request(protocol: str, size: int, seed: int) -> bytes:
    """Encoded beforehand, so that the work holds up none of this client's own threads."""
    [request] = requests(protocol, 1, 1)
    documents = [{"name": DOCUMENT, "text": research(size, seed)}]
    return json.dumps(request | {"documents": documents}, ensure_ascii=False).encode()


def post(server: Server, path: str, body: bytes) -> dict[str, str]:
    response = server.client.post(path, content=body, headers={"Content-Type": "application/json"})
    answer: dict[str, str] = response.raise_for_status().json()
    return answer


def read_together(server: Server, id: str) -> None:
    with ThreadPoolExecutor(READERS) as pool:
        for result in pool.map(server.rested, [id] * READERS):
            assert result["status"] == "complete", result["reason"]
            assert DOCUMENT in {line["source"] for line in result["evidence"]}


def large_debate(protocol: str, size: int) -> Iterator[Figure]:
    body, ids = large_request(protocol, size, 0), []

    def hold() -> None:
        ids.append(post(server, "/v1/debates", body)["id"])
        read_together(server, ids[0])

    with server_and_model(CALL_SECONDS, module="benchmarks.citing_model") as server:
        small_debate(server)
        yield Figure("Memory before it", memory(server, "VmRSS"), "MB")
        with polled(lambda: server.client.get("/healthz").raise_for_status()) as waits:
            yield from beside(server, hold)
        yield Figure("The slowest /healthz", max(waits), "ms", most=MOST_WAIT_MS)
        yield Figure("Memory at the peak", memory(server, "VmHWM"), "MB", most=MOST_MB)
        yield Figure("The server's processor time", gauges(server)[1], "s")
        # This sets the peak back to what is resident now.
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
        before = memory(server, "VmRSS")
        read_together(server, ids[0])
        grown = memory(server, "VmHWM") - before
        yield Figure(f"Added by {READERS} readers once it has ended", grown, "MB", MOST_READERS_MB)


def uploads(protocol: str, size: int) -> Iterator[Figure]:
    """Estimates are admitted as debates are, and leave no work behind."""
    bodies = [large_request(protocol, size, seed) for seed in (1, 2)]
    small = json.dumps({"protocol": "vote", "question": "Should the queue move?"}).encode()
    with server_and_model(CALL_SECONDS) as server, ThreadPoolExecutor(2) as pool:
        estimate = partial(post, server, "/v1/estimates")

        def small_one() -> float:
            began = time.monotonic()
            estimate(small)
            return 1000 * (time.monotonic() - began)

        alone = statistics.median(small_one() for _ in range(5))
        large, waits = [pool.submit(estimate, body) for body in bodies], [small_one()]
        while not all(each.done() for each in large):
            waits.append(small_one())
        for each in large:
            each.result()
    yield Figure("A small POST alone", alone, "ms")
    yield Figure(
        f"The median of {len(waits)} beside two large ones", statistics.median(waits), "ms"
    )
    yield Figure("The slowest of those", max(waits), "ms", MOST_WAIT_MS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--protocol", default="four_position", help="of the large debate")
    parser.add_argument("--megabytes", type=float, default=19, help="of its documents")
    parser.add_argument("--only", choices=["debate", "uploads"])
    given = parser.parse_args()
    print(f"isolation: {given.protocol} on {given.megabytes:g} MB, {CALL_SECONDS:g} s a call")
    missed = False
    for name, measure in (("debate", large_debate), ("uploads", uploads)):
        if given.only in (None, name):
            for figure in measure(given.protocol, round(given.megabytes * 1e6)):
                print(figure, flush=True)
                missed |= figure.missed
    sys.exit("A target was missed." if missed else 0)


if __name__ == "__main__":
    main()

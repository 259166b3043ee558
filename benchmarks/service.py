"""One server under load: its memory, and how fast it answers status requests.

Run `python -m benchmarks.service` in a checkout on Linux. The server, the fake model and this
client are three processes. Every debate has its own documents, and takes each gate's default.

`crowd` starts its debates as fast as they are accepted, and asks for a random one's status 20 times
a second until all have ended. A request is timed from when it was due, so a stall counts against
every request that it delays. `churn` finishes many debates, a few at a time, and reads the server's
resident memory after each tenth.
"""

import argparse
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from runtime.documents.briefs import read_brief
from runtime.journal.codec import plain
from runtime.protocols.language.loading import beside, load, locate
from runtime.values.text import estimate_tokens
from tests.support.fake_answers import WORDS
from tests.support.fake_claude import FakeClaude
from tests.support.serving import REPOSITORY, Server, serving

MOST_MB, MOST_P99_MS, MOST_GROWTH = 550, 250, 0.1
POLL = 0.05


@contextmanager
def server_and_model(
    call_seconds: float, *flags: str, module: str = "tests.support.fake_claude"
) -> Iterator[Server]:
    timing = ["--first-content", str(call_seconds / 4), "--duration", str(call_seconds)]
    command = [sys.executable, "-m", module, *timing]
    with subprocess.Popen(command, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True) as model:
        try:
            assert model.stdout
            env = FakeClaude().environment(model.stdout.readline().strip())
            with (
                tempfile.TemporaryDirectory() as store,
                serving(store, "--budget", "1000", *flags, env=env) as server,
            ):
                yield server
        finally:
            model.terminate()


def requests(protocol: str, tokens: int, count: int) -> Iterator[dict[str, object]]:
    path = locate(protocol)
    brief = read_brief(beside(path, load(path).example))
    for number in range(count):
        chance, paragraphs, size = random.Random(number), [], 0
        while size < tokens:
            paragraphs.append(" ".join(chance.choices(WORDS, k=100)).capitalize() + ".")
            size += estimate_tokens(paragraphs[-1])
        yield {
            "protocol": protocol,
            "question": brief.question,
            "cases": plain(brief.cases),
            "documents": [{"name": "research.md", "text": "\n\n".join(paragraphs)}],
            "gates": "auto",
        }


def memory(server: Server, field: str) -> float:
    """In MB: `VmRSS` is resident now, and `VmHWM` is the most that ever was."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6


def gauges(server: Server) -> tuple[Counter[str], float]:
    """Debates by status, and the server's processor time."""
    text = server.client.get("/metrics").text
    counts = {status: int(n) for status, n in re.findall(r'{status="(\w+)"} (\d+)', text)}
    return +Counter(counts), float(re.findall(r"^process_cpu\S+ (\S+)", text, re.MULTILINE)[0])


def crowd(protocol: str, tokens: int, debates: int, call_seconds: float) -> bool:
    ids: list[str] = []
    waits: list[float] = []
    ended = threading.Event()

    def ask(due: float) -> None:
        server.client.get(f"/v1/debates/{random.choice(ids)}").raise_for_status()
        waits.append(time.monotonic() - due)

    def poll() -> None:
        due, asked = time.monotonic(), []
        while not ended.wait((due := due + POLL) - time.monotonic()):
            asked += [pool.submit(ask, due)] if ids else []
        for each in asked:
            each.result()

    with server_and_model(call_seconds) as server, ThreadPoolExecutor(32) as pool:
        bodies = list(requests(protocol, tokens, debates))
        idle, began, (_, cpu_before) = memory(server, "VmRSS"), time.monotonic(), gauges(server)
        polling, most = pool.submit(poll), 0
        try:
            with ThreadPoolExecutor(4) as starters:
                list(starters.map(lambda body: ids.append(server.start(**body)), bodies))
            accepted = time.monotonic() - began
            while (counts := gauges(server)[0])["running"] or counts["queued"]:
                most = max(most, counts["running"])
                time.sleep(1)
        finally:
            ended.set()
        polling.result()
        seconds, peak = time.monotonic() - began, memory(server, "VmHWM")
        cpu = gauges(server)[1] - cpu_before
    cuts = [1000 * cut for cut in statistics.quantiles(waits, n=100, method="inclusive")]
    print(f"crowd: {debates} {protocol} debates, {tokens:,} tokens each, {call_seconds:g} s a call")
    print(
        f"  accepted in {accepted:.0f} s, {most} at once, ended in {seconds:.0f} s: {dict(counts)}"
    )
    print(f"  memory: {idle:.0f} MB idle, {peak:.0f} MB at the peak (target: under {MOST_MB})")
    print(f"  processor: {cpu / debates:.2f} s a debate, {cpu / seconds:.0%} of one core")
    print(
        f"  {len(waits):,} status requests: p50 {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms "
        f"(target: under {MOST_P99_MS}), slowest {1000 * max(waits):.0f} ms"
    )
    whole = most == counts["complete"] == debates
    return whole and peak < MOST_MB and cuts[98] < MOST_P99_MS


def churn(protocol: str, tokens: int, debates: int) -> bool:
    def hold(body: dict[str, object]) -> str:
        return str(server.rested(server.start(**body))["status"])

    bodies, sizes, statuses = requests(protocol, tokens, debates), [], Counter[str]()
    with server_and_model(0) as server, ThreadPoolExecutor(8) as pool:
        began = time.monotonic()
        for _ in range(10):
            statuses.update(pool.map(hold, islice(bodies, -(-debates // 10))))
            sizes.append(memory(server, "VmRSS"))
        seconds = time.monotonic() - began
    growth = sizes[-1] / sizes[1] - 1
    print(f"churn: {debates:,} {protocol} debates in {seconds:.0f} s: {dict(statuses)}")
    print(f"  MB after each tenth: {' '.join(f'{size:.0f}' for size in sizes)}")
    print(f"  growth after the first fifth: {growth:+.1%} (target: under {MOST_GROWTH:.0%})")
    return statuses["complete"] == debates and growth < MOST_GROWTH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--crowd", type=int, default=500, metavar="DEBATES", help="0 skips it")
    parser.add_argument("--churn", type=int, default=2000, metavar="DEBATES", help="0 skips it")
    parser.add_argument("--protocol", default="four_position")
    parser.add_argument("--tokens", type=int, default=20_000, help="of documents in each debate")
    parser.add_argument("--call-seconds", type=float, default=5.0, help="in the crowd")
    given = parser.parse_args()
    met = [
        not given.crowd or crowd(given.protocol, given.tokens, given.crowd, given.call_seconds),
        not given.churn or churn(given.protocol, given.tokens, given.churn),
    ]
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()

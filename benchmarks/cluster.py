"""A cluster on one machine: takeover time, throughput by workers, and what a debate costs.

Run `python -m benchmarks.cluster` in a checkout on Linux. PostgreSQL, Temporal's development
server, the front and each worker are processes of their own. The model is the fake, in this one.

`takeover` kills a worker whose debates have a call in flight, and times each debate from the kill
until another worker has journalled its resumption. `throughput` gives every worker the same number
of places and two debates for each place. `cost` runs four_position with default moderation, redos
and screening, reads each result once, and divides the processes' CPU time and the database's growth
by the number of debates. Each worker's first debates, which load the SDK, are left out.
"""

import argparse
import os
import re
import signal
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path

from benchmarks.service import requests
from runtime.journal.events import RunResumed
from scripts.servers import LocalCluster, local_cluster
from tests.support.cluster import QUICK, HoldingClaude, Site, brief, open_site, until
from tests.support.fake_claude import FakeClaude

_STORED = """
    SELECT pg_total_relation_size('moot.lines') + pg_total_relation_size('moot.runs'),
           (SELECT sum(length(line)) FROM moot.lines), pg_current_wal_lsn() - '0/0',
           (SELECT count(*) FROM moot.lines)
"""


@contextmanager
def site_with(servers: LocalCluster, claude: FakeClaude) -> Iterator[Site]:
    with (
        Path(os.devnull).open("w") as nowhere,
        redirect_stderr(nowhere),
        claude.serve() as url,
        open_site(servers, claude.environment(url)) as site,
    ):
        yield site


def finish(site: Site) -> None:
    until(lambda: not {"queued", "running"} & site.statuses().keys(), patience=3600)
    assert site.statuses().keys() <= {"complete", "degraded"}, site.statuses()


def takeover(servers: LocalCluster, debates: int, heartbeat: float) -> None:
    claude = HoldingClaude()
    with site_with(servers, claude) as site:
        doomed, _ = site.workers(2, "--max-running", debates, heartbeat=heartbeat)
        front = site.front(*QUICK)
        for number in range(2 * debates):
            front.start(**brief(number))
        until(lambda: claude.held >= 2 * debates and len(site.held_by(doomed)) >= debates)
        ids, killed = site.held_by(doomed), time.time()
        doomed.stop(signal.SIGKILL)
        claude.released.set()
        finish(site)
        resumed = [[e.at for e in site.events(id) if isinstance(e, RunResumed)][-1] for id in ids]
    median, worst = statistics.median(resumed) - killed, max(resumed) - killed
    print(
        f"takeover: heartbeat timeout {heartbeat:g} s, {debates} debates: "
        f"median {median:.1f} s, worst {worst:.1f} s"
    )


def throughput(servers: LocalCluster, workers: int, each: int, call_seconds: float) -> None:
    claude = FakeClaude(first_content=call_seconds / 4, duration=call_seconds, record=False)
    with site_with(servers, claude) as site:
        site.workers(workers, "--max-running", each, heartbeat=20)
        front, debates = site.front(*QUICK), 2 * workers * each
        for count in (workers * each, debates):
            began = time.monotonic()
            for number in range(count):
                front.start(**brief(number))
            finish(site)
            seconds = time.monotonic() - began
    print(
        f"throughput: {workers} worker(s) with {each} places, calls of {call_seconds:g} s: "
        f"{debates} debates in {seconds:.1f} s, {60 * debates / seconds:.0f} a minute"
    )


def cost(servers: LocalCluster, debates: int, tokens: int) -> None:
    claude = FakeClaude(pieces=50, record=False)
    with site_with(servers, claude) as site:
        [worker] = site.workers(1, heartbeat=60)
        front = site.front("--budget", 1000)
        processes = {
            "worker": worker.process,
            "front": front.process,
            "PostgreSQL": servers.postgres.process,
            "Temporal": servers.temporal.process,
        }

        def measure() -> list[float]:
            calls = sum(total["requests"] for total in claude.totals.values())
            cpu = [cpu_seconds(process.pid) for process in processes.values()]
            return [calls, memory(worker.process.pid), *map(float, site.sql(_STORED)[0]), *cpu]

        first, *rest = requests("four_position", tokens, debates + 1)
        front.rested(front.start(**first))
        before, ids = measure(), [front.start(**body) for body in rest]
        time.sleep(debates / 2)  # Each look costs PostgreSQL a connection, so look seldom.
        while {"queued", "running"} & site.statuses().keys():
            time.sleep(5)
        assert all(front.result(id)["verdict"] for id in ids)
        calls, peak, disk, journal, wal, events, *cpu = (
            (after - was) / debates for was, after in zip(before, measure(), strict=True)
        )
    print(
        f"cost: each of {debates} debates at once, with {tokens:,} tokens of documents: "
        f"{calls:.0f} calls, {events:.0f} events",
        "  CPU: " + ", ".join(f"{name} {s:.3f} s" for name, s in zip(processes, cpu, strict=True)),
        f"  journal {journal / 1e3:.0f} KB, on disk {disk / 1e3:.0f} KB, WAL {wal / 1e3:.0f} KB",
        f"  worker's memory {peak / 1e6:.1f} MB, on top of {before[1] / 1e6:.0f} MB",
        sep="\n",
    )


def cpu_seconds(pid: int) -> float:
    """Of a process and its children, living or reaped."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            if pid in (int(stat.parent.name), int(fields[1])):
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def memory(pid: int) -> int:
    """The peak resident size, in bytes."""
    return 1024 * int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", choices=("takeover", "throughput", "cost"))
    parser.add_argument("--debates", type=int, default=20, help="at once on each worker")
    parser.add_argument("--heartbeat", type=float, nargs="+", default=[2, 20], metavar="SECONDS")
    parser.add_argument("--call-seconds", type=float, default=5)
    parser.add_argument("--tokens", type=int, default=20_000, help="of documents, for cost")
    given = parser.parse_args()
    with local_cluster() as servers:
        if given.only in (None, "takeover"):
            for heartbeat in given.heartbeat:
                takeover(servers, given.debates, heartbeat)
        if given.only in (None, "throughput"):
            for workers in (1, 2, 3):
                throughput(servers, workers, given.debates, given.call_seconds)
        if given.only in (None, "cost"):
            cost(servers, given.debates, given.tokens)


if __name__ == "__main__":
    main()

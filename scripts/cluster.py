"""`make cluster`: PostgreSQL, Temporal, one server and two workers on loopback, until Ctrl-C."""

import argparse
import signal
import sys
import time

from runtime.cluster import require_extra
from runtime.values.errors import MootError
from scripts.servers import local_cluster, url_of


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m scripts.cluster",
        description=__doc__,
        epilog="Other flags, such as --model, go to the server and to every worker.",
        allow_abbrev=False,
    )
    parser.add_argument("--port", type=int, default=8000, help="the server's port (default: 8000)")
    parser.add_argument("--workers", type=int, default=2, help="how many (default: 2)")
    given, flags = parser.parse_known_args()
    for each in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.default_int_handler)
    try:
        _run(given.port, given.workers, flags)
    except MootError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        pass
    return 0


def _run(port: int, count: int, flags: list[str]) -> None:
    require_extra("psycopg", "temporalio")
    with local_cluster() as cluster:
        server = cluster.moot("serve", "--port", port, "--log-level", "info", *flags)
        url = url_of(server)
        workers = [cluster.moot("worker", "--log-level", "info", *flags) for _ in range(count)]
        for worker in workers:
            worker.wait_until_ready()
        print(
            f"Front     {url}",
            f"Workers   processes {', '.join(str(each.process.pid) for each in workers)}",
            f"Temporal  {cluster.temporal_address}",
            f"Store     {cluster.store}",
            f"Logs      {cluster.folder}",
            "Ctrl-C stops it all, and deletes its debates.",
            sep="\n",
            flush=True,
        )
        while server.process.poll() is None:
            time.sleep(0.5)
        raise MootError(f"The server has stopped. It said:\n{server.output[-2000:]}")


if __name__ == "__main__":
    sys.exit(main())

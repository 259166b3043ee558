"""Measure Moot against its targets and its peers. The exit code is 1 if a target is missed."""

import argparse
import os
import platform
import runpy
import sys
from importlib.metadata import PackageNotFoundError, version

PEERS = ("pykka", "autogen-core", "langgraph", "langgraph-checkpoint-sqlite")
NEED_PEERS = {"skeleton", "fsync", "actors"}
SEPARATE = (
    "bill",
    "change",
    "documents",
    "service",
    "isolation",
    "repository",
    "growth",
    "report",
    "cluster",
    "figures",
    "quotations",
)
"""These take longer, have options of their own, and run only when named."""


def main() -> None:
    if len(sys.argv) > 1 and sys.argv[1] in SEPARATE:
        runpy.run_module(f"{__package__}.{sys.argv.pop(1)}", run_name="__main__", alter_sys=True)
        return
    # Imported late, because each contender's process imports this module too.
    from benchmarks.measuring import Arena
    from benchmarks.targets import TARGETS

    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=f"NAME can also be one of {', '.join(SEPARATE)}, followed by its own options.",
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"{', '.join(TARGETS)}; default: all"
    )
    parser.add_argument("--rounds", type=int, default=5, help="each time is the median of these")
    given = parser.parse_args()
    names = given.names or list(TARGETS)
    if unknown := [name for name in names if name not in TARGETS]:
        parser.error(f"{unknown[0]} is not one of {', '.join(TARGETS)}. {parser.epilog}")
    if given.rounds < 1:
        parser.error("--rounds must be at least 1.")
    try:
        peers = [f"{peer} {version(peer)}" for peer in PEERS if NEED_PEERS & {*names}]
    except PackageNotFoundError as error:
        parser.error(f"{error.name} is not installed. `make bench` installs the peers.")
    machine = f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
    print(", ".join((f"Python {platform.python_version()}", machine, *peers)))
    missed = []
    with Arena(given.rounds) as arena:
        for name in names:
            print(f"\n{name}: {TARGETS[name].__doc__}", flush=True)
            for figure in TARGETS[name](arena):
                print(figure, flush=True)
                if figure.missed:
                    missed.append(f"{name}: {figure.name}")
    if missed:
        sys.exit("\nMissed:\n  " + "\n  ".join(missed))


if __name__ == "__main__":
    main()

"""Run simulated debates: python -m tests.simulation --seeds N [--start K]"""

import argparse
import sys
import time
import traceback
from collections import Counter

from tests.simulation.world import SeedFailed, simulate


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000, metavar="N", help="how many to run")
    parser.add_argument("--start", type=int, default=0, metavar="K", help="the first seed")
    options = parser.parse_args()
    tally, failed, began = Counter(), 0, time.process_time()
    for seed in range(options.start, options.start + options.seeds):
        try:
            tally += simulate(seed).tally
        except SeedFailed as failure:
            failed += 1
            if options.seeds == 1:
                traceback.print_exception(failure.__cause__)
            print(failure, flush=True)
    print(", ".join(f"{name}: {count}" for name, count in sorted(tally.items())))
    seconds = time.process_time() - began
    print(f"{options.seeds - failed} seeds passed and {failed} failed, in {seconds:.0f} s of CPU.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

"""How the cost of `review` grows with the size of a diff, with default settings.

Each request goes through Claude's real provider to a fake server that simulates the prompt cache.
Every reviewer reports one finding and the defender doubts it, so every seat speaks. No seat uses a
tool, tokens are estimated, thinking is not counted, and prices are list prices.
"""

import json
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import trio
import trio.testing

from benchmarks.measuring import Figure
from runtime.values.calls import Request
from tests.support.changes import answer, finding, ruling, seats
from tests.support.debates import Debate, speaker
from tests.support.full_length import on_claude

SIZES = (1250, 2500, 5000, 10_000)
FILE_LINES = 250


def _patch(lines: int) -> str:
    files = []
    for file in range(lines // FILE_LINES):
        rows = (f"+total_{file}_{n} = add(rows[{n}], rate={n % 9})\n" for n in range(FILE_LINES))
        files.append(
            f"--- /dev/null\n+++ b/m{file}.py\n@@ -0,0 +1,{FILE_LINES} @@\n{''.join(rows)}"
        )
    return "".join(files)


def _reply(request: Request) -> str:
    file = re.findall(r"=== m(\d+)\.py", request.prompt)[0]
    ids = re.findall(r"Finding (\S+) \(", request.prompt)
    script = seats(
        {speaker(request): [finding(f"total_{file}_0 = add(", f"m{file}.py", 1)]},
        dict.fromkeys(ids, answer("doubt")),
        dict.fromkeys(ids, ruling("uphold")),
    )
    return json.dumps(script(request))


def _reviewed(lines: int, folder: Path) -> Debate:
    (patch := folder / f"{lines}.patch").write_text(_patch(lines))
    given = {"question": "", "documents": [patch], "cases": (), "constraints": ()}
    hold = partial(on_claude, "review", 0, reply=_reply, **given)
    held: Debate = trio.run(hold, clock=trio.testing.MockClock(autojump_threshold=0))[0]
    assert held.result.status == "complete", held.result.reason
    return held


def main() -> None:
    print(f"  {'lines':>7}{'parts':>7}{'calls':>7}{'tokens':>10}{'USD':>7}{'per 1,000':>11}")
    rates = []
    with tempfile.TemporaryDirectory() as folder:
        for lines in SIZES:
            held = _reviewed(lines, Path(folder))
            used, parts = held.result.usage, len(held.calls(phase="ruling"))
            rates.append(1000 * used.cost / lines)
            counts = f"{lines:>7,}{parts:>7}{len(held.calls()):>7}{used.tokens:>10,}"
            print(f"  {counts}{used.cost:>7.2f}{rates[-1]:>11.3f}")
    growth = Figure("Cost per line, largest against smallest", rates[-1] / rates[0], "x", most=1.15)
    print("", growth, sep="\n")
    sys.exit(growth.missed)


if __name__ == "__main__":
    main()

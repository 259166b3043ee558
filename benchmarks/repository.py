"""What searching a large repository, or large documents, costs a debate and its neighbours.

Run `python -m benchmarks repository` in a checkout on Linux. The repository is made up: files of
code-like lines, whose words follow Zipf's law. CPU counts this process and the one that indexes.
In `server`, the five seats of a `vote` search it three times each, beside small debates.
"""

import argparse
import os
import random
import re
import string
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import aclosing
from itertools import accumulate, pairwise
from pathlib import Path

import trio

from benchmarks.isolation import CALL_SECONDS, beside, research
from benchmarks.measuring import Figure
from benchmarks.service import server_and_model
from runtime.journal.codec import Codec
from runtime.journal.events import ToolCall
from runtime.tools import Toolbox
from runtime.values.brief import Document
from runtime.values.calls import ToolResult
from runtime.values.text import Text
from tests.support import searching_claude
from tests.support.fake_answers import WORDS

MOST_SECONDS, MOST_MB = 0.5, 250
SEATS = 5
COMMON = ("self", "the", "if", "return", "is", "not", "None", "load", "user", "profile", *WORDS)


def write_repository(root: Path, files: int, size: int) -> None:
    chance = random.Random(0)
    rare = ("".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(200_000))
    words = [*COMMON, *rare]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    line = "    {}_{} = {}.{}({}, {})  # {} {}\n"
    lines = max(size // 60, 1)
    (root / ".gitignore").write_text("".join(f"*.{word}\n" for word in words[-30:]))
    for number in range(files):
        folder = root / f"package{number // 2500}" / f"module{number // 50}"
        folder.mkdir(parents=True, exist_ok=True)
        text = (line * lines).format(*chance.choices(words, cum_weights=weights, k=8 * lines))
        (folder / f"file{number}.py").write_text(text)


def _covers_all(result: ToolResult) -> bool:
    """A note of what was not searched would come last."""
    return result.text.endswith("See them with skip=8.]")


def _process(box: Toolbox) -> Path:
    assert box._librarian
    assert box._librarian._child
    return Path(f"/proc/{box._librarian._child.process.pid}")


def _cpu(process: Path) -> float:
    user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    return time.process_time() + (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


async def searches(root: Path | None, documents: Sequence[Document] = ()) -> list[Figure]:
    """Indexing, and the slowest of several searches after it."""
    tool = "search_files" if root else "search_documents"
    async with aclosing(Toolbox(root)) as box:
        began = time.process_time()
        # On a slow machine, one search does not index it all.
        while "not indexed yet" in (await box.run(tool, {"query": "budget"}, documents)).text:
            pass
        spent = [began, _cpu(_process(box))]
        for query in (*searching_claude.QUERIES, " ".join(WORDS[:12])):
            result = await box.run(tool, {"query": query}, documents)
            assert _covers_all(result), result.text[-300:]
            spent.append(_cpu(_process(box)))
        status = (_process(box) / "status").read_text()
    first, *later = (after - before for before, after in pairwise(spent))
    peak = int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6
    return [
        Figure("CPU until all is indexed", first, "s"),
        Figure(f"CPU for the slowest of {len(later)} after it", max(later), "s", MOST_SECONDS),
        Figure("Peak memory of the process that indexes", peak, "MB", MOST_MB),
    ]


def on_a_server(root: Path) -> Iterator[Figure]:
    calls: list[ToolCall] = []

    def hold() -> None:
        id = server.start(protocol="vote", question=searching_claude.QUESTION, gates="auto")
        server.rested(id)
        journal = server.client.get(f"/v1/debates/{id}/files/journal.jsonl").raise_for_status()
        events = Codec().decode(journal.content.splitlines())
        calls.extend(event for event in events if isinstance(event, ToolCall))

    flags = ("--root", str(root))
    with server_and_model(CALL_SECONDS, *flags, module=searching_claude.__name__) as server:
        yield from beside(server, hold)
    answered = sum(not call.result.failed for call in calls)
    wanted = SEATS * len(searching_claude.QUERIES)
    yield Figure("Searches that were answered", answered, "", least=wanted)
    yield Figure("Those that covered every file", sum(_covers_all(c.result) for c in calls), "")
    yield Figure("The longest that a seat waited", max(call.seconds for call in calls), "s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--files", type=int, default=49_500)
    parser.add_argument("--bytes", type=int, default=2_000, help="about, in each file")
    parser.add_argument("--megabytes", type=float, default=19, help="of documents")
    parser.add_argument("--only", choices=["files", "documents", "server"])
    given = parser.parse_args()
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        if given.only != "documents":
            write_repository(root, given.files, given.bytes)
        text = Text(research(round(given.megabytes * 1e6), 0))
        parts = {
            "files": lambda: trio.run(searches, root),
            "documents": lambda: trio.run(searches, None, [Document("research.md", text)]),
            "server": lambda: on_a_server(root),
        }
        for name in [given.only] if given.only else parts:
            print(f"{name}:", flush=True)
            for figure in parts[name]():
                print(figure, flush=True)
                missed |= figure.missed
    sys.exit("A target was missed." if missed else 0)


if __name__ == "__main__":
    main()

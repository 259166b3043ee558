"""What the report costs to write, and how fast a long one opens.

Run `python -m benchmarks.report` in a checkout, with Chromium installed. Debates run on the real
actors with a scripted model. Each figure is the median of `--repeats`. A view counts as open once
the frame after the one that draws it has begun, counted from the start of navigation.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import trio
from playwright.sync_api import Page

from runtime.models.testing.scripted import fake_reply
from runtime.protocols.results.files import workspace
from runtime.protocols.results.record import Record
from runtime.values.calls import Request
from runtime.workspace.report import prose, render_report
from tests.support.browser import chromium, watched_page
from tests.support.debates import Debate, debate

TARGET_SECONDS = 2
SEATS = 5
OTHER_TURNS = 20
"""Those of the long debate that are not letters."""
VIEWS = ("verdict", "exchanges", "transcript", "evidence", "sequence", "calls")

LONG = """
summary = "Each seat writes to every other, round after round."
seats.seat.count = {seats}
verdict.from = "ruling"

[[phases]]
id = "opening"
speakers = "debaters"
prompt = "Open."
words = [200, 300]

[[phases]]
id = "letter"
speakers = "debaters"
to = "each_opponent"
sees = ["opening", "letter"]
rounds = {rounds}
prompt = "Answer."
words = [200, 300]
checks = ["quotes_recipient"]

[[phases]]
id = "closing"
speakers = "synthesizer"
rounds = 14
prompt = "Sum up."

[[phases]]
id = "ruling"
speakers = "synthesizer"
sees = ["closing"]
prompt = "Rule."
output.answer = {{}}
"""

DRAWN = """() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(
    () => done(document.querySelector("main").children.length && performance.now() / 1000))))"""


def marked_up(request: Request) -> str:
    """Filler, with the emphasis that large models like."""
    text = fake_reply(request)
    return text if request.schema else text.replace(" risk ", " **risk** ")


def writing(name: str, held: Debate, repeats: int) -> None:
    record = Record(held.events)
    result, files = workspace(record)
    texts = [turn.text for turn in held.turns()]

    def milliseconds(work: Callable[[], object]) -> str:
        def once() -> float:
            began = time.process_time()
            work()
            return time.process_time() - began

        return f"{statistics.median(once() for _ in range(repeats)) * 1000:.1f} ms"

    def each(convert: Callable[[str], str]) -> Callable[[], object]:
        return lambda: [convert(text) for text in texts]

    print(
        f"{name}: {result.turns:,} turns, {sum(len(text.split()) for text in texts):,} words, "
        f"{len(held.files['report.html']) / 1e6:.2f} MB, written in "
        f"{milliseconds(partial(render_report, record, result, files))} of CPU. Its turns' "
        f"Markdown takes {milliseconds(each(prose.to_html))}."
    )


def processor_seconds(page: Page) -> float:
    """What the page's own process has used, which a busy machine disturbs less than the clock."""
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable")
    metrics = tools.send("Performance.getMetrics")["metrics"]
    return next(each["value"] for each in metrics if each["name"] == "ProcessTime")


def opening(report: Path, repeats: int) -> float:
    """Returns the time of the slowest view."""
    medians = []
    with chromium() as browser:
        for view in VIEWS:
            times, work = [], []
            for _ in range(repeats):
                with watched_page(browser, report.as_uri()) as page:
                    page.goto(f"{report.as_uri()}#{view}")
                    times.append(page.evaluate(DRAWN))
                    work.append(processor_seconds(page))
            assert all(times), f"{view} drew nothing"
            medians.append(statistics.median(times))
            print(f"  {view} opens in {medians[-1]:.2f} s ({statistics.median(work):.2f} s of CPU)")
    return max(medians)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=2000, help="at most, in the long debate")
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    usual = trio.run(partial(debate, "four_position", marked_up, gates="auto"))
    writing("four_position", usual, given.repeats)
    with tempfile.TemporaryDirectory() as scratch:
        protocol, report = Path(scratch, "long.toml"), Path(scratch, "report.html")
        rounds = max((given.turns - OTHER_TURNS) // (SEATS * (SEATS - 1)), 1)
        protocol.write_text(LONG.format(seats=SEATS, rounds=rounds))
        long = trio.run(partial(debate, protocol, marked_up, question="Does it open in time?"))
        assert long.result.status == "complete", long.result.reason
        writing("long", long, given.repeats)
        report.write_bytes(long.files["report.html"])
        if opening(report, given.repeats) >= TARGET_SECONDS:
            sys.exit(f"Missed the target of {TARGET_SECONDS} s.")


if __name__ == "__main__":
    main()

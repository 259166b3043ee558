"""Retake the pictures in docs/images from a real run.

python -m benchmarks.screenshot examples/free-threading
"""

import argparse
import tempfile
from pathlib import Path

from runtime.journal.events import Message
from runtime.journal.reading import read_journal
from runtime.workspace.writer import render
from tests.support.browser import chromium, watched_page

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SCREEN = {"viewport": {"width": 1180, "height": 1000}, "device_scale_factor": 1.5}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    events = read_journal(parser.parse_args().run).events
    turns = [event for event in events if isinstance(event, Message) and event.kind == "turn"]
    quoting = next((turn for turn in turns if turn.quotes), turns[-1])
    pictures = [("report", "verdict", "light"), ("sequence", f"sequence/{quoting.key}", "dark")]
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        report = Path(scratch, "report.html")
        report.write_bytes(render(events).files["report.html"])
        for name, view, theme in pictures:
            with watched_page(browser, report.as_uri(), color_scheme=theme, **SCREEN) as page:
                page.goto(f"{report.as_uri()}#{view}")
                if view != "verdict":
                    page.locator("main").evaluate("main => main.scrollIntoView()")
                page.screenshot(path=IMAGES / f"{name}.png")
                print(IMAGES / f"{name}.png")


if __name__ == "__main__":
    main()

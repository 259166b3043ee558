"""A debate as it goes: lines on standard error and, on a terminal, a live panel under them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from runtime.api.handles import Debate
from runtime.cli.session.embedded import roughly
from runtime.cli.session.progress_state import ProgressLine, ProgressState
from runtime.cli.terminal import inert, one_line, tell
from runtime.engine.fitting import seconds_left
from runtime.journal.events import ModelCall, PhaseStarted
from runtime.journal.setups import Setups
from runtime.models.dispatch.calls import Call

if TYPE_CHECKING:
    from runtime.models.providers.local import Download

_PLAIN_WIDTH = 200
_HANG = 4
_STAGES = {"download": "Downloading", "convert": "Converting"}


class ProgressDisplay:
    """`silent` leaves standard error to the logs."""

    def __init__(self, console: Console, *, silent: bool) -> None:
        self._console, self._silent = console, silent
        self._live: Live | None = None
        self._state: ProgressState | None = None
        self._debate: Debate | None = None
        self._seen = 0
        self._held = False
        self._left = ""
        self._reported: tuple[str, str, int] | None = None
        self._began = time.monotonic()
        self._spinner = Spinner("dots" if console.encoding.startswith("utf") else "line")

    def follow(self, debate: Debate) -> None:
        """What has happened already is counted, and not told again."""
        events = debate.history()
        self._state = ProgressState(Setups(events)[-1])
        self._debate, self._seen = debate, len(events)
        self._began, self._left = time.monotonic(), _time_left(debate)
        for event in events:
            self._state.read(event)

    def stream(self, call: Call, piece: str | None) -> None:
        if self._state:
            self._catch_up(self._state)
            self._state.stream(call, piece)

    def update(self) -> None:
        if self._state and not self._held:
            self._catch_up(self._state)
            if self._console.is_terminal:
                self._draw(self._panel(self._state))

    def download(self, download: "Download") -> None:
        done, total = download.done_bytes, max(download.total_bytes, 1)
        title = inert(f"{_STAGES[download.stage]} {download.name}")
        size = f"{done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
        if self._console.is_terminal and done < total:
            bar = Table.grid(padding=(0, 1))
            bar.add_row(ProgressBar(total, done, width=40), Text(size))
            self._draw(Group(Text(title), bar))
        elif self._reported != (step := (download.name, download.stage, 5 * done // total)):
            self._reported = step
            self.clear()
            self._print(ProgressLine(f"{title}: {size}"))

    @contextmanager
    def held(self) -> Iterator[None]:
        """Leave the screen to someone else, once all that has happened is on it."""
        self.update()
        self.clear()
        self._held = True
        try:
            yield
        finally:
            self._held = False

    def clear(self) -> None:
        live, self._live = self._live, None
        if live:
            live.stop()

    def _catch_up(self, state: ProgressState) -> None:
        assert self._debate
        for event in self._debate.history(self._seen):
            self._seen = event.seq
            if self._left and isinstance(event, ModelCall):
                self._left = _time_left(self._debate)
            if line := state.read(event):
                if isinstance(event, PhaseStarted) and not self._console.is_terminal:
                    line = line._replace(excerpt=f"({state.totals} so far{self._left})")
                self._print(line)

    def _print(self, line: ProgressLine) -> None:
        if self._silent:
            return
        head = inert(line.head).replace("\n", " ")
        if not self._console.is_terminal:
            tell(f"{head} {one_line(line.excerpt, _PLAIN_WIDTH)}".rstrip())
            return
        # Two rows hold most sentences whole.
        width = max(self._console.width - _HANG, 20)
        excerpt = one_line(line.excerpt, max(2 * width - len(head) - 20, 20))
        text = Text.assemble((head, line.style), " ", (excerpt, "dim"))
        rows = text.wrap(self._console, width)
        for row in rows:
            row.rstrip()
        self._console.print(Text("\n" + " " * _HANG).join(rows), no_wrap=True, overflow="crop")

    def _draw(self, picture: RenderableType) -> None:
        if self._silent:
            return
        if not self._live:
            self._live = Live(
                console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._live.start()
        self._live.update(picture, refresh=True)

    def _panel(self, state: ProgressState) -> RenderableType:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        status = f"  {state.totals}, {minutes}:{seconds:02}{self._left}"
        rows = [Text(), Text.assemble((one_line(state.phase, 40), "bold cyan"), status)]
        seats = state.seats()
        widest = min(max(len(seat.title) for seat in seats), 24)
        if len(seats) > (room := max(self._console.height - 4, 1)):
            seats = sorted(seats, key=lambda seat: not seat.busy)[:room]
        frames = self._spinner.frames
        frame = frames[int(time.monotonic() * 10) % len(frames)]
        for seat in seats:
            name = one_line(seat.title, 24).ljust(widest)
            head = f"{frame if seat.busy else ' '} {name}  {seat.state:<13}"
            tail = inert(" ".join(seat.tail.split()))[-max(self._console.width - len(head), 1) :]
            rows.append(Text.assemble((head, "" if seat.busy else "dim"), (tail, "dim")))
        return Text("\n", no_wrap=True, overflow="crop").join(rows)


def _time_left(debate: Debate) -> str:
    seconds = seconds_left(debate.history())
    return "" if seconds is None else f", {roughly(seconds)} left"

"""What a run came to, for a person."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rich.console import Console
from rich.text import Text

from runtime.cli.format.prose import show_prose
from runtime.cli.terminal import command_line, counted, dollars, inert, one_line, program, shown
from runtime.protocols.templates.embedding import unescaped
from runtime.values.result import Result, Spend

_FLAGS_SHOWN = 6
_DECISION_SHOWN = 600
_BESIDE_TURNS = {
    "redo": "redo",
    "screen": "screening",
    "cases": "drafting of cases",
    "digest": "digest",
    "review": "moderation call",
    "audit": "audit",
}


def show_summary(console: Console, result: Result, folder: Path, *, answer: bool) -> None:
    """Alerts, the summary file if `answer` says so, the other flags, the figures, the decision."""
    console.print()
    # Why a run stopped short is said last, beside the command that resumes it.
    alerts = [flag.text for flag in result.flags if flag.alert and flag.kind != "incomplete"]
    for alert in alerts:
        console.print(inert(f"Warning: {alert}"), style="bold yellow")
    if alerts:
        console.print()
    if answer and result.verdict:
        show_prose(console, _answer(result, folder, alerts))
        console.print()
    flags = [flag for flag in result.flags if not flag.alert]
    # A notice about a document is never left out: the debate may have gone on without its text.
    notices = [flag.text for flag in flags if flag.kind == "document"]
    others = [one_line(flag.text, 200) for flag in flags if flag.kind != "document"]
    if (more := len(others) - _FLAGS_SHOWN) > 1:
        others[_FLAGS_SHOWN:] = [f"{more} more are in result.json."]
    for flag in (*notices, *others):
        console.print(inert(f"Flag: {flag}"), style="yellow")
    if flags:
        console.print()
    for label, value in _figures(result, folder):
        lines = [Text(inert(value))]
        if console.is_terminal and label != "Folder":  # A path that is broken cannot be copied.
            lines = list(lines[0].wrap(console, max(console.width - 8, 1)))
        for index, line in enumerate(lines):
            heading = "" if index else label
            console.print(Text.assemble((f"{heading:<8}", "bold"), line), soft_wrap=True)
    if result.verdict and not _is_answer(result):
        _show_decision(console, result, folder, len(alerts))


def _is_answer(result: Result) -> bool:
    """To a question about a debate: one short turn, which decides nothing."""
    return bool(result.parent and result.parent.kind == "ask")


def _show_decision(console: Console, result: Result, folder: Path, alerts: int) -> None:
    """Last, because a page of text has pushed its own first lines off the screen."""
    assert result.verdict
    confidence = one_line(result.verdict.confidence or "", 40)
    caveats = [f"confidence: {confidence}"] if confidence else []
    if alerts:
        caveats.append(f"{counted(alerts, 'warning')} above")
    heading = f"Decision ({'; '.join(caveats)})" if caveats else "Decision"
    console.print()
    console.print(Text(heading, "bold"))
    show_prose(console, one_line(result.verdict.answer, _DECISION_SHOWN), indent=2)
    console.print()
    if result.summary:
        console.print(Text(inert(f"Read {shown(folder / result.summary)}")), soft_wrap=True)
    command = f"{program()} {command_line(['view', shown(folder)])}"
    console.print(Text(inert(f"To see the whole debate:\n{command}")), soft_wrap=True)


def _answer(result: Result, folder: Path, alerts: list[str]) -> str:
    assert result.verdict
    text = result.verdict.answer
    if result.printed:
        with suppress(OSError):
            text = unescaped((folder / result.printed).read_text("utf-8", "replace"))
    # The file repeats the alerts for those who read it alone.
    blocks = text.split("\n\n")
    return "\n\n".join(b for b in blocks if not (b[:1] == ">" and any(a in b for a in alerts)))


def _figures(result: Result, folder: Path) -> Iterator[tuple[str, str]]:
    usage = result.usage
    seats = [seat for seat in result.seats if seat.role in ("debater", "judge")]
    yield "Status", result.status
    if parent := result.parent:
        reused = f". The totals include {counted(parent.reused_calls, 'reused call')}"
        yield "Parent", parent.summary + (reused if parent.reused_calls else "")
    beside = [
        counted(n, name) for key, name in _BESIDE_TURNS.items() if (n := usage.calls.get(key))
    ]
    if result.extra_turns:
        beside.insert(0, counted(result.extra_turns, "extra turn"))
    apart = f"; apart from those, {', '.join(beside)}" if beside else ""
    if not _is_answer(result):
        yield "Seats", ", ".join(f"{s.title} (dropped)" if s.dropped else s.title for s in seats)
        yield "Turns", f"{result.turns} in {counted(result.rounds, 'round')}{apart}"
    yield "Models", models_of({seat.title: seat.model for seat in result.seats})
    hosted = any(flag.kind == "host" for flag in result.flags)
    yield "Tokens", _tokens(usage) + (" (the host's are estimated)" if hosted else "")
    yield "Cost", _cost(usage)
    yield "Folder", shown(folder)


def models_of(by_seat: dict[str, str]) -> str:
    seats = defaultdict(list)
    for seat, model in by_seat.items():
        seats[model].append(seat)
    if len(seats) == 1:
        return next(iter(seats))
    return "; ".join(f"{model} ({', '.join(names)})" for model, names in seats.items())


def _tokens(usage: Spend) -> str:
    sent, parts = usage.total_input_tokens, ""
    if sent > usage.input_tokens:
        parts = (
            f" ({usage.cache_read_tokens:,} from the cache, {usage.cache_write_tokens:,} written "
            f"to it, {usage.input_tokens:,} uncached)"
        )
    return f"{sent:,} in{parts}, {usage.output_tokens:,} out"


def _cost(usage: Spend) -> str:
    cost = "unknown: a model has no price" if usage.cost is None else dollars(usage.cost)
    if usage.unsettled:
        cost += (
            f", and up to {dollars(usage.unsettled)} unsettled, for calls that reported no usage"
        )
    if saved := usage.cache_savings:
        cost += f"; the prompt cache {'saved' if saved > 0 else 'added'} {dollars(abs(saved))}"
    return cost

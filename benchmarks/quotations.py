"""Check the quotations of saved runs afresh, and plant false ones to see how many are caught.

Each false quotation takes the place of a true one in a real turn, so it is attributed as that
seat attributed it, or not at all. Read each "not found": only a reader can tell if it is wrong.
"""

import argparse
import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from runtime.journal import events as ev
from runtime.journal.reading import read_journal
from runtime.protocols.checks.evidence import Ledger
from runtime.protocols.checks.quotes import Sources
from runtime.protocols.state.jobs import Draft, Finding
from runtime.protocols.state.state import DebateState, titles
from runtime.protocols.state.visibility import mail
from runtime.tools.phrases import describe
from runtime.values.errors import InputError
from runtime.values.result import FIRST_HAND
from runtime.values.text import Text

MOST_NOT_FOUND, LEAST_CAUGHT = 0.01, 0.95

_INVENTED = (
    "the remaining work is small enough to finish within one quarter",
    "nobody on the team has raised any concern about this",
    "an independent review confirmed each of these numbers last spring",
)
_SWAPS = ("cheaper", "always", "vendors", "optional", "doubles")


def turns(run: Path) -> Iterator[tuple[str, Draft, Ledger, tuple[ev.Quote, ...]]]:
    """Each turn as a draft, with what its author had been sent, and its quotations."""
    state, sources = DebateState(), Sources()
    tools: list[ev.ToolCall] = []
    for event in read_journal(run).events:
        if isinstance(event, ev.ToolCall) and not event.result.failed:
            tools.append(event)
        if isinstance(event, ev.Message) and event.kind == "turn":
            seen = tuple(item for held in state.mail[event.sender] for item in mail(held))
            findings = tuple(
                Finding(describe(call.tool, call.arguments), call.result.text, call.key)
                for call in tools
                if call.seat == event.sender and call.key.startswith(state.step.key + "/")
            )
            draft = Draft(event.text, event.fields, seen, findings, recipient=event.recipient)
            brief, earlier = state.brief(state.setup), [*state.scrapped, *state.transcript]
            ledger = Ledger(state.step.phase, brief, titles(state.protocol), earlier, sources)
            quotes = ledger.check(draft)
            yield event.key, draft, ledger, quotes
            event = replace(event, quotes=quotes)
        state.apply(event)


def forgeries(quote: ev.Quote, draft: Draft, rng: random.Random) -> Iterator[tuple[str, str]]:
    """Each kind of false quotation that can be made of a true one."""
    words = quote.text
    if figure := re.search(r"\d", words):
        other = str(int(figure[0]) % 9 + 1)
        yield "changed figure", words[: figure.start()] + other + words[figure.end() :]
    if (plain := re.sub(r"\b(?:not|no|never) |(?<=\bcan)not\b", "", words, count=1)) != words:
        yield "dropped negation", plain
    if long := list(re.finditer(r"[^\W\d_]{4,}", words)):
        word = rng.choice(long)
        other = rng.choice([each for each in _SWAPS if each != word[0].lower()])
        yield "swapped word", words[: word.start()] + other + words[word.end() :]
    yield "invented sentence", rng.choice(_INVENTED)
    author = next((item.author for item in draft.seen if item.id == quote.item), "")
    said = "\n".join(item.text for item in draft.seen if item.author == author)
    others = [
        sentence
        for item in draft.seen
        if item.kind == "turn" and item.author != author
        for sentence in re.findall(r"(?<=\. )[A-Z][\w ,]{30,120}(?=\.)", item.text)
        if sentence not in said
    ]
    if others:
        yield "wrong author", rng.choice(others)


def _swapped(value: Any, true: str, false: str) -> Any:
    if isinstance(value, dict):
        return {key: _swapped(each, true, false) for key, each in value.items()}
    if isinstance(value, list):
        return [_swapped(each, true, false) for each in value]
    return value.replace(true, false) if isinstance(value, str) else value


def measure(runs: list[Path], *, verbose: bool = False) -> tuple[float, float]:
    """Print the findings. Give the share not found, and the share of planted ones caught."""
    rng = random.Random(0)
    found, planted, caught = Counter[str](), Counter[str](), Counter[str]()
    credited = 0
    for key, draft, ledger, quotes in (turn for run in runs for turn in turns(run)):
        for quote in quotes:
            found["material" if quote.kind in FIRST_HAND else "seats" if quote.source else ""] += 1
            if not quote.source:
                print(f"Not found: {key}: {quote.text}")
            if not quote.source or quote.text not in draft.text:
                continue
            for kind, false in forgeries(quote, draft, rng):
                text = Text(draft.text.replace(quote.text, false))
                forged = replace(draft, text=text, fields=_swapped(draft.fields, quote.text, false))
                lines = [line for line in ledger.check(forged) if line.text == false]
                marked = any(not line.source for line in lines)
                credited += bool(lines) and not marked
                planted[kind] += 1
                caught[kind] += marked
                if verbose and not marked:
                    before = text[: text.find(false)][-60:]
                    print(f"Missed, {kind}: {key}: {before + false!r}")
    print(
        f"{found.total()} quotations: {found['material']} verified in the material, "
        f"{found['seats']} in what seats wrote, and {found['']} not found"
    )
    for kind, count in sorted(planted.items()):
        print(f"  {kind:<18} {caught[kind]:>4} of {count} caught")
    share = caught.total() / max(1, planted.total())
    print(f"Planted: {caught.total()} of {planted.total()} caught, {share:.1%}")
    print(f"Of the rest, {credited} were verified, under the source that does hold their words")
    return found[""] / max(1, found.total()), share


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks quotations", description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run's folder")
    parser.add_argument("--missed", action="store_true", help="list each planted one that passed")
    given = parser.parse_args()
    try:
        not_found, caught = measure(given.runs, verbose=given.missed)
    except InputError as error:
        parser.error(str(error))
    if not_found >= MOST_NOT_FOUND or caught < LEAST_CAUGHT:
        sys.exit(f"Missed: under {MOST_NOT_FOUND:.0%} not found, and {LEAST_CAUGHT:.0%} caught.")


if __name__ == "__main__":
    main()

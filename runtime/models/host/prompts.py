"""Parked requests as a worker reads them: whole at first, and then only what is new to it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from runtime.documents.pieces import split
from runtime.journal.events import CallParked
from runtime.values.calls import Block
from runtime.values.errors import InputError

PAGE_TOKENS = 7_500
"""At most 26,250 characters. Hosts cut a command's output near 30,000."""


def prompt(
    requests: Sequence[CallParked], after: CallParked | None = None, root: Path | None = None
) -> str:
    """One seat's requests, for a worker that has had `after`. What they share comes once."""
    had = [after] if after else []
    parts: list[str] = []
    for request in requests:
        parts += _parts(request, had, root)
        had.append(request)
    return "\n\n".join(parts)


def _parts(parked: CallParked, had: Sequence[CallParked], root: Path | None) -> Iterator[str]:
    request = parked.request
    yield f"=== Request {parked.key}: {parked.seat}, {parked.phase}, {parked.purpose} ==="
    if had:
        yield (
            "This adds to the rules and the material that you were given before. If you do not "
            "have those, ask again without `after`."
        )
    if all(request.system != earlier.request.system for earlier in had):
        yield request.system
    if root and parked.reads_files:
        yield (
            f"You may read the user's project, under {root}, with your own tools. Change nothing, "
            "and read no debate's run folder. Give the path of each file that you quote, from "
            "that folder down, so that code can check the quotation."
        )
    else:
        yield "Work from the material given here alone. Read no files, and search for nothing."
    yield from (block.render() for block in _new_blocks(request.blocks, had))
    if request.schema:
        yield f"The reply must fit this JSON Schema:\n{request.schema}"


def _new_blocks(blocks: Sequence[Block], had: Sequence[CallParked]) -> Iterator[Block]:
    known = {block for earlier in had for block in earlier.request.blocks}
    *material, task = blocks
    new = False
    for block in material:
        # A note may be about the block above it, and read the same as one about another.
        new = block not in known or (new and block.label.startswith("note"))
        if new:
            yield block
    yield task


def page(text: str, number: int) -> tuple[str, int]:
    """One page of a long prompt, counted from 1, and how many there are."""
    pages = split(text, PAGE_TOKENS)
    if not 1 <= number <= len(pages):
        raise InputError(f"There is no page {number}. The last is {len(pages)}.", field="page")
    return pages[number - 1], len(pages)

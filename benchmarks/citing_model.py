"""The fake model as a process, with replies that make the checks search a debate's document."""

from typing import Any

from tests.support.fake_answers import blocks_of, default_answer, schema_of
from tests.support.fake_claude import main

DOCUMENT = "research.md"
PASSAGE = "The last trial, which nobody had planned, took 7,654 hours."


def answer(body: dict[str, Any]) -> str:
    """Prose quotes the passage and misquotes it, and a typed reply gives its figure."""
    reply: str = default_answer(body)
    if not any(DOCUMENT in block for block in blocks_of(body)):
        return reply
    if schema_of(body):
        return reply.replace('."', ', and the last trial took 7,654 hours."', 1)
    wrong = PASSAGE.replace("nobody", "everybody")
    return f'{DOCUMENT} says "{PASSAGE}" It also says "{wrong}"\n\n{reply}'


if __name__ == "__main__":
    main(answer)

"""A provider and a tool of your own, on trio. Run with `python examples/own_provider.py`.

The provider stands in for a model: it asks for the tool once, and votes by what that returns.
"""

import json
from typing import Any

import trio

import runtime
from runtime import Profile, Progress, Reply, Request, Text, Tool, ToolUse, Usage


class Literalist:
    async def profile(self) -> Profile:
        return Profile(context=32_000, max_output=2_000, tools=True)

    async def complete(self, request: Request, progress: Progress) -> Reply:
        usage = Usage(input=request.tokens, output=30)
        if not request.rounds:
            use = ToolUse("1", "count_incidents", {"service": "billing"})
            return Reply(Text(), stop="tools", usage=usage, tool_uses=(use,))
        count = int(request.rounds[0].results[0].text)
        ballot = {
            "justification": f"The tracker lists {count} incidents.",
            "answer": "no" if count else "yes",
            "would_change_if": "",
        }
        return Reply(Text(json.dumps(ballot)), usage=usage)

    async def aclose(self) -> None:
        pass


async def count_incidents(arguments: dict[str, Any]) -> str:
    return str({"billing": 3, "search": 0}[arguments["service"]])


TRACKER = Tool(
    name="count_incidents",
    description="Count one service's incidents in the last year.",
    parameters={
        "type": "object",
        "properties": {"service": {"type": "string", "enum": ["billing", "search"]}},
        "required": ["service"],
    },
    run=count_incidents,
)


async def main() -> None:
    result = await runtime.run_debate(
        "vote",
        question="Did billing get through last year without an incident?",
        model="literalist",
        providers={"literalist": Literalist()},
        tools=[TRACKER],
        screen=False,
    )
    print("Answer:", result.verdict and result.verdict.answer)


if __name__ == "__main__":
    trio.run(main)

"""The fake server, with seats that search the project's files when the question asks them to."""

from tests.support.fake_answers import blocks_of, default_answer
from tests.support.fake_claude import main

QUESTION = "Does the project bound its queues?"
QUERIES = ("return self queue limit", "loadUserProfile", "if the cache is not None")


def answer(body):
    asked = QUESTION in "".join(blocks_of(body)) and body.get("tools")
    if asked and (done := len(body["messages"]) // 2) < len(QUERIES):
        return [{"type": "tool_use", "name": "search_files", "input": {"query": QUERIES[done]}}]
    return default_answer(body)


if __name__ == "__main__":
    main(answer)

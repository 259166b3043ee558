"""Other tests lean on the fake's strictness and its bills, so both are checked here."""

import json
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
import trio

from tests.support.fake_answers import default_answer
from tests.support.fake_claude import KEY, FakeClaude

HEADERS = {"authorization": f"Bearer {KEY}", "anthropic-version": "any"}
USER = {"role": "user", "content": "Argue."}
LONG = "word " * 1600


def text(value, marked=False):
    return {"type": "text", "text": value} | (
        {"cache_control": {"type": "ephemeral"}} if marked else {}
    )


def body(*blocks, **fields):
    messages = [{"role": "user", "content": list(blocks)} if blocks else USER]
    return {"model": "claude-opus-5-6", "max_tokens": 1000, "messages": messages} | fields


def typed(**properties):
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return body(output_config={"format": {"type": "json_schema", "schema": schema}})


def after(*blocks):
    return body(messages=[USER, {"role": "assistant", "content": list(blocks)}, USER])


async def post(fake, request):
    async with httpx2.AsyncClient(transport=fake.transport, headers=HEADERS) as client:
        return await client.post("http://fake/v1/messages", json=request)


async def cached(fake, request):
    """Whether the request read from the cache, and whether it wrote to it."""
    usage = (await post(fake, request)).json()["usage"]
    return usage["cache_read_input_tokens"] > 0, usage["cache_creation_input_tokens"] > 0


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (body(temperature=0), "temperature"),
        (body(max_tokens=128_001), "max_tokens"),
        (body(thinking={"type": "disabled"}), "always on"),
        (body(messages=[USER, {"role": "assistant", "content": "{"}]), "prefill"),
        (
            body(
                tools=[{"name": "web_search", "type": "web_search_1"}], tool_choice={"type": "any"}
            ),
            "forced",
        ),
        (body(text(" ")), "non-whitespace"),
        (body(*[text("a", True)] * 5), "at most 4"),
        (after({"type": "thinking", "thinking": "Hm.", "signature": "x"}), "signature"),
        (after({"type": "tool_use", "id": "a", "name": "f", "input": {}}), "tool_result"),
        (typed(a={"type": "object", "properties": {}}), "additionalProperties"),
        (typed(a={"type": "integer", "maximum": 5}), "maximum"),
        (typed(a={"oneOf": []}), "oneOf"),
        (typed(a={"type": "array", "minItems": 2}), "minItems"),
        (typed(**{f"a{n}": {"type": "string"} for n in range(25)}), "24 optional"),
        (typed(**{f"a{n}": {"type": ["string", "null"]} for n in range(17)}), "16 union"),
    ],
)
async def test_it_rejects_what_claude_rejects(request_, cause):
    response = await post(FakeClaude(), request_)
    assert response.status_code == 400
    assert cause in response.text


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (body(text(LONG, True), text("Other.")), (True, False)),
        (body(text(LONG), *[text("x")] * 18, text("y", True)), (True, True)),
        (body(text(LONG), *[text("x")] * 19, text("y", True)), (False, True)),
        (body(text(LONG)), (False, False)),
        (body(text(LONG + "more", True)), (False, True)),
        (body(text(LONG, True), model="claude-sonnet-5-6"), (False, True)),
        (body(text(LONG, True), output_config={"effort": "low"}), (False, True)),
        (body(text(LONG, True), system="Other."), (False, True)),
        (body(text("Short.", True)), (False, False)),
    ],
)
async def test_the_cache_matches_exact_prefixes_near_a_breakpoint(second, expected):
    fake = FakeClaude()
    await post(fake, body(text(LONG, True), text("First.")))
    assert await cached(fake, second) == expected


async def test_an_entry_lives_from_its_first_response_to_five_idle_minutes(autojump_clock):
    fake, request = FakeClaude(first_content=1, duration=2), body(text(LONG, True))
    async with trio.open_nursery() as nursery:
        for _ in range(2):
            nursery.start_soon(post, fake, request)
    assert (trio.current_time(), fake.billed_share()) == (2, 1.25)
    for idle, read in [(290, True), (290, True), (299, False)]:
        await trio.sleep(idle)
        assert await cached(fake, request) == (read, not read)
    assert fake.billed_share() == pytest.approx((3 * 1.25 + 2 * 0.1) / 5)


async def test_seeded_faults_do_not_depend_on_the_order_of_arrival():
    async def faults(order):
        fake = FakeClaude(fault_rate=0.5, fault_kinds=("429", "500"), seed=3)
        return {n: (await post(fake, body(text(str(n))))).status_code for n in order}

    forwards = await faults(range(20))
    assert forwards == await faults(reversed(range(20)))
    assert set(forwards.values()) == {200, 429, 500}


def test_default_prose_meets_the_stated_requirements():
    theirs = 'They said "no" but the queue is the only part that has ever failed us.'
    task = """Challenge them.
- Write 40 to 50 words.
- Use these headings, in this order, each with text under it: "## Claim", "## Evidence".
- Quote, word for word and in quotation marks, a passage from a turn by red.
- End with a question."""
    turns = [
        f'<turn author="{a}" phase="p">\n## Head\n{t}\n</turn>'
        for a, t in [("red", theirs), ("blue", LONG)]
    ]
    answer = default_answer(body(*map(text, turns), text(task)))
    assert 40 <= len(answer.split()) <= 50
    assert [line for line in answer.split("\n") if "#" in line] == ["## Claim", "## Evidence"]
    assert answer.split('"')[1] == "but the queue is the only part that has ever"
    assert answer.endswith("?")
    assert answer == default_answer(body(*(text(turn, True) for turn in turns), text(task)))


def test_default_json_follows_the_descriptions():
    string = {"type": "string"}
    request = typed(
        flag={"type": "boolean"},
        pick={"enum": ["a", "b"]},
        many={"type": "array", "items": string, "description": "Of 10 to 20 words. 5 to 8 items."},
        some={"type": "array", "items": string},
        quote=string | {"description": "Copied word for word."},
    )
    found = json.loads(default_answer(request))
    assert (found["flag"], found["pick"], found["quote"]) == (False, "a", "")
    assert (len(set(found["many"])), len(found["some"])) == (5, 1)


def test_it_runs_as_a_process():
    command = [sys.executable, "-m", "tests.support.fake_claude", "--port", "0"]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=root) as server:
        try:
            url = server.stdout.readline().strip()
            with httpx2.Client(
                base_url=url, headers=HEADERS, timeout=60, trust_env=False
            ) as client:
                assert client.post("/v1/messages", json=body()).json()["stop_reason"] == "end_turn"
                assert client.get("/totals").json()["claude-opus-5-6"]["requests"] == 1
        finally:
            server.kill()

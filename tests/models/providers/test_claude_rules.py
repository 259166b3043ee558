"""Rules in Claude's documentation, each applied by the fake, with the real SDK in between."""

import json

import httpx2
import pytest

from runtime.journal.events import CallFailed, Flagged
from runtime.models.pool import Models
from runtime.models.provider import Spec
from runtime.models.providers.api import ApiProvider
from runtime.models.spec import DEFAULT_DEBATER, DEFAULT_LEAD
from runtime.protocols.language.loading import BUNDLED
from runtime.settings import Limit, Settings
from tests.support.attempts import VERDICT, Watcher, ask, attempt, failure
from tests.support.calls import Run
from tests.support.debates import debate
from tests.support.fake_answers import default_answer, schema_of
from tests.support.fake_chat import FakeChat
from tests.support.fake_claude import KEY, FakeClaude
from tests.support.fake_providers import fake_for, serving
from tests.support.scripts import SMALL


@pytest.fixture(autouse=True)
def _key(_isolated, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)


def claude(fake, spec=DEFAULT_DEBATER):
    client = httpx2.AsyncClient(transport=fake.transport)
    return ApiProvider(Spec(*spec.split(":")), http_client=client)


def both(fake):
    return {spec: claude(fake, spec) for spec in (DEFAULT_DEBATER, DEFAULT_LEAD)}


async def test_a_key_for_several_workspaces_names_one(monkeypatch):
    def rule(body, headers):
        return headers.get("anthropic-workspace-id") != "ours" and "anthropic-workspace-id needed"

    assert "Set ANTHROPIC_WORKSPACE_ID" in str(await failure(claude(FakeClaude(rule=rule))))
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "ours")
    assert (await attempt(claude(FakeClaude(rule=rule)))).stop == "end"


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        ("This model needs data retention to be enabled.", "zero data retention"),
        ("You have reached your specified API usage limits.", "spend limit that you set"),
    ],
)
async def test_a_400_about_the_account_gives_the_right_advice(message, advice):
    error = await failure(claude(FakeClaude(rule=lambda *_: message)))
    assert (advice in str(error), message in str(error), error.retryable) == (True, True, False)


async def test_an_alias_is_found_under_its_dated_id():
    entry = {"id": "claude-haiku-4-5-20251001", "max_input_tokens": 200_000, "max_tokens": 64_000}
    listing = FakeChat(listed=[entry | {"capabilities": {"effort": {"supported": False}}}])
    fake = FakeClaude(
        models=["claude-haiku-4-5"], rule=lambda body, _: "output_config" in body and "No effort."
    )
    messages = fake.transport
    fake.transport = httpx2.MockTransport(
        lambda r: (listing.transport if r.method == "GET" else messages).handle_async_request(r)
    )
    provider = claude(fake, "anthropic:claude-haiku-4-5")
    assert (await provider.profile()).max_output == 50_000
    await attempt(provider)
    assert [sent.status for sent in fake.requests] == [200]


@pytest.mark.parametrize(
    ("prefix", "message"),
    [
        ("bedrock", "output_config.format: Extra inputs are not permitted"),
        ("foundry", "structured_outputs not supported in your workspace."),
        (
            "vertex",
            "Organization Policy constraint violated: disallowed feature structured_outputs",
        ),
    ],
)
async def test_a_cloud_without_structured_output_is_told_the_schema(monkeypatch, prefix, message):
    fake, watcher = fake_for(prefix), Watcher()
    fake.rule = lambda body, _: "format" in body["output_config"] and message
    with serving(prefix, fake, monkeypatch):
        provider = ApiProvider(Spec(prefix, fake.models[0]))
        reply = await attempt(provider, ask(schema=VERDICT), watcher)
    assert (json.loads(reply.text)["winner"], list(watcher.notices)) == ("red", ["schema"])


async def test_a_server_without_output_config_gets_neither_effort_nor_schema():
    fake = FakeClaude(rule=lambda body, _: "output_config" in body and "output_config: unknown")
    await attempt(claude(fake), ask(schema=VERDICT), watcher := Watcher())
    assert list(watcher.notices) == ["effort", "schema"]


async def test_fifteen_cases_finish_although_large_schemas_are_refused(autojump_clock, tmp_path):
    def rule(body, headers):
        schema = body["output_config"].get("format", {}).get("schema", {})
        return properties(schema) > 68 and "The compiled grammar is too large."

    def properties(schema):
        parts = schema.get("properties", {}).values()
        return sum(1 + properties(part.get("items", part)) for part in parts)

    fake = FakeClaude(rule=rule)
    (tmp_path / "notes.md").write_text("Load doubles each year, and the team is small.")
    # Sharing the cache would keep the synthesis's schema in the prompt from the start.
    source = (BUNDLED / "four_position.toml").read_text()
    (tmp_path / "p.toml").write_text(source.replace("share_cache = true", "share_cache = false"))
    held = await debate(
        str(tmp_path / "p.toml"),
        providers=both(fake),
        model=DEFAULT_DEBATER,
        lead_model=DEFAULT_LEAD,
        parameters=SMALL["four_position"],
        question="Which design should we take?",
        documents=[tmp_path / "notes.md"],
        cases=[f"Case {number}: load rises {number} times." for number in range(15)],
    )
    assert held.result.status == "complete"
    assert [sent.status for sent in fake.requests].count(400) == 1
    assert "too large" in held.flags("model_limit")[0].text
    assert "format" in fake.requests[-1].body["output_config"], "smaller ones are still enforced"


async def test_high_effort_gets_room_and_all_the_time_that_it_keeps_writing(
    nursery, autojump_clock
):
    fake = FakeClaude(duration=2_000, pieces=10)
    run = Run(nursery, Models(Settings(), both(fake)))
    answer = await run.call(request=ask(effort="high"))
    assert (answer.seconds, fake.requests[0].body["max_tokens"]) == (2_000, 32_000)


async def test_cache_reads_do_not_count_toward_a_rate_limit(nursery, autojump_clock):
    fake, shared = FakeClaude(), "A long shared document. " * 1000
    settings = Settings(limits={DEFAULT_DEBATER: Limit(tokens=12_000)})
    run = Run(nursery, Models(settings, both(fake)))
    for seat in "abcde":
        await run.call(seat, ask(shared, seat, cache=(0,)))
    assert fake.requests[-1].at == fake.requests[0].at


async def test_a_refusal_goes_to_the_fallback_for_that_call_alone(nursery, autojump_clock):
    fake = FakeClaude(faults=["refusal"])
    run = Run(nursery, Models(Settings(), both(fake)), fallbacks={"ann": DEFAULT_LEAD})
    assert [(await run.call(key)).model for key in "ab"] == [DEFAULT_LEAD, DEFAULT_DEBATER]
    assert "refused the request (cyber)" in run.events(Flagged)[0].text
    assert run.events(CallFailed)[0].cost > 0


async def test_a_refusal_to_screen_pauses_with_its_category_and_a_resume_goes_on(autojump_clock):
    fake = FakeClaude(faults=["refusal"])
    held = await debate("vote", providers=both(fake), model=DEFAULT_DEBATER, screen=True)
    assert (held.result.status, len(fake.requests)) == ("paused", 1)
    assert "(cyber)" in held.result.reason
    resumed = await debate("vote", providers=both(fake), lines=held.lines)
    assert resumed.result.status == "complete"


async def test_advocates_asks_for_no_reasoning_and_still_reports_it(autojump_clock):
    def refuses(body):
        return "refusal" if "reasoning" in (schema_of(body) or {}).get("properties", ()) else None

    def ruling(body):
        typed = "favours" in (schema_of(body) or {}).get("properties", ())
        answer = default_answer(body)
        return json.dumps(json.loads(answer) | {"justification": "It holds."}) if typed else answer

    fake = FakeClaude(ruling, faults=refuses)
    held = await debate("advocates", providers=both(fake), model=DEFAULT_DEBATER)
    assert held.result.verdict.detail["reasoning"] == "It holds."

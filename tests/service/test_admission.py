from contextlib import asynccontextmanager
from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from runtime.engine import manager as engine
from runtime.engine.options import Options
from runtime.models.testing.scripted import ScriptedProvider
from runtime.protocols.language.loading import bundled
from runtime.service.admission import Admission, DebateRequest, DocumentRequest
from runtime.service.http.problems import decode
from runtime.values.brief import Case
from runtime.values.calls import Profile
from runtime.values.errors import InputError
from tests.support.backend_contract import manager_with, write_gated
from tests.support.sample_files import docx, paragraph

REQUEST = DebateRequest(protocol="gated", question="Is it so?")


@pytest.fixture
def admitting(tmp_path):
    @asynccontextmanager
    async def admitting(allow=None, settings=None, **flags):
        small = ScriptedProvider(profile=Profile(context=8000, max_output=1000, small=True))
        providers = {"large": ScriptedProvider(), "private": ScriptedProvider(), "small": small}
        async with manager_with(providers, **settings or {}) as manager:
            operator = Options.of(**{"model": "large", "allow_models": ["small"]} | flags)
            yield Admission(manager, operator, [write_gated(tmp_path)] if allow is None else allow)

    return admitting


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"protocol": "vote"}, "protocol"),
        ({"protocol": "configs/vote.toml"}, "protocol"),
        ({"question": " \n"}, "question"),
        ({"question": "?" * 1_000_001}, "question"),
        ({"mode": "other"}, "mode"),
        ({"parameters": {"words": 1}}, "parameters"),
        ({"parameters": {"letters": 1}}, "parameters"),
        ({"cases": (Case("unread"),)}, "cases"),
        ({"constraints": ("x" * 1_000_001,)}, "constraints"),
        ({"documents": (DocumentRequest("a.md"),)}, "documents[0]"),
        ({"documents": (DocumentRequest("a.md", text="x", base64=b"x"),)}, "documents[0]"),
        ({"documents": (DocumentRequest("a.md", text=" "),)}, "documents"),
        ({"documents": (DocumentRequest(path="a.md"),)}, "documents[0].path"),
        ({"budget": 10.5}, "budget"),
        ({"screen": False}, "screen"),
        ({"model": "private"}, "model"),
        ({"model": "anthropic:claude-opus-5-6"}, "model"),
        ({"model": "command:unlisted"}, "model"),
        ({"seats": {"voter_a": "private"}}, "seats"),
        ({"seats": {"nobody": "small"}}, "seats"),
    ],
    ids=lambda value: str(value)[:40],
)
async def test_a_refusal_names_the_field_and_no_path(admitting, tmp_path, changes, field):
    async with admitting() as admission:
        with pytest.raises(InputError) as refusal:
            await admission.prepare(replace(REQUEST, **changes))
    assert refusal.value.field == field
    assert str(tmp_path) not in str(refusal.value)


async def test_a_refused_request_is_read_once(admitting, monkeypatch):
    reading = Mock(wraps=engine.read_inputs)
    monkeypatch.setattr(engine, "read_inputs", reading)
    async with admitting() as admission:
        with pytest.raises(InputError):
            await admission.prepare(replace(REQUEST, cases=(Case("unread"),)))
    assert reading.call_count == 1


async def test_documents_come_as_text_as_bytes_or_from_under_the_root(admitting, tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "c.md").write_text("From the root.")
    (tmp_path / "outside.md").write_text("Not for clients.")
    (root / "link.md").symlink_to(tmp_path / "outside.md")
    documents = (
        DocumentRequest("a.md", text="As text."),
        DocumentRequest("b.docx", base64=docx(paragraph("As bytes."))),
        DocumentRequest(path="c.md"),
    )
    async with admitting(root=root) as admission:
        setup = await admission.prepare(replace(REQUEST, documents=documents))
        for path in ("../outside.md", "link.md", "missing.md", "", "a\0"):
            with pytest.raises(InputError) as refusal:
                await admission.prepare(replace(REQUEST, documents=(DocumentRequest(path=path),)))
            assert refusal.value.field.startswith("documents")
            assert str(tmp_path) not in str(refusal.value)
    texts = [document.text.strip() for document in setup.brief.documents]
    assert texts == ["As text.", "As bytes.", "From the root."]


async def test_a_case_may_be_written_as_on_the_command_line(admitting):
    body = b'{"protocol": "vote", "question": "?", "cases": ["Outage: It dies.", {"name": "Load"}]}'
    async with admitting(allow=["vote"]) as admission:
        setup = await admission.prepare(decode(body, DebateRequest))
    assert setup.brief.cases == (Case("Outage", "It dies."), Case("Load"))


async def test_the_cap_is_the_default_budget_and_a_client_may_only_lower_it(admitting):
    async with admitting(budget=3, settings={"budget": 50}) as admission:
        assert (await admission.prepare(REQUEST)).budget == 3
        assert (await admission.prepare(replace(REQUEST, budget=0))).budget == 0
        with pytest.raises(InputError, match="0 to 3"):
            admission.budget(4)


async def test_picking_a_small_model_does_not_turn_screening_off(admitting):
    async with admitting() as admission:
        for changes in ({"model": "small"}, {"seats": {"lead": "small"}}):
            setup = await admission.prepare(replace(REQUEST, **changes))
            assert (setup.models["lead"], setup.screen) == ("small", True)


async def test_a_client_may_turn_on_screening_that_the_operator_left_off(admitting):
    async with admitting(screen=False) as admission:
        for asked, screens in ((None, False), (False, False), (True, True)):
            assert (await admission.prepare(replace(REQUEST, screen=asked))).screen is screens


async def test_the_operators_seats_apply_to_the_protocols_that_have_them(admitting, tmp_path):
    allow = [write_gated(tmp_path), "vote"]
    async with admitting(allow, seats={"voter_c": "private"}) as admission:
        await admission.check()
        assert "private" not in (await admission.prepare(REQUEST)).models.values()
        vote = await admission.prepare(replace(REQUEST, protocol="Vote"))
        assert vote.models["voter_c"] == "private"
    async with admitting(seats={"voter_z": "private"}) as admission:
        with pytest.raises(InputError, match="voter_z"):
            await admission.check()


async def test_an_allow_list_replaces_the_bundled_protocols(admitting, tmp_path):
    async def offered(allow, *listed):
        async with admitting(allow, {"allow_protocols": listed}) as admission:
            return {each.name for each in admission.protocols()}

    gated = str(write_gated(tmp_path))
    assert await offered([]) == set(bundled())
    assert await offered(["vote"], gated) == {"vote", "gated"}
    assert await offered(["bundled", gated]) == {*bundled(), "gated"}
    with pytest.raises(InputError, match="called vote"):
        await offered(["vote", write_gated(tmp_path).rename(tmp_path / "vote.toml")])


async def test_a_server_without_a_model_refuses_to_start(admitting):
    async with admitting(model=None) as admission:
        with pytest.raises(InputError, match="no model"):
            await admission.check()

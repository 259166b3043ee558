"""What a host program needs: its own protocol, its own verdict type, its labels and a deadline."""

import dataclasses
import json
import tomllib
from typing import Annotated, Literal, TypedDict

import msgspec
import pydantic
import pytest
import trio

import runtime
from runtime import Answer, InputError, ScriptedProvider, events
from runtime.models.testing.scripted import fake_reply
from runtime.protocols.language.loading import bundled, load

PROTOCOL = """
[seats.speaker]
count = 2

[[phases]]
id = "opening"
speakers = "debaters"
prompt = "Open."
gate = { kind = "note", question = "Anything to add?" }

[[phases]]
id = "ruling"
speakers = "synthesizer"
sees = ["opening"]
prompt = "Rule."
output = { answer = { words = [1, 8] } }

[verdict]
from = "ruling"
"""
ASKED = {"question": "Is it safe?", "model": "mine", "screen": False, "review": False}
ANSWER = {"ship": "no", "risk": 4, "blockers": ["It locks the table."], "owner": None}


class AsStruct(msgspec.Struct):
    ship: Literal["yes", "no"]
    risk: Annotated[int, msgspec.Meta(gt=0, le=5, description="5 is an outage.")]
    blockers: list[str]
    owner: str | None = None


@dataclasses.dataclass
class AsDataclass:
    ship: Literal["yes", "no"]
    risk: int
    blockers: list[str]
    owner: str | None


class AsTypedDict(TypedDict):
    ship: Literal["yes", "no"]
    risk: int
    blockers: list[str]
    owner: str | None


class AsPydantic(pydantic.BaseModel):
    ship: Literal["yes", "no"]
    risk: int = pydantic.Field(ge=1, le=5)
    blockers: list[str]
    owner: str | None = None


class Endless(msgspec.Struct):
    parts: "list[Endless]"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ruling(*answers):
    """A model that gives these typed answers in turn, and then keeps to the last."""
    left = list(answers)

    def script(request):
        if not request.schema:
            return fake_reply(request)
        return {"answer": "Wait.", "typed_answer": left.pop(0) if left[1:] else left[0]}

    return ScriptedProvider(script)


async def run(protocol=PROTOCOL, model=None, **keywords):
    providers = {"mine": model or ScriptedProvider()}
    return await runtime.run_debate(protocol, providers=providers, **ASKED | keywords)


@pytest.mark.parametrize("protocol", [PROTOCOL, tomllib.loads(PROTOCOL)], ids=["text", "dict"])
async def test_a_protocol_needs_no_file(protocol):
    result = await run(protocol)
    assert (result.status, result.protocol, result.turns) == ("complete", "inline", 3)


async def test_a_protocol_without_a_file_reads_none(tmp_path):
    (tmp_path / "notes.md").write_text("Private.")
    (tmp_path / "brief.toml").write_text('question = "Private?"')
    with pytest.raises(InputError, match=r'names the file "notes\.md"') as refused:
        await run(PROTOCOL.replace('"Open."', '"notes.md"'))
    assert refused.value.field == "protocol"
    with pytest.raises(InputError, match="There is no question"):
        await run(f'example = "brief.toml"\n{PROTOCOL}', question=None)


@pytest.mark.parametrize(
    ("protocol", "cause"),
    [
        ("name = \n", "The protocol is not valid TOML"),
        ({"seats": {"a": object()}}, "plain data only"),
        (tomllib.loads(PROTOCOL) | {"rulez": ""}, 'unknown key "rulez"'),
        ({"rules": "x" * 1_000_001}, "limit of 1 MB"),
    ],
    ids=["toml", "object", "key", "size"],
)
async def test_a_faulty_protocol_is_refused_with_its_cause(protocol, cause):
    with pytest.raises(InputError, match=cause):
        await run(protocol)


@pytest.mark.parametrize("cls", [AsStruct, AsDataclass, AsTypedDict, AsPydantic])
async def test_the_verdict_comes_in_the_callers_type_for_no_extra_call(cls):
    result = await run(model=ruling(ANSWER), output_type=cls)
    assert result.output == cls(**ANSWER)
    assert (result.verdict.answer, result.usage.calls) == ("Wait.", {"turn": 3})


async def test_an_answer_outside_the_types_bounds_is_asked_for_again():
    model = ruling(ANSWER | {"risk": 0}, ANSWER)
    assert (await run(model=model, output_type=AsStruct)).output.risk == 4
    assert "5 is an outage." in model.requests[-1].prompt


async def test_an_answer_that_the_class_refuses_is_flagged_and_kept():
    class Picky(AsPydantic):
        @pydantic.field_validator("risk")
        @classmethod
        def odd(cls, risk):
            raise ValueError("it must be odd")

    result = await run(model=ruling(ANSWER), output_type=Picky)
    assert (result.output, result.flags[-1].kind) == (None, "output_type")
    assert "it must be odd" in result.flags[-1].text
    assert result.verdict.detail["typed_answer"]["risk"] == 4


@pytest.mark.parametrize(
    "cls",
    [int, "Decision", list[AsStruct], Endless]
    + [msgspec.defstruct("D", [("x", t)]) for t in (dict[str, int], int | str, list[list[int]])],
)
async def test_a_type_that_no_model_can_be_held_to_is_refused_before_any_call(cls):
    model = ScriptedProvider()
    with pytest.raises(InputError) as refused:
        await run(model=model, output_type=cls)
    assert (refused.value.field, model.requests) == ("output_type", [])


async def test_a_verdict_that_code_gives_takes_no_output_type():
    async with runtime.open_runtime(providers={"mine": ScriptedProvider()}) as moot:
        with pytest.raises(InputError, match="Code gives the verdict"):
            await moot.run("review", output_type=AsStruct, model="mine")


@pytest.mark.parametrize("name", [name for name in bundled() if not load(name).findings])
async def test_every_bundled_protocol_gives_a_typed_verdict(name):
    async with runtime.open_runtime(providers={"mine": ScriptedProvider()}) as moot:
        result = await moot.run(name, output_type=AsStruct, model="mine", gates="auto")
    assert isinstance(result.output, AsStruct) or result.verdict.detail["tie"]


async def test_type_and_metadata_survive_resume_fork_and_replay():
    model, labels = ruling(ANSWER), {"ticket": "OPS-1207"}
    async with runtime.open_runtime(providers={"mine": model}) as moot:
        paused = await moot.run(
            PROTOCOL, output_type=AsStruct, metadata=labels, gates="pause", **ASKED
        )
        assert (paused.status, paused.output, paused.metadata) == ("paused", None, labels)
        with pytest.raises(InputError, match="not started with the fields of Other"):
            await moot.resume(paused.folder, output_type=msgspec.defstruct("Other", [("x", int)]))
        done = await (await moot.resume(paused.folder, Answer(), output_type=AsPydantic)).wait()
        forked = await (await moot.fork(done.folder, "ruling", output_type=AsStruct)).wait()
        assert (await moot.replay(done.folder)).faithful
    assert (done.output, forked.output) == (AsPydantic(**ANSWER), AsStruct(**ANSWER))
    assert json.loads((done.folder / "result.json").read_text())["metadata"] == labels
    assert forked.metadata == labels
    assert not any("OPS-1207" in request.prompt for request in model.requests)


async def test_a_bundled_protocol_keeps_the_type_when_it_is_read_again():
    async with runtime.open_runtime(providers={"mine": ScriptedProvider()}) as moot:
        first = await moot.run("judged", output_type=AsStruct, model="mine", gates="auto")
        assert (await moot.replay(first.folder, protocol="judged")).faithful


@pytest.mark.parametrize(
    "given", [{"metadata": {"a": "x" * 16_000}}, {"metadata": {"a": 1}}, {"deadline": 0}]
)
async def test_bad_metadata_or_deadline_is_refused(given):
    with pytest.raises(InputError) as refused:
        await run(**given)
    assert refused.value.field == next(iter(given))


class Held(ScriptedProvider):
    """Its calls take ten seconds of a clock that moves only then."""

    def __init__(self, clock):
        super().__init__()
        self._clock = clock

    async def complete(self, request, progress):
        await trio.testing.wait_all_tasks_blocked(0.01)
        self._clock.jump(10)
        await trio.testing.wait_all_tasks_blocked(0.01)
        return await super().complete(request, progress)


async def test_at_the_deadline_calls_in_flight_are_kept_and_the_run_can_resume(mock_clock):
    model = Held(mock_clock)
    async with runtime.open_runtime(providers={"mine": model}) as moot:
        debate = await moot.start(PROTOCOL, deadline=5, **ASKED)
        paused = await debate.wait()
        assert (paused.status, paused.cause) == ("paused", "deadline")
        assert sum(isinstance(e, events.ModelCall) for e in debate.history()) == 2
        done = await (await moot.resume(paused.folder, deadline=60)).wait()
    assert (done.status, len(model.requests)) == ("complete", 3)


async def test_the_deadline_ends_the_wait_at_a_gate(mock_clock):
    async def on_gate(gate):
        mock_clock.jump(10)
        await trio.sleep_forever()

    result = await run(deadline=5, on_gate=on_gate)
    assert (result.cause, result.gate.id) == ("deadline", "opening")

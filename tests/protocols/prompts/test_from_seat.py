"""A small model cannot reverse the stance of a seat whose mandate it writes."""

import pytest

import runtime
from runtime import InputError, Profile, ScriptedProvider
from runtime.protocols.language.loading import load, load_inline


async def mandates(tmp_path, *, small):
    class Model(ScriptedProvider):
        async def profile(self):
            return Profile(8192, 2048, small=small)

    async with runtime.open_runtime(providers={"mine": Model()}) as moot:
        debate = await moot.start(
            "four_position", model="mine", gates="pause", out=tmp_path / str(small)
        )
        gate = (await debate.wait()).gate
    assert gate.id == "mandates"
    return {item.id: item.text for item in gate.items}


async def test_only_a_small_model_is_held_to_each_seats_brief(tmp_path):
    seats = load("four_position").seats
    written = await mandates(tmp_path, small=True)
    assert len(written) == 4
    assert written == {name: seats[name].brief.strip().split("\n\n")[0] for name in written}
    assert not {*written.values()} & {*(await mandates(tmp_path, small=False)).values()}


def test_it_needs_a_seat_to_copy_from():
    output = {"answer": {"from_seat": "brief"}}
    phase = {"id": "say", "speakers": "lead", "prompt": "Say.", "output": output}
    with pytest.raises(InputError, match=r"answer\.from_seat"):
        load_inline({"seats": {"one": {}}, "phases": [phase], "verdict": {"from": "say"}})

"""Whether a local model is small, and how much context it gets."""

import shutil
from contextlib import aclosing

import pytest

from runtime.models.providers.local import LocalProvider, sizing
from runtime.models.providers.local.download import model_path
from runtime.models.providers.local.messages import Ready
from runtime.models.registry import SMALLEST_LOCAL
from runtime.values.calls import Block, Request, Shape
from runtime.values.text import EMPTY, Text

GIB = 2**30
EIGHT_BILLION = Ready(131_072, 8 * 10**9, weight_bytes=5 * GIB, token_bytes=196_608)


@pytest.mark.parametrize(
    ("model", "memory", "expected"),
    [
        (Ready(32_768, 10**9, GIB, 50_000), 64, (8192, True)),
        (Ready(2048, 10**9, GIB), 64, (2048, True)),
        (EIGHT_BILLION, 8, (8192, False)),
        (EIGHT_BILLION, 16, (16_384, False)),
        (EIGHT_BILLION, 128, (131_072, False)),
        (Ready(131_072, 8 * 10**9, 5 * GIB), 128, (8192, False)),
    ],
)
def test_the_model_and_the_memory_decide(model, memory, expected):
    profile = sizing.profile_for(model, memory * GIB)
    assert (profile.context, profile.small) == expected


class Unwatched:
    def __getattr__(self, name):
        return lambda *_: None


@pytest.mark.slow
@pytest.mark.xdist_group("embedded")
async def test_a_larger_model_is_loaded_with_its_own_context(tmp_path, monkeypatch):
    """The smallest model stands in, with a longer context written into its file."""
    from gguf import GGUFReader

    async with aclosing(LocalProvider(SMALLEST_LOCAL)) as original:
        assert (await original.profile()).small
    path = shutil.copy(model_path(SMALLEST_LOCAL), tmp_path / "long.gguf")
    field = GGUFReader(path, "r+").fields["llama.context_length"]
    field.parts[field.data[0]][0] = 16_384
    monkeypatch.setattr(sizing, "SMALL_BELOW", 10**8)
    async with aclosing(LocalProvider(str(path))) as provider:
        profile = await provider.profile()
        assert (profile.context, profile.small) == (16_384, False)
        request = Request(EMPTY, (Block(EMPTY, Text("Say hello.")),), shape=Shape((1, 4)))
        assert (await provider.complete(request, Unwatched())).stop == "end"

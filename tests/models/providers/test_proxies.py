import pytest

from runtime.models.pool import Models
from runtime.settings import Settings
from tests.support.calls import Run
from tests.support.fake_providers import fake_for, serving


@pytest.mark.parametrize("spec", ["anthropic:claude-sonnet-5-6", "deepseek:deepseek-flash"])
@pytest.mark.parametrize("scheme", ["socks", "socks5"])
async def test_a_proxy_that_the_server_is_exempt_from_is_left_alone(
    nursery, monkeypatch, spec, scheme
):
    prefix = spec.partition(":")[0]
    with serving(prefix, fake_for(prefix), monkeypatch), fake_for("anthropic").serve() as other:
        for name, value in {
            "all_proxy": other.replace("http", scheme),
            "no_proxy": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        async with Models(Settings()) as models:
            answer = await Run(nursery, models).call(spec=spec)
    assert answer.reply.text

"""A debate's size and price, with no model called, loaded or downloaded."""

import trio
from msgspec.structs import asdict

from runtime.cli.flags import Given, configure_logs, options_from, settings_from
from runtime.cli.session.preflight import about_brief, about_cost, notices, read
from runtime.cli.terminal import say, say_json, tell
from runtime.engine.estimate import estimate
from runtime.engine.inputs import Inputs
from runtime.engine.manager import open_manager
from runtime.models.pool import Models
from runtime.models.registry import PROVIDERS
from runtime.models.spec import DEFAULT_DEBATER, DEFAULT_LEAD, parse_spec
from runtime.values.calls import Profile
from runtime.values.setup import Setup


class _Assumed(Models):
    """Assumes what it would take a download or a key to learn."""

    async def profile(self, spec: str) -> Profile:
        parsed = parse_spec(spec)
        return PROVIDERS[parsed.kind].assume(parsed, self.settings) or await super().profile(spec)


def dry_run(protocol: str, given: Given) -> None:
    configure_logs(given)
    options, models = options_from(given), _Assumed(settings_from(given))

    async def prepare() -> tuple[Inputs, Setup]:
        async with open_manager(models) as manager:
            inputs = await read(manager, protocol, options)
            return inputs, await manager.prepare(inputs, options, _embedded_model)

    inputs, setup = trio.run(prepare)
    expected = estimate(setup, models)
    if given["as_json"]:
        about = {
            "protocol": inputs.protocol.name,
            "mode": inputs.protocol.mode,
            "question": inputs.brief.question,
            "example": inputs.example,
            "notices": notices(inputs),
            "models": setup.models,
        }
        say_json(about | asdict(expected))
    else:
        say("\n".join((*about_brief(inputs), *about_cost(inputs.protocol, setup, expected))))
        say("This was a dry run: no model was called, and nothing was written.")


def _embedded_model() -> str:
    tell(
        "No model is set up, so this is for the embedded one. To price Claude, with no key, add\n"
        f"  --model {DEFAULT_DEBATER} --lead-model {DEFAULT_LEAD}"
    )
    return "local"

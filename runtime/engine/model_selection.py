"""Which model takes each seat, and which models a run is allowed to call."""

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import cycle
from typing import NamedTuple

from runtime.engine.options import Options, Tuning
from runtime.models.pool import Models
from runtime.models.registry import PROVIDERS, kind_of
from runtime.models.spec import (
    DEFAULT_DEBATER,
    DEFAULT_LEAD,
    agent_name,
    default_models,
    has_anthropic_credentials,
    is_plain,
)
from runtime.protocols.language.schema import Protocol
from runtime.settings import Settings
from runtime.text.names import pick
from runtime.values.errors import InputError, concerning
from runtime.values.setup import LEAD, SYNTHESIZER

NO_MODEL = (
    "There is no model to debate with. Set ANTHROPIC_API_KEY or another provider's key, or "
    "name a model: "
    '"openai:MODEL[@URL]", "command:NAME", or "local" for the small embedded one. '
    "`moot doctor` says which can be used here."
)

_TWO_CLAUDES = {"claude-sonnet": DEFAULT_DEBATER, "claude-opus": DEFAULT_LEAD}
_THIRD_CLAUDE = "anthropic:claude-haiku-5-5"


class ModelSelection(NamedTuple):
    models: dict[str, str]
    agents: dict[str, str]
    """What the lead may assign to the debaters. Empty when there is nothing to choose."""


def by_seat(given: Mapping[str, str], protocol: Protocol) -> dict[str, str]:
    names = (*protocol.seats, LEAD, SYNTHESIZER)
    return {pick(name, names, "seat"): spec for name, spec in given.items()}


def flagged(protocol: Protocol, tuning: Tuning) -> dict[str, str]:
    """The seats whose model the user's flags name. Judges go with the lead."""
    chosen = {
        name: tuning.model if protocol.debates(name) else tuning.lead_model or tuning.model
        for name in (*protocol.seats, LEAD, SYNTHESIZER)
    }
    with concerning("seats"):
        seated = by_seat(tuning.seats, protocol)
    return {name: spec for name, spec in chosen.items() if spec} | seated


def permitted(options: Options, settings: Settings) -> tuple[str, ...]:
    """Every model that the flags or the settings name."""
    named = (*options.named_models, settings.model, settings.lead_model, *settings.allow_models)
    return tuple(dict.fromkeys(filter(None, named)))


def allowed(spec: str, options: Options, models: Models) -> bool:
    """Whether a protocol file or a journal may name this model."""
    return is_plain(spec) or spec in permitted(options, models.settings) or models.plugged(spec)


def require_allowed(spec: str, options: Options, models: Models, source: str) -> None:
    if not allowed(spec, options, models):
        raise InputError(
            f"{source} names the model {spec}, and cannot run a command, load a file or reach an "
            f"address by itself. If you trust it, add --allow-model {spec}. Or choose another "
            "with --model."
        )


def choose(
    protocol: Protocol,
    options: Options,
    models: Models,
    *,
    bundled: bool,
    last_resort: Callable[[], str] | None = None,
) -> ModelSelection:
    """Flags win over settings, settings over the protocol's wishes, and those over any key."""
    settings, chosen = models.settings, flagged(protocol, options.tuning)
    agents = _agents(protocol, options, models, bundled)
    open_seats = [seat for seat in protocol.debaters if seat not in chosen]
    spare = [spec for spec in agents.values() if spec not in chosen.values()]
    chosen |= dict(zip(open_seats, cycle(spare) if len(spare) > 1 else spare, strict=False))
    spare = spare or _agreed(options, models)
    resort = ""
    for name in (*protocol.seats, LEAD, SYNTHESIZER):
        if name in chosen:
            continue
        debates, seat = protocol.debates(name), protocol.seats.get(name)
        if preferred := settings.model if debates else settings.lead_model or settings.model:
            chosen[name] = preferred
        elif seat and seat.model and models.available(seat.model[0]):
            require_allowed(seat.model[0], options, models, f"The protocol {protocol.name}")
            chosen[name] = seat.model[0]
        elif (keyed := default_models()) and (has_anthropic_credentials() or not spare):
            chosen[name] = keyed[0] if debates else keyed[1]
        elif spare or last_resort:
            chosen[name] = resort = resort or (
                last_resort() if last_resort and not spare else spare[0]
            )
        else:
            raise InputError(NO_MODEL)
    free = len(open_seats) == len(protocol.debaters) <= len(agents)
    return ModelSelection(chosen, agents if free else {})


def installed_agents(models: Models) -> list[str]:
    """The coding agents that were found here. None may start before the user permits it."""
    return [spec for spec, kind in PROVIDERS.items() if kind.personal and models.available(spec)]


def would_help(
    agent: str, protocol: Protocol, options: Options, models: Models, *, bundled: bool
) -> bool:
    """Whether permitting it would fill an empty seat, or part sides that would share a model."""

    def lack(options: Options) -> tuple[int, int]:
        chosen = choose(protocol, options, models, bundled=bundled, last_resort=lambda: "").models
        names = {agent_name(chosen[seat]) for seat in protocol.debaters if chosen[seat]}
        shared = len(protocol.debaters) - len(names) if protocol.casting else 0
        return [*chosen.values()].count(""), shared

    return lack(permitting(agent, options)) < lack(options)


def permitting(spec: str, options: Options) -> Options:
    return options.but(allow_models=(*options.permissions.allow_models, spec))


def _agreed(options: Options, models: Models) -> list[str]:
    """The coding agents that the user has permitted without giving them a seat."""
    named = (*options.permissions.allow_models, *models.settings.allow_models)
    personal = (spec for spec in named if (kind := kind_of(spec)) and kind.personal)
    return [spec for spec in personal if models.available(spec)]


def _agents(protocol: Protocol, options: Options, models: Models, bundled: bool) -> dict[str, str]:
    """The different models at hand for a protocol that wants one for each debater."""
    if not protocol.casting or options.tuning.model:
        return {}
    agents = {}
    for name in protocol.casting.strengths:
        spec = f"command:{name}"
        if models.available(spec) and (bundled or allowed(spec, options, models)):
            agents[name] = spec
    for spec in _agreed(options, models):
        agents.setdefault(agent_name(spec), spec)
    if (preferred := models.settings.model) and preferred not in agents.values():
        agents.setdefault(agent_name(preferred), preferred)
    if has_anthropic_credentials():
        agents.setdefault("claude", DEFAULT_DEBATER)
        if len(agents) < len(protocol.debaters):
            others = {n: s for n, s in agents.items() if s not in _TWO_CLAUDES.values()}
            agents = _TWO_CLAUDES | others
        # Only seats that stand for the same item need to differ.
        alike = Counter(protocol.seats[name].subject for name in protocol.debaters)
        if len(agents) < max(alike.values()) and _THIRD_CLAUDE not in agents.values():
            agents["claude-haiku"] = _THIRD_CLAUDE
    return agents

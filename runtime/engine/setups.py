"""From inputs and options to the setup that a run starts or resumes with."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from runtime.engine import model_selection
from runtime.engine.inputs import Inputs, constraints_of
from runtime.engine.options import Options
from runtime.models.pool import Models
from runtime.models.spec import agent_name
from runtime.protocols.checks.builtin import Check, custom_check
from runtime.protocols.language.schema import CUSTOM, Protocol
from runtime.protocols.results.record import Record
from runtime.settings import Settings
from runtime.text.names import pick
from runtime.tools import Tool, Toolbox
from runtime.values.calls import Profile
from runtime.values.errors import InputError
from runtime.values.setup import DEFAULT_BUDGET, LEAD, Setup
from runtime.values.text import Text

MAX_REDOS = 10


def toolbox_for(options: Options, settings: Settings, tools: tuple[Tool, ...] = ()) -> Toolbox:
    root = Path(options.root) if options.root else None
    return Toolbox(root, {**settings.checks, **options.allow_checks}, tools)


async def prepare(
    inputs: Inputs,
    options: Options,
    models: Models,
    toolbox: Toolbox,
    checks: Mapping[str, Check],
    last_resort: Callable[[], str] | None = None,
) -> Setup:
    """A new run's setup. Whatever can be refused is refused here, before any paid call.

    `last_resort` names a model for when there is no other.
    """
    protocol, brief = inputs.protocol, inputs.brief
    if len(brief.documents) < protocol.intake.documents and options.gates in ("auto", None):
        raise InputError(
            f"{protocol.name} debates research, and needs at least {protocol.intake.documents} "
            "document(s). Add them with --doc PATH, or choose another protocol."
        )
    _require_sound(protocol, options, checks)
    cast = model_selection.choose(
        protocol, options, models, bundled=inputs.bundled, last_resort=last_resort
    )
    fallbacks = model_selection.by_seat(options.fallbacks, protocol)
    profiles = await _profiles(models, *cast, fallbacks)
    small_lead = profiles[cast.models[LEAD]].small
    all_small = all(profiles[cast.models[seat]].small for seat in protocol.debaters)
    budget = models.settings.budget
    defaults = Setup(
        protocol=protocol.stored(),
        bundled=inputs.bundled,
        brief=brief,
        models=cast.models,
        names={name: agent_name(spec) for name, spec in cast.models.items()},
        profiles=profiles,
        fallbacks=fallbacks,
        agents=cast.agents,
        screen=not small_lead,
        review=not small_lead,
        audit=protocol.verdict.audit,
        max_redos=0 if all_small else 1,
        budget=DEFAULT_BUDGET if budget is None else budget,
        seed=int.from_bytes(Text(brief.question).digest[:4]),
    )
    return _with_options(defaults, protocol, options, toolbox)


async def amend(
    record: Record,
    options: Options,
    models: Models,
    toolbox: Toolbox,
    checks: Mapping[str, Check],
    protocol: Protocol | None = None,
) -> Setup:
    """The setup with which a run goes on. Commands, endpoints and tools must be granted anew."""
    old, protocol = record.setup, protocol or record.protocol
    _require_sound(protocol, options, checks)
    chosen, agents = model_selection.flagged(protocol, options), old.agents
    inherited = {name: old.models[LEAD] for name in protocol.seats if not protocol.debates(name)}
    inherited = (
        dict.fromkeys(protocol.debaters, old.models[record.protocol.debaters[0]]) | inherited
    )
    cast = inherited | old.models
    if any(map(protocol.debates, chosen)):
        cast, agents = cast | {name: old.model(name, record.assigned) for name in old.models}, {}
    cast |= chosen
    fallbacks = old.fallbacks | model_selection.by_seat(options.fallbacks, protocol)
    setup = _with_options(old, protocol, options, toolbox)
    absent = {*setup.without, *record.state.gone}
    if options.without:
        _require_quorum(protocol, absent)
    called = {name: spec for name, spec in cast.items() if name not in absent}
    for spec in (*called.values(), *agents.values(), *fallbacks.values()):
        model_selection.require_allowed(spec, options, models, "The journal")
    constraints = constraints_of((*old.brief.constraints, *options.constraints))
    return replace(
        setup,
        protocol=protocol.stored(),
        brief=replace(old.brief, constraints=constraints),
        models=cast,
        names={name: agent_name(spec) for name, spec in cast.items()},
        profiles=old.profiles | await _profiles(models, called, agents, fallbacks),
        fallbacks=fallbacks,
        agents=agents,
    )


async def _profiles(models: Models, *casts: Mapping[str, str]) -> dict[str, Profile]:
    specs = dict.fromkeys(spec for cast in casts for spec in cast.values())
    return {spec: await models.profile(spec) for spec in specs}


def _with_options(setup: Setup, protocol: Protocol, options: Options, toolbox: Toolbox) -> Setup:
    names = ("screen", "review", "audit", "max_redos", "budget", "seed")
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    taken_out = (pick(name, protocol.seats, "seat") for name in options.without)
    without = tuple(dict.fromkeys((*setup.without, *taken_out)))
    _require_quorum(protocol, set(without))
    tools = toolbox.specs(has_documents=True)
    return replace(setup, **given, without=without, tools=tools, web_search=options.web_search)


def _require_quorum(protocol: Protocol, absent: set[str]) -> None:
    advice = "Give the seat another model with --seat."
    if len(set(protocol.debaters) - absent) < min(2, len(protocol.debaters)):
        raise InputError(f"A debate needs two debaters. {advice}")
    for phase in protocol.phases:
        if phase.id in protocol.verdict.source and absent.issuperset(phase.speakers):
            raise InputError(f"Nobody would be left to give the verdict in {phase.id}. {advice}")


def _require_sound(protocol: Protocol, options: Options, checks: Mapping[str, Check]) -> None:
    if options.budget is not None and not (math.isfinite(options.budget) and options.budget >= 0):
        raise InputError(f"The budget must be 0 or more US dollars, not {options.budget}.")
    if options.max_redos is not None and not 0 <= options.max_redos <= MAX_REDOS:
        raise InputError(f"The number of redos must be 0 to {MAX_REDOS}, not {options.max_redos}.")
    for name in (name for phase in protocol.phases for name in phase.checks):
        if name.startswith(CUSTOM):
            custom_check(name, checks)

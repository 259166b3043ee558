"""From inputs and options to the setup that a run starts or resumes with."""

import math
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import asdict, replace

from runtime.engine import model_selection
from runtime.engine.inputs import Inputs, constraints_of
from runtime.engine.options import Options, Tuning
from runtime.models.pool import Models
from runtime.models.spec import agent_name
from runtime.protocols.checks.builtin import Check, custom_check
from runtime.protocols.language.schema import CUSTOM, Protocol, restore
from runtime.protocols.results.record import Record
from runtime.settings import Settings
from runtime.text.names import pick
from runtime.tools import Tool, Toolbox
from runtime.values.calls import Profile
from runtime.values.change import Change
from runtime.values.errors import InputError
from runtime.values.setup import DEFAULT_BUDGET, LEAD, Setup
from runtime.values.text import Text

MAX_REDOS = 10


def toolbox_for(
    options: Options, settings: Settings, tools: tuple[Tool, ...] = (), change: Change | None = None
) -> Toolbox:
    permissions = options.permissions
    root = Path(permissions.root) if permissions.root else None
    checks = {**settings.checks, **permissions.allow_checks}
    return Toolbox(root, checks, tools, change, permissions.allow_scripts)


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
    if len(brief.documents) < protocol.intake.documents and options.tuning.gates in ("auto", None):
        raise InputError(
            f"{protocol.name} debates research, and needs at least {protocol.intake.documents} "
            "document(s). Add them with --doc PATH, or choose another protocol.",
            field="documents",
        )
    _require_sound(protocol, options.tuning, checks)
    selection = model_selection.choose(
        protocol, options, models, bundled=inputs.bundled, last_resort=last_resort
    )
    fallbacks = model_selection.by_seat(options.tuning.fallbacks, protocol)
    profiles = await _profiles(models, *selection, fallbacks)
    small_lead = profiles[selection.models[LEAD]].small
    all_small = all(profiles[selection.models[seat]].small for seat in protocol.debaters)
    budget = models.settings.budget
    defaults = Setup(
        protocol=protocol.stored(),
        bundled=inputs.bundled,
        brief=brief,
        models=selection.models,
        names={name: agent_name(spec) for name, spec in selection.models.items()},
        profiles=profiles,
        agents=selection.agents,
        screen=not small_lead and inputs.asked,
        review=protocol.review and not small_lead,
        audit=protocol.verdict.audit,
        max_redos=0 if all_small else 1,
        budget=DEFAULT_BUDGET if budget is None else budget,
        seed=int.from_bytes(Text(brief.question).digest[:4]),
        metadata=dict(inputs.metadata),
        date=datetime.now(UTC).date().isoformat(),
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
    """The setup with which a run goes on. Commands, endpoints and tools need permission anew."""
    # Not the record's own protocol, which lacks the seats that the debate has yet to make.
    old, stored = record.setup, restore(record.setup.protocol)
    protocol = protocol or stored
    _require_sound(protocol, options.tuning, checks)
    chosen, agents = model_selection.flagged(protocol, options.tuning), old.agents
    inherited = {name: old.models[LEAD] for name in protocol.seats if not protocol.debates(name)}
    inherited = dict.fromkeys(protocol.debaters, old.models[stored.debaters[0]]) | inherited
    seated = inherited | old.models
    if any(map(protocol.debates, chosen)):
        seated, agents = (
            seated | {name: old.model(name, record.assigned) for name in old.models},
            {},
        )
    seated |= chosen
    setup = _with_options(old, protocol, options, toolbox)
    absent = {*setup.without, *record.state.gone}
    if options.tuning.without:
        unmade = stored.seats.keys() - record.protocol.seats.keys()
        _require_quorum(protocol, absent | unmade)
    called = {name: spec for name, spec in seated.items() if name not in absent}
    for spec in (*called.values(), *agents.values(), *setup.fallbacks.values()):
        model_selection.require_allowed(spec, options, models, "The journal")
    constraints = constraints_of((*old.brief.constraints, *options.brief.constraints))
    fitted = {spec: profile for spec, profile in old.profiles.items() if profile.speed}
    return replace(
        setup,
        protocol=protocol.stored(),
        brief=replace(old.brief, constraints=constraints),
        models=seated,
        names={name: agent_name(spec) for name, spec in seated.items()},
        profiles=old.profiles | await _profiles(models, called, agents, setup.fallbacks) | fitted,
        agents=agents,
    )


async def _profiles(models: Models, *groups: Mapping[str, str]) -> dict[str, Profile]:
    specs = dict.fromkeys(spec for group in groups for spec in group.values())
    return {spec: await models.profile(spec) for spec in specs}


def _with_options(setup: Setup, protocol: Protocol, options: Options, toolbox: Toolbox) -> Setup:
    tuning = options.tuning
    taken_out = (pick(name, protocol.seats, "seat") for name in tuning.without)
    without = tuple(dict.fromkeys((*setup.without, *taken_out)))
    _require_quorum(protocol, set(without))
    fallbacks = setup.fallbacks | model_selection.by_seat(tuning.fallbacks, protocol)
    changes = {
        name: value
        for name, value in asdict(replace(tuning, without=without, fallbacks=fallbacks)).items()
        if value is not None and name in Setup.__struct_fields__
    }
    tools = toolbox.specs(has_documents=True)
    return replace(setup, **changes, tools=tools, web_search=options.permissions.web_search)


def _require_quorum(protocol: Protocol, absent: set[str]) -> None:
    advice = "Give the seat another model with --seat."
    if len(set(protocol.debaters) - absent) < min(2, len(protocol.debaters)):
        raise InputError(f"A debate needs two debaters. {advice}")
    for phase in protocol.phases:
        if phase.id in protocol.verdict.source and absent.issuperset(phase.speakers):
            raise InputError(f"Nobody would be left to give the verdict in {phase.id}. {advice}")


def _require_sound(protocol: Protocol, tuning: Tuning, checks: Mapping[str, Check]) -> None:
    budget, redos = tuning.budget, tuning.max_redos
    if budget is not None and not (math.isfinite(budget) and budget >= 0):
        raise InputError(f"The budget must be 0 or more US dollars, not {budget}.", field="budget")
    if (deadline := tuning.deadline) is not None and not 0 < deadline < math.inf:
        raise InputError(
            f"The deadline must be more than 0 seconds, not {deadline}.", field="deadline"
        )
    if redos is not None and not 0 <= redos <= MAX_REDOS:
        raise InputError(
            f"The number of redos must be 0 to {MAX_REDOS}, not {redos}.", field="max_redos"
        )
    for name in (name for phase in protocol.phases for name in phase.checks):
        if name.startswith(CUSTOM):
            custom_check(name, checks)

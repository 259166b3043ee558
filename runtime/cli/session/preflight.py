"""What the user is told and asked before a new debate's first paid call."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import trio

from runtime.api.handles import Debate
from runtime.api.loops import TrioHost
from runtime.cli.format.summary import models_of
from runtime.cli.modes import describe, every_mode
from runtime.cli.session import embedded
from runtime.cli.session.keyboard import Keyboard, standard_input, typed_path
from runtime.cli.terminal import command_line, counted, dollars, one_line, shown, tell
from runtime.engine import fitting, model_selection
from runtime.engine.estimate import Estimate, estimate
from runtime.engine.inputs import Inputs
from runtime.engine.manager import Hooks, Manager, require_unused
from runtime.engine.options import Options
from runtime.engine.run_index import WORKSPACES
from runtime.models.dispatch.budget import TOKENS_PER_DOLLAR
from runtime.models.pool import Models
from runtime.protocols.language.instructions import unfilled
from runtime.protocols.language.loading import BUNDLED, load
from runtime.protocols.language.schema import Protocol
from runtime.system.logs import log
from runtime.values.errors import InputError
from runtime.values.setup import HOST, SYNTHESIZER, Setup

_BETTER = """\
For advice that you can use, choose a larger model:
  Your subscription        --model claude-code, or --model codex
  Claude                   set ANTHROPIC_API_KEY
  OpenAI, Ollama, vLLM     --model openai:MODEL[@URL]
  An agent's command line  --model command:NAME"""


class Preflight:
    def __init__(self, protocol: str, given: dict[str, Any]) -> None:
        self._protocol, self._given = protocol, given
        self._keyboard = Keyboard(given)
        self._last_resort = ""

    async def begin(self, manager: Manager, options: Options, hooks: Hooks) -> Debate:
        if out := options.output.out:
            require_unused(out)
        asking = self._keyboard.attended and options.tuning.gates == "ask"
        if asking and not options.brief.mode:
            options = options.but(mode=await self._choose_mode())
        inputs = await read(manager, self._protocol, options)
        if inputs.repository:  # The line that resumes the run, and a host's replies, need it too.
            self._given["root"] = inputs.repository
        self._tell(*about_brief(inputs))
        if asking:
            options = await self._offer_agents(inputs, options, manager.models)
        setup = await manager.prepare(inputs, options, lambda: self._embedded_model(manager.models))
        if self._last_resort:
            setup = await fitting.fit(setup, self._last_resort, embedded.CANDIDATES, manager.models)
        self._tell(*about_cost(inputs.protocol, setup, estimate(setup, manager.models)))
        if asking and not out:
            options = options.but(out=await self._choose_folder(inputs.home / WORKSPACES))
        # Once a journal exists, the user must hear how to resume it.
        with trio.CancelScope(shield=True):
            debate = Debate(await manager.start(inputs, setup, options, hooks), TrioHost())
        self._tell(f"Folder: {shown(debate.folder)}\n")
        return debate

    def _tell(self, *lines: str) -> None:
        for line in lines:
            if self._given["log_json"]:
                log.info(line.strip())
            else:
                tell(line)

    async def _line(self, prompt: str) -> str:
        try:
            return await self._keyboard.line(prompt)
        except EOFError:
            raise InputError("No answer came. Add --yes to take the defaults.") from None

    async def _choose_mode(self) -> str | None:
        values = self._given["parameters"]
        default = load(self._protocol, None, values)
        if not (default.ask_mode and len(default.modes) > 1):
            return None
        answers = {"": default.mode}
        for number, each in enumerate(every_mode(self._protocol, default, values), 1):
            tell(f"  {number}. {describe(each)}")
            answers |= {str(number): each.mode, each.mode.casefold(): each.mode}
        prompt = f"Which mode? [{default.mode}]"
        while (answer := (await self._line(prompt)).casefold()) not in answers:
            tell("Type a number or a name from the list.")
        return answers[answer]

    async def _offer_agents(self, inputs: Inputs, options: Options, models: Models) -> Options:
        """Only a yes permits one: it spends the allowance of the user's plan."""
        for agent in model_selection.installed_agents(models):
            if model_selection.would_help(
                agent, inputs.protocol, options, models, bundled=inputs.bundled
            ):
                self._keyboard.forget()
                question = f"Use {agent}, which is installed here, under your own login? [y/N]"
                if (await self._line(question)).casefold() in ("y", "yes"):
                    options = model_selection.permitting(agent, options)
        return options

    async def _choose_folder(self, parent: Path) -> Path | None:
        self._keyboard.forget()
        tell(f"The workspace will be a new folder in {shown(parent)}/")
        while True:
            answer = await self._line("Enter starts the debate; or type another folder:")
            if answer.casefold() in ("", "y", "yes"):
                return None
            if answer.casefold() in ("n", "no", "q"):
                raise InputError("The debate was not started.")
            try:
                require_unused(folder := typed_path(answer))
            except InputError as error:
                tell(str(error))
            else:
                return folder

    def _embedded_model(self, models: Models) -> str:
        from runtime.models.providers import local

        for agent in model_selection.installed_agents(models):
            self._tell(f"{agent} is installed here. To debate under its login: --model {agent}")
        if not local.is_installed():
            raise InputError(
                f"No model is set up. {_BETTER}\n"
                f"Or, to watch the process on a small embedded model, install it:\n{_install()}"
            )
        self._tell("No model is set up, so an embedded one takes every seat.")
        self._tell("Its size is chosen by this machine's speed. It is downloaded once: up to 1 GB.")
        self._tell(_BETTER)
        self._last_resort = embedded.first_to_time()
        return self._last_resort


def _install() -> str:
    clone = BUNDLED.parent
    source = str(clone) if (clone / "pyproject.toml").is_file() else "moot-runtime"
    return command_line([sys.executable, "-m", "pip", "install", f"{source}[local]"])


async def read(manager: Manager, protocol: str, options: Options) -> Inputs:
    if "-" in options.brief.documents and sys.stdin.isatty():
        tell("Type or paste the document, then press Ctrl-D on a line of its own.")
    return await manager.read(protocol, options, stdin=standard_input(buffered=True))


def notices(inputs: Inputs) -> list[str]:
    documents = inputs.brief.documents
    return [*inputs.brief.notices, *(f"{d.name}: {n}" for d in documents for n in d.notices)]


def about_brief(inputs: Inputs) -> Iterator[str]:
    protocol, brief = inputs.protocol, inputs.brief
    if inputs.example:
        yield f"No question was given, so this is the example of {protocol.name}."
    yield f"Protocol: {protocol.name}" + (f", in the mode {protocol.mode}" if protocol.mode else "")
    yield f"Question: {one_line(brief.question, 300)}"
    if change := brief.change:
        yield f"Change: {one_line(change.title, 200)} ({counted(len(change.files), 'file')})"
    if documents := brief.documents:
        names = ", ".join(document.name for document in documents[:6])
        more = f" and {len(documents) - 6:,} more" if len(documents) > 6 else ""
        tokens = counted(sum(document.text.tokens for document in documents), "token")
        yield f"Documents: {names}{more} (about {tokens})"
    yield from (f"Notice: {notice}" for notice in notices(inputs))
    yield from (f"Warning: {warning}" for warning in unfilled(protocol))


def about_cost(protocol: Protocol, setup: Setup, expected: Estimate) -> Iterator[str]:
    speakers = {name for phase in protocol.phases for name in phase.speakers}
    seated = {s: m for s, m in setup.models.items() if s in speakers or s != SYNTHESIZER}
    yield f"Models: {models_of({protocol.title(seat): model for seat, model in seated.items()})}"
    if any(profile.small for profile in setup.profiles.values()):
        yield "Warning: A small model shows how the process works. Do not trust its advice."
    for spec in (spec for spec, profile in setup.profiles.items() if profile.unlisted):
        yield f"Warning: {spec} is not on its server's list of models. Check its name."
    yield from _without_tools(protocol, setup)
    yield from embedded.about_fit(setup)
    yield f"Estimate: {expected}."
    budget = dollars(setup.budget)
    if expected.cost is None:
        cap = round(setup.budget * TOKENS_PER_DOLLAR)
        yield f"Budget: {budget}, which caps models without a price at {cap:,} tokens."
    elif expected.shortfall:
        yield f"Budget: {budget}. That is not enough: the run pauses before its first call."
    elif expected.cost[1] > setup.budget:
        yield f"Budget: {budget}. That may not be enough: the run pauses rather than pass it."
    elif expected.cost[1]:
        yield f"Budget: {budget}."


def _without_tools(protocol: Protocol, setup: Setup) -> Iterator[str]:
    """A notice for each model that cannot use what the user has permitted its seat."""
    permitted = {tool.group for tool in setup.tools} & {"files", "checks"}
    seats = (name for name, seat in protocol.seats.items() if permitted & set(seat.tools))
    for spec in dict.fromkeys(setup.models[name] for name in seats):
        if setup.profiles[spec].tools or spec == HOST:  # A host's workers have their own.
            continue
        if setup.brief.change:
            yield f"Notice: {spec} cannot call tools. Of your files, it sees only the diff."
        else:
            yield (
                f"Notice: {spec} cannot call tools. It runs no checks, and sees of your files only "
                "the passages that best match the question."
            )

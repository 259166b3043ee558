"""One debate at the command line, from its first line to its exit code."""

import json
import os
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import NoReturn

import click
import trio

from runtime.api.handles import Debate, RunResult
from runtime.cli import BAD_INPUT, FAILED, INTERRUPTED
from runtime.cli.flags import Given, configure_logs, options_from, settings_from
from runtime.cli.format.repository import hand_off
from runtime.cli.format.resume_line import resume_line
from runtime.cli.format.summary import show_summary
from runtime.cli.format.tasks import overview
from runtime.cli.host_flags import forget_flags, keep_flags
from runtime.cli.host_run import HostRun
from runtime.cli.session.gate_prompt import GatePrompt, show_gate
from runtime.cli.session.keyboard import Keyboard
from runtime.cli.session.progress import ProgressDisplay
from runtime.cli.terminal import (
    command_line,
    complain,
    console,
    drop_stdout,
    program,
    say_json,
    tell,
)
from runtime.engine.manager import Hooks, Manager, open_manager
from runtime.engine.options import Options
from runtime.journal.setups import Setups
from runtime.models.pool import Models
from runtime.system.background import in_background
from runtime.values.errors import InputError, MootError
from runtime.values.gates import Answer, Gate
from runtime.values.result import FINAL

Begin = Callable[[Manager, Options, Hooks], Awaitable[Debate]]

EXIT_CODES = {
    "complete": 0,
    "failed": FAILED,
    "declined": BAD_INPUT,
    "paused": 3,
    "degraded": 4,
    "cancelled": INTERRUPTED,
}

_VERDICT_FAILS = 5
_FRAME = 0.1
_PATIENCE = 2
"""Seconds in which a second signal is ignored: a wrapper may pass on the one that we both got."""


def run_session(given: Given, begin: Begin) -> NoReturn:
    """Show the debate that `begin` starts, put its gates to the user, and exit with its code."""
    configure_logs(given)
    sys.exit(_Session(given).run(begin))


def _exit_code(result: RunResult) -> int:
    return _VERDICT_FAILS if result.verdict and result.verdict.fails else EXIT_CODES[result.status]


class _Session:
    def __init__(self, given: Given) -> None:
        self._given, self._keyboard = given, Keyboard(given)
        self._options = options_from(given)
        if self._keyboard.attended and not self._options.tuning.gates:
            self._options = self._options.but(gates="ask")
        self._stderr = console(stderr=True)
        self._progress = ProgressDisplay(self._stderr, silent=bool(given.get("log_json")))
        self._models = Models(settings_from(given), on_download=self._progress.download)
        self._beginning = trio.CancelScope()
        self._debate: Debate | None = None

    def run(self, begin: Begin) -> int:
        result: RunResult | None = None
        try:
            result = trio.run(self._hold, begin)
            code = self._conclude(result) if result else INTERRUPTED
        except MootError as error:
            if isinstance(error, InputError) and not self._debate:
                raise
            complain(str(error))
            code = BAD_INPUT if isinstance(error, InputError) and result else FAILED
        if result and result.cause == "host" and code == EXIT_CODES["paused"]:
            tell(f"Give each seat a worker of its own.\n{overview(HostRun(str(result.folder)))}")
        elif code in (FAILED, INTERRUPTED) or not (result and result.status in FINAL):
            self._say_how_to_go_on(result.cause if result else "")
        return code

    async def _hold(self, begin: Begin) -> RunResult | None:
        """None when a signal came before the debate began."""
        hooks = Hooks(
            on_gate=self._ask if self._options.tuning.gates == "ask" else None,
            on_text=self._progress.stream if self._stderr.is_terminal else None,
        )
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            async with in_background(partial(self._obey, signals)):
                try:
                    async with open_manager(self._models) as manager:
                        with self._beginning:
                            self._debate = await begin(manager, self._options, hooks)
                        return await self._watch(self._debate) if self._debate else None
                finally:
                    self._progress.clear()

    async def _watch(self, debate: Debate) -> RunResult:
        if self._beginning.cancel_called:
            debate.cancel()
        if Setups(debate.history())[-1].has_host_seats:
            self._keep_flags(debate)
        self._progress.follow(debate)
        while True:
            try:
                with trio.move_on_after(_FRAME):
                    return await debate.wait()
            finally:
                self._progress.update()

    def _keep_flags(self, debate: Debate) -> None:
        options = self._options
        chosen = {"gates": options.tuning.gates, "allow_models": options.named_models}
        try:
            keep_flags(debate.folder, debate.id, {**self._given, **chosen})
        except MootError as error:
            complain(f"{error} Until then, replies go on with no permissions, and pause at gates.")

    async def _obey(self, signals: AsyncIterator[int]) -> None:
        first = None
        async for _ in signals:
            if first is None:
                first = trio.current_time()
                self._beginning.cancel()
                if self._debate:
                    self._debate.cancel()
            elif trio.current_time() - first > _PATIENCE:
                self._progress.clear()
                self._say_how_to_go_on("")
                os._exit(INTERRUPTED)

    async def _ask(self, gate: Gate) -> Answer | None:
        with self._progress.held():
            try:
                return await GatePrompt(gate, self._stderr, self._keyboard).hold()
            finally:
                tell()

    def _conclude(self, result: RunResult) -> int:
        assert self._debate
        folder, as_json = result.folder, self._given.get("as_json")
        if result.status in FINAL and any(flag.kind == "host" for flag in result.flags):
            forget_flags(folder, result.id)
        try:
            if as_json:
                say_json(json.loads(result.to_json()))
            if result.cause != "host" and not (as_json and self._given.get("log_json")):
                screen = self._stderr if as_json else console()
                show_summary(screen, result, folder, answer=not as_json)
            sys.stdout.flush()
        except OSError as error:
            # The run folder has it all, and the exports and the exit code are still due.
            drop_stdout()
            if not isinstance(error, BrokenPipeError):
                complain(f"Cannot write to standard output: {error.strerror}.")
                return _exit_code(result) or FAILED
        if result.gate and not (self._keyboard.attended and self._options.tuning.gates == "ask"):
            show_gate(self._stderr, result.gate, result.gate.default)
            takes = ", ".join(("approve", "note", *result.gate.offers))
            tell(f"\nPaused at this gate. The answer {{}} goes on as proposed. Its keys: {takes}.")
        elif result.gate:
            tell(f"\nPaused at the gate {result.gate.id}. Leave out --answer to be asked again.")
        elif result.reason:
            tell(f"\n{result.status.capitalize()}: {result.reason}")
        hand_off(folder, result, self._options.output, bool(self._given.get("strict")))
        return _exit_code(result)

    def _say_how_to_go_on(self, cause: str) -> None:
        if debate := self._debate:
            setup = Setups(debate.history())[-1]
            line = resume_line(debate.folder, setup, cause, self._given, self._models)
            tell(f"To resume:\n{line}")
        else:
            line = f"{program()} {command_line(click.get_current_context().obj)}"
            tell(f"\nThe debate did not start. To try again:\n{line}")

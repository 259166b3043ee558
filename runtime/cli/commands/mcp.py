"""`moot mcp`: serve debates to the agent that started this process."""

import fcntl
import gc
import signal
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

import click

from runtime.cli import flags
from runtime.values.errors import InputError


@click.command("mcp")
@click.option(
    "--store",
    type=flags.PATH,
    metavar="DIR",
    help="Where debates are kept. Default: under your data folder.",
)
@click.option(
    "--allow-protocol",
    "allow_protocols",
    metavar="PROTOCOL",
    multiple=True,
    help="Offer only these: a file, a bundled name, or `bundled` for all of those.",
)
@flags.model_flags
@flags.tool_flags
@flags.log_flags
def command(store: Path | None, **given: Any) -> None:
    """Serve debates to an agent over MCP, on standard input and output.

    The agent can name documents by their path under --root, and can only lower --budget.
    With no model set up, its own workers play the seats.
    """
    if not find_spec("mcp"):
        raise InputError(
            "This command needs the `mcp` extra, which is not installed. "
            'In a clone of Moot, run: pip install ".[mcp]"'
        )
    import trio

    flags.configure_logs(given)
    with nullcontext(store) if store else _free_store() as folder:
        trio.run(_serve, folder.absolute(), given)


async def _serve(store: Path, given: flags.Given) -> None:
    with _uncollected():
        import trio

        from runtime.engine.manager import open_manager
        from runtime.engine.model_selection import permitting
        from runtime.models.pool import Models
        from runtime.service.admission import Admission
        from runtime.service.folder_store import open_local_backend
        from runtime.service.mcp import serve_stdio
        from runtime.system.background import until
        from runtime.values.setup import HOST

    operator, protocols = flags.options_from(given), given["allow_protocols"]
    operator = permitting(HOST, operator)
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with open_manager(Models(flags.settings_from(given))) as manager:
            admission = Admission(manager, operator, protocols)
            if not admission.usual_models():
                operator = operator.but(model=HOST)
                admission = Admission(manager, operator, protocols)
            # Hosts give a server seconds to start, so a provider's SDK waits for the first debate.
            admission.check_offline()
            async with (
                open_local_backend(manager, store, operator) as backend,
                until(signals.__anext__),
            ):
                await serve_stdio(backend, admission, store)


@contextmanager
def _uncollected() -> Iterator[None]:
    """What is imported stays for good, so searching it for garbage would only delay the start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _free_store() -> Iterator[Path]:
    """The first default store that no other server has, since each client window starts one."""
    import platformdirs

    home = platformdirs.user_data_path("moot") / "mcp"
    for number in count(1):
        try:
            home.mkdir(parents=True, exist_ok=True)
            lock = (home / f".{number}.lock").open("ab")
        except OSError as error:
            raise InputError(
                f"Cannot keep debates in {home}: {error.strerror}. Name a folder with --store."
            ) from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield home / str(number)
            return

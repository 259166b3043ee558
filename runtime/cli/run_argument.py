"""The RUN argument: a run folder, `last`, or the start of an id, here or in a store."""

import time
from collections.abc import Iterator
from pathlib import Path

import click

from runtime.cli.flags import Given, together
from runtime.cli.terminal import shown, tell
from runtime.engine.run_index import locate, remember
from runtime.engine.saved import SavedRun, decode_saved, read_saved
from runtime.journal.codec import Codec
from runtime.journal.events import Event, RunClosed
from runtime.journal.reading import JOURNAL, read_lines, run_folder
from runtime.values.errors import InputError, JournalError

_POLL_SECONDS = 0.25


def located(run: str, store: str | None = None) -> str:
    """The run's folder, or its whole id in `store`."""
    if store:
        from runtime.cluster.postgres.connection import run_named

        return run_named(store, run)
    folder = locate(run)
    return run if folder == Path(run) else shown(folder)


def _located(context: click.Context, _: click.Parameter, run: str) -> str:
    return located(run, context.params.get("store"))


store_option = click.option(
    "--store", metavar="postgresql://…", is_eager=True, help="Read the run from this store."
)
folder_argument = click.argument("run", callback=_located)
run_argument = together(folder_argument, store_option)
"""Adds `run` and `store` to what a command is given."""


def read_run(given: Given, *, salvage: bool = False) -> SavedRun:
    """The run as it stands. What is left out gets a notice."""
    if given.get("store"):
        saved = decode_saved(_name(given), _stored_lines(given), salvage=salvage)
    else:
        saved = read_saved(Path(given["run"]), salvage=salvage)
    if saved.folder:
        remember(saved.folder, saved.events)
    if saved.notice:
        tell(saved.notice)
    return saved


def follow_run(given: Given) -> Iterator[list[Event]]:
    """The events so far, and then each new batch, until the run ends or pauses."""
    folder = None if given.get("store") else run_folder(Path(given["run"]))
    codec = Codec(str(folder / JOURNAL) if folder else _name(given))
    count = offset = 0
    while True:
        lines = read_lines(folder, offset)[0] if folder else _stored_lines(given, count)
        count += len(lines)
        offset += sum(len(line) + 1 for line in lines)
        try:
            batch = codec.decode(lines)
        except JournalError as error:
            raise InputError(str(error)) from None
        if batch:
            yield batch
            if isinstance(batch[-1], RunClosed):
                return
        time.sleep(_POLL_SECONDS)


def _name(given: Given) -> str:
    return f"The stored run {given['run']}"


def _stored_lines(given: Given, after: int = 0) -> list[bytes]:
    from runtime.cluster.postgres.connection import read_lines

    return read_lines(given["store"], given["run"], after)

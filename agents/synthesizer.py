"""The actor that speaks like any seat, and writes the workspace once no debater is alive."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, Protocol

from runtime.agents.debater import Debater
from runtime.values.errors import MootError
from runtime.values.result import Result


class Rendered(NamedTuple):
    result: Result
    files: Mapping[str, bytes]


class WorkspaceWriter(Protocol):
    """Where a workspace goes."""

    async def write(self, render: Callable[[], Rendered], earlier: Collection[str]) -> Rendered:
        """Write each rendered file whole, and remove the `earlier` ones that it no longer has."""


class Write(NamedTuple):
    writer: WorkspaceWriter
    render: Callable[[], Rendered]
    earlier: Collection[str]


class Synthesizer(Debater):
    async def receive(self, message: object) -> object:
        if not isinstance(message, Write):
            return await super().receive(message)
        try:
            return await message.writer.write(message.render, message.earlier)
        except MootError as error:
            return error

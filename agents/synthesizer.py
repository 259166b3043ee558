"""The actor that writes the workspace, once no debater is alive.

While it judges or synthesizes, the synthesizer holds a seat like any other.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from runtime.actors import Actor
from runtime.journal.events import Concluded, Event, FileWritten
from runtime.journal.journal import Journal
from runtime.values.errors import MootError
from runtime.values.result import Result


class Rendered(NamedTuple):
    result: Result
    files: Mapping[str, bytes]


Renderer = Callable[[Sequence[Event]], Rendered]


class WorkspaceWriter(Protocol):
    """Where a workspace goes."""

    async def write(self, render: Callable[[], Rendered], earlier: Collection[str]) -> Rendered:
        """Write each rendered file whole, and remove the `earlier` ones that it no longer has."""


class Synthesizer(Actor[Concluded]):
    def __init__(self, journal: Journal, renderer: Renderer, writer: WorkspaceWriter) -> None:
        self._journal, self._renderer, self._writer = journal, renderer, writer

    async def receive(self, message: Concluded) -> Result | MootError:
        events = self._journal.events[: message.seq]
        earlier = {event.path for event in events if isinstance(event, FileWritten)}
        try:
            rendered = await self._writer.write(partial(self._renderer, events), earlier)
            for path, content in rendered.files.items():
                self._journal.append(FileWritten(path=path, size=len(content)))
        except MootError as error:
            return error
        return rendered.result

"""The result and the light events of each stopped run, so that reading them loads no journal.

They are derived from the journal, and stand only while the run and Moot's version are unchanged.
"""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from runtime import __version__
from runtime.cluster.postgres.connection import RUN_ID
from runtime.cluster.postgres.database import Database
from runtime.journal.events import Event
from runtime.service.backend import Unavailable
from runtime.service.light_events import decode_light, encode_light, weight
from runtime.system.lanes import compute
from runtime.values.result import Result
from runtime.values.text import Text

# The lock keeps the run from being deleted before its summary is in.
_KEEP = """
    INSERT INTO moot.summaries (run, length, status, version, result, events)
    SELECT id, %(length)s, %(status)s, %(version)s, %(result)b, %(events)b
    FROM moot.runs WHERE id = %(id)s FOR KEY SHARE
    ON CONFLICT (run) DO UPDATE SET (length, status, version, result, events) =
        (excluded.length, excluded.status, excluded.version, excluded.result, excluded.events)
"""

_FIND = """
    SELECT CASE WHEN %(events)s THEN events ELSE result END AS part
    FROM moot.summaries JOIN moot.runs USING (length, status)
    WHERE run = id AND id = %(id)s AND version = %(version)s
"""


class Summaries:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def keep(self, id: str, status: str, result: Result, events: Sequence[Event]) -> None:
        light = await compute("summary", weight(events), lambda: encode_light(events))
        with suppress(Unavailable):  # The next reader makes it again.
            await self._database.run(
                _KEEP,
                id=id,
                length=len(events),
                status=status,
                version=__version__,
                result=msgspec.json.encode(result, enc_hook=str),
                events=light,
            )

    async def result(self, id: str) -> Result | None:
        if kept := await self._find(id, events=False):
            return msgspec.json.decode(kept, type=Result, dec_hook=lambda _, text: Text(text))
        return None

    async def events(self, id: str) -> list[Event] | None:
        if kept := await self._find(id, events=True):
            return await compute("summary", len(kept), lambda: decode_light(kept))
        return None

    async def _find(self, id: str, *, events: bool) -> bytes:
        if not RUN_ID.fullmatch(id):
            return b""
        rows = await self._database.run(_FIND, id=id, events=events, version=__version__)
        return bytes(rows[0].part) if rows else b""

"""A call to the host, which is journalled for its workers instead of being sent."""

from typing import TYPE_CHECKING

from runtime.journal.events import CallParked
from runtime.journal.journal import Journal
from runtime.values.calls import Request
from runtime.values.errors import Suspended
from runtime.values.setup import HOST
from runtime.values.text import Text

if TYPE_CHECKING:
    from runtime.models.dispatch.calls import Call


def park(journal: Journal, call: "Call", request: Request) -> Suspended:
    """Journal the request for the host, again only if a resume has changed it."""
    earlier = [e for e in journal.events if isinstance(e, CallParked) and e.call == call.key]
    if not earlier or earlier[-1].request.digest != request.digest:
        # Not a counter, so that a slip in an id names no other request.
        code = Text(f"{call.key} {request.digest} {len(earlier)}").digest.hex()[:8]
        journal.append(
            CallParked(
                key=f"{call.seat}-{code}",
                call=call.key,
                phase=call.phase,
                seat=call.seat,
                purpose=call.purpose,
                model=HOST,
                request=request,
                memory=call.memory,
                reads_files=call.reads_files,
            )
        )
    return Suspended("host", "The run waits for the host's workers to reply.")

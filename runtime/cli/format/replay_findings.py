"""How a replay differed from its journal, in words."""

from collections.abc import Iterator

from runtime.cli.format.exchanges import request_text, unified
from runtime.cli.terminal import counted, shown
from runtime.engine.replay import Replay
from runtime.models.dispatch.calls import Mismatch

_LISTED = 5


def findings(replayed: Replay) -> Iterator[str]:
    cause = f"the prompts of {shown(replayed.protocol)}" if replayed.protocol else "this release"
    if mismatches := replayed.mismatches:
        first = mismatches[0].recorded
        yield (
            f"With {cause}, {counted(len(mismatches), 'recorded request')} would differ. "
            f"The first is {first.key} (event {first.seq}):"
        )
        yield request_diff(mismatches[0])
    if unreached := [call.key for call in replayed.unreached]:
        more = f" and {len(unreached) - _LISTED} more" if len(unreached) > _LISTED else ""
        yield (
            f"With {cause}, the actors never came to {counted(len(unreached), 'recorded call')}: "
            f"{', '.join(unreached[:_LISTED])}{more}."
        )
    if end := replayed.strayed:
        yield f"With {cause}, the debate ends otherwise, as {end.status}. {end.reason}".strip()


def request_diff(mismatch: Mismatch) -> str:
    texts = request_text(mismatch.recorded.request), request_text(mismatch.request)
    return unified(*texts, ("recorded", "now")) or "(The words are the same; their blocks differ.)"

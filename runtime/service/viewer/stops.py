"""Why a debate has stopped short, and what someone with only the page can do about it."""

from msgspec import Struct

from runtime.service.advice import without_flags
from runtime.values.result import Result


class Stop(Struct, frozen=True):
    label: str
    reason: str
    advice: str = ""


_OPERATOR = "Keys and models are set by whoever runs this server, so you may have to ask them."
_BY_CAUSE = {
    "budget": ("budget spent", "To go on, give it a higher budget."),
    "provider": ("model failed", _OPERATOR),
    "worker": ("cannot run here", _OPERATOR),
    "deadline": ("deadline reached", ""),
    "host": (
        "waiting for host workers",
        "This server writes none of those turns. The coding agent that hosts the debate takes them "
        "over MCP, and the debate goes on as its replies arrive.",
    ),
}


def stop_of(result: Result) -> Stop | None:
    """None while it is under way, and once it has run its course."""
    if result.gate:
        return Stop("needs your answer", result.gate.question.partition("\n")[0])
    if result.status not in ("paused", "failed", "cancelled", "declined"):
        return None
    label, advice = _BY_CAUSE.get(result.cause, (result.status, ""))
    return Stop(label, without_flags(result.reason), advice)

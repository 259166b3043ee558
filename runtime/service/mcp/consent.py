"""Consent, asked of the user by the client itself, so that the calling model cannot give it."""

from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp_types.version import is_version_at_least

from runtime.service.backend import Conflict
from runtime.values.gates import Gate

_ASKS_BY_RETRY = "2026-07-28"
"""From this revision on, the server returns its question and the client calls again."""

_FORM: dict[str, Any] = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Go on with the debate"}},
    "required": ["approve"],
}
_UNANSWERED = "The user did not answer, so the gate is still open. Ask them before you try again."


async def ask(
    context: ServerRequestContext[Any], call: types.CallToolRequestParams, debate: str, gate: Gate
) -> bool | types.InputRequiredResult:
    """Whether the user consents, or the reply that makes the client ask them.

    Where the client cannot ask, the calling model's word has to do.
    """
    session = context.session
    if not _shows_forms(session.client_capabilities):
        return True
    message = "\n\n".join(filter(None, (gate.question, gate.warning)))
    if is_version_at_least(session.protocol_version, _ASKS_BY_RETRY):
        key = f"{debate}/{gate.id}"
        if (reply := (call.input_responses or {}).get(key)) is None:
            form = types.ElicitRequestFormParams(message=message, requested_schema=_FORM)
            return types.InputRequiredResult(input_requests={key: types.ElicitRequest(params=form)})
    else:
        try:
            reply = await session.elicit_form(message, _FORM, context.request_id)
        except MCPError as error:
            raise Conflict(f"{_UNANSWERED} The client said: {error}") from None
    if not isinstance(reply, types.ElicitResult) or reply.action == "cancel":
        raise Conflict(_UNANSWERED)
    return reply.action == "accept" and (reply.content or {}).get("approve") is True


def _shows_forms(client: types.ClientCapabilities | None) -> bool:
    modes = client.elicitation if client else None
    # A client from before there were modes names none, and means forms.
    return modes is not None and (modes.form is not None or modes.url is None)

"""A model's server: where it is, which key it gets, and what its failures mean."""

import contextlib
import math
import os
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec
from msgspec import Struct

from runtime.models.provider import OVER_RATE_ADVICE, Partial, ProviderError
from runtime.models.spec import is_base_url
from runtime.system.secrets import scrub
from runtime.values.calls import Usage

_SPENT = ("enforced_spend_limit_reached", "insufficient_quota", "credit balance is too low")
_USER_LIMIT = "specified API usage limits"
_OVER_RATE = "Request too large for"
_POLICY = re.compile(r"content_filter|invalid_prompt|\w+_policy(_violation)?")
# Gemini and xAI answer a wrong key with a 400.
_WRONG_KEY = re.compile(r"API_KEY_INVALID|pass a valid API key|Incorrect API key")
_GARBLED = ("tool_use_failed", "json_validate_failed")
_TOO_LONG = ("prompt is too long", "context_length", "context length", "exceed_context_size")
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
    # The Responses API gives a code and no type.
    "rate_limit_exceeded": 429,
    "context_length_exceeded": 400,
    "data_residency_mismatch": 400,
    # Bedrock's InvokeModel route.
    "throttlingException": 429,
    "validationException": 400,
}
_GATEWAY_TIMEOUTS = (504, 524)
_LONGEST_DETAIL = 400


class Rejected(ProviderError):
    """The server turned the request away for what it holds. `said` is the server's own account."""

    said = ""


class Garbled(ProviderError):
    """The model answered, but not in a form that its server could parse. Groq makes it a 400."""


class Server(Struct, frozen=True):
    """One model at one base URL, which is empty when a cloud's SDK works it out.

    `key_env` names the key's variable, and is empty if there is none.
    """

    model: str
    url: str
    key_env: str
    provider: str

    def key(self, *, required: bool) -> str:
        key = os.environ.get(self.key_env, "").strip()
        if required and not key:
            raise self.error(f"needs a key. Set {self.key_env}.")
        if not (key.isascii() and key.isprintable()):
            raise self.error(f"cannot use {self.key_env}: it has stray characters. Set it again.")
        return key

    def error(self, what: str, **details: Any) -> ProviderError:
        return ProviderError(self.says(what), **details)

    def says(self, what: str) -> str:
        message = f"{self.model} at {self.url or self.provider} {what}"
        return scrub(message, [os.environ.get(self.key_env, "")])

    def broken(self, what: str) -> ProviderError:
        """The request went out and may have been billed, but no whole reply came back."""
        advice = "If this goes on, check the connection and the server."
        error = self.error(f"{what}. {advice}", retryable=True, usage=None)
        error.partial = Partial()
        return error

    def http_error(self, status: int, body: bytes, headers: Mapping[str, str]) -> ProviderError:
        """What an HTTP error means. A gateway that gave up may have left the model running."""
        usage = None if status in _GATEWAY_TIMEOUTS else Usage()
        failure = self._failure(status, body, _retry_after(headers), usage)
        failure.headers = headers
        return failure

    def stream_error(self, data: object, *, begun: bool) -> ProviderError:
        """What an error inside a stream means, where the HTTP status was already 200."""
        body = msgspec.json.encode(data)
        error = _error_in(body)
        code = error.get("code")
        if isinstance(code, int) and 400 <= code < 600:
            status = code
        elif _POLICY.fullmatch(str(code)):
            status = 400
        else:
            status = _STATUS_OF_TYPE.get(str(code)) or _STATUS_OF_TYPE.get(
                str(error.get("type")), 500
            )
        failure = self._failure(status, body, None, None if begun else Usage())
        failure.partial = None if status in _GATEWAY_TIMEOUTS else Partial()
        return failure

    def _failure(
        self, status: int, body: bytes, retry_after: float | None, usage: Usage | None
    ) -> ProviderError:
        text, error = body.decode(errors="replace"), _error_in(body)
        if error.get("code") in _GARBLED:
            return Garbled(self.says("gave a reply that its server could not read."), usage=None)
        spent = status == 402 or any(sign in text for sign in (*_SPENT, _USER_LIMIT))
        passing = status in (408, 409, 429) or status >= 500
        retryable = passing and not spent and _OVER_RATE not in text
        # Scrubbed before it is cut, since half a key would no longer be recognised.
        said = scrub(_message_in(error) or text, [self.key(required=False)])
        detail = " ".join(said.split())[:_LONGEST_DETAIL]
        known = self._diagnose(status, text, str(error.get("code")), spent, retryable)
        if known:
            cause, step = known
        elif status == 404:
            cause, step = "was not found", "Check the model's name and the base URL."
        else:
            cause, step = "rejected the request", "Check that the model supports what it names."
        what = f"{cause} ({status}: {detail}). {step}" if detail else f"{cause} ({status}). {step}"
        if not known and usage is not None:
            rejected = Rejected(self.says(what))
            rejected.said = f"{detail} {error.get('param') or ''}".strip()
            return rejected
        return self.error(
            what,
            retryable=retryable,
            retry_after=retry_after if retryable else None,
            rate_limited=retryable and status == 429,
            usage=usage,
        )

    def _diagnose(
        self, status: int, text: str, code: str, spent: bool, retryable: bool
    ) -> tuple[str, str] | None:
        """The cause and the next step, unless a different request might be taken."""
        if _USER_LIMIT in text:
            return "has reached a spend limit that you set", "Raise it in the Claude Console."
        if spent:
            return "has reached a spend limit", "Raise the limit or add credit."
        if _OVER_RATE in text:
            return "cannot take one request above the key's whole rate limit", OVER_RATE_ADVICE
        if status == 429:
            return "is rate limited", "Wait, or run fewer debates at once."
        if retryable:
            return "is failing or overloaded", "Try again later, or use another model."
        if _POLICY.fullmatch(code):
            return f"refused the request under its policy, as {code}", "Use another model."
        if status == 413 or any(sign in text for sign in _TOO_LONG):
            step = "Use fewer documents, or set the endpoint's `context` in your settings."
            return "cannot take a prompt this long", step
        if "anthropic-workspace-id" in text:
            return "needs to know the key's workspace", "Set ANTHROPIC_WORKSPACE_ID to its id."
        if re.search("retention", text, re.IGNORECASE):
            step = "Use another model, or allow retention for this workspace."
            return "is not open to organisations with zero data retention", step
        if (status == 401 or _WRONG_KEY.search(text)) and self.key(required=False):
            return "did not accept the key", f"Check {self.key_env}."
        if status == 401 and self.key_env:
            return "needs a key or a valid login", f"Set {self.key_env}, or log in again."
        if status == 401:
            return "needs a key", "Name its variable as the endpoint's `key_env` setting."
        if status == 403:
            return "is not open to this key", "Check what the key is allowed to use."
        if status < 400:
            return "has moved", "Redirects are not followed: give the new base URL."
        return None

    def check_url(self) -> None:
        if self.url and not is_base_url(self.url):
            raise self.error(
                "has no usable address. Give a base URL that starts http:// or https://."
            )


def _error_in(body: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        match msgspec.json.decode(body):
            case {"error": str(message)}:
                return {"message": message}
            case {"error": dict(error)} | [{"error": dict(error)}, *_] | dict(error):
                return error
    return {}


def _message_in(error: dict[str, Any]) -> str:
    match error:
        case {"metadata": {"raw": str(raw)}}:  # A router's own message says only that it failed.
            return str(_error_in(raw.encode(errors="replace")).get("message") or raw)
    return str(error.get("message") or "")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with contextlib.suppress(ValueError):
            if 0 <= (seconds := float(headers.get(name, "")) * unit) < math.inf:
                return seconds
    with contextlib.suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(date.timestamp() - time.time(), 0)
    return None

"""A model's server: where it is, which key it gets, and what its failures mean."""

import contextlib
import math
import os
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec
from msgspec import Struct

from runtime.models.provider import ProviderError, Spec
from runtime.models.spec import is_base_url
from runtime.settings import Endpoint
from runtime.system.processes import scrub
from runtime.values.calls import Usage

_SPENT = ("enforced_spend_limit_reached", "insufficient_quota", "credit balance is too low")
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
}
_GATEWAY_TIMEOUTS = (504, 524)
_LONGEST_DETAIL = 400


def same_address(one: str, other: str) -> bool:
    return one.rstrip("/") == other.rstrip("/")


def endpoint_at(url: str, endpoints: Mapping[str, Endpoint]) -> Endpoint:
    """The settings for exactly this base URL. A near match must not get its key."""
    return next((found for at, found in endpoints.items() if same_address(at, url)), Endpoint())


def missing_key(spec: Spec, variable: str) -> str:
    """What to tell the user if the variable is needed and not set, or ""."""
    if variable and not os.environ.get(variable, "").strip():
        return f"{spec} needs a key. Set {variable}, or choose another model."
    return ""


class Server(Struct, frozen=True):
    """One model at one base URL. `key_env` names the key's variable, and is empty if none."""

    model: str
    url: str
    key_env: str

    def key(self, *, required: bool) -> str:
        key = os.environ.get(self.key_env, "").strip()
        if required and not key:
            raise self.error(f"needs a key. Set {self.key_env}.")
        if not (key.isascii() and key.isprintable()):
            raise self.error(f"cannot use {self.key_env}: it has stray characters. Set it again.")
        return key

    def error(self, what: str, **details: Any) -> ProviderError:
        message = f"{self.model} at {self.url} {what}"
        return ProviderError(scrub(message, [os.environ.get(self.key_env, "")]), **details)

    def broken(self, what: str) -> ProviderError:
        """The request went out and may have been billed, but no whole reply came back."""
        advice = "If this goes on, check the connection and the server."
        return self.error(f"{what}. {advice}", retryable=True, usage=None)

    def refusal(self, status: int, body: bytes, headers: Mapping[str, str]) -> ProviderError:
        """What an HTTP error means. A gateway that gave up may have left the model running."""
        usage = None if status in _GATEWAY_TIMEOUTS else Usage()
        return self._failure(status, body, _retry_after(headers), usage)

    def stream_error(self, data: bytes, *, begun: bool) -> ProviderError:
        """What an error inside a stream means, where the HTTP status was already 200."""
        error = _error_in(data)
        code = error.get("code")
        has_status = isinstance(code, int) and 400 <= code < 600
        status = error["code"] if has_status else _STATUS_OF_TYPE.get(str(error.get("type")), 500)
        return self._failure(status, data, None, None if begun else Usage())

    def _failure(
        self, status: int, body: bytes, retry_after: float | None, usage: Usage | None
    ) -> ProviderError:
        text = body.decode(errors="replace")
        spent = status == 402 or any(sign in text for sign in _SPENT)
        retryable = not spent and (status in (408, 409, 429) or status >= 500)
        if spent:
            cause, step = "has reached a spend limit", "Raise the limit or add credit."
        elif status == 429:
            cause, step = "is rate limited", "Wait, or run fewer debates at once."
        elif retryable:
            cause, step = "is failing or overloaded", "Try again later, or use another model."
        elif status == 413 or any(sign in text for sign in _TOO_LONG):
            cause = "cannot take a prompt this long"
            step = "Use fewer documents, or set the endpoint's `context` in your settings."
        elif status == 401 and self.key_env:
            cause, step = "did not accept the key", f"Check {self.key_env}."
        elif status == 401:
            cause, step = "needs a key", "Name its variable as the endpoint's `key_env` setting."
        elif status == 403:
            cause, step = "is not open to this key", "Check what the key is allowed to use."
        elif status == 404:
            cause, step = "was not found", "Check the model's name and the base URL."
        elif status < 400:
            cause, step = "has moved", "Redirects are not followed: give the new base URL."
        else:
            cause, step = "rejected the request", "Check that the model supports what it names."
        # Scrubbed before it is cut, since half a key would no longer be recognised.
        said = scrub(str(_error_in(body).get("message") or text), [self.key(required=False)])
        detail = " ".join(said.split())[:_LONGEST_DETAIL]
        return self.error(
            f"{cause} ({status}: {detail}). {step}" if detail else f"{cause} ({status}). {step}",
            retryable=retryable,
            retry_after=retry_after if retryable else None,
            rate_limited=retryable and status == 429,
            usage=usage,
        )

    def check_url(self) -> None:
        if not is_base_url(self.url):
            raise self.error(
                "has no usable address. Give a base URL that starts http:// or https://."
            )


def _error_in(body: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        match msgspec.json.decode(body):
            case {"error": str(message)}:
                return {"message": message}
            case {"error": dict(error)} | dict(error):
                return error
    return {}


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with contextlib.suppress(ValueError):
            if 0 <= (seconds := float(headers.get(name, "")) * unit) < math.inf:
                return seconds
    with contextlib.suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(date.timestamp() - time.time(), 0)
    return None

"""The SDKs' clients, one function for each `Api.client`. Importing an SDK takes seconds."""

import os
import re
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

from runtime.models.api import variable

# A server that needs no key takes any, and given none an SDK would look for its vendor's.
_NO_KEY = "none"
# On Bedrock, models before Claude 4.7 refuse the SDK's API version. All take these.
_MANTLE_VERSION, _INVOKE_VERSION = "2023-06-01", "bedrock-2023-05-31"


class Login(NamedTuple):
    model: str
    key: str
    own: bool
    """This is the address that the SDK's own variables are meant for."""


def sdk_of(client: str) -> ModuleType:
    return import_module("openai" if client == "openai" else "anthropic")


def anthropic(sdk: Any, login: Login, **options: Any) -> Any:
    workspace = variable("ANTHROPIC_WORKSPACE_ID")
    headers = {"anthropic-workspace-id": workspace} if login.key and workspace else {}
    client = sdk.AsyncAnthropic(api_key=login.key or None, default_headers=headers, **options)
    if not (client.api_key or client.auth_token or client.credentials):
        client.api_key = _NO_KEY
    return client


def bedrock(sdk: Any, login: Login, **options: Any) -> Any:
    headers = _withheld(sdk, "ANTHROPIC_CUSTOM_HEADERS")
    client = sdk.AsyncAnthropicBedrock
    if _on_mantle(login.model):
        client = sdk.AsyncAnthropicBedrockMantle
        headers["anthropic-version"] = _MANTLE_VERSION
        options["base_url"] = variable("ANTHROPIC_BEDROCK_MANTLE_BASE_URL") or options["base_url"]
    return client(api_key=login.key or None, default_headers=headers, **options)


def _on_mantle(model: str) -> bool:
    """Inference profiles and versioned ids exist only behind Bedrock's InvokeModel route."""
    return model.startswith("anthropic.") and not re.search(r"-v\d", model)


def own_fields(client: str, model: str) -> dict[str, str]:
    """What this client's requests hold besides the fields of their wire format."""
    invokes = client == "bedrock" and not _on_mantle(model)
    return {"anthropic_version": _INVOKE_VERSION} if invokes else {}


def vertex(sdk: Any, login: Login, **options: Any) -> Any:
    return sdk.AsyncAnthropicVertex(
        access_token=login.key or None,
        region=variable("CLOUD_ML_REGION") or "global",
        default_headers=_withheld(sdk, "ANTHROPIC_CUSTOM_HEADERS"),
        **options,
    )


def foundry(sdk: Any, login: Login, **options: Any) -> Any:
    headers = _withheld(sdk, "ANTHROPIC_CUSTOM_HEADERS")
    return sdk.AsyncAnthropicFoundry(api_key=login.key, default_headers=headers, **options)


def openai(sdk: Any, login: Login, **options: Any) -> Any:
    key, headers = login.key or _NO_KEY, {}
    if not login.own:
        headers = _withheld(sdk, "OPENAI_CUSTOM_HEADERS", "OpenAI-Organization", "OpenAI-Project")
        headers = {name: omit for name, omit in headers.items() if name.lower() != "authorization"}
        headers["Authorization"] = f"Bearer {key}"
    return sdk.AsyncOpenAI(api_key=key, admin_api_key=key, default_headers=headers, **options)


def _withheld(sdk: Any, custom_headers: str, *others: str) -> dict[str, object]:
    """Headers that an SDK would take from its vendor's variables, and that may hold a key."""
    lines = os.environ.get(custom_headers, "").split("\n")
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    return dict.fromkeys((*names, *others), sdk.omit)

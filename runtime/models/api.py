"""A provider that is reached over HTTP, as data. `registry.APIS` has the rows."""

import os
import re
from urllib.parse import urlsplit

from msgspec import Struct

from runtime.settings import Feature, WireFormat

# A cloud's portal offers the address of one route, and that is what people copy.
_ROUTE = re.compile(r"(/deployments/.*|/responses|/chat/completions)?/*(\?.*)?$")


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


class Api(Struct, frozen=True, kw_only=True):
    wire: WireFormat = "chat"
    url: str = ""
    """Its own base URL. Empty when that depends on the user's account."""
    url_env: str = ""
    """The variable that replaces `url`. The key goes to that address instead."""
    path: str = ""
    """What follows the address in `url_env`, if the user left it out."""
    keys: tuple[str, ...] = ()
    """The variables that may hold its key. The first that is set is used."""
    keyless: bool = False
    """It can do without one: it is on the user's machine, or its SDK finds a cloud's login."""
    local: bool = False
    """Its server is usually the user's own, so a key does not show that it is running."""
    needs: tuple[str, ...] = ()
    """One of these variables must be set too."""
    defaults: tuple[str, str] | None = None
    """The debaters' model and the lead's, when this provider is set up and none is named."""
    context: int = 8_192
    """Of a model whose size the server does not tell."""
    lists_models: bool = True
    without: tuple[Feature, ...] = ()
    """What it is known to refuse."""
    claude_prefix: str = ""
    """How a router's names for Claude begin. Claude's rules for caches and schemas hold there."""
    client: str = "openai"
    """The function in `providers/clients.py` that makes its SDK's client."""
    extra: tuple[str, str] | None = ("openai", "openai")
    """The extra that it needs, and a module which shows that it is installed."""
    takes_url: bool = False
    """A spec may give the address of a compatible server, which gets none of `keys`."""
    about: str = ""

    @property
    def key_env(self) -> str:
        return next(filter(variable, self.keys), self.keys[0] if self.keys else "")

    @property
    def set_up(self) -> bool:
        """Whether the environment shows that the user means to use it."""
        signs = self.needs if self.keyless and self.needs else self.keys
        return any(map(variable, signs))

    @property
    def base_url(self) -> str:
        if not (given := variable(self.url_env)):
            return self.url
        if self.local and "://" not in given:
            # The variable also tells the server where to listen, so any part may be left out.
            usual = urlsplit(self.url)
            address, slash, rest = given.partition("/")
            host = usual.hostname if address.startswith(":") else ""
            port = "" if re.search(r":\d+$", address) else f":{usual.port}"
            given = f"http://{host}{address}{port}{slash}{rest}"
        if not self.path:
            return given.rstrip("/")
        root = _ROUTE.sub("", given).removesuffix(self.path)
        return root.removesuffix(self.path.removesuffix("/v1")) + self.path

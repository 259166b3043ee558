"""A provider that is reached over HTTP, as data. `registry.APIS` has the rows."""

import os
import re

from msgspec import Struct

from runtime.settings import Feature, WireFormat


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
    needs: tuple[str, ...] = ()
    """One of these variables must be set too."""
    defaults: tuple[str, str] | None = None
    """The debaters' model and the lead's, when this provider is set up and none is named."""
    context: int = 8_192
    """Of a model whose size the server does not tell."""
    lists_models: bool = True
    without: tuple[Feature, ...] = ()
    """What it is known to refuse."""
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
        # A local server's variable is often a bare host, with or without the port.
        if "://" not in given and (local := re.match(r"http://localhost(:\d+)", self.url)):
            given = f"http://{given}" if re.search(r":\d+", given) else f"http://{given}{local[1]}"
        return given.rstrip("/").removesuffix(self.path) + self.path

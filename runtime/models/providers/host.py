"""The coding agent that Moot runs inside, in the place of a model. See `runtime.models.host`."""

from runtime.models.provider import Progress, ProviderContext, ProviderError, Spec
from runtime.values.calls import DEFAULT_MAX_TOKENS, Profile, Reply, Request


def create(spec: Spec, context: ProviderContext) -> "HostProvider":
    if spec.model:
        raise ProviderError('The host chooses its own model, so write "host" alone.')
    return HostProvider()


class HostProvider:
    async def profile(self) -> Profile:
        return Profile(context=200_000, max_output=DEFAULT_MAX_TOKENS)

    async def complete(self, request: Request, progress: Progress) -> Reply:
        raise ProviderError("The host cannot be called. A run parks the requests for it.")

    async def aclose(self) -> None:
        """It holds nothing."""

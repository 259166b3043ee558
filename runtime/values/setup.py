"""Everything that a run is started with, resolved and ready to journal."""

from collections.abc import Mapping

from msgspec import Struct

from runtime.values.brief import Brief
from runtime.values.calls import Profile, ToolSpec
from runtime.values.parent import FollowUp
from runtime.values.text import Text

LEAD = "lead"
SYNTHESIZER = "synthesizer"
EVERYONE = "everyone"

HOST = "host"
"""The model spec of a seat that the host's workers play."""

DEFAULT_BUDGET = 10.0


class Setup(Struct, frozen=True, kw_only=True):
    """A run's inputs. Resuming or forking with changes journals a new one.

    It names models and tools but grants nothing: commands, endpoints and folders come from the
    flags and settings of whoever runs it.
    """

    protocol: Text
    """The resolved protocol with its prompts and templates, as JSON."""
    bundled: bool = False
    """Whether it came with Moot, so that a replay can compare it with the installed one."""
    brief: Brief
    models: dict[str, str]
    """A model spec for each seat, the lead and the synthesizer."""
    names: dict[str, str] = {}
    """For each of those, a short name of its model that is safe in a file name."""
    profiles: dict[str, Profile]
    """By spec, for every model that the run may call."""
    fallbacks: dict[str, str] = {}
    """By seat: the model that takes over when the seat's own stays down."""
    agents: dict[str, str] = {}
    """Specs by agent name, for the lead to assign to seats. Empty when the user has chosen."""
    tools: tuple[ToolSpec, ...] = ()
    web_search: bool = False
    screen: bool = True
    review: bool = True
    audit: bool = False
    max_redos: int = 1
    budget: float = DEFAULT_BUDGET
    seed: int = 0
    date: str = ""
    """The day on which the run began, as its prompts give it. Earlier releases gave none."""
    without: tuple[str, ...] = ()
    """Seats that the user took out."""
    deadline: float | None = None
    """Seconds from each start or resume, after which the run pauses."""
    metadata: dict[str, str] = {}
    """The caller's own labels. No model sees them."""
    follows: FollowUp | None = None

    @property
    def has_host_seats(self) -> bool:
        return HOST in (*self.models.values(), *self.agents.values(), *self.fallbacks.values())

    def model(self, seat: str, assigned: Mapping[str, str]) -> str:
        """A seat's model spec, given the agents that the lead has assigned."""
        return self.agents.get(assigned.get(seat, "")) or self.models[seat]

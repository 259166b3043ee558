"""The embedded model as the last resort: which sizes there are, and what is said of the fit."""

from collections.abc import Iterator

from runtime.engine.fitting import Candidate, planned_seconds
from runtime.models.registry import DEFAULT_LOCAL, SMALLEST_LOCAL
from runtime.values.setup import Setup

CANDIDATES = (
    Candidate(f"local:{DEFAULT_LOCAL}", work=2.5, lengths=(1.0, 0.85, 0.7)),
    Candidate(f"local:{SMALLEST_LOCAL}", work=1.0, lengths=(1.0, 0.85, 0.7, 0.55, 0.4, 0.3)),
)


def first_to_time() -> str:
    """One that is here already, or else the smallest download."""
    from runtime.models.providers.local import is_downloaded

    here = (each.spec for each in CANDIDATES if is_downloaded(each.spec.removeprefix("local:")))
    return next(here, CANDIDATES[-1].spec)


def about_fit(setup: Setup) -> Iterator[str]:
    for spec, profile in setup.profiles.items():
        if speed := profile.speed:
            length = "their usual" if profile.length == 1 else f"{profile.length:.0%} of their"
            yield (
                f"Speed: {spec.rpartition('/')[2]} reads {speed.read:.0f} and writes "
                f"{speed.write:.0f} tokens a second here. With turns at {length} length, the "
                f"debate takes {roughly(sum(planned_seconds(setup)))}."
            )


def roughly(seconds: float) -> str:
    return f"about {round(seconds / 60)} min" if seconds >= 45 else "under a minute"

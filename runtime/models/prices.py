"""What each model costs."""

import tomllib
from functools import cache
from pathlib import Path

import msgspec

from runtime.models.registry import kind_of
from runtime.settings import Price


def price_of(spec: str) -> Price | None:
    """The model's bundled price, else its provider's. None when it is unknown."""
    kind = kind_of(spec)
    return _bundled().get(spec, kind.price if kind else None)


@cache
def _bundled() -> dict[str, Price]:
    text = Path(__file__).with_name("prices.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, Price])

"""What each model costs."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import msgspec

from runtime.settings import Price

__all__ = ["FREE", "Price", "price_of"]

FREE = Price(input=0, output=0)


def price_of(spec: str, overrides: Mapping[str, Price]) -> Price | None:
    """The user's price, else the bundled one. None when it is unknown."""
    if price := overrides.get(spec):
        return price
    return FREE if spec.partition(":")[0] == "local" else _bundled().get(spec)


@cache
def _bundled() -> dict[str, Price]:
    text = Path(__file__).with_name("prices.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, Price])

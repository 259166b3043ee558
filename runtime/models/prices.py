"""What each model costs and holds: our own table, then the one in `genai-prices`."""

import re
import tomllib
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from runtime.models.api import variable
from runtime.models.registry import APIS, kind_of
from runtime.models.spec import parse_spec
from runtime.settings import Price
from runtime.values.errors import InputError

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

_REGIONAL = 1.1
"""What Bedrock and Vertex charge outside their global endpoints, for each dollar at those."""
_BEDROCK_ID = re.compile(r"(?:.*[./])?anthropic\.(.+?)(?:-v\d+(?::\d+)?)?")


def price_of(spec: str) -> Price | None:
    """None when it is unknown."""
    price = _own_price(spec) or _listed_price(spec)
    if not (price and _is_regional(spec)):
        return price
    rates = {
        name: getattr(price, name) for name in ("input", "output", "cache_read", "cache_write")
    }
    return replace(
        price, **{name: rate and round(rate * _REGIONAL, 9) for name, rate in rates.items()}
    )


def _is_regional(spec: str) -> bool:
    if spec.startswith("bedrock:"):
        return "global.anthropic." not in spec
    return spec.startswith("vertex:") and variable("CLOUD_ML_REGION") not in ("", "global")


def _at_vendor(spec: str) -> str:
    """A cloud's Claude under Anthropic's own name for it, whose price its global endpoint has."""
    prefix, _, model = spec.partition(":")
    if prefix not in APIS or APIS[prefix].wire != "messages":
        return spec
    if found := _BEDROCK_ID.fullmatch(model):
        model = found[1]
    return f"anthropic:{model.replace('@', '-')}"


def _listed_price(spec: str) -> Price | None:
    if not (model := listing(spec)):
        return None
    # Some prices change with the hour, and the budget must hold at the dearest.
    now = datetime.now(UTC)
    today = (_converted(model.get_prices(now.replace(hour=hour))) for hour in range(24))
    return max(filter(None, today), key=lambda price: price.output, default=None)


def context_of(spec: str) -> int | None:
    model = listing(spec)
    return model.context_window if model else None


def needs_listing(spec: str) -> bool:
    """Whether to ask about this model is to load `genai-prices`, which takes up to a second."""
    return spec.partition(":")[0] in APIS and not _own_price(spec)


@lru_cache(maxsize=1024)
def listing(spec: str) -> "ModelInfo | None":
    """The model in the data that `genai-prices` ships. Nothing is fetched."""
    if not needs_listing(spec):
        return None
    from genai_prices.data_snapshot import get_snapshot

    try:
        parsed = parse_spec(_at_vendor(spec))
        provider = None if parsed.url else parsed.kind
        return get_snapshot().find_provider_model(parsed.model, None, provider, parsed.url)[1]
    except (InputError, LookupError):
        return None


def _own_price(spec: str) -> Price | None:
    kind = kind_of(spec)
    return _bundled().get(_at_vendor(spec), kind.price if kind else None)


def _converted(listed: "ModelPrice") -> Price | None:
    rates = vars(listed)
    sent, written = rates.get("input_mtok"), rates.get("output_mtok")
    if sent is None or written is None:
        return None
    read, write = rates.get("cache_read_mtok"), rates.get("cache_write_mtok")
    starts = [tier.start for rate in (sent, written) for tier in getattr(rate, "tiers", ())]
    return Price(
        input=_base(sent),
        output=_base(written),
        cache_read=None if read is None else _base(read),
        cache_write=None if write is None else _base(write),
        web_search=_base(rates.get("web_searches_kcount") or 0) / 1000,
        long_above=min(starts, default=None),
        long_factor=_rise(sent),
        long_output_factor=_rise(written) if starts else None,
    )


def _base(rate: Any) -> float:
    """A rate is a number, or a base with tiers for longer prompts."""
    return float(getattr(rate, "base", rate))


def _rise(rate: Any) -> float:
    base, tiers = _base(rate), getattr(rate, "tiers", ())
    return max(1.0, *(float(tier.price) / base for tier in tiers)) if base and tiers else 1.0


@cache
def _bundled() -> dict[str, Price]:
    text = Path(__file__).with_name("prices.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, Price])

"""A repository's plan file, which can raise a cap and can make the caps binding."""

from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML, YAMLError

from runtime.documents.toml import read_text
from runtime.protocols.schema import Protocol
from runtime.values.errors import InputError


class Plan(NamedTuple):
    text: str
    raised: dict[str, int]
    """What it opts in to, by parameter."""


def read_plan(protocol: Protocol, repo: Path | None) -> Plan:
    rule = protocol.repository
    if not (repo and rule and rule.plan and (repo / rule.plan).is_file()):
        return Plan("", {})
    text = read_text(repo / rule.plan)
    data = parse_yaml(YAML(typ="safe"), text, repo / rule.plan)
    return Plan(text, {cap.parameter: _most(data, cap.opt_in) for cap in rule.caps if cap.opt_in})


def parse_yaml(yaml: YAML, text: str, path: Path) -> Any:
    try:
        return yaml.load(text)
    except (YAMLError, ValueError, RecursionError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{path} is not valid YAML, and was left as it is: {cause}") from None


def _most(data: object, key: str) -> int:
    """The largest whole number under `key`, at the top or in any task."""
    most, waiting, seen = 0, [data], set[int]()
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list) and id(value) not in seen:  # Aliases can form cycles.
            seen.add(id(value))
            waiting += value.values() if isinstance(value, dict) else value
            if isinstance(value, dict) and str(value.get(key)).isdecimal():
                most = max(most, int(value[key]))
    return most


def require_opt_in(protocol: Protocol, repo: Path | None) -> None:
    """Refuse a parameter that is over its cap, unless the plan allows that much."""
    if not (rule := protocol.repository):
        return
    for cap in rule.caps:
        wanted = protocol.params.get(cap.parameter)
        if not isinstance(wanted, int) or wanted <= cap.limit:
            continue
        if wanted > read_plan(protocol, repo).raised.get(cap.parameter, 0):
            raise InputError(
                f"{cap.parameter}={wanted} is over the cap of {cap.limit}, and needs an opt-in. "
                f'Put "{cap.opt_in}: {wanted}" in {rule.plan}, in the repository that --repo or '
                "--root names."
            )

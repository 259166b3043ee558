"""A repository's plan file, which can raise a cap and can make the caps binding."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from runtime.documents.toml import read_text
from runtime.protocols.language.paths import unsafe_path
from runtime.protocols.language.schema import Protocol
from runtime.values.errors import InputError


class Plan(NamedTuple):
    text: str
    raised: dict[str, int]
    """What it opts in to, by parameter."""


def read_plan(protocol: Protocol, repo: Path | None) -> Plan:
    rule = protocol.repository
    if not (repo and rule and rule.plan and (path := kept_in(repo, rule.plan)).is_file()):
        return Plan("", {})
    text = read_text(path)
    data = parse_yaml(YAML(typ="safe"), text, path)
    return Plan(text, {cap.parameter: _most(data, cap.opt_in) for cap in rule.caps if cap.opt_in})


def kept_in(repo: Path, path: str) -> Path:
    """A file that a protocol names. One from a journal was never validated, and links lead far."""
    if cause := unsafe_path(path):
        raise InputError(f'The protocol names the file "{path}", which cannot be used: {cause}.')
    target = repo / os.fsdecode(path.encode())
    if not target.resolve().is_relative_to(repo.resolve()):
        raise InputError(f"A link leads {target} out of the repository. Remove the link.")
    return target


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

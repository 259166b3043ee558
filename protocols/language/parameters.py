"""The values of a protocol's declared parameters."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from runtime.protocols.language.schema import Parameter, Value
from runtime.text.names import pick
from runtime.values.errors import InputError
from runtime.values.text import wellformed

_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


def settle(
    declared: Mapping[str, Parameter], layers: Iterable[Mapping[str, object]], source: str
) -> dict[str, Parameter]:
    """The parameters with each layer's values, in order, in place of their defaults.

    A value may be text, as it is on a command line.
    """
    settled = dict(declared)
    for layer in layers:
        for given, value in layer.items():
            name = pick(given, declared, "parameter")
            settled[name] = replace(declared[name], default=_read(name, declared[name], value))
    for name, parameter in settled.items():
        low, high, value = parameter.min, parameter.max, parameter.default
        if isinstance(value, int) and low is not None and value < low:
            raise InputError(f"{source}: parameter {name} must be at least {low}, not {value}.")
        if isinstance(value, int) and high is not None and value > high:
            raise InputError(f"{source}: parameter {name} must be at most {high}, not {value}.")
        # An empty list is one that was not given.
        if isinstance(value, tuple) and value:
            if low is not None and len(value) < low:
                raise InputError(f"Give at least {low} {name}, not {len(value)}.")
            if high is not None and len(value) > high:
                raise InputError(f"Give at most {high} {name}, not {len(value)}.")
    return settled


def _read(name: str, parameter: Parameter, value: object) -> Value:
    text = wellformed(str(value)).strip()
    match parameter.default:
        case bool():
            if text.lower() in _TRUTH:
                return _TRUTH[text.lower()]
            wanted = "true or false"
        case int():
            try:
                return int(text)
            except ValueError:
                wanted = "a whole number"
        case str():
            return text
        case _:
            parts = value if isinstance(value, list | tuple) else text.split(",")
            return tuple(filter(None, (wellformed(str(part)).strip() for part in parts)))
    raise InputError(f'Parameter {name} takes {wanted}, not "{text[:80]}".')

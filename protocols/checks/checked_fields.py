"""Fields whose values code checks outside the debate: a `location`, and a `proof`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from runtime.protocols.language.schema import Field
from runtime.values.calls import ToolSpec
from runtime.values.checked import REPRODUCED, Location, Proof

_LOCATION = {
    "file": Field(help="Its path from the project's root."),
    "start": Field(type="int", min=1, help="The first line."),
    "end": Field(type="int", min=1, help="The last line."),
    "code": Field(
        help="Those lines exactly as they stand in the file, with nothing left out, and without "
        "line numbers or diff marks. Code looks them up."
    ),
}
_PROOF = (
    f"It must print the line {REPRODUCED} only if it observes the failure. Code runs it, and "
    "shows its output to those who judge."
)


class Slot(NamedTuple):
    """Where one such value is held, so that the checked one can take its place."""

    path: str
    type: str
    holder: Any
    key: str | int

    @property
    def value(self) -> Any:
        return self.holder[self.key]

    def fill(self, value: Location | Proof | None) -> None:
        self.holder[self.key] = msgspec.to_builtins(value)


def as_asked(fields: Mapping[str, Field], tools: Sequence[ToolSpec]) -> dict[str, Field]:
    """The fields in the plain types that a model writes. A proof that cannot run is left out."""
    runner = next((tool for tool in tools if tool.group == "scripts"), None)
    asked = {}
    for name, field in fields.items():
        if field.type == "location":
            asked[name] = replace(field, type="text", fields=_LOCATION)
        elif field.type != "proof":
            asked[name] = replace(field, fields=as_asked(field.fields, tools))
        elif runner:
            how = f"{field.help} {_PROOF} How it is run: {runner.description}"
            asked[name] = replace(field, type="text", optional=True, help=how)
    return asked


def slots(fields: Mapping[str, Field], values: dict[str, Any], at: str = "") -> Iterator[Slot]:
    for name, field in fields.items():
        places: list[tuple[str, Any, str | int]] = [(f"{at}{name}", values, name)]
        if field.each:
            places = [(f"{at}{name}.{key}", values[name], key) for key in values[name]]
        if field.many:
            places = [
                (f"{path}[{index}]", holder[key], index)
                for path, holder, key in places
                for index in range(len(holder[key]))
            ]
        for path, holder, key in places:
            if field.type in ("location", "proof"):
                yield Slot(path, field.type, holder, key)
            elif field.fields and holder[key]:
                yield from slots(field.fields, holder[key], f"{path}.")


def fill_unchecked(fields: Mapping[str, Field], values: dict[str, Any]) -> None:
    """Give each value of a reply the shape that it will have once it is checked."""
    for slot in slots(fields, values):
        if slot.type == "location":
            slot.fill(Location(**slot.value) if slot.value else None)
        else:
            script = slot.holder.get(slot.key)
            slot.fill(Proof(script) if script else None)


def problems(fields: Mapping[str, Field], values: dict[str, Any]) -> Iterator[str]:
    for slot in slots(fields, values):
        if slot.type == "location" and slot.value and not slot.value["verified"]:
            yield (
                f"`{slot.path}` was not found: {slot.value['problem']}. Copy the lines exactly "
                "from the file, or leave that entry out."
            )

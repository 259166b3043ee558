"""The JSON Schema with which editors complete and check protocol files.

python -m scripts.editor_schema > configs/protocol.schema.json
"""

import json
from typing import Any

from msgspec import NODEFAULT, inspect

from runtime.protocols.language.schema import Mode, Parameter, Phase, Protocol

Schema = dict[str, Any]

_SIMPLE = {
    inspect.StrType: "string",
    inspect.BoolType: "boolean",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
}


class _Writer:
    """Describes a file as it is written, which is looser than the structs that it becomes."""

    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {
            "Reference": {
                "description": "Stands for the value of a parameter.",
                "type": "string",
                "pattern": r"^\$[A-Za-z_]\w*$",
            }
        }

    def value(self, info: inspect.Type, references: bool) -> Schema:
        forms = [form for member in _members(info) for form in self._forms(member, references)]
        tables = all(isinstance(m, inspect.StructType | inspect.DictType) for m in _members(info))
        if references and not tables and {"type": "string"} not in forms:
            forms.append(_named("Reference"))
        forms = [form for index, form in enumerate(forms) if form not in forms[:index]]
        return forms[0] if len(forms) == 1 else {"anyOf": forms}

    def _forms(self, info: inspect.Type, references: bool) -> list[Schema]:
        match info:
            case inspect.StructType():
                return [self._table(info)]
            case inspect.DictType():
                values = self.value(info.value_type, references)
                return [{"type": "object", "additionalProperties": values}]
            case inspect.VarTupleType():
                item = self.value(info.item_type, references)
                return [{"type": "array", "items": item}, item]
            case inspect.TupleType(item_types=items):
                size = {"minItems": len(items), "maxItems": len(items)}
                return [{"type": "array", "items": self.value(items[0], references)} | size]
            case inspect.LiteralType():
                return [{"enum": list(info.values)}]
            case inspect.AnyType():
                return [{}]
        bounds = {"minimum": getattr(info, "ge", None), "maximum": getattr(info, "le", None)}
        return [{"type": _SIMPLE[type(info)]} | {k: v for k, v in bounds.items() if v is not None}]

    def _table(self, info: inspect.StructType) -> Schema:
        if (name := info.cls.__name__) not in self.definitions:
            table = self.definitions[name] = {"description": info.cls.__doc__, "type": "object"}
            table["properties"] = {
                # Parameters and modes are read before any reference can be resolved.
                field.encode_name: self.value(field.type, info.cls not in (Parameter, Mode))
                | _default(field)
                for field in info.fields
            }
            table["required"] = [field.encode_name for field in info.fields if field.required]
            table["additionalProperties"] = False
        return _named(name)


def _members(info: inspect.Type) -> list[inspect.Type]:
    members = info.types if isinstance(info, inspect.UnionType) else (info,)
    return [member for member in members if not isinstance(member, inspect.NoneType)]


def _default(field: inspect.Field) -> Schema:
    told = field.default is not NODEFAULT and isinstance(field.default, int | str)
    return {"default": field.default} if told and field.default != "" else {}


def _named(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def schema_text() -> str:
    writer = _Writer()
    writer.value(inspect.type_info(Protocol), references=False)
    definitions = writer.definitions
    keys = definitions[Phase.__name__]["properties"]
    definitions[Mode.__name__]["properties"]["phases"]["additionalProperties"] = {
        "description": "The keys of a phase that the mode changes.",
        "type": "object",
        "properties": {key: _named(f"{Phase.__name__}/properties/{key}") for key in keys},
        "additionalProperties": False,
    }
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Moot protocol"}
    root = definitions.pop(Protocol.__name__)
    return json.dumps(head | root | {"definitions": definitions}, indent=2)


if __name__ == "__main__":
    print(schema_text())

import json

import pytest

from runtime.models.providers.strict import strict_schema

TEXT = {"type": "string"}


def adapt(properties, *, bounds=False):
    found = strict_schema(json.dumps({"type": "object", "properties": properties}), bounds=bounds)
    return found and json.loads(bytes(found))


def test_objects_are_closed_and_required_at_every_depth():
    inner = {"type": "object", "properties": {"minimum": TEXT | {"x-words": [1, 2]}}}
    adapted = adapt({"one": {"oneOf": [inner, {"type": "null"}]}})
    assert (adapted["required"], adapted["additionalProperties"]) == (["one"], False)
    assert adapted["properties"]["one"]["anyOf"][0] == {
        "type": "object",
        "properties": {"minimum": TEXT},
        "required": ["minimum"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    ("bounds", "kept"), [(False, {"minItems": 1}), (True, {"minItems": 5, "maxItems": 8})]
)
def test_bounds_are_kept_only_where_they_are_taken(bounds, kept):
    array = {"type": "array", "items": TEXT}
    adapted = adapt({"list": array | {"minItems": 5, "maxItems": 8}}, bounds=bounds)
    assert adapted["properties"]["list"] == array | kept


@pytest.mark.parametrize(
    "properties",
    [
        {"anything": {}},
        {"map": {"type": "object", "additionalProperties": TEXT}},
        {"pair": {"type": "array", "prefixItems": [TEXT, TEXT], "items": False}},
        {f"maybe{n}": {"type": ["string", "null"]} for n in range(17)},
    ],
)
def test_what_the_subset_cannot_express_is_not_enforced(properties):
    assert adapt(properties) is None

"""JSON Schemas in the subset that every provider accepts, and replies checked against them."""

import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cve_agent.base.errors import Unsupported
from cve_agent.base.schema import describe
from cve_agent.services.model.interface import Json

Shape = TypeVar("Shape", bound=BaseModel)
_PLAIN_KEYS = ("type", "description", "enum", "minItems", "maxItems", "minimum", "maximum", "required")
_FENCE = re.compile(r"^```(?:json)?[ \t]*$", re.MULTILINE)


class UnusableReply(Unsupported):
    """The model answered, but was blocked or cut off, or not in the shape asked for."""


def portable_schema(shape: type[BaseModel]) -> Json:
    """What is dropped here (patterns, lengths, defaults) is still enforced when the reply is read."""
    schema = shape.model_json_schema()
    return _simplify(schema, schema.get("$defs", {}))


def _simplify(node: Json, definitions: Json) -> Json:
    if "$ref" in node:
        node = {**definitions[node["$ref"].rpartition("/")[2]], **node}
    result: dict[str, Any] = {key: node[key] for key in _PLAIN_KEYS if key in node}
    if "const" in node:
        result["enum"] = [node["const"]]
    if "items" in node:
        result["items"] = _simplify(node["items"], definitions)
    if "anyOf" in node:
        result["anyOf"] = [_simplify(option, definitions) for option in node["anyOf"]]
    if "properties" in node:
        result["properties"] = {key: _simplify(item, definitions) for key, item in node["properties"].items()}
        result["additionalProperties"] = False
    return result


def read_json(text: str, shape: type[Shape]) -> Shape:
    """A reply that is one JSON object, bare or in the only code fence."""
    parts = _FENCE.split(text.replace("\r\n", "\n"))
    try:
        return shape.model_validate_json(parts[1] if len(parts) == 3 else text)
    except ValidationError as error:
        raise UnusableReply(f"the model's answer was not valid ({describe(error)[:400]})") from None

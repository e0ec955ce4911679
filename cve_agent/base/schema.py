"""Base classes for validated data, and readable messages for data that fails validation."""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    ValidationError,
    ValidationInfo,
    field_validator,
)

_MAX_PROBLEMS = 5
ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
"""For a list that people also write as its only item."""


class Record(BaseModel):
    """Immutable data. Unknown keys are ignored, so a newer writer's files still open."""

    # Deferred, because a command uses few of the models that it imports.
    model_config = ConfigDict(frozen=True, defer_build=True)


class Section(Record):
    """Data that a person types. An unknown key is a typing mistake, so it is refused."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    @field_validator("*", mode="before")
    @classmethod
    def _keywords_in_any_case(cls, value: object, info: ValidationInfo) -> object:
        annotation = cls.model_fields[info.field_name or ""].annotation
        choices = (kind for kind in (annotation, *get_args(annotation)) if get_origin(kind) is Literal)
        keywords = {str(word).casefold(): word for kind in choices for word in get_args(kind)}
        return keywords.get(value.strip().casefold(), value) if isinstance(value, str) else value

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        """As `use_attribute_docstrings`, which would read the source of every class when it is imported."""
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema).get("properties", {})
        for owner in cls.__mro__[: cls.__mro__.index(Section)]:
            for name, text in _attribute_docstrings(owner).items():
                properties.get(name, {}).setdefault("description", text)
        return schema


@cache
def _attribute_docstrings(owner: type) -> dict[str, str]:
    try:
        source = inspect.getsource(owner)
    except OSError:
        return {}  # A class that was made at run time.
    found = {}
    for pair in pairwise(ast.iter_child_nodes(ast.parse(textwrap.dedent(source)).body[0])):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
    return found


def describe(error: ValidationError) -> str:
    """One line naming each bad key. Values are left out: they may be secret or embargoed."""
    problems = [
        (".".join(map(str, item["loc"])), "unknown key" if item["type"] == "extra_forbidden" else item["msg"])
        for item in error.errors()[:_MAX_PROBLEMS]
    ]
    return "; ".join(
        f"{key}: {message}".removeprefix(": ").replace("Value error, ", "") for key, message in problems
    )

"""Base classes for validated data, and readable messages for data that fails validation."""

from typing import Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

_MAX_PROBLEMS = 5


class Record(BaseModel):
    """Immutable data. Unknown keys are ignored, so a newer writer's files still open."""

    # Deferred, because a command uses few of the models that it imports.
    model_config = ConfigDict(frozen=True, defer_build=True)


class Section(Record):
    """Data that a person types. An unknown key is a typing mistake, so it is refused."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, use_attribute_docstrings=True)

    @field_validator("*", mode="before")
    @classmethod
    def _keywords_in_any_case(cls, value: object, info: ValidationInfo) -> object:
        annotation = cls.model_fields[info.field_name or ""].annotation
        choices = (kind for kind in (annotation, *get_args(annotation)) if get_origin(kind) is Literal)
        keywords = {str(word).casefold(): word for kind in choices for word in get_args(kind)}
        return keywords.get(value.strip().casefold(), value) if isinstance(value, str) else value


def describe(error: ValidationError) -> str:
    """One line naming each bad key. Values are left out: they may be secret or embargoed."""
    problems = [
        (".".join(map(str, item["loc"])), "unknown key" if item["type"] == "extra_forbidden" else item["msg"])
        for item in error.errors()[:_MAX_PROBLEMS]
    ]
    return "; ".join(
        f"{key}: {message}".removeprefix(": ").replace("Value error, ", "") for key, message in problems
    )

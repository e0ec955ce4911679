"""Checks a block's settings when its form is saved. Prefect's UI checks nothing of a block that is edited."""

from typing import Annotated, Any

from fastapi import Body, Depends
from prefect.server.api.ui.schemas import validate_obj
from prefect.server.database import PrefectDBInterface, aprovide_database_interface
from pydantic import ValidationError

from cve_agent.settings import Settings

PATH = "/ui/schemas/validate"


async def validate_form(
    json_schema: Annotated[dict[str, Any], Body(embed=True, alias="schema")],
    values: Annotated[dict[str, Any], Body(embed=True)],
    db: Annotated[PrefectDBInterface, Depends(aprovide_database_interface)],
) -> Any:
    sections = {
        name: value
        for name, value in values.items()
        if name in Settings.model_fields and isinstance(value, dict)
    }
    try:
        Settings.model_validate(sections)
    except ValidationError as error:
        return {"valid": False, "errors": [_at(item["loc"][:2], item["msg"]) for item in error.errors()]}
    return await validate_obj(json_schema, values, db)


def _at(place: tuple[int | str, ...], message: str) -> object:
    """Nested as the form is, so that it shows below its field."""
    if not place:
        return message.removeprefix("Value error, ")
    return {"property": place[0], "errors": [_at(place[1:], message)]}

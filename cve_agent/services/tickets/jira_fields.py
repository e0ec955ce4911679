"""The ids that a site gives the custom fields. Jira silently leaves an unknown id out of its answers."""

from dataclasses import dataclass

from cve_agent.base.errors import CollectionError
from cve_agent.services.tickets.jira_api import JiraApi, expected_shape
from cve_agent.services.tickets.settings import JiraFields

ATTRIBUTE_BY_NAME = {
    "fixed in build": "fixed_in_build",
    "upstream affected component": "affected_component",
    "embargo status": "embargo_status",
    "embargoed": "embargo_status",
    "embargo": "embargo_status",
}


@dataclass(frozen=True)
class SiteFields:
    fixed_in_build: str
    affected_component: str
    embargo_status: tuple[str, ...]
    """Every field that may mark an embargo, since one that is overlooked would leak the ticket."""
    missing: tuple[str, ...] = ()
    """The keys of `jira.fields` for which the site has no field."""


def site_fields(api: JiraApi) -> SiteFields:
    """Raises CollectionError if the settings name an embargo field that the site lacks."""
    wanted, names = api.settings.fields, _names(api)
    chosen: dict[str, list[str]] = {}
    for key, configured in wanted:
        named = [field for field, name in names.items() if ATTRIBUTE_BY_NAME.get(name) == key]
        is_default = configured == JiraFields.model_fields[key].default
        if key == "embargo_status" and names and not is_default and configured not in names:
            raise CollectionError(
                f"this Jira has no field {configured}, so embargoes would go unseen;"
                " mend jira.fields.embargo_status"
            )
        gives_way = is_default and configured not in named
        chosen[key] = list(dict.fromkeys([*named, configured] if gives_way else [configured, *named]))
    return SiteFields(
        fixed_in_build=chosen["fixed_in_build"][0],
        affected_component=chosen["affected_component"][0],
        embargo_status=tuple(chosen["embargo_status"]),
        missing=tuple(key for key, fields in chosen.items() if fields[0] not in names),
    )


def _names(api: JiraApi) -> dict[str, str]:
    """Empty where a proxy does not pass the list on."""
    _ = api.myself  # An anonymous user would be shown no custom field.
    try:
        listed = api.call("GET", "/field")
    except CollectionError as error:
        if error.status == 404:
            return {}
        raise
    with expected_shape("the list of fields"):
        return {field["id"]: " ".join(field.get("name", "").casefold().split()) for field in listed}

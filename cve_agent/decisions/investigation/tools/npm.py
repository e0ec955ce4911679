"""Metadata of one exact npm release."""

import os
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import StringConstraints, TypeAdapter, ValidationError

from cve_agent.base.errors import CollectionError, TooLarge, Unsupported
from cve_agent.base.http import MIB, Http
from cve_agent.base.identifiers import ServiceUrl
from cve_agent.base.schema import Section
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.observation import Observation
from cve_agent.services.model.interface import Json

MAX_METADATA_BYTES = 16 * MIB
_CAVEAT = "Neither a date nor this metadata proves that the release ships or holds a fix."


class Release(Section):
    name: Annotated[str, StringConstraints(max_length=214, pattern=r"^(@[\w-][\w.-]*/)?[\w-][\w.-]*$")]
    """Such as `left-pad` or `@scope/name`."""
    version: Annotated[str, StringConstraints(max_length=100, pattern=r"^[0-9]+\.[0-9]+\.[0-9][\w.+-]*$")]
    """Exact, not a range or tag."""


def lookup_npm_release(inquiry: Inquiry, wanted: Release) -> Observation:
    """Get an npm release's date, gitHead, repository and integrity. One of three package lookups."""
    inquiry.require_lookup_budget()
    registry = inquiry.question.settings.npm_registry or _user_registry(wanted.name)
    url = f"{registry}/{quote(wanted.name, safe='@')}"
    try:
        document = registry_document(url)
        release = _field(document, "versions", wanted.version)
    except TooLarge:
        # One release's own document is small, but has no date.
        document, release = None, registry_document(f"{url}/{quote(wanted.version, safe='')}")
    inquiry.lookups_left -= 1
    if not isinstance(release, dict):
        return Observation("npm", {"found": False}, "empty", {"registry": registry})
    result = {
        "found": True,
        "name": wanted.name,
        "version": wanted.version,
        "published": _text(document, "time", wanted.version),
        "gitHead": _text(release, "gitHead"),
        "repository": _text(release, "repository") or _text(release, "repository", "url"),
        "integrity": _text(release, "dist", "integrity"),
        "caveat": _CAVEAT,
    }
    _note_shipped_commit(inquiry, wanted, result)
    details = {"registry": registry, "release": f"{wanted.name}@{wanted.version}"}
    return Observation("npm", result, "success" if document else "partial", details)


def registry_document(url: str) -> Json | None:
    response = Http().get(
        url, headers={"Accept": "application/json"}, accept=(200, 404), max_bytes=MAX_METADATA_BYTES
    )
    if response.status == 404:
        return None
    if not isinstance(document := response.json(), dict):
        raise CollectionError("the npm registry sent something other than package metadata")
    return document


def _field(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(value: Any, *keys: str) -> str | None:
    found = _field(value, *keys)
    return found[:300] if isinstance(found, str) else None


def _note_shipped_commit(inquiry: Inquiry, wanted: Release, result: Json) -> None:
    """The probe may take this commit for what ships, if the release is the flawed component's only copy."""
    sbom, name = inquiry.question.sbom, wanted.name.lower()
    if not (sbom and inquiry.sbom_is_built and result["gitHead"] and result["repository"]):
        return
    copies = {(c.version, c.binary_presence) for c in sbom.search(name).components if c.name.lower() == name}
    named = [component.lower() for component in inquiry.claim.components]
    if copies == {(wanted.version, "present")} and named == [name]:
        inquiry.shipped_commits[result["gitHead"]] = result["repository"]


def _user_registry(name: str) -> str:
    """Only the address is taken from the npm settings, never a token."""
    variables = {key.lower(): value for key, value in os.environ.items()}
    path = Path(variables.get("npm_config_userconfig") or Path.home() / ".npmrc")
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    except OSError as error:
        raise Unsupported(f"the npm settings cannot be read: {error.strerror}") from None
    saved = dict(re.findall(r"""^[ \t]*([^\s=#;]+)[ \t]*=[ \t]*["']?([^\s"';#]+)""", lines, re.MULTILINE))
    scope = name.rpartition("/")[0]
    address = saved.get(f"{scope}:registry") or variables.get("npm_config_registry") or saved.get("registry")
    if not address:
        raise Unsupported("no npm registry is configured; set investigation.npm_registry")
    try:
        return TypeAdapter[str](ServiceUrl).validate_python(address)
    except ValidationError:
        raise Unsupported(
            "the registry in the npm settings is not a plain https:// URL; set investigation.npm_registry"
        ) from None

"""The YAML file that holds one workspace ticket."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from cve_agent.base.errors import CollectionError, InputError
from cve_agent.base.identifiers import CVE_ID, PACKAGE_NAME, cve_ids
from cve_agent.base.moments import Moment
from cve_agent.base.schema import Section, describe
from cve_agent.base.versions import numbers
from cve_agent.base.yaml_file import read_yaml
from cve_agent.result import VexJustification
from cve_agent.services.tickets.embargo import EmbargoRule, Markers
from cve_agent.services.tickets.review_text import reason_text, reviewer_name, vex_justification
from cve_agent.services.tickets.subject import Keys, stream_name
from cve_agent.services.tickets.ticket import Embargoed

log = logging.getLogger(__name__)


def _name(typed: str) -> str:
    """`Fixed in Build` and `fixed-in-build` both mean `fixed_in_build`."""
    return re.sub(r"[\s-]+", "_", typed.strip().casefold())


def _named(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    named = {_name(key): value for key, value in data.items()}
    if len(named) < len(data):
        raise ValueError("a key is given twice, in two spellings")
    return named


def _list_of(separator: str) -> BeforeValidator:
    def split(value: Any) -> Any:
        items = re.split(separator, value) if isinstance(value, str) else value
        return [item for item in items if item] if isinstance(items, list) else items

    return BeforeValidator(split)


def _field(typed: str) -> str:
    """Jira's names for fields serve too."""
    name = _name(typed)
    return {"upstream_affected_component": "affected_components", "security": "security_level"}.get(
        name, name
    )


def _joined(value: Any) -> Any:
    return "\n".join(map(str, value)) or None if isinstance(value, list) else value


def _cves(typed: list[str]) -> list[str]:
    if not all(map(CVE_ID.fullmatch, typed)):
        raise ValueError("must be CVE ids, such as CVE-2026-1234")
    return cve_ids(" ".join(typed))


def _releases(typed: list[str]) -> list[str]:
    if not all(numbers(each.lower()) for each in typed):
        raise ValueError("must be versions, such as 1.2.3")
    return [each.lstrip("vV") for each in typed]


def _package(name: str) -> str:
    if not PACKAGE_NAME.fullmatch(name):
        raise ValueError("must be the name of one source package")
    return name


class _Typed(Section):
    model_config = ConfigDict(str_strip_whitespace=True)

    _any_spelling = model_validator(mode="before")(staticmethod(_named))


class _Comment(_Typed):
    body: str
    created: Moment | None = None
    updated: Moment | None = None
    author: str | None = None


class _Change(_Typed):
    created: Moment
    field: Annotated[str, AfterValidator(_field)]
    before: Annotated[str | None, BeforeValidator(_joined)] = Field(default=None, alias="from")
    after: Annotated[str | None, BeforeValidator(_joined)] = Field(default=None, alias="to")


class TicketFile(_Typed):
    summary: str = Field(min_length=1)
    key: str | None = None
    package: Annotated[str, AfterValidator(_package)] | None = None
    cves: Annotated[list[str], _list_of(r"[\s,;]+"), AfterValidator(_cves)] = []
    stream: Annotated[str, AfterValidator(stream_name)] | None = None
    description: str = ""
    labels: Annotated[list[str] | None, _list_of(r"[\s,]+")] = None
    status: str | None = None
    resolution: str | None = None
    resolved: Moment | None = None
    fixed_in_build: str | None = None
    security_level: str | None = None
    embargo_status: str | None = None
    affected_components: Annotated[list[str], _list_of(r"[;,]")] = []
    comments: list[_Comment] = []
    changelog: list[_Change] = []
    created: Moment | None = None
    affected: bool = False
    reason: Annotated[str, AfterValidator(reason_text)] | None = None
    justification: Annotated[VexJustification, BeforeValidator(vex_justification)] | None = None
    reviewer: Annotated[str, AfterValidator(reviewer_name)] | None = None
    fixes: Annotated[list[str], _list_of(r"\n")] = []
    fixed_in: Annotated[list[str], _list_of(r"[\s,;]+"), AfterValidator(_releases)] = []

    @model_validator(mode="after")
    def _explains_a_verdict(self) -> Self:
        if self.reason and "affected" not in self.model_fields_set:
            raise ValueError("`reason` explains `affected`, which is missing")
        if self.justification and (self.affected or not self.reason):
            raise ValueError("`justification` goes with `affected: false` and a `reason`")
        return self

    @property
    def keys(self) -> Keys:
        return Keys(self.package, self.cves, self.stream)


def read_ticket_file(path: Path, key: str, embargo: EmbargoRule) -> TicketFile:
    data = _read(path)
    # Before validation, whose messages can quote a value.
    if embargo.covers(_markers(data)):
        raise Embargoed(key)
    try:
        file = TicketFile.model_validate(data)
    except ValidationError as error:
        raise CollectionError(f"{path}: {describe(error)}") from None
    if file.key and file.key.upper() != key:
        raise CollectionError(f"{path}: its `key` is not the one in the file's name")
    return file


def embargoed_cves_in(path: Path, key: str, embargo: EmbargoRule) -> list[str]:
    try:
        read_ticket_file(path, key, embargo)
    except Embargoed:
        return _markers(_read(path)).cves()
    except CollectionError:
        # The fault may be in its embargo marker.
        log.warning("%s is not a valid ticket, so its CVE ids count as embargoed", path.name)
        try:
            # Without its zero bytes, UTF-16 shows the ids too.
            return cve_ids(path.read_bytes().replace(b"\0", b"").decode("latin-1"))
        except OSError as error:
            raise CollectionError(f"{path} cannot be read: {error.strerror}") from None
    return []


def _read(path: Path) -> dict[str, Any]:
    try:
        data = read_yaml(path)
    except InputError as error:
        raise CollectionError(str(error)) from None
    if not isinstance(data, dict):
        raise CollectionError(f"{path} must hold keys such as `summary:`, one per line")
    return data


def _markers(data: dict[str, Any]) -> Markers:
    def text(name: str) -> str:
        return "\n".join(_texts([value for key, value in data.items() if _name(key) == name]))

    return Markers(
        summary=text("summary"),
        labels=[*text("labels").split(), *text("cves").split()],
        level=text("security_level"),
        flags=[text("embargo_status")],
        description=text("description"),
        comments=lambda: [text("comments")],
    )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    else:
        yield str(value)

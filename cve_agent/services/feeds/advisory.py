"""What one source says about a vulnerability, in the shape that every feed is parsed into."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ValidationError

from cve_agent.base.errors import CollectionError
from cve_agent.base.identifiers import CVE_ID
from cve_agent.base.schema import Record, describe
from cve_agent.services.feeds.cvss import Cvss

Source = Literal["nvd", "cve", "osv", "kev", "document"]


def _in_utc(moment: datetime) -> datetime:
    # NVD and many CVE records leave the zone out and mean UTC.
    return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)


Moment = Annotated[datetime, AfterValidator(_in_utc)]


class Reference(Record):
    url: str
    tags: tuple[str, ...] = ()
    """In lower case: `patch` in NVD and CVE records, `fix` in OSV."""


class VersionRange(Record):
    """A missing bound is open. With kind `git` the bounds are commits, and only candidates for the fix."""

    kind: str = "custom"
    repo: str | None = None
    introduced: str | None = None
    fixed: str | None = None
    last_affected: str | None = None


class Import(Record):
    """A vulnerable package of a Go module. A crate's vulnerable functions are under the crate's name."""

    path: str
    symbols: tuple[str, ...] = ()
    """As `Parse` and `Parser.parse`, or as `crate::module::parse`."""


class Affected(Record):
    vendor: str | None = None
    product: str | None = None
    ecosystem: str | None = None
    ranges: tuple[VersionRange, ...] = ()
    versions: tuple[str, ...] = ()
    """Single versions that are affected."""
    imports: tuple[Import, ...] = ()
    """Empty where the advisory does not say which parts are vulnerable."""


class Advisory(Record):
    source: Source
    id: str
    cves: tuple[str, ...] = ()
    """Empty for an OSV record that has no CVE id."""
    aliases: tuple[str, ...] = ()
    title: str = ""
    description: str = ""
    published: Moment | None = None
    modified: Moment | None = None
    withdrawn: bool = False
    exploited_since: Moment | None = None
    """When CISA added it to KEV."""
    cvss: Cvss | None = None
    cwes: tuple[str, ...] = ()
    references: tuple[Reference, ...] = ()
    affected: tuple[Affected, ...] = ()


class Malformed(CollectionError):
    """Data that does not have its feed's shape."""


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Lets a parser index into outside JSON freely: any mismatch becomes one `Malformed`."""
    try:
        yield
    except ValidationError as error:
        raise Malformed(f"{what} is malformed: {describe(error)}") from None
    except KeyError as error:
        raise Malformed(f"{what} is malformed: {error} is missing") from None
    except (TypeError, AttributeError, ValueError, IndexError, OverflowError):
        raise Malformed(f"{what} is malformed: a value has the wrong type or form") from None


def checked_cve(text: str) -> str:
    cve = text.strip().upper()
    if not CVE_ID.fullmatch(cve):
        raise Malformed(f"{text[:40]!r} is not a CVE id")
    return cve


def english(texts: Iterable[Mapping[str, Any]]) -> str:
    """The English entry of a list of `{lang, value}`, else the first."""
    best = min(texts, key=lambda text: not text.get("lang", "").lower().startswith("en"), default=None)
    return str(best["value"].strip()) if best else ""


def tagged(references: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """NVD or CVE-record references, each URL once, with the tags of all its mentions."""
    tags: dict[str, list[str]] = {}
    for reference in references:
        tags.setdefault(reference["url"], []).extend(map(str.lower, reference.get("tags") or ()))
    return [{"url": url, "tags": sorted(set(found))} for url, found in tags.items()]

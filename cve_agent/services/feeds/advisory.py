"""What one source says about a vulnerability, in the shape that every feed is parsed into."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, ConfigDict, FailFast, ValidationError, model_validator

from cve_agent.base.errors import CollectionError
from cve_agent.base.identifiers import CVE_ID
from cve_agent.base.schema import Record, describe
from cve_agent.base.versions import Range, is_wildcard, numbers
from cve_agent.services.feeds.cvss import Cvss

Source = Literal["nvd", "cve", "osv", "kev", "document"]
Status = Literal["affected", "unaffected", "unknown"]


def _in_utc(moment: datetime) -> datetime:
    # NVD and many CVE records leave the zone out and mean UTC.
    return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)


Moment = Annotated[datetime, AfterValidator(_in_utc)]
T = TypeVar("T")
# A million wrong items would otherwise make a million messages.
Many = Annotated[tuple[T, ...], FailFast()]
# A later date is a slip, and no true copy of its record would ever count as newer.
LAST_YEAR = 2200
_MAX_KEY = 200
# Each is a row of the store's index.
_MAX_ALIASES = 50_000


class _Stored(Record):
    # With any bound, a text must be encodable. One with half a character cannot be stored.
    model_config = ConfigDict(str_max_length=1 << 30)


class Reference(_Stored):
    url: str
    tags: Many[str] = ()
    """In lower case: `patch` in NVD and CVE records, `fix` in OSV."""

    @property
    def is_fix(self) -> bool:
        return "patch" in self.tags or "fix" in self.tags


class VersionRange(_Stored):
    """A missing bound is open. With kind `git` the bounds are commits, and only candidates for the fix."""

    kind: str = "custom"
    repo: str | None = None
    status: Status = "affected"
    introduced: str | None = None
    excludes_introduced: bool = False
    fixed: str | None = None
    """Only ever a release or commit that ends what is affected."""
    last_affected: str | None = None
    """The last version with this status, or a whole series such as `2.*`."""
    limit: str | None = None
    """As `fixed`, but not known to be a fix."""

    @model_validator(mode="before")
    @classmethod
    def _wildcard_is_no_fix(cls, data: Any) -> Any:
        if isinstance(data, dict) and (end := data.get("fixed")) and is_wildcard(end):
            return {**data, "fixed": None, "last_affected": end}
        return data

    @classmethod
    def of(cls, bounds: Range, kind: str, status: Status, *, is_fix: bool = True) -> Self:
        end = "fixed" if is_fix and status == "affected" else "limit"
        start = {"introduced": bounds.lower, "excludes_introduced": not bounds.includes_lower}
        return cls.model_validate(
            {
                "kind": kind,
                "status": status,
                **start,
                "last_affected" if bounds.includes_upper else end: bounds.upper,
            }
        )

    @property
    def bounds(self) -> Range:
        before = self.fixed or self.limit
        return Range(self.introduced, before or self.last_affected, not self.excludes_introduced, not before)

    @property
    def has_end(self) -> bool:
        return bool(self.fixed or self.limit or self.last_affected)

    @property
    def fixed_release(self) -> str | None:
        """What ends an affected range, or starts an unaffected one that lasts as long as its series."""
        if self.kind in ("git", "rpm"):
            return None
        lasts = not self.has_end or is_wildcard(self.last_affected or "")
        is_fix = self.status == "unaffected" and lasts and not self.excludes_introduced
        return self.introduced if is_fix and numbers(self.introduced or "") else self.fixed


class Import(_Stored):
    """A vulnerable package of a Go module. A crate's vulnerable functions are under the crate's name."""

    path: str
    symbols: Many[str] = ()
    """As `Parse` and `Parser.parse`, or as `crate::module::parse`."""
    systems: Many[str] = ()
    """The operating systems on which it is vulnerable. Empty for all."""


class Affected(_Stored):
    vendor: str | None = None
    product: str | None = None
    """The package's name, where the record gives one."""
    known_as: str | None = None
    """What the record calls the product that the package is, or is in."""
    ecosystem: str | None = None
    ranges: Many[VersionRange] = ()
    """The first that holds a version gives its status. One that none holds is not affected."""
    versions: Many[str] = ()
    """Single versions that are affected."""
    imports: Many[Import] = ()
    """Empty where the advisory does not say which parts are vulnerable."""

    @property
    def fixed_releases(self) -> list[str]:
        return [release for span in self.ranges if (release := span.fixed_release)]

    @property
    def names(self) -> list[str]:
        """Nothing for a product that is listed only to say that it is not affected."""
        is_clear = not self.versions and {span.status for span in self.ranges} == {"unaffected"}
        return [] if is_clear else [name for name in (self.product, self.known_as) if name]


class Advisory(_Stored):
    source: Source
    id: str
    cves: Many[str] = ()
    """Empty for an OSV record that has no CVE id."""
    aliases: Many[str] = ()
    title: str = ""
    description: str = ""
    published: Moment | None = None
    modified: Moment | None = None
    withdrawn: bool = False
    exploited_since: Moment | None = None
    """When CISA added it to KEV."""
    cvss: Cvss | None = None
    cwes: Many[str] = ()
    references: Many[Reference] = ()
    affected: Many[Affected] = ()

    @classmethod
    def from_feed(cls, fields: Mapping[str, Any]) -> Self:
        """Call it while `reading`. The model lacks these checks, since what is stored must open."""
        advisory = cls.model_validate(fields)
        for key in (advisory.id, *advisory.ecosystems):
            if not (0 < len(key) <= _MAX_KEY and "\0" not in key):
                raise Malformed(f"{key[:40]!r} is not an id or an ecosystem")
        if max(len(advisory.aliases), len(advisory.cves)) > _MAX_ALIASES:
            raise Malformed(f"it has more than the limit of {_MAX_ALIASES:,} aliases")
        for moment in (advisory.published, advisory.modified, advisory.exploited_since):
            if moment and moment.year > LAST_YEAR:
                raise Malformed(f"{advisory.id} is dated in the year {moment.year}")
        return advisory

    @property
    def is_rejection(self) -> bool:
        """It withdraws the CVE id itself, which another database's record cannot do."""
        return self.withdrawn and self.source in ("nvd", "cve")

    @property
    def ecosystems(self) -> set[str]:
        """Those that count as checked by it. Too few CVE records name an ecosystem to stand for one."""
        return {each.ecosystem for each in self.affected if each.ecosystem and self.source == "osv"}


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
    except (TypeError, AttributeError, ValueError, IndexError, ArithmeticError, RecursionError):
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

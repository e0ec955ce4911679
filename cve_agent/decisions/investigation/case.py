"""What an investigation is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from cve_agent.base.errors import CollectionError
from cve_agent.base.schema import Record
from cve_agent.decisions.investigation.ticket_facts import TicketFacts
from cve_agent.package.sbom.index import SbomIndex
from cve_agent.package.source.package import PackageSource
from cve_agent.result import CollectionRecord, Confidence, Evidence, ModelUsage, Verdict, VexJustification
from cve_agent.services.builds.interface import BuildStore
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.forges.client import Forges
from cve_agent.services.forges.fix import Fix
from cve_agent.services.forges.links import Link
from cve_agent.services.forges.trust import Upstream
from cve_agent.settings import Settings


@dataclass(frozen=True)
class KnownFix:
    """The fix as code knows it, in apply order. Never made from text that anyone can write."""

    origin: Literal["analysis", "discovery"]
    links: Sequence[Link] = ()
    fixes: Sequence[Fix] = ()
    """The patches, if they are local files or already fetched."""
    incomplete: str | None = None
    """Why it may not be all of the fix."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Case:
    """Prefect would walk this, so it is never a task argument."""

    facts: TicketFacts
    settings: Settings
    builds: BuildStore
    forges: Forges
    source: Callable[[], PackageSource]
    """Called on first use. It and `upstream` may raise Unsupported."""
    upstream: Callable[[], Upstream]
    sbom: SbomIndex | None = None
    known_fix: KnownFix | None = None
    fix_obstacle: str | None = None
    """Why code set aside the commits that were named or found: they are ambiguous, say, or reverted."""
    advisories: Sequence[Advisory] = ()
    """What the feeds hold on the CVE, if discovery asked them."""


class Finding(Record):
    status: Verdict
    confidence: Confidence
    summary: str
    next_step: str | None = None
    evidence: list[Evidence] = []
    vex_justification: VexJustification | None = None
    links: list[Link] = []
    """What to backport, in apply order. The caller still checks that it comes from upstream."""
    use_known_fix: bool = False
    """The case's known fix is the one to backport; `links` are its links, if it has any."""
    records: list[CollectionRecord] = []
    usage: ModelUsage = ModelUsage()


class InvestigationAborted(CollectionError):
    """A step failed for good. What was collected and spent until then is kept for the diagnostic."""

    def __init__(self, cause: CollectionError, records: list[CollectionRecord], usage: ModelUsage) -> None:
        super().__init__(
            str(cause), retryable=cause.retryable, retry_after=cause.retry_after, status=cause.status
        )
        self.records = records
        self.usage = usage

    def __reduce__(self) -> tuple[object, ...]:
        # Prefect copies the exceptions of failed runs.
        cause = CollectionError(
            str(self), retryable=self.retryable, retry_after=self.retry_after, status=self.status
        )
        return type(self), (cause, self.records, self.usage)

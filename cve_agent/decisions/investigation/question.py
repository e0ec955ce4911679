"""What an investigation is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cve_agent.base.errors import CollectionError
from cve_agent.decisions.facts import Facts
from cve_agent.decisions.investigation.settings import InvestigationSettings
from cve_agent.decisions.origin import Origin
from cve_agent.decisions.proof import Inspection
from cve_agent.package.sbom.index import SbomIndex
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.upstream.discovery import Discovery
from cve_agent.remedies.upstream.settings import DiscoverySettings
from cve_agent.result import CollectionRecord, Confidence, Evidence, ModelUsage, Proposal, Verdict
from cve_agent.services.builds.interface import BuildStore
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.forges.client import Forges
from cve_agent.services.forges.fix import Fix
from cve_agent.services.forges.links import Link


@dataclass(frozen=True, kw_only=True, repr=False)
class Question:
    """A ticket that no proof settles. Prefect would walk this, so it is never a task argument."""

    facts: Facts
    origin: Origin
    found: Inspection
    patches: Sequence[Fix]
    """Those of `found.fix`, if it is a VettedFix."""
    advisories: Sequence[Advisory]
    """What the feeds hold on the CVE, if discovery asked them."""
    source: PackageSource | None
    """None if the package has no directory."""
    sbom: SbomIndex | None
    settings: InvestigationSettings
    builds: BuildStore
    forges: Forges
    discovery: Discovery
    discovery_settings: DiscoverySettings


@dataclass(frozen=True, kw_only=True)
class Finding:
    status: Verdict
    """Never a clear: that is `needs_human` with a proposal."""
    confidence: Confidence
    summary: str
    next_step: str
    proposal: Proposal | None = None
    links: tuple[Link, ...] = ()
    """With needs_change, the cited commits in the model's order. They have yet to be vetted."""
    evidence: tuple[Evidence, ...] = ()
    records: tuple[CollectionRecord, ...] = ()
    usage: ModelUsage = field(default_factory=ModelUsage)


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

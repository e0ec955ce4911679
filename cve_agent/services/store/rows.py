"""What the store holds."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import ConfigDict

from cve_agent.base.schema import Record
from cve_agent.result import InvestigationResult, Review
from cve_agent.services.feeds.advisory import Affected
from cve_agent.services.forges.fix import Adaptation, PatchRef

Failure = Literal["passing", "lasting"]
"""How a run ended without a result. A passing cause, such as an outage or a spent budget, ends by itself."""


class FixedReleases(Record):
    """What is said of the package's own releases and a ticket's CVE."""

    stated: tuple[str, ...] = ()
    ranges: tuple[Affected, ...] = ()


class FixedRelease(Record):
    """A later release that closes the ticket's CVE, noted while the package was still behind it."""

    version: str
    reason: str
    of: str
    """`Facts.fix_digest` at the time."""


class Basis(Record):
    """The evidence that a person's decision is bound to, mostly as digests. Neither settings nor code are."""

    subject: str = ""
    ticket: str = ""
    comments: str = ""
    fixes: str = ""
    verdict: str | None = None
    """A workspace ticket's own."""
    build: str | None = None
    packaging: str | None = None
    sbom: str | None = None


class Finding(Record):
    """A result, and what it was found from."""

    result: InvestigationResult
    basis: Basis = Basis()
    news: tuple[str, ...] = ()
    """What has turned up beside the ticket: a fix found upstream, a follow-up, work that was handed back."""
    fix_digest: str | None = None


class Decision(Finding):
    patches: tuple[PatchRef, ...] = ()
    """The vetted fix, from which a group is stacked."""
    cited: tuple[str, ...] = ()
    """Commits that the model cited and that are not yet prepared. A retry goes on from here."""
    releases: FixedReleases | None = None
    """Kept if an update may settle the ticket."""
    fix_doubt: str | None = None
    """Why a release that has the fix may still have the flaw."""
    fixed_release: FixedRelease | None = None
    awaits_build: bool = False
    """Only a build of the present packaging is missing for a proof."""


class StoredResult(Decision):
    """A ticket's latest decision, as it was made alone."""

    fingerprint: str
    package_state: str | None
    stored: datetime
    flow_run: str | None = None
    """The latest run that used it."""
    run_url: str | None = None
    """The page of the run that decided it."""


class StoredReview(Review):
    basis: Basis
    news: tuple[str, ...] | None
    """None until the ticket's run has looked upstream."""
    built_nvr: str | None = None
    """The build that a verdict speaks of."""
    change: str | None = None
    """The digest of an approved change."""
    commits: tuple[str, ...] = ()
    """The upstream commits in it."""
    fix_digest: str | None = None
    is_objection: bool = False
    """A rejection, or `needs_change` for a package that the agent had cleared."""
    is_confirmation: bool = False
    """Of a model's proposal."""
    is_on_ticket: bool = False

    @property
    def public(self) -> Review:
        return Review.model_validate(dict(self))


class Reviews(Record):
    entries: tuple[StoredReview, ...] = ()
    """Oldest first. None is ever replaced."""


class History(Record):
    """A ticket's findings, for VEX: the last for each build and state of the packaging, oldest first."""

    findings: tuple[Finding, ...] = ()


class Submitted(Record):
    branch: str
    change: str
    evidence: str
    tickets: tuple[str, ...]
    is_void: bool = False
    """One of the tickets has been rejected, settled otherwise or erased since."""


class TicketState(Record):
    """What outlasts a ticket's results."""

    first_seen: datetime | None = None
    error: str | None = None
    error_url: str | None = None
    outdated: str | None = None
    """What a review found changed since the latest result."""
    group: str | None = None
    """The lane with whose group it was last shown."""
    submitted: Submitted | None = None
    fixed_release: FixedRelease | None = None


class GroupChange(Record):
    """A package's tickets as its latest publish run showed them."""

    results: dict[str, InvestigationResult]
    stamps: dict[str, str]
    """Of each ticket's evidence and review at the time."""
    package_state: str | None


class VexRevision(Record):
    date: datetime
    summary: str


class VexSeries(Record):
    """The versions of the cumulative VEX document."""

    name: str
    issuer: str = ""
    """A digest of what the last version said besides its statements."""
    revisions: tuple[VexRevision, ...] = ()
    statements: dict[str, tuple[str, int]] = {}
    """By a digest of its CVE and product: one of the statement, and the version that last changed it."""


@dataclass(frozen=True)
class TicketRows:
    key: str
    stored: StoredResult | None
    has_failed: bool
    state: TicketState
    reviews: tuple[StoredReview, ...]


class HandedBack(Record):
    """A person's version of a ticket's fix. It outlasts the ticket's results."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    adaptation: Adaptation


class Submission(Record):
    """A branch's latest work item. It is recorded first, since the service cannot be asked for it."""

    number: int
    content: str
    """The same for the same tickets and files."""
    is_confirmed: bool = False
    stream: str | None = None


class GroupBranch(Record):
    """A package's branch, and the tickets whose fixes its merge request holds."""

    series: str = ""
    """Sets the branches of one store and stream apart from another's. Those of release 0.1.0 have none."""
    number: int = 1
    tickets: list[str] = []
    left_behind: list[str] = []
    """Tickets whose fixes are only on the package's previous branch."""

    @classmethod
    def first(cls, stream: str | None = None) -> "GroupBranch":
        """Another store, or a lost one, may have a merge request open that this one knows nothing of."""
        return cls(series="-".join(filter(None, [stream and stream.replace(".", "_"), secrets.token_hex(4)])))

    def holding(self, tickets: list[str]) -> "GroupBranch":
        """A work item replaces its branch, so one that lacks an earlier fix gets a new branch."""
        if lost := [key for key in self.tickets if key not in tickets]:
            return GroupBranch(series=self.series, number=self.number + 1, tickets=tickets, left_behind=lost)
        behind = [key for key in self.left_behind if key not in tickets]
        return GroupBranch(series=self.series, number=self.number, tickets=tickets, left_behind=behind)

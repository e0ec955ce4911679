"""What is known of a ticket before anything is judged. Enough for the cache, with no large download."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

from cve_agent.base.files import digest_of
from cve_agent.base.nvr import UNCOUNTED
from cve_agent.decisions.claim import Claim
from cve_agent.decisions.streams import Placement
from cve_agent.decisions.ticket_claim import claim_of
from cve_agent.package.sbom.index import SbomIndex
from cve_agent.result import CollectionRecord, Evidence, InvestigationResult, Verdict, record
from cve_agent.services.builds.interface import Build, SbomLocation
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.store.rows import Basis, StoredReview
from cve_agent.services.tickets.analysis import Analysis, find_analysis
from cve_agent.services.tickets.recommendation import is_recommendation
from cve_agent.services.tickets.settings import JiraSettings
from cve_agent.services.tickets.subject import Keys, Subject, subject_of
from cve_agent.services.tickets.ticket import Ticket

_MAX_RECORDS = 100


class Noted(Protocol):
    """What a step gives back: besides its value, how it went and what it found."""

    @property
    def records(self) -> Sequence[CollectionRecord]: ...

    @property
    def evidence(self) -> Sequence[Evidence]: ...


@dataclass(frozen=True)
class Notes:
    """From a step that has nothing else to give."""

    records: tuple[CollectionRecord, ...] = ()
    evidence: tuple[Evidence, ...] = ()


@dataclass(frozen=True)
class Revision:
    """A package's directory and metadata, by their digest. None: it has no directory."""

    package: str
    state: str | None


@dataclass(frozen=True)
class Shipped:
    """Which build, SBOM and packaging a ticket is about."""

    build: Build | None = None
    sbom: SbomLocation | None = None
    package_state: str | None = None


@dataclass(frozen=True)
class Facts:
    ticket: Ticket
    subject: Subject
    analysis: Analysis | None
    claim: Claim
    shipped: Shipped
    listed_digests: dict[str, str]
    """Of the local patches that a workspace ticket lists."""
    placement: Placement
    records: tuple[CollectionRecord, ...]
    evidence: tuple[Evidence, ...] = ()
    reviews: tuple[StoredReview, ...] = ()

    @property
    def sought(self) -> str | None:
        """The package to look up. A ticket that no stream takes has no tree to look in."""
        return None if self.placement.refusal else self.subject.package

    @property
    def stream(self) -> str | None:
        return self.placement.stream or self.subject.stream

    @property
    def package(self) -> str:
        assert self.subject.package, "a ticket without a package goes to a person first"
        return self.subject.package

    @property
    def revision(self) -> Revision:
        return Revision(self.package, self.shipped.package_state)

    @property
    def built_nvr(self) -> str | None:
        build = self.shipped.build
        return str(build.nvr) if build and build.nvr.release != UNCOUNTED else None

    @property
    def stated_digest(self) -> str:
        """Of what people and the analysis job have said, and the build. Our own writes leave it unchanged."""
        said = self._said | ({"verdict": self._own_verdict} if self._own_verdict else {})
        return digest_of(digest_of(said, self._comments), self.listed_digests, self.built_nvr)

    @property
    def basis(self) -> Basis:
        sbom = self.shipped.sbom
        return Basis(
            subject=digest_of(self.subject.package, self.subject.cves, self.stream),
            ticket=digest_of(self._said),
            comments=digest_of(self._comments),
            fixes=digest_of(self.listed_digests),
            verdict=self._own_verdict,
            build=self.built_nvr,
            packaging=self.shipped.package_state,
            sbom=sbom and sbom.identity,
        )

    @property
    def fix_digest(self) -> str:
        """Of what the ticket says the flaw and its fix are. A new build or a remark leaves it unchanged."""
        claim = self.claim
        named = claim.listed, self.listed_digests, [link.url for link in claim.roles.fixes]
        return digest_of(self.basis.subject, named, claim.fixed_in, claim.components)

    @property
    def _said(self) -> dict[str, object]:
        said = self.ticket.model_dump(
            include={"summary", "description", "affected_components", "affected", "fixes"}
        )
        said |= self.ticket.model_dump(include={*Keys._fields, "fixed_in"}, exclude_defaults=True)
        if self.placement.refusal:
            said["is_unplaced"] = True  # So that adding its stream to the settings is news.
        return said

    @property
    def _comments(self) -> list[tuple[str, bool]]:
        return [(item.body, item.trusted) for item in self.ticket.comments if not is_recommendation(item)]

    @property
    def _own_verdict(self) -> str | None:
        verdict = self.ticket.verdict
        return digest_of(verdict.reason, verdict.justification, verdict.reviewer) if verdict else None

    def evidence_digest(self, discovered: Sequence[str]) -> str:
        return f"{self.stated_digest}.{digest_of(discovered)[:8]}"

    def fingerprint(self, method: str) -> str:
        """Of everything that can change the answer. `method` stands for the settings and the code."""
        ticket, sbom = self.ticket, self.shipped.sbom
        workflow = (sorted(ticket.labels), ticket.status, ticket.resolution, ticket.fixed_in_build)
        shipped = (self.shipped.build, sbom and sbom.identity, self.shipped.package_state)
        hidden = [item.body for item in ticket.comments if item.restricted and not is_recommendation(item)]
        return digest_of(self.stated_digest, workflow, shipped, method, self.claim.doubt, hidden)

    def noting(self, *steps: Noted | None) -> Self:
        done = [step for step in steps if step is not None]
        return replace(
            self,
            records=(*self.records, *(item for step in done for item in step.records)),
            evidence=tuple(dict.fromkeys((*self.evidence, *(i for step in done for i in step.evidence)))),
        )

    def undecided(self, summary: str = "", next_step: str | None = None) -> InvestigationResult:
        """What has been collected, with no conclusion. Every other result is a revision of it."""
        return InvestigationResult(
            ticket=self.ticket.key,
            package=self.subject.package,
            stream=self.stream,
            cves=self.subject.cves,
            status=Verdict.NEEDS_HUMAN,
            confidence="low",
            summary=summary,
            next_step=next_step,
            built_nvr=self.built_nvr,
            evidence=list(self.evidence),
            collection_records=list(self.records[-_MAX_RECORDS:]),
        )


def subject_in(ticket: Ticket) -> Subject:
    keys = Keys(ticket.package, ticket.cves, ticket.stream)
    return subject_of(ticket.summary, ticket.labels, ticket.fixed_in_build, keys)


def facts_of(
    ticket: Ticket,
    shipped: Shipped | None,
    listed_digests: dict[str, str],
    jira: JiraSettings,
    forges: ForgeSettings,
    placement: Placement,
) -> Facts:
    """`shipped` is None where the package was not looked up."""
    subject = subject_in(ticket)
    analysis = find_analysis([item for item in ticket.comments if not is_recommendation(item)])
    built = shipped.build.nvr if shipped and shipped.build else None
    claim = claim_of(ticket, subject, analysis, built, placement, jira, forges)
    where = ticket.url or f"tickets/{ticket.key}.yaml"
    records = [record("read-ticket", "success", "The ticket and its comments", url=where)]
    records += _records(subject.package, shipped) if shipped else []
    wider = (
        [Evidence(kind="ticket", detail=f"Only {placement.stream} was examined: {placement.wider}.")]
        if placement.wider
        else []
    )
    shipped = shipped or Shipped()
    return Facts(ticket, subject, analysis, claim, shipped, listed_digests, placement, (*records,), (*wider,))


def sbom_record(sbom: SbomIndex, location: SbomLocation, built_nvr: str | None) -> CollectionRecord:
    if sbom.nvr and built_nvr and sbom.nvr != built_nvr:
        detail = f"It describes {sbom.nvr}, not the latest build {built_nvr}"
        return record("read-sbom", "partial", detail, url=location.url)
    return record(
        "read-sbom", "success" if len(sbom) else "empty", f"{len(sbom)} components", url=location.url
    )


def _records(package: str | None, shipped: Shipped) -> list[CollectionRecord]:
    build, sbom, state = shipped.build, shipped.sbom, shipped.package_state
    return [
        record("find-build", "success", str(build.nvr), source=build.source)
        if build
        else record("find-build", "empty", f"No source build of {package} is known"),
        record("find-sbom", "success", "The newest SBOM", url=sbom.url)
        if sbom
        else record("find-sbom", "limitation", f"No SBOM of {package} is published"),
        record("find-packaging", "success", f"The directory of {package}", digest=state)
        if state
        else record("find-packaging", "empty", f"The packaging has no directory for {package}"),
    ]

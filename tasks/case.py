"""The working state of one ticket, which the steps fill in."""

from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Self

from blocks.services import Services
from cve_agent.base.errors import Unsupported
from cve_agent.base.files import digest_of
from cve_agent.base.nvr import Nvr
from cve_agent.decisions.claim import Claim, claim_of
from cve_agent.decisions.investigation.ticket_facts import Remark, TicketFacts
from cve_agent.decisions.fingerprint import method_digest, statements_digest, workflow_digest
from cve_agent.decisions.listed_fixes import listed_state
from cve_agent.package.sbom.index import SbomIndex
from cve_agent.package.source.package import PackageSource
from cve_agent.reporting.comment import is_recommendation
from cve_agent.result import CollectionRecord, Evidence, InvestigationResult, ModelUsage, Outcome, Verdict
from cve_agent.services.builds.interface import Build, SbomLocation
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.tickets.analysis import Analysis, find_analysis
from cve_agent.services.tickets.subject import Subject, subject_of
from cve_agent.services.tickets.ticket import Ticket
from tasks.step import run_step

_MAX_DETAIL = 1000
_MAX_RECORDS = 100


class Case:
    """A context manager; the ticket's sandbox goes when it ends."""

    ticket: Ticket
    subject = Subject([], None, "")
    analysis: Analysis | None = None
    build: Build | None = None
    sbom_location: SbomLocation | None = None
    sbom: SbomIndex | None = None
    package_state: str | None = None

    def __init__(self, services: Services, key: str) -> None:
        self.services = services
        self.settings = services.settings
        self.key = key
        self.records: list[CollectionRecord] = []
        self.evidence: list[Evidence] = []
        self.discovered: list[str] = []
        self.advisories: list[Advisory] = []
        self.usage = ModelUsage()
        self._sandbox = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sandbox.close()

    def take(self, ticket: Ticket) -> None:
        self.ticket = ticket
        self.subject = subject_of(ticket.summary, ticket.labels, ticket.fixed_in_build)
        self.analysis = find_analysis([item for item in ticket.comments if not is_recommendation(item)])

    def record(
        self, step: str, outcome: Outcome, detail: str, *, retryable: bool = False, **provenance: str
    ) -> None:
        self.records.append(
            CollectionRecord(
                step=step,
                outcome=outcome,
                detail=detail[:_MAX_DETAIL],
                retryable=retryable,
                provenance=provenance,
            )
        )

    def record_source(self, step: str, outcome: Outcome, detail: str) -> None:
        """For a step that read the packaged source, whose revision and checksums are its provenance."""
        provenance = {}
        with suppress(Unsupported):
            provenance = self.source.provenance()
        self.record(step, outcome, detail, retryable=False, **provenance)

    def affected_because(self) -> Evidence:
        if self.ticket.affected or self.analysis is None:
            return Evidence(kind="ticket", detail="The ticket states that the package is affected.")
        detail = f"The analysis finds {self.built} affected."
        return Evidence(
            kind="analysis", detail=detail, quote=self.analysis.values("assessment")[0][:_MAX_DETAIL]
        )

    @property
    def package(self) -> str:
        if self.subject.package is None:
            raise Unsupported("the ticket names no package")
        return self.subject.package

    @property
    def built(self) -> Nvr | None:
        return self.build.nvr if self.build else None

    @cached_property
    def claim(self) -> Claim:
        return claim_of(self.ticket, self.subject.cves, self.analysis, self.built, self.settings)

    @cached_property
    def source(self) -> PackageSource:
        """Fetched when first needed, and once. Raises Unsupported if the package has no directory."""
        return self._sandbox.enter_context(
            PackageSource(
                run_step("fetch-package", self._check_out), self.settings.build, self.settings.source
            )
        )

    def _check_out(self) -> PackageCheckout:
        checkout = self._sandbox.enter_context(self.services.packaging.checkout(self.package))
        revision = {"revision": checkout.revision} if checkout.revision else {}
        self.record("fetch-package", "success", checkout.repo_path, retryable=False, **revision)
        return checkout

    @cached_property
    def stated_digest(self) -> str:
        """The evidence that is known without looking upstream."""
        listed = listed_state(self.services.workspace, self.ticket.fixes)
        return digest_of(statements_digest(self.ticket), listed, self.built)

    @property
    def evidence_digest(self) -> str:
        return f"{self.stated_digest}.{digest_of(self.discovered)[:8]}"

    @cached_property
    def fingerprint(self) -> str:
        sbom = self.sbom_location.identity if self.sbom_location else None
        method = method_digest(self.settings)
        return digest_of(self.stated_digest, workflow_digest(self.ticket), sbom, self.package_state, method)

    def facts(self) -> TicketFacts:
        ticket, analysis = self.ticket, self.analysis
        trusted = analysis.comment if analysis and analysis.comment.trusted else None
        remarks = [item for item in ticket.comments if item is not trusted and not is_recommendation(item)]
        return TicketFacts(
            **ticket.model_dump(include=set(TicketFacts.model_fields)),
            ticket=self.key,
            package=self.package,
            cves=self.subject.cves,
            cve_analysis_block=analysis.block if analysis else None,
            analysis_trusted=trusted is not None,
            discussion=[Remark(created=item.created, body=item.body) for item in remarks],
            built_nvr=str(self.built) if self.built else None,
            sbom_nvr=self.sbom.nvr if self.sbom is not None else None,
            sbom_url=self.sbom_location.url if self.sbom_location else None,
        )

    def result(
        self, summary: str, next_step: str, status: Verdict = Verdict.NEEDS_HUMAN
    ) -> InvestigationResult:
        """What has been collected so far, with no conclusion. Every other result is a revision of it."""
        return InvestigationResult(
            ticket=self.key,
            package=self.subject.package,
            cves=self.subject.cves,
            status=status,
            confidence="low",
            summary=summary,
            next_step=next_step,
            built_nvr=str(self.built) if self.built else None,
            evidence=self.evidence,
            collection_records=self.records[-_MAX_RECORDS:],
            model_usage=self.usage,
        )

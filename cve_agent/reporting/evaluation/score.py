"""One ticket's line in the report."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from cve_agent.base.schema import Record
from cve_agent.reporting.evaluation.decision import ENDINGS
from cve_agent.result import (
    CLEARS,
    CollectionRecord,
    Confidence,
    Decider,
    InvestigationResult,
    ModelUsage,
    Proposal,
    Verdict,
)

Fact = Literal["srpm", "sbom", "packaging", "upstream", "workspace_keys"]
Age = Literal["replayed", "current"]
_UPSTREAM_STEPS = (
    "discovery_",
    "backport_pull",
    "probe_upstream",
    "check_upstream_fix",
    "lookup_npm_release",
)


class Score(Record):
    """It starts as an error, and is filled in as far as the ticket gets."""

    ticket: str
    package: str | None = None
    stream: str | None = None
    cves: list[str] = []
    cutoff: datetime | None = None
    expected_disposition: str | None = None
    expected_route: Verdict | None = Field(default=None, description="None: it cannot be told.")
    route_reason: str | None = None
    verdict: Verdict = Verdict.ERROR
    confidence: Confidence | None = None
    decided_by: Decider | None = None
    summary: str | None = None
    proposal: Proposal | None = None
    prepared: bool = Field(default=False, description="Whether the agent prepared a backport.")
    actual_disposition: str | None = None
    disposition_agrees: bool = False
    route_agrees: bool | None = None
    false_clear: bool = False
    facts: dict[Fact, Age] = {}
    built_nvr: str | None = None
    packaging_revision: str | None = None
    notes: list[str] = []
    model_usage: ModelUsage = Field(default_factory=ModelUsage)
    error: str | None = None

    @property
    def proposes_false_clear(self) -> bool:
        return self.proposal is not None and self.expected_route is Verdict.NEEDS_CHANGE

    def judged(self, result: InvestigationResult) -> Self:
        ending = ENDINGS.get(result.status)
        return self.model_copy(
            update={
                "verdict": result.status,
                "confidence": result.confidence,
                "decided_by": result.decided_by,
                "summary": result.summary,
                "proposal": result.proposal,
                "prepared": result.is_prepared,
                "built_nvr": result.built_nvr,
                "actual_disposition": ending,
                "disposition_agrees": ending is not None and ending == self.expected_disposition,
                "route_agrees": self.expected_route and self.expected_route is result.status,
                "false_clear": result.status in CLEARS and self.expected_route is Verdict.NEEDS_CHANGE,
            }
        )

    def failed(self, message: str) -> Self:
        return self.model_copy(update={"error": message, "route_agrees": self.expected_route and False})


class Exclusion(Record):
    ticket: str
    reason: str


def looked_upstream(records: Iterable[CollectionRecord]) -> bool:
    """Forges, feeds and registries answer as of today, whatever the cutoff."""
    return any(
        record.step.startswith(_UPSTREAM_STEPS)
        or (record.step == "fetch-patches" and any("://" in place for place in record.provenance.values()))
        for record in records
    )

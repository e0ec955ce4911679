"""The report of `scan`. schemas/scan-report-v1.json is generated from it."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from cve_agent.base.schema import Record
from cve_agent.decisions.scan.finding import Finding, Status
from cve_agent.result import Product
from cve_agent.services.feeds.items import Skipped

WORST_FIRST: tuple[Status, ...] = ("affected", "unknown", "patched", "not_affected")
Omission = Literal[
    "package", "inventory", "ecosystem", "no_ecosystem", "standard_library", "osv", "advisories"
]


class ScanFinding(Finding):
    package: str = Field(
        description="Empty for a scanner's finding that no scanned package could be tied to."
    )
    spec: str | None = Field(default=None, description="Tells packages of one name apart.")
    reported_by: list[str] = Field(default=[], description="The scanners whose reports name it.")
    backport_from: list[str] = Field(
        default=[], description="Those of `fixes` that make one fix in the component's own repository."
    )


class NotChecked(Record):
    package: str
    spec: str
    kind: Omission
    reason: str
    components: list[str] = Field(default=[], description="The package URLs that it is about, if known.")
    cves: list[str] | None = Field(
        default=None, description="The package's findings of which it may hide another copy. Null: all."
    )


class ScannedComponent(Record):
    purl: str
    version: str | None
    directory: str | None = Field(description="Null if it is only named, as by a lock file or the SBOM.")
    found_in: str


class ScannedPackage(Record):
    name: str
    spec: str
    nvr: str | None = Field(default=None, description="The spec's, if it can be known without running code.")
    built_nvr: str | None = Field(
        default=None, description="The workspace's latest build, if it was made from this packaging."
    )
    product: Product | None = None
    components: list[ScannedComponent] = []
    outside_ranges: int = Field(default=0, description="Findings that are left out for that reason alone.")
    cached: bool = False


class SortedFinding(Record):
    """One finding of a scanner's report."""

    scanner: str
    id: str
    component: str
    path: str
    packages: list[str] = Field(description="Empty if it could be tied to none.")
    status: Status = Field(description="The worst of its findings.")


class Filing(Record):
    package: str
    cve: str
    outcome: Literal["filed", "covered", "not_filed"]
    ticket: str | None = None
    reason: str | None = None


class ScanCounts(Record):
    packages: int
    cached: int
    unread: int = Field(description="Packages of which nothing is known.")
    components: int
    affected: int
    unknown: int
    patched: int
    not_affected: int
    outside_ranges: int
    not_checked: int
    skipped_advisories: int = Field(default=0, description="Records and files that cannot be read.")
    reported: dict[Status, int] = Field(description="How the scanners' findings were sorted.")


class ScanReport(Record):
    schema_version: Literal[1] = 1
    sources: list[str] = Field(description="Where the advisories are from.")
    counts: ScanCounts
    findings: list[ScanFinding]
    not_checked: list[NotChecked]
    skipped_advisories: list[Skipped] = Field(default=[], description="The first of those that are counted.")
    failures: list[str] = Field(
        default=[], description="What did not deliver. The command then exits with 1."
    )
    reported: list[SortedFinding] = []
    tickets: list[Filing] = []
    packages: list[ScannedPackage]


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=WORST_FIRST.index)

"""One package's findings: our own, and what became of the scanners'."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from cve_agent.base.component import GO_STANDARD_LIBRARY, Component
from cve_agent.base.files import digest_of
from cve_agent.base.schema import Record
from cve_agent.decisions.scan.finding import Finding, Status
from cve_agent.decisions.scan.judge import FetchFixes, fix_links, judge, judge_reported
from cve_agent.decisions.scan.vulnerability import vulnerabilities
from cve_agent.package.components.inventory import Inventory
from cve_agent.reporting.scan_report import WORST_FIRST, ScanFinding, worst
from cve_agent.reporting.scan_result import Batch
from cve_agent.scan.catalog import Entry
from cve_agent.scan.scanner_reports import Reported
from cve_agent.scan.targets import Target
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.forges.settings import ForgeSettings


@dataclass(frozen=True)
class Question:
    """Everything from outside the package that its findings depend on."""

    entries: Sequence[Entry]
    reported: Sequence[tuple[Reported, Sequence[Entry]]]
    rejected: Collection[str]

    @property
    def digest(self) -> str:
        reported = [(each, [entry.digest for entry in entries]) for each, entries in self.reported]
        return digest_of([entry.digest for entry in self.entries], reported, sorted(self.rejected))

    def advisories(self, entries: Sequence[Entry]) -> list[Advisory]:
        return [entry.advisory(self.rejected) for entry in entries]


class Judgement(Record):
    batch: Batch
    outside_ranges: int = 0
    sorted_as: list[Status] = []
    """For each of the question's reported findings."""
    also_in_toolchain: list[str] = []
    """The vulnerabilities that Go's standard library has too."""


def judgement_of(
    target: Target, inventory: Inventory, question: Question, fetch: FetchFixes | None, forges: ForgeSettings
) -> Judgement:
    advisories = question.advisories(question.entries)
    found = {
        _key(each): each for each in _worst_last(judge(target.name, inventory, advisories, fetch, forges))
    }
    scanners: dict[object, set[str]] = {}
    sorted_as = []
    for reported, entries in question.reported:
        ids = sorted(reported.ids, key=lambda name: name in question.rejected)
        records = question.advisories(entries)
        answers = judge_reported(
            target.name, inventory, reported.component, reported.version, ids, records, fetch, forges,
            in_binary=reported.in_binary,
        )  # fmt: skip
        for each in answers:
            found[_key(each)] = _worst_last([found.get(_key(each), each), each])[-1]
            scanners.setdefault(_key(each), set()).add(reported.scanner)
        sorted_as.append(worst(found[_key(each)].status for each in answers))

    records_of = {each.id: each.records for each in vulnerabilities(advisories)}
    copies = {(each.purl, each.directory): each for each in inventory.copies}
    findings = []
    for key, each in sorted(found.items()):
        if each.basis == "outside_range" and key not in scanners:
            continue
        copy = copies.get((each.component, each.directory)) if each.status == "affected" else None
        links = fix_links(records_of.get(each.cve, ()), copy, forges) if copy else []
        more = {"spec": target.label, "reported_by": sorted(scanners.get(key, ())), "backport_from": links}
        findings.append(ScanFinding(**dict(each), **more))
    return Judgement(
        batch=Batch.of(findings),
        outside_ranges=len(found) - len(findings),
        sorted_as=sorted_as,
        also_in_toolchain=sorted(
            {each.cve for each in findings if _may_be_in_toolchain(records_of.get(each.cve))}
        ),
    )


def undecided(reported: Reported, target: Target | None, reason: str) -> ScanFinding:
    cve, *aliases = reported.ids
    return ScanFinding(
        package=target.name if target else "",
        spec=target and target.label,
        cve=cve,
        aliases=aliases,
        component=reported.purl,
        status="unknown",
        evidence=[f"{reported.scanner} reports it{f' in {reported.path}' * bool(reported.path)}.", reason],
        reported_by=[reported.scanner],
    )


def _key(finding: Finding) -> tuple[str, str, str]:
    return finding.cve, finding.component, finding.directory or ""


def _worst_last(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: -WORST_FIRST.index(each.status))


def _may_be_in_toolchain(records: Sequence[Advisory] | None) -> bool:
    """Only Go's own database says so, and without its record anything of golang.org/x may be."""
    named = {
        Component(each.product or "", each.ecosystem) for record in records or () for each in record.affected
    }
    is_from_go = any(record.id.startswith("GO-") for record in records or ())
    is_shared = not is_from_go and any(each.name.startswith("golang.org/x/") for each in named)
    return not named or is_shared or GO_STANDARD_LIBRARY in named

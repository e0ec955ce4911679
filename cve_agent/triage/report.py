"""What `triage` answers, as data and as plain text."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from cve_agent.base.logs import printable
from cve_agent.base.schema import Record
from cve_agent.result import ModelUsage
from cve_agent.services.feeds.nvd import NOTICE
from cve_agent.triage.finding import Finding
from cve_agent.triage.priority import WEIGHTS
from cve_agent.triage.query import Query
from cve_agent.triage.search import SearchReport

_WIDTH = 78


class ToolRecord(Record):
    round: int
    tool: str
    outcome: Literal["success", "failure"]
    detail: str


class TriageReport(Record):
    schema_version: Literal[1] = 1
    query: Query
    offline: bool
    summary: str
    model_summary: str | None = None
    findings: list[Finding] = Field(description="Most urgent first.")
    omitted: int = Field(description="Matches of lower priority that the limit left out.")
    not_found: list[str] = Field(description="Ids that no source gave a record for. That is not `harmless`.")
    rejected: list[str]
    not_scanned: list[str] = Field(description="Dependencies that could not be looked up, with the reason.")
    notes: list[str]
    rounds: int
    tools: list[ToolRecord]
    model_usage: ModelUsage

    def text(self, width: int = _WIDTH) -> str:
        lines = [*_wrapped(self.summary, width)]
        if self.model_summary:
            lines += ["", *_wrapped(f"The model's reading: {self.model_summary}", width)]
        lines += _describe(self.findings, width)
        remarks = [
            *(f"{name}: no record was found, so its priority is unknown" for name in self.not_found),
            *(f"{name}: rejected or withdrawn by its publisher" for name in self.rejected),
            *(
                [f"{len(self.not_scanned)} not scanned, such as {self.not_scanned[0]}"]
                if self.not_scanned
                else []
            ),
            *self.notes,
        ]
        if remarks:
            lines += ["", *(line for remark in remarks for line in _wrapped(f"Note: {remark}", width))]
        if any("nvd" in finding.sources for finding in self.findings):
            lines += ["", NOTICE]
        return "\n".join(lines)


def search_text(report: SearchReport) -> str:
    absent = [f"no entry has the word {word!r}" for word in report.absent_words]
    notes = (line for note in [*absent, *report.notes] for line in _wrapped(f"Note: {note}"))
    return "\n".join([f"{len(report.results)} found ({report.mode})", *_describe(report.results), "", *notes])


def summary(
    findings: Sequence[Finding],
    omitted: int,
    gaps: Sequence[str],
    unchecked: Sequence[str],
    *,
    has_empty_file: bool,
) -> str:
    """`unchecked` are ecosystems."""
    if unchecked:
        names = ", ".join(unchecked)
        gaps = [
            f"{names} dependencies were not checked, as no OSV advisories for them have been ingested",
            *gaps,
        ]
    caveat = f" This is incomplete: {'; '.join(gaps)}." if gaps else ""
    if unchecked and not findings:
        return f"{caveat.strip()} Ingest their advisories, or let OSV be asked."
    if not findings:
        if has_empty_file:
            return f"Nothing found in what was checked.{caveat}"
        return "No findings." + (caveat or " That says only that the sources consulted have none.")
    exploited = sum(finding.exploited_since is not None for finding in findings)
    incomplete = sum(bool(finding.unknown) for finding in findings)
    return (
        f"{len(findings)} finding{'s' * (len(findings) != 1)}"
        + (f" (and {omitted} of lower priority)" if omitted else "")
        + f": {exploited} known to be exploited, {incomplete} with unknown terms."
        + f" Start with {findings[0].cve}, at priority {findings[0].priority:.2f}."
        + caveat
    )


def _describe(findings: Sequence[Finding], width: int = _WIDTH) -> Iterator[str]:
    for place, finding in enumerate(findings, 1):
        epss = "unknown" if finding.epss is None else f"{finding.epss:.1%}"
        yield ""
        yield printable(f"{place:>2}. {finding.cve}  priority {finding.priority:.2f}  EPSS {epss}")
        for detail in _details(finding):
            yield from _wrapped(detail, width, "    ")


def _details(finding: Finding) -> Iterator[str]:
    yield ("REJECTED: " if finding.withdrawn else "") + finding.title
    exploited = "exploitation unknown" if "exploit_known" in finding.unknown else "not in KEV"
    yield "; ".join(
        [
            "CVSS unknown" if finding.cvss is None else f"CVSS {finding.cvss:.1f} ({finding.cvss_source})",
            f"exploited, in KEV since {finding.exploited_since}" if finding.exploited_since else exploited,
            f"published {finding.published or 'on an unknown date'}",
        ]
    )
    yield " + ".join(
        f"{weight} x {getattr(finding, term):.2f}{'?' * (term in finding.unknown)} {term.partition('_n')[0]}"
        for term, weight in WEIGHTS.items()
    )
    if finding.fixed_in:
        yield f"Fixed in: {', '.join(finding.fixed_in)}"
    if finding.matched:
        yield f"Listed for: {'; '.join(finding.matched[:5])}"


def _wrapped(text: str, width: int = _WIDTH, indent: str = "") -> list[str]:
    return textwrap.wrap(
        printable(text), width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )

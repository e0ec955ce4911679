"""A scan report in words, for the terminal and the Prefect UI. Callers keep the cells inert."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from cve_agent.base.logs import printable
from cve_agent.base.wording import first_of
from cve_agent.reporting.scan_report import WORST_FIRST, ScanFinding, ScanReport
from cve_agent.reporting.scan_result import ScanResult

_HEADER = ("Package", "Vulnerability", "Component", "Status", "Why")
_MAX_LINES = 15
_TERMINAL_ROWS = 40
_WIDTH = 110
_BASES = {
    "in_range": "the version is in an affected range",
    "fix_applies": "the fix is missing",
    "fix_present": "the fix is in the code",
    "patched_functions": "a patch changes the vulnerable functions",
    "cited_fix": "a patch cites the fix",
    "component_absent": "the component is not there",
    "package_absent": "the vulnerable package is not vendored",
    "outside_range": "the version is outside the ranges",
}


class Row(NamedTuple):
    package: str
    cve: str
    component: str
    status: str
    why: str


def rows(result: ScanResult, limit: int) -> list[Row]:
    """The worst first."""
    shown = islice(result.worst_first(), limit)
    return [
        Row(each.package or "?", each.cve, unquote(each.component.partition("/")[2]), each.status, _why(each))
        for each in shown
    ]


def omissions(report: ScanReport) -> list[str]:
    """Each reason once, with the packages that it holds for."""
    packages: dict[str, list[str]] = {}
    for each in sorted(report.not_checked, key=lambda each: each.kind != "package"):
        packages.setdefault(each.reason, []).append(each.package)
    lines = [f"{first_of(names, 3)}: {reason}" for reason, names in packages.items()]
    rest = len(lines) - _MAX_LINES
    return lines[:_MAX_LINES] + [f"... and {rest} more reasons, in the report"] * (rest > 0)


def totals(report: ScanReport, limit: int) -> Iterator[str]:
    """`limit` is that of `rows`. It holds no outside text."""
    counts = report.counts
    if (total := sum(getattr(counts, status) for status in WORST_FIRST)) > limit:
        yield f"The table shows the worst {limit} of {total:,} findings."
    found = ", ".join(f"{count:,} {status}" for status in WORST_FIRST if (count := getattr(counts, status)))
    nothing = "Nothing found in what was checked" if report.not_checked else "No findings"
    cached = f" ({counts.cached:,} from the cache)" if counts.cached else ""
    outside = f" Left out as outside the ranges: {counts.outside_ranges:,}." if counts.outside_ranges else ""
    scope = f"{_some(counts.packages, 'package')}{cached}, {_some(counts.components, 'bundled component')}"
    yield f"{scope}. {found or nothing}.{outside}"
    if report.reported:
        sorted_as = ", ".join(f"{count:,} {status}" for status, count in counts.reported.items() if count)
        untied = sum(not each.packages for each in report.reported)
        note = f" Tied to no package: {untied:,}." if untied else ""
        yield f"The scanners report {_some(len(report.reported), 'finding')}: {sorted_as}.{note}"
    if report.tickets:
        outcomes = Counter(each.outcome for each in report.tickets)
        yield (
            f"Tickets: {outcomes['filed']:,} filed, {outcomes['covered']:,} already there,"
            f" {outcomes['not_filed']:,} not filed."
        )
    if report.not_checked:
        partly = len({each.spec for each in report.not_checked}) - counts.unread
        parts = {"not read": counts.unread, "checked only in part": partly}
        listed = ", ".join(f"{_some(count, 'package')} {what}" for what, count in parts.items() if count)
        yield f"The scan is incomplete: {listed}."


def terminal_text(result: ScanResult) -> str:
    report, lines = result.head, []
    if shown := rows(result, _TERMINAL_ROWS):
        table = [tuple(printable(cell)[:100] for cell in row) for row in (_HEADER, *shown)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table] + [""]
    if report.not_checked:
        wrap = textwrap.TextWrapper(_WIDTH, "  ", "    ", break_on_hyphens=False).fill
        lines += ["Not checked:", *(wrap(printable(line)[:600]) for line in omissions(report)), ""]
    return "\n".join([*lines, *totals(report, _TERMINAL_ROWS)])


def _why(finding: ScanFinding) -> str:
    if finding.basis not in _BASES:
        return finding.evidence[-1] if finding.evidence else ""
    if finding.status == "affected" and finding.fixed_in:
        return f"fixed in {finding.fixed_in}"
    return _BASES[finding.basis]


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"

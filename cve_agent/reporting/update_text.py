"""An update's report in words, for the log, the ticket, the merge request and the run's page."""

from cve_agent.result import ArchiveReport, UpdateReport

_CLOSURES = {"closed": "is closed", "open": "stays open", "unknown": "is not shown to be closed"}
_FATES = {
    "kept": "is kept",
    "dropped": "is dropped",
    "refreshed": "is refreshed",
    "needs_human": "needs a person",
}


def update_sections(report: UpdateReport) -> dict[str, list[str]]:
    """By heading. The headings are the agent's own text, and the lines hold outside text."""
    sections = {
        "CVEs": [f"{each.cve} {_CLOSURES[each.state]}: {each.reason}" for each in report.closes],
        "Patches": [f"{each.name} {_FATES[each.fate]}: {each.reason}" for each in report.patches],
        "Archives": list(map(_archive, report.archives)),
        "What else changes": [line for line in report.changes if line not in report.caveats],
    }
    return {heading: lines for heading, lines in sections.items() if lines}


def update_lines(report: UpdateReport) -> list[str]:
    return [line for lines in update_sections(report).values() for line in lines]


def _archive(archive: ArchiveReport) -> str:
    checks = "; ".join(archive.verified_by)
    verified = f"is verified by: {checks}" if checks else "nothing verified it"
    return f"{archive.name} (SHA-256 {archive.sha256}) is from {archive.origin} and {verified}"

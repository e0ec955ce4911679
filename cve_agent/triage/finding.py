"""One vulnerability as `triage` and `search` show it."""

from collections.abc import Sequence
from datetime import date

from pydantic import Field

from cve_agent.result import Priority
from cve_agent.triage.entry import Entry, plain_name
from cve_agent.triage.store import Store

_MAX_LISTED = 8
_MAX_DESCRIPTION = 2000


class Finding(Priority):
    title: str
    description: str
    cvss: float | None
    cvss_vector: str | None
    cvss_source: str | None
    published: date | None
    exploited_since: date | None
    withdrawn: bool
    products: list[str]
    fixed_in: list[str]
    references: list[str] = Field(description="Links to fixes first.")
    sources: list[str]
    matched: list[str] = Field(default=[], description="Why `triage` lists it.")


def findings(store: Store, cves: Sequence[str]) -> list[Finding]:
    """In the order given, leaving out what the store does not know."""
    entries, priorities = store.entries(cves), store.priorities(cves)
    return [_finding(entries[cve], priorities[cve]) for cve in cves if cve in entries and cve in priorities]


def _finding(entry: Entry, priority: Priority) -> Finding:
    facts, scored = entry.facts, entry.scored_by
    affected = [item for advisory in entry.live for item in advisory.affected if item.names]
    products = {plain_name(str(item.product)): str(item.product) for item in affected}
    fixes = (f"{item.product} {release}" for item in affected for release in item.fixed_releases)
    references = sorted(
        (reference for advisory in entry.live for reference in advisory.references),
        key=lambda reference: not reference.is_fix,
    )
    return Finding(
        **dict(priority),
        title=entry.title,
        description=entry.description[:_MAX_DESCRIPTION],
        cvss=facts.cvss,
        cvss_vector=scored.cvss.vector if scored and scored.cvss else None,
        cvss_source=scored.source if scored else None,
        published=facts.published,
        exploited_since=facts.exploited_since,
        withdrawn=entry.withdrawn,
        products=list(products.values())[:_MAX_LISTED],
        fixed_in=list(dict.fromkeys(fixes))[:_MAX_LISTED],
        references=list(dict.fromkeys(reference.url for reference in references))[:_MAX_LISTED],
        sources=entry.sources,
    )

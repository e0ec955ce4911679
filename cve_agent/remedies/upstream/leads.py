"""Pointers to a possible fix, taken from public records."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from cve_agent.remedies.upstream.history import COMMIT_ID
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.forges.branches import numbers_in
from cve_agent.services.forges.links import Link, commit_link, find_links
from cve_agent.services.forges.repository import repository_of
from cve_agent.services.forges.settings import ForgeSettings

Tie = Literal["fix", "reference", "bound"]
"""Named as the fix; only listed; or the end of a range, which is often just a release's commit."""
_NAMES = {"cve": "the CVE record", "nvd": "NVD", "osv": "OSV"}
# A comparison of two releases, which many records list as their release notes.
_CHANGELOG = re.compile(r"/compare/[^/]*[0-9]\.[0-9][^/]*\.\.[^/]*[0-9]\.[0-9]")


@dataclass(frozen=True)
class Lead:
    link: Link
    tie: Tie
    source: str


def leads_in(advisories: list[Advisory], cve: str, settings: ForgeSettings) -> list[Lead]:
    current = [advisory for advisory in advisories if not advisory.withdrawn]
    ranges = [span for advisory in current for affected in advisory.affected for span in affected.ranges]
    # Records list the commit that brought the flaw in among their references, at times as a patch.
    culprits = {span.introduced[:7] for span in ranges if span.kind == "git" and span.introduced}
    leads = [lead for advisory in current for lead in _leads(advisory, cve, settings)]
    return [lead for lead in leads if lead.link.kind == "pull" or lead.link.ref[:7] not in culprits]


def fixed_releases(advisories: Iterable[Advisory]) -> list[str]:
    entries = [entry for advisory in advisories if not advisory.withdrawn for entry in advisory.affected]
    ends = [span.fixed for entry in entries for span in entry.ranges if span.kind != "git"]
    return list(dict.fromkeys(end for end in ends if end and numbers_in(end)))


def _leads(advisory: Advisory, cve: str, settings: ForgeSettings) -> Iterator[Lead]:
    source = _NAMES[advisory.source]
    # In a record of several CVEs, a patch may be another's.
    specific = set(advisory.cves) <= {cve}
    for reference in advisory.references:
        tie: Tie = "fix" if specific and reference.is_fix else "reference"
        for link in find_links(reference.url.replace("http://", "https://", 1), settings):
            if tie == "fix" or not _CHANGELOG.search(link.url):
                yield Lead(link, tie, source)
    for span in (span for affected in advisory.affected for span in affected.ranges):
        if span.kind == "git" and span.repo and span.fixed and COMMIT_ID.fullmatch(span.fixed):
            repository = repository_of(span.repo, settings)
            if repository and repository.forge:
                link = commit_link(repository.url, repository.forge, span.fixed)
                # The CVE's assigner types this bound in; OSV derives it from a version number.
                yield Lead(link, "fix" if advisory.source == "cve" else "bound", source)

"""How each vulnerability stands in each copy of a package's components."""

from collections.abc import Callable, Sequence

from cve_agent.base.component import Component
from cve_agent.decisions.scan.finding import Finding
from cve_agent.decisions.scan.subjects import index_keys, listings, lookup_keys, subjects
from cve_agent.decisions.scan.vulnerability import Vulnerability, vulnerabilities
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.components.manifests import Declared
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.feeds.dependencies import Dependency
from cve_agent.services.feeds.ranges import covers
from cve_agent.services.forges.fix import Fix
from cve_agent.services.forges.settings import ForgeSettings

__all__ = ["FetchFixes", "fix_links", "index_keys", "judge", "judge_reported", "lookup_keys", "subjects"]
FetchFixes = Callable[[Sequence[str]], list[Fix]]
"""May raise Unsupported or CollectionError."""


def judge(
    package: str,
    inventory: Inventory,
    advisories: Sequence[Advisory],
    fetch_fixes: FetchFixes | None,
    forges: ForgeSettings | None = None,
) -> list[Finding]:
    """One finding for each vulnerability and copy. Raises what `inventory.copies` raises."""
    return [
        _finding(package, each, copy)
        for each in vulnerabilities(advisories)
        for copy in inventory.copies
        if listings(copy, each.records)
    ]


def judge_reported(
    package: str,
    inventory: Inventory,
    component: Component,
    version: str | None,
    ids: Sequence[str],
    advisories: Sequence[Advisory],
    fetch_fixes: FetchFixes | None,
    forges: ForgeSettings | None = None,
    *,
    in_binary: bool = True,
) -> list[Finding]:
    """At least one finding for what another scanner reports under these ids, the CVE's first.

    `in_binary` is False only if the scanner read the component in a manifest of the source.
    """
    reported = Declared(component, version, "the scanner's report", "sbom")
    return [_finding(package, Vulnerability(ids[0], tuple(advisories), tuple(ids)), reported)]


def fix_links(advisories: Sequence[Advisory], copy: Declared, forges: ForgeSettings) -> list[str]:
    """From the records of one vulnerability. Empty unless they make one fix in the copy's own repository."""
    return []


def _finding(package: str, vulnerability: Vulnerability, copy: Declared) -> Finding:
    found = listings(copy, vulnerability.records)
    version = copy.version
    named = Dependency(
        ecosystem=copy.component.ecosystem or "", name=copy.component.name, version=version or ""
    )
    answers = {covers(each.affected, named) if version else None for each in found}
    return Finding(
        package=package,
        cve=vulnerability.id,
        aliases=vulnerability.aliases,
        title=vulnerability.title,
        component=copy.purl,
        directory=copy.directory,
        status="affected" if True in answers else "not_affected" if answers == {False} else "unknown",
        basis="in_range" if True in answers else "outside_range" if answers == {False} else None,
        evidence=[f"{copy.file} gives version {version}."],
        fixes=vulnerability.fixes,
    )

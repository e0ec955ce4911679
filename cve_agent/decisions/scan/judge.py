"""How each vulnerability stands in each copy of a package's components."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cve_agent.base.component import GO_STANDARD_LIBRARY, Component
from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.identifiers import cve_ids
from cve_agent.base.versions import numbers
from cve_agent.decisions.scan.finding import Finding, Standing, unknown
from cve_agent.decisions.scan.references import own_fix
from cve_agent.decisions.scan.reported import copies_meant, why_not_absent
from cve_agent.decisions.scan.standing import Case, FetchFixes, Subject, standing
from cve_agent.decisions.scan.subjects import index_keys, listings, lookup_keys, subjects
from cve_agent.decisions.scan.vulnerability import Vulnerability, vulnerabilities
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.components.manifests import Declared
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.feeds.ranges import fixed_after
from cve_agent.services.forges.settings import ForgeSettings

__all__ = ["FetchFixes", "fix_links", "index_keys", "judge", "judge_reported", "lookup_keys", "subjects"]


def judge(
    package: str,
    inventory: Inventory,
    advisories: Sequence[Advisory],
    fetch_fixes: FetchFixes | None,
    forges: ForgeSettings | None = None,
) -> list[Finding]:
    """One finding for each vulnerability and copy. Raises what `inventory.copies` raises."""
    subject = Subject(package, inventory, fetch_fixes, forges or ForgeSettings())
    return [_finding(case, standing(case)) for case in _cases(subject, advisories)]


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
    """At least one finding for what another scanner reports under these ids.

    `in_binary` is False only if the scanner read the component in a manifest of the source.
    """
    subject = Subject(package, inventory, fetch_fixes, forges or ForgeSettings())
    reported = Declared(component, version, "the scanner's report", "sbom")
    known = [each for each in vulnerabilities(advisories) if not {each.id, *each.aliases}.isdisjoint(ids)]
    own_ids = cve_ids(" ".join(ids)) or [each.id for each in known] or ids[:1]
    others = tuple(each for each in ids if each not in own_ids)
    found = []
    for own_id in own_ids:
        # A record with no CVE id is the only word on it; one with another CVE's is about another flaw.
        groups = [each for each in known if each.id == own_id or not cve_ids(each.id)]
        records = tuple(record for each in groups for record in each.records)
        case = Case(subject, Vulnerability(own_id, records, others), reported, [])
        try:
            found += _reported(case, in_binary)
        except (Unsupported, CollectionError) as error:
            found.append(_finding(case, unknown(f"The package could not be examined: {error}.")))
    return found


def fix_links(advisories: Sequence[Advisory], copy: Declared, forges: ForgeSettings) -> list[str]:
    """From the records of one vulnerability. Empty unless they make one fix in the copy's own repository."""
    live = tuple(each for each in advisories if not each.withdrawn)
    return own_fix(Vulnerability("", live), copy, forges).links


def _cases(subject: Subject, advisories: Sequence[Advisory]) -> Iterator[Case]:
    copies: dict[str, list[Declared]] = {}
    for copy in subject.inventory.copies if advisories else ():
        for key in lookup_keys(copy):
            copies.setdefault(key, []).append(copy)
    for vulnerability in vulnerabilities(advisories):
        keys = (
            key for record in vulnerability.records for each in record.affected for key in index_keys(each)
        )
        for copy in dict.fromkeys(copy for key in dict.fromkeys(keys) for copy in copies.get(key, ())):
            case = Case(subject, vulnerability, copy, listings(copy, vulnerability.records))
            # Ranges under another name can only warn, and so can a version that is only asked for.
            can_clear = case.listings and case.listings[0].is_own and copy.kind != "locked"
            if can_clear or (case.listings and not case.is_outside):
                yield case


def _reported(case: Case, in_binary: bool) -> list[Finding]:
    reported, inventory = case.copy, case.inventory
    if copies := copies_meant(inventory, reported, in_binary=in_binary):
        found = []
        for copy in copies:
            listed = [
                each for each in listings(copy, case.vulnerability.records) if each.relation != "namesake"
            ]
            is_reported = reported.version in (None, *copy.versions)
            own = replace(case, copy=copy, listings=listed, reported=is_reported)
            found.append(_finding(own, standing(own)))
        return found
    if doubt := why_not_absent(case.subject.contents, reported.component):
        return [_finding(case, unknown(f"No manifest of the package lists it, but {doubt}."))]
    said = "No vendor/modules.txt lists it, and neither the spec nor any code names it."
    return [_finding(case, Standing("not_affected", "component_absent", (said,)))]


def _finding(case: Case, found: Standing) -> Finding:
    vulnerability, copy = case.vulnerability, case.copy
    evidence, patches = list(found.evidence), list(found.patches)
    if (case.listings or case.reported) and found.status != "not_affected":
        patches += case.ties.mentioning
    products = (each.product for record in vulnerability.records for each in record.affected)
    if found.status == "patched" and GO_STANDARD_LIBRARY.name in products:
        evidence.append("The advisory also lists Go's standard library, which this finding does not cover.")
    ends = (
        fixed_after(each.affected, version, copy.component.ecosystem)
        for each, answer in zip(case.listings, case.answers, strict=True)
        for version in filter(None, copy.versions if answer else ())
    )
    return Finding(
        package=case.subject.package,
        cve=vulnerability.id,
        aliases=vulnerability.aliases,
        title=vulnerability.title,
        component=copy.purl,
        directory=copy.directory,
        status=found.status,
        basis=found.basis,
        evidence=evidence,
        patches=list(dict.fromkeys(patches)),
        fixes=vulnerability.fixes,
        fixed_in=max(filter(None, ends), key=numbers, default=None),
    )

"""What results say about each CVE and build. A scanner hides what is cleared, so any doubt withholds that."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from packageurl import PackageURL

from cve_agent.base.nvr import Nvr
from cve_agent.result import InvestigationResult, Verdict

Status = Literal["affected", "fixed", "not_affected", "under_investigation"]
NO_BUILD = "it names no published build"
UPDATE = "Update once a build with the fix is published."
log = logging.getLogger(__name__)

_MEANINGS: dict[Verdict, tuple[Status, str]] = {
    Verdict.NEEDS_CHANGE: ("affected", "The package needs a change."),
    Verdict.NO_UPSTREAM_FIX: ("affected", "Upstream has no fix."),
    Verdict.ALREADY_FIXED: ("fixed", "This build holds the fix."),
    Verdict.NOT_AFFECTED: ("not_affected", "This build is not affected."),
    Verdict.NEEDS_HUMAN: ("under_investigation", "A person has yet to decide."),
    Verdict.ERROR: ("under_investigation", "The investigation did not finish."),
}


@dataclass(frozen=True, order=True)
class Product:
    name: str
    version: str = ""
    """version-release. Without it, a scanner takes the statement for every build."""

    def __str__(self) -> str:
        return f"{self.name}-{self.version}" if self.version else self.name

    def purl(self, namespace: str) -> str:
        return PackageURL("rpm", namespace, self.name, self.version or None).to_string()


@dataclass(frozen=True, order=True)
class Statement:
    cve: str
    product: Product
    status: Status
    note: str
    justification: str = ""
    """With not_affected; both formats use the same labels."""
    action: str = ""
    """With affected."""
    subcomponents: tuple[str, ...] = ()
    """The package URLs of the bundled copies that it is about."""


def statements_of(
    results: Iterable[InvestigationResult], scanned: Iterable[Statement] = (), *, with_summaries: bool = False
) -> list[Statement]:
    """One for each CVE and product, whatever the order of the results."""
    groups: dict[tuple[str, Product], list[Statement]] = {}
    for statement in scanned:
        groups.setdefault((statement.cve, statement.product), []).append(statement)
    answered: set[tuple[str, Product, str | None]] = set()
    for result in sorted(results, key=lambda result: result.status is Verdict.ERROR):
        for cve in result.cves:
            statement = _statement(result, cve.upper(), with_summaries)
            key = statement.cve, statement.product
            if result.status is not Verdict.ERROR:
                answered |= {
                    (*key, result.stream),
                    (statement.cve, Product(statement.product.name), result.stream),
                }
            elif (*key, result.stream) in answered:
                # A failed attempt is no opinion, and another attempt has finished.
                continue
            groups.setdefault(key, []).append(statement)
    return sorted(_merged(sorted(group)) for group in groups.values())


def _statement(result: InvestigationResult, cve: str, with_summary: bool) -> Statement:
    status, note = _MEANINGS[result.status]
    if status in ("fixed", "not_affected") and (doubt := _doubt(result)):
        log.warning("%s of %s is stated as under investigation: %s", cve, result.package, doubt)
        status, note = "under_investigation", f"The finding {result.status} is not confirmed: {doubt}."
    if status == "affected" and len(result.cves) > 1:
        note += " The finding is for several CVEs together."
    if with_summary and result.status is not Verdict.ERROR:
        note += f" {result.summary}"
    justification = (result.vex_justification or "").lower().replace(" ", "_")
    source = " ".join(filter(None, [result.ticket, result.stream and f"[{result.stream}]"]))
    return Statement(
        cve,
        _product(result),
        status,
        f"{source}: {note}" if source else note,
        justification if status == "not_affected" else "",
        _action(result) if status == "affected" else "",
    )


def _doubt(result: InvestigationResult) -> str | None:
    if result.decided_by != "code":
        return "a model found it, and no proof backs it"
    if not result.built_nvr:
        return NO_BUILD
    return "its confidence is low" if result.confidence == "low" else None


def _action(result: InvestigationResult) -> str:
    if result.is_prepared:
        remedy = "An update" if result.update else "A backport"
        return f"{remedy} is prepared, but not built. Update once a build with it is published."
    if result.status is Verdict.NO_UPSTREAM_FIX:
        return "No fix exists yet. Update once upstream has one and a build with it is published."
    return UPDATE


def _product(result: InvestigationResult) -> Product:
    assert result.package
    if built := Nvr.parse(result.built_nvr or ""):
        return Product(built.name, f"{built.version}-{built.release}")
    # `backport` knows no builds, but records the spec that it examined.
    known = (record.provenance for record in result.collection_records)
    spec = next((facts for facts in known if facts.get("version") and facts.get("release")), None)
    return Product(result.package, f"{spec['version']}-{spec['release']}" if spec else "")


def _merged(group: Sequence[Statement]) -> Statement:
    """Results carry no time, so none can outrank another by being newer."""
    notes = " ".join(dict.fromkeys(statement.note for statement in group))
    first, findings = group[0], {(statement.status, statement.justification) for statement in group}
    # Sorted, so `affected` comes first; an undecided result does not take that warning away.
    if len(findings) == 1 or {status for status, _ in findings} == {"affected", "under_investigation"}:
        copies = {purl for each in group if each.status == first.status for purl in each.subcomponents}
        return replace(first, note=notes, subcomponents=tuple(sorted(copies)))
    said = " and ".join(sorted(f"{status} ({why})" if why else status for status, why in findings))
    log.warning(
        "%s of %s is stated as under investigation: the results say %s", first.cve, first.product, said
    )
    return Statement(first.cve, first.product, "under_investigation", f"The results disagree. {notes}")

"""What results say about each CVE and build. A scanner hides what is cleared, so any doubt withholds that."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from cve_agent.base.nvr import Nvr
from cve_agent.reporting.vex.products import Build
from cve_agent.result import InvestigationResult, Verdict
from cve_agent.services.tickets.review_text import vex_label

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
class Statement:
    cve: str
    build: Build
    status: Status
    note: str
    justification: str = ""
    """With not_affected, unless a person gave none; both formats use the same labels."""
    action: str = ""
    """With affected."""
    subcomponents: tuple[str, ...] = ()
    """The package URLs of the bundled copies that it is about."""

    @property
    def impact(self) -> str:
        """Both formats need it in place of a justification."""
        return self.note if self.status == "not_affected" and not self.justification else ""


def statements_of(
    results: Iterable[InvestigationResult],
    scanned: Iterable[Statement] = (),
    *,
    with_summaries: bool = False,
    secret: frozenset[str] = frozenset(),
) -> list[Statement]:
    """One for each CVE and product, whatever the order of the results. `secret` CVEs are left out."""
    results = (result for result in results if secret.isdisjoint(map(str.upper, result.cves)))
    scanned = (statement for statement in scanned if statement.cve.upper() not in secret)
    groups: dict[tuple[str, Build], list[Statement]] = {}
    for statement in scanned:
        groups.setdefault((statement.cve, statement.build), []).append(statement)
    answered: set[tuple[str, Build, str | None]] = set()
    for result in sorted(results, key=lambda result: result.status is Verdict.ERROR):
        for cve in result.cves:
            statement = _statement(result, cve.upper(), with_summaries)
            key = statement.cve, statement.build
            if result.status is not Verdict.ERROR:
                answered |= {
                    (*key, result.stream),
                    (statement.cve, Build(statement.build.name), result.stream),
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
    if result.decided_by == "person" and status != "under_investigation":
        note += " A person decided so."
    if with_summary and result.status is not Verdict.ERROR:
        note += f" {result.summary}"
    justification = vex_label(result.vex_justification or "")
    source = " ".join(filter(None, [result.ticket, result.stream and f"[{result.stream}]"]))
    return Statement(
        cve,
        _build(result),
        status,
        f"{source}: {note}" if source else note,
        justification if status == "not_affected" else "",
        _action(result) if status == "affected" else "",
        tuple(result.product.components if result.product else ()),
    )


def _doubt(result: InvestigationResult) -> str | None:
    if result.decided_by == "model":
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


def _build(result: InvestigationResult) -> Build:
    assert result.package
    more = result.stream, result.product
    if built := Nvr.parse(result.built_nvr or ""):
        return Build(built.name, built.version, built.release, *more)
    # `backport` knows no builds, but records the spec that it examined.
    known = (record.provenance for record in result.collection_records)
    spec = next((facts for facts in known if facts.get("version") and facts.get("release")), {})
    return Build(result.package, spec.get("version", ""), spec.get("release", ""), *more)


def _merged(group: Sequence[Statement]) -> Statement:
    """Results carry no time, so none can outrank another by being newer."""
    notes = " ".join(dict.fromkeys(statement.note for statement in group))
    first, findings = group[0], {(statement.status, statement.justification) for statement in group}
    if any(why for _, why in findings):
        findings.discard(("not_affected", ""))
        first = next(each for each in group if (each.status, each.justification) in findings)
    first = replace(first, build=next((each.build for each in group if each.build.product), first.build))
    # Sorted, so `affected` comes first; an undecided result does not take that warning away.
    if len(findings) == 1 or {status for status, _ in findings} == {"affected", "under_investigation"}:
        copies = {purl for each in group if each.status == first.status for purl in each.subcomponents}
        return replace(first, note=notes, subcomponents=tuple(sorted(copies)))
    said = " and ".join(sorted(f"{status} ({why})" if why else status for status, why in findings))
    log.warning("%s of %s is stated as under investigation: the results say %s", first.cve, first.build, said)
    return Statement(first.cve, first.build, "under_investigation", f"The results disagree. {notes}")

"""What a scan report says about each package and vulnerability. The worst copy decides."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from cve_agent.base.identifiers import PACKAGE_NAME
from cve_agent.base.nvr import Nvr
from cve_agent.reporting.scan_report import NotChecked, ScanFinding, ScannedPackage, ScanReport
from cve_agent.reporting.vex.products import Build
from cve_agent.reporting.vex.statements import NO_BUILD, UPDATE, Statement, Status

log = logging.getLogger(__name__)
_ID = re.compile(r"[A-Za-z0-9][\w.:-]{0,99}", re.ASCII)
_JUSTIFICATIONS = {
    "component_absent": "component_not_present",
    "package_absent": "vulnerable_code_not_present",
    "outside_range": "vulnerable_code_not_present",
}
_NOTES: dict[Status, str] = {
    "affected": "A bundled component is affected.",
    "fixed": "This build's copy of the component holds the fix.",
    "not_affected": "This build does not hold the vulnerable code.",
    "under_investigation": "A scan could not decide it.",
}


def scan_statements(report: ScanReport, *, with_evidence: bool = False) -> Iterator[Statement]:
    packages = {each.spec: each for each in report.packages}
    omissions: dict[str, list[NotChecked]] = {}
    for omission in report.not_checked:
        omissions.setdefault(omission.spec, []).append(omission)
    groups: dict[tuple[str, str], list[ScanFinding]] = {}
    left_out = 0
    for each in report.findings:
        if each.spec in packages and _build(packages[each.spec]) and _ID.fullmatch(each.cve):
            groups.setdefault((each.spec, each.cve), []).append(each)
        else:
            left_out += 1
    doubts: Counter[str] = Counter()
    for (spec, cve), findings in groups.items():
        status, copies = _worst(findings)
        note = _NOTES[status]
        if doubt := _doubt(status, findings, packages[spec], omissions.get(spec, ())):
            doubts[doubt] += 1
            status, note = "under_investigation", f"A scan's finding is not confirmed: {doubt}."
        evidence = dict.fromkeys(line for each in copies for line in each.evidence) if with_evidence else ()
        build = _build(packages[spec])
        assert build
        yield Statement(
            cve,
            build,
            status,
            " ".join([note, *evidence]),
            _justification(findings) if status == "not_affected" else "",
            UPDATE if status == "affected" else "",
            tuple(sorted({each.component for each in copies})),
        )
    if left_out:
        log.warning("findings of a scan left out, as their package or id is not known: %d", left_out)
    for doubt, count in doubts.items():
        log.warning("findings of a scan stated as under investigation, as %s: %d", doubt, count)


def _worst(findings: Sequence[ScanFinding]) -> tuple[Status, Sequence[ScanFinding]]:
    """With the copies that the status is true of."""
    if affected := [each for each in findings if each.status == "affected"]:
        return "affected", affected
    if unknown := [each for each in findings if each.status == "unknown"]:
        return "under_investigation", unknown
    return "fixed" if any(each.status == "patched" for each in findings) else "not_affected", findings


def _doubt(
    status: Status, findings: Sequence[ScanFinding], package: ScannedPackage, omissions: Sequence[NotChecked]
) -> str | None:
    if status not in ("fixed", "not_affected"):
        return None
    if any(each.status == "patched" and each.basis != "fix_present" for each in findings):
        return "a patch is for it, but upstream's fix was not shown to be in the code"
    if any(each.status == "not_affected" and each.basis not in _JUSTIFICATIONS for each in findings):
        return "it gives no reason"
    if any(each.cves is None or findings[0].cve in each.cves for each in omissions):
        return "a part of the package that was not checked may hold another copy"
    return None if Nvr.parse(package.built_nvr or "") else NO_BUILD


def _justification(findings: Sequence[ScanFinding]) -> str:
    """The component is absent only if every finding says so."""
    return max(_JUSTIFICATIONS[each.basis or ""] for each in findings)


def _build(package: ScannedPackage) -> Build | None:
    nvr = Nvr.parse(package.built_nvr or package.nvr or "") or Nvr(package.name, "", "")
    return (
        Build(nvr.name, nvr.version, nvr.release, None, package.product)
        if PACKAGE_NAME.fullmatch(nvr.name)
        else None
    )

"""Whether code may clear a package. Only `prove` makes a Proof, and only when all of these hold:

1. It is this ticket's subject: this package, and a release stream that the inspected tree serves.
2. The fix, or the component, is this CVE's, by a structured field, an exact label or the operator's word.
3. The fix is whole: nothing beside it is unresolved, and each search for follow-ups has finished.
4. Nothing contradicts it.
5. Every shipped copy of the code is covered.
6. The inspected packaging is what was built, or the result speaks of the packaging alone.
"""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from cve_agent.base.component import Component
from cve_agent.base.errors import Unsupported
from cve_agent.base.versions import Range, fixed_later, parse_ranges, release_line
from cve_agent.decisions.vetting import NoFix, VettedFix, other_cves
from cve_agent.package.components.copies import shares_major
from cve_agent.package.components.go_library import copied_package, spares_go
from cve_agent.package.components.names import Names
from cve_agent.remedies.backport.outcome import AlreadyPresent, Change, Declined
from cve_agent.remedies.upstream.commit import is_source
from cve_agent.result import ProofReport, Verdict, VexJustification

if TYPE_CHECKING:
    from cve_agent.decisions.build_match import BuildMatch
    from cve_agent.decisions.claim import Claim
    from cve_agent.decisions.fitting import Fit
    from cve_agent.package.components.survey import Survey

Kind = Literal["fix_present", "component_absent", "package_absent", "outside_range"]
_VOUCHERS = {
    "operator": "the operator names the fix",
    "analysis": "the trusted analysis names the fix",
    "reviewer": "a reviewer approved these commits as the fix",
}
_NAMED_COMPONENTS = "the ticket's affected components are "


@dataclass(frozen=True)
class Inspection:
    """What was found in the package."""

    version: str | None
    fix: VettedFix | NoFix
    fit: Fit | None
    surveys: Sequence[Survey]
    """One for each of the ticket's affected components."""
    match: BuildMatch
    own_change: str | None = None
    """A commit of the package's own upstream that the analysis or a search ties to the CVE."""
    unsearched: str | None = None
    """Why discovery could not read the history of that upstream."""


@dataclass(frozen=True)
class Proof:
    status: Literal[Verdict.ALREADY_FIXED, Verdict.NOT_AFFECTED]
    justification: VexJustification | None
    statement: str
    report: ProofReport


@dataclass(frozen=True)
class Unproved:
    reason: str | None
    """The obligation that failed; None where nothing speaks for a clear at all."""
    unbuilt: str | None = None
    """What shows that the packaging has the fix, if only a build of it is missing."""


@dataclass(frozen=True)
class _Grounds:
    kind: Kind
    status: Literal[Verdict.ALREADY_FIXED, Verdict.NOT_AFFECTED]
    justification: VexJustification | None
    statement: str
    obligations: dict[int, str]


def prove(claim: Claim, found: Inspection) -> Proof | Unproved:
    try:
        if (grounds := _grounds(claim, found)) is None:
            return Unproved(None)
        _refuse(claim.wrong_subject or claim.wider_subject)  # 1
    except Unsupported as doubt:
        return Unproved(str(doubt))
    if found.match.state == "mismatch":  # 6
        is_unbuilt = found.match.differs and grounds.status is Verdict.ALREADY_FIXED
        return Unproved(found.match.detail, grounds.statement if is_unbuilt else None)
    obligations = {1: "the inspected tree is of this package and release stream", **grounds.obligations}
    report = ProofReport(
        kind=grounds.kind,
        speaks_of="packaging" if found.match.state == "no_builds" else "build",
        built_nvr_match="verified" if found.match.state == "verified" else "unverified",
        obligations=obligations | {6: found.match.detail},
    )
    return Proof(grounds.status, grounds.justification, grounds.statement, report)


def _refuse(doubt: str | None) -> None:
    if doubt:
        raise Unsupported(doubt)


def _grounds(claim: Claim, found: Inspection) -> _Grounds | None:
    if len(claim.cves) != 1:
        return None
    found = replace(found, surveys=[_narrowed_by_fix(each, found) for each in found.surveys])
    is_updated = has_fixed_release(claim, found.version, found.fit)
    if found.fit and found.fit.is_present:
        assert isinstance(found.fix, VettedFix)
        if not (is_updated and found.fix.voucher == "discovery"):
            return _fix_present(claim, found, found.fix, found.fit)
    if is_updated:
        return _fixed_release(claim, found)
    if not found.surveys:
        return None
    if not any(survey.why_not_absent() for survey in found.surveys):
        return _component_absent(claim, found)
    lacks_packages = not any(each.why_not_absent() and each.why_not_left_out() for each in found.surveys)
    # Ranges do not say which of several components they are about.
    if len(found.surveys) == 1 and not found.surveys[0].why_not_outside(claim.ranges):
        try:
            return _outside_range(claim, found, found.surveys[0])
        except Unsupported:
            if not lacks_packages:
                raise
    return _package_absent(claim, found) if lacks_packages else None


def _narrowed_by_fix(survey: Survey, found: Inspection) -> Survey:
    """Go's own copy of a part of a module does not count if the CVE's whole fix changes only other parts."""
    module, fix = survey.carrier and Names(survey.name).go_module, found.fix
    if not (module and found.fit and isinstance(fix, VettedFix)) or fix.gap or fix.unattributed:
        return survey
    is_spared = spares_go(module, [path for path in found.fit.upstream_paths if is_source(path)])
    return survey.model_copy(update={"carrier": None}) if is_spared else survey


def _refuse_if_in_go_itself(found: Inspection) -> None:
    """A fix to a vendored module leaves the toolchain's copy as it was."""
    for survey in found.surveys:
        _refuse(survey.why_in_go_itself())
    outcome = found.fit and found.fit.outcome
    # A patch with no ticket and no build is judged in the packaging alone, of which Go is no part.
    if isinstance(outcome, AlreadyPresent) and (found.surveys or found.match.state != "no_builds"):
        for package in filter(None, map(copied_package, outcome.paths)):
            _refuse(f"the Go standard library has its own copy of {package}, which may lack the fix")


def _fix_present(claim: Claim, found: Inspection, fix: VettedFix, fit: Fit) -> _Grounds:
    cve = claim.cves[0]
    _refuse(fix.gap)  # 3
    _refuse(fix.unattributed)  # 2
    for name, message in fit.carriers.items():
        if others := other_cves([name, message], cve):
            _refuse(f"it is carried by {name}, which names {', '.join(others[:3])}, and not {cve}")
    if not fit.carriers:
        _refuse(release_lacks_fix(claim, found))  # 4
    _refuse_several_versions(found)  # 5; the engine has searched the source for copies.
    _refuse_if_in_go_itself(found)
    obligations = {
        2: _VOUCHERS[fix.voucher],
        3: "nothing beside the fix is unresolved, and no search that is switched on found a follow-up",
        4: "a downstream patch carries it" if fit.carriers else "no later release is said to bring the fix",
        5: "no other copy of the code in the prepared source lacks the fix",
    }
    return _Grounds("fix_present", Verdict.ALREADY_FIXED, None, fit.outcome.summary, obligations)


def has_fixed_release(claim: Claim, version: str | None, fit: Fit | None) -> bool:
    """Whether the package has moved to the release that it waited for. The code outweighs the version."""
    if not (claim.fixed_release and version):
        return False
    fixed, outcome = claim.fixed_release.version, fit and fit.outcome
    lacks_fix = isinstance(outcome, Change) or (
        isinstance(outcome, Declined)
        and (not outcome.report.head_start or any(h.state == "fits" for h in outcome.report.head_start))
    )
    return (
        release_line(version) == release_line(fixed) and not fixed_later([fixed], version) and not lacks_fix
    )


def _fixed_release(claim: Claim, found: Inspection) -> _Grounds:
    assert claim.fixed_release
    _refuse(claim.roles.gap or found.fix.second_thoughts or found.unsearched)  # 3
    _refuse(found.fix.refusal if isinstance(found.fix, NoFix) and claim.names_fix else None)
    _refuse(_gap_in_named_fix(found.fix))
    _refuse(
        "the analysis finds this very build affected"
        if claim.finds_build_affected and found.match.state != "mismatch"
        else None
    )  # 4
    _refuse(release_lacks_fix(claim, found))
    _refuse_several_versions(found)  # 5
    _refuse_if_in_go_itself(found)
    reason = f"{claim.fixed_release.version} closes the CVE: {claim.fixed_release.reason}"
    obligations = {
        2: reason,
        3: "no follow-up or revert of a fix is known",
        4: "no later release is said to bring the fix, and no hunk of a known fix is missing",
        5: "no second version of an affected component was found",
    }
    statement = f"The package has moved to {found.version}, and {reason}."
    return _Grounds("outside_range", Verdict.ALREADY_FIXED, None, statement, obligations)


def _gap_in_named_fix(fix: VettedFix | NoFix) -> str | None:
    """What a search found always has a gap, which says nothing against a clear by version."""
    return fix.gap if isinstance(fix, VettedFix) and fix.voucher != "discovery" else None


def _refuse_several_versions(found: Inspection) -> None:
    for survey in found.surveys:
        if len({copy.version for copy in survey.copies}) > 1:
            _refuse(f"the package has several versions of {survey.name}, and the fix was found in one")


def release_lacks_fix(claim: Claim, found: Inspection) -> str | None:
    """The named commit may be a first attempt, which a later release completed."""
    bundled = [copy.version for survey in found.surveys if not survey.is_package for copy in survey.copies]
    is_bundled = bundled or (claim.trusted and claim.trusted.is_about_bundled_code)
    for version in filter(None, bundled if is_bundled else [found.version]):
        if later := fixed_later(claim.fixed_in, version):
            return (
                f"the analysis puts the fix in {later}, after the shipped {version}, and no patch carries it"
            )
        if any(span.holds(version) for span in _spans(claim)):
            return f"the analysis counts the shipped {version} as affected, and no patch carries the fix"
    return None


def _component_absent(claim: Claim, found: Inspection) -> _Grounds:
    names = ", ".join(survey.name for survey in found.surveys)
    _refuse_if_here(claim, found)  # 4
    if claim.trusted and claim.trusted.is_about_bundled_code:
        _refuse("the analysis gives the version of a bundled copy")
    _refuse(_why_an_alias(claim, found, names))  # 1
    obligations = {
        2: _NAMED_COMPONENTS + names,
        3: "no fix is needed",
        4: "neither the analysis nor a fix places the flaw in this package",
        5: "the SBOM, the spec, the manifests and the whole source were searched",
    }
    statement = f"{names} is in neither the SBOM, the packaging nor the source."
    return _Grounds("component_absent", Verdict.NOT_AFFECTED, "Component not Present", statement, obligations)


def _why_an_alias(claim: Claim, found: Inspection, names: str) -> str | None:
    """Why a component that nothing names may be the package, or a part of it, under another name."""
    hunks = found.fit.outcome.report.head_start if found.fit else []
    for hunk in hunks:
        if hunk.nearest_code and is_source(hunk.path):
            return (
                f"the package has code like the fix's in {hunk.path}, so {names} may be another name for it"
            )
    # A registry's name means one project, whose versions are its own.
    if not found.version or all(Component.parse(survey.name).ecosystem for survey in found.surveys):
        return None
    own, spans = found.version, _spans(claim)
    is_in_range = shares_major(own, spans) and any(span.holds(own) is not False for span in spans)
    if is_in_range or release_line(own) in map(release_line, claim.fixed_in):
        return f"the ticket's versions fit the package's own {own}, so {names} may be another name for it"
    return None


def _package_absent(claim: Claim, found: Inspection) -> _Grounds:
    names = ", ".join(survey.name for survey in found.surveys)
    _refuse_if_here(claim, found)  # 4
    _refuse(claim.roles.gap or _fix_elsewhere(claim, found))  # 3 and 4
    obligations = {
        2: _NAMED_COMPONENTS + names,
        3: "no fix is needed",
        4: "neither the analysis nor a fix places the flaw in what is vendored",
        5: "each copy of the module was searched, by its modules.txt and by its files",
    }
    statement = f"No copy of its module is vendored with {names}, and no code imports it."
    return _Grounds(
        "package_absent", Verdict.NOT_AFFECTED, "Vulnerable Code not Present", statement, obligations
    )


def _fix_elsewhere(claim: Claim, found: Inspection) -> str | None:
    """A ticket may name only one of the packages that have the flaw."""
    hunks = found.fit.outcome.report.head_start if found.fit else []
    if not hunks and (claim.names_fix or isinstance(found.fix, VettedFix)):
        return "the fix could not be compared with the vendored packages"
    names = [f"/{Component.parse(survey.name).name}" for survey in found.surveys]
    for path in (each.path for each in hunks if each.state != "left_out" and is_source(each.path)):
        folder = f"/{posixpath.dirname(path)}"
        if not any(name.endswith(folder) or folder.endswith(name) for name in names):
            return f"the fix also changes {path}, whose package may be vendored"
    return None


def _refuse_if_here(claim: Claim, found: Inspection) -> None:
    _refuse_if_affected(claim, found)
    _refuse(found.own_change and f"{found.own_change} places the flaw in the package's own upstream")
    _refuse("the analysis finds the package affected" if claim.says_affected else None)


def _outside_range(claim: Claim, found: Inspection, survey: Survey) -> _Grounds:
    versions, spans = sorted({copy.version or "" for copy in survey.copies}), _spans(claim)
    _refuse(_whose_ranges(claim, found, survey))  # 2
    _refuse(claim.roles.gap)  # 2 and 3
    _refuse_if_affected(claim, found)  # 4
    if found.own_change and not found.fit:
        _refuse(f"upstream's {found.own_change} could not be compared with the source")
    shipped = f"Every shipped version of {survey.name} ({', '.join(versions)})"
    ranges = " or ".join(claim.ranges)
    obligations = {
        2: _NAMED_COMPONENTS + f"{survey.name}, and the trusted analysis gives the ranges",
        3: "no follow-up or revert of a fix is known",
        4: "neither the analysis nor a fix places the flaw in this build",
        5: "the SBOM, the spec and the manifests were searched for copies",
    }
    if all(span.is_below(copy.version or "", copy.ecosystem) for copy in survey.copies for span in spans):
        _refuse("the analysis finds the package affected" if claim.says_affected else None)
        statement = f"{shipped} is older than the affected {ranges}."
        return _Grounds(
            "outside_range", Verdict.NOT_AFFECTED, "Vulnerable Code not Present", statement, obligations
        )
    _refuse(_short_of_the_fix(claim, found, survey))  # 4
    _refuse(found.fix.second_thoughts)  # 3
    _refuse(_gap_in_named_fix(found.fix))
    _refuse(found.unsearched if survey.is_package else None)
    statement = f"{shipped} is outside the affected {ranges}, and has the fix of {', '.join(claim.fixed_in)}."
    return _Grounds("outside_range", Verdict.ALREADY_FIXED, None, statement, obligations)


def _spans(claim: Claim) -> list[Range]:
    return [span for text in claim.ranges for span in parse_ranges(text) or ()]


def _whose_ranges(claim: Claim, found: Inspection, survey: Survey) -> str | None:
    """Why the ranges may be about another project than the surveyed one."""
    if claim.trusted and claim.trusted.is_about_bundled_code:
        return "the ranges are about a bundled component, not the package" if survey.is_package else None
    spans, own = _spans(claim), found.version or ""
    if not survey.is_package and shares_major(own, spans) and any(span.holds(own) for span in spans):
        return f"the ranges may be about the package, whose version {own} is in them, and not {survey.name}"
    return None


def _short_of_the_fix(claim: Claim, found: Inspection, survey: Survey) -> str | None:
    """Why a version past the ranges may still lack the fix."""
    assert claim.trusted, "only a trusted analysis gives ranges"
    # A range's end may be only the last version that somebody tested.
    if not claim.fixed_in:
        return "the version is past the affected range, but no fixed version is stated"
    if not claim.trusted.is_fixed_in_plain:
        return "the analysis says more under `Fixed in` than versions"
    for copy in survey.copies:
        if later := fixed_later(claim.fixed_in, copy.version or ""):
            return f"the analysis puts the fix in {later}, after the shipped {copy.version}"
        if any(span.holds(each, copy.ecosystem) for span in _spans(claim) for each in claim.fixed_in):
            return "the analysis counts its own fixed version as affected"
    examined = [each.removeprefix("v") for each in claim.trusted.component_versions]
    if examined:
        is_unchanged = any((copy.version or "").removeprefix("v") in examined for copy in survey.copies)
    else:
        is_unchanged = claim.trusted.may_be_of(found.version or "")
    return "the analysis finds this version affected" if claim.says_affected and is_unchanged else None


def _refuse_if_affected(claim: Claim, found: Inspection) -> None:
    _refuse(None if claim.doubt else "the ticket finds this very build affected")
    outcome = found.fit.outcome if found.fit else None
    # Only a fix of which no hunk finds its code leaves a clear standing.
    hunks = outcome.report.head_start if outcome else []
    if outcome and (not isinstance(outcome, Declined) or any(h.state in ("fits", "present") for h in hunks)):
        _refuse("the source has the code that the fix changes")

"""The verdict on one package directory, with no ticket or build: the same rules, on the operator's word."""

from collections.abc import Callable
from dataclasses import replace

from cve_agent.decisions import verdicts
from cve_agent.decisions.build_match import NO_BUILDS
from cve_agent.decisions.claim import Claim
from cve_agent.decisions.fitting import fit_fix
from cve_agent.decisions.patch_refs import ref_of
from cve_agent.decisions.proof import Inspection, Unproved, prove
from cve_agent.decisions.vetting import NoFix, Nomination, UpstreamCheck, VettedFix, vet
from cve_agent.package.product import readable_product
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.outcome import Request
from cve_agent.result import InvestigationResult, Verdict


def judge_directory(
    source: PackageSource, request: Request, named: Nomination, ask_upstream: Callable[[str], UpstreamCheck]
) -> InvestigationResult:
    """Upstream's history is a large download, so it is asked for only where a clear depends on it."""
    fit = fit_fix(source, request)
    asks, patches = fit.is_present and named.asks_upstream, [ref_of(each) for each in request.fixes]
    vetted = [
        vet(named, patches, ask_upstream(cve) if asks else None, cve, request.cves) for cve in request.cves
    ]
    base = InvestigationResult(
        ticket=request.ticket,
        package=source.name,
        cves=list(request.cves),
        status=Verdict.NEEDS_HUMAN,
        confidence="low",
        summary="",
        evidence=list(dict.fromkeys(item for fix in vetted for item in fix.evidence)),
        product=readable_product(source),
        collection_records=[source.record(), *vetted[0].records],
    )
    fixes = [fix for fix in vetted if isinstance(fix, VettedFix)]
    if refused := next((fix for fix in vetted if isinstance(fix, NoFix)), None):
        return base.revised(summary=verdicts.sentence(refused.refusal or ""), next_step=verdicts.CHECK_FIX)
    proofs = [
        prove(Claim((cve,)), Inspection(None, fix, fit, [], NO_BUILDS))
        for cve, fix in zip(request.cves, fixes, strict=True)
    ]
    # One verdict speaks for all the CVEs, so each needs its own proof.
    proof = next((each for each in proofs if isinstance(each, Unproved)), proofs[0])
    fix = replace(fixes[0], caveats=tuple(dict.fromkeys(each for fix in fixes for each in fix.caveats)))
    return verdicts.by_proof(base, fix, fit, proof) or verdicts.with_outcome(base, fit.outcome, fix.caveats)

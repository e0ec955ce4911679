"""From a ticket to its verdict, for `run` and `eval`: the order of the steps. The rules are the library's."""

from dataclasses import replace

from blocks.services import current_services
from cve_agent.base.errors import CollectionError
from cve_agent.decisions import verdicts, vetting
from cve_agent.decisions.advice import advised, stated_release, update_query
from cve_agent.decisions.facts import Facts, Notes, Shipped
from cve_agent.decisions.fitting import Fit, may_have_upstream_backport, preferred
from cve_agent.decisions.origin import Origin
from cve_agent.decisions.proof import Inspection, Unproved, prove
from cve_agent.decisions.reviews import is_settled
from cve_agent.decisions.vetting import NoFix, Nomination, VettedFix
from cve_agent.remedies.upstream.outcome import Discovered
from cve_agent.services.store.rows import Decision
from cve_agent.services.tickets.ticket import Ticket
from tasks.collect import facts_for, find_build, find_packaging, find_sbom
from tasks.failures import knowing
from tasks.fixes import (
    check_upstream,
    discover_fix,
    fetch_patches,
    find_backport_pr,
    find_update,
    prepare_backport,
)
from tasks.investigate import investigate
from tasks.package import (
    SbomRef,
    fetch_package,
    find_component,
    match_build,
    read_sbom,
    sandbox,
    survey_components,
)


def collect(ticket: Ticket) -> Facts:
    alone = facts_for(ticket, None)
    if (package := alone.sought) is None:
        return alone
    with knowing(alone):
        return facts_for(ticket, Shipped(find_build(package), find_sbom(package), find_packaging(package)))


@sandbox()
def decide(facts: Facts) -> Decision:
    """If the decision cites commits, `prepare_cited` finishes it."""
    settings, claim = current_services().settings, facts.claim
    if result := verdicts.wrong_subject(facts):
        return Decision(result=result.revised(evidence_digest=facts.evidence_digest([])))
    with knowing(facts):
        sbom = read_sbom(facts.shipped.sbom, facts.built_nvr) if facts.shipped.sbom else None
        origin = fetch_package(facts.revision)
        if origin.may_be_vendored(claim.roles.fixes, () if claim.names_fix else claim.components):
            origin = find_component(facts.revision, origin, claim.roles.fixes, claim.components)
        searches = vetting.is_searchable(claim, origin, settings.discovery)
        search = discover_fix(claim.cves[0], origin) if searches else None
    with knowing(facts := facts.noting(sbom, origin, search)):
        fix, fit = _vet_and_fit(facts, origin, vetting.nominate(claim, origin, search, settings.forges))
    with knowing(facts := facts.noting(fix, fit)):
        news = vetting.news_of(search, fix, current_services().handed_back(facts.ticket.key))
        decision = verdicts.remedied(facts, origin.version, fix, fit) or _judge(
            facts, origin, sbom, search, fix, fit, is_settled=is_settled(facts, news)
        )
    decision = verdicts.noting_fix(decision, fix).model_copy(update={"news": news})
    is_merged = decision.awaits_build or (fit and fit.is_present)
    return _finished(facts, origin, search, decision, may_update=not is_merged)


def _judge(
    facts: Facts,
    origin: Origin,
    sbom: SbomRef | None,
    search: Discovered | None,
    fix: VettedFix | NoFix,
    fit: Fit | None,
    *,
    is_settled: bool,
) -> Decision:
    """A proof if code has one, and otherwise the model or a person."""
    services, names = current_services(), facts.claim.components
    surveys = survey_components(names, facts.revision, sbom, facts.built_nvr) if names else []
    match = match_build(facts.revision, facts.shipped.build, tuple(fit.carriers) if fit else ())
    upstream = vetting.own_change(facts.claim, origin, search), vetting.unsearched(origin, search)
    found = Inspection(origin.version, fix, fit, surveys, match, *upstream)
    facts = facts.noting(Notes((match.record,)))
    proof = prove(facts.claim, found)
    if result := verdicts.by_proof(facts.undecided(), fix, fit, proof):
        return Decision(result=result, awaits_build=isinstance(proof, Unproved) and bool(proof.unbuilt))
    assert isinstance(proof, Unproved)
    if services.settings.model is None or is_settled:
        return Decision(result=verdicts.without_model(facts, fix, fit, proof))
    finding = investigate(facts, origin, found, sbom, search.advisories if search else [])
    return verdicts.by_model(facts, finding, fix, fit, services.settings.investigation)


@sandbox()
def prepare_cited(facts: Facts, decision: Decision) -> Decision:
    """The model's commits go the same way as a ticket's."""
    origin = fetch_package(facts.revision)
    try:
        fix, fit = _vet_and_fit(
            facts, origin, vetting.cited_at(decision.cited, current_services().settings.forges)
        )
    except CollectionError as error:
        # A dead link in a comment must not fail the ticket on every sweep.
        if error.retryable:
            raise
        fix, fit = NoFix(str(error)), None
    prepared = verdicts.noting_fix(verdicts.with_cited(decision.result, fix, fit), fix)
    kept = ("releases", "news", "fixed_release")
    return prepared.model_copy(update={name: getattr(decision, name) for name in kept})


def _vet_and_fit(
    facts: Facts, origin: Origin, named: Nomination | NoFix
) -> tuple[VettedFix | NoFix, Fit | None]:
    if isinstance(named, NoFix):
        return named, None
    if origin.may_be_vendored(named.links) and not origin.components_for(named.links):
        origin = find_component(facts.revision, origin, named.links, ())
    patches = vetting.admit(named, origin) or fetch_patches(named.places)
    if isinstance(patches, NoFix):
        return patches, None
    cve, patches = facts.claim.cves[0], vetting.confined(patches, named.links, origin)
    fix = vetting.vet(named, patches, check_upstream(named.links, cve) if named.asks_upstream else None, cve)
    if isinstance(fix, NoFix):
        return fix, None
    fit = prepare_backport(facts.ticket.key, facts.subject, facts.revision, fix.patches)
    if not ((version := origin.flawed[1]) and may_have_upstream_backport(fix, fit)):
        return fix, fit
    patch, lookup = find_backport_pr(fix.links, version)
    other = patch and vetting.vet(
        vetting.upstreams_backport(fix, patch.origin, facts.claim),
        vetting.confined([patch], fix.links, origin),
        None,
        cve,
    )
    fix = replace(fix, records=(*fix.records, lookup))
    if not isinstance(other, VettedFix):
        return fix, fit
    return preferred(
        (fix, fit), (other, prepare_backport(facts.ticket.key, facts.subject, facts.revision, other.patches))
    )


def _finished(
    facts: Facts, origin: Origin, search: Discovered | None, decision: Decision, *, may_update: bool
) -> Decision:
    advisories, result, more = search.advisories if search else [], decision.result, dict[str, object]()
    policy = current_services().settings.remedy.policy(facts.package) if may_update else None
    query = update_query(facts.claim, result, has_advisories=bool(advisories), may_update=bool(policy))
    if query and not decision.awaits_build and (policy or not decision.cited):
        advice = find_update(query, facts.revision, origin, advisories)
        result = result if decision.cited else advised(result, advice)
        more["fixed_release"] = stated_release(facts, origin.version, advice)
        if policy and advice.releases:
            result, more["releases"] = result.revised(remedy=policy), advice.releases
    found = [link.url for link in search.links] if search else []
    result = result.revised(evidence_digest=facts.evidence_digest(found), product=origin.product)
    return decision.model_copy(update={"result": result, **more})

"""What the store remembers for VEX: each ticket's findings, build by build."""

from collections.abc import Iterator, Sequence

from cve_agent.decisions.reviews import reviewed
from cve_agent.result import CLEARS, InvestigationResult, UpdateReport, Verdict
from cve_agent.services.store.rows import Finding, History, StoredReview
from cve_agent.services.store.store import TicketStore

_AFFECTED = (Verdict.NEEDS_CHANGE, Verdict.NO_UPSTREAM_FIX)
_Read = tuple[Finding, InvestigationResult]
"""A finding, and its result as people's decisions leave it."""


def with_finding(history: History, finding: Finding) -> History:
    place = finding.basis.build, finding.basis.packaging
    kept = (each for each in history.findings if (each.basis.build, each.basis.packaging) != place)
    brief = Finding(
        result=_brief(finding.result), basis=finding.basis, news=finding.news, fix_digest=finding.fix_digest
    )
    return History(findings=(*kept, brief))


def _brief(result: InvestigationResult) -> InvestigationResult:
    """What a statement is made from."""
    update = result.update
    return result.revised(
        next_step=None,
        evidence=[],
        proof=None,
        proposal=result.proposal and result.proposal.model_copy(update={"reasoning": ""}),
        file_actions=[],
        commit_message=None,
        change_in=result.ticket if result.is_prepared else None,
        backport=None,
        update=update and UpdateReport(old_version=update.old_version, new_version=update.new_version),
        priority=None,
        collection_records=[each for each in result.collection_records if "release" in each.provenance],
    )


def stored_results(store: TicketStore) -> Iterator[InvestigationResult]:
    """Embargoed ones too."""
    failures = store.failures()
    for key, history, reviews in store.histories():
        results = results_by_build(history, reviews)
        # Its evidence may have changed, and no run has been able to weigh that.
        if failures.get(key) == "lasting" or store.state(key).outdated:
            results = map(_withdrawn, results)
        yield from (each for each in results if each.package and each.cves)


def results_by_build(history: History, reviews: Sequence[StoredReview]) -> Iterator[InvestigationResult]:
    """One result for each build. A build is not examined again once it is no longer the latest."""
    read = [(each, reviewed(each, reviews)) for each in history.findings]
    latest = read[-1][0].basis
    places: dict[str | None, list[int]] = {}
    for place, (finding, _) in enumerate(read):
        # A ticket's earlier subject was a mistake, and a finding with no build would be about all of them.
        if finding.basis.subject == latest.subject and (finding.basis.build or not latest.build):
            places.setdefault(finding.basis.build, []).append(place)
    for build, own in places.items():
        # Packaging that is ahead of its build leaves a result undecided, but the build is what it was.
        decided = next(
            (each for each in reversed(own) if read[each][1].status is not Verdict.NEEDS_HUMAN), own[-1]
        )
        result, later = read[decided][1], read[decided + 1 :]
        is_outdated = later and (build == latest.build or _is_in_doubt(read[decided], later))
        yield _withdrawn(result) if is_outdated else result


def _withdrawn(result: InvestigationResult) -> InvestigationResult:
    if result.status not in CLEARS:
        return result
    summary = "An earlier finding that this build is clear no longer stands."
    return result.revised(
        status=Verdict.NEEDS_HUMAN, vex_justification=None, decided_by="code", summary=summary
    )


def _is_in_doubt(clear: _Read, later: Sequence[_Read]) -> bool:
    """Whether anything was learned of the flaw since, as against a new build or packaging."""
    (then, cleared) = clear

    def said(finding: Finding) -> object:
        basis = finding.basis
        return basis.ticket, basis.comments, basis.fixes, basis.verdict is None

    return any(
        said(finding) != said(then)
        or not set(finding.news) <= set(then.news)
        or (result.review is not None and result.status not in CLEARS)
        # A person's clear was given against the agent's finding, which is then no news.
        or (result.status in _AFFECTED and cleared.review is None)
        for finding, result in later
    )

"""People's decisions: how long each stands, and what it makes of the agent's result.

The store keeps the agent's result and the decisions apart, and whoever reads a result applies them. So a
sweep that runs beside a review cannot overwrite it.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from cve_agent.base.files import digest_of
from cve_agent.decisions.facts import Facts
from cve_agent.decisions.verdicts import next_step_after, sentence
from cve_agent.result import BackportReport, InvestigationResult, Review, Verdict
from cve_agent.services.store.rows import Basis, Finding, FixedRelease, StoredReview

_PARTS = {
    "subject": "the ticket's package, CVEs or stream changed",
    "ticket": "the ticket's text or keys changed",
    "comments": "the ticket's comments changed",
    "fixes": "the fix's patch file changed",
    "verdict": "the ticket's own verdict changed",
    "packaging": "the packaging changed",
    "sbom": "the SBOM changed",
}


def changes(then: Basis, now: Basis) -> list[str]:
    found = [text for part, text in _PARTS.items() if getattr(then, part) != getattr(now, part)]
    if then.build != now.build:
        found.append(f"the latest build is {now.build or 'unknown'}, and was {then.build or 'unknown'}")
    return found


def why_lapsed(review: StoredReview, basis: Basis, news: Sequence[str]) -> list[str]:
    """Empty while it stands. What is missing from `news` may only be out of reach, so that is no change."""
    # Finding the fix is what a person who says "affected" hopes for.
    is_bound = review.news is not None and review.status is not Verdict.NEEDS_CHANGE
    return changes(review.basis, basis) + [
        each for each in news if is_bound and each not in (review.news or ())
    ]


def ruling(reviews: Sequence[StoredReview], basis: Basis, news: Sequence[str]) -> StoredReview | None:
    """The verdict or rejection that stands. An approval changes no result."""
    last = next(
        (each for each in reversed(reviews) if each.decision != "approval" and each.basis == basis), None
    )
    return last if last and not why_lapsed(last, basis, news) else _finding_affected(reviews, basis)


def _finding_affected(reviews: Sequence[StoredReview], basis: Basis) -> StoredReview | None:
    """It outlasts the rejection of a change that was prepared on its word."""
    last = next((each for each in reversed(reviews) if each.status and each.basis == basis), None)
    return last if last and last.status is Verdict.NEEDS_CHANGE else None


def is_settled(facts: Facts, news: Sequence[str]) -> bool:
    """Whether a person's decision would replace whatever a model said."""
    review = ruling(facts.reviews, facts.basis, news)
    return review is not None and review.status is not Verdict.NEEDS_CHANGE


def evidence_id(finding: Finding) -> str:
    return digest_of(dict(finding.basis), finding.news)


def stamp(finding: Finding, reviews: Sequence[StoredReview]) -> str:
    review = ruling(reviews, finding.basis, finding.news)
    return digest_of(evidence_id(finding), review and review.at)


def informed(
    facts: Facts, reviews: Sequence[StoredReview], release: FixedRelease | None, now: datetime
) -> Facts:
    """With what the store remembers of the ticket."""
    basis, claim, fix = facts.basis, facts.claim, facts.fix_digest
    recorded = next((each.basis.verdict for each in reversed(reviews) if each.is_on_ticket), None)
    if (own := facts.ticket.verdict) and recorded != basis.verdict:
        stated = StoredReview(
            decision="verdict",
            by=own.reviewer or own.owner,
            at=now,
            reason=own.reason,
            status=Verdict.NOT_AFFECTED,
            vex_justification=own.justification,
            basis=basis,
            news=None,
            built_nvr=build_named_by(Verdict.NOT_AFFECTED, facts),
            is_on_ticket=True,
        )
        reviews = (*reviews, stated)
    last = next((each for each in reversed(reviews) if each.status is not Verdict.NEEDS_CHANGE), None)
    is_affected = len(claim.cves) == 1 and _finding_affected(reviews, basis)
    claim = replace(
        claim,
        doubt=None if is_affected else claim.doubt,
        approved=last.commits if last and last.fix_digest == fix else (),
        fixed_release=release if release and release.of == fix else None,
    )
    return replace(facts, claim=claim, reviews=tuple(reviews))


def build_named_by(status: Verdict | None, facts: Facts) -> str | None:
    """Only a published build is called fixed, and a ticket about something else says nothing of this one."""
    is_published = facts.shipped.build and facts.shipped.build.is_published
    may_name = is_published or status is not Verdict.ALREADY_FIXED
    return facts.built_nvr if may_name and not facts.claim.wrong_subject else None


def reviewed(finding: Finding, reviews: Sequence[StoredReview]) -> InvestigationResult:
    result = finding.result
    if (review := ruling(reviews, finding.basis, finding.news)) is None:
        note = lapse_note(finding, reviews) if result.status is Verdict.NEEDS_HUMAN else None
        return result.revised(summary=f"{result.summary} {note}") if note else result
    record = review.public
    if review.status is Verdict.NEEDS_CHANGE and result.is_prepared:
        return result.revised(review=record)
    own = {"review": record, "decided_by": "person", "proof": None, "proposal": None}
    # What the agent says of the fix still helps a person who finds the package affected.
    is_open = result.status in (Verdict.NEEDS_HUMAN, Verdict.NEEDS_CHANGE) and not result.proposal
    if review.status is Verdict.NEEDS_CHANGE and is_open:
        summary = f"{_decided(review)} {result.summary}"
        return result.revised(**own, status=review.status, confidence="high", summary=summary)
    bare = own | {
        "file_actions": [],
        "commit_message": None,
        "change_in": None,
        "backport": result.backport and BackportReport(commits=result.backport.commits),
        "update": None,
        "remedy": None,
        "vex_justification": review.vex_justification,
    }
    if review.status is None:
        return result.revised(
            **bare,
            status=Verdict.NEEDS_HUMAN,
            confidence="low",
            summary=f"Rejected by {review.signature}: {sentence(review.reason, capital=False)}",
            next_step="Correct the ticket's fix, make the change by hand, or record a verdict.",
        )
    return result.revised(
        **bare,
        status=review.status,
        confidence="high",
        built_nvr=review.built_nvr,
        summary=_decided(review),
        next_step=next_step_after(review.status, review.built_nvr),
    )


def lapse_note(finding: Finding, reviews: Sequence[StoredReview]) -> str | None:
    last = next((each for each in reversed(reviews) if each.decision != "approval"), None)
    if last is None or not (reasons := why_lapsed(last, finding.basis, finding.news)):
        return None
    what = f"verdict {last.status}" if last.status else "rejection"
    return f"The {what} by {last.signature} has lapsed: {'; '.join(reasons)}."


def _decided(review: Review) -> str:
    return f"Decided by {review.signature}: {sentence(review.reason, capital=False)}"

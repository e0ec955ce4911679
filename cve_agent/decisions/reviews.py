"""People's decisions: how long each stands, and what it makes of the agent's result.

The store keeps the agent's result and the decisions apart, and whoever reads a result applies them. So a
sweep that runs beside a review cannot overwrite it.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from cve_agent.base.files import digest_of
from cve_agent.decisions.build_match import BuildMatch
from cve_agent.decisions.facts import Facts
from cve_agent.decisions.verdicts import next_step_after, sentence
from cve_agent.result import CLEARS, BackportReport, InvestigationResult, Review, Verdict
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
    if review.status is Verdict.NEEDS_CHANGE:
        # Neither a remark nor the finding of a fix makes a package less affected.
        code = {part: getattr(basis, part) for part in ("subject", "build", "packaging")}
        return changes(review.basis, review.basis.model_copy(update=code))
    return changes(review.basis, basis) + [
        each for each in news if review.news is not None and each not in review.news
    ]


def ruling(reviews: Sequence[StoredReview], basis: Basis, news: Sequence[str]) -> StoredReview | None:
    """The verdict or rejection that stands. A later one for that build ends an earlier one for good."""
    own = [each for each in reviews if each.decision != "approval" and each.basis.build == basis.build]
    return own[-1] if own and not why_lapsed(own[-1], basis, news) else _finding_affected(reviews, basis)


def _finding_affected(reviews: Sequence[StoredReview], basis: Basis) -> StoredReview | None:
    """It outlasts the rejection of a change that was prepared on its word."""
    own = [each for each in reviews if each.status and each.basis.build == basis.build]
    is_affected = own and own[-1].status is Verdict.NEEDS_CHANGE and not why_lapsed(own[-1], basis, ())
    return own[-1] if is_affected else None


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
        # A new store, or a moved workspace, may meet a verdict that is older than the latest build.
        uploaded = facts.shipped.build and facts.shipped.build.uploaded
        is_for_earlier = own.saved and uploaded and own.saved < uploaded <= now
        stated = StoredReview(
            decision="verdict",
            by=own.reviewer or own.owner,
            at=now,
            reason=own.reason,
            status=Verdict.NOT_AFFECTED,
            vex_justification=own.justification,
            basis=basis.model_copy(update={"build": None}) if is_for_earlier else basis,
            news=None,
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


def build_named_by(status: Verdict | None, facts: Facts, match: BuildMatch | None) -> str | None:
    """A person reads the packaging, so a clear is not for a build that was made from other files.

    Only a published build is called fixed, and a ticket about something else says nothing of this one.
    """
    is_published = facts.shipped.build and facts.shipped.build.is_published
    if facts.claim.wrong_subject or (status in CLEARS and match and match.differs):
        return None
    return facts.built_nvr if is_published or status is not Verdict.ALREADY_FIXED else None


def reviewed(finding: Finding, reviews: Sequence[StoredReview]) -> InvestigationResult:
    result = finding.result
    if (review := ruling(reviews, finding.basis, finding.news)) is None:
        if result.status in CLEARS and (objection := _objection(finding, reviews)):
            return result.revised(
                status=Verdict.NEEDS_HUMAN,
                confidence="low",
                proof=None,
                proposal=None,
                vex_justification=None,
                summary=f"{result.summary} But {objection.signature} objected: {_reason(objection)}",
                next_step="If the objection is met, record a verdict. If not, name the whole fix.",
            )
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
            summary=f"Rejected by {review.signature}: {_reason(review)}",
            next_step="Correct the ticket's fix, make the change by hand, or record a verdict.",
        )
    return result.revised(
        **bare,
        status=review.status,
        confidence="high",
        built_nvr=review.built_nvr,
        summary=_decided(review) + " It names no build." * (review.status in CLEARS and not review.built_nvr),
        next_step=next_step_after(review.status, review.built_nvr),
    )


def _objection(finding: Finding, reviews: Sequence[StoredReview]) -> StoredReview | None:
    """It may lapse, but the agent does not then clear the package by the very fix that a person doubted."""
    last = reviews[-1] if reviews else None
    return last if last and last.is_objection and last.fix_digest == finding.fix_digest else None


def lapse_note(finding: Finding, reviews: Sequence[StoredReview]) -> str | None:
    last = next((each for each in reversed(reviews) if each.decision != "approval"), None)
    if last is None or not (reasons := why_lapsed(last, finding.basis, finding.news)):
        return None
    what = f"verdict {last.status}" if last.status else "rejection"
    return f"The {what} by {last.signature} has lapsed: {'; '.join(reasons)}."


def _decided(review: Review) -> str:
    return f"Decided by {review.signature}: {_reason(review)}"


def _reason(review: Review) -> str:
    return sentence(review.reason, capital=False)

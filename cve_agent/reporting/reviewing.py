"""What a reviewer asks for, and whether it can be granted for what they were shown."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self, TypeVar

from pydantic import Field

from cve_agent.base.errors import AgentError, InputError
from cve_agent.base.identifiers import ticket_key
from cve_agent.base.schema import Record
from cve_agent.decisions.build_match import BuildMatch
from cve_agent.decisions.facts import Facts
from cve_agent.decisions.reviews import build_named_by, changes
from cve_agent.reporting.shown import Shown
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.result import CLEARS, Review, Verdict, VexJustification
from cve_agent.services.store.rows import StoredReview, TicketRows
from cve_agent.services.tickets import review_text

Choice = Literal["approve", "reject", "not_affected", "already_fixed", "needs_change", "no_upstream_fix"]
T = TypeVar("T")
_PINNED = re.compile(r"(.+)@([0-9a-fA-F]{8})")


class ReviewReport(Record):
    """The report of `review`. schemas/review-report-v1.json is generated from it."""

    schema_version: Literal[1] = 1
    tickets: list[TicketOutcome] = Field(description="A refusal is an `error` that says why.")


class NotReviewed(AgentError):
    """The decision is refused, and nothing of it is recorded."""


class EvidenceChanged(NotReviewed):
    def __init__(self, key: str, found: list[str]) -> None:
        self.key, self.what = key, "; ".join(found)
        super().__init__(f"since {key} was decided, {self.what}. Run it again, and review the new result")


@dataclass(frozen=True)
class Request:
    choice: Choice
    by: str
    reason: str
    justification: VexJustification | None

    @classmethod
    def of(cls, choice: Choice, by: str, reason: str | None, justification: str | None) -> Self:
        if justification and choice != "not_affected":
            raise InputError("a justification goes only with the verdict not_affected")
        has_reason = choice != "approve" or (reason or "").strip()
        return cls(
            choice,
            _checked("the reviewer's name", review_text.reviewer_name, by),
            _checked("the reason", review_text.reason_text, reason or "") if has_reason else "",
            _checked("the justification", review_text.vex_justification, justification)
            if justification
            else None,
        )

    @property
    def status(self) -> Verdict | None:
        return None if self.choice in ("approve", "reject") else Verdict(self.choice)


def _checked(name: str, read: Callable[[str], T], typed: str) -> T:
    try:
        return read(typed)
    except ValueError as error:
        raise InputError(f"{name} {error}") from None


def pinned_keys(typed: str, project: str) -> dict[str, str | None]:
    """Each ticket, and the id of what was shown of it where one is given, as in HUM-1@3fa9c2d1."""
    pins: dict[str, str | None] = {}
    for word in filter(None, re.split(r"[\s,;]+", typed)):
        found = _PINNED.fullmatch(word)
        key = ticket_key(found[1] if found else word, project)
        pins[key] = found[2].lower() if found else pins.get(key)
    if not pins:
        raise InputError(f"no ticket is named; write them like {project}-1234")
    return pins


def concerned(request: Request, shown: Shown) -> Mapping[str, TicketRows]:
    """An approval is of the whole change. So is the rejection of an update, which has no parts."""
    is_update = request.choice == "reject" and shown.result and shown.result.update and not shown.outdated
    return (
        shown.change.rows
        if shown.change and (request.choice == "approve" or is_update)
        else {shown.key: shown.rows}
    )


def require_unchanged(rows: TicketRows, facts: Facts) -> None:
    if rows.stored and (found := changes(rows.stored.basis, facts.basis)):
        raise EvidenceChanged(rows.key, found)


def clears(request: Request, shown: Shown) -> bool:
    return request.status in CLEARS or bool(
        request.choice == "approve" and shown.result and shown.result.proposal
    )


def decisions(
    request: Request,
    shown: Shown,
    pin: str | None,
    facts: Mapping[str, Facts],
    match: BuildMatch | None,
    now: datetime,
) -> dict[str, StoredReview]:
    """What to record for each ticket that is concerned; nothing if this decision stands already."""
    if shown.result is None:
        raise NotReviewed(f"{shown.key} has no result yet; run it first")
    if _is_repeated(request, shown):
        return {}
    review = _approval(request, shown, facts, now) if request.choice == "approve" else _own(request, now)
    if pin and pin != shown.id:
        by = f", by {shown.ruling.signature}" if shown.ruling else ""
        raise NotReviewed(f"it has been decided again since you saw it{by}, and is now: {shown.result.label}")
    if review.status is Verdict.ALREADY_FIXED and match and match.differs:
        raise NotReviewed(f"the packaging has not been built: {match.detail}. Wait for its build, and sweep")
    change = shown.change.digest if shown.change and review.decision == "approval" else None
    return {
        key: StoredReview(
            **dict(review),
            basis=stored.basis,
            news=stored.news,
            built_nvr=build_named_by(review.status, facts[key], match),
            change=change,
            commits=tuple(patch.origin for patch in stored.patches if change and not patch.is_local),
            fix_digest=facts[key].fix_digest,
            is_objection=request.choice == "reject"
            or (request.status is Verdict.NEEDS_CHANGE and stored.result.status in CLEARS),
            is_confirmation=request.choice == "approve" and not change,
        )
        for key, rows in concerned(request, shown).items()
        if (stored := rows.stored)
    }


def _is_repeated(request: Request, shown: Shown) -> bool:
    last = shown.ruling
    if request.choice == "approve":
        is_confirmed = last and last.is_confirmation
        return bool(is_confirmed or (shown.approval and not shown.outdated))
    asked = request.status, request.reason, request.justification
    return last is not None and (last.status, last.reason, last.vex_justification) == asked


def _approval(request: Request, shown: Shown, facts: Mapping[str, Facts], now: datetime) -> Review:
    assert shown.result
    if shown.outdated:
        raise NotReviewed(f"{shown.outdated}, so its change has to be made again; sweep, and review that")
    if shown.change:
        if closed := [key for key in shown.change.rows if facts[key].ticket.closed]:
            raise NotReviewed(f"{', '.join(closed)} has been closed, so the change is not submitted")
        return Review(decision="approval", by=request.by, at=now, reason=request.reason)
    if proposal := shown.result.proposal:
        reason = request.reason or f"confirmed the model's proposal. {proposal.reasoning}"
        found = {"status": proposal.status, "vex_justification": proposal.vex_justification}
        return Review.model_validate(
            {"decision": "verdict", "by": request.by, "at": now, "reason": reason} | found
        )
    if (last := shown.ruling) and last.decision == "rejection":
        raise NotReviewed(
            f"it was rejected by {last.signature}, and the evidence has not changed: {last.reason}"
        )
    raise NotReviewed(f"it has no change or proposal to approve: it is {shown.result.label}")


def _own(request: Request, now: datetime) -> Review:
    return Review(
        decision="verdict" if request.status else "rejection",
        by=request.by,
        at=now,
        reason=request.reason,
        status=request.status,
        vex_justification=request.justification,
    )

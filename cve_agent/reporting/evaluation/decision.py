"""What people decided about a ticket, and where each verdict would have ended it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from cve_agent.base.identifiers import PACKAGE_NAME
from cve_agent.base.nvr import Nvr
from cve_agent.reporting.evaluation.rewind import is_resolution
from cve_agent.result import Review, Verdict
from cve_agent.services.builds.as_of import was_published
from cve_agent.services.builds.interface import Build
from cve_agent.services.store.rows import StoredReview
from cve_agent.services.tickets.ticket import Ticket

_ERRATA, _NOT_A_BUG, _WONT_DO = "Closed / Done-Errata", "Closed / Not a Bug", "Closed / Won't Do"
# The ending, and not the next state: a ticket that needs a change is closed with an erratum in the end.
ENDINGS = {
    Verdict.NEEDS_CHANGE: _ERRATA,
    Verdict.ALREADY_FIXED: _ERRATA,
    Verdict.NOT_AFFECTED: _NOT_A_BUG,
    Verdict.NO_UPSTREAM_FIX: "In Progress",
}
_SPELLINGS = {"doneerrata": _ERRATA, "notabug": _NOT_A_BUG, "wontdo": _WONT_DO}
_END_OF_LIFE = re.compile(r"(?<![a-z])(eol|end[\s_-]of[\s_-]life)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Route:
    verdict: Verdict | None
    """The verdict that would have sent the ticket the way that it went; None if that is not known."""
    reason: str


def disposition_of(ticket: Ticket) -> str | None:
    """None for a ticket that is not resolved."""
    if not is_resolution(ticket.resolution):
        return "Closed / (no resolution)" if ticket.closed else None
    letters = re.sub("[^a-z]", "", str(ticket.resolution).casefold())
    return _SPELLINGS.get(letters, f"Closed / {str(ticket.resolution)[:60]}")


def last_finding(reviews: Sequence[StoredReview]) -> StoredReview | None:
    """The last verdict or approval, unless it was rejected since. A rejection does not say what is so."""
    return reviews[-1] if reviews and reviews[-1].decision != "rejection" else None


def route_by_review(review: Review) -> Route:
    if review.status is None:
        return Route(Verdict.NEEDS_CHANGE, f"its change was approved by {review.signature}")
    return Route(review.status, f"it was decided by {review.signature}")


def is_end_of_life(ticket: Ticket) -> bool:
    """The analysis job closes such a ticket by rule, so there is no judgement to compare with."""
    texts = [*ticket.labels, ticket.description, *(comment.body for comment in ticket.comments)]
    return disposition_of(ticket) == _WONT_DO and any(map(_END_OF_LIFE.search, texts))


def route_of(ticket: Ticket, cutoff: datetime, builds: Callable[[str], list[Build]]) -> Route:
    disposition = disposition_of(ticket)
    if disposition == _NOT_A_BUG:
        return Route(Verdict.NOT_AFFECTED, "it was closed as Not a Bug")
    if disposition != _ERRATA:
        return Route(None, "no verdict leads to its resolution")
    named = [Nvr.parse(word) for word in re.findall(r"[^\s,;]+", ticket.fixed_in_build or "")]
    nvrs = [nvr for nvr in named if nvr and PACKAGE_NAME.fullmatch(nvr.name)]
    if not nvrs:
        return Route(None, "Fixed in Build names no build")
    routes = [_route_by(nvr, builds(nvr.name), cutoff) for nvr in nvrs]
    # One build that came later shows that something had to change; all must be older to show the opposite.
    order = [Verdict.NEEDS_CHANGE, None, Verdict.ALREADY_FIXED]
    return min(routes, key=lambda route: order.index(route.verdict))


def _route_by(nvr: Nvr, listed: list[Build], cutoff: datetime) -> Route:
    build = next((build for build in listed if build.nvr == nvr), None)
    if build is None or build.uploaded is None:
        return Route(None, f"{nvr} has no upload time" if build else f"{nvr} is not listed")
    if build.uploaded > cutoff:
        return Route(Verdict.NEEDS_CHANGE, f"{nvr} was published after the handoff")
    if was_published(build.uploaded, cutoff):
        return Route(Verdict.ALREADY_FIXED, f"{nvr} was published before the handoff")
    return Route(None, f"{nvr} was published in the minute of the handoff")

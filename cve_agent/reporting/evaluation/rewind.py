"""A resolved ticket as it stood just before people decided it.

Rewinding too far only costs context, and too little gives the answer away. So whatever happened at the
cutoff itself is undone, and a comment without a date is dropped.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from cve_agent.base.errors import Unsupported
from cve_agent.base.identifiers import PACKAGE_NAME, cve_ids
from cve_agent.result import Verdict
from cve_agent.services.tickets.embargo import EmbargoRule, Markers
from cve_agent.services.tickets.recommendation import is_recommendation
from cve_agent.services.tickets.ticket import (
    CLOSED_STATUSES,
    Comment,
    Embargoed,
    FieldChange,
    Ticket,
)

# These name the outcome, so they go even where no changelog entry dates them.
_OUTCOME_LABELS = frozenset({"awaiting_vex", "advisory_mr_failed", *Verdict})


def _split(separator: str) -> Callable[[str], list[str]]:
    return lambda text: [item.strip() for item in re.split(separator, text) if item.strip()]


# How a changelog's text becomes each field's value.
_FIELDS: dict[str, Callable[[str], object]] = {
    "summary": str,
    "description": str,
    "status": lambda text: text or None,
    "labels": _split(r"[\s,]"),
    "affected_components": _split(r"[;,\n]"),
    "affected": lambda text: text.casefold() in ("true", "yes"),
    "fixes": _split(r"\n"),
    "fixed_in": _split(r"[\s,;]"),
    "package": lambda text: text if PACKAGE_NAME.fullmatch(text) else None,
    "cves": cve_ids,
    "stream": lambda text: "-".join(text.lower().strip("[]").split()) or None,
}


@dataclass(frozen=True)
class Rewound:
    ticket: Ticket
    cutoff: datetime
    undated_keys: list[str]
    """A workspace ticket's `affected`, `fixes` and `fixed_in`, where they stand though nothing dates them."""
    notes: list[str]


def rewind(ticket: Ticket, changes: Sequence[FieldChange], embargo: EmbargoRule) -> Rewound:
    """`changes` are oldest first. Raises Unsupported if nothing dates the decision."""
    cutoff = cutoff_of(ticket, changes)
    # A field's first change since the cutoff starts from the value that it had then.
    then = {change.field: change.before or "" for change in reversed(changes) if change.created >= cutoff}
    markers = Markers(
        summary=then.get("summary", ""),
        labels=[*then.get("labels", "").split(), *then.get("cves", "").split()],
        level=then.get("security_level"),
        flags=[then.get("embargo_status")],
        description=then.get("description", ""),
    )
    if embargo.covers(markers):
        raise Embargoed(ticket.key)
    past = ticket.model_copy(
        update={name: read(then[name]) for name, read in _FIELDS.items() if name in then}
    )
    is_final = _is_closing(past.status, ticket)
    past = past.model_copy(
        update={
            "status": None if is_final else past.status,
            "closed": False,
            "resolution": None,
            "resolved": None,
            "fixed_in_build": None,
            "verdict": None,
            "labels": [name for name in past.labels if name.lower().replace("-", "_") not in _OUTCOME_LABELS],
            "comments": [comment for comment in ticket.comments if _predates(comment, cutoff)],
            "attachments": [item for item in ticket.attachments if item.created and item.created < cutoff],
        }
    )
    logged = {change.field for change in changes}
    undated = [
        name for name in ("affected", "fixes", "fixed_in") if getattr(past, name) and name not in logged
    ]
    return Rewound(past, cutoff, undated, _losses(ticket.comments, cutoff))


def cutoff_of(ticket: Ticket, changes: Sequence[FieldChange]) -> datetime:
    """The handoff: the first fix build or the first resolution, also on a ticket that was reopened."""
    moments = [
        change.created
        for change in changes
        if (change.field == "fixed_in_build" and change.after)
        or (change.field == "resolution" and is_resolution(change.after))
        or (change.field == "status" and _is_closing(change.after, ticket))
    ]
    if ticket.resolved:
        moments.append(ticket.resolved)
    if not moments:
        raise Unsupported("neither a resolution date nor the changelog says when the ticket was decided")
    return min(moments)


def is_resolution(name: str | None) -> bool:
    """Jira shows an empty resolution as Unresolved, and people copy that."""
    return (name or "unresolved").casefold() != "unresolved"


def _is_closing(status: str | None, today: Ticket) -> bool:
    name = (status or "").casefold()
    return name in CLOSED_STATUSES or (today.closed and name == (today.status or "").casefold())


def _predates(comment: Comment, cutoff: datetime) -> bool:
    if comment.created is None or is_recommendation(comment):
        return False
    return max(comment.created, comment.updated or comment.created) < cutoff


def _losses(comments: Sequence[Comment], cutoff: datetime) -> list[str]:
    """The comments that people may have seen, and the agent does not."""
    counts = {
        "having no date": sum(item.created is None for item in comments),
        "being edited after the cutoff": sum(
            item.created < cutoff <= item.updated for item in comments if item.created and item.updated
        ),
    }
    return [f"comments dropped for {reason}: {count}" for reason, count in counts.items() if count]

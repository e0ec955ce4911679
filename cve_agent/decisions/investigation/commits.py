"""Which commits the model may name: those that a fact or tool result of this run holds."""

from cve_agent.base.errors import Unsupported
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.vetting import VettedFix
from cve_agent.services.forges.links import Link, find_links, parse_link
from cve_agent.services.forges.repository import identity

# A bare id this long does not occur by chance.
_MIN_BARE_ID_CHARS = 12


def _same_change(left: Link, right: Link) -> bool:
    if (identity(left.repository), left.kind) != (identity(right.repository), right.kind):
        return False
    shorter, longer = sorted((left.ref, right.ref), key=len)
    return longer.startswith(shorter) if left.kind == "commit" else shorter == longer


def shown_link(inquiry: Inquiry, url: str) -> Link | None:
    """The link as the model was shown it, with the branch given there."""
    settings = inquiry.question.forges.settings
    try:
        wanted = parse_link(url, settings)
    except Unsupported:
        return None
    known = inquiry.question.found.fix
    shown = "\n".join(observation.text for observation in inquiry.observations.values())
    for link in [*(known.links if isinstance(known, VettedFix) else ()), *find_links(shown, settings)]:
        if _same_change(link, wanted):
            return link
    is_bare = wanted.kind == "commit" and len(wanted.ref) >= _MIN_BARE_ID_CHARS and wanted.ref in shown
    return wanted if is_bare else None


def is_upstream(inquiry: Inquiry, repository: str) -> bool:
    return identity(repository) in {
        identity(own.url) for own in inquiry.question.origin.upstream.repositories
    }

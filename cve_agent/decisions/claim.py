"""What the trusted parts of a ticket claim: that the package is affected, and which commits fix it."""

from dataclasses import dataclass, field

from cve_agent.base.nvr import Nvr
from cve_agent.decisions.link_roles import LinkRoles, link_roles
from cve_agent.services.forges.links import Link
from cve_agent.services.tickets.analysis import Analysis
from cve_agent.services.tickets.ticket import Ticket
from cve_agent.settings import Settings


@dataclass(frozen=True)
class Claim:
    doubt: str | None
    """Why code may not take the package for affected; None if it may."""
    listed: tuple[str, ...] = ()
    """A workspace ticket's `fixes`. They are the workspace owner's word, like --fix."""
    roles: LinkRoles = field(default_factory=LinkRoles)

    @property
    def links(self) -> tuple[Link, ...]:
        """Fixes named by the trusted analysis. They must still prove to be upstream's."""
        return self.roles.fixes

    @property
    def names_fix(self) -> bool:
        return bool(self.listed or self.links)


def claim_of(
    ticket: Ticket, cves: list[str], analysis: Analysis | None, built: Nvr | None, settings: Settings
) -> Claim:
    if len(cves) != 1:
        return Claim(f"the ticket covers {len(cves)} CVEs, and one fix may not settle them all")
    distrust = _distrust(analysis, cves[0], settings)
    roles = LinkRoles()
    doubt = distrust
    if analysis and not distrust:
        roles = link_roles(analysis.block, cves[0], settings.jira.fix_labels, settings.forges)
        if not analysis.asserts_affected(settings.jira.affected_pattern):
            doubt = "the analysis does not say that the package is affected"
        else:
            doubt = analysis.staleness(built) if built else "no published build confirms the analysis"
    listed = tuple(ticket.fixes)
    return Claim(None if ticket.affected else doubt, listed, LinkRoles() if listed else roles)


def _distrust(analysis: Analysis | None, cve: str, settings: Settings) -> str | None:
    if analysis is None:
        return "nothing on the ticket says that the package is affected"
    if not analysis.comment.trusted:
        unset = "" if settings.jira.analysis_authors else ", which is not set"
        return f"the analysis block was not written by one of jira.analysis_authors{unset}"
    if not analysis.covers(cve):
        return f"the analysis block is not about {cve}"
    return None

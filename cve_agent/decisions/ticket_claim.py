"""Reads a ticket's claim from the parts of it that are trusted."""

from cve_agent.base.nvr import Nvr
from cve_agent.decisions.claim import Claim, LinkRoles
from cve_agent.decisions.link_roles import link_roles
from cve_agent.decisions.streams import Placement
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.tickets.analysis import Analysis
from cve_agent.services.tickets.settings import JiraSettings
from cve_agent.services.tickets.subject import Subject
from cve_agent.services.tickets.ticket import Ticket


def claim_of(
    ticket: Ticket,
    subject: Subject,
    analysis: Analysis | None,
    built: Nvr | None,
    placement: Placement,
    jira: JiraSettings,
    forges: ForgeSettings,
) -> Claim:
    cves, wrong = tuple(subject.cves), _wrong_subject(subject, placement)
    if len(cves) != 1:
        return Claim(cves, f"the ticket covers {len(cves)} CVEs, and one fix may not settle them all", wrong)
    doubt = _distrust(analysis, cves[0], jira)
    trusted = None if doubt else analysis
    says_affected = trusted is not None and trusted.asserts_affected(jira.affected_pattern)
    if trusted and not says_affected:
        doubt = "the analysis does not say that the package is affected"
    elif trusted:
        doubt = trusted.staleness(built) if built else "no published build confirms the analysis"
    return Claim(
        cves,
        doubt=None if ticket.affected else doubt,
        wrong_subject=wrong,
        wider_subject=placement.wider,
        listed=tuple(ticket.fixes),
        listed_releases=tuple(ticket.fixed_in),
        roles=link_roles(
            trusted.block, cves[0], jira.fix_labels, forges, may_quote=not trusted.comment.restricted
        )
        if trusted and not ticket.fixes
        else LinkRoles(),
        components=tuple(ticket.affected_components),
        trusted=trusted,
        says_affected=says_affected or bool(trusted and trusted.leans_affected),
        finds_build_affected=doubt is None,
    )


def _wrong_subject(subject: Subject, placement: Placement) -> str | None:
    if not subject.package or not subject.cves:
        missing = "CVE" if subject.package else "package"
        return f"the ticket names no {missing}; word its summary as `CVE-ID package: flaw`"
    if subject.module:
        return f"the ticket is for the module stream {subject.module}, and this tree is not modular"
    return subject.doubt or placement.refusal


def _distrust(analysis: Analysis | None, cve: str, jira: JiraSettings) -> str | None:
    if analysis is None:
        return "nothing on the ticket says that the package is affected"
    if not analysis.comment.trusted:
        unset = "" if jira.analysis_authors else ", which is not set"
        return f"the analysis block was not written by one of jira.analysis_authors{unset}"
    if not analysis.covers(cve):
        return f"the analysis block is not about {cve}"
    return None

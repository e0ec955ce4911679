"""Checks of Jira, or of a workspace's tickets."""

from collections.abc import Iterator
from functools import partial

from blocks.jira import JiraBlock
from blocks.services import Services
from cli.doctor.check import Check, Missing
from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.decisions import patch_refs
from cve_agent.decisions.facts import subject_in
from cve_agent.services.forges.fix import is_url
from cve_agent.services.tickets.analysis import find_analysis
from cve_agent.services.tickets.jira_api import GATEWAY
from cve_agent.services.tickets.jira_fields import site_fields
from cve_agent.services.tickets.ticket import Embargoed


def checks(services: Services) -> Iterator[Check]:
    if services.workspace:
        yield Check("workspace", partial(_workspace, services), "Mend the file that the message names.")
        return
    yield Check("jira", partial(_jira, services), "Set jira.url, JIRA_TOKEN and, for Jira Cloud, JIRA_USER.")
    remedy = "Check jira.project, jira.component, jira.labels and jira.fields."
    yield Check("jira tickets", partial(_tickets, services), remedy)
    remedy = "Add the analysis job's account to jira.analysis_authors."
    yield Check("fast path", partial(_authors, services), remedy)


def _workspace(services: Services) -> str:
    queue, faults = services.tickets.queue(), []
    unplaced: list[str] = []
    for entry in queue:
        try:
            ticket = services.tickets.ticket(entry.key)
            local = [name for name in ticket.fixes if not is_url(name)]
            patch_refs.fetch(local, services.workspace, services.forges)
            view = services.for_subject(subject := subject_in(ticket))
            if refusal := view.place(subject).refusal:
                unplaced += [f"{entry.key}: {refusal}"] if entry.standing == "eligible" else []
            elif entry.package:
                view.builds.builds(entry.package)
                if entry.standing == "eligible" and not view.packaging.state(entry.package):
                    if near := view.tree.near_match(entry.package):
                        raise Unsupported(f"the packaging has only {near}")
                    with view.packaging.checkout(entry.package):
                        pass
        except Unsupported as absence:
            faults.append(f"{entry.key} names {entry.package}, and {absence}")
        except Embargoed:
            continue
        except CollectionError as error:
            faults.append(str(error))
    if faults:
        raise CollectionError("; ".join(dict.fromkeys(faults)))
    if unplaced:
        raise Missing("; ".join(unplaced))
    return f"{len(queue)} tickets can be read"


def _jira(services: Services) -> str:
    api = JiraBlock.from_files(services.settings, services.credentials).client()
    account = api.myself
    if (api.settings.url or "").startswith(GATEWAY):
        raise Missing(
            "links to tickets will not open: give the gateway as jira.api_url, and the site as jira.url"
        )
    return f"signed in as {account}"


def _tickets(services: Services) -> str:
    """The search, and one ticket with its comments and changelog."""
    queue = services.tickets.queue()
    first = next((entry for entry in queue if entry.standing != "embargoed"), None)
    found = f"a sweep finds {len(queue)}"
    if first:
        analysis = find_analysis(services.tickets.ticket(first.key).comments)
        services.tickets.changelog(first.key)
        trust = "no analysis"
        if analysis:
            trust = "a trusted analysis" if analysis.comment.trusted else "an untrusted analysis"
        found += (
            f"; {first.key} is about {first.package or 'no package that its summary shows'}, and has {trust}"
        )
    if missing := site_fields(JiraBlock.from_files(services.settings, services.credentials).client()).missing:
        raise Missing(f"{found}; this Jira shows no field for {', '.join(missing)}")
    if not first:
        raise Missing(f"{found}, so no ticket could be read")
    return found


def _authors(services: Services) -> str:
    if not services.settings.jira.analysis_authors:
        raise Missing("jira.analysis_authors is not set, so no ticket takes the fast path")
    return f"analysis by {', '.join(services.settings.jira.analysis_authors)} is trusted"

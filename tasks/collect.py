"""The steps that every ticket goes through: enough to tell whether a stored result still answers it."""

from dataclasses import replace

from prefect import task

from blocks.services import current_services, in_stream_of
from cve_agent.decisions.facts import Facts, Shipped, facts_of, subject_in
from cve_agent.decisions.patch_refs import local_digests
from cve_agent.services.builds.interface import Build, SbomLocation, latest
from cve_agent.services.tickets.ticket import Embargoed, Ticket
from tasks.policy import step


@task(**step("read-ticket"))
def read_ticket(key: str) -> Ticket | None:
    """None if it is embargoed, which is an answer and no failure."""
    try:
        return current_services().tickets.ticket(key)
    except Embargoed:
        return None


@task(**step("find-build"))
def find_build(package: str) -> Build | None:
    return latest(current_services().builds.builds(package))


@task(**step("find-sbom"))
def find_sbom(package: str) -> SbomLocation | None:
    return next(reversed(current_services().builds.sboms(package)), None)


@task(**step("find-packaging"))
def find_packaging(package: str) -> str | None:
    return current_services().packaging.state(package)


def facts_for(ticket: Ticket, shipped: Shipped | None) -> Facts:
    services = current_services()
    settings, listed = services.settings, local_digests(ticket.fixes, services.workspace)
    subject = subject_in(ticket)
    placement, missing = services.place(subject), shipped and not shipped.package_state and subject.package
    # RPM's names are case-sensitive, so it may be another package.
    if missing and (near := services.tree.near_match(missing)):
        refusal = f"the ticket names the package {missing}, and the packaging has only {near}"
        placement = replace(placement, refusal=refusal)
    facts = facts_of(ticket, shipped, listed, settings.jira, settings.forges, placement)
    return services.informed(facts) if shipped or facts.sought is None else facts


def reread(key: str) -> Facts:
    """The same steps inside one task, for one that only checks a stored result. Raises Embargoed."""
    ticket = current_services().tickets.ticket(key)
    with in_stream_of(subject_in(ticket)):
        if (name := (alone := facts_for(ticket, None)).sought) is None:
            return alone
        return facts_for(ticket, Shipped(find_build.fn(name), find_sbom.fn(name), find_packaging.fn(name)))

"""Asks upstream what became of the commits that somebody names as a fix."""

from collections.abc import Sequence

from cve_agent.base.errors import CollectionError
from cve_agent.decisions.vetting import UpstreamCheck
from cve_agent.remedies.upstream.discovery import Discovery
from cve_agent.services.forges.links import Link


def upstream_check(discovery: Discovery, links: Sequence[Link], cve: str) -> UpstreamCheck:
    """Raises a retryable CollectionError if an outage hides whether upstream took one of them."""
    taken = {link.url: discovery.taken(link) for link in links}
    for url, answer in taken.items():
        if answer.retryable:
            raise CollectionError(f"whether upstream took {url} is unknown: {answer.detail}", retryable=True)
    return UpstreamCheck(taken, discovery.follow_ups(links, cve))

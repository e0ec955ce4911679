"""The advisories' ranges for the CVEs of an `update`, from files or from the feeds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cve_agent.base.credentials import Credentials
from cve_agent.base.errors import CollectionError, InputError
from cve_agent.decisions.origin import origin_of
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.update.request import UpdateRequest
from cve_agent.remedies.upstream.advice import own_entries
from cve_agent.remedies.upstream.discovery import Discovery
from cve_agent.result import CollectionRecord
from cve_agent.services.feeds.advisory_files import read_advisories
from cve_agent.settings import Settings


def with_ranges(
    request: UpdateRequest,
    paths: Sequence[Path],
    source: PackageSource,
    settings: Settings,
    records: list[CollectionRecord],
) -> UpdateRequest:
    origin, cves = origin_of(source, settings.forges), request.cves
    if paths:
        try:
            found = [
                each
                for path in paths
                for each in read_advisories(path)
                if not set(cves).isdisjoint(each.cves)
            ]
        except CollectionError as error:
            raise InputError(f"--advisories: {error}") from None
    else:
        feeds = Discovery(settings.discovery, settings.forges, settings.feeds, settings.retry, Credentials())
        found = [each for cve in cves for each in feeds.advisories(cve, records)]
    flaws = (
        replace(
            flaw,
            ranges=tuple(
                own_entries(
                    [each for each in found if flaw.cve in each.cves], origin.names, origin.version or ""
                )
            ),
        )
        for flaw in request.flaws
    )
    return replace(request, flaws=tuple(flaws))

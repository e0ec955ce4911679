"""The steps that find a fix, fetch it, ask upstream about it, and fit it to the package."""

from collections.abc import Sequence

from prefect import task

from blocks.services import current_services
from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.decisions import patch_refs
from cve_agent.decisions.advice import Advice, UpdateQuery
from cve_agent.decisions.facts import Revision
from cve_agent.decisions.fitting import Fit, fit_fix
from cve_agent.decisions.origin import Origin
from cve_agent.decisions.upstream_check import upstream_check
from cve_agent.decisions.vetting import NoFix, UpstreamCheck
from cve_agent.remedies.backport.outcome import Request
from cve_agent.remedies.upstream.advice import (
    is_own,
    own_entries,
    stated_versions,
    update_advice,
    vendored_pins,
)
from cve_agent.remedies.upstream.outcome import Discovered
from cve_agent.result import CollectionRecord, record
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.forges.fix import PatchRef
from cve_agent.services.forges.links import Link
from cve_agent.services.store.rows import FixedReleases
from cve_agent.services.tickets.subject import Subject
from tasks.package import source_of
from tasks.policy import step


@task(**step("discover-fix"))
def discover_fix(cve: str, origin: Origin) -> Discovered:
    upstream, version = origin.flawed
    assert version
    metadata = None if origin.component else origin.metadata
    return current_services().discovery.find(cve, upstream, version, metadata)


@task(**step("fetch-patches"))
def fetch_patches(places: tuple[str, ...]) -> tuple[PatchRef, ...] | NoFix:
    services = current_services()
    try:
        return patch_refs.fetch(places, services.workspace, services.forges)
    except Unsupported as refusal:
        return NoFix(str(refusal))


@task(**step("check-upstream"))
def check_upstream(links: tuple[Link, ...], cve: str) -> UpstreamCheck:
    return upstream_check(current_services().discovery, links, cve)


@task(**step("find-backport-pr"))
def find_backport_pr(links: tuple[Link, ...], version: str) -> tuple[PatchRef | None, CollectionRecord]:
    lookup = current_services().forges.backport_pull(links, version)
    return patch_refs.ref_of(lookup.fix) if lookup.fix else None, lookup.record


@task(**step("prepare-backport"))
def prepare_backport(key: str, subject: Subject, revision: Revision, patches: tuple[PatchRef, ...]) -> Fit:
    return fit_fix(source_of(revision), request_for(key, subject, patches))


def request_for(key: str, subject: Subject, patches: Sequence[PatchRef]) -> Request:
    services = current_services()
    loaded = patch_refs.load(patches, services.workspace, services.forges)
    fixes = tuple(map(services.discovery.with_history, loaded))
    adapt, adaptation = services.settings.backport.adapt, services.handed_back(key)
    return Request(tuple(subject.cves), fixes, key, subject.title, adapt, adaptation=adaptation)


@task(**step("find-update", retried=False))
def find_update(query: UpdateQuery, revision: Revision, origin: Origin, advisories: list[Advisory]) -> Advice:
    """Advice is optional, so it never fails the ticket."""
    records: list[CollectionRecord] = []
    try:
        source = source_of(revision)
        version, names = source.spec.builds[0].version, origin.names
        if query.asks_feeds:
            advisories = current_services().discovery.advisories(query.cve, records)
        text = update_advice(
            revision.package,
            version,
            source.spec_name,
            fixed_in=query.fixed_in,
            component=query.component,
            advisories=advisories,
            pins=vendored_pins(source),
            products=names,
        )
    except (CollectionError, Unsupported) as error:
        return Advice(None, (*records, record("find-update", "limitation", str(error))))
    is_anothers = origin.component or (query.component and not is_own(query.component, names, version))
    stated = () if is_anothers else tuple(stated_versions(query.fixed_in))
    releases = FixedReleases(stated=stated, ranges=tuple(own_entries(advisories, names, version)))
    return Advice(text, tuple(records), releases)

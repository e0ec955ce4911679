"""The steps that read the package. Each names it by revision, and gets exactly that one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial

from prefect import task

from blocks.services import current_services
from cve_agent.base import content_cache
from cve_agent.base.errors import Unsupported
from cve_agent.decisions import build_match
from cve_agent.decisions.build_match import BuildMatch
from cve_agent.decisions.facts import Facts, Revision, sbom_record
from cve_agent.decisions.origin import Origin, origin_of, unknown_origin, with_component
from cve_agent.package.components.survey import Survey, surveys
from cve_agent.package.sbom.index import SbomIndex
from cve_agent.package.source.package import PackageSource
from cve_agent.result import CollectionRecord, Evidence
from cve_agent.services.builds.interface import Build, SbomLocation
from cve_agent.services.forges.links import Link
from tasks.policy import step

_sandbox: ContextVar[tuple[ExitStack, dict[Revision, PackageSource]]] = ContextVar("sandbox")


@dataclass(frozen=True)
class SbomRef:
    location: SbomLocation
    digest: str
    records: tuple[CollectionRecord, ...]
    evidence: tuple[Evidence, ...] = ()


@contextmanager
def sandbox() -> Iterator[None]:
    """Keeps what the tasks inside it unpack, so that each archive is read once, and then removes it."""
    with ExitStack() as resources:
        resources.callback(_sandbox.reset, _sandbox.set((resources, {})))
        yield


def source_of(revision: Revision) -> PackageSource:
    """Raises Unsupported if the package has no directory, and Outdated if it has changed."""
    (resources, opened), services = _sandbox.get(), current_services()
    if revision not in opened:
        checkout = resources.enter_context(services.packaging.checkout(revision.package, revision.state))
        source = PackageSource(checkout, services.settings.build, services.settings.source)
        opened[revision] = resources.enter_context(source)
    return opened[revision]


def sbom_of(ref: SbomRef | None) -> SbomIndex | None:
    if ref is None:
        return None
    fetch = partial(current_services().builds.read_sbom, ref.location)
    return SbomIndex(content_cache.recall(ref.digest, fetch, "the SBOM"))


@task(**step("fetch-package"))
def fetch_package(revision: Revision) -> Origin:
    try:
        return origin_of(source_of(revision), current_services().settings.forges)
    except Unsupported as obstacle:
        return unknown_origin(revision.package, str(obstacle))


@task(**step("find-component"))
def find_component(
    revision: Revision, origin: Origin, links: tuple[Link, ...], names: tuple[str, ...]
) -> Origin:
    return with_component(origin, source_of(revision), links, names, current_services().settings.forges)


@task(**step("read-sbom"))
def read_sbom(location: SbomLocation, built_nvr: str | None) -> SbomRef:
    data = current_services().builds.read_sbom(location)
    read = sbom_record(SbomIndex(data), location, built_nvr)
    return SbomRef(location, content_cache.keep(data), (read,))


@task(**step("survey-components"))
def survey_components(
    names: tuple[str, ...], revision: Revision, sbom: SbomRef | None, built_nvr: str | None
) -> list[Survey]:
    try:
        return surveys(names, revision.package, source_of(revision), sbom_of(sbom), built_nvr)
    except Unsupported:
        return []


@task(**step("match-build"))
def match_build(revision: Revision, build: Build | None, carriers: tuple[str, ...]) -> BuildMatch:
    services = current_services()
    try:
        return build_match.match_build(
            source_of(revision), build, services.builds, services.packaging, carriers
        )
    except Unsupported as obstacle:
        return BuildMatch("mismatch", str(obstacle), is_compared=False)


@sandbox()
def match_latest_build(facts: Facts) -> BuildMatch | None:
    """For a person's clear, which no decision's steps have led up to."""
    return match_build(facts.revision, facts.shipped.build, ()) if facts.shipped.build else None

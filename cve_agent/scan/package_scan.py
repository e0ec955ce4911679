"""The scan of one package. Its archives are opened only if the cache lacks an answer."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from cve_agent.base.component import OSV_ECOSYSTEMS
from cve_agent.base.content_cache import sha256
from cve_agent.base.errors import CollectionError
from cve_agent.base.files import digest_of
from cve_agent.base.schema import Record
from cve_agent.decisions.build_match import match_build
from cve_agent.decisions.scan.finding import Status
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.distribution import dist_tag
from cve_agent.package.sbom.index import SbomIndex
from cve_agent.package.source.package import PackageSource
from cve_agent.reporting.scan_report import NotChecked, Omission, ScannedPackage
from cve_agent.reporting.scan_result import Batch
from cve_agent.scan import cache
from cve_agent.scan.catalog import Catalog, Entry
from cve_agent.scan.contents import Contents, contents_of
from cve_agent.scan.judging import Judgement, Question, judgement_of
from cve_agent.scan.remote import Downloads, Remote, WatchedLookaside
from cve_agent.scan.scanner_reports import Reported
from cve_agent.scan.targets import Target
from cve_agent.scan.ties import Ties
from cve_agent.services.builds.choice import ReleaseBuilds
from cve_agent.services.builds.folder import FolderStore
from cve_agent.services.builds.interface import latest
from cve_agent.services.feeds.dependencies import Dependency
from cve_agent.services.packaging.interface import PackageChanged
from cve_agent.services.packaging.local import LocalPackaging
from cve_agent.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sources:
    catalog: Catalog
    remote: Remote | None
    """None when offline."""
    ties: Ties
    workspace: Path | None


@dataclass(frozen=True)
class Outcome:
    package: ScannedPackage
    batch: Batch
    not_checked: list[NotChecked]
    sorted_as: dict[Reported, Status]
    failures: list[str] = field(default_factory=list)


def scan_package(target: Target, settings: Settings, sources: Sources) -> Outcome:
    """Raises Unsupported, CollectionError, Outdated or OSError if the package cannot be read."""
    with ExitStack() as resources:
        return _PackageScan(target, settings, sources, resources).outcome()


class _PackageScan:
    def __init__(self, target: Target, settings: Settings, sources: Sources, resources: ExitStack) -> None:
        self.target, self.settings, self.sources = target, settings, sources
        self.downloads = Downloads(sources.remote, settings.retry)
        checkout = target.checkout(settings.packaging)
        lookaside = checkout.lookaside and WatchedLookaside(checkout.lookaside, self.downloads)
        self.started = time.time()
        self.state = cache.package_state(checkout, self.started)
        self.source = resources.enter_context(
            PackageSource(replace(checkout, lookaside=lookaside), settings.build, settings.source)
        )
        self.store = sources.workspace and FolderStore(sources.workspace, lambda _: None)
        self.sbom = self._sbom()
        self.not_checked: list[NotChecked] = []
        self.failures: list[str] = []

    def outcome(self) -> Outcome:
        target, remote = self.target, self.sources.remote
        method = cache.method(self.settings.deciding())
        key = digest_of(method, target.spec, self.state, self.sbom and sha256(self.sbom))
        if (contents := cache.recall(f"contents-{key}", Contents)) is None:
            self._keep(f"contents-{key}", contents := contents_of(self.inventory))

        question = self._question(contents)
        # A pull request that an advisory links to may yet be merged.
        key = digest_of(key, target.label, question.digest, remote and datetime.now(UTC).date())
        known = cache.recall(f"findings-{key}", Judgement)
        if (judgement := known) is None:
            fetch = self.downloads.fixes if remote else None
            judgement = judgement_of(target, self.inventory, question, fetch, self.settings.forges)
            self._keep(f"findings-{key}", judgement)

        for kind, reason, purls in contents.omissions(self.sources.catalog.ecosystems, remote is not None):
            self._note(
                kind, reason, purls, judgement.also_in_toolchain if kind == "standard_library" else None
            )
        if skipped := self.sources.catalog.skips.count:
            self._note("advisories", f"advisories that cannot be read ({skipped:,})", cves=[])
        package = ScannedPackage(
            name=target.name,
            spec=target.label,
            nvr=contents.nvr,
            product=contents.product,
            built_nvr=self._built_nvr(judgement.batch),
            components=contents.components,
            outside_ranges=judgement.outside_ranges,
            cached=known is not None,
        )
        sorted_as = dict(zip((each for each, _ in question.reported), judgement.sorted_as, strict=True))
        return Outcome(package, judgement.batch, self.not_checked, sorted_as, self.failures)

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(self.source, None if self.sbom is None else SbomIndex(self.sbom))

    def _sbom(self) -> bytes | None:
        found = self.store.sboms(self.target.name) if self.store else []
        return self.store.read_sbom(found[-1]) if self.store and found else None

    def _question(self, contents: Contents) -> Question:
        catalog = self.sources.catalog
        reported = self.sources.ties.of(self.target, (each.purl for each in contents.components))
        online = self._from_osv(contents, reported)
        by_id: dict[str, list[Entry]] = {}
        for entry in online if reported else ():
            advisory = entry.advisory()
            for name in (advisory.id, *advisory.aliases):
                by_id.setdefault(name, []).append(entry)
        named = [
            (
                each,
                _once(
                    [
                        *filter(None, [each.record]),
                        *catalog.named(each.ids),
                        *(entry for name in each.ids for entry in by_id.get(name, ())),
                    ]
                ),
            )
            for each in reported
        ]
        # What a scanner found in one copy is looked for in the others too.
        entries = _once(
            [*catalog.about(contents.subjects), *online, *(entry for _, found in named for entry in found)]
        )
        cves = {cve for entry in entries for cve in entry.cves} | {each.ids[0] for each in reported}
        return Question(entries, named, catalog.rejected(cves))

    def _from_osv(self, contents: Contents, reported: Sequence[Reported]) -> list[Entry]:
        if self.sources.remote is None:
            return []
        theirs = (
            Dependency(ecosystem=each.component.ecosystem, name=each.component.name, version=each.version)
            for each in reported
            if each.version
            and not each.record
            and each.component.ecosystem
            and each.component.ecosystem in OSV_ECOSYSTEMS.values()
        )
        try:
            return self.sources.remote.advisories([*contents.dependencies, *theirs])
        except CollectionError as error:
            self._note("osv", reason := f"OSV's advisories: {error}")
            self.failures.append(reason)
            return []

    def _built_nvr(self, batch: Batch) -> str | None:
        """Only a clear needs it, and git's dates and the list of builds are no part of the cache's key."""
        if not (
            self.store and self.store.has_builds and (clears := batch.findings(["patched", "not_affected"]))
        ):
            return None
        builds = ReleaseBuilds(self.store, dist_tag(self.settings.build))
        packaging = LocalPackaging(self.source.checkout.root, self.settings.packaging)
        carriers = sorted({name for each in clears for name in each.patches})
        try:
            build = latest(builds.builds(self.target.name))
            match = match_build(self.source, build, builds, packaging, carriers)
        except CollectionError as error:
            self.failures.append(str(error))
            return None
        if match.state == "mismatch":
            log.info("its findings speak only of the packaging: %s", match.detail)
        return str(build.nvr) if build and match.state != "mismatch" else None

    def _keep(self, key: str, value: Record) -> None:
        if cache.package_state(self.source.checkout, self.started) != self.state:
            raise PackageChanged
        if not self.downloads.has_failed:
            cache.keep(key, value)

    def _note(
        self, kind: Omission, reason: str, purls: Sequence[str] = (), cves: list[str] | None = None
    ) -> None:
        about = {"package": self.target.name, "spec": self.target.label}
        self.not_checked.append(
            NotChecked(**about, kind=kind, reason=reason, components=list(purls), cves=cves)
        )


def _once(entries: Sequence[Entry]) -> list[Entry]:
    return sorted({entry.digest: entry for entry in entries}.values())
